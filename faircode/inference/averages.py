"""A share of rows or a mean, and how many independent rows it is worth."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import sqrt
from typing import final

import numpy as np

from faircode.group_counts import CELLS, Moments
from faircode.values import Floats

# Fewer people than this with the rarer result say too little about how alike a person's rows are.
_PEOPLE_BEFORE_CREDIT = 5
_ORDINARY_SPREAD = 1.25  # a heavy person over a typical one, up to which Kish's size will do
_SLIGHT_SHARE = 0.02  # one person's share of the weight, below which the allowance fades
# Comparisons with a limit use rounded values, so that 0.3 - 0.2 is 0.1 and 4/5 is 0.8.
DIGITS = 12


@dataclass(frozen=True)
class Slopes:
    """What is behind an estimated group's share, from which its covariance with another's follows.

    For each of the CELLS, two groups' `loadings` multiply to the covariance of their slopes.
    `counted` is the share of the group's rows that the rate is `out_of`.
    """

    events: tuple[str, ...]
    out_of: tuple[str, ...]
    counted: float
    variances: tuple[float, ...]
    loadings: tuple[tuple[float, ...], ...]


@final
@dataclass(frozen=True)
class Average:
    """`events` out of `total` rows. `value` is weighted, and `size` is its effective n.

    The mean of a number has no events, and a standard `error`. Where the group is estimated,
    `weighted` has the value and size that weighting rows by their probability gives, and
    `size` is small enough for a comparison with any group. `side_by_side` then uses the `slopes`
    to fit it to one, and gives the `ratio_size` that holds for their ratio.
    """

    events: int
    total: int
    value: float
    size: float
    error: float | None = None
    weighted: tuple[float, float] | None = None
    slopes: Slopes | None = None
    ratio_size: float | None = None

    def complement(self) -> "Average":
        other = self.weighted and (1 - self.weighted[0], self.weighted[1])
        events = self.total - self.events
        return replace(self, events=events, value=1 - self.value, error=None, weighted=other)

    def at_size(self, size: float) -> "Average":
        error = self.error and self.error * sqrt(self.size / size)
        return Average(self.events, self.total, self.value, size, error, self.weighted)

    @property
    def in_a_ratio(self) -> "Average":
        return self.at_size(self.ratio_size) if self.ratio_size else self

    @property
    def by_weight(self) -> "Average | None":
        return self.weighted and Average(self.events, self.total, *self.weighted)

    @property
    def effective_counts(self) -> tuple[int, int]:
        trials = max(1, round(self.size))
        return round(self.value * trials), trials


Sides = tuple[Average, Average]


def gap_size(pair: Sides) -> float:
    return round(abs(pair[0].value - pair[1].value), DIGITS)


def cell_indicators(
    events: tuple[str, ...], out_of: tuple[str, ...], cells: tuple[str, ...] = CELLS
) -> Floats:
    """Two rows, by position in `cells`: 1 where it is an event, and 1 where it is counted."""
    is_event = [cell in events for cell in cells]
    is_counted = [cell in out_of for cell in cells]
    return np.array([is_event, is_counted], float)


@lru_cache(maxsize=65_536)
def weighted_share(
    moments: Moments,
    events: tuple[str, ...],
    out_of: tuple[str, ...],
    rows: int,
    cells: tuple[str, ...],
) -> tuple[float, float] | None:
    """The value and its effective size, unless the rows have no weight."""
    is_event, counted = cell_indicators(events, out_of, cells)
    if not (weight := float(counted @ moments.totals)):
        return None
    value = min(1.0, float(is_event @ moments.totals) / weight)
    products = np.array(moments.products) / weight**2

    # Kish's size with each person as one unit: right where a person's rows always agree.
    size = 1 / (kish := float(counted @ products @ counted))
    if (spread := value * (1 - value)) > 1e-12:
        # Rows of one person that disagree do add information; credit it as evidence grows.
        credit = max(0.0, 1 - _PEOPLE_BEFORE_CREDIT / (size * min(value, 1 - value)))
        modelled = spread / size - credit * float(is_event @ products @ (counted - is_event))
        # The linearised variance catches weights and cluster sizes that follow the result.
        residual = is_event - value * counted
        size = spread / max(modelled, float(residual @ products @ residual), spread / rows)
    # Where a few people weigh far more than the rest, the sample may lack the next such person,
    # so allow for one with the rarer result (after Fay and Feuer, 1997).
    excess = max(0.0, min(1.0, moments.heavy / rows) - _ORDINARY_SPREAD * kish)
    doubt = (excess * max(value, 1 - value)) ** 2 * excess / (excess + _SLIGHT_SHARE)
    return value, round(1 / (1 / size + doubt / max(spread, excess, 1e-12)), 6)


def regressed_share(
    slopes: Moments, events: tuple[str, ...], out_of: tuple[str, ...]
) -> tuple[float, float] | None:
    """A ratio of two regressions on the probabilities, and the size that its variance implies."""
    is_event, counted = cell_indicators(events, out_of)
    if (weight := float(counted @ slopes.totals)) <= 1e-9:
        return None
    value = float(np.clip(is_event @ slopes.totals / weight, 0, 1))
    products = np.array(slopes.products) / weight**2

    def variance(share: float) -> float:
        residual = is_event - share * counted
        return float(residual @ products @ residual)

    # Near 0 or 1 the slope's error stays, where that of a count would vanish.
    least = float(counted @ products @ counted)
    edge = min(0.5, 2 * max(sqrt(variance(value)), least))
    share = float(np.clip(value, edge, 1 - edge))
    return value, round(min(1 / least, share * (1 - share) / variance(share)), 6)


def slopes_of(
    regressed: Moments,
    loadings: tuple[tuple[float, ...], ...] | None,
    events: tuple[str, ...],
    out_of: tuple[str, ...],
) -> Slopes | None:
    """Records of method 2 have no loadings."""
    if loadings is None:
        return None
    counted = float(cell_indicators(events, out_of)[1] @ regressed.totals)
    return Slopes(events, out_of, counted, tuple(np.diagonal(regressed.products)), loadings)


def side_by_side(a: Average, b: Average) -> Sides:
    """With the sizes that hold for comparing just these two, which differ for estimated groups.

    Their slopes come from one regression. An error that they share, as all do where one
    probability is nearly constant, cancels in their difference.
    """
    ours, theirs = a.slopes, b.slopes
    a, b = (replace(side, slopes=None) if side.slopes else side for side in (a, b))
    # A slope that was cut off at 0 or 1 has lost the shared error, so nothing cancels.
    if not (ours and theirs and 0 < a.value < 1 and 0 < b.value < 1):
        return a, b
    is_event, counted = cell_indicators(ours.events, ours.out_of)
    residuals = (is_event - (a.value + b.value) / 2 * counted) ** 2
    # Which rows are counted is itself estimated, and that error cancels only between equal shares.
    uncounted = max(0.0, 1 - (ours.counted + theirs.counted) / 2)
    shared = max(0.0, float(counted @ np.multiply(ours.loadings, theirs.loadings).sum(axis=1)))
    shared *= uncounted * (a.value - b.value) ** 2

    def gain(our_scale: float, their_scale: float) -> float:
        """The variance that the sizes stand for, over that of the scaled shares' difference."""
        x, y = our_scale / ours.counted, their_scale / theirs.counted
        assumed = x**2 * np.array(ours.variances) + y**2 * np.array(theirs.variances)
        differences = x * np.array(ours.loadings) - y * np.array(theirs.loadings)
        variance = residuals @ (differences**2).sum(axis=1) + x * y * shared
        return float(residuals @ assumed / variance)

    in_difference = gain(1, 1)
    in_ratio = min(gain(b.value, a.value), gain(1 - b.value, 1 - a.value))
    a, b = (
        replace(
            side,
            size=round(side.size * in_difference, 6),
            ratio_size=round(side.size * in_ratio, 6),
        )
        for side in (a, b)
    )
    return a, b
