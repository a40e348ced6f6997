"""What to audit, and by which rules. A config, a library call and a script all build this.

A spec checks here what is wrong for any task. `Task.check` refuses what its task cannot do.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import combinations
from math import comb
from typing import Literal, Self, TypeVar, get_args

from faircode.errors import InputError, suggestion
from faircode.names import ColumnName, check_named_groups
from faircode.shortlist import Shortlist
from faircode.values import as_list, value_key

MAX_GROUPS = 1_000
MAX_TABLES = 500
MAX_CLASSES = 50
MAX_PROBABILITIES = 20
MAX_BOXES = 50
MAX_COMBINATIONS = 20_000  # of ticked boxes
MAX_OUTCOMES = 10
MAX_NUMBERS = 20  # A column with more different ones is a measure, not a set of categories.
MAX_CONTROLS = 6
MAX_SLICES = 100
MAX_STRATA = 100_000
MAX_PERIODS = 5_000
MAX_PERIOD_CELLS = 200_000
DEVIATIONS = 0.2  # the default tolerance of a regression

TaskName = Literal["binary", "multiclass", "regression"]
Favourable = Literal["positive", "negative", "higher", "lower"]
PeriodLength = Literal["day", "week", "month", "quarter", "year"]
DURATION = re.compile(r"(?i)(\d{1,4}) *(day|week|month|year)s?")
IntervalMethod = Literal["score", "bootstrap"]
TWO_TOLERANCES = (
    "`tolerance` is in the outcome's units and `deviations` in standard deviations. Give only one."
)
_NOT_STORED = {"exclude": True}
_Column = TypeVar("_Column")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How gaps are measured, judged and worded. Without `favourable`, the words take no side.

    Of several classes, those in `favoured` are good for a person, or they stand in `order`, best
    first. A regression's tolerances are in the outcome's units, and where `deviations` is set they
    follow from the counts.
    """

    task: TaskName = "binary"
    favourable: Favourable | None = None
    favoured: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # all that occur, once the rows are counted
    of_class: str | None = field(default=None, metadata=_NOT_STORED)
    deviations: float | None = None
    prediction_tolerance: float = 0.10
    correlation_tolerance: float = 0.2
    meaning: str | None = None
    decisions: tuple[str, str] | None = None  # the user's words for a positive and a negative one
    names: dict[str, ColumnName] = field(default_factory=dict, hash=False)  # by column
    unit: str | None = None  # of a regression's amounts
    confidence: float = 0.95
    tolerance: float = 0.10
    min_ratio: float = 0.8
    max_error_ratio: float = 2.0
    small_accuracy_gap: float = 0.05
    min_denominator: int = 30
    intervals: IntervalMethod = "score"
    resamples: int = 10_000
    seed: int = 42
    intersections: int = 2
    # Whether a gap in rates is cleared by a one-sided limit at each end; see `Judge.intervals_for`.
    one_sided_clearing: bool = True

    def __post_init__(self) -> None:
        checks = {
            "task": (self.task in get_args(TaskName), "binary, multiclass or regression"),
            "prediction_tolerance": (self.prediction_tolerance > 0, "a number above 0"),
            "correlation_tolerance": (0 < self.correlation_tolerance < 2, "a number such as 0.2"),
            "confidence": (0.5 <= self.confidence <= 0.9999, "a share from 0.5 to 0.9999"),
            "min_ratio": (0 < self.min_ratio < 1, "a ratio between 0 and 1, such as 0.8"),
            "max_error_ratio": (1 < self.max_error_ratio < 1e6, "a ratio above 1, such as 2"),
            "min_denominator": (self.min_denominator >= 1, "1 or more"),
            "intervals": (self.intervals in ("score", "bootstrap"), "score or bootstrap"),
            "resamples": (100 <= self.resamples <= 100_000, "100 to 100000"),
            "decisions": (self.decisions is None or len(as_list(self.decisions)) == 2, "two words"),
            "unit": (self.unit is None or 0 < len(self.unit.strip()) <= 30, "1 to 30 characters"),
            "seed": (self.seed >= 0, "0 or more"),
            "intersections": (self.intersections >= 1, "1 for none, 2 for pairs, or more"),
        }
        for name, (holds, wanted) in checks.items():
            self.require(name, holds, wanted)

    def require(self, name: str, holds: bool, wanted: str) -> None:
        """Unless the condition holds, refuse the rule of this name and say what is wanted."""
        if not holds:
            raise InputError(f"{name} is {getattr(self, name)!r}. Use {wanted}.")

    @property
    def alpha(self) -> float:
        return 1 - self.confidence

    @property
    def equal_score_tolerance(self) -> float:
        """For the label. It is half of the other gaps', as base rates do not excuse such a gap."""
        return self.tolerance / 2

    @property
    def ratio_band(self) -> tuple[float, float]:
        return self.min_ratio, round(1 / self.min_ratio, 12)


