"""Intervals that keep their coverage on small groups and rare events.

Wilson limits with the Poisson correction near 0 and 1 (Brown, Cai and DasGupta, 2001), combined
for a difference as in Newcombe (1998) and for a ratio as in Donner and Zou (2012).
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from faircode.inference.averages import Average, Sides

Interval = tuple[float, float]
_FEW_EVENTS = 60  # of the rarer result, below which a one-sided limit is corrected


class Limits(NamedTuple):
    """An estimate with its interval and effective size. Each is a number, or an array of them."""

    value: Any
    low: Any
    high: Any
    size: Any


def share_limits(value: Any, size: Any, alpha: float) -> Limits:
    low = _lower_limit(value, size, alpha)
    high = 1 - _lower_limit(1 - value, size, alpha)
    return Limits(value, low, high, size)


@lru_cache(maxsize=1024)
def _normal_quantile(alpha: float) -> float:
    return -float(ndtri(alpha / 2))


# NumPy's own two take ten times as long on a single number, and an audit has millions of those.


def _any(holds: Any) -> bool:
    return holds if isinstance(holds, bool) else bool(holds.any())


def _at_least_zero(value: Any) -> Any:
    return (value + abs(value)) / 2


def _lower_limit(value: Any, size: Any, alpha: float) -> Any:
    """For one share or an array of them."""
    events = (value * size * 1e6 + 0.5) // 1 / 1e6  # to six decimals, so that 3 is exactly 3
    z = _normal_quantile(alpha)
    reach = z * abs(events * (1 - value) + z * z / 4) ** 0.5
    wilson = (events + z * z / 2 - reach) / (size + z * z)

    # Wilson's limit is too high for up to two events, or three in more than 50 trials.
    has_few_events = (events <= 2) | ((events <= 3) & (size > 50))
    if not _any(has_few_events):
        return wilson
    has_events = events > 0
    # This limit is slow to find, so it is left at 0 where it is not used.
    poisson = np.zeros(np.shape(events))
    is_used = np.asarray(has_few_events & has_events)
    poisson[is_used] = gammaincinv(np.asarray(events)[is_used], alpha)
    poisson = poisson / size
    corrected = np.where(has_events, np.minimum(wilson, poisson).clip(0), 0.0)
    return np.where(has_few_events, corrected, wilson)


def one_sided_share_limits(value: Any, size: Any, alpha: float) -> Limits:
    """Limits each of which the truth passes with a chance of `alpha`.

    Few events move in such large steps that Wilson's limit is passed up to 8% of the time, in place
    of 5%. So it gets a continuity correction of half an event, which fades as they become many.
    The limits never reach further than the two-sided interval.
    """
    at_one_end = min(2 * alpha, 0.5)
    has_few_events = (value * size < _FEW_EVENTS) | ((1 - value) * size < _FEW_EVENTS)
    if alpha < at_one_end and not _any(has_few_events):
        return share_limits(value, size, at_one_end)
    rarer = np.minimum(value, 1 - value) * size
    step = 0.5 * np.maximum(0, 1 - rarer / _FEW_EVENTS) / size

    def lower_limit(share: Any) -> Any:
        corrected = _lower_limit(np.maximum(0, share - step), size, at_one_end)
        return np.maximum(corrected, _lower_limit(share, size, alpha))

    return Limits(value, lower_limit(value), 1 - lower_limit(1 - value), size)


@lru_cache(maxsize=2**17)
def _limits_of_share(
    limits_of: Callable[[Any, Any, float], Limits], value: float, size: float, alpha: float
) -> Limits:
    _, low, high, _ = limits_of(value, size, alpha)
    return Limits(value, float(low), float(high), size)


def mean_limits(value: Any, error: Any, size: Any, alpha: float) -> Limits:
    """By Student's t, from the standard `error`."""
    reach = -stdtrit(np.maximum(size - 1, 1), alpha / 2) * error
    return Limits(value, value - reach, value + reach, size)


