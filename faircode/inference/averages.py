"""A share of rows or a mean, and how many independent rows it is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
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
        """The share of the other cases."""
        weighted = None
        if self.weighted:
            value, size = self.weighted
            weighted = (1 - value, size)
        events = self.total - self.events
        return replace(self, events=events, value=1 - self.value, error=None, weighted=weighted)

    def at_size(self, size: float) -> "Average":
        """As it would be with this effective size, and the same value."""
        error = self.error
        if error:
            error *= sqrt(self.size / size)
        return Average(self.events, self.total, self.value, size, error, self.weighted)

    @property
    def in_a_ratio(self) -> "Average":
        return self.at_size(self.ratio_size) if self.ratio_size else self

    @property
    def by_weight(self) -> "Average | None":
        """For an estimated group, its other estimate: that from weighting rows by probability."""
        if self.weighted is None:
            return None
        return Average(self.events, self.total, *self.weighted)

    @property
    def effective_counts(self) -> tuple[int, int]:
        """Whole numbers of events and trials that stand for its value and effective size."""
        trials = max(1, round(self.size))
        return round(self.value * trials), trials


# The two estimates that a gap lies between: a group's, and then its reference's.
Sides = tuple[Average, Average]


def gap_size(sides: Sides) -> float:
    ours, theirs = sides
    return round(abs(ours.value - theirs.value), DIGITS)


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
    weight = float(counted @ moments.totals)
    if not weight:
        return None
    value = min(1.0, float(is_event @ moments.totals) / weight)
    variance_of_a_row = value * (1 - value)
    products = np.array(moments.products) / weight**2

    # Kish's size with each person as one unit is right where a person's rows always agree.
    typical_share = float(counted @ products @ counted)  # of the weight, that one person has
    size = 1 / typical_share
    if variance_of_a_row > 1e-12:
        # Rows of one person that disagree do add information; credit it as evidence grows.
        people_with_rarer_result = size * min(value, 1 - value)
        credit = max(0.0, 1 - _PEOPLE_BEFORE_CREDIT / people_with_rarer_result)
        disagreement = float(is_event @ products @ (counted - is_event))
        modelled = variance_of_a_row / size - credit * disagreement
        # The linearised variance catches weights and cluster sizes that follow the result.
        residual = is_event - value * counted
        linearised = float(residual @ products @ residual)
        size = variance_of_a_row / max(modelled, linearised, variance_of_a_row / rows)

    heavy_share = min(1.0, moments.heavy / rows)
    excess_share = max(0.0, heavy_share - _ORDINARY_SPREAD * typical_share)
    return value, round(_allowing_for_a_heavy_person(size, value, excess_share), 6)


def _allowing_for_a_heavy_person(size: float, value: float, excess_share: float) -> float:
    """Where a few people weigh far more than the rest, the sample may lack the next such person.

    So the size allows for one more, with the rarer result (after Fay and Feuer, 1997).
    """
    shift = excess_share * max(value, 1 - value)
    added_variance = shift**2 * excess_share / (excess_share + _SLIGHT_SHARE)
    return 1 / (1 / size + added_variance / max(value * (1 - value), excess_share, 1e-12))


def regressed_share(
    slopes: Moments, events: tuple[str, ...], out_of: tuple[str, ...]
) -> tuple[float, float] | None:
    """A ratio of two regressions on the probabilities, and the size that its variance implies."""
    is_event, counted = cell_indicators(events, out_of)
    weight = float(counted @ slopes.totals)
    if weight <= 1e-9:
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
    """None without loadings. The group's size then holds for a comparison with any other."""
    if loadings is None:
        return None
    counted = float(cell_indicators(events, out_of)[1] @ regressed.totals)
    return Slopes(events, out_of, counted, tuple(np.diagonal(regressed.products)), loadings)


