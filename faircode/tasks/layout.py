"""Which measures a task's tables and charts show, and which sections its report has.

A measure or metric that is named nowhere here is still shown: it joins the tables of its kind.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from faircode.counts import AttributeCounts, Counts
from faircode.measures.base import Measure

Column = tuple[Measure, str | None]  # a measure, and its class if it is that of one
Section = tuple[str, str]  # the name of a template, and its heading


class Layout(ABC):
    # The measures of each table in the report, by the name that its template asks for.
    tables: ClassVar[Mapping[str, tuple[Measure, ...]]]
    # The measures that are judged for a group as a whole, and not in its detailed tables.
    undivided: ClassVar[tuple[Measure, ...]] = ()
    # The measures that `plot()` draws for each group.
    plotted: ClassVar[tuple[Measure, ...]]
    # How a group's `pictures` in the counts are drawn.
    group_picture: ClassVar[Literal["confusion", "spread", "none"]] = "none"
    # By name: the metrics that are followed from audit to audit.
    history: ClassVar[tuple[str, ...]]
    # By name: without a finding, page one shows the groups furthest apart on the first of these
    # metrics that the data has.
    headline: ClassVar[tuple[str, ...]]

    def detailed(self, counts: Counts) -> Sequence[AttributeCounts]:
        """The counts of which the report gives full tables."""
        return counts.attributes

    @abstractmethod
    def sections(self, *, labelled: bool) -> list[Section]:
        """The report's sections of figures by group."""

    @abstractmethod
    def overview(self, counts: Counts) -> list[Column]:
        """The columns of the short table in a notebook and on a run's page."""

    @abstractmethod
    def pictured(
        self, subject: Measure | None, *, labelled: bool, one_decision_labelled: bool
    ) -> list[Measure]:
        """The measures in the picture on page one, whose finding is about `subject`."""
