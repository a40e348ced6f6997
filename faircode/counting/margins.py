"""From the count table to the margins that are audited."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

from faircode.count_table import BIN, Roles, Tables, changed, crossed_name
from faircode.tasks.regression.amounts import amounts, quantiles
from faircode.tasks.multiclass.classes import against_the_rest, matrices, occurring, right_or_wrong
from faircode.counting.groups import find_group
from faircode.counting.probabilities import estimated_groups
from faircode.counting.row_counter import RowCounter
from faircode.counting.totals import refuse_totals
from faircode.counts import AttributeCounts, Counts, Shape
from faircode.errors import InputError
from faircode.group_counts import GroupCounts
from faircode.spec import MAX_GROUPS, AuditSpec


def margins(counter: RowCounter, spec: AuditSpec) -> Counts:
    """By each attribute, and by each of their intersections."""
    tables = counter.table
    beside = [BIN] if spec.task == "regression" else []
    counter.hold((role, *beside) for role in spec.groups)
    counter.hold(by for by in spec.crossings if not _is_skipped(tables, by))
    if spec.task == "regression":
        least = max(spec.min_denominator, 6 * spec.min_group_size)
        return _pictured(
            _margins(tables, spec, counter.shape),
            spec,
            lambda role: ((n, (q,)) for n, q in quantiles(tables((role, BIN)), role, least)),
        )
    if spec.task == "binary":
        return _margins(tables, spec)
    classes = occurring(tables(()), spec)
    each = {
        name: _margins(changed(tables, partial(against_the_rest, classes=members)), spec)
        for name, members in replace(spec, classes=classes).class_sets().items()
    }
    counts = _margins(changed(tables, right_or_wrong), spec)
    return replace(
        _pictured(counts, spec, lambda role: matrices(tables((role,)), classes, role)),
        classes=classes,
        by_class=tuple(
            replace(a, of_class=name) for name, own in each.items() for a in own.attributes
        ),
        class_totals={name: own.overall for name, own in each.items()},
    )


def _is_skipped(tables: Tables, by: Roles) -> bool:
    return prod(len(tables((role,)).keys[role].names) for role in by) > MAX_GROUPS


def _pictured(counts: Counts, spec: AuditSpec, pictures: Callable[[str], Iterable[Any]]) -> Counts:
    roles = {attribute.name: role for role, attribute in spec.groups.items()}
    return counts.with_tables(
        replace(a, pictures=dict(pictures(roles[a.name]))) if a.name in roles else a
        for a in counts.attributes
    )


def _margin(tables: Tables, by: Roles, shape: Shape | None) -> Mapping[str, GroupCounts]:
    table = tables(by)
    groups = table.margin(by)
    if shape is None:
        return groups
    found = zip(groups.items(), amounts(table, by, shape), strict=False)
    return {name: counts.with_amounts(own) for (name, counts), own in found}


def _margins(tables: Tables, spec: AuditSpec, shape: Shape | None = None) -> Counts:
    single = {
        r: with_reference(a.name, _margin(tables, (r,), shape), a.reference)
        for r, a in spec.groups.items()
    }
    for attribute in single.values():
        refuse_totals(attribute, spec)
    intersections, skipped = [], []
    for by in spec.crossings[len(single) :]:
        parts = tuple(single[role].name for role in by)
        if _is_skipped(tables, by):
            skipped.append(crossed_name(parts))
            continue
        names = [tables(by).keys[role].names for role in by]
        cells = with_reference(crossed_name(parts), _margin(tables, by, shape))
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
        groups, information = estimated_groups(tables(()), role, spec)
        single[role] = replace(
            with_reference(given.name, groups, given.reference), information=information
        )
    [overall] = _margin(tables, (), shape).values()
    in_order = (single[f"group{place}"] for place in range(len(single)))
    attributes = (*in_order, *intersections)
    return Counts(overall, attributes, tuple(skipped), shape=shape, expects_labels=bool(spec.label))


def with_reference(
    name: str, groups: Mapping[str, GroupCounts], wanted: Any = None
) -> AttributeCounts:
    """Against the wanted group, or else the largest."""
    compared = AttributeCounts(name, None, groups).compared
    reference = max(compared, key=lambda group: compared[group].rows, default=None)
    if wanted is not None and (reference := find_group(wanted, list(groups), name)) not in compared:
        raise InputError(
            f"groups.{name}.reference is {reference!r}, which has no audited rows. "
            "Choose a larger group."
        )
    return AttributeCounts(name, reference, groups)
