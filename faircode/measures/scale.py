"""A regression's standard deviations, and the tolerances that follow from them."""

from collections.abc import Iterable
from dataclasses import replace
from math import sqrt
from typing import TypeVar

from faircode.margins import Confusion, Counts
from faircode.measures.rates import MEAN_LABEL, MEAN_PREDICTION, Rate
from faircode.spec import Rules

AnyRules = TypeVar("AnyRules", bound=Rules)


def pooled_deviation(mean: Rate, groups: Iterable[Confusion]) -> float:
    """Within groups, so that a gap between them does not widen its own tolerance."""
    amounts = [amount for group in groups if (amount := (group.amounts or {}).get(mean.name))]
    freedom = sum(amount.size - 1 for amount in amounts)
    squares = sum((amount.size - 1) * amount.variance for amount in amounts)
    return sqrt(squares / freedom) if freedom > 0 else 0.0


def in_units(rules: AnyRules, counts: Counts) -> AnyRules:
    """Errors go by the label's deviation: by their own, a worse model would get more room."""
    if rules.task != "regression":
        return rules

    def tolerance(mean: Rate) -> float:
        if rules.deviations is None:
            return rules.tolerance
        within = (pooled_deviation(mean, a.groups.values()) for a in counts.single)
        least = min(filter(None, (*within, pooled_deviation(mean, [counts.overall]))), default=0)
        return float(f"{rules.deviations * least:.9g}") or 1e-9

    errors = tolerance(MEAN_LABEL if counts.overall.labelled else MEAN_PREDICTION)
    return replace(
        rules,
        tolerance=errors,
        small_accuracy_gap=errors / 2,
        prediction_tolerance=tolerance(MEAN_PREDICTION),
    )
