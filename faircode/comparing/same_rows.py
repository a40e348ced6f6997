"""How closely two versions' rates move together when they decided on the same rows."""

from collections.abc import Sequence
from math import prod

import numpy as np

from faircode.comparing.results import EVERYONE
from faircode.count_table import CELL, crossed
from faircode.counting.coded import Coded
from faircode.counting.sums import over
from faircode.counts import Counts
from faircode.group_counts import CELLS
from faircode.tasks import TASKS
from faircode.values import Codes, Column, Floats

Correlations = dict[str, dict[str, dict[str, float]]]
_SIDES = 2 * len(CELLS)  # the old version's cells, then the new one's


def correlations(rows: Coded, old_decisions: Codes, counts: Counts) -> Correlations:
    """By attribute, group and rate: the correlation of the old and the new estimate."""
    single = {grouping.attribute: grouping for grouping in rows.groupings}
    old, new = (CELL.astype(np.int8)[rows.labels, d] for d in (old_decisions, rows.decisions))
    both = old * np.int8(len(CELLS)) + new

    def by_group(parts: Sequence[str]) -> dict[str, dict[str, float]]:
        return _of_rates(*_moments(rows, both, [single[name] for name in parts]))

    result = {EVERYONE: {EVERYONE: by_group([])[""]}}
    for attribute in counts.attributes:
        found = by_group(attribute.parts)
        result[attribute.name] = {name: found[name] for name in attribute.compared}
    return result


def _moments(
    rows: Coded, both: Codes, keys: Sequence[Column]
) -> tuple[Sequence[str], Floats, Floats]:
    """The groups; their weight in each cell; and the products of each person's weights there."""
    shape = (*(len(key.names) + 1 for key in keys), len(CELLS) ** 2)
    places = np.zeros(len(both), np.int32)
    for codes, size in zip((*(key.codes + 1 for key in keys), both), shape, strict=True):
        places *= size
        places += codes
    *codes_of_place, cells = np.unravel_index(np.arange(prod(shape)), shape)
    columns = [Column(c - 1, key.names) for c, key in zip(codes_of_place, keys, strict=True)]
    group = crossed(columns, len(cells))
    sides = np.hstack([np.eye(len(CELLS))[own] for own in np.divmod(cells, len(CELLS))])
    totals = np.zeros((len(group.names) + 1, _SIDES))
    products = np.zeros((*totals.shape, _SIDES))
    np.add.at(totals, group.codes, sides * np.bincount(places, rows.weight, len(cells))[:, None])
    first, second, product = _products(rows, places, len(cells))
    own = group.codes[first] == group.codes[second]
    first, second, product = first[own], second[own], product[own]
    outer = sides[first, :, None] * sides[second, None, :] * product[:, None, None]
    np.add.at(products, group.codes[first], outer)
    return group.names, totals[:-1], products[:-1]


def _products(rows: Coded, places: Codes, size: int) -> tuple[Codes, Codes, Floats]:
    """Pairs of places, and the sum over people of their weight in one times that in the other."""
    if rows.person is None:
        squares = np.bincount(places, None if rows.weight is None else rows.weight**2, size)
        filled = np.flatnonzero(squares)
        return filled, filled, squares[filled].astype(float)
    from scipy import sparse  # slow to import

    weight = np.ones(len(places)) if rows.weight is None else rows.weight
    people = sparse.csr_array((weight, (rows.person.astype(np.int32), places)))
    found = (people.T @ people).tocoo()
    return found.row, found.col, found.data


def _of_rates(
    names: Sequence[str], totals: Floats, products: Floats
) -> dict[str, dict[str, float]]:
    def product(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.einsum("gi,gij,gj->g", a, products, b))

    result: dict[str, dict[str, float]] = {name: {} for name in names}
    for rate in dict.fromkeys(
        rate for metric in TASKS["binary"].metrics for rate in metric.measures
    ):
        residuals, shares = [], []
        for version in np.eye(2):
            event, counted = np.kron(version, rate.indicators)
            mass = (totals @ counted)[:, None]
            residuals.append(over(event - over(totals @ event[:, None], mass) * counted, mass))
            shares.append(over(counted, mass))
        # As if one more person changed decision each way (Bonett and Price, 2012), so that a few
        # changes, or none, never read as certainty.
        shared = product(*residuals)
        kept = shared - np.clip(shared, 0, np.prod([product(s, s) for s in shares], axis=0))
        scale = np.sqrt(np.prod([product(r, r).clip(0) for r in residuals], axis=0))
        for name, value in zip(names, over(kept, scale).clip(-1, 1).round(9).tolist(), strict=True):
            result[name][rate.name] = value
    return result
