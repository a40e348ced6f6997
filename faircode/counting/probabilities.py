"""Groups that are known only by probabilities: the sums over the rows, and each group's counts."""

from itertools import combinations_with_replacement

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from faircode.count_table import CountTable, tidy
from faircode.counting.sums import over
from faircode.counts import UNKNOWN
from faircode.errors import InputError
from faircode.group_counts import CELLS, Confusion, Moments
from faircode.spec import Attribute, AuditSpec
from faircode.values import Floats

OTHER, SQUARED = "(other)", "_squared"
_ROUNDING = 0.005  # where less than this share of all rows is left to 1, it is no group
_MOST_SUM, _MOST_MEAN_SUM = 1.25, 1.05


def probability_columns(role: str, attribute: Attribute) -> tuple[list[nw.Expr], nw.Expr]:
    """Each group's, what is left to 1, and 1 where all are blank; then whether a row is bad."""
    given = [nw.col(f"{role}_{place}") for place in range(len(attribute.probabilities))]
    known = [column.fill_null(0.0) for column in given]
    blank = nw.all_horizontal(*(c.is_null() for c in given), ignore_nulls=True).cast(nw.Float64)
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
    sums = {}

    def times(value: nw.Expr, factor: nw.Expr | None) -> nw.Expr:
        return value if factor is None else value * factor

    for name, square in squared_probabilities(spec).items():
        sums[name] = times(square * square, spread if spec.weight else mass)
    for role, attribute in spec.estimated.items():
        columns, bad = probability_columns(role, attribute)
        sums[f"{role}_bad"] = bad.cast(nw.Int32)
        for a, column in enumerate(columns):
            sums[f"{role}_rows{a}"] = times(column, count)
            sums |= {f"{role}_mass{a}": times(column, mass)} if spec.weight else {}
        for (a, x), (b, y) in combinations_with_replacement(enumerate(columns), 2):
            if a == b or b < len(columns) - 1:
                sums[f"{role}_pair{a}_{b}"] = times(x * y, mass)
                sums |= {f"{role}_pair{a}_{b}_w": times(x * y, spread)} if spec.weight else {}
    return sums


def estimated_groups(
    table: CountTable, role: str, spec: AuditSpec
) -> tuple[dict[str, Confusion], dict[str, float]]:
    """Each group's counts, and the information that its probabilities carry.

    Each cell's indicator is regressed on the probabilities. A slope is the group's share in that
    cell where, within a true group, the probabilities tell nothing more about the cell.
    """
    attribute = spec.estimated[role]
    names, mix, rows, mass, products, squares = _sums(table, role, attribute, spec.min_group_size)
    whole, repeats = products.sum(axis=0), _repeats(table, role, mix)
    inverse = np.linalg.inv(whole + np.eye(len(names)) * np.trace(whole) * 1e-12)
    slopes = mass @ inverse
    spreads = inverse @ squares @ inverse * np.sqrt(np.outer(repeats, repeats))
    variances = _safe_for_any_pair(spreads)
    information = 1 / (mass.sum(axis=0).clip(1e-300) * inverse.diagonal())
    loadings = _square_roots(spreads)
    groups = {}
    for place, name in enumerate(names):
        weighted = _moments(mass[:, place], squares[:, place, place] * repeats[place])
        slope = _moments(slopes[:, place] * (information[place] > 1e-4), variances[:, place])
        cells = dict(zip(CELLS, rows[:, place].round(6).round().tolist(), strict=True))
        own = tuple(tidy(row, 9) for row in loadings[:, place])
        groups[name] = Confusion(**cells, moments=weighted, regressed=slope, loadings=own)
    return groups, dict(zip(names, information.round(6).tolist(), strict=True))


def _safe_for_any_pair(covariances: Floats) -> Floats:
    """By cell and group: variances whose sum is at least that of the two slopes' difference.

    Two slopes that err in opposite directions share the excess in proportion to their variances,
    so a group that the probabilities hardly tell apart does not blur the others.
    """
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    excess = over(-2 * covariances, variances[:, :, None] + variances[:, None, :])
    return np.asarray(variances * (1 + excess.max(axis=2).clip(0)))


def _square_roots(covariances: Floats) -> Floats:
    """For each cell, the symmetric matrix whose rows multiply to these covariances."""
    values, vectors = np.linalg.eigh(covariances)
    roots = np.sqrt(np.where(values > 1e-13 * values.max(axis=1, keepdims=True), values, 0))
    return np.asarray((vectors * roots[:, None, :] @ vectors.swapaxes(1, 2)).round(11) + 0.0)


