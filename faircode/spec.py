"""What to audit, and by which rules. A config, a library call and a script all build this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import combinations
from math import comb
from typing import Any, Literal, Self, get_args

from faircode.errors import InputError, suggestion
from faircode.values import as_list, value_key

MAX_GROUPS = 1_000
MAX_TABLES = 500
MAX_CLASSES, MAX_PROBABILITIES = 50, 20
DEVIATIONS = 0.2  # the default tolerance of a regression
MAX_NUMBERS = 20  # a column with more different ones is a measure, not a set of categories
MAX_CONTROLS, MAX_SLICES = 6, 100
MAX_STRATA = 100_000
MAX_PERIODS, MAX_PERIOD_CELLS = 5_000, 200_000
TaskName = Literal["binary", "multiclass", "regression"]
Favourable = Literal["positive", "negative", "higher", "lower"]
PeriodLength = Literal["day", "week", "month", "quarter", "year"]
DURATION = re.compile(r"(?i)(\d{1,4}) *(day|week|month|year)s?")
IntervalMethod = Literal["score", "bootstrap"]
TWO_TOLERANCES = (
    "`tolerance` is in the outcome's units and `deviations` in standard deviations. Give only one."
)
_NOT_STORED = {"exclude": True}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How gaps are measured, judged and worded. Without `favourable`, the words take no side.

    Of several classes, those in `favoured` are good for a person, or they stand in `order`, best
    first. A regression's tolerances are in the outcome's
    units, and where `deviations` is set they follow from the counts.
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
class Binary:
    column: str
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()
    unknown: Sequence[str] = ()
    advice: Advice = field(default=Advice(), compare=False, metadata=_NOT_STORED)


@dataclass(frozen=True)
class Attribute:
    """A column that sorts rows into groups, strata or slices, as its `section` says.

    With `codes`, its numbers name categories. With `lists_empty`, the groups in `order` are
    listed even where they have no rows.
    """

    name: str
    reference: str | None = None
    bins: Sequence[float] | None = None
    merge: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unknown: Sequence[str] = ()
    codes: bool = False
    section: str = "groups"
    probabilities: Mapping[str, str] = field(default_factory=dict)  # each group's column
    max_numbers: int | None = field(default=None, metadata=_NOT_STORED)
    order: Sequence[str] = field(default=(), metadata=_NOT_STORED)
    lists_empty: bool = field(default=False, metadata=_NOT_STORED)

    def __post_init__(self) -> None:
        edges = self.bins
        if edges is not None and not (0 < len(edges) < MAX_GROUPS and sorted({*edges}) == [*edges]):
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

    @property
    def setting(self) -> str:
        return f"{self.section}.{self.name}"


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
        if self.by not in (None, *(lengths := get_args(PeriodLength))):
            raise InputError(
                f"{self.setting}by is {self.by!r}. {suggestion(str(self.by), lengths)}"
            )
        if self.labels_take is not None and not DURATION.fullmatch(self.labels_take):
            raise InputError(
                f"{self.setting}labels_take is {self.labels_take!r}. Give a number and its unit, "
                "such as 90 days or 6 months."
            )
        try:
            date.fromisoformat(self.as_of or "2000-01-01")
        except ValueError:
            raise InputError(
                f"{self.setting}as_of is {self.as_of!r}. Write it like 2026-12-31."
            ) from None


@dataclass(frozen=True, kw_only=True)
class AuditSpec(Rules):
    """Columns go by the user's names here. The table to be counted names them by their `roles`.

    Without a decision column, the decision is `score >= threshold`.
    """

    attributes: tuple[Attribute, ...]
    controls: tuple[Attribute, ...] = ()
    slices: tuple[Attribute, ...] = ()
    label: Binary | None = None
    decision: Binary | None = None
    score: str | None = None
    threshold: float | None = None
    weight: str | None = None
    person: str | None = None
    count: str | None = None
    period: Period | None = None
    exact_median: bool = False
    min_group_size: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (attributes := len(self.attributes)):
            raise InputError("groups is empty. Name at least one attribute.")
        if self.count and self.person:
            raise InputError("A row cannot be both one `person` and a `count` of people. Drop one.")
        self._check_factors()
        depths = range(1, min(self.intersections, attributes) + 1)
        if (tables := sum(comb(attributes, depth) for depth in depths)) > MAX_TABLES:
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
        for attribute in (*self.attributes, *self.controls, *self.slices):
            if attribute.codes and (attribute.bins or attribute.probabilities):
                raise InputError(
                    f"{attribute.setting}: `codes` would have no effect beside `bins` or "
                    "`probabilities`. Leave it out."
                )

    def _check_factors(self) -> None:
        for section, most in (("controls", MAX_CONTROLS), ("slices", MAX_SLICES)):
            if (named := len(getattr(self, section))) > most:
                raise InputError(f"{section} names {named} columns; the limit is {most}.")
        if self.slices and not self.label:
            raise InputError("slices look for high error rates, so they need a label.")
        groups = {value_key(attribute.name) for attribute in self.attributes}
        for control in (c for c in self.controls if value_key(c.name) in groups):
            raise InputError(
                f"{control.setting} is also in groups. A control is a legitimate factor, and a "
                "protected group never is one: drop it from one of the two."
            )
        outcomes = [part.column for part in (self.label, self.decision) if part] + [self.score]
        for factor in self.factors.values():
            if value_key(factor.name) in map(value_key, filter(None, outcomes)):
                raise InputError(
                    f"{factor.setting} is the label, the decision or its score, which would "
                    "explain any result. Drop it."
                )

    @property
    def groups(self) -> dict[str, Attribute]:
        """The recorded attributes by their roles."""
        return {f"group{n}": a for n, a in enumerate(self.attributes) if not a.probabilities}

    @property
    def crossings(self) -> list[tuple[str, ...]]:
        """The roles of each recorded attribute, and then of each intersection."""
        depths = range(1, min(self.intersections, len(groups := self.groups)) + 1)
        return [by for depth in depths for by in combinations(groups, depth)]

    @property
    def estimated(self) -> dict[str, Attribute]:
        return {f"group{n}": a for n, a in enumerate(self.attributes) if a.probabilities}

    @property
    def probabilities(self) -> dict[str, str]:
        """The columns of the estimated attributes, by their roles."""
        return {
            f"{role}_{place}": column
            for role, attribute in self.estimated.items()
            for place, column in enumerate(attribute.probabilities.values())
        }

    @property
    def control_roles(self) -> dict[str, Attribute]:
        return {f"control{index}": control for index, control in enumerate(self.controls)}

    @property
    def slice_roles(self) -> dict[str, Attribute]:
        """Without those that are groups, which are searched anyway."""
        groups = {value_key(attribute.name) for attribute in self.attributes}
        return {
            f"slice{n}": s for n, s in enumerate(self.slices) if value_key(s.name) not in groups
        }

    @property
    def factors(self) -> dict[str, Attribute]:
        """The columns that explain, and are no protected groups."""
        return self.control_roles | self.slice_roles

    @property
    def keys(self) -> dict[str, Attribute]:
        return self.groups | self.factors

    def with_keys(self, keys: Mapping[str, Attribute]) -> Self:
        """With other attributes in these roles."""
        sections = {"attributes": "group", "controls": "control", "slices": "slice"}
        changed: dict[str, Any] = {
            section: tuple(keys.get(f"{role}{n}", a) for n, a in enumerate(getattr(self, section)))
            for section, role in sections.items()
        }
        return replace(self, **changed)

    @property
    def decision_coding(self) -> Binary:
        """That of the decision column, or of the 0 and 1 that cutting the score gives."""
        return self.decision or Binary("score", advice=Advice("score"))

    def unexplained(self) -> Self:
        return replace(self, controls=(), slices=())

    def roles_of(self, attributes: Sequence[str]) -> tuple[str, ...]:
        roles = {attribute.name: role for role, attribute in self.groups.items()}
        return tuple(roles[name] for name in attributes)

    @property
    def roles(self) -> list[str]:
        others = ("label", "decision", "score", "weight", "person", "count", "period")
        return [*self.keys, *self.probabilities, *(role for role in others if getattr(self, role))]
