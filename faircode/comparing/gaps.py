"""Measure and judge one metric for one pair of groups.

A metric has one *part* for each of its measures: equalized odds has two, and most have one. A
part's `Sides` are the group's estimate and its reference's. The verdict is one of these:

- `flagged`: a part lies outside the metric's band of tolerated values, and is significant.
- `within_tolerance`, also called *cleared*: every part is shown to lie inside the band.
- `inconclusive`: neither.
- `undefined`: the metric has no value.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any, TypeVar

from faircode.counts import Verdict
from faircode.inference.averages import DIGITS, Average, Sides, gap_size
from faircode.inference.bootstrap import BootstrapIntervals
from faircode.inference.intervals import (
    Interval,
    Limits,
    ScoreIntervals,
    highest_difference,
    lowest_ratio,
)
from faircode.measures.base import Intervals, Measure, Side
from faircode.measures.metrics import Metric
from faircode.spec import Rules

# Effective sizes from 10 to about a million, each 7% above the last.
_SIZES_TO_TRY = sorted({round(10 * 1.07**step) for step in range(171)})
_ROUNDING = 10.0**-DIGITS


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A row of results_fairness.csv.

    `more_cases` is about how many further cases would settle an inconclusive gap.
    `beyond_tolerance` says that the gap is not only real, but surely larger than is tolerated.
    """

    attribute: str
    group: str
    reference: str
    metric: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    n_group: int | None = None
    n_reference: int | None = None
    verdict: Verdict = "undefined"
    note: str = ""
    more_cases: int | None = None
    beyond_tolerance: bool | None = None
    of_class: str | None = None


AnyGap = TypeVar("AnyGap", bound=Gap)


def interval_method(rules: Rules) -> Intervals:
    if rules.intervals == "bootstrap":
        return BootstrapIntervals(rules)
    return ScoreIntervals(rules.alpha)


def largest_part(parts: Sequence[Sides]) -> int:
    """The position of the part with the largest gap. The first wins a tie."""
    if len(parts) == 1:
        return 0
    sizes = [gap_size(sides) for sides in parts]
    return sizes.index(max(sizes))


