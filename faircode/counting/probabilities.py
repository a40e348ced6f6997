"""Groups that are known only by probabilities: the sums over the rows, and each group's counts.

An attribute's *columns* are the probabilities of its named groups, and two more: what is left to
1 (OTHER), and 1 where all are blank (UNKNOWN). A *cell* is one of the confusion matrix.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from faircode.count_table import CountTable, round_significant
from faircode.counting.sums import divide_or_zero
from faircode.counts import UNKNOWN
from faircode.errors import InputError
from faircode.group_counts import CELLS, Confusion, Moments
from faircode.spec import Attribute, AuditSpec
from faircode.values import Floats

OTHER = "(other)"
SQUARED = "_squared"  # ends the name of a squared probability
_ROUNDING = 0.005  # Where less than this share of all rows is left to 1, it is no group.
_MOST_SUM = 1.25  # of one row's probabilities
_MOST_MEAN_SUM = 1.05


def probability_columns(role: str, attribute: Attribute) -> tuple[list[nw.Expr], nw.Expr]:
    """The attribute's columns, and whether a row's probabilities are impossible."""
    given = [nw.col(f"{role}_{place}") for place in range(len(attribute.probabilities))]
    known = [column.fill_null(0.0) for column in given]
    are_blank = [column.is_null() for column in given]
    blank = nw.all_horizontal(*are_blank, ignore_nulls=True).cast(nw.Float64)
    total = nw.sum_horizontal(*known)
    bad = (
        (nw.min_horizontal(*known) < 0) | (nw.max_horizontal(*known) > 1.001) | (total > _MOST_SUM)
    )
    return [*known, (1 - total - blank).clip(0.0), blank], bad


def squared_probabilities(spec: AuditSpec) -> dict[str, nw.Expr]:
    """How much each row says about each group."""
    return {
        f"{role}_{place}{SQUARED}": column * column
        for role, attribute in spec.estimated.items()
        for place, column in enumerate(probability_columns(role, attribute)[0])
    }


def probability_sums(
    spec: AuditSpec, count: nw.Expr | None, mass: nw.Expr | None, spread: nw.Expr | None
) -> dict[str, nw.Expr]:
    """Each column, and each pair's product. The three factors are as in `CountTable`, or None."""
    sums = {}
    for name, square in squared_probabilities(spec).items():
        sums[name] = _times(square * square, spread if spec.weight else mass)
    for role, attribute in spec.estimated.items():
        columns, is_bad = probability_columns(role, attribute)
        sums[f"{role}_bad"] = is_bad.cast(nw.Int32)
        for place, column in enumerate(columns):
            sums[f"{role}_rows{place}"] = _times(column, count)
            if spec.weight:
                sums[f"{role}_mass{place}"] = _times(column, mass)
        unknown = len(columns) - 1
        for first, second in combinations_with_replacement(range(len(columns)), 2):
            if second == unknown and first != unknown:
                continue  # A row with all blank has 0 in every other column.
            product = columns[first] * columns[second]
            sums[f"{role}_pair{first}_{second}"] = _times(product, mass)
            if spec.weight:
                sums[f"{role}_pair{first}_{second}_w"] = _times(product, spread)
    return sums


def _times(value: nw.Expr, factor: nw.Expr | None) -> nw.Expr:
    return value if factor is None else value * factor


@dataclass(frozen=True)
class _GroupSums:
    """The sums of the groups that are reported. All but `mix` are first by cell, then by group."""

    names: list[str]
    mix: Floats  # by column and group: 1 where the column is part of the group
    rows: Floats
    mass: Floats
    products: Floats  # of two groups' probabilities, times the weight
    squares: Floats  # the same, times the squared weight


def estimated_groups(
    table: CountTable, role: str, spec: AuditSpec
) -> tuple[dict[str, Confusion], dict[str, float]]:
    """Each group's counts, and the information that its probabilities carry.

    Each cell's indicator is regressed on the probabilities. A slope is the group's share in that
    cell where, within a true group, the probabilities tell nothing more about the cell.
    """
    sums = _group_sums(table, role, spec.estimated[role], spec.min_group_size)
    repeats = _repeats(table, role, sums.mix)
    products = sums.products.sum(axis=0)
    ridge = np.eye(len(sums.names)) * np.trace(products) * 1e-12  # keeps the matrix invertible
    inverse = np.linalg.inv(products + ridge)
    slopes = sums.mass @ inverse
    covariances = inverse @ sums.squares @ inverse * np.sqrt(np.outer(repeats, repeats))
    variances = _safe_for_any_pair(covariances)
    loadings = _square_roots(covariances)
    information = 1 / (sums.mass.sum(axis=0).clip(1e-300) * inverse.diagonal())

    groups = {}
    for place, name in enumerate(sums.names):
        expected_rows = sums.rows[:, place].round(6).round().tolist()
        is_told_apart = information[place] > 1e-4
        groups[name] = Confusion(
            **dict(zip(CELLS, expected_rows, strict=True)),
            moments=_moments(sums.mass[:, place], sums.squares[:, place, place] * repeats[place]),
            regressed=_moments(slopes[:, place] * is_told_apart, variances[:, place]),
            loadings=tuple(round_significant(row, 9) for row in loadings[:, place]),
        )
    return groups, dict(zip(sums.names, information.round(6).tolist(), strict=True))


def _safe_for_any_pair(covariances: Floats) -> Floats:
    """By cell and group: variances whose sum is at least that of the two slopes' difference.

    Two slopes that err in opposite directions share the excess in proportion to their variances,
    so a group that the probabilities hardly tell apart does not blur the others.
    """
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    excess = divide_or_zero(-2 * covariances, variances[:, :, None] + variances[:, None, :])
    return np.asarray(variances * (1 + excess.max(axis=2).clip(0)))


