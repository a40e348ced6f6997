"""Each rate and gap of one attribute in every period, as arrays by period and then by group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED
from faircode.counts import UNKNOWN
from faircode.inference.averages import DIGITS, Average
from faircode.inference.bootstrap import BootstrapIntervals
from faircode.inference.intervals import Limits, difference, ratio_lows, share_limits
from faircode.inference.sequential import Shares
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.monitoring.history import RECENT, History
from faircode.spec import Rules
from faircode.values import Codes, Floats

Places = Sequence[int] | Codes
GroupPairs = Sequence[tuple[int, int]]  # the places of a group and of the one it is set against


@dataclass(frozen=True)
class Range:
    """A rate at the lowest and the highest that it can be; NaN without cases."""

    low: Shares
    high: Shares
    cases: Floats

    def complement(self) -> "Range":
        return Range(_complement(self.high), _complement(self.low), self.cases)

    def of(self, groups: Places) -> "Range":
        return Range(columns(self.low, groups), columns(self.high, groups), self.cases[:, groups])

    def limits(self, alpha: float) -> tuple[Limits, Limits]:
        low, high = (
            share_limits(e.value, np.maximum(e.size, 1e-9), alpha) for e in (self.low, self.high)
        )
        return low, high

    def average(self, now: int, place: int) -> Average:
        """Of a period in which the rate has one value."""
        return Average(0, 0, float(self.low.value[now, place]), float(self.low.size[now, place]))


def columns(shares: Shares, groups: Places) -> Shares:
    return Shares(shares.value[:, groups], shares.size[:, groups])


def _complement(shares: Shares) -> Shares:
    return Shares(1 - shares.value, shares.size)


class Trend(NamedTuple):
    """`low` and `high` are one value wherever no missing label bears on it."""

    low: Floats
    high: Floats
    ci_low: Floats
    ci_high: Floats
    n_group: Floats
    n_reference: Floats

    @property
    def value(self) -> Floats:
        return np.where((self.low == self.high) & np.isfinite(self.low), self.low, np.nan)


class Trends:
    """The first of `names` is the reference. In `doubted` periods, no label is taken as known.

    A figure is that of the labelled rows, as in an audit. If it is asked for as `bounded`, it
    spans all that the missing labels allow.
    """

    def __init__(
        self, history: History, attribute: str, doubted: Collection[int], rules: Rules
    ) -> None:
        self.attribute, self.names, self.rules = attribute, history.groups[attribute], rules
        self.periods, self.doubted = history.of(attribute), doubted
        self.places = {name: place for place, name in enumerate(self.names)}
        self.known = len(self.names) - (UNKNOWN in self.places)  # unknown rows come last
        recent = self.periods[: history.latest + 1][-RECENT:]
        self.has_many_unknown = max(own.unknown_share for own in recent) > MOST_UNKNOWN_IGNORED
        self._estimates: dict[Measure, Range] = {}
        self._bounds: dict[Measure, Range] = {}

    def listed(self, in_alarm: Collection[str]) -> range:
        """The groups that are shown against the reference. A few unknown rows are, if in alarm."""
        shows_unknown = self.has_many_unknown or UNKNOWN in in_alarm
        return range(1, len(self.names) if shows_unknown else self.known)

    def estimates(self, rate: Measure) -> Range:
        if rate in self._estimates:
            return self._estimates[rate]
        shape = len(self.periods), len(self.names)
        value, size, cases = np.full(shape, np.nan), np.zeros(shape), np.zeros(shape)
        for now, period in enumerate(self.periods):
            cases[now, [self.places[name] for name in period.too_small]] = np.nan
            if rate.needs_labels and now in self.doubted:
                continue
            for name, counts in period.groups.items():
                if share := rate.estimate(counts):
                    cell = now, self.places[name]
                    value[cell], size[cell], cases[cell] = share.value, share.size, share.total
        self._estimates[rate] = Range(Shares(value, size), Shares(value, size), cases)
        return self._estimates[rate]

    def bounds(self, rate: Measure) -> Range:
        seen = self.estimates(rate)
        if not rate.needs_labels:
            return seen
        if rate in self._bounds:
            return self._bounds[rate]
        low, high = (Shares(seen.low.value.copy(), seen.low.size.copy()) for _ in range(2))
        cases = seen.cases.copy()
        ends = (
            (low, rate.at_extreme(highest=False) or rate, 0),
            (high, rate.at_extreme(highest=True) or rate, 1),
        )
        for now, period in enumerate(self.periods):
            is_doubted = now in self.doubted
            for name, counts in period.groups.items():
                if not (is_doubted or counts.unlabelled):
                    continue
                cell = now, self.places[name]
                cases[cell] = rate.cases(counts)
                for end, extreme, furthest in ends:
                    share = None if is_doubted else extreme.estimate(counts)
                    end.value[cell] = share.value if share else furthest
                    end.size[cell] = share.size if share else 0
        self._bounds[rate] = Range(low, high, cases)
        return self._bounds[rate]

    def oriented(self, metric: Metric, rate: Measure, *, bounded: bool = False) -> Range:
        """The rate as the metric compares it: its complement, for the other decision."""
        own = self.bounds(rate) if bounded else self.estimates(rate)
        return own.complement() if metric.is_complement(self.rules) else own

    def rate(self, rate: Measure, *, bounded: bool = False) -> Trend:
        own = self.bounds(rate) if bounded else self.estimates(rate)
        low, high = own.limits(self.rules.alpha)
        trend = Trend(low.value, high.value, low.low, high.high, own.cases, own.cases * np.nan)
        if self.rules.intervals == "bootstrap":
            method = BootstrapIntervals(self.rules)
            for now, place in np.argwhere(np.isfinite(trend.value)):
                interval = method.rate(own.average(now, place))
                trend.ci_low[now, place], trend.ci_high[now, place] = interval
        return trend

    def gap(self, metric: Metric, pairs: GroupPairs, *, bounded: bool = False) -> Trend:
        """With two rates it is the larger part. Its interval is that of its size, signed."""
        groups, against = np.array(pairs).T
        ranges = [self.oriented(metric, rate, bounded=bounded) for rate in metric.measures]
        sides = [(own.of(groups), own.of(against)) for own in ranges]
        parts = [_gap(metric, *pair, self.rules.alpha / len(sides)) for pair in sides]
        trend = parts[0] if len(parts) == 1 else _larger(*parts)
        if self.rules.intervals == "bootstrap":
            self._resample(trend, metric, sides)
        return trend

    def _resample(self, trend: Trend, metric: Metric, sides: Sequence[tuple[Range, Range]]) -> None:
        method = BootstrapIntervals(self.rules)
        for now, place in np.argwhere(np.isfinite(trend.value)):
            pairs = [(a.average(now, place), b.average(now, place)) for a, b in sides]
            if len(pairs) > 1:
                low, high = method.larger_gap(pairs)
                if trend.low[now, place] < 0:
                    low, high = -high, 0.0 - low
            elif metric.is_ratio:
                low, high = method.ratio(*pairs[0])
            else:
                low, high = method.difference(*pairs[0])
            trend.ci_low[now, place], trend.ci_high[now, place] = low, high


def _gap(metric: Metric, ours: Range, theirs: Range, alpha: float) -> Trend:
    (a_low, a_high), (b_low, b_high) = ours.limits(alpha), theirs.limits(alpha)
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.is_ratio:
            values = a_low.value / b_high.value, a_high.value / b_low.value
            ends = ratio_lows(a_low, b_high)[0], 1 / ratio_lows(a_high, b_low)[1]
        else:
            values = a_low.value - b_high.value, a_high.value - b_low.value
            ends = difference(a_low, b_high)[0].clip(-1), difference(a_high, b_low)[1].clip(max=1)
    low, high = np.round(values, 15)
    return Trend(low, high, *ends, ours.cases, theirs.cases)


def _larger(a: Trend, b: Trend) -> Trend:
    is_first = abs(a.low + a.high).round(DIGITS) >= abs(b.low + b.high).round(DIGITS)
    lead = Trend(*np.where(np.isnan(a.low + b.low), np.nan, np.where(is_first, a, b)))
    sign = np.where(lead.low + lead.high < 0, -1, 1)

    def signed_size(*intervals: tuple[Floats, Floats]) -> Floats:
        least = np.max([np.maximum(low, -high).clip(0) for low, high in intervals], axis=0)
        most = np.max([np.maximum(-low, high) for low, high in intervals], axis=0)
        return np.sort([sign * least + 0.0, sign * most + 0.0], axis=0)

    low, high = signed_size((a.low, a.high), (b.low, b.high))
    ci_low, ci_high = signed_size((a.ci_low, a.ci_high), (b.ci_low, b.ci_high))
    n_group = np.where(is_first, a.n_group, b.n_group)
    n_reference = np.where(is_first, a.n_reference, b.n_reference)
    return Trend(low, high, ci_low, ci_high, n_group, n_reference)