@dataclass(frozen=True)
class Judge:
    """Applies the rules to the gaps of one attribute.

    `correction` multiplies its p-values, to allow for all the tests that the audit makes.
    `can_clear` is false where its groups are only estimated: their gaps are never cleared.
    """

    rules: Rules
    correction: int
    can_clear: bool = True

    @property
    def corrected_alpha(self) -> float:
        return self.rules.alpha / max(1, self.correction)

    def is_significant(self, measure: Measure, sides: Sides) -> bool:
        return measure.p_value(sides) * max(1, self.correction) < self.rules.alpha

    def intervals_for(self, metric: Metric) -> ScoreIntervals:
        """The intervals by which the metric is cleared.

        A gap that is too large lies beyond one end only, and must be missed in every part to be
        cleared. So each end may take the whole risk, and the parts need not share it.
        """
        alpha = self.rules.alpha
        if self.rules.one_sided_clearing and metric.measure.has_sound_ends:
            return ScoreIntervals(alpha, one_sided=True)
        return ScoreIntervals(alpha / len(metric.measures))

    def clears(self, metric: Metric, ours: Limits, theirs: Limits, side: Side | None = None) -> Any:
        """Whether a part has enough cases, and an interval inside the band.

        The limits come from `intervals_for`. They hold numbers for one pair of groups or arrays
        for many, and so does the answer. With `side`, only a gap in which the group's measure is
        too far to that side need be ruled out.
        """
        least = self.rules.min_denominator
        is_cleared = self.can_clear & (ours.size >= least) & (theirs.size >= least)
        if side is None or (side == "higher") != metric.is_complement(self.rules):
            is_cleared = is_cleared & self._is_not_far_above(metric, ours, theirs)
        if side is None or (side == "lower") != metric.is_complement(self.rules):
            is_cleared = is_cleared & self._is_not_far_above(metric, theirs, ours)
        return is_cleared

    def _is_not_far_above(self, metric: Metric, upper: Limits, lower: Limits) -> Any:
        lowest, highest = metric.band(self.rules)
        largest_gap = highest_difference(upper, lower) - _ROUNDING
        if not metric.is_ratio:
            return largest_gap <= highest
        smallest_ratio = lowest_ratio(lower, upper) + _ROUNDING
        return (smallest_ratio >= lowest) | (largest_gap <= metric.negligible)

    def is_beyond(self, metric: Metric, sides: Sides) -> bool:
        """Whether a part is flagged, and even its corrected interval is wholly outside the band."""
        lowest, highest = metric.band(self.rules)
        low, high = interval_of_gap(ScoreIntervals(self.corrected_alpha), metric, [sides])
        is_outside = low > highest or high < lowest
        return is_outside and self._is_flagged(metric, sides)

    def judged(self, blank: AnyGap, metric: Metric, parts: Sequence[Sides]) -> AnyGap:
        """The blank gap with its value, interval, p-values and verdict filled in."""
        return replace(blank, **self.figures(metric, parts))

    def figures(self, metric: Metric, parts: Sequence[Sides]) -> dict[str, Any]:
        """The fields of a `Gap` that follow from its parts."""
        largest = parts[largest_part(parts)]
        value = _value(metric, largest)
        low, high = interval_of_gap(interval_method(self.rules), metric, parts)

        flagged = [sides for sides in parts if self._is_flagged(metric, sides)]
        verdict: Verdict = "inconclusive"
        if flagged:
            verdict = "flagged"
        elif self._is_cleared(metric, parts) and not self._bootstrap_objects(metric, low, high):
            verdict = "within_tolerance"

        # The p-value belongs to the part that carries the verdict, which may be the smaller gap.
        p_value = metric.measure.p_value(flagged[largest_part(flagged)] if flagged else largest)
        tested = {
            "p_value": min(1.0, p_value * len(parts)),
            "p_adjusted": min(1.0, p_value * self.correction),
            "beyond_tolerance": any(self.is_beyond(metric, sides) for sides in flagged),
        }
        if not isfinite(value):
            return {**tested, "verdict": "undefined" if verdict == "inconclusive" else verdict}

        more_cases = None
        if verdict == "inconclusive" and self.can_clear:
            more_cases = self._more_cases(metric, parts)
        return {
            **tested,
            "value": value,
            "ci_low": low if isfinite(low) else None,
            "ci_high": high if isfinite(high) else None,
            "verdict": verdict,
            "more_cases": more_cases,
        }

    def _is_cleared(self, metric: Metric, parts: Sequence[Sides]) -> bool:
        limits = self.intervals_for(metric).limits
        return all(self.clears(metric, limits(ours), limits(theirs)) for ours, theirs in parts)

    def _is_flagged(self, metric: Metric, sides: Sides) -> bool:
        if self._is_in_band(metric, _value(metric, sides)):
            return False
        return self.is_significant(metric.measure, sides)

    def _is_in_band(self, metric: Metric, value: float) -> bool:
        lowest, highest = metric.band(self.rules)
        return lowest <= round(value, DIGITS) <= highest

    def _bootstrap_objects(self, metric: Metric, low: float, high: float) -> bool:
        """A bootstrap interval can be too narrow, so it may withhold a pass but never grant one."""
        if self.rules.intervals != "bootstrap" or metric.negligible:
            return False
        return not (self._is_in_band(metric, low) and self._is_in_band(metric, high))

    def _more_cases(self, metric: Metric, parts: Sequence[Sides]) -> int | None:
        """The cases to add for a verdict, if the values stay as seen. Smaller sides grow first."""

        def is_settled_at(size: int) -> bool:
            grown = [(_grown_to(ours, size), _grown_to(theirs, size)) for ours, theirs in parts]
            is_flagged = any(self._is_flagged(metric, sides) for sides in grown)
            return is_flagged or self._is_cleared(metric, grown)

        first_settled = bisect_left(_SIZES_TO_TRY, True, key=is_settled_at)
        if first_settled == len(_SIZES_TO_TRY):
            return None
        size = _SIZES_TO_TRY[first_settled]
        rows = sum(max(0, size / side.size - 1) * side.total for sides in parts for side in sides)
        to_two_digits = float(f"{rows:.2g}")
        return max(1, round(to_two_digits))


def _value(metric: Metric, sides: Sides) -> float:
    ours, theirs = sides
    if not metric.is_ratio:
        value = ours.value - theirs.value
    elif theirs.value:
        value = ours.value / theirs.value
    else:
        value = inf
    return round(value, 15) + 0.0  # adding 0 turns -0.0 into 0.0


def interval_of_gap(method: Intervals, metric: Metric, parts: Sequence[Sides]) -> Interval:
    if len(parts) > 1:
        # That interval is for the gap's size, so it takes the sign of the larger part.
        low, high = method.larger_gap(parts)
        is_negative = _value(metric, parts[largest_part(parts)]) < 0
        return (-high, 0.0 - low) if is_negative else (low, high)
    if metric.is_ratio:
        return method.ratio(*parts[0])
    return method.difference(*parts[0])


def _grown_to(side: Average, size: int) -> Average:
    return side if side.size >= size else side.at_size(size)
