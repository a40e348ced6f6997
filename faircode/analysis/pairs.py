"""All pairs of groups within one attribute."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb, log

import numpy as np
from numpy.typing import NDArray

from faircode.analysis.gaps import DIGITS, Gap, Judge, driver
from faircode.counts import AttributeCounts, Confusion, Counts
from faircode.inference.exact_test import log_table_chance
from faircode.inference.intervals import Pair, ScoreIntervals
from faircode.measures.metrics import EQUALIZED_ODDS, METRICS, TESTED_RATES, Metric
from faircode.measures.rates import SELECTION_RATE, Proportion, Rate
from faircode.settings import Settings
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


def _is_forced(rate: Rate, counts: Confusion) -> bool:
    return rate in EQUALIZED_ODDS.rates and counts.labels_one_decision


def count_tests(attribute: AttributeCounts) -> int:
    groups = attribute.compared.values()
    return sum(comb(sum(rate.of(c) is not None for c in groups), 2) for rate in TESTED_RATES)


class Comparison:
    """Arrays have one entry for each pair: `group[i]` against `against[i]`."""

    def __init__(self, attribute: AttributeCounts, settings: Settings, correction: int) -> None:
        self.attribute = attribute
        self.settings = settings
        self.judge = Judge(settings, correction)
        self.groups = attribute.compared
        # The reference first, then by size, so that each pair reads against its larger side.
        self.names = sorted(
            self.groups, key=lambda name: (name != attribute.reference, -self.groups[name].rows)
        )
        self.against, self.group = np.triu_indices(len(self.names), k=1)
        self._proportions: dict[Rate, list[Proportion | None]] = {}

    def _of_each(self, rate: Rate) -> list[Proportion | None]:
        if rate not in self._proportions:
            groups = (self.groups[name] for name in self.names)
            self._proportions[rate] = [None if _is_forced(rate, c) else rate.of(c) for c in groups]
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

    def outside_ratio_band(self) -> Mask:
        selected = self._array(SELECTION_RATE, "value")
        favoured = selected if self.settings.favourable == "positive" else 1 - selected
        a, b = favoured[self.group], favoured[self.against]
        return (np.minimum(a, b) - self.settings.min_ratio * np.maximum(a, b)).round(DIGITS) < 0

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
        room = log(self.settings.alpha / max(1, self.judge.correction)) - self.log_chance(rate)
        trials = np.nan_to_num(self._array(rate, "size"))
        tables = np.minimum(trials[self.group], trials[self.against]) + 2
        result: Mask = among & (room > np.log(tables) + 0.01)
        for index in np.flatnonzero(among & ~result & (room > -0.01)):
            result[index] = self.judge.is_significant(self.pair(rate, int(index)))
        return result

    def flagged(self, rate: Rate) -> Mask:
        beyond = self.sizes(rate) > self.settings.tolerance
        if rate is SELECTION_RATE:
            beyond |= self.outside_ratio_band()
        return self.significant(rate, beyond)

    def gaps(self) -> Iterator[Gap]:
        """Every metric for every group against the reference."""
        position = {name: index for index, name in enumerate(self.names)}
        for name in self.groups:
            if position[name]:
                yield from (self.gap(metric, position[name], 0) for metric in METRICS)

    def gap(self, metric: Metric, group: int, reference: int) -> Gap:
        def blank(rate: Rate, note: str) -> Gap:
            return Gap(
                attribute=self.attribute.name,
                group=self.names[group],
                reference=self.names[reference],
                metric=metric.name,
                n_group=rate.counts(self.groups[self.names[group]])[1],
                n_reference=rate.counts(self.groups[self.names[reference]])[1],
                note=note,
            )

        pairs = []
        for rate in metric.rates:
            a, b = self._of_each(rate)[group], self._of_each(rate)[reference]
            if a is None or b is None:
                lacking = self.names[group if a is None else reference]
                if _is_forced(rate, self.groups[lacking]):
                    return blank(rate, f"only one decision has labels in {lacking}")
                return blank(rate, f"no {rate.among} in {lacking}")
            if metric.kind == "ratio":
                a, b = self.settings.favoured(a), self.settings.favoured(b)
            if metric.kind == "ratio" and not b.value:
                where = self.names[reference] if a.value else "either group"
                return blank(rate, f"no finite ratio: no favourable decisions in {where}")
            pairs.append((a, b))
        part = driver(pairs)
        note = ("driven_by_tpr_gap", "driven_by_fpr_gap")[part] if len(pairs) > 1 else ""
        return self.judge.measure(blank(metric.rates[part], note), metric, pairs)

    def widest(self, metric: Metric, *, solid_only: bool = False) -> WidestGap | None:
        """With `solid_only`, a pair needs `min_denominator` on both sides, or a flag, to count."""
        defined = [~np.isnan(self.sizes(rate)) for rate in metric.rates]
        chosen = [
            self._solid(rate) if solid_only else mask
            for rate, mask in zip(metric.rates, defined, strict=True)
        ]
        if not np.logical_and.reduce(defined).any() or not np.any(chosen):
            return None
        together = ScoreIntervals(self.settings.alpha / int(np.sum(defined)))
        parts = [
            self._widest_on(metric, rate, mask, together)
            for rate, mask in zip(metric.rates, chosen, strict=True)
            if mask.any()
        ]
        widest = max(parts, key=lambda part: part.value)
        low = widest.ci_low if len(metric.rates) == 1 else max(0.0, widest.ci_low)
        return replace(widest, ci_low=low, ci_high=max(part.ci_high for part in parts))

    def _solid(self, rate: Rate) -> Mask:
        enough = self._array(rate, "size") >= self.settings.min_denominator
        return (enough[self.group] & enough[self.against]) | self.flagged(rate)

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


def compare(attributes: Sequence[AttributeCounts], settings: Settings) -> list[Comparison]:
    """Share the audit's alpha equally between attributes, then between each one's tests.

    That is a weighted Bonferroni correction: an attribute with many groups pays for its own pairs
    and does not blunt the tests of the others.
    """
    tests = [count_tests(attribute) for attribute in attributes]
    shares = sum(count > 0 for count in tests)
    return [
        Comparison(attribute, settings, correction=count * shares)
        for attribute, count in zip(attributes, tests, strict=True)
    ]


def flagged_gaps(counts: Counts, settings: Settings, metric: Metric) -> Iterator[Gap]:
    """The metric's flagged gaps between any two groups, the reference or not."""
    for comparison in compare(counts.attributes, settings):
        flagged = np.logical_or.reduce([comparison.flagged(rate) for rate in metric.rates])
        for a, b in zip(comparison.group[flagged], comparison.against[flagged], strict=True):
            gap = comparison.gap(metric, a, b)
            if gap.verdict == "undefined":  # an infinite ratio is 0 the other way round
                gap = comparison.gap(metric, b, a)
            if gap.verdict == "flagged":
                yield gap
