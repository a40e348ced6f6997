"""What every kind of model must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

from faircode.count_table import BIN
from faircode.counting.task_rows import TaskRows
from faircode.counts import Counts, GroupKey
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.group_counts import WITH_A_LABEL, GroupCounts
from faircode.measures.base import Measure, Side
from faircode.measures.metrics import Metric
from faircode.spec import AuditSpec, Favourable, Rules, TaskName
from faircode.tasks.words import Words
from faircode.values import Floats, spellings

AnyRules = TypeVar("AnyRules", bound=Rules)
Option = Literal[
    "yes_or_no",  # Naming a positive and a negative value, their counts, or words for them.
    "classes",  # A list of favourable classes, or their order.
    "probabilities",  # Groups that are known only by probabilities.
    "bootstrap",
    "mitigation",
    "grid",  # Training several candidates.
    "pairing",  # Comparing two versions' decisions row by row.
    "local_law_144",
]


@dataclass(frozen=True)
class Burden:
    """A measure on which a group can be worse off, and the way in which it runs.

    Its *badness* is the distance from `origin`, on the side that is worse for the person. Where
    the origin `is_ideal`, as a mean error of 0 is, a group near it is not harmed.
    """

    measure: Measure
    worse: Side
    origin: float = 0
    is_ideal: bool = False
    # Whether a harm is told by the share of the other cases, such as those who were not selected.
    counts_the_rest: bool = False

    def badness(self, values: Floats) -> Floats:
        return values - self.origin if self.worse == "higher" else self.origin - values


class Task(ABC):
    """A kind of model. Code outside this folder asks it, and never asks which one it is."""

    name: ClassVar[TaskName]
    rows: ClassVar[TaskRows]
    words: ClassVar[Words]
    metrics: ClassVar[tuple[Metric, ...]]
    # The names of the analyses that it supports.
    analyses: ClassVar[tuple[str, ...]]
    # What else it can be asked for.
    options: ClassVar[tuple[Option, ...]]
    # What `favourable` may be.
    favourable_sides: ClassVar[tuple[Favourable, ...]]
    # What the model gives a group, which shows without any label.
    output: ClassVar[Measure]
    # The same of the labels, which shows without any model.
    labels: ClassVar[Measure]
    # The warning is given where groups look alike on `similar`, and differ on `hidden_errors`.
    similar: ClassVar[Measure]
    hidden_errors: ClassVar[Metric]
    # Whether the model is the better for a higher value of `similar`.
    is_higher_better: ClassVar[bool]
    # Each is a measure of recall on which groups can look alike, and the gap that this can hide.
    hidden_by_recall: ClassVar[tuple[tuple[Measure, Metric], ...]] = ()
    # For each decision, the share of its rows that has a label.
    labelled_by_decision: ClassVar[tuple[Measure, ...]] = ()
    # For each label that its counts tell apart, the cells of the rows that have it.
    cells_by_label: ClassVar[tuple[tuple[str, ...], ...]] = (WITH_A_LABEL,)
    # The figures from which a user can plan an audit that has no rows yet.
    expected_figures: ClassVar[tuple[str, ...]]
    # The rules that it has no use for, each with the reason.
    unused_rules: ClassVar[Mapping[str, str]] = {"unit": "only a regression has amounts"}

    @property
    def primary_metrics(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.is_primary]

    def supports(self, feature: str) -> bool:
        """`feature` names an analysis or an `Option`."""
        return feature in self.analyses or feature in self.options

    def refuse_unless(self, feature: str, what: str) -> None:
        """`what` is the user's name for something that was given, and needs this feature."""
        if not self.supports(feature):
            raise InputError(f"task: {self.name} does not take {what}.")

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of `Rules`, from the rules that a user gave and the task's own defaults."""
        rules = dict(given)
        if not isinstance(rules.get("favourable"), str | None):
            rules["favoured"] = spellings(rules.pop("favourable"))
        return rules

    def check_rules(self, rules: Rules) -> None:
        """Refuse a rule whose value makes no sense for this task."""
        sides = self.favourable_sides
        rules.require("favourable", rules.favourable in (*sides, None), " or ".join(sides))
        self._check_tolerances(rules)

    @abstractmethod
    def _check_tolerances(self, rules: Rules) -> None: ...

    def check(self, spec: AuditSpec) -> None:
        """Refuse whatever the spec asks for that this task cannot do."""
        self.check_rules(spec)
        for feature, what in _features_asked_for(spec):
            self.refuse_unless(feature, what)
        if (spec.favoured or spec.order) and not self.supports("classes"):
            raise InputError("A list of favourable classes, or an order, needs task: multiclass.")
        spec.check_probabilities()

    def check_request(self, spec: AuditSpec) -> None:
        """Refuse what this task cannot do, and any setting that could change nothing.

        This is for what a user asks for now. The spec of a stored audit must open as it is.
        """
        self.check_new_rules(spec)
        ratios = [metric for metric in self.metrics if metric.limit == "min_ratio"]
        ratios_need_labels = all(metric.needs_labels for metric in ratios)
        if spec.min_ratio != Rules.min_ratio and ratios_need_labels and not spec.label:
            raise InputError("min_ratio would have no effect without a label. Leave it out.")
        if spec.outcomes and spec.decision and not self.ranks_rows(spec):
            raise InputError("outcomes are compared at equal score, so they need a score.")
        spec.refuse_unused_settings()

    def check_new_rules(self, rules: Rules, beside: Rules | None = None) -> None:
        """Refuse a rule that makes no sense, or that is set and could change nothing.

        A rule counts as set where it is neither its default nor that of `beside`.
        """
        if isinstance(rules, AuditSpec):
            self.check(rules)
        else:
            self.check_rules(rules)
        unused = dict(self.unused_rules)
        if rules.intervals != "bootstrap":
            unused["resamples"] = "only `intervals: bootstrap` draws any"
        for name, reason in unused.items():
            if getattr(rules, name) not in (getattr(Rules, name), getattr(beside, name, None)):
                raise InputError(f"{name} would have no effect, as {reason}. Leave it out.")

    def ranks_rows(self, spec: AuditSpec) -> bool:
        """Whether each row has a score, or a predicted amount in its place."""
        return bool(spec.score) or BIN in self.rows.extra_keys

    def can_pair(self, spec: AuditSpec) -> bool:
        """Whether a bit for each row tells how two versions' decisions move together."""
        # Ranking within lists changes the rows' order, and pairing knows one group for each row.
        is_plain = not (spec.count or spec.estimated or spec.list_roles or spec.overlapping)
        return self.supports("pairing") and is_plain

    def rules_for(self, rules: Rules, of_class: str | None) -> Rules:
        """The rules by which a table is judged: that of one class, or with None any other."""
        return rules

    @abstractmethod
    def measures(self, of_class: str | None) -> tuple[Measure, ...]:
        """Those that are reported for each group, overall or for one of several classes."""

    @abstractmethod
    def burdens(self, rules: Rules) -> list[Burden]:
        """The measures on which a group can be said to be worse off."""

    def worse_side(self, measure: Measure, rules: Rules) -> Side | None:
        """The side of its reference on which a group is at a disadvantage. None is either side."""
        sides = {burden.measure: burden.worse for burden in self.burdens(rules)}
        return sides.get(measure)

    def parts_of(self, metric: Metric) -> list[Metric]:
        """A metric for each of its measures."""
        if not metric.is_compound:
            return [metric]
        return [part for part in self.metrics if part.part_of is metric]

    @abstractmethod
    def output_at_equal_errors(self, labels: float, overall: GroupCounts) -> float | None:
        """The `output` of a group with this value of `labels`, if it erred as all rows do."""

    @abstractmethod
    def expected_counts(self, figures: Mapping[str, Any], rules: Rules, rows: int) -> Counts:
        """Those of so many rows, without any attribute, that have these `expected_figures`."""

    @abstractmethod
    def share_tolerance(self, rules: Rules) -> float:
        """How far apart two shares of rows may be, such as those that have a label."""

    def judged_classes(self, counts: Counts) -> list[str | None]:
        """The classes whose gaps are judged. None stands for an outcome that is judged whole."""
        return [None]

    def tolerated_difference(self, measure: Measure, rules: Rules) -> float:
        """How far apart two groups' values of this measure may be."""
        for metric in self.metrics:
            if metric.measure.test == measure.test and not metric.is_ratio:
                return metric.band(rules)[1]
        return 1 - rules.min_ratio

    def completed(self, rules: AnyRules, counts: Counts) -> AnyRules:
        """With the rules that follow from the counts."""
        return rules

    @abstractmethod
    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        """What shows the model to be broken, on all rows or on one group's."""

    def weak_model(self, counts: Counts, rules: Rules) -> Iterator[Finding]:
        """The faults of the whole model or, where it has none, each group in which it is useless.

        A model that does nothing, or tosses a coin, treats all groups alike. So these stand in
        the way of a pass, whatever the gaps.
        """
        if overall := list(self.faults(counts, rules, None)):
            yield from overall
            return
        for attribute in counts.single:
            if len(attribute.compared) < 2 or attribute.information:
                continue
            for group in attribute.compared:
                if fault := next(self.faults(counts, rules, (attribute.name, group)), None):
                    yield Finding(
                        code="useless_for_group",
                        attribute=attribute.name,
                        group=group,
                        of_class=fault.of_class,
                        evidence=fault.evidence,
                    )


def _features_asked_for(spec: AuditSpec) -> Iterator[tuple[str, str]]:
    """Each feature that not every task has, with the user's name for what needs it."""
    if spec.slices:
        yield "slices", "slices"
    if spec.period:
        yield "periods", "monitoring"
    if spec.shortlist:
        yield "shortlist", "top or top_share"
    if spec.score or spec.threshold is not None:
        yield "scores", "a score or threshold"
    if spec.outcomes:
        yield "at_equal_score", "outcomes"
    if any(
        column and (column.positive or column.negative) for column in (spec.label, spec.decision)
    ):
        yield "yes_or_no", "positive or negative values"
    if spec.decisions:
        yield "yes_or_no", "words for two decisions"
    if spec.controls:
        yield "controls", "controls"
    if spec.estimated:
        yield "probabilities", "group probabilities"
    if spec.intervals == "bootstrap":
        yield "bootstrap", "bootstrap intervals"
