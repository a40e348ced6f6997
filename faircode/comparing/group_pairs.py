"""All pairs of groups within one attribute."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import comb, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircode.comparing.gaps import Gap, Judge, driver
from faircode.counts import FEW_LABELS, UNKNOWN, AttributeCounts, Counts
from faircode.findings import Finding, as_evidence
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS, Average, Sides, side_by_side
from faircode.inference.intervals import Limits, ScoreIntervals
from faircode.measures.base import Chances, Measure, Undefined
from faircode.measures.metrics import Estimator, Metric, tested_measures
from faircode.measures.rates import ACCURACY
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import BLANK, Codes, Floats

Mask = NDArray[np.bool_]
MOST_UNKNOWN_IGNORED, MOST_UNKNOWN = 0.05, 0.5


class GroupPairs:
    """Arrays have one entry for each pair: `group[i]` against `against[i]`.

    For one of several classes, `whole` has the counts from which accuracy is taken.
    """

    def __init__(
        self,
        attribute: AttributeCounts,
        judge: Judge,
        metrics: Sequence[Metric],
        groups: Mapping[str, GroupCounts] | None = None,
        whole: Mapping[str, GroupCounts] | None = None,
    ) -> None:
        self.attribute, self.judge, self.metrics, self.rules = (
            attribute,
            judge,
            metrics,
            judge.rules,
        )
        self.groups, self.whole = groups or attribute.compared, whole
        self._chances: dict[object, Chances] = {}
        self._flags: dict[tuple[Metric, Measure], Mask] = {}
        # The reference first, then by size, so that each pair reads against its larger side.
        self.names = sorted(
            self.groups, key=lambda name: (name != attribute.reference, -self.groups[name].rows)
        )
        self._places = {name: place for place, name in enumerate(self.names)}
        self.against, self.group = np.triu_indices(len(self.names), k=1)
        self._averages: dict[Measure, list[Average | Undefined]] = {}

    def _of_each(self, rate: Measure) -> list[Average | Undefined]:
        if rate not in self._averages:
            groups = self.whole if self.whole and rate is ACCURACY else self.groups
            self._averages[rate] = [rate.estimate(groups[name]) for name in self.names]
        return self._averages[rate]

    @property
    def subject(self) -> dict[str, Any]:
        return {"attribute": self.attribute.name, "of_class": self.attribute.of_class}

    def array(self, rate: Measure, field: str) -> Floats:
        return np.array([getattr(p, field) if p else np.nan for p in self._of_each(rate)])

    def pair_names(self, index: int) -> tuple[str, str]:
        return self.names[self.group[index]], self.names[self.against[index]]

    def sides(self, rate: Measure, index: int) -> Sides:
        averages = self._of_each(rate)
        a, b = averages[self.group[index]], averages[self.against[index]]
        assert a and b, "only pairs with a defined gap are looked up"  # noqa: PT018
        return side_by_side(a, b)

    def sizes(self, rate: Measure) -> Floats:
        """The size of each pair's gap; NaN, which fails every comparison, where undefined."""
        values = self.array(rate, "value")
        return np.abs(values[self.group] - values[self.against]).round(DIGITS)

    def limits(
        self, metric: Metric, rate: Measure, intervals: ScoreIntervals
    ) -> tuple[Limits, Limits]:
        each = (
            intervals.limits(metric.oriented(p, self.rules)) if p else (np.nan,) * 4
            for p in self._of_each(rate)
        )
        table = np.array([*each], dtype=float).reshape(-1, 4).T
        return Limits(*table[:, self.group]), Limits(*table[:, self.against])

    def beyond(self, metric: Metric, rate: Measure, limit: float | None = None) -> Mask:
        """Which pairs' values lie outside the metric's band or this limit, either way round."""
        limit = limit or metric.band(self.rules)[1]
        if not metric.is_ratio:
            return self.sizes(rate) > limit
        sides = (p and metric.oriented(p, self.rules) for p in self._of_each(rate))
        values = np.array([p.value if p else np.nan for p in sides])
        a, b = values[self.group], values[self.against]
        excess = np.maximum(a, b) * min(limit, 1 / limit) - np.minimum(a, b)
        return np.asarray(excess.round(DIGITS - 1) > 0)

    def cleared(self, metric: Metric) -> Mask:
        """The pairs that are within tolerance by their interval."""
        intervals = self.judge.intervals_for(metric)
        parts = (self.limits(metric, rate, intervals) for rate in metric.measures)
        cleared: Mask = self.judge.clears(metric, parts)
        return cleared & ~self.flagged([metric]) if metric.negligible else cleared

    def with_unknown(self) -> "GroupPairs | None":
        """The rows of unknown group against the reference, if there are any."""
        attribute, reference = self.attribute, self.attribute.reference
        if reference is None or reference not in attribute.groups or not attribute.unknown_share:
            return None
        groups = {name: attribute.groups[name] for name in (reference, UNKNOWN)}
        return GroupPairs(attribute, self.judge, self.metrics, groups, self.whole)

    def _chances_of(self, rate: Measure) -> Chances:
        if rate.test not in self._chances:
            self._chances[rate.test] = rate.chances(self._of_each(rate), self.group, self.against)
        return self._chances[rate.test]

    def significant(self, rate: Measure, among: Mask) -> Mask:
        """Which of the chosen pairs differ after correction."""
        if not among.any():
            return among
        if self.attribute.information:  # estimated groups are few, and each pair has its own sizes
            significant, in_doubt = np.zeros_like(among), among
        else:
            # Quick bounds settle most of many pairs, so that few need their exact p-value.
            chances = self._chances_of(rate)
            level = log(self.rules.alpha / max(1, self.judge.correction))
            significant = among & (chances.log_most < level)
            in_doubt = among & ~significant & (chances.log_least < level)
        for index in np.flatnonzero(in_doubt).tolist():
            significant[index] = self.judge.is_significant(rate, self.sides(rate, index))
        return significant

    def flagged(self, metrics: Iterable[Metric], only: Measure | None = None) -> Mask:
        """The pairs that any of the metrics flags; with `only`, on that rate."""
        flags = np.zeros(len(self.group), dtype=bool)
        for metric in metrics:
            for rate in (rate for rate in metric.measures if only in (None, rate)):
                if (metric, rate) not in self._flags:
                    self._flags[metric, rate] = self.significant(rate, self.beyond(metric, rate))
                flags |= self._flags[metric, rate]
        return flags

    def flagged_on(self, rate: Measure) -> Mask:
        """By any metric of this rate or its complement."""
        alike = {r for metric in self.metrics for r in metric.measures if r.test == rate.test}
        return np.asarray(
            np.logical_or.reduce([self.flagged(self.metrics, r) for r in alike | {rate}])
        )

    def ranked(self, rates: Sequence[Measure], among: Mask) -> list[int]:
        """The chosen pairs: those against the reference first, then by strength of evidence."""
        chance = np.min([self._chances_of(rate).log_least for rate in rates], axis=0)
        order = np.lexsort((chance, self.against != 0))
        return [int(index) for index in order[among[order]]]

    def finding(self, code: str, index: int, rates: Iterable[Measure], **fields: Any) -> Finding:
        """About one pair, with those of the rates that are defined for it as evidence."""
        group, reference = self.pair_names(index)
        defined = {r: self.sides(r, index) for r in rates if not np.isnan(self.sizes(r)[index])}
        fields |= {**self.subject, "group": group, "reference": reference}
        evidence = as_evidence(defined) | fields.pop("evidence", {})
        return Finding(code=code, evidence=evidence, **fields)

    def gaps(self) -> Iterator[Gap]:
        """Every metric for every group against the reference."""
        attribute, reference = self.attribute, str(self.attribute.reference)
        notes = attribute.withheld
        kept = {(k.group, k.metric): k for k in attribute.kept_verdicts if k.reference == reference}
        others = (name for name in (*self.groups, *notes) if name not in (reference, UNKNOWN))
        for name, metric in product(others if attribute.reference else (), self.metrics):
            if name in notes:
                gap = Gap(
                    **self.subject,
                    group=name,
                    reference=reference,
                    metric=metric.name,
                    note=notes[name],
                    beyond_tolerance=False,
                )
            else:
                gap = self.gap(metric, name, reference)
            if found := kept.get((name, metric.name)):
                note = notes.get(name, "flagged when the withheld rows are counted")
                gap = replace(
                    gap, verdict=found.verdict, beyond_tolerance=found.beyond_tolerance, note=note
                )
            yield gap

    def index(self, group: str, other: str) -> int | None:
        """The position of their pair, either way round, if both are compared."""
        first, second = sorted(self.places([group, other]).tolist())
        before = first * (2 * len(self.names) - first - 1) // 2
        return None if first == BLANK else before + second - first - 1

    def square(self, mask: Mask) -> Mask:
        """By the two groups' places in `names`, either way round. The last place is for none."""
        matrix = np.zeros((len(self.names) + 1,) * 2, dtype=bool)
        matrix[self.group, self.against] = matrix[self.against, self.group] = mask
        return matrix

    def places(self, names: Iterable[str]) -> Codes:
        return np.array([self._places.get(name, BLANK) for name in names], dtype=np.int64)

    def estimate(self, rate: Measure, name: str) -> Average | Undefined:
        return self._of_each(rate)[self._places[name]]

    def gap(
        self, metric: Metric, group: str, reference: str, estimate: Estimator | None = None
    ) -> Gap:
        """`estimate` gives other values than the groups' own, such as those at equal controls."""
        sides, estimate = (group, reference), estimate or self.estimate
        if isinstance(pairs := metric.sides(sides, estimate, self.rules), Undefined):
            rate, note = pairs.measure, pairs.reason
            if rate.needs_labels and {*sides} & {*self.attribute.few_labels}:
                note = FEW_LABELS
            # A rare harm that one side never bears has no ratio, but can still be judged.
            pairs = [pairs.sides] if pairs.sides and metric.negligible else []
        else:
            rate = metric.measures[driver(pairs)]
            initials = "".join(word[0] for word in rate.name.split("_"))
            note = f"driven_by_{initials}_gap" if pairs[1:] else ""
        blank = Gap(
            **self.subject,
            group=group,
            reference=reference,
            metric=metric.name,
            n_group=rate.cases(self.groups[group]),
            n_reference=rate.cases(self.groups[reference]),
            note=note,
            beyond_tolerance=False,
        )
        gap = self.judge.judged(blank, metric, pairs) if pairs else blank
        if metric.standardised_by is None:
            return gap
        return self._standardised(gap, metric.standardised_by(self.groups[name] for name in sides))

    def _standardised(self, gap: Gap, deviation: float) -> Gap:
        figures = {name: getattr(gap, name) for name in ("value", "ci_low", "ci_high")}
        scaled: dict[str, Any] = {
            n: x / deviation if deviation and x is not None else None for n, x in figures.items()
        }
        return replace(gap, **scaled, note=gap.note if deviation else "no spread within the groups")

    def gap_at(self, metric: Metric, index: int) -> Gap:
        """An infinite ratio is given the other way round, as 0."""
        names = self.pair_names(index)
        gap, back = self.gap(metric, *names), self.gap(metric, *names[::-1])
        return back if gap.value is None and back.value is not None else gap


