"""What a policy means for monitoring: which metrics and groups are watched, and by what limits."""

from faircode.decision.policy import Policy
from faircode.measures.metrics import Metric
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats


def watched_metrics(policy: Policy, history: History, rules: Rules) -> list[Metric]:
    """A metric of two rates, such as equalized odds, is watched through its parts."""
    simple = [metric for metric in history.metrics(rules) if not metric.is_compound]
    if not policy.metrics:
        return simple
    return [
        metric
        for metric in simple
        if metric.name in policy.metrics
        or (metric.whole.is_compound and metric.whole.name in policy.metrics)
    ]


def watches_group(policy: Policy, history: History, attribute: str, group: str) -> bool:
    counts = history.periods[0].counts.attribute(attribute)
    return policy.includes(attribute) and not policy.excuses(counts, group)


def group_limits(
    policy: Policy, history: History, attribute: str, metric: Metric, rules: Rules
) -> Floats:
    """The highest gap that each group may have. A pair has the larger limit of its two."""
    counts = history.periods[0].counts.attribute(attribute)
    return policy.limits(metric, rules, counts, history.groups[attribute])
