"""A group's rate beside the one that its reference would have with the group's mix of controls."""

from dataclasses import dataclass, replace
from math import floor, log10

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betaincinv, ndtri

from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED
from faircode.comparing.pair_arrays import Mask
from faircode.count_table import Roles
from faircode.counting.quantiles import PARTS
from faircode.counting.sums import WeightedSums, divide_or_zero, line_sums
from faircode.counts import UNKNOWN
from faircode.inference.averages import DIGITS, Average, Sides
from faircode.inference.intervals import Limits, mean_limits
from faircode.matching.blocks import Trend, blocks_of, leftover
from faircode.matching.strata import Grid
from faircode.measures.base import Measure
from faircode.spec import AuditSpec
from faircode.values import BLANK, Codes, Column, Floats

_UNSEEN_CASES = 2  # allowed for in the variance, so that strata which all agree are no certainty


@dataclass(frozen=True)
class Matches:
    """Several comparisons. Arrays have a row for the groups, and one for their reference.

    Only means have `errors`. `unmatched` is the share of each group's cases that has no match.
    """

    rows: Floats
    values: Floats
    sizes: Floats
    errors: Floats | None
    unmatched: Floats

    def sides(self, place: int) -> Sides | None:
        if not self.sizes[:, place].all():
            return None
        return self._average(0, place), self._average(1, place)

    def _average(self, side: int, place: int) -> Average:
        """Without the last digits, which depend on the order in which an engine adds."""
        rows, value, size = (
            float(own[side, place]) for own in (self.rows, self.values, self.sizes)
        )
        if self.errors is not None:
            error = float(f"{self.errors[side, place]:.9g}")
            digits = 9 - floor(log10(error)) if error else 14
            return Average(0, int(rows), round(value, digits), round(size, 6), error)
        return Average(round(value * rows), int(rows), round(value, DIGITS), round(size, 6))

    def differs(self, other: "Matches", place: int) -> bool:
        if self is other:
            return False
        is_alike = self.unmatched[place] == other.unmatched[place]
        return not is_alike or self.sides(place) != other.sides(place)

    def limits(self, side: int, places: Codes, alpha: float) -> Limits:
        """For a share they are Clopper and Pearson's: Wilson's fall short at a tiny alpha."""
        value, size = self.values[side, places], self.sizes[side, places]
        if self.errors is not None:
            return mean_limits(value, self.errors[side, places], size, alpha)

        def lower(share: Floats) -> Floats:
            events = np.maximum(share * size, 1e-9)
            return np.asarray(betaincinv(events, size - events + 1, alpha / 2))

        return Limits(value, lower(value), 1 - lower(1 - value), size)

    def widened(self, doubt: Floats, alpha: float) -> "Matches":
        """So uncertain that each gap's interval reaches `doubt` further, and its test agrees."""
        if self.errors is None:
            shares = (self.values * self.sizes + 1) / (self.sizes + 2)
            variances = divide_or_zero(shares * (1 - shares), self.sizes)
        else:
            variances = self.errors**2
        factor = 1 + divide_or_zero(doubt, -ndtri(alpha / 2) * np.sqrt(variances.sum(axis=0)))
        if self.errors is None:
            return replace(self, sizes=self.sizes / factor**2)
        return replace(self, errors=self.errors * factor)


class GroupCells:
    """The groups of the keys `by`, in the cells of a grid. The rows of unknown group are one too.

    Each combination of a group and a cell that occurs is an *entry*. `group` and `cell` have the
    codes of each entry, and `of_line` has the entry of each line of the grid's table.
    """

    def __init__(self, grid: Grid, by: Roles, spec: AuditSpec) -> None:
        self.grid = grid
        self.by = by
        self.spec = spec
        known = grid.table.key(by)
        self.key = Column(known.codes % (len(known.names) + 1), (*known.names, UNKNOWN))
        self.groups = len(self.key.names)
        self.of_line, places = pd.factorize(self.key.codes * np.int64(grid.size) + grid.of_line)
        self.group, self.cell = np.divmod(places, grid.size)


