"""Each rate and gap of one attribute in every period, as arrays by period and then by group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faircode.analysis.pairs import MOST_UNKNOWN_IGNORED
from faircode.inference.averages import DIGITS
from faircode.inference.intervals import Limits, difference, ratio_lows, share_limits
from faircode.inference.sequential import RECENT, Shares
from faircode.margins import UNKNOWN
from faircode.measures.metrics import Metric
from faircode.measures.rates import Rate
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats


@dataclass(frozen=True)
class Range:
    """A rate at the lowest and the highest that the missing labels allow; NaN without cases."""

    low: Shares
    high: Shares
    cases: Floats

    def complement(self) -> "Range":
        low, high = (Shares(1 - end.value, end.size) for end in (self.high, self.low))
        return Range(low, high, self.cases)

    def of(self, groups: Sequence[int]) -> "Range":
        low, high = (Shares(e.value[:, groups], e.size[:, groups]) for e in (self.low, self.high))
        return Range(low, high, self.cases[:, groups])

    def limits(self, alpha: float) -> tuple[Limits, Limits]:
        low, high = (
            share_limits(e.value, np.maximum(e.size, 1e-9), alpha) for e in (self.low, self.high)
        )
        return low, high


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
    """The first of `names` is the reference. In `doubted` periods, no label is taken as known."""

    def __init__(
        self, history: History, attribute: str, doubted: Collection[int], rules: Rules
    ) -> None:
        self.attribute, self.names, self.rules = attribute, history.groups[attribute], rules
        self.periods, self.doubted = history.of(attribute), doubted
        # Rows of unknown group are watched like a group, where they are too many to ignore.
        unknown = (own.unknown_share for own in self.periods[: history.latest + 1][-RECENT:])
        skipped = UNKNOWN if max(unknown) <= MOST_UNKNOWN_IGNORED else None
        self.others = [place for place, name in enumerate(self.names) if place and name != skipped]
        self._ranges: dict[Rate, Range] = {}

    def range(self, rate: Rate) -> Range:
        if rate not in self._ranges:
            self._ranges[rate] = self._range(rate)
        return self._ranges[rate]

    def _range(self, rate: Rate) -> Range:
        ends = [rate.at_extreme(highest=h) for h in (False, True)] if rate.needs_labels else None
        found = np.tile([np.nan, 0, np.nan, 0, 0], (len(self.periods), len(self.names), 1))
        places = {name: place for place, name in enumerate(self.names)}
        for now, period in enumerate(self.periods):
            found[now, [places[name] for name in period.too_small], 4] = np.nan
            for name, counts in period.groups.items():
                if ends and now in self.doubted:
                    found[now, places[name]] = 0, 0, 1, 0, rate.counts(counts)[1]
                elif ends and counts.unlabelled:
                    low, high = (end.estimate(counts) for end in ends)
                    found[now, places[name]] = (
                        *((low.value, low.size) if low else (0, 0)),
                        *((high.value, high.size) if high else (1, 0)),
                        rate.counts(counts)[1],
                    )
                elif p := rate.estimate(counts):
                    found[now, places[name]] = p.value, p.size, p.value, p.size, p.total
        low, low_size, high, high_size, cases = np.moveaxis(found, -1, 0)
        return Range(Shares(low, low_size), Shares(high, high_size), cases)

    def sides(self, metric: Metric, rate: Rate) -> tuple[Range, Range]:
        """The other groups, and the reference beside each."""
        own = (
            self.range(rate).complement() if metric.is_complement(self.rules) else self.range(rate)
        )
        return own.of(self.others), own.of([0] * len(self.others))

    def rate(self, rate: Rate) -> Trend:
        low, high = (own := self.range(rate)).limits(self.rules.alpha)
        return Trend(low.value, high.value, low.low, high.high, own.cases, own.cases * np.nan)

    def gap(self, metric: Metric) -> Trend:
        """With two rates it is the larger part. Its interval is that of its size, signed."""
        if not metric.rates[1:]:
            return self._part(metric, metric.rates[0], self.rules.alpha)
        a, b = (self._part(metric, rate, self.rules.alpha / 2) for rate in metric.rates)
        is_first = abs(a.low + a.high).round(DIGITS) >= abs(b.low + b.high).round(DIGITS)
        lead = Trend(*np.where(np.isnan(a.low + b.low), np.nan, np.where(is_first, a, b)))

        def sizes(low: str, high: str) -> Floats:
            ends = [(getattr(part, low), getattr(part, high)) for part in (a, b)]
            least = np.max([np.maximum(low, -high).clip(0) for low, high in ends], axis=0)
            most = np.max([np.maximum(-low, high) for low, high in ends], axis=0)
            sign = np.where(lead.low + lead.high < 0, -1, 1)
            return np.sort([sign * least + 0.0, sign * most + 0.0], axis=0)

        cases = np.where(is_first, a[4:], b[4:])
        return Trend(*sizes("low", "high"), *sizes("ci_low", "ci_high"), *cases)

    def _part(self, metric: Metric, rate: Rate, alpha: float) -> Trend:
        ours, theirs = self.sides(metric, rate)
        (a_low, a_high), (b_low, b_high) = ours.limits(alpha), theirs.limits(alpha)
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric.is_ratio:
                values = a_low.value / b_high.value, a_high.value / b_low.value
                ends = ratio_lows(a_low, b_high)[0], 1 / ratio_lows(a_high, b_low)[1]
            else:
                values = a_low.value - b_high.value, a_high.value - b_low.value
                ends = (
                    difference(a_low, b_high)[0].clip(-1),
                    difference(a_high, b_low)[1].clip(max=1),
                )
        low, high = np.round(values, 15)
        return Trend(low, high, *ends, ours.cases, theirs.cases)
