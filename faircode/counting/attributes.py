"""From the count table to the margins that are audited."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from math import prod
from typing import Any

from faircode.counting.amounts import amounts, quantiles
from faircode.counting.classes import against_the_rest, matrices, occurring, right_or_wrong
from faircode.counting.groups import find_group
from faircode.counting.probabilities import estimated_groups
from faircode.counting.totals import refuse_blank_totals
from faircode.counts import CountTable, crossed_name
from faircode.errors import InputError
from faircode.margins import AttributeCounts, Confusion, Counts
from faircode.spec import MAX_GROUPS, AuditSpec


def margins(table: CountTable, spec: AuditSpec) -> Counts:
    """By each attribute, and by each of their intersections."""
    if spec.task == "regression":
        counts = _margins(table, spec)
        least = max(spec.min_denominator, 6 * spec.min_group_size)
        return _pictured(
            counts, spec, lambda role: ((n, (q,)) for n, q in quantiles(table, role, least))
        )
    if spec.task == "binary":
        return _margins(table, spec)
    classes = occurring(table, spec)
    each = {
        name: _margins(against_the_rest(table, members), spec)
        for name, members in spec.class_sets(classes).items()
    }
    return replace(
        _pictured(_margins(right_or_wrong(table), spec), spec, partial(matrices, table, classes)),
        classes=classes,
        by_class=tuple(
            replace(a, of_class=name) for name, own in each.items() for a in own.attributes
        ),
        class_totals={name: own.overall for name, own in each.items()},
    )


def _pictured(counts: Counts, spec: AuditSpec, pictures: Callable[[str], Iterable[Any]]) -> Counts:
    roles = {attribute.name: role for role, attribute in spec.groups.items()}
    return counts.with_tables(
        replace(a, pictures=dict(pictures(roles[a.name]))) if a.name in roles else a
        for a in counts.attributes
    )


def _margin(table: CountTable, by: Sequence[str] = ()) -> dict[str, Confusion]:
    groups = table.margin(by)
    if not table.centres:
        return groups
    found = zip(groups.items(), amounts(table, by), strict=False)
    return {name: replace(counts, amounts=own) for (name, counts), own in found}


def _margins(table: CountTable, spec: AuditSpec) -> Counts:
    single = {
        r: with_reference(a.name, _margin(table, [r]), a.reference) for r, a in spec.groups.items()
    }
    for attribute in single.values() if spec.count else ():
        refuse_blank_totals(attribute)
    intersections, skipped = [], []
    depths = range(2, min(len(single), spec.intersections) + 1)
    for by in (by for depth in depths for by in combinations(single, depth)):
        parts, names = tuple(single[r].name for r in by), [table.keys[r].names for r in by]
        if prod(map(len, names)) > MAX_GROUPS:
            skipped.append(crossed_name(parts))
            continue
        cells = with_reference(crossed_name(parts), _margin(table, by))
        reference = crossed_name([single[role].reference or "" for role in by])
        intersections.append(
            replace(
                cells,
                reference=reference if reference in cells.compared else cells.reference,
                intersection_of=parts,
                members={crossed_name(cell): cell for cell in product(*names)},
            )
        )
    for role, given in spec.estimated.items():
        groups, information = estimated_groups(table, role, spec)
        single[role] = replace(
            with_reference(given.name, groups, given.reference), information=information
        )
    [overall] = _margin(table).values()
    in_order = (single[f"group{place}"] for place in range(len(single)))
    return Counts(overall, (*in_order, *intersections), tuple(skipped))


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
