"""All that an audit keeps of the rows: the counts of everyone, and of each group.

An *attribute* is a column such as race, and its values are *groups*. An *intersection* crosses
attributes, and its groups are also called *cells*. A *table* is one attribute's or intersection's
counts, for one class where there are several.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from faircode.group_counts import GroupCounts
from faircode.values import value_key

UNKNOWN = "(unknown)"
FEW_LABELS = "withheld: too few people have a label"
Verdict = Literal["flagged", "within_tolerance", "inconclusive", "undefined"]
TableKey = tuple[str | None, str | None]  # an attribute, and a class if there are several
GroupKey = tuple[str, str]  # an attribute, and one of its groups
Picture = tuple[tuple[float, ...], ...]  # rows of numbers from which a group's chart is drawn


@dataclass(frozen=True)
class OfClass:
    """The part of a `Membership` that says which class its counts are about."""

    key: str


Membership = frozenset[GroupKey | OfClass]


def membership_of(groups: Iterable[GroupKey], of_class: str | None = None) -> Membership:
    """What it means to be in all these groups, whatever the order and spelling of the names."""
    parts: list[GroupKey | OfClass] = [
        (value_key(attribute), value_key(group)) for attribute, group in groups
    ]
    if of_class:
        parts.append(OfClass(value_key(of_class)))
    return frozenset(parts)


@dataclass(frozen=True)
class TypicalValues:
    """A column of amounts without its far values. With them, it varies `widening` times as much."""

    mean: float
    deviation: float
    widening: float

    @property
    def limits(self) -> tuple[float, float]:
        """For a correlation, far values are pulled in to these, so that a few cannot decide it."""
        return self.mean - 5 * self.deviation, self.mean + 5 * self.deviation


@dataclass(frozen=True)
class Placeholder:
    """A code such as 9999, which this share of the labelled rows has as label and as prediction.

    Where there are a few close codes, `value` is their mean.
    """

    value: float
    share: float


@dataclass(frozen=True)
class AmountShape:
    """What a regression's rows look like as a whole. With `is_signed`, labels can be negative."""

    prediction: TypicalValues
    label: TypicalValues | None = None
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
class Correlation:
    """Between two groups' estimates of a measure."""

    group: str
    other: str
    measure: str
    value: float


@dataclass(frozen=True)
class Overlap:
    """What the groups' counts cannot tell where they share people. `rows` counts each row once."""

    rows: int
    correlations: tuple[Correlation, ...] = ()

    def among(self, groups: Collection[str]) -> "Overlap":
        kept = (own for own in self.correlations if own.group in groups and own.other in groups)
        return replace(self, correlations=tuple(kept))


@dataclass(frozen=True)
class AttributeCounts:
    """One attribute's groups. Rows without a group stand under UNKNOWN, and are not compared."""

    name: str
    reference: str | None
    groups: Mapping[str, GroupCounts]
    intersection_of: tuple[str, ...] = ()
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each cell's single groups
    # Where small groups are protected, these two kinds are named, but are not in `groups`: the
    # small ones, and those that are hidden so that a small one cannot be had by subtraction.
    too_small: tuple[str, ...] = ()
    cover: tuple[str, ...] = ()
    # These are in `groups`, with their labels counted as blank.
    few_labels: tuple[str, ...] = ()
    kept_verdicts: tuple[KeptVerdict, ...] = ()
    kept_harms: tuple[KeptHarm, ...] = ()
    of_class: str | None = None  # the class that counts as positive, where there are several
    # Only where groups are estimated: what a row of each is worth beside one of a recorded group.
    information: dict[str, float] = field(default_factory=dict)
    # A group's rows by true and given class, or the quantiles of its predictions.
    pictures: dict[str, Picture] = field(default_factory=dict)
    overlap: Overlap | None = None  # only where a person can be in several groups

    @property
    def key(self) -> TableKey:
        return self.name, self.of_class

    @property
    def parts(self) -> tuple[str, ...]:
        """The single attributes that it is made of."""
        return self.intersection_of or (self.name,)

    @property
    def compared(self) -> dict[str, GroupCounts]:
        """The groups that have rows."""
        return {
            name: counts for name, counts in self.groups.items() if counts.rows and name != UNKNOWN
        }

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
        if self.overlap:
            return unknown.rows / self.overlap.rows
        return unknown.rows / sum(counts.rows for counts in self.groups.values())

    def membership(self, group: str) -> Membership:
        """What a group or cell stands for, whatever the order and spelling of the names."""
        single_groups = self.members.get(group, [group])
        return membership_of(zip(self.parts, single_groups, strict=False), self.of_class)


@dataclass(frozen=True)
class Counts:
    """The counts of one audit.

    With several classes, `overall` and `attributes` count a right decision as a true positive
    and a wrong one as a false negative. `by_class` then has each class, or set of `classes`,
    against the rest, and `class_totals` its overall counts.
    """

    overall: GroupCounts
    attributes: tuple[AttributeCounts, ...]
    skipped_intersections: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    by_class: tuple[AttributeCounts, ...] = ()
    class_totals: dict[str, GroupCounts] = field(default_factory=dict)
    shape: AmountShape | None = None  # of a regression
    expects_labels: bool = False  # whether a column of labels was named
    # With weights: the share of all weight that is in rows which were left out for privacy.
    weight_withheld: float = 0

    @property
    def tables(self) -> tuple[AttributeCounts, ...]:
        return (*self.attributes, *self.by_class)

    def with_tables(self, tables: Iterable[AttributeCounts]) -> "Counts":
        """With others in the places of `self.tables`."""
        tables = tuple(tables)
        split = len(self.attributes)
        return replace(self, attributes=tables[:split], by_class=tables[split:])

    @property
    def totals(self) -> dict[str | None, GroupCounts]:
        """Everyone's counts, for each value of `of_class` among all tables."""
        return {of_class: self.total(of_class) for of_class in (None, *self.class_totals)}

    @property
    def has_positive_amounts(self) -> bool:
        """Whether the labels are amounts that cannot be negative, such as prices."""
        return self.shape is not None and not self.shape.is_signed

    def total(self, of_class: str | None) -> GroupCounts:
        return self.overall if of_class is None else self.class_totals[of_class]

    def of(self, group: GroupKey | None, of_class: str | None = None) -> GroupCounts:
        """One group's counts, or with None everyone's."""
        if group is None:
            return self.total(of_class)
        attribute, name = group
        table = next(table for table in self.tables if table.key == (attribute, of_class))
        return table.groups[name]

    @property
    def single(self) -> list[AttributeCounts]:
        """The attributes, without their intersections."""
        return [attribute for attribute in self.attributes if not attribute.intersection_of]

    def attribute(self, name: str | None) -> AttributeCounts:
        return next(attribute for attribute in self.attributes if attribute.name == name)


def table_of(row: Any) -> TableKey:
    """The table that a row of results, such as a gap, belongs to."""
    return row.attribute, row.of_class
