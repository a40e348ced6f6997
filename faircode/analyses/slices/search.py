"""The cells of one or two columns in which the model errs most, against all other rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from faircode.analyses.slices.cells import SliceCells, sums_by_place
from faircode.analyses.stored import Slice
from faircode.comparing.pair_arrays import Mask
from faircode.count_table import Cell, CountTable, Roles
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN
from faircode.group_counts import GroupCounts
from faircode.inference.averages import Average
from faircode.inference.exact_test import exact_p_value
from faircode.inference.intervals import ScoreIntervals
from faircode.matching.strata import conditions
from faircode.measures.rates import ERROR_RATE, FALSE_NEGATIVE_RATE, FALSE_POSITIVE_RATE, Rate
from faircode.values import Column, Floats

# Each rate's share of the risk of a false find. The first mostly repeats the other two.
_RISK_SHARES = {ERROR_RATE: 0.1, FALSE_POSITIVE_RATE: 0.45, FALSE_NEGATIVE_RATE: 0.45}
_MOST_CANDIDATES = 60  # for each rate
_MOST_SHOWN = 4  # for each rate
_SECOND_COLUMN_ADDS = 3  # log likelihood, over that of either column alone
_UNTESTED = -1


@dataclass(frozen=True)
class Candidate:
    """The cell with these `codes` in the columns `by`. `evidence` is a log likelihood ratio."""

    rate: Rate
    by: Roles
    codes: tuple[int, ...]
    evidence: float


class _Side(NamedTuple):
    """A rate inside each of some cells, or outside it."""

    cases: Floats
    value: Floats
    size: Floats


class SliceSearch:
    """Searches when it is made. `strongest` are the best candidates that do not repeat each other.

    `tests` counts the cells that were tried, by rate. `table` has the columns of all candidates.
    """

    def __init__(self, counter: RowCounter, overall: GroupCounts) -> None:
        self.counter = counter
        self.spec = counter.spec
        groups = {role: own for role, own in self.spec.groups.items() if not own.overlaps}
        self.columns = groups | self.spec.slice_roles
        estimates = {rate: rate.estimate(overall) for rate in _RISK_SHARES}
        self.overall = {rate: estimate for rate, estimate in estimates.items() if estimate}
        everyone = counter.table()
        self.whole = sums_by_place(everyone, np.zeros_like(everyone.cells), 1)
        self.tests: dict[Rate, int] = {}

        cells = SliceCells(counter, list(self.columns))
        ranked = [self._worse_cells(rate, cells) for rate in self.overall]
        self._used, candidates = self._within_memory(ranked)
        self.table = self._coarse_table(tuple(self._used))
        self.strongest: list[Candidate] = []
        for rate in self.overall:
            self.strongest += self._distinct(rate, [own for own in candidates if own.rate is rate])
        self.strongest.sort(key=lambda candidate: -candidate.evidence)

    def _worse_cells(self, rate: Rate, cells: SliceCells) -> list[Candidate]:
        """Those with the most evidence of being worse than the rest, the strongest first."""
        cases, evidence = self._evidence(rate, cells.sums)
        # The appended value stands for a parent that a cell does not have.
        repeats_parent = (cases == np.append(cases, -1)[cells.parents]).any(axis=0)
        of_parents = np.append(evidence, -np.inf)[cells.parents].max(axis=0)
        is_tried = (evidence != _UNTESTED) & ~repeats_parent
        self.tests[rate] = int(is_tried.sum())
        needed = np.where(of_parents > 0, of_parents + _SECOND_COLUMN_ADDS, 0)
        worse = np.flatnonzero(is_tried & (evidence > needed))
        strongest_first = worse[np.argsort(-evidence[worse].round(6), kind="stable")]
        return [
            Candidate(rate, *cells.columns_and_codes(entry), round(float(evidence[entry]), 6))
            for entry in strongest_first[:_MOST_CANDIDATES]
        ]

    def _side(self, rate: Rate, sums: Floats) -> _Side:
        is_event, is_case = rate.indicators
        _, all_weight, all_squares = (self.whole @ is_case)[:, 0]
        # What repeated people cost all rows, they are taken to cost each cell.
        worth = min(1.0, self.overall[rate].size * all_squares / all_weight**2)
        rows, weights, squares = sums
        weight = np.maximum(weights @ is_case, 1e-150)
        size = worth * weight**2 / np.maximum(squares @ is_case, 1e-300)
        return _Side(rows @ is_case, (weights @ is_event / weight).clip(0, 1), size)

    def _evidence(self, rate: Rate, sums: Floats) -> tuple[Floats, Floats]:
        """Each cell's cases and, where it is worse, its log likelihood over the overall rate's.

        Against the rest instead, most of the rows would lead wherever a few are easy.
        """
        inside = self._side(rate, sums)
        outside = self._side(rate, self.whole - sums)
        usual = np.clip(self.overall[rate].value, 1e-12, 1 - 1e-12)
        divergence = rel_entr(inside.value, usual) + rel_entr(1 - inside.value, 1 - usual)
        evidence = np.where(inside.value > outside.value, (inside.size * divergence).clip(0), 0)
        is_tested = np.minimum(inside.cases, outside.cases) >= self.spec.min_denominator
        return inside.cases, np.where(is_tested, evidence, _UNTESTED)

    def _within_memory(
        self, ranked: Sequence[Sequence[Candidate]]
    ) -> tuple[dict[str, set[int]], list[Candidate]]:
        """The strongest candidates whose overlaps one bounded table can show, and their codes."""
        used: dict[str, set[int]] = {}
        kept: list[Candidate] = []
        each_rate_in_turn = filter(None, chain.from_iterable(zip_longest(*ranked)))
        for candidate in each_rate_in_turn:
            with_it = dict(used)
            for role, code in zip(candidate.by, candidate.codes, strict=True):
                with_it[role] = {*used.get(role, ()), code}
            levels = [self._levels(role, codes) for role, codes in with_it.items()]
            if not kept or self.counter.fits(levels):
                used = with_it
                kept.append(candidate)
        return used, kept

    def _levels(self, role: str, used: Collection[int]) -> int:
        """A group keeps all its values. Of another column, those that are not used become one."""
        if role in self.spec.groups:
            return self.counter.codebook.shape([role])[0]
        return len(used) + 1

    def table_with(self, by: Roles) -> CountTable:
        """Whose columns are coded as in `table`."""
        return self.table if self.table.keys.keys() >= {*by} else self._coarse_table(by)

    def cell_of(self, candidate: Candidate) -> Cell:
        return candidate.by, int(self.table.places(candidate.by, candidate.codes))

    def _coarse_table(self, by: Roles) -> CountTable:
        only = {role: self._used[role] for role in by if role not in self.spec.groups}
        return self.counter.table(by, only)

    def _inside(self, candidate: Candidate) -> Mask:
        """The table's lines that are in it."""
        wanted = zip(candidate.by, candidate.codes, strict=True)
        matches = [self.table.keys[role].codes == code for role, code in wanted]
        return np.asarray(np.logical_and.reduce(matches))

    def _distinct(self, rate: Rate, candidates: Sequence[Candidate]) -> list[Candidate]:
        """A later one must lie mostly outside the earlier ones, and be confirmed by that part."""
        is_taken = np.zeros(len(self.table.mass), dtype=np.int64)
        kept: list[Candidate] = []
        for candidate in candidates:
            lines = np.flatnonzero(self._inside(candidate))
            new, known = sums_by_place(self.table, is_taken[lines], 2, lines).swapaxes(0, 1)
            if not kept or self._adds(rate, new, known):
                kept.append(candidate)
                is_taken[lines] = 1
            if len(kept) == _MOST_SHOWN:
                break
        return kept

    def _adds(self, rate: Rate, new: Floats, known: Floats) -> bool:
        """From the sums of a candidate's new part, and of the part that is shown already."""
        inside = self._side(rate, new)
        if inside.cases < self.spec.min_denominator or inside.cases < self._side(rate, known).cases:
            return False
        outside = self._side(rate, self.whole[:, 0] - new)
        ours, theirs = (
            Average(0, int(side.cases), float(side.value), float(side.size))
            for side in (inside, outside)
        )
        return self._adjusted_p_value(rate, ours, theirs) < self.spec.alpha

    def _correction(self, rate: Rate) -> float:
        return self.tests[rate] / _RISK_SHARES[rate]

    def _adjusted_p_value(self, rate: Rate, inside: Average, outside: Average) -> float:
        chance = exact_p_value(*inside.effective_counts, *outside.effective_counts, greater=True)
        return min(1.0, chance * self._correction(rate))

    def measured(self, candidate: Candidate) -> Slice | None:
        """On all rows, with the weights and people of the slice itself."""
        rate = candidate.rate
        key = Column(self._inside(candidate).astype(np.int64), ("rest", "slice"))
        counts = self.table.keyed("inside", candidate.by, key).margin(["inside"])
        inside, outside = rate.estimate(counts["slice"]), rate.estimate(counts["rest"])
        if not (inside and outside):
            return None
        values = [
            (*self.table.keys[role].names, UNKNOWN)[code]
            for role, code in zip(candidate.by, candidate.codes, strict=True)
        ]
        low, high = ScoreIntervals(self.spec.alpha / self._correction(rate)).rate(inside)
        p_adjusted = self._adjusted_p_value(rate, inside, outside)
        return Slice(
            slice=conditions([self.columns[role].name for role in candidate.by], values),
            rate=rate.name,
            numerator=inside.events,
            denominator=inside.total,
            value=inside.value,
            rest=outside.value,
            ci_low=low,
            ci_high=high,
            p_adjusted=p_adjusted,
            confirmed=p_adjusted < self.spec.alpha,
        )
