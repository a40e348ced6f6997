"""The two groups of an attribute that are furthest apart."""

from dataclasses import dataclass, replace

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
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
    defined = [~np.isnan(pairs.sizes(rate)) for rate in metric.measures]
    chosen = [_reliable(pairs, rate) for rate in metric.measures] if reliable else defined
    if not np.logical_and.reduce(defined).any() or not np.any(chosen):
        return None
    together = ScoreIntervals(alpha / int(np.sum(defined)))
    parts = [
        _widest_on(pairs, metric, rate, among, together)
        for rate, among in zip(metric.measures, chosen, strict=True)
        if among.any()
    ]
    found = max(parts, key=lambda part: part.value)
    low = max(0.0, found.ci_low) if metric.is_compound else found.ci_low
    return replace(found, ci_low=low, ci_high=max(part.ci_high for part in parts))


def _reliable(pairs: GroupPairs, rate: Measure) -> Mask:
    large = pairs.array(rate, "size") >= pairs.rules.min_denominator
    enough: Mask = large[pairs.group] & large[pairs.against]
    return enough if enough.all() else enough | pairs.flagged(pairs.metrics, rate)


def _widest_on(
    pairs: GroupPairs, metric: Metric, rate: Measure, among: Mask, together: ScoreIntervals
) -> WidestGap:
    index = int(np.argmax(np.where(among, pairs.sizes(rate), -1)))
    sides = zip(pairs.sides(rate, index), pairs.pair_names(index), strict=True)
    (high, higher), (low, lower) = sorted(sides, key=lambda side: -side[0].value)
    lows, highs = difference(*pairs.limits(metric, rate, together))
    return WidestGap(
        **pairs.subject,
        metric=metric.name,
        rate=rate.name,
        higher=higher,
        lower=lower,
        value=round(high.value - low.value, 15),
        ci_low=together.difference(high, low)[0],
        ci_high=min(rate.gap_range[1], float(np.maximum(-lows, highs)[among].max())),
        n_higher=high.total,
        n_lower=low.total,
    )
