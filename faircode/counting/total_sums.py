"""Judge whether some rows add up the others more exactly than chance would have it.

The rows are sorted into *cells*, such as one for each group and label. In each cell, the sum of the
marked rows is compared with that of the others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from faircode.counting.total_marks import Mask
from faircode.counting.totals import LEEWAY
from faircode.counting.unmarked_totals import chance_of_equal_counts
from faircode.values import Codes, Floats

# How seldom a match in one large cell, in all cells, or in most must be, to be no accident.
_CHANCE_OF_ONE, _CHANCE_OF_ALL, _CHANCE_OF_MOST = 0.03, 1e-3, 1e-6
_LEAST_UNDER_A_BARE_TOTAL = 5


@dataclass(frozen=True)
class Sums:
    """Each array but `cells` has a row for each summed column, and a column for each cell."""

    cells: Codes
    marked: Floats
    others: Floats
    chances: Floats  # how easily the two sums would match by accident

    def matches(self, leeway: float, times: int = 1) -> Mask:
        return np.abs(self.marked - times * self.others) <= leeway * np.abs(self.marked)


@dataclass(frozen=True)
class SummedColumns:
    """The columns that a row of totals would add up: counts of people, or else amounts."""

    columns: list[Floats]
    are_counts: bool

    def stand_out(self, marked: Mask) -> bool:
        """Whether the marked rows are larger than the others, as totals would be."""
        for values in map(np.abs, self.columns):
            own, others = values[marked], values[~marked]
            if own.max() > others.max() or own.mean() > 1.5 * others.mean():
                return True
        return False

    def largest(self, cells: Codes, among: Mask) -> Mask:
        """In each cell, the one of these rows with the largest value."""
        sizes = pd.Series(np.abs(self.columns).sum(axis=0)[among], np.flatnonzero(among))
        largest = np.zeros_like(among)
        largest[sizes.groupby(cells[among]).idxmax().to_numpy()] = True
        return largest

    def bare_totals(self, cells: Codes) -> Mask:
        """The largest rows of their cells that add up all the others, though nothing marks them."""
        largest = self.largest(cells, np.ones(len(cells), bool))
        sums = self.compared(cells, largest, _LEAST_UNDER_A_BARE_TOTAL)
        # Without a mark, every column must match. One cell is enough, if none would by chance.
        chances = sums.chances.min(axis=0)
        is_no_accident = chances * len(chances) < _CHANCE_OF_ONE
        is_total = sums.matches(self._leeway).all(axis=0) & is_no_accident
        return largest & np.isin(cells, sums.cells[is_total])

    def compared(self, cells: Codes, marked: Mask, least: int) -> Sums:
        """For the cells that have marked rows, and `least` or more others."""

        def added(values: Floats | Mask) -> Floats:
            return np.bincount(cells, values).astype(float)

        filled = np.any(self.columns, axis=0)
        marked_rows = added(marked & filled)
        other_rows = added(~marked & filled)
        is_compared = (marked_rows > 0) & (other_rows >= least)
        if not self.are_counts:
            is_compared &= 2 * marked_rows <= other_rows
        places = np.flatnonzero(is_compared)
        own = np.array([added(values * marked)[places] for values in self.columns])
        others = np.array([added(values * ~marked)[places] for values in self.columns])
        chances = self._chances(others)
        if self.are_counts:
            # Rows of one person each say nothing, however they fall.
            chances[:, own[0] <= self._units[0] * marked_rows[places]] = 1
        return Sums(places, own, others, chances)

    def add_up(self, sums: Sums, times: int) -> bool:
        """Whether the marked rows hold so many `times` the others, beyond reasonable doubt."""
        in_every_column = np.logical_and.reduce(sums.matches(self._leeway, times))
        if self.are_counts:
            return _is_convincing(in_every_column, sums.chances.prod(axis=0))
        if _is_convincing(in_every_column, sums.chances.min(axis=0)):
            return True
        # A row of totals may give another column's mean, or nothing. One alone must match closely.
        return any(map(_is_convincing, sums.matches(self._leeway / 100, times), sums.chances))

    def _chances(self, sums: Floats) -> Floats:
        """How easily another sum would equal each of these."""
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.abs(sums) / np.array(self._units, float)[:, None]
            if self.are_counts:
                return chance_of_equal_counts(steps)
            return np.where(sums == 0, 1, np.fmin(1, np.fmax(2 * LEEWAY, 2 / steps)))

    @property
    def _leeway(self) -> float:
        return 0 if self.are_counts else LEEWAY

    @cached_property
    def _units(self) -> list[int]:
        return [_unit(values) for values in self.columns]


def _unit(values: Floats) -> int:
    """What all the values are multiples of, or 0 where they have fractions."""
    are_whole = np.abs(values).max() < 2**53 and (values == values.round()).all()
    return int(np.gcd.reduce(values.astype(np.int64))) if are_whole else 0


def _is_convincing(matches: Mask, chances: Floats) -> bool:
    """Whether most cells match, and so many would seldom do so by chance."""
    telling = chances < 1
    tried = int(telling.sum())
    found = int(matches[telling].sum())
    if 2 * found <= tried:
        return False
    usual = chances[telling].mean()
    chance = bdtrc(found - 1, tried, usual)
    if found < tried:
        return bool(chance < _CHANCE_OF_MOST)
    return bool(usual < _CHANCE_OF_ONE or chance < _CHANCE_OF_ALL)
