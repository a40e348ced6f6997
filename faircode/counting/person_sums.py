"""The query for tables in which one person can have several rows.

Such rows are not independent. So each person's rows are added up first, and variances rest on
the products of those sums.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import narwhals as nw
import numpy as np

from faircode.count_table import CELL, PersonSums
from faircode.counting.engines import Frame, fetch
from faircode.counting.probabilities import SQUARED
from faircode.group_counts import CELLS
from faircode.values import BLANK

_PAIRS_OF_CELLS = list(combinations_with_replacement(range(len(CELLS)), 2))
# The products that the variance of a mean needs. w is a weight, and y a value times its weight.
_PRODUCTS = ("yy", "wy", "ww")


def sum_people(rows: Frame, by: Sequence[str], averaged: Sequence[str]) -> PersonSums:
    """The sums over the named people in each combination of `by`, from coded rows.

    `averaged` names the columns whose means will be taken.
    """
    schema = rows.collect_schema()
    weight = nw.col("weight") if "weight" in schema else 1.0
    amounts = [name for name in schema if name in averaged or name.endswith(SQUARED)]
    keys = ["everyone", *by]  # A constant key lets `by` be empty.

    of_a_row = _weight_in_each_cell(weight) | _amount_parts(amounts, weight)
    people = (
        rows.filter(~nw.col("person").is_null())
        .with_columns(**of_a_row, everyone=nw.lit(0))
        .group_by("person", *keys)
        .agg(nw.col(*of_a_row).sum(), yes=nw.col("decision").max(), least=nw.col("decision").min())
    )
    products = {f"p{a}{b}": nw.col(CELLS[a]) * nw.col(CELLS[b]) for a, b in _PAIRS_OF_CELLS}
    cubes = {
        f"c{label}": (nw.col(CELLS[refused]) + nw.col(CELLS[selected])) ** 3
        for label, (refused, selected) in enumerate(CELL)
    }
    of_a_person = products | cubes | _products_of_different_rows(amounts)
    lines = fetch(
        people.with_columns(**of_a_person, no=1 - nw.col("least"))
        .group_by(*keys)
        .agg(nw.col(*of_a_person, "yes", "no").sum(), people=nw.len())
    )

    matrices = np.zeros((len(lines), len(CELLS), len(CELLS)))
    for a, b in _PAIRS_OF_CELLS:
        matrices[:, a, b] = matrices[:, b, a] = lines[f"p{a}{b}"]
    return PersonSums(
        codes=[lines[role].to_numpy(np.int64) for role in by],
        products=matrices,
        cubes=lines[list(cubes)].to_numpy(float),
        heads=lines[["people", "yes", "no"]].to_numpy(float),
        shared={
            name: lines[[f"{name}_{product}" for product in _PRODUCTS]].to_numpy(float)
            for name in amounts
        },
    )


def _weight_in_each_cell(weight: nw.Expr | float) -> dict[str, nw.Expr]:
    """A row has its weight in its own cell of the confusion matrix, and 0 in the others."""
    columns = {}
    for label in (0, 1, BLANK):
        for decision in (0, 1):
            is_in_cell = (nw.col("label") == label) & (nw.col("decision") == decision)
            columns[CELLS[CELL[label, decision]]] = is_in_cell.cast(nw.Float64) * weight
    return columns


def _amount_parts(amounts: Sequence[str], weight: nw.Expr | float) -> dict[str, nw.Expr]:
    """For each amount: a row's w and y, and their products within that row."""
    columns = {}
    for name in amounts:
        w = (~nw.col(name).is_null()).cast(nw.Float64) * weight
        parts = {"w": w, "y": nw.col(name).fill_null(0.0) * w}
        for letter, part in parts.items():
            columns[f"{name}_{letter}"] = part
        for product in _PRODUCTS:
            columns[f"{name}_own_{product}"] = parts[product[0]] * parts[product[1]]
    return columns


def _products_of_different_rows(amounts: Sequence[str]) -> dict[str, nw.Expr]:
    """The product of a person's sums, less what each row makes with itself."""
    columns = {}
    for name in amounts:
        for product in _PRODUCTS:
            of_sums = nw.col(f"{name}_{product[0]}") * nw.col(f"{name}_{product[1]}")
            columns[f"{name}_{product}"] = of_sums - nw.col(f"{name}_own_{product}")
    return columns
