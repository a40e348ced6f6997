"""An audit's results as tables, with the most urgent groups where not all of them fit.

There is a table for each attribute and, with several classes, for each class of each attribute.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate, Results
from faircode.comparing.widest import WidestGap
from faircode.counts import UNKNOWN, AttributeCounts, Counts, TableKey, table_of
from faircode.errors import leading
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.measures.axis import Axis
from faircode.present.charts import gap_axis
from faircode.present.formats import format_of
from faircode.present.naming import Naming
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

RowKey = tuple[TableKey, str | None]  # a table, and one of its groups


@dataclass(frozen=True)
class GroupRow:
    """`name` is for readers, and `key` as in the counts. A withheld group has no `counts`."""

    name: str
    key: str
    is_reference: bool
    counts: GroupCounts | None
    rates: dict[str, Estimate]
    gaps: dict[str, Gap]


@dataclass(frozen=True)
class AttributeTable:
    """`axis` is the one that all its plotted gaps share."""

    name: str  # for headings only, as `counts.key` identifies it
    counts: AttributeCounts
    groups: list[GroupRow]
    not_shown: int
    widest: list[WidestGap]
    axis: Axis

    @property
    def reference(self) -> str | None:
        return next((group.name for group in self.groups if group.is_reference), None)

    @property
    def compared(self) -> list[GroupRow]:
        return [group for group in self.groups if group.gaps]

    @property
    def empty(self) -> list[str]:
        return [key for key, group in self.counts.groups.items() if not group.rows]


@dataclass(frozen=True)
class GridPart:
    """The lines of one table in the grid: each group's key, and its gaps by metric."""

    attribute: str
    of_class: str | None
    reference: str | None
    groups: list[tuple[str, dict[str, Gap]]]


@dataclass(frozen=True)
class Grid:
    """Every metric for the most urgent of `total` groups."""

    parts: list[GridPart]
    total: int

    @property
    def is_excerpt(self) -> bool:
        return self.total > sum(len(part.groups) for part in self.parts)


def shared_axis(rows: Iterable[Gap | Change], rules: Rules) -> Axis:
    """One axis for all gaps that are in the unit of the model's output."""
    plotted = [row for row in rows if format_of(metric_named(row.metric)) == "points"]
    # That metric is in this unit, and has the general tolerance.
    return gap_axis(plotted, task_of(rules).hidden_errors, rules)


class Tables:
    def __init__(
        self, counts: Counts, rules: Rules, results: Results, findings: Sequence[Finding]
    ) -> None:
        self._counts = counts
        self._rules = rules
        self._naming = Naming(rules)
        self._widest = results.widest
        self._rates: dict[RowKey, dict[str, Estimate]] = defaultdict(dict)
        self._gaps: dict[RowKey, dict[str, Gap]] = defaultdict(dict)
        for rate in results.rates:
            self._rates[table_of(rate), rate.group][rate.rate] = rate
        for gap in results.gaps:
            self._gaps[table_of(gap), gap.group][gap.metric] = gap

        named: list[RowKey] = [(table_of(harm), harm.group) for harm in results.harms]
        named += [(table_of(finding), finding.group) for finding in findings if finding.confirmed]
        self._places = {row: place for place, row in enumerate(dict.fromkeys(named))}

    def rates(self, table: TableKey, group: str) -> dict[str, Estimate]:
        """By measure. A class's row also has those of the group as a whole, such as accuracy."""
        attribute, _ = table
        return self._rates[(attribute, None), group] | self._rates[table, group]

    def gaps(self, table: TableKey, group: str) -> dict[str, Gap]:
        """By metric."""
        return self._gaps[table, group]

    def place(self, table: TableKey, group: str | None) -> int:
        """Its rank among the groups that are harmed, or that a confirmed finding names."""
        return self._places.get((table, group), len(self._places))

    def _urgency(self, attribute: AttributeCounts, group: str) -> tuple[int, bool, int]:
        """Sorts those harmed first, then those flagged, then the largest."""
        gaps = self.gaps(attribute.key, group).values()
        is_flagged = any(gap.verdict == "flagged" for gap in gaps)
        rows = attribute.groups[group].rows if group in attribute.groups else 0
        return self.place(attribute.key, group), not is_flagged, -rows

    def of(
        self, attributes: Sequence[AttributeCounts], most: int, most_groups: int
    ) -> list[AttributeTable]:
        """In their own order, but chosen by urgency where they do not all fit."""
        first_places: dict[TableKey, int] = {}
        for (table, _), place in self._places.items():
            first_places.setdefault(table, place)
        keys = [attribute.key for attribute in attributes]
        keys.sort(key=lambda key: first_places.get(key, len(self._places)))
        shown = set(keys[:most])
        return [self._table(own, most_groups) for own in attributes if own.key in shown]

    def _table(self, attribute: AttributeCounts, most: int) -> AttributeTable:
        key, reference = attribute.key, attribute.reference
        names = [name for name, group in attribute.groups.items() if group.rows]
        names += attribute.cover
        if attribute.intersection_of:
            names = [name for name in names if name != UNKNOWN]
        ranked = sorted(names, key=lambda name: (name != reference, self._urgency(attribute, name)))
        shown = set(leading(ranked, most))
        rows = [
            GroupRow(
                name=self._naming.group(attribute.name, name),
                key=name,
                is_reference=name == reference,
                counts=attribute.groups.get(name),
                rates=self.rates(key, name),
                gaps=self.gaps(key, name),
            )
            for name in names
            if name in shown
        ]
        return AttributeTable(
            name=self._naming.attribute(*key),
            counts=attribute,
            groups=rows,
            not_shown=len(names) - len(rows),
            widest=[gap for gap in self._widest if table_of(gap) == key],
            axis=shared_axis([gap for row in rows for gap in row.gaps.values()], self._rules),
        )

    def grid(self, most_lines: int) -> Grid:
        """Of the single attributes. Each group takes a line, and so does each table's heading."""
        single = [table for table in self._counts.tables if not table.intersection_of]
        compared = [(table, group) for table in single for group in self._with_gaps(table)]
        shown: dict[TableKey, set[str]] = {}
        lines = 0
        for table, group in sorted(compared, key=lambda row: self._urgency(*row)):
            needed = 1 if table.key in shown else 2
            if lines + needed <= most_lines:
                shown.setdefault(table.key, set()).add(group)
                lines += needed
        parts = []
        for table in single:
            if table.key in shown:
                names = [name for name in self._with_gaps(table) if name in shown[table.key]]
                groups = [(name, self.gaps(table.key, name)) for name in names]
                parts.append(GridPart(table.name, table.of_class, table.reference, groups))
        return Grid(parts, len(compared))

    def _with_gaps(self, table: AttributeCounts) -> list[str]:
        return [name for name in (*table.groups, *table.too_small) if self.gaps(table.key, name)]
