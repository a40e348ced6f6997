"""When a gap went beyond its tolerance, when it came back, and whether it is cleared now."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from faircode.inference.averages import Average, Pair
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.sequential import RECENT, Shares, episodes, is_shown_lately, log_returns
from faircode.measures.metrics import Metric
from faircode.monitoring.history import History
from faircode.monitoring.trends import Range, Trends
from faircode.spec import Rules
from faircode.values import Codes

Origin = Literal["always", "new", "reversed", "again", "unclear"]
_LATELY, _STALE = 3, 2  # periods
_WIDEST_BOUNDS = 0.25  # where missing labels leave more of a rate open, its period is passed over
_STRICT = 0.002  # for periods that were picked by their gap


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """`value` is the gap from `since` on, `before` the one until then, and `lately` the last one.

    Its `origin` is `always` where the earlier periods show it too, `new` where they are within
    tolerance, `reversed` where they are beyond it the other way, and `again` after an ended alarm.
    """

    attribute: str
    group: str
    reference: str
    metric: str
    since: str
    raised: str
    ended: str | None
    origin: Origin
    value: float | None
    before: float | None
    lately: float | None


@dataclass(frozen=True, kw_only=True)
class Status:
    """`as_of` is the last period that tells anything of this gap."""

    attribute: str
    group: str
    reference: str
    metric: str
    state: Literal["alarm", "cleared", "open"]
    as_of: str | None


class Watch:
    """One metric of one attribute. Each group is watched twice: above the reference, and below."""

    def __init__(
        self, trends: Trends, metric: Metric, rules: Rules, history: History, risk: float
    ) -> None:
        self.trends, self.metric, self.rules, self.periods = trends, metric, rules, history.names
        waiting = sum(period.pending for period in history.periods) * metric.needs_labels
        self.last_due = min(history.latest, len(self.periods) - 1 - waiting)
        ours, theirs = trends.sides(metric, metric.rates[0])
        self.upper, self.lower = _joined(ours, theirs), _joined(theirs, ours)
        widths = (side.high.value - side.low.value for side in (self.upper, self.lower))
        self.telling = np.maximum(*widths) <= _WIDEST_BOUNDS
        limit = metric.band(rules)[1]
        # Each is a way of being within tolerance: upper less scaled lower is at most so much.
        self.claims = [(limit, 0.0)] if metric.is_ratio else [(1.0, limit)]
        self.claims += [(1.0, metric.negligible)] * bool(metric.negligible)
        least, most, their_least, their_most = (
            Shares(end.value, end.size * self.telling)
            for side in (self.upper, self.lower)
            for end in (side.low, side.high)
        )
        beyond = np.min([log_returns(least, their_most, (1, s), c) for s, c in self.claims], axis=0)
        self.within = np.concatenate(
            [log_returns(their_least, most, (s, 1), -c) for s, c in self.claims], axis=-1
        )
        self.episodes = episodes(beyond, self.within, risk, rules.alpha)

    def _subjects(self, gap: int) -> dict[str, Any]:
        trends = self.trends
        return {
            "attribute": trends.attribute,
            "group": trends.names[trends.others[gap % len(trends.others)]],
            "reference": trends.names[0],
            "metric": self.metric.name,
        }

    def alarms(self) -> Iterator[Alarm]:
        for episode in self.episodes:
            during = self._pooled(episode.gap, slice(episode.since, episode.ended))
            before = self._pooled(episode.gap, slice(episode.since))
            yield Alarm(
                **self._subjects(episode.gap),
                since=self.periods[episode.since],
                raised=self.periods[episode.raised],
                ended=None if episode.ended is None else self.periods[episode.ended],
                origin="again"
                if any(e.gap == episode.gap and e.raised < episode.raised for e in self.episodes)
                else self._origin(before),
                value=self._value(episode.gap, during),
                before=self._value(episode.gap, before),
                lately=self._value(
                    episode.gap,
                    self._pooled(episode.gap, slice(episode.since, episode.ended), _LATELY),
                ),
            )

    def _pooled(self, gap: int, periods: slice, last: int = 0) -> Pair | None:
        """Both sides with the same weight in each period, so that seasons make no gap."""
        used = np.arange(len(self.periods))[periods][self.telling[periods, gap]][-last:]
        sides = [(s.low.value + s.high.value)[used, gap] / 2 for s in (self.upper, self.lower)]
        sizes = [np.maximum(side.low.size[used, gap], 1e-9) for side in (self.upper, self.lower)]
        if not len(used):
            return None
        weights = 1 / (1 / sizes[0] + 1 / sizes[1])
        weights /= weights.sum()
        a, b = (
            Average(0, 0, min(1.0, float(weights @ values)), 1 / float(weights**2 @ (1 / size)))
            for values, size in zip(sides, sizes, strict=True)
        )
        return a, b

    def _value(self, gap: int, pair: Pair | None) -> float | None:
        if pair is None:
            return None
        ours, theirs = (side.value for side in pair[:: 1 if gap < len(self.trends.others) else -1])
        return (ours / theirs if theirs else None) if self.metric.is_ratio else ours - theirs

    def _origin(self, before: Pair | None) -> Origin:
        if before is None:
            return "always"
        intervals, (least, limit) = ScoreIntervals(_STRICT), self.metric.band(self.rules)
        low, high = (intervals.ratio if self.metric.is_ratio else intervals.difference)(*before)
        if high < least:
            return "reversed"
        return "always" if low > limit else "new" if high < limit else "unclear"

    def statuses(self) -> Iterator[Status]:
        groups = len(self.trends.others)
        standing = {episode.gap % groups for episode in self.episodes if episode.ended is None}
        for gap in range(groups):
            used = np.flatnonzero(self.telling[:, gap])
            recent = used[used > self.last_due - RECENT]
            is_current = len(recent) and recent[-1] > self.last_due - _STALE
            is_cleared = is_current and all(
                self._is_cleared(g, recent) for g in (gap, gap + groups)
            )
            yield Status(
                **self._subjects(gap),
                state="alarm" if gap in standing else "cleared" if is_cleared else "open",
                as_of=self.periods[used[-1]] if len(used) else None,
            )

    def _is_cleared(self, gap: int, used: Codes) -> bool:
        """Good periods clear nothing where the latest one is seen outside."""
        upper, lower = self.upper.high.value[used[-1], gap], self.lower.low.value[used[-1], gap]
        is_inside = any(upper - scale * lower <= most for scale, most in self.claims)
        return is_inside and is_shown_lately(self.within[used, gap], self.rules.alpha)


def _joined(first: Range, second: Range) -> Range:
    low, high = (
        Shares(*np.concatenate(ends, axis=2))
        for ends in ((first.low, second.low), (first.high, second.high))
    )
    return Range(low, high, np.hstack([first.cases, second.cases]))
