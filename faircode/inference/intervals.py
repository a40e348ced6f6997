"""Intervals that keep their coverage on small groups and rare events.

Wilson limits with the Poisson correction near 0 and 1 (Brown, Cai and DasGupta, 2001), combined
for a difference as in Newcombe (1998) and for a ratio as in Donner and Zou (2012).
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from faircode.inference.averages import Average, Sides

Interval = tuple[float, float]


def _lower_limit(value: Any, size: Any, alpha: float) -> Any:
    """For one share or an array of them."""
    events, z = (value * size * 1e6 + 0.5) // 1 / 1e6, -float(ndtri(alpha / 2))
    limit = (events + z * z / 2 - z * abs(events * (1 - value) + z * z / 4) ** 0.5) / (size + z * z)
    if np.any(few := events <= 2 + (size > 50)):
        poisson = gammaincinv(np.where(few & (events > 0), events, 1), alpha) / size
        limit = np.where(few, np.minimum(limit, poisson).clip(0) * (events > 0), limit)
    return limit


@lru_cache(maxsize=65_536)
def _rate_limits(value: float, size: float, alpha: float) -> Interval:
    _, low, high, _ = share_limits(value, size, alpha)
    return float(low), float(high)


def larger_size(intervals: Iterable[Interval]) -> Interval:
    """Bounds on the largest absolute value, given that each of the intervals holds."""
    sizes = [(max(low, -high, 0.0), max(-low, high)) for low, high in intervals]
    return max(low for low, _ in sizes), max(high for _, high in sizes)


class Limits(NamedTuple):
    """A rate with its interval and effective size. Each is a number, or an array of them."""

    value: Any
    low: Any
    high: Any
    size: Any


def share_limits(value: Any, size: Any, alpha: float) -> Limits:
    high = 1 - _lower_limit(1 - value, size, alpha)
    return Limits(value, _lower_limit(value, size, alpha), high, size)


def mean_limits(value: Any, error: Any, size: Any, alpha: float) -> Limits:
    reach = -stdtrit(np.maximum(size - 1, 1), alpha / 2) * error
    return Limits(value, value - reach, value + reach, size)


def difference(a: Limits, b: Limits) -> tuple[Any, Any]:
    gap = a.value - b.value
    return (
        gap - np.hypot(a.value - a.low, b.high - b.value),
        gap + np.hypot(a.high - a.value, b.value - b.low),
    )


def ratio_lows(a: Limits, b: Limits) -> tuple[Any, Any]:
    """The lower limits of a over b, and of b over a."""

    def low(a: Limits, b: Limits) -> Any:
        least = np.maximum(a.low, 0)  # a mean's limit can fall below 0, where no ratio lies
        top, bottom = least * (2 * a.value - least), b.high * (2 * b.value - b.high)
        cross = a.value * b.value
        return top / (cross + np.sqrt(np.maximum(0.0, cross * cross - top * bottom)) + 1e-300)

    return low(a, b), low(b, a)


def _spanning(intervals: Iterable[Any]) -> Interval:
    lows, highs = zip(*intervals, strict=True)
    return float(min(lows)), float(max(highs))


class ScoreIntervals:
    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def rate(self, p: Average) -> Interval:
        return _spanning(self.limits(own)[1:3] for own in (p, p.by_weight) if own)

    def limits(self, p: Average) -> Limits:
        if p.error is not None:
            return mean_limits(p.value, p.error, p.size, self.alpha)
        return Limits(p.value, *_rate_limits(p.value, p.size, self.alpha), p.size)

    def _both(self, a: Average, b: Average) -> Iterator[tuple[Limits, Limits]]:
        """Where groups are estimated there are two estimates, and an interval spans both."""
        yield self.limits(a), self.limits(b)
        if (ours := a.by_weight) and (theirs := b.by_weight):
            yield self.limits(ours), self.limits(theirs)

    def difference(self, a: Average, b: Average) -> Interval:
        low, high = _spanning(difference(*limits) for limits in self._both(a, b))
        return (max(-1.0, low), min(1.0, high)) if a.error is None else (low, high)

    def ratio(self, a: Average, b: Average) -> Interval:
        """The upper end is infinite where b's lower limit is 0."""
        lows = (ratio_lows(*limits) for limits in self._both(a.in_a_ratio, b.in_a_ratio))
        return _spanning((low, 1 / float(inverse) if inverse else inf) for low, inverse in lows)

    def larger_gap(self, pairs: Sequence[Sides]) -> Interval:
        """For the size of the larger true gap, from intervals that hold together."""
        together = ScoreIntervals(self.alpha / len(pairs))
        return larger_size(together.difference(a, b) for a, b in pairs)
