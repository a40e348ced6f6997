"""Which cells to hide, so that no small one can be worked out by subtraction.

Each cell is a set of the table's lines. A small cell is given away exactly where its indicator is
a linear combination of those of the published cells, which a Cholesky factor of their inner
products shows one cell at a time.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from math import prod

import numpy as np
import pandas as pd

from faircode.count_table import Cell, CountTable, Roles, Tables, changed
from faircode.values import Floats

MOST_CELLS = 1_500  # that are examined together; beyond that, each table is on its own
_ZERO = 1e-6
_ENTRIES = 1_000_000  # lines times margins that are held at once


class Exposed(Exception):
    """Small cells that the single attributes give away, so their rows must be left out."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = cells


def hidden_cells(
    tables: Tables, margins: Sequence[Roles], least: int, first: Collection[Cell]
) -> tuple[set[Cell], set[Cell]]:
    """The small cells, and their cover. Cells in `first` are the last to serve as cover."""
    heads = {by: tables(by).heads(by) for by in margins}
    filled = {by: [(by, place) for place in np.flatnonzero(heads[by]).tolist()] for by in margins}
    small = {(by, place) for by in margins for _, place in filled[by] if heads[by][place] < least}
    if exposed := [cell for cell in small if len(cell[0]) == 1]:
        raise Exposed(exposed)
    secrets = {by: list(secrets_of(tables(by), by, heads[by], least)) for by in margins if by[1:]}
    batches = (
        [list(secrets)]
        if sum(map(len, filled.values())) <= MOST_CELLS
        else [[by] for by in secrets]
    )
    cover: set[Cell] = set()
    for batch in batches:
        below = [by for by in margins if by not in batch and any({*by} < {*b} for b in batch)]
        if guarded := [secret for by in (*below, *batch) for secret in secrets.get(by, ())]:
            shown = {
                by: [c for c in _shown(tables(by), filled[by]) if c not in small and c not in cover]
                for by in (*below, *batch)
            }
            offered = sorted(
                (cell for by in batch for cell in shown[by]),
                key=lambda cell: (len(cell[0]), cell not in first, -heads[cell[0]][cell[1]]),
            )
            try:
                cover |= _cover(tables, [c for by in below for c in shown[by]], offered, guarded)
            except Exposed as own:  # all at once, since leaving rows out may mean counting again
                exposed += own.cells
    if exposed:
        raise Exposed(exposed)
    return small, cover


def safe_cells(
    tables: Tables, given: Sequence[Cell], offered: Sequence[Cell], least: int
) -> set[Cell]:
    """Those of the offered cells, in turn, that can be published beside the given ones.

    Counts by label tell of a cell's labelled people alone, so those are tested as well.
    """
    safe = _safe_cells(tables, given, offered, least)
    if safe and tables(offered[0][0]).is_partly_labelled:
        offered = [cell for cell in offered if cell in safe]
        return _safe_cells(changed(tables, CountTable.labelled), given, offered, least)
    return safe


def _safe_cells(
    tables: Tables, given: Sequence[Cell], offered: Sequence[Cell], least: int
) -> set[Cell]:
    if len(given) > MOST_CELLS:
        given = [
            cell
            for cell in given
            if len(cell[0]) == 1 and any(cell[0][0] in by for by, _ in offered)
        ]
    margins = dict.fromkeys(by for by, _ in (*given, *offered))
    secrets: list[list[Cell]] = []
    for by in margins | {(role,): None for roles in margins for role in roles}:
        table, near = tables(by), [place for own, place in offered if own == by]
        secrets += secrets_of(table, by, table.heads(by), least, near)
    return {*offered} - (
        _cover(tables, given, offered, secrets, lenient=True) if secrets else set()
    )


def derivable(
    table: CountTable, given: Sequence[Cell], secrets: Sequence[list[Cell]]
) -> Sequence[Cell]:
    """The cells of the first secrets that the given cells complete."""
    try:
        _cover(lambda _: table, given, [], secrets)
    except Exposed as exposed:
        return exposed.cells
    return []


