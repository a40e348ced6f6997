"""Intervals that keep their coverage on small groups and rare events.

Wilson limits with the Poisson correction near 0 and 1 (Brown, Cai and DasGupta, 2001), combined
for a difference as in Newcombe (1998) and for a ratio as in Donner and Zou (2012).
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import hypot, sqrt

from scipy.special import gammaincinv, ndtri

from faircode.inference.proportions import Pair, Proportion

Interval = tuple[float, float]


@lru_cache(maxsize=65_536)
def _lower_limit(value: float, size: float, alpha: float) -> float:
    events = round(value * size, 6)
    if events <= 0:
        return 0.0
    z = -float(ndtri(alpha / 2))
    wilson = (events + z * z / 2 - z * sqrt(events * (1 - value) + z * z / 4)) / (size + z * z)
    if events <= (2 if size <= 50 else 3):
        wilson = min(wilson, float(gammaincinv(events, alpha)) / size)
    return max(0.0, wilson)


def larger_size(intervals: Iterable[Interval]) -> Interval:
    """Bounds on the largest absolute value, given that each of the intervals holds."""
    sizes = [(max(low, -high, 0.0), max(-low, high)) for low, high in intervals]
    return max(low for low, _ in sizes), max(high for _, high in sizes)


class ScoreIntervals:
    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def rate(self, p: Proportion) -> Interval:
        low = _lower_limit(p.value, p.size, self.alpha)
        return low, 1 - _lower_limit(1 - p.value, p.size, self.alpha)

    def difference(self, a: Proportion, b: Proportion) -> Interval:
        (a_low, a_high), (b_low, b_high) = self.rate(a), self.rate(b)
        gap = a.value - b.value
        return (
            max(-1.0, gap - hypot(a.value - a_low, b_high - b.value)),
            min(1.0, gap + hypot(a_high - a.value, b.value - b_low)),
        )

    def ratio(self, a: Proportion, b: Proportion) -> Interval:
        """For b above 0. The upper end is infinite where b's lower limit is 0."""
        inverse_low = self._ratio_low(b, a)
        return self._ratio_low(a, b), 1 / inverse_low if inverse_low else float("inf")

    def _ratio_low(self, a: Proportion, b: Proportion) -> float:
        a_low, b_high = self.rate(a)[0], self.rate(b)[1]
        if not a_low:
            return 0.0
        top, bottom = a_low * (2 * a.value - a_low), b_high * (2 * b.value - b_high)
        cross = a.value * b.value
        return top / (cross + sqrt(max(0.0, cross * cross - top * bottom)))

    def larger_gap(self, pairs: Sequence[Pair]) -> Interval:
        """For the size of the larger true gap, from intervals that hold together."""
        together = ScoreIntervals(self.alpha / len(pairs))
        return larger_size(together.difference(a, b) for a, b in pairs)
