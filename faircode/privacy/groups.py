"""Counts that can be published: without the labels and decisions of small groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

from faircode.count_table import Cell, CountTable, Roles, transformed
from faircode.counting.margins import margins, with_reference
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.privacy.suppression import Exposed, hidden_cells
from faircode.privacy.verdicts import with_alarms_of, with_kept_verdicts
from faircode.spec import AuditSpec
from faircode.tasks import task_of


def cell_of(counter: RowCounter, attribute: AttributeCounts, name: str) -> Cell:
    """Where a group, or a cell of an intersection, stands in the counter's tables."""
    by = counter.spec.roles_of(attribute.parts)
    return counter.table(by).cell(by, attribute.members.get(name, [name for _ in by]))


@dataclass(frozen=True)
class _Hidden:
    """Cells with too few people, those with too few labelled ones, and the cover of either."""

    small: set[Cell]
    few_labels: set[Cell]
    cover: set[Cell]
    blanked: Sequence[Cell]  # those whose labels count as blank


def protect(counter: RowCounter, whole: Counts, spec: AuditSpec) -> tuple[RowCounter, Counts]:
    """The counter less what had to be left out, and its margins less the hidden cells.

    Where nobody needs protecting, these are the very objects that were passed in.
    """
    recorded = [attribute for attribute in whole.attributes if not attribute.information]
    references = {cell_of(counter, own, own.reference) for own in recorded if own.reference}
    kept, hidden = _hide(counter, [spec.roles_of(own.parts) for own in recorded], references)
    if kept is counter and not (hidden.small or hidden.few_labels or hidden.cover):
        return counter, whole

    rest = whole if kept is counter else margins(kept, _without_references(spec))
    tables = zip(_with_classes_of(rest, whole).tables, rest.tables, strict=True)
    published = rest.with_tables(_published(full, left, hidden, counter) for full, left in tables)
    rules = task_of(spec).completed(spec, published)

    def with_verdicts_from(unhidden: Counts) -> Counts:
        judged = unhidden.with_tables(
            _without_few_labels(full, shown, hidden, counter)
            for full, shown in zip(unhidden.tables, published.tables, strict=True)
        )
        return with_kept_verdicts(published, judged, rules)

    counts = with_verdicts_from(rest)
    if rest.overall.rows == whole.overall.rows:
        return kept, counts
    if spec.weight:
        counts = replace(counts, weight_withheld=_share_lost(whole, rest))
    if hidden.blanked:
        whole = margins(counter.without_labels(hidden.blanked), spec)
    return kept, with_alarms_of(counts, with_verdicts_from(_with_classes_of(rest, whole)))


def _share_lost(whole: Counts, rest: Counts) -> float:
    """Of the weight. It is rounded up, so that it does not give one person's."""
    return ceil(round(1000 * (1 - rest.overall.weight / whole.overall.weight), 6)) / 1000


def _without_references(spec: AuditSpec) -> AuditSpec:
    """A reference may be among the groups that were left out."""
    return replace(spec, attributes=tuple(replace(own, reference=None) for own in spec.attributes))


def _with_classes_of(rest: Counts, whole: Counts) -> Counts:
    """The whole counts, with the same classes as the rest: withheld rows may have had others."""
    before = {table.key: table for table in whole.tables}
    return replace(whole, by_class=tuple(before.get(left.key, left) for left in rest.by_class))


def _without_few_labels(
    full: AttributeCounts, shown: AttributeCounts, hidden: _Hidden, counter: RowCounter
) -> AttributeCounts:
    """No verdict may rest on a few people's labels, even one that shows none of their counts."""
    groups = dict(full.groups)
    for name in shown.cover:
        if cell_of(counter, full, name) in hidden.few_labels:
            groups[name] = groups[name].without_labels()
    return replace(full, groups=groups)


def _hide(
    counter: RowCounter, needs: Sequence[Roles], first: set[Cell]
) -> tuple[RowCounter, _Hidden]:
    """What hiding cannot protect is left out: a small cell's rows, or a few people's labels."""
    least = counter.spec.min_group_size
    blanked: list[Cell] = []
    while True:
        counter.hold(needs)
        try:
            small, cover = hidden_cells(counter.table, needs, least, first)
        except Exposed as exposed:
            counter = counter.without(exposed.cells)
            continue
        if not counter.table().is_partly_labelled:
            return counter, _Hidden(small, set(), cover, blanked)
        labelled = transformed(counter.table, CountTable.labelled)
        try:
            few_labels, their_cover = hidden_cells(labelled, needs, least, first)
        except Exposed as exposed:
            counter = counter.without_labels(exposed.cells)
            blanked += exposed.cells
            continue
        return counter, _Hidden(small, few_labels - small, (cover | their_cover) - small, blanked)


def _published(
    full: AttributeCounts, left: AttributeCounts, hidden: _Hidden, counter: RowCounter
) -> AttributeCounts:
    """A table less its hidden cells. `full` counts all rows, and `left` those that were kept."""
    if full.information:
        reference = full.reference if full.reference in left.groups else left.reference
        return replace(left, reference=reference)
    named = [name for name, counts in full.groups.items() if counts.rows]
    if full.intersection_of and UNKNOWN in named:
        named.remove(UNKNOWN)
    cells = {name: cell_of(counter, full, name) for name in named}
    gone = {name for name in named if name not in left.groups or not left.groups[name].rows}
    too_small = tuple(name for name in named if name in gone or cells[name] in hidden.small)
    covering = hidden.cover | hidden.few_labels
    cover = tuple(name for name in named if name not in gone and cells[name] in covering)
    dropped = {*too_small, *cover}
    if full.intersection_of and dropped:
        dropped.add(UNKNOWN)  # those rows are its remainder, which would help a subtraction
    groups = {name: counts for name, counts in left.groups.items() if name not in dropped}
    few_labels = tuple(
        name
        for name in named
        if name in groups and full.groups[name].labelled and not groups[name].labelled
    )
    shown = with_reference(full.name, groups)
    reference = full.reference if full.reference in shown.compared else shown.reference
    if reference is None and cover:
        reference = full.reference if full.reference in cover else cover[0]
    return replace(
        full,
        reference=reference,
        groups=groups,
        pictures=left.pictures,
        overlap=left.overlap and left.overlap.among(groups),
        too_small=too_small,
        cover=cover,
        few_labels=few_labels,
    )