class Stratified:
    """One rate's sums in each entry. `whole` is each group's own estimate, by its code."""

    def __init__(self, entries: GroupCells, rate: Measure, whole: dict[int, Average]) -> None:
        self.entries = entries
        self.measure = rate
        sums = line_sums(entries.grid.table, rate).added(entries.of_line, len(entries.group))
        self.sums = sums._replace(rows=sums.rows * (sums.w > 0))
        self.defined = list(whole)
        known = np.flatnonzero(np.isin(entries.group, self.defined))
        self.totals = self.sums.at(known).added(entries.group[known], entries.groups)
        # What repeated people and heavy weights cost a whole group, they cost each part of it.
        variance, worth = self.totals.variance, np.ones(entries.groups)
        for code, p in whole.items():
            worth[code] = max(1, variance[code] / p.error**2) if p.error else p.size
        self.worth = np.minimum(1, divide_or_zero(worth, self.totals.size))

    def often_blank(self, alpha: float) -> Mask:
        """By group: whether so many of its cases have a blank control that they may hide a gap."""
        entries, whole = self.entries, self.totals
        places = np.flatnonzero(entries.grid.has_blank[entries.cell])
        blank = self.sums.at(places).added(entries.group[places], entries.groups)
        is_often = divide_or_zero(blank.w, whole.w).round(DIGITS) > MOST_UNKNOWN_IGNORED
        if self.measure.carries_error:
            return is_often
        # Few of all cases may be most of those with a rare result, as where only refusals lack it.
        for part, total in ((blank.wy, whole.wy), (blank.w - blank.wy, whole.w - whole.wy)):
            cases = np.round(whole.size * divide_or_zero(total, whole.w))
            blanks = np.round(cases * divide_or_zero(part, total))
            is_often |= bdtrc(blanks - 1, cases.astype(int), MOST_UNKNOWN_IGNORED) < alpha
        return is_often


