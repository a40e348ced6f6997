"""A group's rate beside the one that its reference would have with the group's mix of strata."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd

from faircode.counting.sums import Sums, line_sums, over
from faircode.counts import CountTable
from faircode.inference.averages import DIGITS, Average, Pair
from faircode.inference.intervals import Limits, mean_limits, share_limits
from faircode.measures.rates import Mean, Rate
from faircode.values import Column, Floats

_UNSEEN_CASES = 2  # allowed for in the variance, so that strata which all agree are no certainty


@dataclass(frozen=True)
class Matched:
    """`unmatched` is the share of the group's cases in strata where the reference has none."""

    pair: Pair | None
    unmatched: float


class Stratified:
    """One rate by group and stratum. `whole` is each group's own estimate, by its code."""

    def __init__(
        self, table: CountTable, groups: Column, rate: Rate, whole: dict[int, Average]
    ) -> None:
        strata, lines = table.keys["stratum"], line_sums(table, rate)
        used = np.flatnonzero(np.isin(groups.codes, list(whole)))
        cell, places = pd.factorize(groups.codes[used] * len(strata.names) + strata.codes[used])
        sums = lines.at(used).added(cell, len(places))
        filled = np.flatnonzero(sums.w > 0)
        self.sums = sums.at(filled)
        self.group, self.stratum = np.divmod(places[filled], len(strata.names))
        self._groups, self._strata = len(groups.names), len(strata.names)
        self._totals = self.sums.added(self.group, self._groups)
        # What repeated people and heavy weights cost a whole group, they cost each of its strata.
        self.is_mean, variance = isinstance(rate, Mean), self._totals.variance
        worth = np.ones(self._groups)
        for code, p in whole.items():
            worth[code] = max(1, variance[code] / p.error**2) if p.error else p.size
        self._worth = np.minimum(1, over(worth, self._totals.size))

    def of(self, group: int) -> Sums:
        """By stratum."""
        own = np.flatnonzero(self.group == group)
        return self.sums.at(own).added(self.stratum[own], self._strata)

    def limits(self, group: int, sums: Sums, alpha: float) -> Limits:
        """Of a group's value in each stratum."""
        size, errors = self._precision(group, sums)
        return (
            mean_limits(sums.mean, errors, size, alpha)
            if self.is_mean
            else share_limits(sums.mean, size, alpha)
        )

    def average(self, group: int, sums: Sums, place: int) -> Average:
        size, error = (own[place].item() for own in self._precision(group, sums))
        events, rows, mean = (own[place].item() for own in (sums.events, sums.rows, sums.mean))
        # The last digits depend on the order of the sums, and would tip the exact test's counts.
        mean, size = mean if self.is_mean else round(mean, DIGITS), round(size, 6)
        return Average(int(events), int(rows), mean, size, error if self.is_mean else None)

    def _precision(self, group: int, sums: Sums) -> tuple[Floats, Floats]:
        size = sums.size * self._worth[group]
        return size, np.sqrt((sums.variance + self._totals.variance[group] / sums.size) / size)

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
        scatter = over(total(own.wwyy - 2 * centre * own.wwy + centre**2 * own.ww), ours.w**2)
        # As if each stratum had one more case, which varies as the reference does overall.
        usual = max(self._totals.variance[reference], 0)
        within = other.variance + usual / other.size
        borrowed = total((share**2 - squares) * within / other.size)
        worth, their_worth = self._worth, np.full(self._groups, self._worth[reference])
        variance = over(scatter, np.minimum(worth, their_worth)) + over(borrowed, their_worth)
        sizes = (
            ours.size * worth,
            over(their_worth, total(share**2 / other.size)),
        )
        their_variance = total(share * (other.variance + other.mean**2)) - expected**2
        plain = over(ours.variance, sizes[0]) + over(their_variance, sizes[1])
        unseen = _UNSEEN_CASES * over(np.ones((2, self._groups)), np.square(sizes)).sum(axis=0)
        unseen *= usual if self.is_mean else 1
        gain = over(plain + unseen, variance + unseen)
        their_rows = total(other.rows)

        def pair(code: int) -> Pair:
            digits, rows = 14 if self.is_mean else DIGITS, int(their_rows[code])
            mean, value = (round(float(own[code]), digits) for own in (ours.mean, expected))
            if self.is_mean:  # each side takes its share of the variance, as no size can carry it
                m, n = (float(size[code]) for size in sizes)
                whole = float(variance[code] + unseen[code]) / (m + n)
                return (
                    Average(0, int(ours.rows[code]), mean, m, sqrt(whole * n)),
                    Average(0, rows, value, n, sqrt(whole * m)),
                )
            a, b = (round(float(size[code] * gain[code]), 6) for size in sizes)
            return (
                Average(int(ours.events[code]), int(ours.rows[code]), mean, a),
                Average(round(value * rows), rows, value, b),
            )

        unmatched = 1 - over(ours.w, self._totals.w)
        return {
            code: Matched(
                pair(code) if ours.w[code] else None, round(float(unmatched[code]), 12) + 0.0
            )
            for code in np.unique(self.group).tolist()
        }
