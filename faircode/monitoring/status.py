"""Where each group stands now: in alarm, cleared by an audit of the latest periods, or open.

A gap that would be open is `waived` where a waiver excuses the group's lack of data, or where it
is shown to be within the ceiling of a waiver or an approval. So `cleared` always means within the
tolerance itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Literal

import numpy as np

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.missing_labels import may_be_beyond
from faircode.comparing.pair_arrays import Mask
from faircode.counts import AttributeCounts
from faircode.decision.against_reference import AgainstReference
from faircode.findings import Finding
from faircode.group_counts import Confusion
from faircode.measures.metrics import Metric
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.trends import REFERENCE, Trends
from faircode.monitoring.watched import Watch, watched_side
from faircode.spec import Rules
from faircode.values import Floats

State = Literal["alarm", "cleared", "open", "waived"]
PRESENT = 3  # periods
# Where earlier periods help to clear a gap, the latest must still clear this many times its limit.
_LEEWAY = 1.5


@dataclass(frozen=True, kw_only=True)
class Status:
    """One group on one metric. `as_of` is the last period that tells anything of this gap.

    `reference` is the attribute's own, unless the group stands worse against another group.
    """

    attribute: str
    group: str
    reference: str
    metric: str
    state: State
    as_of: str | None

    @property
    def is_uncleared(self) -> bool:
        """Neither in alarm nor cleared. A waiver does not clear a gap."""
        return self.state in ("open", "waived")


class _Present:
    """The counts that speak of the present: the `latest` period, and the `recent` few with it."""

    def __init__(self, watch: Watch, trends: Trends, *, labels: bool) -> None:
        """With `labels`, the present is the last period whose labels are due."""
        history, spec = watch.history, watch.spec
        self.policy = watch.policy
        self.trends = trends
        # A gap has two chances to be cleared here, by one period and by three. With an audit's
        # one-sided limits, one just past its tolerance would be cleared in 6 to 8% of runs.
        self.spec = replace(spec, one_sided_clearing=False)
        last = history.last_due if labels else history.current
        rows = [counts.rows for counts in history.overall[: last + 1]]
        # A period that has only begun is taken together with the one before it.
        has_only_begun = len(rows) > 1 and rows[-1] < rows[-2] / 2
        first = last - 1 if has_only_begun else last

        def counts_from(start: int) -> dict[str, Confusion]:
            periods = range(max(0, start), last + 1)
            usable = [now for now in periods if not (labels and now in trends.doubted)]
            return history.pooled_groups(trends.attribute, usable, trends.names)

        self.latest = counts_from(first)
        # The same people may be in each period, and then more periods are not more evidence.
        self.recent = self.latest if spec.person else counts_from(first - PRESENT + 1)

    def within_ceilings(self, metric: Metric, of_pair: Floats, tolerance: float) -> Mask:
        """The pairs that have a limit above the tolerance, and are cleared at that limit."""
        within = np.zeros(of_pair.shape, dtype=bool)
        for limit in np.unique(of_pair[of_pair > tolerance]).tolist():
            within |= (of_pair == limit) & self.cleared(metric, limit)
        return within

    def cleared(self, metric: Metric, limit: float) -> Mask:
        """By the places of two groups: cleared by the latest period, or by the recent together."""
        rules = _with_limit(self.spec, metric, limit)
        wider = limit**_LEEWAY if metric.is_ratio else limit * _LEEWAY
        lenient = replace(_with_limit(self.spec, metric, wider), min_denominator=1)
        together = self._audit_clears(self.recent, metric, rules, limit)
        if together.any():
            together &= self._audit_clears(self.latest, metric, lenient, limit)
        return together | self._audit_clears(self.latest, metric, rules, limit)

    def _audit_clears(
        self, groups: Mapping[str, Confusion], metric: Metric, rules: Rules, limit: float
    ) -> Mask:
        """The gap must also be seen within `limit`, whatever the missing labels are."""
        names = self.trends.names
        # Only to save time: a group with fewer cases is never cleared.
        large = {
            name: counts
            for name, counts in groups.items()
            if metric.measure.cases(counts) >= rules.min_denominator
        }
        if len(large) < 2:
            return np.zeros((len(names), len(names)), dtype=bool)
        attribute = AttributeCounts(self.trends.attribute, names[REFERENCE], large)
        pairs = GroupPairs(attribute, Judge(rules, comb(len(large), 2)), [metric], large)
        if self.policy.against == "reference":
            pairs = AgainstReference(pairs)
        side = watched_side(self.policy, metric, rules)
        cleared = pairs.cleared(metric)
        cleared &= ~may_be_beyond(pairs, metric, metric.measure, limit, side)
        places = pairs.places(names)
        return np.asarray(pairs.square(cleared)[np.ix_(places, places)])


def _with_limit(rules: Rules, metric: Metric, upper: float) -> Rules:
    """The rules under which the metric's band ends at `upper`."""
    if not metric.is_ratio:
        return metric.under(rules, {metric.name: min(upper, 0.999)})
    upper = min(upper, 1e5)
    is_lower_limit = getattr(rules, metric.limit) < 1
    return metric.under(rules, {metric.name: 1 / upper if is_lower_limit else upper})