@dataclass(frozen=True)
class Advice:
    """How messages about a yes-or-no column refer to it, in the words of whoever named it."""

    name: str = "A column"
    setting: str = ""  # what stands before `positive` and `negative`
    otherwise: str = "drop its rows"  # the way out for a value that is neither
    if_numbers: str = ""
    if_fractions: str = ""


@dataclass(frozen=True)
class OutcomeColumn:
    """The column of labels or of decisions, and which of its values mean yes, no and blank."""

    column: str
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()
    unknown: Sequence[str] = ()
    advice: Advice = field(default=Advice(), compare=False, metadata=_NOT_STORED)


@dataclass(frozen=True)
class Attribute:
    """A column that sorts rows into groups, strata or slices, as its `section` says.

    With `codes`, its numbers name categories. With `lists_empty`, the groups in `order` are
    listed even where they have no rows. A person can be in several groups where a `separator`
    stands between them, or where each has one of the `columns`.
    """

    name: str
    reference: str | None = None
    bins: Sequence[float] | None = None
    merge: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unknown: Sequence[str] = ()
    codes: bool = False
    section: str = "groups"
    probabilities: Mapping[str, str] = field(default_factory=dict)  # each group's column
    separator: str | None = None
    columns: Sequence[str] = ()
    max_numbers: int | None = field(default=None, metadata=_NOT_STORED)
    order: Sequence[str] = field(default=(), metadata=_NOT_STORED)
    lists_empty: bool = field(default=False, metadata=_NOT_STORED)
    # The reference where none is named, if the rows have this group. A baseline's is kept so.
    preferred_reference: str | None = field(default=None, metadata=_NOT_STORED)

    def __post_init__(self) -> None:
        edges = self.bins
        if edges is not None and not (0 < len(edges) < MAX_GROUPS and _is_rising(edges)):
            raise InputError(
                f"{self.setting}.bins must list 1 to {MAX_GROUPS - 1} rising numbers, "
                "such as [25, 45]."
            )
        if self.probabilities and (edges or self.merge or self.unknown):
            raise InputError(f"{self.setting}: `probabilities` take no bins, merge or unknown.")
        if len(self.probabilities) > MAX_PROBABILITIES:
            raise InputError(
                f"{self.setting} has over {MAX_PROBABILITIES} probabilities. Add some up."
            )
        if edges is not None and self.merge:
            raise InputError(
                f"{self.setting}: `merge` does not apply to `bins`; leave out a bin edge."
            )

        self._check_overlap()

    def _check_overlap(self) -> None:
        ways = [self.bins, self.probabilities, self.separator is not None, self.columns]
        if self.overlaps and sum(map(bool, ways)) > 1:
            raise InputError(
                f"{self.setting}: give only one of separator, columns, bins and probabilities."
            )
        if self.separator is not None and not self.separator.strip():
            raise InputError(f'{self.setting}.separator is empty. Give a sign such as ";".')
        if len({*map(value_key, self.columns)}) < len(self.columns):
            raise InputError(f"{self.setting}.columns names one column twice.")
        if len(self.columns) > MAX_BOXES:
            raise InputError(f"{self.setting} has over {MAX_BOXES} columns.")

    @property
    def overlaps(self) -> bool:
        """Whether a person can be in several of its groups."""
        return bool(self.separator or self.columns)

    @property
    def setting(self) -> str:
        """What messages call it, such as `groups.race`."""
        return f"{self.section}.{self.name}"


def _is_rising(numbers: Sequence[float]) -> bool:
    return sorted(set(numbers)) == list(numbers)


@dataclass(frozen=True)
class Period:
    """The column of dates, and how long labels take. `setting` stands before these in messages.

    Without `by`, it is the month, or the dates' own unit where that is longer.
    """

    column: str
    by: PeriodLength | None = None
    day_first: bool | None = None
    labels_take: str | None = None
    as_of: str | None = None
    format: str | None = None
    setting: str = field(default="", compare=False, metadata=_NOT_STORED)

    def __post_init__(self) -> None:
        lengths = get_args(PeriodLength)
        if self.by not in (None, *lengths):
            raise InputError(
                f"{self.setting}by is {self.by!r}. {suggestion(str(self.by), lengths)}"
            )
        if self.labels_take is not None and not DURATION.fullmatch(self.labels_take):
            raise InputError(
                f"{self.setting}labels_take is {self.labels_take!r}. Give a number and its unit, "
                "such as 90 days or 6 months."
            )
        try:
            if self.as_of:
                date.fromisoformat(self.as_of)
        except ValueError:
            raise InputError(
                f"{self.setting}as_of is {self.as_of!r}. Write it like 2026-12-31."
            ) from None


