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
    """It has the methods of `ScoreIntervals` that give an interval."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def rate(self, estimate: Average) -> Interval:
        [draws] = self._draws([estimate])
        return self._percentiles(draws)

    def difference(self, ours: Average, theirs: Average) -> Interval:
        our_draws, their_draws = self._draws([ours, theirs])
        return self._percentiles(our_draws - their_draws)

    def ratio(self, ours: Average, theirs: Average) -> Interval:
        top, bottom = self._draws([ours, theirs])
        ratios = np.divide(top, bottom, out=np.full_like(top, np.inf), where=bottom > 0)
        return self._percentiles(ratios)

    def larger_gap(self, parts: Sequence[Sides]) -> Interval:
        draws = self._draws([side for sides in parts for side in sides])
        our_draws, their_draws = draws[0::2], draws[1::2]
        return self._percentiles(np.abs(our_draws - their_draws).max(axis=0))

    def _draws(self, shares: Sequence[Average]) -> NDArray[np.float64]:
        """A line of resampled values for each share."""
        # A fresh generator keeps each interval the same whatever else the audit holds.
        generator = np.random.default_rng(self.rules.seed)
        trials = np.array([[share.effective_counts[1]] for share in shares])
        values = np.array([[share.value] for share in shares])
        events = generator.binomial(trials, values, (len(values), self.rules.resamples))
        return np.asarray(events / trials)

    def _percentiles(self, draws: NDArray[np.float64]) -> Interval:
        tail = self.rules.alpha / 2
        low, high = np.quantile(draws, [tail, 1 - tail], method="inverted_cdf")
        return float(low), float(high)
