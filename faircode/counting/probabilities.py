"""Groups that are known only by probabilities: the sums over the rows, and each group's counts."""

from itertools import combinations_with_replacement

import narwhals as nw
import numpy as np

from faircode.counting.sums import over
from faircode.counts import CountTable, tidy
from faircode.errors import InputError
from faircode.margins import CELLS, UNKNOWN, Confusion, Moments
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
    names, rows, mass, products, squares = _sums(table, role, attribute, spec.min_group_size)
    whole, repeats = products.sum(axis=0), _repeats(table)
    inverse = np.linalg.inv(whole + np.eye(len(names)) * np.trace(whole) * 1e-12)
    slopes, spreads = mass @ inverse, inverse @ squares @ inverse * repeats
    # Two groups' slopes err in opposite directions; each takes its largest share of that.
    variances = np.diagonal(spreads, axis1=1, axis2=2) + (-spreads).max(axis=2).clip(0)
    information = 1 / (mass.sum(axis=0).clip(1e-300) * inverse.diagonal())
    groups = {}
    for place, name in enumerate(names):
        weighted = _moments(mass[:, place], squares[:, place, place] * repeats)
        slope = _moments(slopes[:, place] * (information[place] > 1e-4), variances[:, place])
        cells = dict(zip(CELLS, rows[:, place].round(6).round().tolist(), strict=True))
        groups[name] = Confusion(**cells, moments=weighted, regressed=slope)
    return groups, dict(zip(names, information.round(6).tolist(), strict=True))


def _moments(totals: Floats, squares: Floats) -> Moments:
    return Moments(tidy(totals, 9), tuple(tidy(row, 9) for row in np.diag(squares)))


def _repeats(table: CountTable) -> float:
    """What repeated people multiply a variance by, at most."""
    [overall] = table.margin().values() if table.people else [None]
    return (
        float(np.sum(overall.moments.products) / table.spread.sum())
        if overall and overall.moments
        else 1.0
    )


def _sums(
    table: CountTable, role: str, attribute: Attribute, least: int
) -> tuple[list[str], Floats, Floats, Floats, Floats]:
    """The groups, and by cell their rows, their weights, and the two kinds of product."""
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
    # Heavy people and rows of tiny probability add to a group's size, but hide nobody.
    shared = table.people((), table.steps).shared if table.people else {}
    fourths = [
        table.sums[name].sum() + (shared[name][:, 0].sum() if shared else 0)
        for name in (f"{role}_{place}{SQUARED}" for place in places)
    ]
    products = pairs("")
    carried_by = over(products.sum(axis=0).diagonal() ** 2, np.array(fourths))
    is_few = np.minimum(sizes, carried_by).round(6) < least
    for name in (name for name, few in zip(names[:-2], is_few, strict=False) if few):
        raise InputError(
            f"{attribute.setting}.probabilities.{name} rests on fewer than {least} people. Leave "
            f"it out, and it counts among {OTHER}."
        )
    # A few people of their own would be given away, so they join the smallest group.
    joined, smallest = np.eye(len(names)), int(sizes[:-2].argmin())
    joined[-2:, smallest] = is_few[-2:]
    kept = ~is_few & ((sizes >= _ROUNDING * everyone) | (np.array(names) != OTHER))
    mix = joined[:, kept]
    names = [name for name, is_kept in zip(names, kept, strict=True) if is_kept]
    return names, rows @ mix, mass @ mix, mix.T @ products @ mix, mix.T @ pairs("_w", "") @ mix
