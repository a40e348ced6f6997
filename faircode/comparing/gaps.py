"""Measure and judge one metric for one pair of groups."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any, TypeVar

import numpy as np

from faircode.counts import Verdict
from faircode.inference.averages import DIGITS, Average, Sides, gap_size
from faircode.inference.bootstrap import BootstrapIntervals
from faircode.inference.intervals import Interval, Limits, ScoreIntervals, difference, ratio_lows
from faircode.measures.base import Intervals, Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules

_SIZES_TO_TRY = sorted({round(10 * 1.07**step) for step in range(171)})  # up to about a million


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A row of results_fairness.csv. Format 1 did not store `beyond_tolerance`."""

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


def driver(pairs: Sequence[Sides]) -> int:
    """Which part is larger in size; the first on a tie."""
    return max(range(len(pairs)), key=lambda part: gap_size(pairs[part]))


@dataclass(frozen=True)
class Judge:
    """The rules of one attribute. `correction` multiplies its p-values.

    Where its groups are only estimated, it `can_clear` nothing.
    """

    rules: Rules
    correction: int
    can_clear: bool = True

    def is_significant(self, measure: Measure, pair: Sides) -> bool:
        return measure.p_value(pair) * max(1, self.correction) < self.rules.alpha

    def clears(self, metric: Metric, parts: Iterable[tuple[Limits, Limits]]) -> Any:
        """For one pair of groups or an array of them, with limits from `intervals_for`."""
        (low, high), slack, cleared = metric.band(self.rules), 10.0**-DIGITS, self.can_clear
        for a, b in parts:
            down, up = difference(a, b)
            reach = np.maximum(-down, up) - slack
            if metric.is_ratio:
                inside = (np.minimum(*ratio_lows(a, b)) + slack >= low) | (
                    reach <= metric.negligible
                )
            else:
                inside = reach <= high
            cleared = cleared & inside & (np.minimum(a.size, b.size) >= self.rules.min_denominator)
        return cleared

    def intervals_for(self, metric: Metric) -> ScoreIntervals:
        return ScoreIntervals(self.rules.alpha / len(metric.measures))

    def is_beyond(self, metric: Metric, pair: Sides) -> bool:
        """Whether it is flagged, with an interval that is wholly outside even when corrected."""
        corrected = ScoreIntervals(self.rules.alpha / max(1, self.correction))
        (low, high), (least, most) = (
            metric.band(self.rules),
            self._interval(corrected, metric, [pair]),
        )
        return (least > high or most < low) and self._is_flagged(metric, pair)

    def judged(self, blank: AnyGap, metric: Metric, pairs: Sequence[Sides]) -> AnyGap:
        """Fill in a gap from its pairs of proportions, one pair for each rate of the metric."""
        largest = pairs[driver(pairs)]
        value = self._value(metric, largest)
        low, high = self._interval(interval_method(self.rules), metric, pairs)
        if len(pairs) > 1 and value < 0:
            low, high = -high, 0.0 - low
        # The p-value belongs to the part that carries the verdict, which may be the smaller gap.
        flagged = [pair for pair in (largest, *pairs) if self._is_flagged(metric, pair)]
        chance = metric.measure.p_value(flagged[0] if flagged else largest)
        verdict = self._verdict(metric, pairs)
        # A bootstrap interval can be too narrow, so it may withhold a pass but never grants one.
        may_withhold = self.rules.intervals == "bootstrap" and not metric.negligible
        if may_withhold and verdict == "within_tolerance" and not self._inside(metric, low, high):
            verdict = "inconclusive"
        if not isfinite(value):
            blank = replace(blank, verdict="undefined" if verdict == "inconclusive" else verdict)
        else:
            blank = replace(
                blank,
                value=value,
                ci_low=low if isfinite(low) else None,
                ci_high=high if isfinite(high) else None,
                verdict=verdict,
                more_cases=self._more_cases(metric, pairs)
                if verdict == "inconclusive" and self.can_clear
                else None,
            )
        return replace(
            blank,
            p_value=min(1.0, chance * len(pairs)),
            p_adjusted=min(1.0, chance * self.correction),
            beyond_tolerance=any(self.is_beyond(metric, pair) for pair in flagged),
        )

    def _value(self, metric: Metric, pair: Sides) -> float:
        a, b = (side.value for side in pair)
        return round((a / b if b else inf) if metric.is_ratio else a - b, 15) + 0.0

    def _interval(self, method: Intervals, metric: Metric, pairs: Sequence[Sides]) -> Interval:
        if len(pairs) > 1:
            return method.larger_gap(pairs)
        return (method.ratio if metric.is_ratio else method.difference)(*pairs[0])

    def _inside(self, metric: Metric, *values: float) -> bool:
        low, high = metric.band(self.rules)
        return all(low <= round(value, DIGITS) <= high for value in values)

    def _is_flagged(self, metric: Metric, pair: Sides) -> bool:
        return not self._inside(metric, self._value(metric, pair)) and self.is_significant(
            metric.measure, pair
        )

    def _verdict(self, metric: Metric, pairs: Sequence[Sides]) -> Verdict:
        if any(self._is_flagged(metric, pair) for pair in pairs):
            return "flagged"
        limits = self.intervals_for(metric).limits
        cleared = self.clears(metric, ((limits(a), limits(b)) for a, b in pairs))
        return "within_tolerance" if cleared else "inconclusive"

    def _more_cases(self, metric: Metric, pairs: Sequence[Sides]) -> int | None:
        """Cases to add, smallest denominators first, for a verdict if the rates stay as seen."""

        def settles(size: int) -> bool:
            grown = [(_at_least(a, size), _at_least(b, size)) for a, b in pairs]
            return self._verdict(metric, grown) != "inconclusive"

        step = bisect_left(_SIZES_TO_TRY, True, key=settles)
        if step == len(_SIZES_TO_TRY):
            return None
        size = _SIZES_TO_TRY[step]
        rows = sum(max(0, size / p.size - 1) * p.total for pair in pairs for p in pair)
        return max(1, round(float(f"{rows:.2g}")))


def _at_least(p: Average, size: int) -> Average:
    return p if p.size >= size else p.at_size(size)
