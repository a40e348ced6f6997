"""How closely two versions' rates move together when they decided on the same rows.

A row lies in one cell of the confusion matrix under the old version, and in one under the new.
The weights of a person's rows in the old cells and then the new ones make that person's *vector*.
Each group's sum of these vectors, and of their outer products, give the covariance of any rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from faircode.comparing.results import EVERYONE
from faircode.count_table import CELL, crossed
from faircode.counting.coded import CodedRows
from faircode.counting.sums import divide_or_zero
from faircode.counts import Counts
from faircode.group_counts import CELLS
from faircode.measures.base import Measure
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import Codes, Column, Floats

# By attribute, group and measure: the correlation of the old and the new estimate.
Correlations = dict[str, dict[str, dict[str, float]]]
_VECTOR_LENGTH = 2 * len(CELLS)


@dataclass(frozen=True)
class _GroupSums:
    """For each group, the sum of its people's vectors and that of their outer products."""

    names: Sequence[str]
    totals: Floats
    products: Floats

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """For each group, that of two weighted sums of the cells."""
        return np.asarray(np.einsum("gi,gij,gj->g", first, self.products, second))


def correlations(
    rows: CodedRows, old_decisions: Codes, counts: Counts, rules: Rules
) -> Correlations:
    """For every measure that a metric needs. The rows carry the new version's decisions."""
    metrics = task_of(rules).metrics
    measures = list(dict.fromkeys(measure for metric in metrics for measure in metric.measures))
    groupings = {grouping.attribute: grouping for grouping in rows.groupings}
    cell_of = CELL.astype(np.int8)
    old_cells = cell_of[rows.labels, old_decisions]
    new_cells = cell_of[rows.labels, rows.decisions]
    both_cells = old_cells * np.int8(len(CELLS)) + new_cells

    def by_group(attributes: Sequence[str]) -> dict[str, dict[str, float]]:
        sums = _group_sums(rows, both_cells, [groupings[name] for name in attributes])
        found: dict[str, dict[str, float]] = {name: {} for name in sums.names}
        for measure in measures:
            for name, value in zip(sums.names, _correlation(measure, sums).tolist(), strict=True):
                found[name][measure.name] = value
        return found

    [of_everyone] = by_group([]).values()
    result = {EVERYONE: {EVERYONE: of_everyone}}
    for attribute in counts.attributes:
        found = by_group(attribute.parts)
        result[attribute.name] = {name: found[name] for name in attribute.compared}
    return result


def _group_sums(rows: CodedRows, both_cells: Codes, keys: Sequence[Column]) -> _GroupSums:
    # Rows with the same keys and the same two cells are of one kind. A blank key has the code -1.
    shape = (*(len(key.names) + 1 for key in keys), len(CELLS) ** 2)
    kinds = prod(shape)
    kind_of_row = np.zeros(len(both_cells), np.int32)
    for key in keys:
        kind_of_row *= len(key.names) + 1
        kind_of_row += key.codes + 1
    kind_of_row *= len(CELLS) ** 2
    kind_of_row += both_cells

    # Each kind has a group, and the vector of a single row.
    *key_codes, cells = np.unravel_index(np.arange(kinds), shape)
    columns = [Column(codes - 1, key.names) for codes, key in zip(key_codes, keys, strict=True)]
    group = crossed(columns, kinds)
    old_cell, new_cell = np.divmod(cells, len(CELLS))
    one_hot = np.eye(len(CELLS))
    vectors = np.hstack([one_hot[old_cell], one_hot[new_cell]])

    # The last line takes the kinds that have no group, and is dropped.
    totals = np.zeros((len(group.names) + 1, _VECTOR_LENGTH))
    weights = np.bincount(kind_of_row, rows.weight, kinds)
    np.add.at(totals, group.codes, vectors * weights[:, None])

    first, second, weight_products = _weight_products(rows, kind_of_row, kinds)
    in_one_group = group.codes[first] == group.codes[second]
    first, second = first[in_one_group], second[in_one_group]
    outer = vectors[first, :, None] * vectors[second, None, :]
    products = np.zeros((*totals.shape, _VECTOR_LENGTH))
    np.add.at(products, group.codes[first], outer * weight_products[in_one_group, None, None])
    return _GroupSums(group.names, totals[:-1], products[:-1])


def _weight_products(
    rows: CodedRows, kind_of_row: Codes, kinds: int
) -> tuple[Codes, Codes, Floats]:
    """Two kinds, and the sum over people of their weight in the one times that in the other."""
    if rows.person is None:
        # Each row is a person, who has weight in one kind alone.
        squared_weights = None if rows.weight is None else rows.weight**2
        squares = np.bincount(kind_of_row, squared_weights, kinds)
        filled = np.flatnonzero(squares)
        return filled, filled, squares[filled].astype(float)
    from scipy import sparse  # slow to import

    weight = np.ones(len(kind_of_row)) if rows.weight is None else rows.weight
    by_person = sparse.csr_array((weight, (rows.person.astype(np.int32), kind_of_row)))
    found = (by_person.T @ by_person).tocoo()
    return found.row, found.col, found.data


def _correlation(measure: Measure, sums: _GroupSums) -> Floats:
    """For each group, that of the old rate with the new one."""
    nothing = np.zeros_like(measure.indicators)
    old_influence, old_share = _influence(np.hstack([measure.indicators, nothing]), sums)
    new_influence, new_share = _influence(np.hstack([nothing, measure.indicators]), sums)

    # As if one more person changed decision each way (Bonett and Price, 2012), so that a few
    # changes, or none, never read as certainty.
    allowance = sums.covariance(old_share, old_share) * sums.covariance(new_share, new_share)
    covariance = sums.covariance(old_influence, new_influence)
    covariance = covariance - np.clip(covariance, 0, allowance)

    old_variance = sums.covariance(old_influence, old_influence).clip(0)
    new_variance = sums.covariance(new_influence, new_influence).clip(0)
    return divide_or_zero(covariance, np.sqrt(old_variance * new_variance)).clip(-1, 1).round(9)


def _influence(indicators: Floats, sums: _GroupSums) -> tuple[Floats, Floats]:
    """By group and cell: how far a unit of weight moves the rate, and its share of the cases."""
    is_event, is_case = indicators
    cases = (sums.totals @ is_case)[:, None]
    rate = divide_or_zero(sums.totals @ is_event[:, None], cases)
    return divide_or_zero(is_event - rate * is_case, cases), divide_or_zero(is_case, cases)
