"""Counts by period that can be published. No count spans periods, so each stands alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from math import prod

import numpy as np

from faircode.counting.tally import Tally
from faircode.counts import Cell, CountTable, Roles
from faircode.present.suppression import MOST_CELLS, derivable, secrets_of
from faircode.values import Floats


def protect_periods(tally: Tally) -> tuple[Tally, set[Cell]]:
    """Small groups are hidden. Rows are left out only where a subtraction would give them away,
    since leaving them out also changes the other attributes' gaps.
    """
    least, roles = tally.spec.min_group_size, list(tally.spec.groups)
    sizes = {by: prod(tally.codebook.shape(by)) for n in (1, 2) for by in combinations(roles, n)}
    tables = [by for by, size in sizes.items() if not by[1:] or size <= MOST_CELLS]
    while True:
        counted = zip(tables, tally.tables(("period", *by) for by in tables), strict=True)
        heads = {by: own.heads(("period", *by)).reshape(-1, sizes[by]) for by, own in counted}
        small = {by: (own > 0) & (own < least) for by, own in heads.items()}
        periods = np.flatnonzero(np.any([own.any(axis=1) for own in small.values()], axis=0))
        exposed = [
            (("period", *by), int(now * sizes[by] + place))
            for now in periods.tolist()
            for by, place in _exposed(
                tally.table(["period", *roles]),
                now - 1,
                {by: heads[by][now] for by in tables},
                least,
            )
        ]
        if not exposed:
            hidden = ((by, np.flatnonzero(small[by]).tolist()) for by in tables if not by[1:])
            return tally, {(("period", *by), place) for by, places in hidden for place in places}
        tally = tally.without(exposed)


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
