"""Every cell of one or two columns that is large enough to be tested as a slice."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd

from faircode.count_table import CountTable, Roles
from faircode.counting.row_counter import RowCounter
from faircode.group_counts import CELLS
from faircode.values import Codes, Floats


class SliceCells:
    """Arrays have an entry for each cell.

    `sums` are those of `sums_by_place`. A cell of two columns lies within two cells of one
    column, and `parents` has their entries. Where there is no such entry, it has -1.
    """

    def __init__(self, counter: RowCounter, columns: Sequence[str]) -> None:
        self._tables = [by for size in (1, 2) for by in combinations(columns, size)]
        self._shapes: list[tuple[int, ...]] = []
        places, sums = [], []
        for by, table in zip(self._tables, counter.tables(self._tables), strict=True):
            self._shapes.append(table.shape(by))
            own_places, own_sums = _large_cells(table, by, counter.spec.min_denominator)
            places.append(own_places)
            sums.append(own_sums)
        self.sums = np.concatenate(sums, axis=1)
        self._table = np.repeat(np.arange(len(self._tables)), [len(own) for own in places])
        self._place = np.concatenate(places).astype(np.int64)
        self.parents = self._parents()

    def columns_and_codes(self, entry: int) -> tuple[Roles, tuple[int, ...]]:
        table = self._table[entry]
        positions = np.unravel_index(self._place[entry], self._shapes[table])
        # Position 0 is that of the blanks, whose code is -1.
        return self._tables[table], tuple(int(position) - 1 for position in positions)

    def _parents(self) -> Codes:
        number = {by: place for place, by in enumerate(self._tables)}
        parent_tables = np.array(
            [[number[role,] for role in by] if len(by) == 2 else [-1, -1] for by in self._tables]
        )
        width = np.array([shape[-1] for shape in self._shapes])[self._table]
        entries = pd.MultiIndex.from_arrays([self._table, self._place])
        parents = []
        for side, places in enumerate(np.divmod(self._place, width)):
            wanted = pd.MultiIndex.from_arrays([parent_tables[self._table, side], places])
            parents.append(entries.get_indexer(wanted))
        return np.array(parents)


def _large_cells(table: CountTable, by: Roles, fewest_rows: int) -> tuple[Codes, Floats]:
    """Their places in the table of these keys, and their sums."""
    places = table.places(by)
    size = prod(table.shape(by))
    if size > len(places):  # most cells are empty
        occurring, places = np.unique(places, return_inverse=True)
    else:
        occurring = np.arange(size)
    sums = sums_by_place(table, places, len(occurring))
    is_large = sums[0].sum(axis=1) >= fewest_rows
    return occurring[is_large], sums[:, is_large]


def sums_by_place(
    table: CountTable, places: Codes, size: int, lines: Codes | slice = slice(None)
) -> Floats:
    """Three layers: rows, weights and squared weights. Each is by place, and then by CELLS."""
    places = places * len(CELLS)
    places += table.cells[lines]

    def added(values: Floats) -> Floats:
        return np.bincount(places, values[lines], size * len(CELLS)).reshape(size, -1).astype(float)

    rows = added(table.sums["rows"])
    if "mass" not in table.sums:
        return np.array([rows, rows, rows])
    return np.array([rows, added(table.mass), added(table.spread)])
