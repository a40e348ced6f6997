"""The gaps that a gate asks about, over all its attributes, for comparing candidate models.

They are picked once, by the starting model's counts, so that every candidate is held to the same
ones. A gap's *share* is how much of its tolerance it takes up: above 1 it is beyond it.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from faircode.count_table import CELL
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.decision.policy import Policy
from faircode.decision.targets import Bound, TargetFinder
from faircode.decision.two_versions import Figure, TwoVersions, Version
from faircode.measures.rates import RATES
from faircode.spec import Rules
from faircode.values import BLANK, Floats


@dataclass(frozen=True)
class GatedGap:
    """Without `must_clear`, one of its groups is too small to be cleared, but can still fail."""

    attribute: str
    bound: Bound
    must_clear: bool

    @property
    def groups(self) -> tuple[str, str]:
        """The one whose rate must not be too high, and the other."""
        return self.bound.upper[0], self.bound.lower[0]

    @property
    def groups_by_named_rate(self) -> tuple[str, str]:
        """Likewise for the rate of its name. A bound may be about that rate's complement."""
        rate = self.bound.rate
        upper, lower = self.groups
        return (upper, lower) if rate in RATES else (lower, upper)

    @property
    def test(self) -> Hashable:
        """The same for all the bounds on one rate of one pair."""
        return self.attribute, self.bound.rate.test, frozenset(self.groups)

    @property
    def labels(self) -> list[int]:
        """The codes of the labels of the rows that its rate is taken over."""
        _, is_case = self.bound.rate.indicators
        return [label for label in (0, 1, BLANK) if is_case[CELL[label]].any()]

    def seen_in(self, versions: TwoVersions, version: Version) -> "SeenGap | None":
        """None where a group has no cases."""
        upper, lower = (
            versions.rate(version, self.bound.rate, (self.attribute, name)) for name in self.groups
        )
        return SeenGap(self, upper, lower) if upper and lower else None


@dataclass(frozen=True)
class SeenGap:
    """A gap with its two groups' rates under one model."""

    gap: GatedGap
    upper: Figure
    lower: Figure

    @property
    def rates(self) -> tuple[float, float]:
        return self.upper.value, self.lower.value

    @property
    def difference(self) -> Figure:
        return self.upper - self.lower

    @property
    def share(self) -> Figure:
        bound = self.gap.bound
        tolerated = bound.tolerated(self.upper.value)
        if not tolerated:
            return self.difference * 0
        if tolerated in (bound.limit, bound.negligible):
            return self.difference * (1 / tolerated)
        return self.difference.over(self.upper * (1 - bound.factor))

    @property
    def shortfall(self) -> float:
        """By how much the gap must narrow to be safe. It is below 0 where it is safe already."""
        bound = self.gap.bound
        margin = bound.margin(*self.rates, 1) if self.gap.must_clear else 0
        beyond = self.difference.value - bound.tolerated(self.upper.value)
        return float(beyond + margin)

    def slopes(self) -> dict[str, Floats]:
        """By group, and by the label 0 and 1: how far selecting all those rows widens the gap."""
        bound = self.gap.bound
        is_event, is_case = bound.rate.indicators
        slopes = {}
        for name, side, sign in zip(
            self.gap.groups, (self.upper, self.lower), (bound.factor, -1), strict=True
        ):
            refused, selected = (is_event - side.value * is_case)[CELL[:2]].T
            slopes[name] = np.asarray(sign * (selected - refused) * side.step)
        return slopes


def gated_gaps(counts: Counts, rules: Rules, policy: Policy, scale: float) -> list[GatedGap]:
    """Those that an audit of `scale` times as many rows will look at."""
    gaps = []
    for attribute in counts.single:
        if len(attribute.compared) > 1:
            gaps += _of_attribute(counts, attribute, rules, policy, scale)
    # A gap on a handful of cases is mostly noise, and counts only if there is no other.
    sound = [gap for gap in gaps if gap.bound.cases >= rules.min_denominator]
    return sound or gaps


def _of_attribute(
    counts: Counts, attribute: AttributeCounts, rules: Rules, policy: Policy, scale: float
) -> list[GatedGap]:
    """Between the groups that must be judged, and those smaller ones that are clearly harmed."""
    finder = TargetFinder(counts, attribute.name, rules, policy, scale)
    if not finder.policy.includes(attribute.name):
        return []
    groups = [*attribute.compared, UNKNOWN]
    judged = set(finder.targets(groups).judged)
    judging_all = TargetFinder(
        counts, attribute.name, rules, replace(policy, max_not_judged=0), scale
    )
    gaps = [
        GatedGap(attribute.name, bound, must_clear={*bound.upper, *bound.lower} <= judged)
        for bound in judging_all.targets(groups).bounds
    ]
    alpha = rules.alpha / max(1, len({gap.test for gap in gaps}))
    included = set(judged)
    for gap in gaps:
        rates = gap.bound.rates_seen
        is_real = gap.bound.excess(*rates) > 0 and gap.bound.shows_gap(*rates, alpha)
        if is_real and gap.bound.cases >= rules.min_denominator:
            included.update(gap.groups)
    return [gap for gap in gaps if set(gap.groups) <= included]