def _moments(totals: Floats, squares: Floats) -> Moments:
    return Moments(tidy(totals, 9), tuple(tidy(row, 9) for row in np.diag(squares)))


def _repeats(table: CountTable, role: str, mix: Floats) -> Floats:
    """What repeated people multiply each group's variance by, if a person's rows always agree.

    It is that of all rows, or more where the people who carry the group recur more often.
    """
    if not table.people:
        return np.ones(mix.shape[1])
    [overall] = table.margin().values()
    of_all = np.sum(overall.moments.products) / table.spread.sum() if overall.moments else 1
    by_row, by_person = _fourth_powers(table, role, len(mix))
    return np.asarray(np.maximum(of_all, over(by_person @ mix, by_row @ mix)))


def _fourth_powers(table: CountTable, role: str, groups: int) -> tuple[Floats, Floats]:
    """Of each group's probabilities: row by row, and with a person's rows taken together."""
    names = [f"{role}_{place}{SQUARED}" for place in range(groups)]
    by_row = np.array([table.sums[name].sum() for name in names])
    if not table.people:
        return by_row, by_row
    shared = table.people((), table.steps).shared
    return by_row, by_row + [shared[name][:, 0].sum() for name in names]


def _sums(
    table: CountTable, role: str, attribute: Attribute, least: int
) -> tuple[list[str], Floats, Floats, Floats, Floats, Floats]:
    """The groups and which probabilities make up each; then by cell their rows, their weights,
    and the two kinds of product.
    """
    names = [*attribute.probabilities, OTHER, UNKNOWN]
    places = range(len(names))

    def added(*choices: str) -> Floats:
        found = (table.sums[name] for c in choices if (name := f"{role}_{c}") in table.sums)
        return np.bincount(table.cells, next(found, 0 * table.mass), len(CELLS)).astype(float)

    def pairs(*endings: str) -> Floats:
        return np.transpose(
            [
                [added(*(f"pair{min(a, b)}_{max(a, b)}{e}" for e in endings)) for a in places]
                for b in places
            ]
        )

    rows = np.transpose([added(f"rows{a}") for a in places])
    mass = np.transpose([added(f"mass{a}", f"rows{a}") for a in places])
    sizes, everyone = rows.sum(axis=0), table.sums["rows"].sum()
    if (bad := int(added("bad").sum())) or sizes.sum() > _MOST_MEAN_SUM * everyone:
        raise InputError(
            f"{attribute.setting}.probabilities must each be from 0 to 1, and add up to at most 1; "
            f"{f'{bad:,}' if bad else 'many'} rows do not. Divide percentages by 100."
        )
    is_few = _carriers(table, role, len(names)) < least
    _refuse_few(attribute, is_few, f"{least} people")
    labelled = _carriers(table.labelled(), role, len(names))
    has_few_labels = (labelled > 0) & (labelled < least)
    _refuse_few(attribute, has_few_labels, f"{least} people who have a label")
    is_few |= has_few_labels
    # A few people of their own would be given away, so they join the smallest group.
    joined, smallest = np.eye(len(names)), int(sizes[:-2].argmin())
    joined[-2:, smallest] = is_few[-2:]
    kept = ~is_few & ((sizes >= _ROUNDING * everyone) | (np.array(names) != OTHER))
    mix = joined[:, kept]
    names = [name for name, is_kept in zip(names, kept, strict=True) if is_kept]
    products, squares = mix.T @ pairs("") @ mix, mix.T @ pairs("_w", "") @ mix
    return names, mix, rows @ mix, mass @ mix, products, squares


def _carriers(table: CountTable, role: str, groups: int) -> Floats:
    """How many people each group rests on.

    Heavy people and rows of tiny probability add to a group's size, but hide nobody.
    """
    rows = [table.sums[f"{role}_rows{place}"].sum() for place in range(groups)]
    squares = [table.sums[f"{role}_pair{place}_{place}"].sum() for place in range(groups)]
    _, fourths = _fourth_powers(table, role, groups)
    return np.asarray(np.minimum(rows, over(np.square(squares), fourths)).round(6))


def _refuse_few(attribute: Attribute, is_few: NDArray[np.bool_], people: str) -> None:
    for name, few in zip(attribute.probabilities, is_few, strict=False):
        if few:
            raise InputError(
                f"{attribute.setting}.probabilities.{name} rests on fewer than {people}. Leave "
                f"it out, and it counts among {OTHER}."
            )
