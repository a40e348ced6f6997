"""What a policy means for monitoring: which gaps are watched, and by what limits."""

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.decision.policy import Policy
from faircode.measures.base import Side
from faircode.measures.metrics import Metric
from faircode.monitoring.history import History
from faircode.monitoring.trends import REFERENCE
from faircode.spec import AuditSpec, Rules
from faircode.tasks import task_of
from faircode.values import Floats


def watched_side(policy: Policy, metric: Metric, rules: Rules) -> Side | None:
    """The side of the reference on which a group's measure is watched. None is either side."""
    if policy.against == "all":
        return None
    return task_of(rules).worse_side(metric.measure, rules)


def watched_end(policy: Policy, metric: Metric, rules: Rules) -> Side | None:
    """The end of the metric's band that is watched. A metric of the other decision turns it."""
    side = watched_side(policy, metric, rules)
    if side is None or not metric.is_complement(rules):
        return side
    return "lower" if side == "higher" else "higher"


def accepted_ends(
    policy: Policy, metric: Metric, attribute: str, group: str, other: str
) -> tuple[float | None, float | None]:
    """The lowest and the highest accepted gap of the group against the other, if any."""
    below = policy.accepted.ceiling(metric.name, [attribute], [other], [group])
    above = policy.accepted.ceiling(metric.name, [attribute], [group], [other])
    if below:
        below = 1 / below if metric.is_ratio else -below
    return below, above


def only_reported(policy: Policy, history: History, rules: Rules) -> list[Metric]:
    """The metrics that raise no alarm although the policy does not choose any."""
    if policy.metrics:
        return []
    return [metric for metric in history.metrics(rules) if not policy.gates(metric)]


class Watch:
    """A history, with the spec and the policy by which it is judged. Arrays are by group."""

    def __init__(self, history: History, spec: AuditSpec, policy: Policy) -> None:
        self.history = history
        self.spec = spec
        self.policy = policy
        self.metrics = [metric for metric in history.metrics(spec) if self._is_watched(metric)]

    def _is_watched(self, metric: Metric) -> bool:
        """A metric of two rates, such as equalized odds, is watched through its parts."""
        if metric.is_compound:
            return False
        whole = metric.whole
        return self.policy.gates(metric) or (whole.is_compound and self.policy.gates(whole))

    def directed_gaps(self, attribute: str, metric: Metric) -> Mask:
        """Whether it is watched that the group of a row lies too far above that of a column."""
        groups = self.history.groups[attribute]
        watched = np.zeros((len(groups), len(groups)), dtype=bool)
        if self.policy.against == "all":
            # As in an audit, the rows of unknown group are set against the reference only.
            is_known = np.array([name != UNKNOWN for name in groups])
            watched = np.outer(is_known, is_known)
        end = watched_end(self.policy, metric, self.spec)
        watched[:, REFERENCE] = end != "lower"
        watched[REFERENCE, :] = end != "higher"
        np.fill_diagonal(watched, val=False)
        return watched

    def may_lack_data(self, attribute: str, metric: Metric | None = None) -> Mask:
        """The groups that a waiver lets go without figures of this metric; with None, of any."""
        counts = self._any_period_of(attribute)
        groups = self.history.groups[attribute]
        return np.array([self.policy.excuses_lack_of_data(counts, name, metric) for name in groups])

    def tolerance(self, metric: Metric) -> float:
        """The highest gap that a group without a waiver may have."""
        return self.policy.band(metric, self.spec)[1]

    def limits(self, attribute: str, metric: Metric) -> Floats:
        """The tolerance, or a waiver's ceiling above it. A pair has the larger limit of its two."""
        counts = self._any_period_of(attribute)
        groups = self.history.groups[attribute]
        ceilings = [self.policy.ceiling(counts, name, metric) or 0 for name in groups]
        return np.maximum(ceilings, self.tolerance(metric))

    def accepted(self, attribute: str, metric: Metric) -> Floats:
        """How far the group of a row was accepted to lie above that of a column, or else 0."""
        groups = self.history.groups[attribute]
        ceilings = np.zeros((len(groups), len(groups)))
        if self.policy.accepted.gaps:
            for upper, lower in np.argwhere(self.directed_gaps(attribute, metric)):
                sides = [groups[upper]], [groups[lower]]
                ceiling = self.policy.accepted.ceiling(metric.name, [attribute], *sides)
                ceilings[upper, lower] = ceiling or 0
        # No difference of two rates is above 1.
        return ceilings if metric.is_ratio else ceilings.clip(max=0.999)

    def _any_period_of(self, attribute: str) -> AttributeCounts:
        """Waivers go by names alone, which are the same in every period."""
        return self.history.periods[0].counts.attribute(attribute)