def difference(ours: Limits, theirs: Limits) -> tuple[Any, Any]:
    """The lower and the upper limit of ours minus theirs."""
    return 0.0 - highest_difference(theirs, ours), highest_difference(ours, theirs)


def highest_difference(ours: Limits, theirs: Limits) -> Any:
    # A quicker root differs in the last digit, and stored histories are worked out again with this.
    return ours.value - theirs.value + np.hypot(ours.high - ours.value, theirs.value - theirs.low)


def ratio_lows(ours: Limits, theirs: Limits) -> tuple[Any, Any]:
    """The lower limits of ours over theirs, and of theirs over ours."""
    return lowest_ratio(ours, theirs), lowest_ratio(theirs, ours)


def lowest_ratio(top: Limits, bottom: Limits) -> Any:
    """The smaller root of Donner and Zou's quadratic, in a form that never divides by 0."""
    least = _at_least_zero(top.low)  # A mean's limit can fall below 0, where no ratio lies.
    of_top = least * (2 * top.value - least)
    of_bottom = bottom.high * (2 * bottom.value - bottom.high)
    of_both = top.value * bottom.value
    root = np.sqrt(_at_least_zero(of_both * of_both - of_top * of_bottom))
    return of_top / (of_both + root + 1e-300)


def larger_size(intervals: Iterable[Interval]) -> Interval:
    """Bounds on the largest absolute value, given that each of the intervals holds."""
    sizes = [(max(low, -high, 0.0), max(-low, high)) for low, high in intervals]
    return max(low for low, _ in sizes), max(high for _, high in sizes)


def _spanning(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def _ratio(ours: Limits, theirs: Limits) -> Interval:
    low, low_of_inverse = ratio_lows(ours, theirs)
    return low, 1 / float(low_of_inverse) if low_of_inverse else inf


class ScoreIntervals:
    """Intervals that miss the truth with a chance of `alpha`.

    Where groups are estimated there are two estimates of each share, and an interval spans both.
    With `one_sided`, each end of a share's interval takes that whole chance.
    """

    def __init__(self, alpha: float, *, one_sided: bool = False) -> None:
        self.alpha = alpha
        self.share_limits = one_sided_share_limits if one_sided else share_limits

    def limits(self, estimate: Average) -> Limits:
        if estimate.error is not None:
            return mean_limits(estimate.value, estimate.error, estimate.size, self.alpha)
        return _limits_of_share(self.share_limits, estimate.value, estimate.size, self.alpha)

    def rate(self, estimate: Average) -> Interval:
        _, low, high, _ = self.limits(estimate)
        if by_weight := estimate.by_weight:
            low, high = _spanning((low, high), self.rate(by_weight))
        return float(low), float(high)

    def difference(self, ours: Average, theirs: Average) -> Interval:
        low, high = self._each_way(difference, ours, theirs)
        if ours.error is not None:
            return low, high
        return max(-1.0, low), min(1.0, high)  # Two shares differ by at most 1.

    def ratio(self, ours: Average, theirs: Average) -> Interval:
        """The upper end is infinite where their lower limit is 0."""
        return self._each_way(_ratio, ours.in_a_ratio, theirs.in_a_ratio)

    def larger_gap(self, parts: Sequence[Sides]) -> Interval:
        """For the size of the larger true gap, from intervals that hold together."""
        together = ScoreIntervals(self.alpha / len(parts))
        return larger_size(together.difference(ours, theirs) for ours, theirs in parts)

    def _each_way(
        self, interval_of: Callable[[Limits, Limits], Interval], ours: Average, theirs: Average
    ) -> Interval:
        """It spans the intervals from each way in which both sides are estimated."""
        low, high = interval_of(self.limits(ours), self.limits(theirs))
        if (ours_by_weight := ours.by_weight) and (theirs_by_weight := theirs.by_weight):
            other = self._each_way(interval_of, ours_by_weight, theirs_by_weight)
            low, high = _spanning((low, high), other)
        return float(low), float(high)
