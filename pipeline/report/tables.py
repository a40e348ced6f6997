"""A record's results, arranged by attribute and group for the report's tables."""

from collections import defaultdict
from dataclasses import dataclass, replace

from faircode.analysis.gaps import Gap
from faircode.analysis.results import Estimate
from faircode.analysis.widest import WidestGap
from faircode.margins import Confusion
from faircode.measures.metrics import METRICS
from pipeline.record.schema import Record
from pipeline.report.forest import Forest

# Beyond this many groups, a group shows its headline gaps and those that are flagged.
_IN_FULL = 12
_IN_BODY = 20
_HEADLINE = ("accuracy_equality_diff", "equalized_odds_diff")
_PARTS = ("equal_opportunity_diff", "false_positive_rate_diff")
_ERROR_METRICS = list(
    dict.fromkeys(
        [*_HEADLINE, *(n for n, m in METRICS.items() if m.needs_labels and not m.is_ratio)]
    )
)


@dataclass(frozen=True)
class GroupRow:
    name: str
    is_reference: bool
    counts: Confusion
    rates: dict[str, Estimate]
    gaps: dict[str, Gap]
    error_gaps: list[Gap]


@dataclass(frozen=True)
class AttributeTable:
    name: str
    reference: str | None
    is_intersection: bool
    abridged: bool
    groups: list[GroupRow]
    widest: list[WidestGap]
    forest: Forest
    whole: "AttributeTable | None" = None  # set where this is an excerpt

    @property
    def has_long_names(self) -> bool:
        return any(len(group.name) > 45 for group in self.groups)

    @property
    def compared(self) -> list[GroupRow]:
        return [group for group in self.groups if group.gaps]


def _error_gaps(gaps: dict[str, Gap], *, abridged: bool) -> list[Gap]:
    shown = set(_ERROR_METRICS)
    if abridged:
        shown = {*_HEADLINE, *(name for name, gap in gaps.items() if gap.verdict == "flagged")}
        shown |= set(_PARTS) if shown & set(_PARTS) else set()
    return [gaps[name] for name in _ERROR_METRICS if name in shown and name in gaps]


def attribute_tables(record: Record) -> list[AttributeTable]:
    rates: dict[tuple[str, str], dict[str, Estimate]] = defaultdict(dict)
    gaps: dict[tuple[str, str], dict[str, Gap]] = defaultdict(dict)
    for rate in record.results.rates:
        rates[rate.attribute, rate.group][rate.rate] = rate
    for gap in record.results.gaps:
        gaps[gap.attribute, gap.group][gap.metric] = gap
    order = ["demographic_parity_diff", *_ERROR_METRICS]
    tables = []
    for attribute in record.counts.attributes:
        abridged = bool(attribute.intersection_of) or len(attribute.compared) > _IN_FULL
        groups = [
            GroupRow(
                name,
                name == attribute.reference,
                counts,
                rates[attribute.name, name],
                gaps[attribute.name, name],
                _error_gaps(gaps[attribute.name, name], abridged=abridged),
            )
            for name, counts in attribute.groups.items()
        ]
        differences = (gap for g in groups for name, gap in g.gaps.items() if name in order)
        widest = [gap for gap in record.results.widest if gap.attribute == attribute.name]
        tables.append(
            AttributeTable(
                attribute.name,
                attribute.reference,
                bool(attribute.intersection_of),
                abridged,
                groups,
                sorted(widest, key=lambda gap: order.index(gap.metric)),
                Forest.of_differences(differences, record.spec.tolerance),
            )
        )
    return [_excerpt(table) for table in tables]


def _excerpt(table: AttributeTable) -> AttributeTable:
    """A long table goes to the appendix, and leaves its most telling groups in the body."""
    if len(table.compared) <= _IN_BODY:
        return table

    def rank(group: GroupRow) -> tuple[bool, bool, int]:
        flagged = any(gap.verdict == "flagged" for gap in group.gaps.values())
        return not group.is_reference, not flagged, -group.counts.rows

    return replace(table, groups=sorted(table.groups, key=rank)[:_IN_FULL], whole=table)
