"""A group's outcome beside the one that its reference has at the same scores.

The rows are first sorted into narrow *steps* of score. For each pair, the steps are joined into
*strata* that each hold a twentieth of the group, and a slope within each takes out what remains.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from faircode.count_table import BIN, CountTable
from faircode.counting.sums import WeightedSums, divide_or_zero
from faircode.values import Codes, Floats

_STEPS = 1_000
_STRATA = 20
_FEWEST_IN_STRATUM = 8  # of the group's cases, on average


@dataclass(frozen=True)
class ScoreMatch:
    """`size` is the smaller effective one of the two sides' matched cases."""

    gap: float
    variance: float
    size: float
    unmatched: float  # the share of the group's cases near whose scores the reference has none


class ScoreSteps:
    """The steps of a table by score. A step's *position* is the normal score of its rank.

    So no figure depends on the scale of the scores, and no far one bends a slope.
    """

    def __init__(self, table: CountTable, role: str) -> None:
        _, bin_of_line = np.unique(table.sums[BIN], return_inverse=True)
        rows = np.bincount(bin_of_line, table.sums["rows"])
        ranks = ndtri(((rows.cumsum() - rows / 2) / rows.sum()).clip(1e-9, 1 - 1e-9))
        # Even in the normal scores, the steps are finest in the tails, where ranks change fastest.
        widths = (ranks - ranks[0]) * (_STEPS / max(1e-9, ranks[-1] - ranks[0]))
        _, step_of_bin = np.unique(np.floor(widths.round(6)), return_inverse=True)
        self.position = divide_or_zero(
            np.bincount(step_of_bin, ranks * rows).astype(float),
            np.bincount(step_of_bin, rows).astype(float),
        )
        self._of_line = step_of_bin[bin_of_line]
        self._lines = table.keys[role].members()

    def of_group(self, sums: WeightedSums, group: str) -> WeightedSums:
        """From the sums of each line to the group's in each step."""
        lines = self._lines[group]
        return sums.at(lines).added(self._of_line[lines], len(self.position))


def at_equal_score(
    ours: WeightedSums, theirs: WeightedSums, position: Floats, usual_variance: float
) -> ScoreMatch | None:
    """Both sides' sums are by step. It is None where their scores never meet.

    The variance is the robust one of a weighted sum of the outcomes. Each stratum is taken to have
    a further case of the `usual_variance` on either side, since a few cases can agree by chance.
    """
    strata = _strata(ours, theirs)
    count = int(strata.max()) + 1
    if not count:
        return None
    steps = np.flatnonzero(strata >= 0)
    strata, position = strata[steps], position[steps]
    own, other = (_Side(side.at(steps), strata, position, count) for side in (ours, theirs))

    share = own.whole.w / own.whole.w.sum()
    distance = own.centre - other.centre
    # The added distance tames a slope that a few close cases would carry far beyond them.
    spread = own.spread + other.spread + distance**2 * other.whole.w / other.whole.size
    slope = divide_or_zero(own.covariance + other.covariance, spread)
    gaps = own.whole.mean - other.whole.mean - slope * distance
    gap = float(share @ gaps)

    # The group's cases vary around the average gap, as its mix of scores is a sample too.
    expected = own.whole.mean - gaps + gap
    pull = divide_or_zero(share * distance, spread)
    variance = own.variance(share, -pull, expected, slope, usual_variance / len(share))
    variance += other.variance(-share, -pull, other.whole.mean, slope, usual_variance)
    sizes = own.whole.w.sum() ** 2 / own.whole.ww.sum(), 1 / (share**2 @ (1 / other.whole.size))
    return ScoreMatch(gap, variance, float(min(sizes)), float(1 - own.whole.w.sum() / ours.w.sum()))


def _strata(ours: WeightedSums, theirs: WeightedSums) -> Codes:
    """Each step's stratum, or -1 where it lies outside the scores that both sides have."""
    strata = np.full(len(ours.w), -1)
    own, other = np.flatnonzero(ours.w), np.flatnonzero(theirs.w)
    if not (len(own) and len(other)):
        return strata
    shared = np.arange(max(own[0], other[0]), min(own[-1], other[-1]) + 1)
    rows = ours.rows[shared] * (ours.w[shared] > 0)
    if not rows.any():
        return strata
    count = np.clip(rows.sum() // _FEWEST_IN_STRATUM, 1, _STRATA)
    parts = np.minimum(count - 1, (rows.cumsum() - rows / 2) * count // rows.sum()).astype(np.int64)
    has_both = (np.bincount(parts, ours.w[shared]) > 0) & (np.bincount(parts, theirs.w[shared]) > 0)
    strata[shared] = np.where(has_both, has_both.cumsum() - 1, -1)[parts]
    return strata


class _Side:
    """One side's cases. Arrays have an entry for each stratum, but for those of `_steps`."""

    def __init__(self, steps: WeightedSums, strata: Codes, position: Floats, count: int) -> None:
        self._steps = steps
        self._strata = strata
        self.whole = steps.added(strata, count)
        self.centre = self._added(steps.w * position) / self.whole.w
        self._offsets = position - self.centre[strata]
        self.spread = self._added(steps.w * self._offsets**2)
        self.covariance = self._added(
            (steps.wy - steps.w * self.whole.mean[strata]) * self._offsets
        )

    def _added(self, of_steps: Floats) -> Floats:
        return np.bincount(self._strata, of_steps, len(self.whole.w)).astype(float)

    def variance(
        self, of_mean: Floats, of_slope: Floats, level: Floats, slope: Floats, unseen: float
    ) -> float:
        """Its part, where the gap takes so much of each stratum's mean and of its covariance."""
        steps, strata = self._steps, self._strata
        factor = (of_mean / self.whole.w)[strata] + of_slope[strata] * self._offsets
        fitted = level[strata] + slope[strata] * self._offsets
        squares = (steps.wwyy - 2 * fitted * steps.wwy + fitted**2 * steps.ww).clip(0)
        seen = self._added(factor**2 * squares)
        return float((seen + self._added(factor**2 * steps.ww) * unseen / self.whole.size).sum())
