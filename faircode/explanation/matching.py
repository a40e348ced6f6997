"""A group's rate beside the one that its reference would have with the group's mix of strata."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from faircode.counts import CountTable
from faircode.inference.proportions import Pair, Proportion
from faircode.measures.rates import Rate
from faircode.values import Codes, Column, Floats

_UNSEEN_CASES = 2  # allowed for in the variance, so that strata which all agree are no certainty


class Sums(NamedTuple):
    """Over the cases of each cell, with weights w and results y."""

    rows: Floats
    events: Floats
    w: Floats
    wy: Floats
    wyy: Floats
    ww: Floats
    wwy: Floats
    wwyy: Floats

    def at(self, cells: Codes) -> "Sums":
        return Sums(*(sums[cells] for sums in self))

    def added(self, places: Codes, size: int) -> "Sums":
        return Sums(*(np.bincount(places, sums, size).astype(float) for sums in self))

    @property
    def mean(self) -> Floats:
        return _over(self.wy, self.w)

    @property
    def variance(self) -> Floats:
        return np.maximum(0, _over(self.wyy, self.w) - self.mean**2)

    @property
    def size(self) -> Floats:
        """Kish's effective size."""
        return _over(self.w**2, self.ww)


def _over(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def line_sums(table: CountTable, rate: Rate) -> Sums:
    event, counted = rate.indicators[:, table.cells]
    rows, w, ww = table.sums["rows"], table.mass, table.spread
    wy, wwy = w * event, ww * event
    return Sums(rows * counted, rows * event, w * counted, wy, wy, ww * counted, wwy, wwy)


@dataclass(frozen=True)
class Matched:
    """`unmatched` is the share of the group's cases in strata where the reference has none."""

    pair: Pair | None
    unmatched: float


class Stratified:
    """One rate by group and stratum. `whole` is each group's own estimate, by its code."""

    def __init__(
        self, table: CountTable, groups: Column, rate: Rate, whole: dict[int, Proportion]
    ) -> None:
        strata, lines = table.keys["stratum"], line_sums(table, rate)
        used = np.flatnonzero((lines.w > 0) & np.isin(groups.codes, list(whole)))
        cell, places = pd.factorize(groups.codes[used] * len(strata.names) + strata.codes[used])
        self.group, self.stratum = np.divmod(places, len(strata.names))
        self.sums = lines.at(used).added(cell, len(places))
        self._groups, self._strata = len(groups.names), len(strata.names)
        self._totals = self.sums.added(self.group, self._groups)
        # What repeated people and heavy weights cost a whole group, they cost each of its strata.
        self._worth = np.ones(self._groups)
        self._worth[list(whole)] = [p.size for p in whole.values()]
        self._worth = np.minimum(1, _over(self._worth, self._totals.size))

    def of(self, group: int) -> Sums:
        """By stratum."""
        own = np.flatnonzero(self.group == group)
        return self.sums.at(own).added(self.stratum[own], self._strata)

    def sizes(self, group: int, sums: Sums) -> Floats:
        return np.asarray(sums.size * self._worth[group])

    def against(self, reference: int) -> dict[int, Matched]:
        """The variance is Abadie and Imbens's (2006), carried by the two effective sizes."""
        theirs = self.of(reference)
        matched = np.flatnonzero(theirs.w[self.stratum] > 0)
        group, own = self.group[matched], self.sums.at(matched)
        other = theirs.at(self.stratum[matched])

        def total(values: Floats) -> Floats:
            return np.bincount(group, values, self._groups).astype(float)

        ours = own.added(group, self._groups)
        share, squares = own.w / ours.w[group], own.ww / ours.w[group] ** 2
        expected = total(share * other.mean)
        centre = other.mean + (ours.mean - expected)[group]
        scatter = _over(total(own.wwyy - 2 * centre * own.wwy + centre**2 * own.ww), ours.w**2)
        # As if each stratum had one more case, which varies as the reference does overall.
        usual = max(self._totals.variance[reference], 0)
        within = other.variance + usual / other.size
        borrowed = total((share**2 - squares) * within / other.size)
        worth, their_worth = self._worth, self._worth[reference]
        variance = _over(scatter, np.minimum(worth, their_worth)) + borrowed / their_worth
        sizes = (
            ours.size * worth,
            _over(np.full(self._groups, their_worth), total(share**2 / other.size)),
        )
        their_variance = total(share * (other.variance + other.mean**2)) - expected**2
        plain = _over(ours.variance, sizes[0]) + _over(their_variance, sizes[1])
        unseen = _UNSEEN_CASES * sum(_over(np.ones(self._groups), size**2) for size in sizes)
        gain = _over(plain + unseen, variance + unseen)
        their_rows = total(other.rows)

        def pair(code: int) -> Pair:
            rows, value = int(their_rows[code]), round(float(expected[code]), 14)
            a, b = (round(float(size[code] * gain[code]), 6) for size in sizes)
            mean = round(float(ours.mean[code]), 14)
            return (
                Proportion(int(ours.events[code]), int(ours.rows[code]), mean, a),
                Proportion(round(value * rows), rows, value, b),
            )

        unmatched = 1 - _over(ours.w, self._totals.w)
        return {
            code: Matched(
                pair(code) if ours.w[code] else None, round(float(unmatched[code]), 12) + 0.0
            )
            for code in np.unique(self.group).tolist()
        }
