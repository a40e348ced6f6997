"""The cells of one or two columns in which the model errs most, against all other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, zip_longest
from math import prod

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from faircode.analyses.stored import Slice
from faircode.comparing.group_pairs import Mask
from faircode.count_table import CountTable, Roles
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN
from faircode.group_counts import CELLS, GroupCounts
from faircode.inference.averages import Average, Sides
from faircode.inference.exact_test import exact_p_value
from faircode.inference.intervals import ScoreIntervals
from faircode.matching.strata import conditions
from faircode.measures.rates import ERROR_RATE, FALSE_NEGATIVE_RATE, FALSE_POSITIVE_RATE, Rate
from faircode.values import Codes, Column, Floats

# Each rate's share of the risk of a false find. The first mostly repeats the other two.
RATES = {ERROR_RATE: 0.1, FALSE_POSITIVE_RATE: 0.45, FALSE_NEGATIVE_RATE: 0.45}
_MOST_CANDIDATES, _MOST_SHOWN = 60, 4  # for each rate
_SECOND_COLUMN_ADDS = 3  # log likelihood, over that of either column alone


@dataclass(frozen=True)
class Find:
    rate: Rate
    by: Roles
    codes: tuple[int, ...]
    evidence: float


class SliceSearch:
    """`tests` counts the cells that were tried, by rate. `table` has the keys of all `finds`."""

    def __init__(self, counter: RowCounter, overall: GroupCounts) -> None:
        self.counter, self.spec = counter, counter.spec
        self.columns = self.spec.groups | self.spec.slice_roles
        self.overall = {rate: p for rate in RATES if (p := rate.estimate(overall))}
        self.whole = _sums(everyone := counter.table(), np.zeros_like(everyone.cells), 1)
        self.tests: dict[Rate, int] = {}
        self._used, candidates = self._within_memory(self._search())
        self.table = self._coarse_table(tuple(self._used))
        self.finds = sorted(
            (find for rate in self.overall for find in self._merged(rate, candidates)),
            key=lambda find: -find.evidence,
        )

    def _search(self) -> list[list[Find]]:
        """For each rate, the cells with the most evidence of being worse than the rest."""
        cells: dict[Roles, tuple[Codes, Floats]] = {}
        shapes: dict[Roles, tuple[int, ...]] = {}
        needs = [by for size in (1, 2) for by in combinations(self.columns, size)]
        for by, table in zip(needs, self.counter.tables(needs), strict=True):
            shapes[by], cells[by] = table.shape(by), self._cases(table, by)
        tables, sums = list(cells), np.concatenate([sums for _, sums in cells.values()], axis=1)
        owner = np.repeat(np.arange(len(tables)), [len(places) for places, _ in cells.values()])
        places = np.concatenate([places for places, _ in cells.values()]).astype(np.int64)
        parents = _parents(tables, shapes, owner, places)

        def finds(rate: Rate) -> Iterator[Find]:
            cases, evidence = self._evidence(rate, sums)
            repeats = (cases == np.append(cases, -1)[parents]).any(axis=0)
            tried = (evidence >= 0) & ~repeats
            self.tests[rate] = int(tried.sum())
            alone = np.append(evidence, -np.inf)[parents].max(axis=0)
            worse = np.flatnonzero(
                tried
                & (evidence > 0)
                & (evidence > np.where(alone > 0, alone + _SECOND_COLUMN_ADDS, 0))
            )
            for line in worse[np.argsort(-evidence[worse].round(6), kind="stable")][
                :_MOST_CANDIDATES
            ]:
                by = tables[owner[line]]
                codes = (int(code) - 1 for code in np.unravel_index(places[line], shapes[by]))
                yield Find(rate, by, tuple(codes), round(float(evidence[line]), 6))

        return [list(finds(rate)) for rate in self.overall]

    def _cases(self, table: CountTable, by: Roles) -> tuple[Codes, Floats]:
        """The places of the cells that are large enough, and their rows and weights by CELLS."""
        places, size = table.places(by), prod(table.shape(by))
        occurring = np.arange(size)
        if size > len(places):
            occurring, places = np.unique(places, return_inverse=True)
        sums = _sums(table, places, len(occurring))
        large = sums[0].sum(axis=1) >= self.spec.min_denominator
        return occurring[large], sums[:, large]

    def _sides(
        self, rate: Rate, sums: Floats, whole: Floats
    ) -> list[tuple[Floats, Floats, Floats]]:
        """The cases, the value and the effective size: inside each cell, then outside it."""
        event, counted = rate.indicators
        everyone = self.whole @ counted
        # What repeated people cost all rows, they are taken to cost each cell.
        worth = min(1.0, self.overall[rate].size * everyone[2, 0] / everyone[1, 0] ** 2)
        sides = []
        for rows, mass, spread in (sums, whole - sums):
            weight = np.maximum(mass @ counted, 1e-150)
            size = worth * weight**2 / np.maximum(spread @ counted, 1e-300)
            sides.append((rows @ counted, (mass @ event / weight).clip(0, 1), size))
        return sides

    def _evidence(self, rate: Rate, sums: Floats) -> tuple[Floats, Floats]:
        """Where a cell is worse, its log likelihood over that at the overall rate. Untested is -1.

        Against the rest instead, most of the rows would lead wherever a few are easy.
        """
        (cases, a, size), (others, b, _) = self._sides(rate, sums, self.whole)
        usual = np.clip(self.overall[rate].value, 1e-12, 1 - 1e-12)
        ratio = size * (rel_entr(a, usual) + rel_entr(1 - a, 1 - usual))
        tested = np.minimum(cases, others) >= self.spec.min_denominator
        return cases, np.where(tested, np.where(a > b, ratio.clip(0), 0), -1)

    def _within_memory(
        self, ranked: Sequence[Sequence[Find]]
    ) -> tuple[dict[str, set[int]], list[Find]]:
        """The strongest candidates whose overlaps one bounded table can show, and their codes."""
        used: dict[str, set[int]] = {}
        kept: list[Find] = []
        for find in (find for rank in zip_longest(*ranked) for find in rank if find):
            codes = zip(find.by, find.codes, strict=True)
            more = used | {role: {*used.get(role, ()), code} for role, code in codes}
            levels = [
                self.counter.codebook.shape([role])[0] if role in self.spec.groups else len(own) + 1
                for role, own in more.items()
            ]
            if not kept or self.counter.fits(levels):
                used = more
                kept.append(find)
        return used, kept

    def table_with(self, by: Roles) -> CountTable:
        """Whose columns are coded as in `table`."""
        return self.table if self.table.keys.keys() >= {*by} else self._coarse_table(by)

    def _coarse_table(self, by: Roles) -> CountTable:
        return self.counter.table(by, {r: self._used[r] for r in by if r not in self.spec.groups})

    def _inside(self, find: Find) -> Mask:
        keys = (self.table.keys[r].codes == c for r, c in zip(find.by, find.codes, strict=True))
        return np.asarray(reduce(np.logical_and, keys))

    def _merged(self, rate: Rate, candidates: Sequence[Find]) -> Iterator[Find]:
        """A later find must lie mostly outside the earlier ones, and be confirmed by that part."""
        taken, shown = np.zeros(len(self.table.mass), dtype=np.int64), 0
        counted = rate.indicators[1]
        for find in (find for find in candidates if find.rate is rate):
            inside = np.flatnonzero(self._inside(find))
            new, known = _sums(self.table, taken[inside], 2, inside).swapaxes(0, 1)
            if shown and new[0] @ counted < max(self.spec.min_denominator, known[0] @ counted):
                continue
            a, b = (
                Average(0, int(cases), float(value), float(size))
                for cases, value, size in self._sides(rate, new, self.whole[:, 0])
            )
            if not shown or self._chance(find.rate, (a, b)) < self.spec.alpha:
                yield find
                taken[inside], shown = 1, shown + 1
            if shown == _MOST_SHOWN:
                return

    def _correction(self, rate: Rate) -> float:
        return self.tests[rate] / RATES[rate]

    def _chance(self, rate: Rate, pair: Sides) -> float:
        chance = exact_p_value(*pair[0].effective_counts, *pair[1].effective_counts, greater=True)
        return min(1.0, chance * self._correction(rate))

    def measured(self, find: Find) -> Slice | None:
        """On all rows, with the weights and people of the slice itself."""
        key = Column(self._inside(find).astype(np.int64), ("rest", "slice"))
        sides = self.table.keyed("inside", find.by, key).margin(["inside"])
        a, b = (find.rate.estimate(sides[name]) for name in ("slice", "rest"))
        if not (a and b):
            return None
        names = [
            (*self.table.keys[role].names, UNKNOWN)[code]
            for role, code in zip(find.by, find.codes, strict=True)
        ]
        low, high = ScoreIntervals(self.spec.alpha / self._correction(find.rate)).rate(a)
        return Slice(
            slice=conditions([self.columns[role].name for role in find.by], names),
            rate=find.rate.name,
            numerator=a.events,
            denominator=a.total,
            value=a.value,
            rest=b.value,
            ci_low=low,
            ci_high=high,
            p_adjusted=(chance := self._chance(find.rate, (a, b))),
            confirmed=chance < self.spec.alpha,
        )


def _sums(
    table: CountTable, places: Codes, size: int, lines: Codes | slice = slice(None)
) -> Floats:
    """Rows, weights and squared weights, by place and then by position in CELLS."""
    places = places * len(CELLS)
    places += table.cells[lines]

    def added(values: Floats) -> Floats:
        return np.bincount(places, values[lines], size * len(CELLS)).reshape(size, -1).astype(float)

    rows = added(table.sums["rows"])
    return np.array(
        [rows, added(table.mass), added(table.spread)] if "mass" in table.sums else [rows] * 3
    )


def _parents(
    tables: Sequence[Roles], shapes: dict[Roles, tuple[int, ...]], owner: Codes, places: Codes
) -> Codes:
    """For a cell of two columns, the lines of the two cells of one that hold it; otherwise -1."""
    number = {by: place for place, by in enumerate(tables)}
    width = np.array([shapes[by][-1] for by in tables])[owner]
    lines = pd.MultiIndex.from_arrays([owner, places])
    owners = np.array([[number[(role,)] for role in by] if by[1:] else [-1, -1] for by in tables])
    return np.array(
        [
            lines.get_indexer(pd.MultiIndex.from_arrays([owners[owner, side], place]))
            for side, place in enumerate(np.divmod(places, width))
        ]
    )
