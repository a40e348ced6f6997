"""What every kind of model must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeVar

from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.measures.metrics import METRICS, Metric
from faircode.measures.rates import Rate, Unit
from faircode.spec import Rules

AnyRules = TypeVar("AnyRules", bound=Rules)


class Task(ABC):
    # The units of the rates that its metrics compare.
    units: ClassVar[tuple[Unit, ...]]
    # The warning is given where groups look alike on `similar`, and differ on `hidden_errors`.
    similar: ClassVar[Rate]
    hidden_errors: ClassVar[Metric]
    # The rules that it has no use for, each with the reason.
    unused_rules: ClassVar[Mapping[str, str]] = {}
    # What to check where a model does worse than chance.
    if_inverted: ClassVar[str]

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in METRICS.values() if metric.rates[0].unit in self.units]

    @abstractmethod
    def rates(self, of_class: str | None) -> tuple[Rate, ...]:
        """Those that are reported for each group, overall or for one of several classes."""

    @abstractmethod
    def harmful_rates(self, rules: Rules) -> list[Rate]:
        """Those on which a group can be said to be worse off."""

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
