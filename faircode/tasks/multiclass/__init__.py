"""One of several classes. Each is audited against the rest, as a yes-or-no decision."""

from collections.abc import Iterator
from dataclasses import replace

from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.measures.rates import ACCURACY, RATES
from faircode.spec import Rules
from faircode.tasks.base import AnyRules, Burden
from faircode.tasks.binary import BinaryTask
from faircode.tasks.multiclass.faults import class_faults
from faircode.tasks.multiclass.words import MULTICLASS_WORDS
from faircode.values import binary_key


class MulticlassTask(BinaryTask):
    analyses = ("gaps", "labels")
    words = MULTICLASS_WORDS

    def measures(self, of_class: str | None) -> tuple[Measure, ...]:
        """Accuracy is that over all classes, so no single class has one."""
        if of_class is None:
            return (ACCURACY,)
        return tuple(rate for rate in RATES if rate is not ACCURACY)

    def burdens(self, rules: Rules) -> list[Burden]:
        if len(rules.order) > 2 and binary_key(rules.of_class) == binary_key(rules.order[-1]):
            return []  # the last cut tells of the same people
        return super().burdens(rules)

    def completed(self, rules: AnyRules, counts: Counts) -> AnyRules:
        return replace(rules, classes=counts.classes)

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return class_faults(counts, rules, group)
