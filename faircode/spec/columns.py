"""How each column of an audit is read: outcomes, groups and dates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, get_args

from faircode.errors import InputError, suggestion
from faircode.spec.limits import (
    MAX_BOXES,
    MAX_GROUPS,
    MAX_PROBABILITIES,
)
from faircode.spec.rules import NOT_STORED
from faircode.values import value_key

PeriodLength = Literal["day", "week", "month", "quarter", "year"]
DURATION = re.compile(r"(?i)(\d{1,4}) *(day|week|month|year)s?")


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
    advice: Advice = field(default=Advice(), compare=False, metadata=NOT_STORED)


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
    max_numbers: int | None = field(default=None, metadata=NOT_STORED)
    order: Sequence[str] = field(default=(), metadata=NOT_STORED)
    lists_empty: bool = field(default=False, metadata=NOT_STORED)
    # The reference where none is named, if the rows have this group. A baseline's is kept so.
    preferred_reference: str | None = field(default=None, metadata=NOT_STORED)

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
    setting: str = field(default="", compare=False, metadata=NOT_STORED)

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
