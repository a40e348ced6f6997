"""A record's results, arranged by attribute and group, with as many as there is room for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from faircode.comparing.gaps import Gap
from faircode.comparing.harms import Harm
from faircode.comparing.results import Estimate
from faircode.comparing.widest import WidestGap
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.errors import leading
from faircode.group_counts import GroupCounts
from faircode.present.charts import Axis, gap_axis
from faircode.tasks import metric_named
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from pipeline.record.schema import Record
from faircode.present.formats import style_of


@dataclass(frozen=True)
class GroupRow:
    """`counts` is None for a group that is withheld."""

    name: str
    is_reference: bool
    counts: GroupCounts | None
    rates: dict[str, Estimate]
    gaps: dict[str, Gap]


@dataclass(frozen=True)
class AttributeTable:
    name: str
    reference: str | None
    counts: AttributeCounts
    groups: list[GroupRow]
    not_shown: int
    empty: list[str]
    widest: list[WidestGap]
    axis: Axis

    @property
    def compared(self) -> list[GroupRow]:
        return [group for group in self.groups if group.gaps]


class Tables:
    def __init__(self, record: Record, harms: Sequence[Harm]) -> None:
        self.record = record
        self.rates: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
        self.gaps: dict[tuple[str, str], dict[str, Gap]] = defaultdict(dict)
        for rate in record.results.rates:
            self.rates[rate.attribute, rate.group][rate.rate] = rate
        for gap in record.results.gaps:
            self.gaps[gap.attribute, gap.group][gap.metric] = gap
        confirmed = [f for f in record.findings if f.confirmed]
        told = [
            *((h.attribute, h.group) for h in harms),
            *((f.attribute, f.group) for f in confirmed),
        ]
        self._told = {key: place for place, key in enumerate(dict.fromkeys(told))}

    def place(self, attribute: str | None, group: str | None) -> int:
        """Among those that are harmed, or that a confirmed finding names."""
        return self._told.get((attribute, group), len(self._told))

    def urgency(self, attribute: AttributeCounts, name: str) -> tuple[int, bool, int]:
        """Those harmed, then those flagged, then the largest."""
        flagged = any(gap.verdict == "flagged" for gap in self.gaps[attribute.name, name].values())
        rows = attribute.groups[name].rows if name in attribute.groups else 0
        return self.place(attribute.name, name), not flagged, -rows

    def of(
        self, attributes: Sequence[AttributeCounts], most: int, groups: int
    ) -> list[AttributeTable]:
        """In their own order, but chosen by urgency where they do not all fit."""
        first = {name: place for (name, _), place in reversed(self._told.items())}
        chosen = sorted(attributes, key=lambda a: first.get(a.name, len(self._told)))[:most]
        names = {attribute.name for attribute in chosen}
        return [self._table(a, groups) for a in attributes if a.name in names]

    def _table(self, attribute: AttributeCounts, most: int) -> AttributeTable:
        name, reference = attribute.name, attribute.reference
        listed = [*(n for n, c in attribute.groups.items() if c.rows), *attribute.cover]
        listed = [n for n in listed if n != UNKNOWN or not attribute.intersection_of]
        most = len(leading(listed, most))
        shown = set(
            sorted(listed, key=lambda n: (n != reference, self.urgency(attribute, n)))[:most]
        )
        rows = [
            GroupRow(
                n, n == reference, attribute.groups.get(n), self.rates[name, n], self.gaps[name, n]
            )
            for n in listed
            if n in shown
        ]
        differences = (
            g
            for row in rows
            for g in row.gaps.values()
            if style_of(metric_named(g.metric)) == "points"
        )
        return AttributeTable(
            name,
            reference,
            attribute,
            rows,
            len(listed) - len(rows),
            [n for n, c in attribute.groups.items() if not c.rows],
            [gap for gap in self.record.results.widest if gap.attribute == name],
            gap_axis(differences, EQUALIZED_ODDS, self.record.spec),
        )