def statuses(
    watch: Watch, trends: Trends, alarms: Sequence[Alarm], failures: Sequence[Finding]
) -> Iterator[Status]:
    """Of one attribute: each of its listed groups on each watched metric."""
    history = watch.history
    alarms = [alarm for alarm in alarms if alarm.attribute == trends.attribute]
    groups = trends.listed({alarm.group for alarm in alarms})
    can_be_cleared = _pairs_without_failure(trends, failures)
    of_decisions = _Present(watch, trends, labels=False)
    of_labels = _Present(watch, trends, labels=True)
    for metric in watch.metrics:
        present = of_labels if metric.needs_labels else of_decisions
        tolerance = watch.tolerance(metric)
        limits = watch.limits(trends.attribute, metric)
        may_lack_data = watch.may_lack_data(trends.attribute, metric)
        excused = np.logical_or.outer(may_lack_data, may_lack_data)
        accepted = watch.accepted(trends.attribute, metric)
        accepted = np.maximum(accepted, accepted.T)
        ceilings = np.maximum(np.maximum.outer(limits, limits), accepted)
        excused |= present.within_ceilings(metric, ceilings, tolerance)
        directed = watch.directed_gaps(trends.attribute, metric)
        standing = _Standing(
            is_known=np.arange(len(trends.names)) < trends.known,
            has_waiver=may_lack_data | (limits > tolerance) | (accepted > tolerance).any(axis=1),
            watched=directed | directed.T,
            in_alarm=_pairs_in_alarm(trends, metric, alarms),
            cleared=present.cleared(metric, tolerance) & can_be_cleared,
            excused=excused & can_be_cleared,
        )
        for group in groups:
            state, against = standing.of(group)
            telling = trends.periods_with_cases(metric.measure, [group, against])
            yield Status(
                attribute=trends.attribute,
                group=trends.names[group],
                reference=trends.names[against],
                metric=metric.name,
                state=state,
                as_of=history.names[telling[-1]] if len(telling) else None,
            )


def _pairs_without_failure(trends: Trends, failures: Sequence[Finding]) -> Mask:
    """Parity means nothing where the model does not work, or the present is not seen."""
    works = np.ones(len(trends.names), dtype=bool)
    for failure in failures:
        if failure.group is None:
            works[:] = False
        elif failure.attribute == trends.attribute:
            works[trends.places[failure.group]] = False
    return np.outer(works, works)


def _pairs_in_alarm(trends: Trends, metric: Metric, alarms: Sequence[Alarm]) -> Mask:
    in_alarm = np.zeros((len(trends.names), len(trends.names)), dtype=bool)
    for alarm in alarms:
        if alarm.metric == metric.name and alarm.ended is None:
            ours, theirs = trends.places[alarm.group], trends.places[alarm.reference]
            in_alarm[ours, theirs] = in_alarm[theirs, ours] = True
    return in_alarm


class _Standing:
    """From the states of pairs to those of groups, on one metric.

    `is_known` and `has_waiver` are by the place of a group, and the others by those of two.
    """

    def __init__(
        self,
        *,
        is_known: Mask,
        has_waiver: Mask,
        watched: Mask,
        in_alarm: Mask,
        cleared: Mask,
        excused: Mask,
    ) -> None:
        self.has_waiver = has_waiver
        self.in_alarm = in_alarm
        # A group that differs from the reference, or is too small to tell, has a status that says
        # so. It is not held against every other group as well.
        self.is_ordinary = is_known & ~in_alarm[REFERENCE]
        is_yardstick = self.is_ordinary & cleared[REFERENCE]
        is_yardstick[REFERENCE] = True
        self.uncleared = watched & is_yardstick & ~cleared
        self.open = self.uncleared & ~excused

    def of(self, group: int) -> tuple[State, int]:
        """Its state, and the place of the group against which it has that state."""
        if self.in_alarm[group, REFERENCE]:
            return "alarm", REFERENCE
        in_alarm_against = np.flatnonzero(self.in_alarm[group] & self.is_ordinary)
        if len(in_alarm_against):
            return "alarm", int(in_alarm_against[0])
        # The reference has the first place, so it is named where the gap to it is open.
        open_against = np.flatnonzero(self.open[group])
        if len(open_against):
            return "open", int(open_against[0])
        uncleared_against = np.flatnonzero(self.uncleared[group])
        if self.has_waiver[group] and len(uncleared_against):
            return "waived", int(uncleared_against[0])
        return "cleared", REFERENCE
