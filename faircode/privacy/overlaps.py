"""Which few people the counts of overlapping groups would give away.

The counts of two groups, less the total, are those of the people who are in both. In general, a
sum of published cells can cancel for every large combination of boxes, and leave only small ones.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.count_table import Cell, Roles, Tables
from faircode.counting.overlaps import by_combination
from faircode.values import Floats

_ZERO = 1e-6


def exposed_combinations(
    tables: Tables, by: Roles, hidden: Sequence[Cell], least: int, *, apart: Roles = ()
) -> Iterator[Cell]:
    """Of the table by these keys. All its cells and margins are published, but for the `hidden`.

    The keys `apart` are in every margin, as the period is in monitoring.
    """
    from scipy import sparse  # slow to import, and seldom needed

    table = tables((*apart, *by))
    finest = by_combination(table, (*apart, *by))
    if finest == (*apart, *by):
        return
    places, combination = np.unique(table.places(finest), return_inverse=True)
    heads = tables(finest).heads(finest)[places]
    if not ((heads > 0) & (heads < least)).any():
        return

    margins = []
    for keys in (own for size in range(len(by) + 1) for own in combinations(by, size)):
        margin = (*apart, *keys)
        cells = np.broadcast_to(table.places(margin), combination.shape)
        is_shown = ~np.isin(cells, [place for own, place in hidden if own == margin])
        if len(keys) > 1:  # An intersection has no cell for an unknown group.
            is_shown &= table.key(keys).codes >= 0
        shown, cell = np.unique(cells[is_shown], return_inverse=True)
        entries = (np.ones(len(cell)), (cell, combination[is_shown]))
        margins.append(sparse.csr_array(entries, (len(shown), len(places))) > 0)
    members = sparse.vstack(margins, format="csc").astype(float)

    # No published cell spans two values of the keys `apart`, so each is examined by itself.
    part = places // (np.prod(table.shape(finest)) // np.prod(table.shape(apart), dtype=int))
    for value in np.unique(part[(heads > 0) & (heads < least)]):
        own = np.flatnonzero((part == value) & (heads > 0))
        inside = members[:, own]
        is_exposed = _given_away(inside[np.unique(inside.nonzero()[0])], heads[own], least)
        yield from ((finest, place) for place in places[own][is_exposed].tolist())


def _given_away(members: Any, heads: Floats, least: int) -> Mask:
    """`members` is a sparse matrix with a row for each published cell, and a column for each
    combination.
    """
    from scipy import linalg

    is_small = heads < least
    of_large = members[:, np.flatnonzero(~is_small)]
    values, sums = np.linalg.eigh((of_large @ of_large.T).toarray())
    left_over = sums[:, values < _ZERO].T @ members[:, np.flatnonzero(is_small)].toarray()
    is_exposed = np.zeros(len(heads), bool)
    if not left_over.size:
        return is_exposed
    # In its reduced echelon form, each sum has as few combinations left as it can.
    triangle, order = linalg.qr(left_over, mode="r", pivoting=True)
    rank = int((abs(triangle.diagonal()) > _ZERO).sum())
    is_left = abs(linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank])) > _ZERO
    small = np.flatnonzero(is_small)[order]
    is_exposed[small] = is_left[is_left @ heads[small] < least].any(axis=0)
    return is_exposed
