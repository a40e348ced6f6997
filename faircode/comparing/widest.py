"""The two groups of an attribute that are furthest apart."""

from dataclasses import dataclass, replace

import numpy as np

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.inference.intervals import ScoreIntervals, difference
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class WidestGap:
    """The two groups furthest apart on a metric, as `higher` minus `lower`.

    The interval holds for this pair's true gap, and for the widest true gap of any pair.
    """

    attribute: str
    metric: str
    rate: str
    higher: str
    lower: str
    value: float
    ci_low: float
    ci_high: float
    n_higher: int
    n_lower: int
    of_class: str | None = None


def widest(
    pairs: GroupPairs, metric: Metric, alpha: float, *, reliable: bool = False
) -> WidestGap | None:
    """With `reliable`, a pair needs `min_denominator` on both sides, or a flag, to count."""
    # Each list has a mask for each of the metric's measures.
    defined = [~np.isnan(pairs.sizes(measure)) for measure in metric.measures]
    chosen = [_reliable(pairs, measure) for measure in metric.measures] if reliable else defined
    has_every_part = np.all(defined, axis=0)
    if not has_every_part.any() or not np.any(chosen):
        return None

    # The widest was picked from all the gaps, so all of their intervals must hold together.
    intervals = ScoreIntervals(alpha / int(np.sum(defined)))
    parts = [
        _widest_on(pairs, metric, measure, among, intervals)
        for measure, among in zip(metric.measures, chosen, strict=True)
        if among.any()
    ]
    found = max(parts, key=lambda part: part.value)
    low = max(0.0, found.ci_low) if metric.is_compound else found.ci_low
    return replace(found, ci_low=low, ci_high=max(part.ci_high for part in parts))


def _reliable(pairs: GroupPairs, measure: Measure) -> Mask:
    is_large = pairs.array(measure, "size") >= pairs.rules.min_denominator
    both_large: Mask = is_large[pairs.group] & is_large[pairs.against]
    if both_large.all():
        return both_large
    return both_large | pairs.flagged(pairs.metrics, measure)


def _widest_on(
    pairs: GroupPairs, metric: Metric, measure: Measure, among: Mask, intervals: ScoreIntervals
) -> WidestGap:
    index = int(np.argmax(np.where(among, pairs.sizes(measure), -1)))
    higher_name, lower_name = pairs.pair_names(index)
    higher, lower = pairs.sides(measure, index)
    if higher.value < lower.value:
        higher_name, lower_name = lower_name, higher_name
        higher, lower = lower, higher

    # The widest true gap may be another pair's, so the upper limit is the highest of any.
    lows, highs = pairs.from_limits(metric, measure, intervals, difference)
    largest_possible = float(np.maximum(-lows, highs)[among].max())
    return WidestGap(
        **pairs.subject,
        metric=metric.name,
        rate=measure.name,
        higher=higher_name,
        lower=lower_name,
        value=round(higher.value - lower.value, 15),
        ci_low=intervals.difference(higher, lower)[0],
        ci_high=min(measure.gap_range[1], largest_possible),
        n_higher=higher.total,
        n_lower=lower.total,
    )
