"""Where each group stands now: in alarm, cleared by an audit of the latest periods, or open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Literal

import numpy as np

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.counts import AttributeCounts
from faircode.group_counts import Confusion
from faircode.inference.averages import DIGITS
from faircode.measures.metrics import Metric
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.trends import Trends
from faircode.spec import AuditSpec, Rules
from faircode.values import Floats

State = Literal["alarm", "cleared", "open", "waived"]
PRESENT = 3  # periods
_LEEWAY = 1.5  # where earlier periods help to clear a gap, the latest rules out so many tolerances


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


class Present:
    """The counts that speak of the present: the `latest` period, and the `recent` few with it."""

    def __init__(self, history: History, trends: Trends, spec: AuditSpec, *, labels: bool) -> None:
        self.trends, self.spec = trends, spec
        last = history.last_due if labels else history.current
        rows = [period.counts.overall.rows for period in history.periods[: last + 1]]
        # A period that has only begun is taken together with the one before it.
        has_only_begun = len(rows) > 1 and rows[-1] < rows[-2] / 2
        first = last - has_only_begun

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
        names, rate = self.trends.names, metric.measure
        # Only to save time: a group with fewer cases is never cleared.
        large = {n: c for n, c in groups.items() if rate.cases(c) >= rules.min_denominator}
        if len(large) < 2:
            return np.zeros((len(names), len(names)), dtype=bool)
        attribute = AttributeCounts(self.trends.attribute, names[0], large)
        pairs = GroupPairs(attribute, Judge(rules, comb(len(large), 2)), [metric], large)
        places = pairs.places(names)
        return np.asarray(pairs.square(pairs.cleared(metric))[np.ix_(places, places)])

    def _is_inside(self, groups: Mapping[str, Confusion], metric: Metric, limit: float) -> Mask:
        """Whether the gap, as it is seen, is within the limit whatever the missing labels are."""
        rate = metric.measure
        extremes = [rate, rate]
        if rate.needs_labels:
            extremes = [rate.at_extreme(highest=end) or rate for end in (False, True)]
        ends = np.full((2, len(self.trends.names)), np.nan)
        for name, counts in groups.items():
            for end, extreme in zip(ends, extremes, strict=True):
                if share := extreme.estimate(counts):
                    end[self.trends.places[name]] = metric.oriented(share, self.spec).value
        low, high = ends.min(axis=0)[None, :], ends.max(axis=0)[:, None]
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
    trends: Trends,
    metric: Metric,
    groups: Sequence[int],
    *,
    alarms: Sequence[Alarm],
    cleared: Mask,
    waived: Mask,
    periods: Sequence[str],
) -> Iterator[Status]:
    """`alarms` are those of this attribute and metric, and `cleared` is by the places of two."""
    in_alarm = np.zeros(cleared.shape, dtype=bool)
    for alarm in alarms:
        if alarm.ended is None:
            ours, theirs = trends.places[alarm.group], trends.places[alarm.reference]
            in_alarm[ours, theirs] = in_alarm[theirs, ours] = True
    # A group that differs from the reference, or is too small to tell, has a status that says so.
    # It is not held against every other group as well.
    is_known = np.arange(len(trends.names)) < trends.known
    is_ordinary = is_known & ~in_alarm[0]
    is_settled = is_ordinary & cleared[0]
    is_settled[0] = False

    def standing(group: int) -> tuple[State, int]:
        if waived[group]:
            return "waived", 0
        if in_alarm[group, 0]:
            return "alarm", 0
        if len(others := np.flatnonzero(in_alarm[group] & is_ordinary)):
            return "alarm", int(others[0])
        if not cleared[group, 0]:
            return "open", 0
        others = np.flatnonzero(is_settled & ~cleared[group])
        others = others[others != group]
        if is_known[group] and len(others):
            return "open", int(others[0])
        return "cleared", 0

    has_cases = trends.estimates(metric.measure).low.size > 0
    for group in groups:
        state, against = standing(group)
        telling = np.flatnonzero(has_cases[:, group] & has_cases[:, against])
        yield Status(
            attribute=trends.attribute,
            group=trends.names[group],
            reference=trends.names[against],
            metric=metric.name,
            state=state,
            as_of=periods[telling[-1]] if len(telling) else None,
        )
