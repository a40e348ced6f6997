"""Each rate and gap of one attribute in every period, as arrays by period and then by group.

A period's figures are those that an audit of its rows would give. They are computed for all
periods at once, from the same estimates and limits.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from faircode.comparing.gaps import interval_of_gap
from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED
from faircode.counts import UNKNOWN
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS, Average
from faircode.inference.bootstrap import BootstrapIntervals
from faircode.inference.intervals import Limits, difference, ratio_lows, share_limits
from faircode.inference.sequential import Shares
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.monitoring.history import RECENT, History
from faircode.spec import Rules
from faircode.values import Codes, Floats

REFERENCE = 0  # the reference's place among the groups
Places = Sequence[int] | Codes
PlacePairs = Sequence[tuple[int, int]]  # the places of a group and of the one it is set against


@dataclass(frozen=True)
class RateRange:
    """A rate at the lowest and the highest that missing labels allow; NaN without cases.

    `cases` is NaN where a group is withheld.
    """

    low: Shares
    high: Shares
    cases: Floats

    def complement(self) -> "RateRange":
        return RateRange(_complement(self.high), _complement(self.low), self.cases)

    def of(self, groups: Places) -> "RateRange":
        return RateRange(
            columns(self.low, groups), columns(self.high, groups), self.cases[:, groups]
        )

    def limits(self, alpha: float) -> tuple[Limits, Limits]:
        """The interval around its lowest value, and that around its highest."""
        return (
            share_limits(self.low.value, np.maximum(self.low.size, 1e-9), alpha),
            share_limits(self.high.value, np.maximum(self.high.size, 1e-9), alpha),
        )

    def average(self, now: int, place: int) -> Average:
        """Of a period in which the rate has one value."""
        return Average(0, 0, float(self.low.value[now, place]), float(self.low.size[now, place]))


def columns(shares: Shares, groups: Places) -> Shares:
    return Shares(shares.value[:, groups], shares.size[:, groups])


def _complement(shares: Shares) -> Shares:
    return Shares(1 - shares.value, shares.size)


def _at_both_extremes(rate: Measure) -> tuple[Measure, Measure]:
    """The rate with every missing label taken to lower it, and with every one taken to raise it."""
    lowest, highest = rate.at_extreme(highest=False), rate.at_extreme(highest=True)
    assert lowest and highest, "monitoring follows rates, which have extremes"  # noqa: PT018
    return lowest, highest


class Trend(NamedTuple):
    """A rate or a gap in every period.

    `low` and `high` are the bounds that missing labels allow, and are equal where none is missing.
    """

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
        self.attribute = attribute
        self.names = history.groups[attribute]
        self.rules = rules
        self.periods = history.of(attribute)
        self.doubted = doubted
        self.places = {name: place for place, name in enumerate(self.names)}
        # The number of known groups. The rows without a group come after them.
        self.known = self.places.get(UNKNOWN, len(self.names))
        recent = self.periods[: history.latest + 1][-RECENT:]
        self.has_many_unknown = max(own.unknown_share for own in recent) > MOST_UNKNOWN_IGNORED
        self._estimates: dict[Measure, RateRange] = {}
        self._bounds: dict[Measure, RateRange] = {}

    def listed(self, in_alarm: Collection[str]) -> range:
        """The groups that are shown against the reference. A few unknown rows are, if in alarm."""
        shows_unknown = self.has_many_unknown or UNKNOWN in in_alarm
        return range(1, len(self.names) if shows_unknown else self.known)

    def periods_with_cases(self, rate: Measure, groups: Places) -> Codes:
        """The places of the periods in which each of these groups has the rate."""
        sizes = self.estimates(rate).low.size[:, groups]
        return np.flatnonzero((sizes > 0).all(axis=1))

    def estimates(self, rate: Measure) -> RateRange:
        """The rate among the labelled rows, so its lowest and highest are the same."""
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
        self._estimates[rate] = RateRange(Shares(value, size), Shares(value, size), cases)
        return self._estimates[rate]

    def bounds(self, rate: Measure) -> RateRange:
        """The rate among all rows. It may be anything from 0 to 1 where no label tells."""
        seen = self.estimates(rate)
        if not rate.needs_labels:
            return seen
        if rate in self._bounds:
            return self._bounds[rate]
        cases = seen.cases.copy()
        for cell, counts in self._lacking_labels:
            cases[cell] = rate.cases(counts)
        lowest, highest = _at_both_extremes(rate)
        low = self._at_extreme(seen.low, lowest, if_unknown=0)
        high = self._at_extreme(seen.high, highest, if_unknown=1)
        self._bounds[rate] = RateRange(low, high, cases)
        return self._bounds[rate]

    @cached_property
    def _lacking_labels(self) -> list[tuple[tuple[int, int], GroupCounts]]:
        """The counts with missing or doubted labels, by the places of their period and group."""
        return [
            ((now, self.places[name]), counts)
            for now, period in enumerate(self.periods)
            for name, counts in period.groups.items()
            if counts.unlabelled or now in self.doubted
        ]

    def _at_extreme(self, seen: Shares, extreme: Measure, if_unknown: float) -> Shares:
        value, size = seen.value.copy(), seen.size.copy()
        for (now, place), counts in self._lacking_labels:
            estimate = None if now in self.doubted else extreme.estimate(counts)
            value[now, place] = estimate.value if estimate else if_unknown
            size[now, place] = estimate.size if estimate else 0
        return Shares(value, size)

    def oriented(self, metric: Metric, rate: Measure, *, bounded: bool = False) -> RateRange:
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

    def gap(self, metric: Metric, pairs: PlacePairs, *, bounded: bool = False) -> Trend:
        """With two rates it is the larger part. Its interval is that of its size, signed."""
        groups, against = np.array(pairs).T
        ranges = [self.oriented(metric, rate, bounded=bounded) for rate in metric.measures]
        sides = [(own.of(groups), own.of(against)) for own in ranges]
        parts = [_gap(metric, *pair, self.rules.alpha / len(sides)) for pair in sides]
        trend = parts[0] if len(parts) == 1 else _larger(*parts)
        if self.rules.intervals == "bootstrap":
            self._resample(trend, metric, sides)
        return trend

    def _resample(
        self, trend: Trend, metric: Metric, sides: Sequence[tuple[RateRange, RateRange]]
    ) -> None:
        method = BootstrapIntervals(self.rules)
        for now, place in np.argwhere(np.isfinite(trend.value)):
            pairs = [
                (ours.average(now, place), theirs.average(now, place)) for ours, theirs in sides
            ]
            low, high = interval_of_gap(method, metric, pairs)
            trend.ci_low[now, place], trend.ci_high[now, place] = low, high


def _gap(metric: Metric, ours: RateRange, theirs: RateRange, alpha: float) -> Trend:
    """It is lowest with our lowest rate against their highest, and highest the other way round."""
    our_lowest, our_highest = ours.limits(alpha)
    their_lowest, their_highest = theirs.limits(alpha)
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.is_ratio:
            low = our_lowest.value / their_highest.value
            high = our_highest.value / their_lowest.value
            ci_low, _ = ratio_lows(our_lowest, their_highest)
            _, low_of_inverse = ratio_lows(our_highest, their_lowest)
            ci_high = 1 / low_of_inverse
        else:
            low = our_lowest.value - their_highest.value
            high = our_highest.value - their_lowest.value
            ci_low = difference(our_lowest, their_highest)[0].clip(min=-1)
            ci_high = difference(our_highest, their_lowest)[1].clip(max=1)
    return Trend(low.round(15), high.round(15), ci_low, ci_high, ours.cases, theirs.cases)


def _larger(first: Trend, second: Trend) -> Trend:
    """The larger of two gaps in each period, with its sign. It is NaN unless both are defined."""
    # A gap between bounds is ranked by their middle. Halving would change neither order nor sign.
    first_middle, second_middle = first.low + first.high, second.low + second.high
    is_first = abs(first_middle).round(DIGITS) >= abs(second_middle).round(DIGITS)
    sign = np.where(np.where(is_first, first_middle, second_middle) < 0, -1, 1)

    def signed_size(*intervals: tuple[Floats, Floats]) -> Floats:
        least = np.max([np.maximum(low, -high).clip(0) for low, high in intervals], axis=0)
        most = np.max([np.maximum(-low, high) for low, high in intervals], axis=0)
        # Adding 0 turns -0.0 into 0.0.
        return np.sort([sign * least + 0.0, sign * most + 0.0], axis=0)

    low, high = signed_size((first.low, first.high), (second.low, second.high))
    ci_low, ci_high = signed_size((first.ci_low, first.ci_high), (second.ci_low, second.ci_high))
    n_group = np.where(is_first, first.n_group, second.n_group)
    n_reference = np.where(is_first, first.n_reference, second.n_reference)
    return Trend(low, high, ci_low, ci_high, n_group, n_reference)
