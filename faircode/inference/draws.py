"""Estimates that are drawn at random, as the samples of a simulation would give them."""

from dataclasses import dataclass

import numpy as np

from faircode.inference.averages import Average
from faircode.inference.intervals import Limits, ScoreIntervals, mean_limits
from faircode.values import Floats


@dataclass(frozen=True)
class Draws:
    """Each array has a row for each draw, and a column for each group.

    `value` is NaN where a group has too few cases for one. `deviation` is the true standard error.
    A mean also has the `error` that its sample shows.
    """

    value: Floats
    size: Floats
    deviation: Floats
    error: Floats | None = None

    def limits(self, intervals: ScoreIntervals) -> Limits:
        if self.error is None:
            return intervals.share_limits(self.value, self.size, intervals.alpha)
        return mean_limits(self.value, self.error, self.size, intervals.alpha)

    def at(self, draw: int, group: int) -> Average:
        value, size = float(self.value[draw, group]), float(self.size[draw, group])
        if self.error is None:
            return Average(round(value * size), round(size), value, size)
        return Average(0, round(size), value, size, float(self.error[draw, group]))


def drawn_shares(truth: Average, sizes: Floats, random: np.random.Generator) -> Draws:
    events = random.binomial(sizes.astype(np.int64), truth.value)
    size = np.maximum(sizes, 1)
    deviation = np.sqrt(truth.value * (1 - truth.value) / size)
    return Draws(np.where(sizes >= 1, events / size, np.nan), size, deviation)


def drawn_means(truth: Average, sizes: Floats, random: np.random.Generator) -> Draws:
    """As if the numbers were normal."""
    size = np.maximum(sizes, 2)
    deviation = (truth.error or 0) * np.sqrt(truth.size / size)
    value = truth.value + deviation * random.standard_normal(size.shape)
    error = deviation * np.sqrt(random.chisquare(size - 1) / (size - 1))
    return Draws(np.where(sizes >= 2, value, np.nan), size, deviation, error)