def _shown(table: CountTable, cells: Sequence[Cell]) -> Iterator[Cell]:
    """An intersection has no row for a group crossed with the unknown."""
    for by, place in cells:
        if len(by) == 1 or all(np.unravel_index(place, table.shape(by))):
            yield by, place


def secrets_of(
    table: CountTable, by: Roles, heads: Floats, least: int, near: Sequence[int] = ()
) -> Iterator[list[Cell]]:
    """Each small cell, and the small cells of one group where even their sum is small.

    With `near`, only those in a row or column with one of these places, as no other is at risk.
    """
    places = np.flatnonzero((heads > 0) & (heads < least))
    if near and by[1:]:
        lines = zip(*(np.unravel_index(p, table.shape(by)) for p in (places, near)), strict=True)
        places = places[np.logical_or.reduce([np.isin(own, theirs) for own, theirs in lines])]
    yield from ([(by, place)] for place in places.tolist())
    for groups in np.unravel_index(places, table.shape(by)):
        for group in np.flatnonzero(
            (np.bincount(groups) > 1) & (np.bincount(groups, heads[places]) < least)
        ):
            yield [(by, place) for place in places[groups == group].tolist()]


def _cover(
    tables: Tables,
    given: Sequence[Cell],
    offered: Sequence[Cell],
    secrets: Sequence[list[Cell]],
    *,
    lenient: bool = False,
) -> set[Cell]:
    """Publish the offered cells in turn, but none that would complete a secret.

    With `lenient`, a secret that the given cells already complete is passed over.
    """
    products = _inner_products(tables, [*([cell] for cell in (*given, *offered)), *secrets])
    count = len(given) + len(offered)
    factor, unexplained = np.zeros((count, len(products))), products.diagonal().copy()
    rank, cover = 0, set()
    for place, cell in enumerate((*given, *offered)):
        if unexplained[place] < _ZERO:
            continue
        column = (products[place] - factor[:rank, place] @ factor[:rank]) / np.sqrt(
            unexplained[place]
        )
        lost = np.flatnonzero(((unexplained >= _ZERO) & (unexplained - column**2 < _ZERO))[count:])
        if not lost.size or (lenient and place < len(given)):
            factor[rank], unexplained, rank = column, unexplained - column**2, rank + 1
        elif place < len(given):
            raise Exposed([cell for secret in lost.tolist() for cell in secrets[secret]])
        else:
            cover.add(cell)
    return cover


def _inner_products(tables: Tables, sets: Sequence[Sequence[Cell]]) -> Floats:
    from scipy import sparse  # slow to import, and needed only where a cell is small

    margins = list(dict.fromkeys(by for cells in sets for by, _ in cells))
    table = tables(roles := tuple(sorted({role for by in margins for role in by})))
    keys = pd.DataFrame({role: table.keys[role].codes for role in roles})
    keys = keys[table.sums["rows"] > 0].drop_duplicates()
    *ends, size = accumulate((prod(table.shape(by)) for by in margins), initial=0)
    starts = dict(zip(margins, ends, strict=True))
    pairs = np.array(
        [(n, starts[by] + place) for n, cells in enumerate(sets) for by, place in cells]
    ).T
    in_set = sparse.csr_array((np.ones(pairs.shape[1]), pairs), (len(sets), size))
    products, step = np.zeros((len(sets), len(sets))), _ENTRIES // len(margins)
    for part in (keys[start : start + step] for start in range(0, len(keys), step)):
        codes = {role: part[role].to_numpy() for role in roles}
        places = [table.places(by, [codes[role] for role in by]) + starts[by] for by in margins]
        entries = np.concatenate(places), np.tile(np.arange(len(part)), len(margins))
        members = in_set @ sparse.csr_array((np.ones(len(entries[0])), entries), (size, len(part)))
        products += (members @ members.T).toarray()
    return products
