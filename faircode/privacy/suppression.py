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

from faircode.count_table import Cell, CountTable, Roles, Tables, transformed
from faircode.privacy.overlaps import exposed_combinations
from faircode.values import Floats

MOST_CELLS = 1_500  # that are examined together; beyond that, each table is on its own
_ZERO = 1e-6
_ENTRIES = 1_000_000  # lines times margins that are held at once


class Exposed(Exception):
    """Small cells that the single attributes give away, so their rows must be left out."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = cells


# Cells whose sum must not be worked out: one small cell, or several that are small even together.
Secret = list[Cell]


def hidden_cells(
    tables: Tables, margins: Sequence[Roles], least: int, references: Collection[Cell]
) -> tuple[set[Cell], set[Cell]]:
    """The small cells of these margins, and their cover. References are the last to be cover."""
    heads = {by: tables(by).heads(by) for by in margins}
    filled = {by: [(by, place) for place in np.flatnonzero(heads[by]).tolist()] for by in margins}
    small = {(by, place) for by in margins for _, place in filled[by] if heads[by][place] < least}
    # The overall counts give a hidden group of a single attribute away.
    exposed: list[Cell] = [(by, place) for by, place in small if len(by) == 1]
    if exposed:
        raise Exposed(exposed)

    crossings = [by for by in margins if len(by) > 1]
    secrets_in = {by: list(secrets_of(tables(by), by, heads[by], least)) for by in crossings}
    cover: set[Cell] = set()

    def shown(among: Sequence[Roles]) -> list[Cell]:
        cells = (cell for by in among for cell in _listed(tables(by), filled[by]))
        return [cell for cell in cells if cell not in small and cell not in cover]

    def importance(cell: Cell) -> tuple[int, bool, float]:
        by, place = cell
        return len(by), cell not in references, -heads[by][place]

    is_few = sum(map(len, filled.values())) <= MOST_CELLS
    batches = [crossings] if is_few else [[by] for by in crossings]
    for batch in batches:
        coarser = [by for by in margins if by not in batch and _is_part_of_any(by, batch)]
        secrets = [secret for by in (*coarser, *batch) for secret in secrets_in.get(by, ())]
        if not secrets:
            continue
        try:
            cover |= _cover(tables, shown(coarser), sorted(shown(batch), key=importance), secrets)
        except Exposed as more:
            # They are raised together, since leaving rows out may mean counting again.
            exposed += more.cells
    if exposed:
        raise Exposed(exposed)
    for by in margins:
        exposed += exposed_combinations(tables, by, [*small, *cover], least)
    if exposed:
        raise Exposed(exposed)
    return small, cover


def _is_part_of_any(by: Roles, crossings: Sequence[Roles]) -> bool:
    return any(set(by) < set(crossing) for crossing in crossings)


def safe_cells(
    tables: Tables, given: Sequence[Cell], offered: Sequence[Cell], least: int
) -> set[Cell]:
    """Those of the offered cells, in turn, that can be published beside the given ones.

    Counts by label tell of a cell's labelled people alone, so those are tested as well.
    """
    safe = _safe_cells(tables, given, offered, least)
    if safe and tables(offered[0][0]).is_partly_labelled:
        offered = [cell for cell in offered if cell in safe]
        return _safe_cells(transformed(tables, CountTable.labelled), given, offered, least)
    return safe


def _safe_cells(
    tables: Tables, given: Sequence[Cell], offered: Sequence[Cell], least: int
) -> set[Cell]:
    if len(given) > MOST_CELLS:
        offered_roles = {role for by, _ in offered for role in by}
        given = [(by, place) for by, place in given if len(by) == 1 and by[0] in offered_roles]
    margins = [by for by, _ in (*given, *offered)]
    margins += [(role,) for by in margins for role in by]
    secrets: list[Secret] = []
    for by in dict.fromkeys(margins):
        table = tables(by)
        near = [place for own, place in offered if own == by]
        secrets += secrets_of(table, by, table.heads(by), least, near)
    if not secrets:
        return set(offered)
    return set(offered) - _cover(tables, given, offered, secrets, lenient=True)


def derivable(
    table: CountTable, given: Sequence[Cell], secrets: Sequence[Secret]
) -> Sequence[Cell]:
    """The cells of the first secrets that the given cells complete."""
    try:
        _cover(lambda _: table, given, [], secrets)
    except Exposed as exposed:
        return exposed.cells
    return []


def _listed(table: CountTable, cells: Sequence[Cell]) -> Iterator[Cell]:
    """An intersection has no row for a group crossed with the unknown."""
    for by, place in cells:
        if len(by) == 1 or all(np.unravel_index(place, table.shape(by))):
            yield by, place


def secrets_of(
    table: CountTable, by: Roles, heads: Floats, least: int, near: Sequence[int] = ()
) -> Iterator[Secret]:
    """Each small cell, and the small cells of one group where even their sum is small.

    With `near`, only those in a row or column with one of these places, as no other is at risk.
    """
    places = np.flatnonzero((heads > 0) & (heads < least))
    shape = table.shape(by)
    if near and len(by) > 1:
        shares_a_line = np.zeros(len(places), dtype=bool)
        axes = zip(np.unravel_index(places, shape), np.unravel_index(near, shape), strict=True)
        for of_small, of_near in axes:
            shares_a_line |= np.isin(of_small, of_near)
        places = places[shares_a_line]
    for place in places.tolist():
        yield [(by, place)]
    for groups in np.unravel_index(places, shape):
        has_several = np.bincount(groups) > 1
        is_small_together = np.bincount(groups, heads[places]) < least
        for group in np.flatnonzero(has_several & is_small_together):
            yield [(by, place) for place in places[groups == group].tolist()]


def _cover(
    tables: Tables,
    given: Sequence[Cell],
    offered: Sequence[Cell],
    secrets: Sequence[Secret],
    *,
    lenient: bool = False,
) -> set[Cell]:
    """Publish the offered cells in turn, but none that would complete a secret.

    With `lenient`, a secret that the given cells already complete is passed over.
    """
    cells = [*given, *offered]
    products = _inner_products(tables, [*([cell] for cell in cells), *secrets])
    factor = np.zeros((len(cells), len(products)))
    rank = 0
    # For each cell and secret: its squared distance from all that follows from the published cells.
    distance = products.diagonal().copy()
    cover = set()
    for place, cell in enumerate(cells):
        if distance[place] < _ZERO:  # it tells nothing new
            continue
        column = (products[place] - factor[:rank, place] @ factor[:rank]) / np.sqrt(distance[place])
        remaining = distance - column**2
        would_follow = (distance >= _ZERO) & (remaining < _ZERO)
        lost = [secrets[number] for number in np.flatnonzero(would_follow[len(cells) :]).tolist()]
        is_given = place < len(given)
        if not lost or (lenient and is_given):
            factor[rank] = column
            rank += 1
            distance = remaining
        elif is_given:
            raise Exposed([own for secret in lost for own in secret])
        else:
            cover.add(cell)
    return cover


def _inner_products(tables: Tables, sets: Sequence[Sequence[Cell]]) -> Floats:
    """For every two sets of cells: how many occurring combinations of keys lie in both."""
    from scipy import sparse  # slow to import, and needed only where a cell is small

    margins = list(dict.fromkeys(by for cells in sets for by, _ in cells))
    roles = tuple(sorted({role for by in margins for role in by}))
    table = tables(roles)
    keys = pd.DataFrame({role: table.keys[role].codes for role in roles})
    combinations = keys[table.sums["rows"] > 0].drop_duplicates()

    # The cells of all margins are numbered in one run.
    *offsets, size = accumulate((prod(table.shape(by)) for by in margins), initial=0)
    start = dict(zip(margins, offsets, strict=True))
    members = [(row, start[by] + place) for row, cells in enumerate(sets) for by, place in cells]
    set_by_cell = sparse.csr_array((np.ones(len(members)), np.array(members).T), (len(sets), size))

    products = np.zeros((len(sets), len(sets)))
    step = _ENTRIES // len(margins)
    for first in range(0, len(combinations), step):
        part = combinations[first : first + step]
        codes = {role: part[role].to_numpy() for role in roles}
        cells = np.concatenate(
            [table.places(by, [codes[role] for role in by]) + start[by] for by in margins]
        )
        columns = np.tile(np.arange(len(part)), len(margins))
        cell_by_line = sparse.csr_array((np.ones(len(cells)), (cells, columns)), (size, len(part)))
        set_by_line = set_by_cell @ cell_by_line
        products += (set_by_line @ set_by_line.T).toarray()
    return products
