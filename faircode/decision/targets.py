"""What the gate will ask of one attribute's rates, for whoever adjusts a model before its audit.

Each of the gate's limits becomes *bounds*, which are linear in two groups' rates. A model that
only just keeps to a bound does not pass, so it needs a *margin*: the reach of the interval that the
audit must fit inside the limit, and some standard deviations for the chance by which the audit's
rows differ from those seen here.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import permutations
from math import prod
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.decision.policy import Policy
from faircode.inference.averages import Average, pooled
from faircode.measures.metrics import Metric
from faircode.measures.rates import Rate
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

# A margin of this many standard deviations makes it likely that the audit clears a bound.
_LIKELY = 1.0
# About how many standard deviations make a sign of harm, after the correction for several tests.
_SIGN_OF_HARM = 2.5
# Further groups are set against the largest alone, since pairs grow with the square.
_MOST_PAIRED = 20


@dataclass(frozen=True, kw_only=True)
class Bound:
    """`factor` times the rate of the groups `upper`, less that of `lower`, is at most `limit`.

    A difference has the factor 1, and a ratio has the limit 0. `seen` has the two sides' estimates
    on the rows at hand, and the audit will have `scale` times as many rows. `reach` is that of the
    audit's interval in standard deviations, and is 0 where the gap must only not be flagged.

    The methods take the two sides' rates, as numbers or as arrays.
    """

    rate: Rate
    upper: tuple[str, ...]
    lower: tuple[str, ...]
    factor: float
    limit: float
    negligible: float
    seen: tuple[Average, Average]
    scale: float
    reach: float

    @property
    def rates_seen(self) -> tuple[float, float]:
        return self.seen[0].value, self.seen[1].value

    @property
    def cases(self) -> float:
        """On the smaller side."""
        return min(side.size for side in self.seen)

    def excess(self, upper: Any, lower: Any) -> Any:
        return self.factor * upper - lower - self.limit

    def room(self, upper: Any, lower: Any) -> Any:
        """How far inside the bound the two sides would be, if they met halfway."""
        middle = (upper + lower) / 2
        return -self.excess(middle, middle)

    def deviation(self, upper: Any, lower: Any) -> Any:
        """The standard deviation of the excess, on the rows at hand."""
        of_upper = _variance(upper, self.seen[0].size)
        return np.sqrt(self.factor**2 * of_upper + _variance(lower, self.seen[1].size))

    def margin(self, upper: Any, lower: Any, deviations: Any) -> Any:
        here = self.deviation(upper, lower)
        in_audit = here / np.sqrt(self.scale)
        return self.reach * in_audit + deviations * np.hypot(here, in_audit)

    def spare(self, upper: Any, lower: Any) -> Any:
        """The standard deviations of margin that these rates leave. At 0 it is an even chance."""
        reach = self.margin(upper, lower, 0)
        return (-self.excess(upper, lower) - reach) / (self.margin(upper, lower, 1) - reach)

    def has_room(self, upper: float, lower: float) -> bool:
        """Whether the audit would be likely to clear it, if the two sides were treated alike."""
        middle = (upper + lower) / 2
        return self.is_likely_cleared(middle, middle)

    def is_likely_cleared(self, upper: float, lower: float) -> bool:
        return self.chance(upper, lower) >= float(ndtr(_LIKELY))

    def chance(self, upper: float, lower: float) -> float:
        """That the audit clears it."""
        chance = float(ndtr(self.spare(upper, lower)))
        if not self.negligible:
            return chance
        # Two rare harms are also cleared by their difference.
        difference = replace(self, factor=1, limit=self.negligible, negligible=0)
        return max(chance, difference.chance(upper, lower))

    def shows_gap(self, upper: float, lower: float, alpha: float) -> bool:
        """Whether the upper side is higher by more than chance, in a one-sided test."""
        return bool(upper - lower > -ndtri(alpha) * replace(self, factor=1).deviation(upper, lower))

    def tolerated(self, upper: float) -> float:
        """The widest difference of the two rates that keeps to it."""
        return max(self.limit + (1 - self.factor) * upper, self.negligible)


def _variance(rate: Any, size: float) -> Any:
    """One more case of each kind is added, so that a rate of 0 does not look certain."""
    smoothed = (rate * size + 1) / (size + 2)
    return smoothed * (1 - smoothed) / size


@dataclass(frozen=True)
class Targets:
    """`bounds` hold between the groups that the audit must judge, which are `judged`.

    The audit may leave the `small` groups not judged. Each must then show no sign of harm, and has
    its own bounds for that, against the groups of the `standard` together. With `lacks_groups`,
    the gate must judge a group that is too small to be adjusted.
    """

    metrics: list[str]
    judged: list[str]
    bounds: list[Bound]
    small: dict[str, list[Bound]]
    standard: tuple[str, ...]
    lacks_groups: bool
    alpha: float

    def best_chance(self) -> float:
        """Roughly the chance of a pass if the groups were treated alike, each gap taken singly."""
        chances: dict[Hashable, float] = {}
        for bound in self.bounds:
            middle = sum(bound.rates_seen) / 2
            gap = (bound.rate.test, frozenset({bound.upper, bound.lower}))
            chance = float(ndtr(bound.spare(middle, middle)))
            chances[gap] = min(chance, chances.get(gap, 1))
        return prod(chances.values())

    def is_at_risk(
        self, bounds: Sequence[Bound], rates: Sequence[tuple[float, float]] | None = None
    ) -> bool:
        """Whether a bound is in doubt by a gap that is not chance, as seen or at these rates."""
        rates = rates or [bound.rates_seen for bound in bounds]
        tests = len({(bound.rate.test, frozenset({bound.upper, bound.lower})) for bound in bounds})
        for bound, own in zip(bounds, rates, strict=True):
            # A gap that is beyond its limit needs less evidence than one that only lacks a margin.
            alpha = self.alpha if bound.excess(*own) > 0 else self.alpha / (2 * tests)
            if not bound.is_likely_cleared(*own) and bound.shows_gap(*own, alpha):
                return True
        return False


class TargetFinder:
    """Reads a policy for one attribute. `counts` are of rows that the audit will not see.

    The audit will have `scale` times as many. With `only`, the name of a metric, the targets are
    that metric's limit and the gate's other limits on the same rates.
    """

    def __init__(
        self,
        counts: Counts,
        attribute: str,
        rules: Rules,
        policy: Policy,
        scale: float,
        only: str | None = None,
    ) -> None:
        self.attribute: AttributeCounts = counts.attribute(attribute)
        self.rules = rules
        self.task = task_of(rules)
        self.scale = scale
        # Unlike `for_audit`, this does not refuse a waiver for a group that these rows lack.
        groups = {own.name: [str(own.reference), *own.groups] for own in counts.single}
        self.policy = policy.on(datetime.now(UTC).date()).for_monitoring(groups)
        self.only = metric_named(only) if only else None
        self.metrics = [metric for metric in self.task.metrics if self._is_aimed_at(metric)]

    def _is_aimed_at(self, metric: Metric) -> bool:
        if self.only is None:
            return self.policy.gates(metric)
        tests = {measure.test for measure in self.only.measures}
        has_same_rates = all(measure.test in tests for measure in metric.measures)
        return metric is self.only or (has_same_rates and self.policy.gates(metric))

    def targets(self, adjustable: Collection[str], by_decisions: Collection[str] = ()) -> Targets:
        """Only the groups that are `adjustable` get bounds. UNKNOWN may be one of them.

        Those in `by_decisions` get a small group's bounds too, but only on rates without labels.
        """
        groups = self.attribute.compared
        by_size = sorted(groups, key=lambda name: (not self._is_standard(name), -groups[name].rows))
        known = [name for name in by_size if name in adjustable]
        spare_share = self.policy.max_not_judged - self._share(set(groups) - set(known))
        small = self._too_small(known, spare_share)
        judged = [name for name in known if name not in small]

        pairs = self._pairs(judged)
        reference = self.attribute.reference
        if UNKNOWN in adjustable and self.attribute.unknown_share and reference in judged:
            pairs.append((UNKNOWN, reference))
            pairs.append((reference, UNKNOWN))
        standard = tuple(judged[:1] if self.policy.against == "reference" else judged)
        bounds = [bound for upper, lower in pairs for bound in self._bounds((upper,), (lower,))]
        of_small = {name: list(self._bounds_of_small(name, standard)) for name in small}
        for name in by_decisions:
            every = self._bounds_of_small(name, standard)
            of_small[name] = [bound for bound in every if not bound.rate.needs_labels]
        lacks_standard = self.policy.against == "reference" and reference not in judged
        return Targets(
            metrics=[metric.name for metric in self.metrics],
            judged=[*judged, UNKNOWN] if (UNKNOWN, reference) in pairs else judged,
            bounds=bounds,
            small=of_small,
            standard=standard,
            lacks_groups=spare_share < 0 or lacks_standard,
            alpha=self.rules.alpha,
        )

    def _is_standard(self, group: str) -> bool:
        return self.policy.against == "reference" and group == self.attribute.reference

    def _share(self, names: Collection[str]) -> float:
        """Of the people, without those whose lack of data is waived."""
        groups = self.attribute.compared
        counted = [n for n in names if not self.policy.excuses_lack_of_data(self.attribute, n)]
        return sum(groups[n].rows for n in counted) / sum(own.rows for own in groups.values())

    def _too_small(self, by_size: list[str], spare_share: float) -> list[str]:
        """From the smallest up, the groups that the audit cannot clear and may leave not judged."""
        small: list[str] = []
        for name in reversed(by_size[1:]):
            if len(by_size) - len(small) == 2:  # two groups must be judged
                break
            own, largest = (name,), (by_size[0],)
            bounds = [*self._bounds(own, largest), *self._bounds(largest, own)]
            # The largest group's rates stand in for its own, which are noisy.
            rates = [bound.rates_seen[bound.upper == own] for bound in bounds]
            can_clear = all(b.has_room(rate, rate) for b, rate in zip(bounds, rates, strict=True))
            if not can_clear and self._share([*small, name]) <= max(spare_share, 0):
                small.append(name)
        return small

    def _pairs(self, judged: list[str]) -> list[tuple[str, str]]:
        """Each pair that gets a verdict, both ways round."""
        paired = 1 if self.policy.against == "reference" else _MOST_PAIRED
        pairs = list(permutations(judged[:paired], 2))
        for name in judged[paired:]:
            pairs += [(name, judged[0]), (judged[0], name)]
        return pairs

    def _bounds(self, upper: tuple[str, ...], lower: tuple[str, ...]) -> Iterator[Bound]:
        """That `upper` is not too far above `lower`, on each rate of each metric."""
        for metric in self.metrics:
            for measure in metric.measures:
                assert isinstance(measure, Rate)
                if not self._is_harm(metric, measure, upper):
                    continue
                rate = _complement(measure) if metric.is_complement(self.rules) else measure
                ours, theirs = self._estimate(rate, upper), self._estimate(rate, lower)
                if ours is None or theirs is None:
                    continue
                # Groups that are taken together bring no waiver of their own.
                single = [side[0] for side in (upper, lower) if len(side) == 1]
                highest, must_clear = self._limit(metric, single)
                yield Bound(
                    rate=rate,
                    upper=upper,
                    lower=lower,
                    factor=1 / highest if metric.is_ratio else 1,
                    limit=0 if metric.is_ratio else highest,
                    negligible=metric.negligible,
                    seen=(ours, theirs),
                    scale=self.scale,
                    reach=-float(ndtri(self.rules.alpha)) if must_clear else 0,
                )

    def _bounds_of_small(self, group: str, standard: tuple[str, ...]) -> Iterator[Bound]:
        """Any real difference is a sign of harm, unless a waiver's ceiling accepts it."""
        tested = set()
        for bound in (*self._bounds((group,), standard), *self._bounds(standard, (group,))):
            if self.policy.accepts_gap(self.attribute, group, bound.rate):
                yield replace(bound, reach=0)
                continue
            # Several metrics share one test, and a rate shares it with its complement.
            end = bound.rate.events if bound.upper == standard else _complement(bound.rate).events
            if frozenset(end) in tested:
                continue
            tested.add(frozenset(end))
            difference = replace(bound, factor=1, negligible=0, reach=0)
            in_audit = difference.deviation(*bound.rates_seen) / np.sqrt(self.scale)
            yield replace(difference, limit=_SIGN_OF_HARM * float(in_audit))

    def _is_harm(self, metric: Metric, measure: Rate, upper: tuple[str, ...]) -> bool:
        """Whether the policy minds that this side has the higher value of the metric's rate."""
        worse = self.task.worse_side(measure, self.rules)
        if self.policy.against == "all" or worse is None:
            return True
        is_higher_worse = (worse == "higher") != metric.is_complement(self.rules)
        return is_higher_worse != self._is_standard(upper[0])

    def _limit(self, metric: Metric, groups: list[str]) -> tuple[float, bool]:
        """The highest gap that these groups may have, and whether the audit must clear it."""
        policy, attribute = self.policy, self.attribute
        highest = policy.band(metric, self.rules)[1]
        ceilings = [own for name in groups if (own := policy.ceiling(attribute, name, metric))]
        is_excused = any(policy.excuses_lack_of_data(attribute, name, metric) for name in groups)
        is_few_unknown = UNKNOWN in groups and attribute.unknown_share <= MOST_UNKNOWN_IGNORED
        is_required = metric.required or bool(policy.metrics) or metric is self.only
        must_clear = is_required and not (ceilings or is_excused or is_few_unknown)
        return max([highest, *ceilings]), must_clear

    def _estimate(self, rate: Rate, groups: tuple[str, ...]) -> Average | None:
        estimates = [rate.estimate(self.attribute.groups[name]) for name in groups]
        defined = [estimate for estimate in estimates if estimate]
        return pooled(defined) if defined else None


def _complement(rate: Rate) -> Rate:
    return replace(rate, events=tuple(cell for cell in rate.out_of if cell not in rate.events))
