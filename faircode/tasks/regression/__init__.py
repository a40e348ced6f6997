"""Predicted amounts, such as prices. Their tolerances follow from how much they vary."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import ClassVar

from faircode.counts import Bulk, Counts, GroupKey
from faircode.findings import Finding
from faircode.measures.metrics import METRICS
from faircode.measures.rates import (
    ACTUAL_TO_PREDICTED,
    COEFFICIENTS,
    CORRELATION,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
    MEANS,
    Rate,
)
from faircode.measures.scale import pooled_deviation
from faircode.spec import Rules
from faircode.tasks.base import AnyRules, Task
from faircode.tasks.regression.faults import amount_faults

_MOST_WIDENING = 1.05  # of a tolerance, by far values
_LEAST_CORRELATION_TOLERANCE = 0.025


class RegressionTask(Task):
    units = ("amount", "number")
    similar, hidden_errors = MEAN_ABSOLUTE_ERROR, METRICS["mean_error_diff"]
    unused_rules: ClassVar[Mapping[str, str]] = {
        "small_accuracy_gap": "a regression's warning goes by half of its tolerance",
        "max_error_ratio": "a regression has no error rates",
    }
    if_inverted = "the predictions may be inverted. Check their sign and their scale."

    def rates(self, of_class: str | None) -> tuple[Rate, ...]:
        return (*MEANS, *COEFFICIENTS)

    def harmful_rates(self, rules: Rules) -> list[Rate]:
        either_way: list[Rate] = [MEAN_ABSOLUTE_ERROR, CORRELATION]
        one_way: list[Rate] = [MEAN_PREDICTION, MEAN_ERROR, ACTUAL_TO_PREDICTED]
        return one_way + either_way if rules.favourable else either_way

    def completed(self, rules: AnyRules, counts: Counts) -> AnyRules:
        """Errors go by the label's deviation: by their own, a worse model would get more room."""
        of_predictions = of_errors = rules.tolerance
        if rules.deviations is not None:
            shape = counts.shape
            deviation = _deviation(MEAN_PREDICTION, counts, shape.prediction if shape else None)
            of_predictions = of_errors = float(f"{rules.deviations * deviation:.9g}") or 1e-9
            if counts.overall.labelled:
                deviation = _deviation(MEAN_LABEL, counts, shape.label if shape else None)
                of_errors = float(f"{rules.deviations * deviation:.9g}") or 1e-9
        return replace(
            rules,
            tolerance=of_errors,
            small_accuracy_gap=of_errors / 2,
            prediction_tolerance=of_predictions,
            correlation_tolerance=_correlation_tolerance(counts),
        )

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return amount_faults(counts, rules, group)


def _deviation(mean: Rate, counts: Counts, bulk: Bulk | None) -> float:
    """The smallest that any attribute gives, and little more than that without far values."""
    found = [pooled_deviation(mean, attribute.groups.values()) for attribute in counts.single]
    found.append(pooled_deviation(mean, [counts.overall]))
    if bulk and bulk.widening > _MOST_WIDENING:
        found.append(bulk.deviation * _MOST_WIDENING)
    return min(filter(None, found), default=0)


def _correlation_tolerance(counts: Counts) -> float:
    """At most half of the overall one, so that none at all is never within it."""
    overall = CORRELATION.estimate(counts.overall)
    if not overall:
        return Rules.correlation_tolerance
    half = max(_LEAST_CORRELATION_TOLERANCE, round(overall.value / 2, 3))
    return min(Rules.correlation_tolerance, half)
