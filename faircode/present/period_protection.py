"""Counts by period that can be published. No count spans periods, so each stands alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations, groupby
from math import prod

import numpy as np

from faircode.counts import Cell, CountTable, Roles
from faircode.present.suppression import MOST_CELLS, derivable, secrets_of
from faircode.spec import AuditSpec
from faircode.values import Floats


def protect_periods(table: CountTable, spec: AuditSpec) -> tuple[CountTable, set[Cell]]:
    """Small groups are hidden. Rows are left out only where a subtraction would give them away,
    since leaving them out also changes the other attributes' gaps.
    """
    least, roles = spec.min_group_size, list(spec.groups)
    tables = [by for size in (1, 2) for by in combinations(roles, size)]
    tables = [by for by in tables if not by[1:] or prod(table.shape(by)) <= MOST_CELLS]
    while True:
        heads = {
            by: table.heads(("period", *by)).reshape(-1, prod(table.shape(by))) for by in tables
        }
        small = {by: (own > 0) & (own < least) for by, own in heads.items()}
        periods = np.flatnonzero(np.any([own.any(axis=1) for own in small.values()], axis=0))
        exposed = [
            (("period", *by), int(now * heads[by].shape[1] + place))
            for now in periods.tolist()
            for by, place in _exposed(table, now - 1, {by: heads[by][now] for by in tables}, least)
        ]
        if not exposed:
            hidden = ((by, np.flatnonzero(small[by]).tolist()) for by in tables if not by[1:])
            return table, {(("period", *by), place) for by, places in hidden for place in places}
        for by, cells in groupby(sorted(exposed), key=lambda cell: cell[0]):
            table = table.without(by, [place for _, place in cells])


def _exposed(
    table: CountTable, period: int, heads: Mapping[Roles, Floats], least: int
) -> Iterator[Cell]:
    own = table.lines(table.keys["period"].codes == period)
    singles = [by for by in heads if not by[1:]]
    given = [(by, p) for by in singles for p in np.flatnonzero(heads[by] >= least).tolist()]
    secrets = [secret for by in heads for secret in secrets_of(own, by, heads[by], least)]
    for by in singles:  # the total gives the sum of an attribute's hidden groups
        places = np.flatnonzero((heads[by] > 0) & (heads[by] < least))
        if len(places) > 1 and heads[by][places].sum() < least:
            secrets.append([(by, place) for place in places.tolist()])
    yield from derivable(own, [(("period",), period + 1), *given], secrets)
