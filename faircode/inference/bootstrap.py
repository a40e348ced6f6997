"""The seeded percentile bootstrap, for matching published audits.

Resampling the rows of a denominator is a binomial draw, so it needs the counts alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from faircode.inference.averages import Average, Sides
from faircode.inference.intervals import Interval
from faircode.spec import Rules


class BootstrapIntervals:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def rate(self, p: Average) -> Interval:
        return self._percentiles(self._draws([p])[0])

    def difference(self, a: Average, b: Average) -> Interval:
        draws = self._draws([a, b])
        return self._percentiles(draws[0] - draws[1])

    def ratio(self, a: Average, b: Average) -> Interval:
        top, bottom = self._draws([a, b])
        ratios = np.divide(top, bottom, out=np.full_like(top, np.inf), where=bottom > 0)
        return self._percentiles(ratios)

    def larger_gap(self, pairs: Sequence[Sides]) -> Interval:
        draws = self._draws([p for pair in pairs for p in pair])
        return self._percentiles(np.abs(draws[0::2] - draws[1::2]).max(axis=0))

    def _draws(self, proportions: Sequence[Average]) -> NDArray[np.float64]:
        # A fresh generator keeps each interval the same whatever else the audit holds.
        generator = np.random.default_rng(self.rules.seed)
        trials = np.array([[p.effective_counts[1]] for p in proportions])
        values = np.array([[p.value] for p in proportions])
        events = generator.binomial(trials, values, (len(values), self.rules.resamples))
        return np.asarray(events / trials)

    def _percentiles(self, draws: NDArray[np.float64]) -> Interval:
        tail = self.rules.alpha / 2
        low, high = np.quantile(draws, [tail, 1 - tail], method="inverted_cdf")
        return float(low), float(high)
