"""Which columns of a table to count, and how to read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

from faircode.errors import InputError

MAX_GROUPS = 1_000
MAX_TABLES = 500


@dataclass(frozen=True)
class Binary:
    """A yes-or-no column. The fields other than the values say how messages refer to it."""

    column: str
    name: str
    positive: Any = None
    negative: Any = None
    unknown: Any = None
    setting: str = ""  # what stands before `positive` and `negative` where the user writes them
    otherwise: str = "drop its rows"  # the way out for a value that is neither
    if_numbers: str = ""


@dataclass(frozen=True)
class Attribute:
    """A column of groups. `levels` are listed even where they have no rows."""

    column: str
    name: str
    reference: Any = None
    bins: Sequence[float] | None = None
    merge: Mapping[Any, Any] | None = None
    unknown: Any = None
    levels: Sequence[str] = ()
    ordered: bool = False
    max_numbers: int | None = None

    def __post_init__(self) -> None:
        edges = self.bins
        if edges is not None and not (0 < len(edges) < MAX_GROUPS and sorted({*edges}) == [*edges]):
            raise InputError(
                f"groups.{self.name}.bins must list 1 to {MAX_GROUPS - 1} rising numbers, "
                "such as [25, 45]."
            )
        if edges is not None and self.merge:
            raise InputError(
                f"groups.{self.name}: `merge` does not apply to `bins`; leave out a bin edge."
            )


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Without a decision column, the decision is `score >= threshold`."""

    attributes: tuple[Attribute, ...]
    label: Binary | None = None
    decision: Binary | None = None
    score: str | None = None
    threshold: float | None = None
    weight: str | None = None
    person: str | None = None
    count: str | None = None
    intersections: int = 2
    exact_scores: bool = False

    def __post_init__(self) -> None:
        attributes = len(self.attributes)
        if not attributes:
            raise InputError("groups is empty. Name at least one attribute.")
        if self.count and self.person:
            raise InputError("A row cannot be both one `person` and a `count` of people. Drop one.")
        if self.intersections < 1:
            raise InputError("intersections must be 1 for none, 2 for pairs, or more.")
        depths = range(1, min(self.intersections, attributes) + 1)
        if (tables := sum(comb(attributes, depth) for depth in depths)) > MAX_TABLES:
            raise InputError(
                f"{attributes} attributes and their intersections make {tables:,} tables; the "
                f"limit is {MAX_TABLES}. Name fewer groups, or lower `intersections`."
            )

    @property
    def columns(self) -> list[str]:
        coded = [part.column for part in (*self.attributes, self.label, self.decision) if part]
        named = (*coded, self.score, self.weight, self.person, self.count)
        return [column for column in dict.fromkeys(named) if column]
