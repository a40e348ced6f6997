"""The count table's margins: all that an audit keeps of the rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from faircode.group_counts import GroupCounts
from faircode.values import value_key

UNKNOWN = "(unknown)"
FEW_LABELS = "withheld: too few people have a label"
Verdict = Literal["flagged", "within_tolerance", "inconclusive", "undefined"]
TableKey = tuple[str | None, str | None]  # an attribute, and a class if there are several
GroupKey = tuple[str, str]  # an attribute, and one of its groups
Membership = frozenset[tuple[str, str]]
Picture = tuple[tuple[float, ...], ...]  # rows of numbers from which a group's chart is drawn


@dataclass(frozen=True)
class Bulk:
    """A column of amounts without its far values. With them, it varies `widening` times as much."""

    mean: float
    deviation: float
    widening: float

    @property
    def limits(self) -> tuple[float, float]:
        """Far values are pulled in to these for a correlation, which a few would else decide."""
        return self.mean - 5 * self.deviation, self.mean + 5 * self.deviation


@dataclass(frozen=True)
class Placeholder:
    """A far value, or the mean of a few close ones, that this share of the labelled rows has as
    both label and prediction.
    """

    value: float
    share: float


@dataclass(frozen=True)
class Shape:
    """What a regression's rows look like as a whole. With `is_signed`, labels can be negative."""

    prediction: Bulk
    label: Bulk | None = None
    is_signed: bool = False
    placeholder: Placeholder | None = None
    correlation_variance: float = 1  # that of a single row


@dataclass(frozen=True)
class KeptVerdict:
    """A verdict that the published counts cannot show. `finding` is the code that it earns.

    `differs` says that the gap is real, so that a tighter tolerance might flag it.
    """

    group: str
    reference: str
    metric: str
    verdict: Verdict
    beyond_tolerance: bool = False
    finding: str | None = None
    differs: bool = False
    is_masked: bool = False


@dataclass(frozen=True)
class KeptHarm:
    """A harm to a hidden cell, with `people` too rough to give a small one away."""

    group: str
    reference: str
    rate: str
    people: int


@dataclass(frozen=True)
class AttributeCounts:
    """One attribute's groups. Rows without a group stand under UNKNOWN and join no comparison.

    Where small groups are protected, those `too_small` and those hidden as their `cover` are
    named, but are not in `groups`. Those with `few_labels` are there, with their labels counted
    as blank. With `of_class`, a positive is that class. `information` is set where groups are
    estimated: what a row of each is worth beside one of a recorded group.
    `pictures` has a group's rows by true and given class, or the quantiles of its predictions.
    """

    name: str
    reference: str | None
    groups: Mapping[str, GroupCounts]
    intersection_of: tuple[str, ...] = ()
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each cell's single groups
    too_small: tuple[str, ...] = ()
    cover: tuple[str, ...] = ()
    few_labels: tuple[str, ...] = ()
    kept_verdicts: tuple[KeptVerdict, ...] = ()
    kept_harms: tuple[KeptHarm, ...] = ()
    of_class: str | None = None
    information: dict[str, float] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)

    @property
    def key(self) -> TableKey:
        return self.name, self.of_class

    @property
    def parts(self) -> tuple[str, ...]:
        """The single attributes that it is made of."""
        return self.intersection_of or (self.name,)

    @property
    def compared(self) -> dict[str, GroupCounts]:
        return {name: c for name, c in self.groups.items() if c.rows and name != UNKNOWN}

    @property
    def withheld(self) -> dict[str, str]:
        """Each group that has no counts here, and why."""
        small = dict.fromkeys(self.too_small, "withheld: too few people")
        return small | dict.fromkeys(self.cover, "withheld: it would give a small cell away")

    @property
    def unknown_share(self) -> float:
        unknown = self.groups.get(UNKNOWN)
        if not (unknown and unknown.rows):
            return 0
        return unknown.rows / sum(counts.rows for counts in self.groups.values())

    def membership(self, group: str) -> Membership:
        """What a group or cell stands for, whatever the order and spelling of the names."""
        parts = zip(self.parts, self.members.get(group, [group]), strict=False)
        named = [*parts, *([("", self.of_class)] if self.of_class else [])]
        return frozenset((value_key(attribute), value_key(name)) for attribute, name in named)


@dataclass(frozen=True)
class Counts:
    """With several classes, `overall` and `attributes` count a right decision as a true positive
    and a wrong one as a false negative. `by_class` then has each class, or set of `classes`,
    against the rest, and `class_totals` its overall counts.
    """

    overall: GroupCounts
    attributes: tuple[AttributeCounts, ...]
    skipped_intersections: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    by_class: tuple[AttributeCounts, ...] = ()
    class_totals: dict[str, GroupCounts] = field(default_factory=dict)
    shape: Shape | None = None  # of a regression
    expects_labels: bool = False  # whether a column of labels was named

    @property
    def tables(self) -> tuple[AttributeCounts, ...]:
        return (*self.attributes, *self.by_class)

    def with_tables(self, tables: Iterable[AttributeCounts]) -> "Counts":
        tables, split = tuple(tables), len(self.attributes)
        return replace(self, attributes=tables[:split], by_class=tables[split:])

    def total(self, of_class: str | None) -> GroupCounts:
        return self.overall if of_class is None else self.class_totals[of_class]

    def of(self, group: GroupKey | None, of_class: str | None = None) -> GroupCounts:
        """One group's counts, or with None everyone's."""
        if group is None:
            return self.total(of_class)
        attribute, name = group
        return next(a for a in self.tables if a.key == (attribute, of_class)).groups[name]

    @property
    def single(self) -> list[AttributeCounts]:
        return [attribute for attribute in self.attributes if not attribute.intersection_of]

    def attribute(self, name: str | None) -> AttributeCounts:
        return next(attribute for attribute in self.attributes if attribute.name == name)


def table_of(row: Any) -> TableKey:
    """Of any row of results."""
    return row.attribute, row.of_class
