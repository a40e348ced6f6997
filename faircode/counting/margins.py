"""From count tables to their margins: the counts of each group, and of each intersection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from faircode.count_table import CountTable, Roles, Tables, crossed_name
from faircode.counting.groups import find_group
from faircode.counting.probabilities import estimated_groups
from faircode.counting.row_counter import RowCounter
from faircode.counting.shared_people import correlations
from faircode.counting.totals import refuse_totals
from faircode.counts import AttributeCounts, Counts, Overlap, Picture
from faircode.errors import InputError
from faircode.group_counts import GroupCounts
from faircode.measures.base import Measure
from faircode.measures.rates import RATES
from faircode.spec import MAX_GROUPS, AuditSpec
from faircode.values import value_key

# Gives the counts of each combination of these keys, by its name.
CountGroups = Callable[[CountTable, Roles], Mapping[str, GroupCounts]]


def margins(counter: RowCounter, spec: AuditSpec) -> Counts:
    """All that an audit keeps of the counter's rows."""
    counter.hold((role, *counter.task_rows.extra_keys) for role in spec.groups)
    counter.hold(by for by in spec.crossings if not _has_too_many_cells(counter.table, by))
    return counter.task_rows.margins(counter.table, spec)


def group_margins(
    tables: Tables,
    spec: AuditSpec,
    count_groups: CountGroups = CountTable.margin,
    averages: Sequence[Measure] = RATES,
) -> Counts:
    """The counts of everyone, by each attribute, and by each of their intersections.

    `averages` are the measures that the tables have sums for.
    """
    [overall] = count_groups(tables(()), ()).values()

    def with_overlap(counted: AttributeCounts, by: Roles) -> AttributeCounts:
        if set(by).isdisjoint(spec.overlapping):
            return counted
        fewest = max(spec.min_denominator, spec.min_group_size)
        found = tuple(correlations(tables(by), by, averages, fewest))
        return replace(counted, overlap=Overlap(overall.rows, found))

    single = {}
    for role, attribute in spec.groups.items():
        groups = count_groups(tables((role,)), (role,))
        counted = with_reference(
            attribute.name, groups, attribute.reference, attribute.preferred_reference
        )
        single[role] = with_overlap(counted, (role,))
        if not attribute.overlaps:
            refuse_totals(counted, spec)

    intersections, skipped = [], []
    for by in spec.crossings:
        if len(by) == 1:
            continue
        parts = [single[role] for role in by]
        if _has_too_many_cells(tables, by):
            skipped.append(crossed_name([part.name for part in parts]))
        else:
            cells = _intersection(tables(by), by, parts, count_groups)
            intersections.append(with_overlap(cells, by))

    for role, attribute in spec.estimated.items():
        groups, information = estimated_groups(tables(()), role, spec)
        estimated = with_reference(
            attribute.name, groups, attribute.reference, attribute.preferred_reference
        )
        single[role] = replace(estimated, information=information)

    in_the_specs_order = [single[f"group{place}"] for place in range(len(single))]
    attributes = (*in_the_specs_order, *intersections)
    return Counts(overall, attributes, tuple(skipped), expects_labels=bool(spec.label))


def _has_too_many_cells(tables: Tables, by: Roles) -> bool:
    return prod(len(tables((role,)).keys[role].names) for role in by) > MAX_GROUPS


def _intersection(
    table: CountTable, by: Roles, parts: list[AttributeCounts], count_groups: CountGroups
) -> AttributeCounts:
    """Its reference is the cell of its parts' references or, if that is empty, the largest."""
    part_names = tuple(part.name for part in parts)
    cells = with_reference(crossed_name(part_names), count_groups(table, by))
    reference = crossed_name([part.reference or "" for part in parts])
    combinations = product(*(table.keys[role].names for role in by))
    return replace(
        cells,
        reference=reference if reference in cells.compared else cells.reference,
        intersection_of=part_names,
        members={crossed_name(groups): groups for groups in combinations},
    )


def with_pictures(counts: Counts, pictures: Mapping[str, dict[str, Picture]]) -> Counts:
    """`pictures` is by the name of an attribute, and then of a group."""
    return counts.with_tables(
        replace(attribute, pictures=pictures.get(attribute.name, {}))
        for attribute in counts.attributes
    )


def with_reference(
    name: str, groups: Mapping[str, GroupCounts], wanted: Any = None, preferred: str | None = None
) -> AttributeCounts:
    """An attribute whose groups are compared with the wanted one.

    Without one, that is the preferred group if it has rows, or else the largest.
    """
    compared = AttributeCounts(name, None, groups).compared
    if wanted is None and preferred is not None:
        alike = (group for group in compared if value_key(group) == value_key(preferred))
        wanted = next(alike, None)
    if wanted is None:
        largest = max(compared, key=lambda group: compared[group].rows, default=None)
        return AttributeCounts(name, largest, groups)
    reference = find_group(wanted, list(groups), name)
    if reference not in compared:
        raise InputError(
            f"groups.{name}.reference is {reference!r}, which has no audited rows. "
            "Choose a larger group."
        )
    return AttributeCounts(name, reference, groups)
