"""Which gaps are watched, and against which limits. By default, all of them, by the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from faircode.measures.metrics import Metric
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats


@dataclass(frozen=True)
class GroupWaiver:
    """It excuses a group: wholly, on one `metric`, or on that metric up to a `ceiling`."""

    attribute: str
    group: str
    metric: str | None = None
    ceiling: float | None = None

    def is_for(self, metric: Metric) -> bool:
        if self.metric in (None, metric.name):
            return True
        return metric.whole.name == self.metric and metric.limit == metric.whole.limit


@dataclass(frozen=True)
class Policy:
    """`tolerances` gives some metrics limits of their own. An empty list leaves nothing out."""

    tolerances: Mapping[str, float] = field(default_factory=dict)
    metrics: Sequence[str] = ()
    attributes: Sequence[str] = ()
    waivers: Sequence[GroupWaiver] = ()

    def watches_attribute(self, attribute: str) -> bool:
        return not self.attributes or attribute in self.attributes

    def watches_group(self, attribute: str, group: str) -> bool:
        is_waived = GroupWaiver(attribute, group) in self.waivers
        return self.watches_attribute(attribute) and not is_waived

    def watched_metrics(self, history: History, rules: Rules) -> list[Metric]:
        return [metric for metric in history.metrics(rules) if self._watches_metric(metric)]

    def _watches_metric(self, metric: Metric) -> bool:
        """A metric of two rates, such as equalized odds, is watched through its parts."""
        if len(metric.measures) > 1:
            return False
        if not self.metrics or metric.name in self.metrics:
            return True
        return metric.whole.name in self.metrics and metric.whole.is_compound

    def band(self, metric: Metric, rules: Rules) -> tuple[float, float]:
        return metric.band(metric.under(rules, self.tolerances))

    def limits(self, metric: Metric, rules: Rules, attribute: str, groups: Sequence[str]) -> Floats:
        """The upper end of each group's band; infinite if waived. A pair has the larger of two."""
        limits = np.full(len(groups), self.band(metric, rules)[1])
        for waiver in self.waivers:
            if waiver.attribute != attribute or not waiver.is_for(metric):
                continue
            ceiling = waiver.ceiling or np.inf
            if metric.is_ratio:
                ceiling = max(ceiling, 1 / ceiling)
            place = groups.index(waiver.group)
            limits[place] = max(limits[place], ceiling)
        return limits
