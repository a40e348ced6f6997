"""What a policy means for monitoring: which metrics and groups are watched, and by what limits."""

from faircode.counts import AttributeCounts
from faircode.decision.policy import Policy
from faircode.measures.metrics import Metric
from faircode.monitoring.history import History
from faircode.spec import AuditSpec
from faircode.values import Floats


class Watch:
    """A history, with the spec and the policy by which it is judged."""

    def __init__(self, history: History, spec: AuditSpec, policy: Policy) -> None:
        self.history = history
        self.spec = spec
        self.policy = policy
        self.metrics = [metric for metric in history.metrics(spec) if self._is_watched(metric)]

    def _is_watched(self, metric: Metric) -> bool:
        """A metric of two rates, such as equalized odds, is watched through its parts."""
        if metric.is_compound:
            return False
        chosen = self.policy.metrics
        if not chosen or metric.name in chosen:
            return True
        return metric.whole.is_compound and metric.whole.name in chosen

    def includes_group(self, attribute: str, group: str) -> bool:
        is_waived = self.policy.excuses_lack_of_data(self._any_period_of(attribute), group)
        return self.policy.includes(attribute) and not is_waived

    def limits(self, attribute: str, metric: Metric) -> Floats:
        """The highest gap that each group may have. A pair has the larger limit of its two."""
        groups = self.history.groups[attribute]
        return self.policy.limits(metric, self.spec, self._any_period_of(attribute), groups)

    def _any_period_of(self, attribute: str) -> AttributeCounts:
        """Waivers go by names alone, which are the same in every period."""
        return self.history.periods[0].counts.attribute(attribute)
