"""The count table's margins: all that an audit keeps of the rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from faircode.errors import InputError
from faircode.values import value_key

CELLS = ("tp", "fp", "fn", "tn", "unlabelled_selected", "unlabelled_not_selected")
_IF_UNLABELLED = {
    cell: "unlabelled_selected"
    if cell in ("tp", "fp", "unlabelled_selected")
    else "unlabelled_not_selected"
    for cell in CELLS
}
UNKNOWN = "(unknown)"
FEW_LABELS = "withheld: too few people have a label"
Verdict = Literal["flagged", "within_tolerance", "inconclusive", "undefined"]
TableKey = tuple[str | None, str | None]  # an attribute, and a class if there are several
GroupKey = tuple[str, str]  # an attribute, and one of its groups
Membership = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Moments:
    """What weights and repeated people add to plain counts, in the order of CELLS.

    Each person has a total weight in each cell. `totals` sums those vectors over people and
    `products` sums their outer products, which is all that a rate's variance needs.
    `heavy` is how many ordinary rows a heavy person, of any group, is worth. `people`
    counts them: all, those with a positive decision, and those with a negative one.
    """

    totals: tuple[float, ...]
    products: tuple[tuple[float, ...], ...]
    heavy: float = 0
    people: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Amount:
    """A number's mean in a group. Its `error` allows for weights, people and long tails."""

    mean: float
    variance: float
    error: float
    size: float
    # Only method 2 stored these two, for all rows together.
    distance: float | None = None
    correlation: float | None = None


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


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """Rows of one group by label and decision.

    A regression decides nothing, so its rows count as negative, and `amounts` has its means.
    Where the group is known only by probabilities, the cells are the expected rows, `moments`
    weighs them by probability, and `regressed` has each cell's slope and its variance.
    """

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    unlabelled_selected: int = 0
    unlabelled_not_selected: int = 0
    moments: Moments | None = None
    regressed: Moments | None = field(default=None, repr=False)
    loadings: tuple[tuple[float, ...], ...] | None = field(default=None, repr=False)  # see Slopes
    amounts: dict[str, Amount] | None = field(default=None, repr=False, hash=False)

    def __post_init__(self) -> None:
        for cell in CELLS:
            count = getattr(self, cell)
            if not (count >= 0 and float(count).is_integer()):
                raise InputError(f"{cell} is {count!r}. Counts are whole numbers, 0 or more.")
            object.__setattr__(self, cell, int(count))

    @property
    def unlabelled(self) -> int:
        return self.unlabelled_selected + self.unlabelled_not_selected

    @property
    def labelled(self) -> int:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def never_labelled(self) -> set[str]:
        """The cells that stay empty because the rows with their decision get no label."""
        if self.labelled and self.unlabelled_selected and not self.tp + self.fp:
            return {"tp", "fp"}
        if self.labelled and self.unlabelled_not_selected and not self.fn + self.tn:
            return {"fn", "tn"}
        return set()

    @property
    def rows(self) -> int:
        return self.labelled + self.unlabelled

    def without_labels(self) -> "Confusion":
        """As if no row had one. Only figures that need no label can be had from it."""
        moved = np.zeros((len(CELLS), len(CELLS)))  # from each cell to that of its decision
        moved[np.arange(len(CELLS)), [CELLS.index(_IF_UNLABELLED[cell]) for cell in CELLS]] = 1
        rows = np.array([getattr(self, cell) for cell in CELLS]) @ moved
        moments = self.moments and replace(
            self.moments,
            totals=tuple((self.moments.totals @ moved).tolist()),
            products=tuple(map(tuple, (moved.T @ self.moments.products @ moved).tolist())),
        )
        cells = dict(zip(CELLS, rows.tolist(), strict=True))
        return replace(self, **cells, moments=moments)

    @property
    def heads(self) -> int:
        """Its people, where it is known who is who, and otherwise its rows."""
        return self.moments.people[0] if self.moments and self.moments.people else self.rows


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
    groups: dict[str, Confusion]
    intersection_of: tuple[str, ...] = ()
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each cell's single groups
    too_small: tuple[str, ...] = ()
    cover: tuple[str, ...] = ()
    few_labels: tuple[str, ...] = ()
    kept_verdicts: tuple[KeptVerdict, ...] = ()
    kept_harms: tuple[KeptHarm, ...] = ()
    of_class: str | None = None
    information: dict[str, float] = field(default_factory=dict)
    pictures: dict[str, tuple[tuple[float, ...], ...]] = field(default_factory=dict)

    @property
    def key(self) -> TableKey:
        return self.name, self.of_class

    @property
    def parts(self) -> tuple[str, ...]:
        """The single attributes that it is made of."""
        return self.intersection_of or (self.name,)

    @property
    def compared(self) -> dict[str, Confusion]:
        return {name: c for name, c in self.groups.items() if c.rows and name != UNKNOWN}

    @property
    def withheld(self) -> dict[str, str]:
        """Each group that has no counts here, and why."""
        small = dict.fromkeys(self.too_small, "withheld: too few people")
        return small | dict.fromkeys(self.cover, "withheld: it would give a small cell away")

    @property
    def unknown_share(self) -> float:
        unknown = self.groups.get(UNKNOWN, Confusion())
        return unknown.rows and unknown.rows / sum(c.rows for c in self.groups.values())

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

    overall: Confusion
    attributes: tuple[AttributeCounts, ...]
    skipped_intersections: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    by_class: tuple[AttributeCounts, ...] = ()
    class_totals: dict[str, Confusion] = field(default_factory=dict)
    shape: Shape | None = None  # of a regression
    expects_labels: bool = False  # whether a column of labels was named

    @property
    def tables(self) -> tuple[AttributeCounts, ...]:
        return (*self.attributes, *self.by_class)

    def with_tables(self, tables: Iterable[AttributeCounts]) -> "Counts":
        tables, split = tuple(tables), len(self.attributes)
        return replace(self, attributes=tables[:split], by_class=tables[split:])

    def total(self, of_class: str | None) -> Confusion:
        return self.overall if of_class is None else self.class_totals[of_class]

    def of(self, group: GroupKey | None, of_class: str | None = None) -> Confusion:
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
