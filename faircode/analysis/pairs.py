"""All pairs of groups within one attribute."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircode.analysis.findings import Finding, as_evidence
from faircode.analysis.gaps import Gap, Judge, driver
from faircode.inference.exact_test import log_table_chance
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.proportions import DIGITS, Pair, Proportion
from faircode.margins import AttributeCounts, Confusion, Counts
from faircode.measures.metrics import Metric, tested_rates
from faircode.measures.rates import Rate, Undefined
from faircode.spec import Rules
from faircode.values import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class WidestGap:
    """The two groups furthest apart on a metric, as `higher` minus `lower`.

    The interval holds for this pair's true gap, and for the widest true gap of any pair.
    """

    attribute: str
    metric: str
    rate: str
    higher: str
    lower: str
    value: float
    ci_low: float
    ci_high: float
    n_higher: int
    n_lower: int


class Pairs:
    """Arrays have one entry for each pair: `group[i]` against `against[i]`."""

    def __init__(self, attribute: AttributeCounts, judge: Judge, metrics: Sequence[Metric]) -> None:
        self.attribute, self.judge, self.metrics = attribute, judge, metrics
        self.rules = judge.rules
        self.groups = attribute.compared
        # The reference first, then by size, so that each pair reads against its larger side.
        self.names = sorted(
            self.groups, key=lambda name: (name != attribute.reference, -self.groups[name].rows)
        )
        self.against, self.group = np.triu_indices(len(self.names), k=1)
        self._proportions: dict[Rate, list[Proportion | Undefined]] = {}

    def _of_each(self, rate: Rate) -> list[Proportion | Undefined]:
        if rate not in self._proportions:
            self._proportions[rate] = [rate.estimate(self.groups[name]) for name in self.names]
        return self._proportions[rate]

    def _array(self, rate: Rate, field: str) -> Floats:
        return np.array([getattr(p, field) if p else np.nan for p in self._of_each(rate)])

    def pair_names(self, index: int) -> tuple[str, str]:
        return self.names[self.group[index]], self.names[self.against[index]]

    def pair(self, rate: Rate, index: int) -> Pair:
        proportions = self._of_each(rate)
        a, b = proportions[self.group[index]], proportions[self.against[index]]
        assert a and b, "only pairs with a defined gap are looked up"  # noqa: PT018
        return a, b

    def sizes(self, rate: Rate) -> Floats:
        """The size of each pair's gap; NaN, which fails every comparison, where undefined."""
        values = self._array(rate, "value")
        return np.abs(values[self.group] - values[self.against]).round(DIGITS)

    def beyond(self, metric: Metric, rate: Rate) -> Mask:
        """Which pairs' values lie outside the metric's band, either way round."""
        low, high = metric.band(self.rules)
        if not metric.is_ratio:
            return self.sizes(rate) > high
        sides = (p and metric.oriented(p, self.rules) for p in self._of_each(rate))
        values = np.array([p.value if p else np.nan for p in sides])
        a, b = values[self.group], values[self.against]
        return np.asarray((np.minimum(a, b) - low * np.maximum(a, b)).round(DIGITS) < 0)

    def log_chance(self, rate: Rate) -> Floats:
        """Lower for pairs whose gap is harder to put down to chance."""
        counts = [p.effective_counts if p else (0, 0) for p in self._of_each(rate)]
        events, trials = np.array(counts, dtype=float).reshape(-1, 2).T
        a, b = self.group, self.against
        return log_table_chance(events[a], trials[a], events[b], trials[b])

    def significant(self, rate: Rate, among: Mask) -> Mask:
        """Which of the chosen pairs differ after correction."""
        # A p-value lies between its table's chance and that times the number of tables,
        # so few of many pairs need the exact sum.
        room = log(self.rules.alpha / max(1, self.judge.correction)) - self.log_chance(rate)
        trials = np.nan_to_num(self._array(rate, "size"))
        tables = np.minimum(trials[self.group], trials[self.against]) + 2
        result: Mask = among & (room > np.log(tables) + 0.01)
        for index in np.flatnonzero(among & ~result & (room > -0.01)):
            result[index] = self.judge.is_significant(self.pair(rate, int(index)))
        return result

    def flagged(self, metrics: Iterable[Metric], only: Rate | None = None) -> Mask:
        """The pairs that any of the metrics flags; with `only`, on that rate."""
        flags = np.zeros(len(self.group), dtype=bool)
        for metric in metrics:
            for rate in (rate for rate in metric.rates if only in (None, rate)):
                flags |= self.significant(rate, self.beyond(metric, rate) & ~flags)
        return flags

    def ranked(self, rates: Sequence[Rate], among: Mask) -> list[int]:
        """The chosen pairs: those against the reference first, then by strength of evidence."""
        chance = np.min([self.log_chance(rate) for rate in rates], axis=0)
        order = np.lexsort((chance, self.against != 0))
        return [int(index) for index in order[among[order]]]

    def finding(self, code: str, index: int, rates: Iterable[Rate], **fields: Any) -> Finding:
        """About one pair, with those of the rates that are defined for it as evidence."""
        group, reference = self.pair_names(index)
        defined = {r: self.pair(r, index) for r in rates if not np.isnan(self.sizes(r)[index])}
        fields |= {"attribute": self.attribute.name, "group": group, "reference": reference}
        return Finding(code=code, evidence=as_evidence(defined), **fields)

    def gaps(self) -> Iterator[Gap]:
        """Every metric for every group against the reference."""
        others = (name for name in self.groups if name != self.names[0])
        return (self.gap(metric, name, self.names[0]) for name in others for metric in self.metrics)

    def gap(self, metric: Metric, group: str, reference: str) -> Gap:
        sides = {name: self.groups[name] for name in (group, reference)}
        if pairs := metric.estimate(sides, self.rules):
            rate = metric.rates[driver(pairs)]
            initials = "".join(word[0] for word in rate.name.split("_"))
            note = f"driven_by_{initials}_gap" if pairs[1:] else ""
        else:
            assert isinstance(pairs, Undefined)
            rate, note = pairs.rate, pairs.reason
        blank = Gap(
            attribute=self.attribute.name,
            group=group,
            reference=reference,
            metric=metric.name,
            n_group=rate.counts(sides[group])[1],
            n_reference=rate.counts(sides[reference])[1],
            note=note,
        )
        return self.judge.measure(blank, metric, pairs) if pairs else blank

    def flagged_gaps(self, metric: Metric) -> Iterator[Gap]:
        """Between any two groups, the reference or not."""
        for names in map(self.pair_names, np.flatnonzero(self.flagged([metric])).tolist()):
            gap = self.gap(metric, *names)
            # An infinite ratio is 0 the other way round.
            gap = self.gap(metric, *names[::-1]) if gap.verdict == "undefined" else gap
            if gap.verdict == "flagged":
                yield gap

    def widest(self, metric: Metric, *, solid_only: bool = False) -> WidestGap | None:
        """With `solid_only`, a pair needs `min_denominator` on both sides, or a flag, to count."""
        defined = [~np.isnan(self.sizes(rate)) for rate in metric.rates]
        chosen = [
            self._solid(rate) if solid_only else mask
            for rate, mask in zip(metric.rates, defined, strict=True)
        ]
        if not np.logical_and.reduce(defined).any() or not np.any(chosen):
            return None
        together = ScoreIntervals(self.rules.alpha / int(np.sum(defined)))
        parts = [
            self._widest_on(metric, rate, mask, together)
            for rate, mask in zip(metric.rates, chosen, strict=True)
            if mask.any()
        ]
        widest = max(parts, key=lambda part: part.value)
        low = widest.ci_low if len(metric.rates) == 1 else max(0.0, widest.ci_low)
        return replace(widest, ci_low=low, ci_high=max(part.ci_high for part in parts))

    def _solid(self, rate: Rate) -> Mask:
        enough = self._array(rate, "size") >= self.rules.min_denominator
        return (enough[self.group] & enough[self.against]) | self.flagged(self.metrics, rate)

    def _widest_on(
        self, metric: Metric, rate: Rate, among: Mask, together: ScoreIntervals
    ) -> WidestGap:
        index = int(np.argmax(np.where(among, self.sizes(rate), -1)))
        sides = sorted(
            zip(self.pair(rate, index), self.pair_names(index), strict=True),
            key=lambda side: -side[0].value,
        )
        (high, higher), (low, lower) = sides
        return WidestGap(
            attribute=self.attribute.name,
            metric=metric.name,
            rate=rate.name,
            higher=higher,
            lower=lower,
            value=round(high.value - low.value, 15),
            ci_low=together.difference(high, low)[0],
            ci_high=self._highest_limit(rate, among, together),
            n_higher=high.total,
            n_lower=low.total,
        )

    def _highest_limit(self, rate: Rate, among: Mask, together: ScoreIntervals) -> float:
        """Newcombe's upper limit, at its highest over the pairs and both directions."""
        values = self._array(rate, "value")
        limits = [together.rate(p) if p else (np.nan, np.nan) for p in self._of_each(rate)]
        down, up = np.abs(np.array(limits).T - values)
        a = np.concatenate([self.group[among], self.against[among]])
        b = np.concatenate([self.against[among], self.group[among]])
        return min(1.0, float((values[a] - values[b] + np.hypot(up[a], down[b])).max()))


def pair_up(counts: Counts, rules: Rules, metrics: Sequence[Metric]) -> list[Pairs]:
    """Share the audit's alpha equally between attributes, then between each one's tests.

    That is a weighted Bonferroni correction: an attribute with many groups pays for its own pairs
    and does not blunt the tests of the others.
    """

    def tests(groups: Collection[Confusion]) -> int:
        return sum(comb(sum(bool(r.estimate(c)) for c in groups), 2) for r in tested_rates(metrics))

    needed = [tests(attribute.compared.values()) for attribute in counts.attributes]
    shares = sum(count > 0 for count in needed)
    return [
        Pairs(attribute, Judge(rules, correction=count * shares), metrics)
        for attribute, count in zip(counts.attributes, needed, strict=True)
    ]