def pair_groups(counts: Counts, rules: Rules, metrics: Sequence[Metric]) -> list[GroupPairs]:
    """Share the audit's alpha equally between attributes, then between each one's tests.

    That is a weighted Bonferroni correction: an attribute with many groups pays for its own pairs
    and does not blunt the tests of the others.
    """

    def own(attribute: AttributeCounts) -> list[Metric]:
        return [m for m in metrics if m.measure in task_of(rules).measures(attribute.of_class)]

    def tests(attribute: AttributeCounts) -> int:
        groups, rates = attribute.compared.values(), tested_measures(own(attribute))
        defined = (
            sum(bool(r.estimate(c)) for c in groups)
            for r in rates
            if counts.overall.labelled or not r.needs_labels
        )
        return sum(comb(count + len(attribute.cover), 2) for count in defined)

    needed: Counter[str] = Counter()  # an attribute's classes share its part
    for attribute in counts.tables:
        needed[attribute.name] += tests(attribute)
    shares, wholes = (
        len(+needed),
        {attribute.name: attribute.groups for attribute in counts.attributes},
    )
    return [
        GroupPairs(
            attribute,
            Judge(
                task_of(rules).rules_for(rules, attribute.of_class),
                needed[attribute.name] * shares,
                not attribute.information,
            ),
            own(attribute),
            whole=wholes[attribute.name] if attribute.of_class else None,
        )
        for attribute in counts.tables
    ]
