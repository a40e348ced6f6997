"""Where each group stands now: in alarm, cleared by an audit of the latest periods, or open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Literal

import numpy as np

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.counts import AttributeCounts
from faircode.findings import Finding
from faircode.group_counts import Confusion
from faircode.inference.averages import DIGITS
from faircode.measures.metrics import Metric
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.trends import REFERENCE, Trends, at_both_extremes
from faircode.monitoring.watched import Watch
from faircode.spec import AuditSpec, Rules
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


class _Present:
    """The counts that speak of the present: the `latest` period, and the `recent` few with it."""

    def __init__(self, history: History, trends: Trends, spec: AuditSpec, *, labels: bool) -> None:
        """With `labels`, the present is the last period whose labels are due."""
        self.trends = trends
        self.spec = spec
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

    def cleared(self, metric: Metric, limits: Floats) -> Mask:
        """By the places of two groups. `limits` has each group's tolerance."""
        of_pair = np.maximum.outer(limits, limits)
        cleared = np.zeros(of_pair.shape, dtype=bool)
        for limit in np.unique(limits[np.isfinite(limits)]).tolist():
            cleared |= (of_pair == limit) & self._cleared_at(metric, limit)
        return cleared

    def _cleared_at(self, metric: Metric, limit: float) -> Mask:
        """A pair is cleared by the latest period alone, or by the recent ones together."""
        rules = _with_limit(self.spec, metric, limit)
        wider = limit**_LEEWAY if metric.is_ratio else limit * _LEEWAY
        lenient = replace(_with_limit(self.spec, metric, wider), min_denominator=1)
        together = self._audit_clears(self.recent, metric, rules)
        if together.any():
            together &= self._is_inside(self.recent, metric, limit)
            together &= self._audit_clears(self.latest, metric, lenient)
        alone = self._audit_clears(self.latest, metric, rules)
        return (alone | together) & self._is_inside(self.latest, metric, limit)

    def _audit_clears(self, groups: Mapping[str, Confusion], metric: Metric, rules: Rules) -> Mask:
        names = self.trends.names
        # Only to save time: a group with fewer cases is never cleared.
        large = {
            name: counts
            for name, counts in groups.items()
            if metric.measure.cases(counts) >= rules.min_denominator
        }
        if len(large) < 2:
            return np.zeros((len(names), len(names)), dtype=bool)
        attribute = AttributeCounts(self.trends.attribute, names[0], large)
        pairs = GroupPairs(attribute, Judge(rules, comb(len(large), 2)), [metric], large)
        places = pairs.places(names)
        return np.asarray(pairs.square(pairs.cleared(metric))[np.ix_(places, places)])

    def _is_inside(self, groups: Mapping[str, Confusion], metric: Metric, limit: float) -> Mask:
        """Whether the gap, as it is seen, is within the limit whatever the missing labels are."""
        extremes = np.full((2, len(self.trends.names)), np.nan)
        for values, measure in zip(extremes, at_both_extremes(metric.measure), strict=True):
            for name, counts in groups.items():
                if estimate := measure.estimate(counts):
                    values[self.trends.places[name]] = metric.oriented(estimate, self.spec).value
        # Each group at its highest, down the rows, meets each at its lowest, along the columns.
        high = extremes.max(axis=0)[:, None]
        low = extremes.min(axis=0)[None, :]
        slack = 10.0**-DIGITS
        if metric.is_ratio:
            inside = (high <= limit * low + slack) | (high - low <= metric.negligible)
        else:
            inside = high - low <= limit + slack
        return np.asarray(inside & inside.T)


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
    of_decisions = _Present(history, trends, watch.spec, labels=False)
    of_labels = _Present(history, trends, watch.spec, labels=True)
    for metric in watch.metrics:
        present = of_labels if metric.needs_labels else of_decisions
        limits = watch.limits(trends.attribute, metric)
        standing = _Standing(
            is_known=np.arange(len(trends.names)) < trends.known,
            is_waived=np.isinf(limits),
            in_alarm=_pairs_in_alarm(trends, metric, alarms),
            cleared=present.cleared(metric, limits) & can_be_cleared,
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

    `in_alarm` and `cleared` are by the places of two groups, and the others by that of one.
    """

    def __init__(self, *, is_known: Mask, is_waived: Mask, in_alarm: Mask, cleared: Mask) -> None:
        self.is_known = is_known
        self.is_waived = is_waived
        self.in_alarm = in_alarm
        self.cleared = cleared
        # A group that differs from the reference, or is too small to tell, has a status that says
        # so. It is not held against every other group as well.
        self.is_ordinary = is_known & ~in_alarm[REFERENCE]
        self.is_settled = self.is_ordinary & cleared[REFERENCE]
        self.is_settled[REFERENCE] = False

    def of(self, group: int) -> tuple[State, int]:
        """Its state, and the place of the group against which it has that state."""
        if self.is_waived[group]:
            return "waived", REFERENCE
        if self.in_alarm[group, REFERENCE]:
            return "alarm", REFERENCE
        in_alarm_against = np.flatnonzero(self.in_alarm[group] & self.is_ordinary)
        if len(in_alarm_against):
            return "alarm", int(in_alarm_against[0])
        if not self.cleared[group, REFERENCE]:
            return "open", REFERENCE
        open_against = np.flatnonzero(self.is_settled & ~self.cleared[group])
        open_against = open_against[open_against != group]
        if self.is_known[group] and len(open_against):
            return "open", int(open_against[0])
        return "cleared", REFERENCE
