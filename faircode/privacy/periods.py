"""Counts by period that can be published. No count spans periods, so each stands alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import prod

import numpy as np

from faircode.count_table import Cell, CountTable, Roles, transformed
from faircode.counting.row_counter import RowCounter
from faircode.privacy.overlaps import exposed_combinations
from faircode.privacy.suppression import MOST_CELLS, derivable, secrets_of
from faircode.values import Floats

Heads = Mapping[Roles, Floats]  # for each table: the people, by period and then by place
Population = Callable[[CountTable], CountTable]  # picks the people who are protected


def protect_periods(counter: RowCounter) -> tuple[RowCounter, set[Cell]]:
    """Small groups are hidden, and the labels of a few labelled people are taken for blank.

    Rows are left out only where a subtraction would give them away, since leaving them out also
    changes the other attributes' gaps.
    """
    tables = _tables_at_risk(counter)
    # Taking rows or labels away can expose others, so this goes on until nothing is exposed.
    while True:
        heads = _heads(counter.ignoring("label", "decision"), tables, _everyone)
        exposed = list(_exposed(counter, _everyone, heads, published=heads))
        if exposed:
            counter = counter.without(exposed)
            continue
        if counter.table().is_partly_labelled:
            labelled = _heads(counter.ignoring("decision"), tables, CountTable.labelled)
            exposed = list(_exposed(counter, CountTable.labelled, labelled, published=heads))
            if exposed:
                counter = counter.without_labels(exposed)
                continue
        return counter, _small_groups(counter, heads)


def show_every_group(counter: RowCounter) -> tuple[RowCounter, set[Cell]]:
    """No protection, for a caller who holds the rows anyway and publishes nothing."""
    return counter, set()


def _tables_at_risk(counter: RowCounter) -> list[Roles]:
    """Each attribute, and each two, since a subtraction between two can give a cell away."""
    roles = list(counter.spec.groups)
    tables: list[Roles] = [(role,) for role in roles]
    for pair in combinations(roles, 2):
        if prod(counter.codebook.shape(pair)) <= MOST_CELLS:
            tables.append(pair)
    return tables


def _small_groups(counter: RowCounter, heads: Heads) -> set[Cell]:
    cells: set[Cell] = set()
    for role in counter.spec.groups:
        is_small = _is_small(heads[role,], counter.spec.min_group_size)
        cells.update((("period", role), place) for place in np.flatnonzero(is_small).tolist())
    return cells


def _everyone(table: CountTable) -> CountTable:
    return table


def _is_small(heads: Floats, least: int) -> np.ndarray:
    return (heads > 0) & (heads < least)


def _heads(counter: RowCounter, tables: Sequence[Roles], among: Population) -> Heads:
    counted = zip(tables, counter.tables(("period", *by) for by in tables), strict=True)
    return {
        by: among(table).heads(("period", *by)).reshape(-1, prod(table.shape(by)))
        for by, table in counted
    }


def _exposed(
    counter: RowCounter, among: Population, heads: Heads, published: Heads
) -> Iterator[Cell]:
    """The cells with few of these people that the published groups give, or give away."""
    least = counter.spec.min_group_size
    tables, small = transformed(counter.table, among), list(_small_groups(counter, published))
    for role in counter.spec.overlapping:
        yield from exposed_combinations(tables, (role,), small, least, apart=("period",))
    has_small = np.any([_is_small(own, least).any(axis=1) for own in heads.values()], axis=0)
    if not has_small.any():
        return
    table = among(counter.table(["period", *counter.spec.groups]))
    singles: list[Roles] = [by for by in heads if len(by) == 1]
    for now in np.flatnonzero(has_small).tolist():
        # Place 0 is that of the undated rows, so a period's code is one less than its place.
        own = table.lines(table.keys["period"].codes == now - 1)
        # What is published is `given`, and no sum or difference of it may yield a secret.
        given: list[Cell] = [(("period",), now)]
        secrets = [secret for by in heads for secret in secrets_of(own, by, heads[by][now], least)]
        for by in singles:
            is_shown = published[by][now] >= least
            given += [(by, place) for place in np.flatnonzero(is_shown).tolist()]
            # The total gives the sum of an attribute's hidden groups.
            hidden = np.flatnonzero((heads[by][now] > 0) & ~is_shown)
            if len(hidden) > 1 and heads[by][now][hidden].sum() < least:
                secrets.append([(by, place) for place in hidden.tolist()])
        for keys, place in derivable(own, given, secrets):
            yield ("period", *keys), now * heads[keys].shape[1] + place