class Matching:
    """Some groups against one reference, on one rate: as wholes, or `by_stratum`.

    Each group, or each group in a stratum, is one *comparison*. Its cases in one block are a
    *piece*, and are set against the reference's cases in that block. Cases with a blank control
    are in no block, on either side.
    """

    def __init__(
        self, rate: Stratified, groups: list[int], reference: int, *, by_stratum: bool = False
    ) -> None:
        self.rate = rate
        self.reference = reference
        self.by_stratum = by_stratum
        entries = rate.entries
        grid = entries.grid
        self.own_entries = np.flatnonzero(np.isin(entries.group, groups))
        self.their_entries = np.flatnonzero(entries.group == reference)
        own_cells, their_cells = entries.cell[self.own_entries], entries.cell[self.their_entries]
        self.in_cell = rate.sums.at(self.their_entries).added(their_cells, grid.size)
        # The reference's cells are joined into blocks.
        start = grid.stratum if by_stratum else grid.kind
        self.block = blocks_of(start, grid.positions, self.in_cell.rows * ~grid.has_blank)

        # A comparison is a group within a scope: one stratum, or all of them as one.
        self.scope = grid.stratum if by_stratum else np.zeros(grid.size, np.int64)
        keys = entries.group[self.own_entries] * grid.size + self.scope[own_cells]
        keys, self.comparison_of_entry = np.unique(keys, return_inverse=True)
        self.group, self.stratum = np.divmod(keys, grid.size)
        sums = rate.sums.at(self.own_entries)
        self.all_cases = sums.added(self.comparison_of_entry, len(keys))
        self.their_cases = self.in_cell.added(self.scope, grid.size).at(self.stratum)

        # Each comparison's cases are divided into pieces, one for each block.
        self.blocks = int(self.block.max()) + 2  # the last takes the cells that have none
        self.in_block = self.in_cell.added(self.block % self.blocks, self.blocks)
        self.has_match = self.block[own_cells] != BLANK
        used = np.flatnonzero(self.has_match & (sums.w > 0))
        keys = self.comparison_of_entry[used] * self.blocks + self.block[own_cells[used]]
        keys, piece = np.unique(keys, return_inverse=True)
        self.comparison_of_piece, self.block_of_piece = np.divmod(keys, self.blocks)
        self.pieces = sums.at(used).added(piece, len(keys))
        self.matched = self.pieces.added(self.comparison_of_piece, len(self.group))
        self.share = self.pieces.w / self.matched.w[self.comparison_of_piece]
        self.leftover = np.zeros(len(self.group))
        if grid.is_continuous and len(keys):
            ours = Trend.of(sums.at(used), grid.positions[own_cells[used]], piece, len(keys))
            self.leftover = self.total(self.share * self._leftover_in_pieces(ours))

    def total(self, of_pieces: Floats) -> Floats:
        """For each comparison."""
        return np.bincount(self.comparison_of_piece, of_pieces, len(self.group)).astype(float)

    def _leftover_in_pieces(self, ours: Trend) -> Floats:
        cells = np.flatnonzero(self.in_cell.rows * (self.block != BLANK))
        sums, positions = self.in_cell.at(cells), self.rate.entries.grid.positions[cells]
        theirs = Trend.of(sums, positions, self.block[cells], self.blocks)
        overall = Trend.of(sums, positions, np.zeros_like(cells), 1)
        return leftover(ours, theirs.at(self.block_of_piece), overall)

    def explained(self) -> Floats:
        """By group: how much of its raw gap the controls account for. Not for `by_stratum`."""
        expected = self.total(self.share * self.in_block.mean[self.block_of_piece]) + self.leftover
        change = (self.all_cases.mean - self.their_cases.mean) - (self.matched.mean - expected)
        return np.bincount(self.group, abs(change), self.rate.entries.groups).astype(float)

    def matches(self, explained: Floats, alpha: float) -> Matches:
        """With intervals that hold though what is left within blocks and cells was misjudged."""
        # What remains within the cells can only be bounded, and may all lie in one stratum.
        usual = (
            None
            if self.rate.measure.carries_error
            else float(self.rate.totals.mean[self.reference])
        )
        unseen = self.rate.entries.grid.unseen_share(usual) * explained[self.group]
        if self.by_stratum:
            unseen = unseen * PARTS
        return self._by_chance_alone().widened(abs(self.leftover) + unseen, alpha)

    def _by_chance_alone(self) -> Matches:
        """The variance is Abadie and Imbens's (2006), carried by the two effective sizes."""
        rate = self.rate
        total = self.total
        of_piece = self.comparison_of_piece
        own = self.pieces
        ours = self.matched
        share = self.share  # each piece's, of its comparison's matched cases
        other: WeightedSums = self.in_block.at(self.block_of_piece)
        squares = own.ww / ours.w[of_piece] ** 2
        expected = total(share * other.mean)
        centre = other.mean + (ours.mean - expected)[of_piece]
        scatter = divide_or_zero(
            total(own.wwyy - 2 * centre * own.wwy + centre**2 * own.ww), ours.w**2
        )
        # As if each block had one more case, which varies as the reference does overall.
        usual = rate.totals.variance[self.reference]
        within = other.variance + usual / other.size
        borrowed = total((share**2 - squares) * within / other.size)
        worth = rate.worth[self.group]
        their_worth = np.full(len(worth), rate.worth[self.reference])
        variance = divide_or_zero(scatter, np.minimum(worth, their_worth)) + divide_or_zero(
            borrowed, their_worth
        )
        sizes = np.array(
            [ours.size * worth, divide_or_zero(their_worth, total(share**2 / other.size))]
        )
        unseen = divide_or_zero(_UNSEEN_CASES, sizes**2).sum(axis=0)
        values = np.array([ours.mean, expected + self.leftover])
        rows = np.array([ours.rows, total(other.rows)])
        unmatched = (1 - divide_or_zero(ours.w, self.all_cases.w)).round(DIGITS) + 0.0
        if rate.measure.carries_error:
            # Each side takes its share of the variance, as no size can carry it.
            whole = divide_or_zero(np.maximum(0, variance) + unseen * usual, sizes.sum(axis=0))
            return Matches(rows, values, sizes, np.sqrt(whole * sizes[::-1]), unmatched)
        their_variance = total(share * (other.variance + other.mean**2)) - expected**2
        plain = divide_or_zero(ours.variance, sizes[0]) + divide_or_zero(their_variance, sizes[1])
        is_one_block = total(np.ones(len(share))) == 1
        gain = np.where(is_one_block, 1, divide_or_zero(plain + unseen, variance + unseen))
        return Matches(rows, values.clip(0, 1), sizes * gain, None, unmatched)
