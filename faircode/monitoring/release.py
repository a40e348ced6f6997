"""The gaps that a model had in its release audit, which monitoring's charts draw as lines."""

from dataclasses import dataclass
from math import isfinite

from faircode.counts import Counts
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import value_key


@dataclass(frozen=True)
class ReleaseGap:
    attribute: str
    group: str
    metric: str
    value: float


def release_gaps(release: Counts, history: History, rules: Rules) -> list[ReleaseGap]:
    """Each group against monitoring's reference, whatever the audit's own reference was."""
    audited = {
        (value_key(attribute.name), value_key(group)): counts
        for attribute in release.single
        for group, counts in attribute.compared.items()
    }
    metrics = [metric for metric in task_of(rules).metrics if not metric.is_compound]
    gaps = []
    for attribute, groups in history.groups.items():
        for group in groups[1:]:
            reference = groups[0]
            ours = audited.get((value_key(attribute), value_key(group)))
            theirs = audited.get((value_key(attribute), value_key(reference)))
            if ours is None or theirs is None:
                continue
            for metric in metrics:
                own, other = metric.measure.estimate(ours), metric.measure.estimate(theirs)
                if not (own and other):
                    continue
                value = metric.between(own.value, other.value, rules)
                if isfinite(value):
                    gaps.append(ReleaseGap(attribute, group, metric.name, value))
    return gaps
