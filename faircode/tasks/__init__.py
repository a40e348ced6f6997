"""What a broken model looks like in each task.

A model that does nothing, or tosses a coin, treats all groups alike. So these findings stand in
the way of a pass, whatever the gaps.
"""

from collections.abc import Iterator

from faircode.findings import Finding
from faircode.margins import Counts
from faircode.spec import Rules
from faircode.tasks.amount_faults import amount_faults
from faircode.tasks.binary_faults import binary_faults
from faircode.tasks.class_faults import class_faults

_FAULTS = {"binary": binary_faults, "multiclass": class_faults, "regression": amount_faults}


def weak_model(counts: Counts, rules: Rules) -> Iterator[Finding]:
    """The faults of the whole model or, where it has none, each group in which it is useless."""
    faults_of = _FAULTS[rules.task]
    if overall := list(faults_of(counts, rules, None)):
        yield from overall
        return
    for attribute in counts.single:
        if len(attribute.compared) < 2 or attribute.information:
            continue
        for group in attribute.compared:
            if fault := next(faults_of(counts, rules, (attribute.name, group)), None):
                yield Finding(
                    code="useless_for_group",
                    attribute=attribute.name,
                    group=group,
                    of_class=fault.of_class,
                    evidence=fault.evidence,
                )
