"""One of several classes. Each is audited against the rest, as a yes-or-no decision."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from faircode.counts import Counts, GroupKey
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.measures.rates import ACCURACY, RATES
from faircode.spec import AuditSpec, Rules
from faircode.tasks.base import AnyRules, Burden
from faircode.tasks.binary import BinaryTask
from faircode.tasks.multiclass.class_rules import rules_of_class
from faircode.tasks.multiclass.expected import EXPECTED_OF_CLASSES, expected_classes
from faircode.tasks.multiclass.faults import class_faults
from faircode.tasks.multiclass.rows import ClassRows
from faircode.tasks.multiclass.words import MULTICLASS_WORDS
from faircode.values import binary_key, binary_keys, spellings


class MulticlassTask(BinaryTask):
    name = "multiclass"
    rows = ClassRows()
    analyses = ("gaps", "labels")
    options = ("classes", "probabilities", "bootstrap")
    expected_figures = EXPECTED_OF_CLASSES
    words = MULTICLASS_WORDS

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Here `favourable` names classes, even where it is a single word."""
        rules = dict(given)
        rules["favoured"] = spellings(rules.pop("favourable", None))
        return rules

    def check(self, spec: AuditSpec) -> None:
        super().check(spec)
        if spec.favourable or (spec.favoured and spec.order):
            raise InputError("For task: multiclass, list the favourable classes or their order.")
        if len(binary_keys(spec.order)) < len(spec.order):
            raise InputError("order lists a class twice.")

    def rules_for(self, rules: Rules, of_class: str | None) -> Rules:
        return rules if of_class is None else rules_of_class(rules, of_class)

    def measures(self, of_class: str | None) -> tuple[Measure, ...]:
        """Accuracy is that over all classes, so no single class has one."""
        if of_class is None:
            return (ACCURACY,)
        return tuple(rate for rate in RATES if rate is not ACCURACY)

    def burdens(self, rules: Rules) -> list[Burden]:
        if len(rules.order) > 2 and binary_key(rules.of_class) == binary_key(rules.order[-1]):
            return []  # The last cut of the order tells of the same people as the worst class.
        return super().burdens(rules)

    def expected_counts(self, figures: Mapping[str, Any], rules: Rules, rows: int) -> Counts:
        return expected_classes(figures, rules, rows)

    def judged_classes(self, counts: Counts) -> list[str | None]:
        return list(counts.class_totals) or [None]

    def completed(self, rules: AnyRules, counts: Counts) -> AnyRules:
        return replace(rules, classes=counts.classes)

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return class_faults(counts, rules, group)
