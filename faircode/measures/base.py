"""What every measure must say about itself: its estimate, its interval and its test."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

from numpy.random import Generator

from faircode.counts import Counts
from faircode.group_counts import WITH_A_LABEL, GroupCounts
from faircode.inference.averages import Average, Sides
from faircode.inference.bootstrap import BootstrapIntervals
from faircode.inference.draws import Draws
from faircode.inference.intervals import Interval, ScoreIntervals
from faircode.measures.units import Unit
from faircode.values import Codes, Floats

Intervals = ScoreIntervals | BootstrapIntervals
Side = Literal["higher", "lower"]


@dataclass(frozen=True)
class Undefined:
    """Why a measure has no value. It is false, so `if estimate:` asks whether there is one."""

    measure: "Measure"
    reason: str
    sides: Sides | None = None  # where only their ratio is undefined

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True)
class Chances:
    """For each of many pairs of groups: the logarithm of its p-value lies between two bounds.

    Sorting by `order` puts the pairs with the strongest evidence first.
    """

    log_least: Floats
    log_most: Floats
    order: Floats


@dataclass(frozen=True, kw_only=True)
class Measure(ABC):
    """One figure of a group, such as its false positive rate or its mean error.

    Its *cases* are the group's rows in the cells `out_of`, and `among` says in words who they are.
    """

    name: str
    out_of: tuple[str, ...]
    among: str

    unit: ClassVar[Unit]
    # The lowest and the highest gap that two groups can have.
    gap_range: ClassVar[Interval]
    # Whether it averages the rows, so that it can be taken stratum by stratum.
    is_average: ClassVar[bool] = True
    # Whether an estimate carries a standard error. A share's follows from its value and its size.
    carries_error: ClassVar[bool] = False
    # Whether each end of its interval keeps its own level. A skewed mean's does not.
    has_sound_ends: ClassVar[bool] = False
    # Whether a gap in it tells how many people bear it.
    counts_people: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @cached_property
    def needs_labels(self) -> bool:
        return set(self.out_of) <= set(WITH_A_LABEL)

    def applies_to(self, counts: Counts) -> bool:
        """Whether data such as these can have it at all."""
        return bool(counts.overall.labelled) or not self.needs_labels

    @property
    @abstractmethod
    def indicators(self) -> Floats:
        """Two rows, by position in CELLS: 1 where it is an event, and 1 where it is a case."""

    def cases(self, counts: GroupCounts) -> int:
        return counts.count(self.out_of)

    def numerator(self, counts: GroupCounts) -> int | None:
        """The cases that it counts, if it is a share of them."""
        return None

    @abstractmethod
    def estimate(self, counts: GroupCounts) -> Average | Undefined:
        """Its value in a group, or the reason for none. Nothing else decides that."""

    def interval(self, estimate: Average, method: Intervals) -> Interval:
        return method.rate(estimate)

    @property
    @abstractmethod
    def test(self) -> Hashable:
        """Equal for measures that one test serves, such as a rate and its complement."""

    @abstractmethod
    def p_value(self, sides: Sides) -> float:
        """The chance of so large a gap between two groups that do not differ."""

    @abstractmethod
    def chances(
        self, estimates: Sequence[Average | Undefined], first: Codes, second: Codes, alpha: float
    ) -> Chances:
        """Quick bounds on the p-values of many pairs: group `first[i]` against `second[i]`.

        They need be close only for a p-value that is near `alpha`.
        """

    @abstractmethod
    def draw(self, truth: Average, sizes: Floats, random: Generator) -> Draws:
        """Random estimates from samples of these effective sizes, if `truth` held for all."""

    @abstractmethod
    def people_affected(self, worse: Average, better: Average) -> int:
        """How many of the worse group's cases bear its gap to the better one."""

    @abstractmethod
    def harm_weight(self, people: int, sides: Sides | None) -> float:
        """The size by which harms are ranked."""

    def times_as_large(self, value: float, other: float) -> float | None:
        """One value over another, where such a ratio means something."""
        return None

    def unseen(self, counts: GroupCounts) -> set[str]:
        """The cells of its cases that labels never reach."""
        if not self.needs_labels:
            return set()
        return counts.never_labelled & set(self.out_of)

    def is_forced(self, counts: GroupCounts) -> bool:
        """Whether it is 0 or 1 by construction, as TPR is with labels for approved cases only."""
        return False

    def at_extreme(self, *, highest: bool) -> "Measure | None":
        """As it would be if each missing label were the one that raises it most, or lowers it.

        It is None where a missing label could take it anywhere.
        """
        return None
