"""The rules that follow from the counts: the classes that occur, and a regression's tolerances."""

from collections.abc import Iterable
from dataclasses import replace
from math import sqrt
from typing import TypeVar

from faircode.margins import Bulk, Confusion, Counts
from faircode.measures.rates import CORRELATION, MEAN_LABEL, MEAN_PREDICTION, Rate
from faircode.spec import Rules

AnyRules = TypeVar("AnyRules", bound=Rules)
_MOST_WIDENING = 1.05  # of a tolerance, by far values
_LEAST_CORRELATION_TOLERANCE = 0.025


def pooled_deviation(mean: Rate, groups: Iterable[Confusion]) -> float:
    """Within groups, so that a gap between them does not widen its own tolerance."""
    amounts = [amount for group in groups if (amount := (group.amounts or {}).get(mean.name))]
    freedom = sum(amount.size - 1 for amount in amounts)
    squares = sum((amount.size - 1) * amount.variance for amount in amounts)
    return sqrt(squares / freedom) if freedom > 0 else 0.0


def in_units(rules: AnyRules, counts: Counts) -> AnyRules:
    """Errors go by the label's deviation: by their own, a worse model would get more room."""
    if rules.task != "regression":
        return replace(rules, classes=counts.classes)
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