def _square_roots(covariances: Floats) -> Floats:
    """For each cell, the symmetric matrix whose rows multiply to these covariances."""
    values, vectors = np.linalg.eigh(covariances)
    roots = np.sqrt(np.where(values > 1e-13 * values.max(axis=1, keepdims=True), values, 0))
    return np.asarray((vectors * roots[:, None, :] @ vectors.swapaxes(1, 2)).round(11) + 0.0)


def _moments(totals: Floats, squares: Floats) -> Moments:
    return Moments(
        round_significant(totals, 9), tuple(round_significant(row, 9) for row in np.diag(squares))
    )


def _repeats(table: CountTable, role: str, mix: Floats) -> Floats:
    """What repeated people multiply each group's variance by, if a person's rows always agree.

    It is that of all rows, or more where the people who carry the group recur more often.
    """
    if not table.people:
        return np.ones(mix.shape[1])
    [overall] = table.margin().values()
    of_all = np.sum(overall.moments.products) / table.spread.sum() if overall.moments else 1
    by_row, by_person = _fourth_powers(table, role, len(mix))
    return np.asarray(np.maximum(of_all, divide_or_zero(by_person @ mix, by_row @ mix)))


def _fourth_powers(table: CountTable, role: str, groups: int) -> tuple[Floats, Floats]:
    """Of each group's probabilities: row by row, and with a person's rows taken together."""
    names = [f"{role}_{place}{SQUARED}" for place in range(groups)]
    by_row = np.array([table.sums[name].sum() for name in names])
    if not table.people:
        return by_row, by_row
    shared = table.people((), table.steps).shared
    return by_row, by_row + [shared[name][:, 0].sum() for name in names]


def _group_sums(table: CountTable, role: str, attribute: Attribute, least: int) -> _GroupSums:
    names = [*attribute.probabilities, OTHER, UNKNOWN]
    places = range(len(names))

    def by_cell(*choices: str) -> Floats:
        """The first of these sums that the table has, or zeros."""
        for choice in choices:
            if f"{role}_{choice}" in table.sums:
                sums = table.sums[f"{role}_{choice}"]
                return np.bincount(table.cells, sums, len(CELLS)).astype(float)
        return np.zeros(len(CELLS))

    rows = np.transpose([by_cell(f"rows{place}") for place in places])
    mass = np.transpose([by_cell(f"mass{place}", f"rows{place}") for place in places])
    products = np.zeros((len(CELLS), len(names), len(names)))
    squares = np.zeros_like(products)
    for first, second in combinations_with_replacement(places, 2):
        pair = f"pair{first}_{second}"
        products[:, first, second] = products[:, second, first] = by_cell(pair)
        squares[:, first, second] = squares[:, second, first] = by_cell(f"{pair}_w", pair)

    sizes = rows.sum(axis=0)
    bad_rows = int(by_cell("bad").sum())
    if bad_rows or sizes.sum() > _MOST_MEAN_SUM * table.sums["rows"].sum():
        how_many = f"{bad_rows:,}" if bad_rows else "many"
        raise InputError(
            f"{attribute.setting}.probabilities must each be from 0 to 1, and add up to at most 1; "
            f"{how_many} rows do not. Divide percentages by 100."
        )
    reported, mix = _reported_groups(table, role, attribute, sizes, least)
    return _GroupSums(
        reported, mix, rows @ mix, mass @ mix, mix.T @ products @ mix, mix.T @ squares @ mix
    )


def _reported_groups(
    table: CountTable, role: str, attribute: Attribute, sizes: Floats, least: int
) -> tuple[list[str], Floats]:
    """Their names, and which columns make up each. A named group of few people is refused."""
    names = [*attribute.probabilities, OTHER, UNKNOWN]
    is_few = _carriers(table, role, len(names)) < least
    _refuse_few(attribute, is_few, f"{least} people")
    labelled = _carriers(table.labelled(), role, len(names))
    has_few_labels = (labelled > 0) & (labelled < least)
    _refuse_few(attribute, has_few_labels, f"{least} people who have a label")
    is_few |= has_few_labels

    # A few people under OTHER or UNKNOWN would be given away, so they join the smallest group.
    named = len(attribute.probabilities)
    mix = np.eye(len(names))
    mix[named:, int(sizes[:named].argmin())] = is_few[named:]
    is_rounding = (np.array(names) == OTHER) & (sizes < _ROUNDING * table.sums["rows"].sum())
    is_reported = ~is_few & ~is_rounding
    reported = [name for place, name in enumerate(names) if is_reported[place]]
    return reported, mix[:, is_reported]


def _carriers(table: CountTable, role: str, groups: int) -> Floats:
    """How many people each group rests on.

    Heavy people and rows of tiny probability add to a group's size, but hide nobody.
    """
    rows = [table.sums[f"{role}_rows{place}"].sum() for place in range(groups)]
    squares = [table.sums[f"{role}_pair{place}_{place}"].sum() for place in range(groups)]
    _, fourths = _fourth_powers(table, role, groups)
    return np.asarray(np.minimum(rows, divide_or_zero(np.square(squares), fourths)).round(6))


def _refuse_few(attribute: Attribute, is_few: NDArray[np.bool_], people: str) -> None:
    for name, few in zip(attribute.probabilities, is_few, strict=False):
        if few:
            raise InputError(
                f"{attribute.setting}.probabilities.{name} rests on fewer than {people}. Leave "
                f"it out, and it counts among {OTHER}."
            )