def side_by_side(ours: Average, theirs: Average) -> Sides:
    """With the sizes that hold for comparing just these two, which differ for estimated groups.

    Their slopes come from one regression. An error that they share, as all do where one
    probability is nearly constant, cancels in their difference.
    """
    # A slope that was cut off at 0 or 1 has lost the shared error, so nothing cancels.
    is_cut_off = not (0 < ours.value < 1 and 0 < theirs.value < 1)
    if ours.slopes is None or theirs.slopes is None or is_cut_off:
        return _without_slopes(ours), _without_slopes(theirs)

    gain = partial(_gain_in_size, ours.slopes, theirs.slopes, (ours.value, theirs.value))
    in_difference = gain(1, 1)
    # A ratio may be that of the shares, or that of their complements.
    in_ratio = min(gain(theirs.value, ours.value), gain(1 - theirs.value, 1 - ours.value))

    def resized(side: Average) -> Average:
        return replace(
            side,
            slopes=None,
            size=round(side.size * in_difference, 6),
            ratio_size=round(side.size * in_ratio, 6),
        )

    return resized(ours), resized(theirs)


def _without_slopes(side: Average) -> Average:
    return replace(side, slopes=None) if side.slopes else side


def _gain_in_size(
    ours: Slopes, theirs: Slopes, values: tuple[float, float], our_scale: float, their_scale: float
) -> float:
    """For the difference of two scaled shares: its variance if independent, over its true one."""
    our_value, their_value = values
    is_event, counted = cell_indicators(ours.events, ours.out_of)
    residuals = (is_event - (our_value + their_value) / 2 * counted) ** 2
    our_factor = our_scale / ours.counted
    their_factor = their_scale / theirs.counted

    our_variances = our_factor**2 * np.array(ours.variances)
    their_variances = their_factor**2 * np.array(theirs.variances)
    if_independent = residuals @ (our_variances + their_variances)

    # Which rows are counted is itself estimated, and that error cancels only between equal shares.
    uncounted = max(0.0, 1 - (ours.counted + theirs.counted) / 2)
    covariances = np.multiply(ours.loadings, theirs.loadings).sum(axis=1)
    uncancelled = max(0.0, float(counted @ covariances))
    uncancelled *= uncounted * (our_value - their_value) ** 2

    differences = our_factor * np.array(ours.loadings) - their_factor * np.array(theirs.loadings)
    variance = residuals @ (differences**2).sum(axis=1) + our_factor * their_factor * uncancelled
    return float(if_independent / variance)


def pooled(groups: Sequence[Average]) -> Average:
    """One estimate for these groups together, in which each counts by its effective size."""
    size = sum(group.size for group in groups)
    value = sum(group.value * group.size for group in groups) / size
    error = None
    if groups[0].error is not None:
        error = sqrt(sum(((group.error or 0) * group.size) ** 2 for group in groups)) / size
    events = sum(group.events for group in groups)
    return Average(events, sum(group.total for group in groups), value, size, error)


def with_shared_people(own: Average, other: Average, correlation: float) -> Average:
    """With the size that holds against a group whose estimate moves with its own.

    One size must serve their difference and both of their ratios, so it takes the least gain.
    """
    if own.error is not None and other.error is not None:
        errors, scales = (own.error, other.error), [(1.0, 1.0)]
    else:
        ours, theirs = (shrunk_share(side) for side in (own, other))
        errors = (sqrt(ours * (1 - ours) / own.size), sqrt(theirs * (1 - theirs) / other.size))
        scales = [(1.0, 1.0), (theirs, ours), (1 - theirs, 1 - ours)]
    gains = []
    for our_scale, their_scale in scales:
        first, second = our_scale * errors[0], their_scale * errors[1]
        independent = first**2 + second**2
        shared = independent - 2 * correlation * first * second
        # The people who are in only one group may be too few to have shown a rare result yet.
        unseen = (
            0
            if own.error is not None
            else (our_scale / own.size) ** 2 + (their_scale / other.size) ** 2
        )
        gains.append(independent / (shared + unseen) if shared else 1)
    return own.at_size(round(own.size * max(1, min(gains)), 6))


def shrunk_share(share: Average) -> float:
    """As if it had one more case of each result, so that its variance is never 0."""
    return (share.value * share.size + 1) / (share.size + 2)