@dataclass(frozen=True, kw_only=True)
class AuditSpec(Rules):
    """The rules, and the columns to apply them to.

    Columns go by the user's names here. The table to be counted names them by their *roles*, such
    as "label" or "group0". Controls and slices are together called *factors*.

    Without a decision column, the decision is `score >= threshold`, or a place on the `shortlist`.
    `outcomes` are further columns that are compared at equal score, as the label is.
    """

    attributes: tuple[Attribute, ...]
    controls: tuple[Attribute, ...] = ()
    slices: tuple[Attribute, ...] = ()
    label: OutcomeColumn | None = None
    decision: OutcomeColumn | None = None
    score: str | None = None
    threshold: float | None = None
    shortlist: Shortlist | None = None
    outcomes: tuple[str, ...] = ()
    weight: str | None = None
    person: str | None = None
    count: str | None = None
    period: Period | None = None
    exact_median: bool = False
    min_group_size: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.attributes:
            raise InputError("groups is empty. Name at least one attribute.")
        if self.count and self.person:
            raise InputError("A row cannot be both one `person` and a `count` of people. Drop one.")
        self._check_factors()
        self._check_outcomes()
        if self.shortlist:
            self._check_shortlist(self.shortlist)
        attributes = len(self.attributes)
        depths = range(1, min(self.intersections, attributes) + 1)
        tables = sum(comb(attributes, depth) for depth in depths)
        if tables > MAX_TABLES:
            raise InputError(
                f"{attributes} attributes and their intersections make {tables:,} tables; the "
                f"limit is {MAX_TABLES}. Name fewer groups, or lower `intersections`."
            )

    def check_probabilities(self) -> None:
        """Refuse what cannot be done for groups that are known only by probabilities."""
        others = {
            "controls": self.controls,
            "monitoring": self.period,
            "bootstrap intervals": self.intervals == "bootstrap",
        }
        for attribute in self.estimated.values():
            for what, is_given in others.items():
                if is_given:
                    raise InputError(f"{attribute.setting}.probabilities do not go with {what}.")

    def refuse_unused_settings(self) -> None:
        """Refuse those that could change nothing, whatever the task."""
        if self.threshold is not None and not self.score:
            raise InputError("threshold cuts a score, and none is given. Give one, or drop it.")
        if self.shortlist and self.threshold is not None:
            raise InputError("Give only one of `threshold`, `top` and `top_share`.")
        for attribute in (*self.attributes, *self.controls, *self.slices):
            if attribute.codes and (attribute.bins or attribute.probabilities):
                raise InputError(
                    f"{attribute.setting}: `codes` would have no effect beside `bins` or "
                    "`probabilities`. Leave it out."
                )
        check_named_groups(self.names, self.sorting_columns)

    @property
    def sorting_columns(self) -> list[str]:
        """The names of the attributes, controls and slices."""
        return [column.name for column in (*self.attributes, *self.controls, *self.slices)]

    def _check_factors(self) -> None:
        for section, most in (("controls", MAX_CONTROLS), ("slices", MAX_SLICES)):
            named = len(getattr(self, section))
            if named > most:
                raise InputError(f"{section} names {named} columns; the limit is {most}.")
        if self.slices and not self.label:
            raise InputError("slices look for high error rates, so they need a label.")
        for control in self.controls:
            if value_key(control.name) in self._group_keys():
                raise InputError(
                    f"{control.setting} is also in groups. A control is a legitimate factor, and a "
                    "protected group never is one: drop it from one of the two."
                )
        outcomes = [part.column for part in (self.label, self.decision) if part] + [self.score]
        outcome_keys = {value_key(column) for column in outcomes if column}
        for factor in self.factors.values():
            if value_key(factor.name) in outcome_keys:
                raise InputError(
                    f"{factor.setting} is the label, the decision or its score, which would "
                    "explain any result. Drop it."
                )

    def _check_outcomes(self) -> None:
        if len(self.outcomes) > MAX_OUTCOMES:
            raise InputError(f"outcomes names over {MAX_OUTCOMES} columns.")
        others = [part.column for part in (self.label, self.decision) if part] + [self.score]
        taken = self._group_keys() | {value_key(column) for column in others if column}
        for outcome in self.outcomes:
            if value_key(outcome) in taken:
                raise InputError(
                    f"outcomes names {outcome!r}, which is named twice, or is the label, a group "
                    "or the model's own answer. Drop it."
                )
            taken.add(value_key(outcome))

    def _check_shortlist(self, shortlist: Shortlist) -> None:
        if not self.score or self.decision:
            raise InputError("`top` and `top_share` select by a score, and take no decisions.")
        if self.period:
            raise InputError(
                "Monitoring follows decisions that were made, so it takes no `top` or "
                "`top_share`. Give the column of decisions, or a threshold."
            )
        if shortlist.within and self.count:
            raise InputError("`within` ranks single cases, so it does not go with `count`.")
        if shortlist.within and (self.estimated or self.intervals == "bootstrap"):
            raise InputError("`within` goes with neither `probabilities` nor bootstrap intervals.")
        for column in shortlist.within:
            if value_key(column) in self._group_keys():
                raise InputError(f"within names {column!r}, so no list would hold two groups.")

    def _group_keys(self) -> set[str]:
        return {value_key(name) for name in self.group_columns}

    @property
    def group_columns(self) -> list[str]:
        """The names of the attributes, and of all columns that tell a person's group."""
        names = [attribute.name for attribute in self.attributes]
        return [*names, *self.probabilities.values(), *self.boxes.values()]

    @property
    def groups(self) -> dict[str, Attribute]:
        """The attributes whose groups are recorded, by their roles."""
        attributes = _by_role("group", self.attributes)
        return {role: own for role, own in attributes.items() if not own.probabilities}

    @property
    def estimated(self) -> dict[str, Attribute]:
        """The attributes whose groups are known only by probabilities, by their roles."""
        attributes = _by_role("group", self.attributes)
        return {role: own for role, own in attributes.items() if own.probabilities}

    @property
    def crossings(self) -> list[tuple[str, ...]]:
        """The roles of each recorded attribute, and then of each intersection."""
        roles = list(self.groups)
        depths = range(1, min(self.intersections, len(roles)) + 1)
        return [by for depth in depths for by in combinations(roles, depth)]

    @property
    def probabilities(self) -> dict[str, str]:
        """The columns of the estimated attributes, by their roles."""
        return {
            f"{role}_{place}": column
            for role, attribute in self.estimated.items()
            for place, column in enumerate(attribute.probabilities.values())
        }

    @property
    def boxes(self) -> dict[str, str]:
        """The columns of the attributes that have one for each group, by their roles."""
        return {
            f"{role}_{place}": column
            for role, attribute in self.groups.items()
            for place, column in enumerate(attribute.columns)
        }

    @property
    def overlapping(self) -> list[str]:
        """The roles of the attributes in which a person can have several groups."""
        return [role for role, attribute in self.groups.items() if attribute.overlaps]

    @property
    def list_roles(self) -> dict[str, str]:
        """The columns that name a shortlist's lists."""
        return _by_role("list", self.shortlist.within if self.shortlist else ())

    @property
    def outcome_roles(self) -> dict[str, str]:
        return _by_role("further", self.outcomes)

    @property
    def plain_columns(self) -> dict[str, str]:
        """The columns that go by nothing but their names, by their roles."""
        return self.probabilities | self.boxes | self.list_roles | self.outcome_roles

    @property
    def control_roles(self) -> dict[str, Attribute]:
        return _by_role("control", self.controls)

    @property
    def slice_roles(self) -> dict[str, Attribute]:
        """Without those that are groups, which are searched anyway."""
        slices = _by_role("slice", self.slices)
        groups = self._group_keys()
        return {role: own for role, own in slices.items() if value_key(own.name) not in groups}

    @property
    def factors(self) -> dict[str, Attribute]:
        """The columns that explain, and are no protected groups."""
        return self.control_roles | self.slice_roles

    @property
    def keys(self) -> dict[str, Attribute]:
        """Every column that sorts the rows, by its role."""
        return self.groups | self.factors

    def with_keys(self, keys: Mapping[str, Attribute]) -> Self:
        """With other attributes in these roles."""

        def replaced(prefix: str, columns: Sequence[Attribute]) -> tuple[Attribute, ...]:
            return tuple(keys.get(role, old) for role, old in _by_role(prefix, columns).items())

        return replace(
            self,
            attributes=replaced("group", self.attributes),
            controls=replaced("control", self.controls),
            slices=replaced("slice", self.slices),
        )

    @property
    def decision_coding(self) -> OutcomeColumn:
        """That of the decision column, or of the 0 and 1 that cutting the score gives."""
        return self.decision or OutcomeColumn("score", advice=Advice("score"))

    def unexplained(self) -> Self:
        """Without controls, slices and further outcomes."""
        return replace(self, controls=(), slices=(), outcomes=())

    def roles_of(self, attributes: Sequence[str]) -> tuple[str, ...]:
        roles = {attribute.name: role for role, attribute in self.groups.items()}
        return tuple(roles[name] for name in attributes)

    @property
    def roles(self) -> list[str]:
        """Those of all columns that the audit reads, once `boxes` have been made one column."""
        others = ("label", "decision", "score", "weight", "person", "count", "period")
        plain = [role for role in self.plain_columns if role not in self.boxes]
        return [*self.keys, *plain, *(role for role in others if getattr(self, role))]


def _by_role(prefix: str, columns: Sequence[_Column]) -> dict[str, _Column]:
    return {f"{prefix}{place}": column for place, column in enumerate(columns)}
