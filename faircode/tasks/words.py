"""What sentences and the report say differently for each task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from faircode.findings import Finding
from faircode.inference.averages import Sides
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks.layout import Layout


class Subject:
    """What a sentence is about: one finding, with its two groups and its evidence.

    `rules` are those of the finding's class, if it has one. `name` gives a group's name as it is
    to be printed.
    """

    def __init__(self, finding: Finding, rules: Rules, name: Callable[[str], str]) -> None:
        self.finding = finding
        self.rules = rules
        self.name = name
        self.group = name(finding.group or "")
        self.reference = name(finding.reference or "")

    def __getitem__(self, key: str) -> Any:
        """A piece of the evidence, or None."""
        return (self.finding.evidence or {}).get(key)

    def pair(self, measure: Measure) -> Sides:
        """The measure in the group and in its reference."""
        sides = self.finding.sides(measure)
        assert sides, "each kind of finding holds the measures that its sentences need"
        return sides


class Words(ABC):
    layout: ClassVar[Layout]
    score_is_called: ClassVar[str] = "score"
    # What to check where a model does worse than chance.
    if_inverted: ClassVar[str]
    # Completes "The data has no labels, so ... could not be checked".
    needing_labels: ClassVar[str]
    # Completes "None of the rows has a label, so ...".
    without_labels: ClassVar[str]

    def decisions(self, rules: Rules) -> tuple[str, str]:
        """What a positive decision does to a person, and what a negative one does."""
        return rules.decisions or ("given the class", "not given the class")

    @abstractmethod
    def befell(self, measure: str, rules: Rules) -> str:
        """What a harm on the measure of this name did to a person."""

    @abstractmethod
    def caption(self, measure: Measure, rules: Rules) -> str:
        """A few words that explain a measure in a picture, if it needs any."""

    @abstractmethod
    def basis(self, measure: Measure, rules: Rules) -> str:
        """What the figures of a harm on this measure are, and whom they are taken over."""

    @abstractmethod
    def terms(self, rules: Rules) -> dict[str, str]:
        """What each measure and metric means, by the title under which a reader meets it."""

    def label(self, column: str, rules: Rules) -> str:
        """A sentence on what the label records."""
        return f"Column {column}: {rules.meaning}." if rules.meaning else f"Column {column}."

    @abstractmethod
    def what_is_good(self, rules: Rules) -> str:
        """A sentence on what the model gives a person, and what of it is good for them."""

    @abstractmethod
    def gap(self, about: Subject, measure: Measure) -> str:
        """A sentence with both groups' values of a measure, and the gap between them."""

    @abstractmethod
    def flagged_gap(self, about: Subject, metric: Metric) -> list[str]:
        """The sentences that show a gap on this metric."""

    @abstractmethod
    def errors_differ(self, about: Subject) -> str:
        """Completes "Accuracy is similar, but ..."."""

    @abstractmethod
    def hidden_errors(self, about: Subject) -> list[str]:
        """The sentences that show which errors differ between groups that look alike."""

    @abstractmethod
    def unknown_rows(self, about: Subject) -> str:
        """A sentence on what the model gave the rows of unknown group."""

    @abstractmethod
    def constant_model(self, about: Subject) -> str:
        """Says that the model gives all rows the same, or nearly."""

    @abstractmethod
    def against_labels(self, about: Subject) -> str:
        """The end of a sentence on how the model follows the labels."""
