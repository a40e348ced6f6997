"""When a gap between two groups went beyond its tolerance, and when it came back.

The test is sequential (see `faircode.inference.sequential`), so it may be repeated in every period.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any, Literal

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.inference.averages import Average, Sides
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.sequential import Episode, Shares, episodes, log_returns
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED
from faircode.monitoring.trends import REFERENCE, Trends, columns
from faircode.monitoring.watched import Watch
from faircode.values import Codes, Floats

Origin = Literal["always", "new", "reversed", "again", "unclear"]
_LATELY = 3  # periods
_STRICT = 0.002  # the alpha for periods that were picked by their gap
# Time and memory grow with pairs times periods, so of many groups the outermost are paired.
_MOST_PAIRED_GROUPS = 30
_MOST_PAIR_PERIODS = 200_000


@dataclass(frozen=True, kw_only=True)
class Alarm:
    """`value` is the gap from `since` on, `before` the one until then, and `lately` the last one.

    Its `origin` is `always` where the earlier periods show it too, `new` where they are within
    tolerance, `reversed` where they are beyond it the other way, and `again` after an ended alarm.
    `labelled_share` is set where the gap is that of the labelled rows, and some have no label.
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
    labelled_share: float | None = None


class GapWatch:
    """One metric of one attribute. A gap here has a direction: `upper[i]` above `lower[i]`."""

    def __init__(self, watch: Watch, trends: Trends, metric: Metric) -> None:
        self.trends = trends
        self.metric = metric
        self.periods = watch.history.names
        self.shares = trends.oriented(metric, metric.measure).low
        watched = watch.directed_gaps(trends.attribute, metric)
        self.gap_count = int(watched.sum())
        self.upper, self.lower = self._directed_pairs(watched).T
        limits = watch.limits(trends.attribute, metric)
        accepted = watch.accepted(trends.attribute, metric)[self.upper, self.lower]
        self.limits = np.max([limits[self.upper], limits[self.lower], accepted], axis=0)

    def _directed_pairs(self, watched: Mask) -> Codes:
        """The risk is shared among all watched gaps, so the data may choose which to follow."""
        others = np.arange(REFERENCE + 1, len(self.trends.names))
        pairs = [(group, REFERENCE) for group in others] + [(REFERENCE, group) for group in others]
        known = others[others < self.trends.known]
        highest = lowest = known
        most = min(_MOST_PAIRED_GROUPS, isqrt(_MOST_PAIR_PERIODS // len(self.periods)))
        if len(known) > most:
            above, below = _distances_from_everyone(self.shares)
            highest = known[np.argsort(-above[known], kind="stable")[:most]]
            lowest = known[np.argsort(-below[known], kind="stable")[:most]]
        pairs += [(high, low) for high in highest for low in lowest]
        return np.array([pair for pair in pairs if watched[pair]], dtype=np.int64).reshape(-1, 2)

    def alarms(self, risk: float, broken: Sequence[int] = ()) -> Iterator[Alarm]:
        """`risk` is the chance that one directed gap, while within its limit, ever alarms.

        Parity in the periods of a `broken` model says nothing, so they end no alarm.
        """
        alpha = self.trends.rules.alpha
        beyond = self._evidence_beyond()
        # Few gaps ever raise an alarm, and only those need the evidence that would end it.
        never_ending = np.zeros((*beyond.shape[:2], 1))
        raised = sorted(own.gap for own in episodes(beyond, never_ending, risk, alpha))
        if not raised:
            return
        within = self._evidence_within(raised)
        within[list(broken)] = 0
        seen: set[int] = set()
        for episode in episodes(beyond[:, raised], within, risk, alpha):
            gap = raised[episode.gap]
            yield self._alarm(replace(episode, gap=gap), is_again=gap in seen)
            seen.add(gap)

    def _tolerated(self, gaps: list[int] | slice) -> tuple[Any, Any]:
        """Within tolerance, the upper rate less a scale times the lower is at most a margin."""
        limits = self.limits[gaps]
        return (limits, 0.0) if self.metric.is_ratio else (1.0, limits)

    def _evidence_beyond(self) -> Floats:
        """In each period, that each gap is beyond its limit."""
        upper, lower = columns(self.shares, self.upper), columns(self.shares, self.lower)
        scale, margin = self._tolerated(slice(None))
        return log_returns(upper, lower, (1, scale), margin)

    def _evidence_within(self, gaps: list[int]) -> Floats:
        """In each period, that each of these gaps is within its limit."""
        upper = columns(self.shares, self.upper[gaps])
        lower = columns(self.shares, self.lower[gaps])
        scale, margin = self._tolerated(gaps)
        within = log_returns(lower, upper, (scale, 1), -margin)
        if not self.metric.negligible:
            return within
        # A harm that both sides have ceased to bear has no ratio, and its alarm must end too.
        slight = log_returns(lower, upper, (1, 1), -self.metric.negligible)
        is_outside = (upper.value > scale * lower.value)[..., None]
        return np.concatenate([within, np.where(is_outside, -np.inf, slight)], axis=-1)

    def _alarm(self, episode: Episode, *, is_again: bool) -> Alarm:
        gap = episode.gap
        sides = [int(self.upper[gap]), int(self.lower[gap])]
        telling = self.trends.periods_with_cases(self.metric.measure, sides)
        end = len(self.periods) if episode.ended is None else episode.ended
        during = telling[(telling >= episode.since) & (telling < end)]
        before = self._pooled(sides, telling[telling < episode.since])
        return Alarm(
            attribute=self.trends.attribute,
            group=self.trends.names[max(sides)],
            reference=self.trends.names[min(sides)],
            metric=self.metric.name,
            since=self.periods[episode.since],
            raised=self.periods[episode.raised],
            ended=None if episode.ended is None else self.periods[episode.ended],
            origin="again" if is_again else self._origin(before, self.limits[gap]),
            value=self._value(sides, self._pooled(sides, during)),
            before=self._value(sides, before),
            lately=self._value(sides, self._pooled(sides, during[-_LATELY:])),
            labelled_share=self._labelled_share(sides, during),
        )

    def _pooled(self, sides: list[int], periods: Codes) -> Sides | None:
        """Both sides with the same weight in each period, so that seasons make no gap."""
        if not len(periods):
            return None
        cells = np.ix_(periods, np.array(sides))
        values, sizes = self.shares.value[cells], self.shares.size[cells]
        weights = 1 / (1 / sizes).sum(axis=1)
        weights /= weights.sum()
        means = np.minimum(1, weights @ values)
        effective = 1 / (weights**2 @ (1 / sizes))
        upper, lower = (Average(0, 0, float(means[n]), float(effective[n])) for n in (0, 1))
        return upper, lower

    def _value(self, sides: list[int], pair: Sides | None) -> float | None:
        """The later of the two groups against the earlier, which may be the reference."""
        if pair is None:
            return None
        ours, theirs = pair if sides[0] > sides[1] else pair[::-1]
        if not self.metric.is_ratio:
            return ours.value - theirs.value
        return ours.value / theirs.value if theirs.value else None

    def _origin(self, before: Sides | None, limit: float) -> Origin:
        if before is None:
            return "always"
        intervals = ScoreIntervals(_STRICT)
        if self.metric.is_ratio:
            low, high = intervals.ratio(*before)
            least = 1 / limit
        else:
            low, high = intervals.difference(*before)
            least = -limit
        if high < least:
            return "reversed"
        if low > limit:
            return "always"
        return "new" if high < limit else "unclear"

    def _labelled_share(self, sides: list[int], periods: Codes) -> float | None:
        if not self.metric.needs_labels or not len(periods):
            return None
        labelled = self.trends.estimates(LABELLED)
        cells = np.ix_(periods, np.array(sides))
        share = float(np.average(labelled.low.value[cells], weights=labelled.cases[cells]))
        return share if share < 1 - 1e-9 else None


def _distances_from_everyone(shares: Shares) -> tuple[Floats, Floats]:
    """How far each group has surely been above everyone's rate since some period, and below."""
    values = np.nan_to_num(shares.value)
    cases = np.maximum(shares.size.sum(axis=1, keepdims=True), 1e-9)
    everyone = (values * shares.size).sum(axis=1, keepdims=True) / cases

    def since_each_period(figures: Floats) -> Floats:
        return np.asarray(figures[::-1].cumsum(axis=0))

    size = since_each_period(shares.size) + 1e-9
    distance = since_each_period((values - everyone) * shares.size) / size
    variance = since_each_period(everyone * (1 - everyone) * shares.size) + 1
    doubt = 3 * np.sqrt(variance) / size
    return (distance - doubt).max(axis=0), (-distance - doubt).max(axis=0)
