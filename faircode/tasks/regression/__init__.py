"""Predicted amounts, such as prices. Their tolerances follow from how much they vary."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import inf
from typing import Any, ClassVar

from faircode.counts import Counts, GroupKey, TypicalValues
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.measures.base import Measure
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    COEFFICIENTS,
    CORRELATION,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
    MEANS,
    Mean,
)
from faircode.spec import DEVIATIONS, Rules
from faircode.tasks.base import AnyRules, Burden, Task
from faircode.tasks.regression.expected import EXPECTED_AMOUNTS, expected_amounts
from faircode.tasks.regression.faults import amount_faults
from faircode.tasks.regression.metrics import AMOUNT_METRICS, ERROR_GAP
from faircode.tasks.regression.rows import AmountRows
from faircode.tasks.regression.shape import MOST_WIDENING
from faircode.tasks.regression.words import REGRESSION_WORDS

_LEAST_CORRELATION_TOLERANCE = 0.025


class RegressionTask(Task):
    name = "regression"
    rows = AmountRows()
    metrics = AMOUNT_METRICS
    analyses = ("gaps", "at_equal_score", "controls", "drivers")
    options = ()
    favourable_sides = ("higher", "lower")
    output = MEAN_PREDICTION
    labels = MEAN_LABEL
    similar = MEAN_ABSOLUTE_ERROR
    hidden_errors = ERROR_GAP
    is_higher_better = False
    unused_rules: ClassVar[Mapping[str, str]] = {
        "small_accuracy_gap": "a regression's warning goes by half of its tolerance",
        "max_error_ratio": "a regression has no error rates",
    }
    expected_figures = EXPECTED_AMOUNTS
    words = REGRESSION_WORDS

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        rules = super().with_defaults(given)
        if "tolerance" not in rules:
            rules.setdefault("deviations", DEVIATIONS)
        return rules

    def _check_tolerances(self, rules: Rules) -> None:
        is_positive = rules.deviations is None or rules.deviations > 0
        rules.require("deviations", is_positive, "a number above 0, with task: regression")
        rules.require("tolerance", 0 < rules.tolerance < inf, "a number above 0")

    def measures(self, of_class: str | None) -> tuple[Measure, ...]:
        return (*MEANS, *COEFFICIENTS)

    def burdens(self, rules: Rules) -> list[Burden]:
        either_way = [Burden(MEAN_ABSOLUTE_ERROR, "higher"), Burden(CORRELATION, "lower", 1)]
        if rules.favourable is None:
            return either_way
        is_lower_good = rules.favourable == "lower"
        return [
            Burden(MEAN_PREDICTION, "higher" if is_lower_good else "lower"),
            Burden(MEAN_ERROR, "higher" if is_lower_good else "lower", is_ideal=True),
            # High predictions make this ratio low.
            Burden(ACTUAL_TO_PREDICTED, "lower" if is_lower_good else "higher", 1, is_ideal=True),
            *either_way,
        ]

    def output_at_equal_errors(self, labels: float, overall: GroupCounts) -> float | None:
        error = MEAN_ERROR.estimate(overall)
        return labels + error.value if error else None

    def expected_counts(self, figures: Mapping[str, Any], rules: Rules, rows: int) -> Counts:
        return expected_amounts(figures, rows)

    def share_tolerance(self, rules: Rules) -> float:
        """Its own tolerance is in the outcome's units, so the default for rates serves."""
        return Rules.tolerance

    def completed(self, rules: AnyRules, counts: Counts) -> AnyRules:
        """With the tolerances in the outcome's units.

        Errors go by the labels' deviation. By their own, a worse model would get more room.
        """
        of_predictions = of_errors = rules.tolerance
        if rules.deviations is not None:
            shape = counts.shape
            deviation = _deviation(MEAN_PREDICTION, counts, shape.prediction if shape else None)
            of_predictions = of_errors = _in_units(rules.deviations, deviation)
            if counts.overall.labelled:
                deviation = _deviation(MEAN_LABEL, counts, shape.label if shape else None)
                of_errors = _in_units(rules.deviations, deviation)
        return replace(
            rules,
            tolerance=of_errors,
            small_accuracy_gap=of_errors / 2,
            prediction_tolerance=of_predictions,
            correlation_tolerance=_correlation_tolerance(counts),
        )

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return amount_faults(counts, rules, group)


def _in_units(deviations: float, deviation: float) -> float:
    """Rounded so that all engines agree, and never 0, which is no valid tolerance."""
    return float(f"{deviations * deviation:.9g}") or 1e-9


def _deviation(mean: Mean, counts: Counts, bulk: TypicalValues | None) -> float:
    """The smallest deviation within any attribute's groups, and at most just over the bulk's."""
    found = [mean.pooled_deviation(attribute.groups.values()) for attribute in counts.single]
    found.append(mean.pooled_deviation([counts.overall]))
    if bulk and bulk.widening > MOST_WIDENING:
        found.append(bulk.deviation * MOST_WIDENING)
    return min(filter(None, found), default=0)


def _correlation_tolerance(counts: Counts) -> float:
    """At most half of the overall correlation, so that a group with none is never within it."""
    overall = CORRELATION.estimate(counts.overall)
    if not overall:
        return Rules.correlation_tolerance
    half = max(_LEAST_CORRELATION_TOLERANCE, round(overall.value / 2, 3))
    return min(Rules.correlation_tolerance, half)
