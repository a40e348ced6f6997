"""From the count table to the margins that are audited."""

from dataclasses import replace
from itertools import combinations, product
from math import prod
from typing import Any

from faircode.counting.groups import find_group
from faircode.counting.totals import refuse_blank_totals
from faircode.counts import CountTable, crossed_name
from faircode.errors import InputError
from faircode.margins import AttributeCounts, Confusion, Counts
from faircode.spec import MAX_GROUPS, AuditSpec


def margins(table: CountTable, spec: AuditSpec) -> Counts:
    """By each attribute, and by each of their intersections."""
    single = {
        r: with_reference(a.name, table.margin([r]), a.reference) for r, a in spec.groups.items()
    }
    for attribute in single.values() if spec.count else ():
        refuse_blank_totals(attribute)
    intersections, skipped = [], []
    for by in (
        c
        for n in range(1, len(single))
        if n < spec.intersections
        for c in combinations(single, n + 1)
    ):
        parts, names = tuple(single[r].name for r in by), [table.keys[r].names for r in by]
        if prod(map(len, names)) > MAX_GROUPS:
            skipped.append(crossed_name(parts))
            continue
        cells = with_reference(crossed_name(parts), table.margin(by))
        reference = crossed_name([single[role].reference or "" for role in by])
        intersections.append(
            replace(
                cells,
                reference=reference if reference in cells.compared else cells.reference,
                intersection_of=parts,
                members={crossed_name(cell): cell for cell in product(*names)},
            )
        )
    [overall] = table.margin().values()
    return Counts(overall, (*single.values(), *intersections), tuple(skipped))


def with_reference(name: str, groups: dict[str, Confusion], wanted: Any = None) -> AttributeCounts:
    """Against the wanted group, or else the largest."""
    compared = AttributeCounts(name, None, groups).compared
    reference = max(compared, key=lambda group: compared[group].rows, default=None)
    if wanted is not None and (reference := find_group(wanted, list(groups), name)) not in compared:
        raise InputError(
            f"groups.{name}.reference is {reference!r}, which has no audited rows. "
            "Choose a larger group."
        )
    return AttributeCounts(name, reference, groups)
