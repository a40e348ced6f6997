"""Each gap at equal controls, and stratum by stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from faircode.analysis.gaps import Gap, Judge
from faircode.analysis.pairs import MOST_UNKNOWN_IGNORED, Pairs
from faircode.counting.limits import refuse_many_strata
from faircode.counts import CountTable
from faircode.explanation.matching import Matched, Stratified
from faircode.inference.averages import Average
from faircode.inference.intervals import difference
from faircode.margins import UNKNOWN, Verdict
from faircode.measures.metrics import PRIMARY, Metric
from faircode.measures.rates import Rate, Undefined
from faircode.spec import AuditSpec
from faircode.values import BLANK, Column

ALL_PAIRS = 8  # the largest groups of an attribute, which are also held against each other
TOO_FEW_MATCHED = "too few cases have a match"
_STRATA_SHOWN, _GROUPS_SHOWN, _FEWEST_IN_STRATUM = 12, 12, 10


@dataclass(frozen=True, kw_only=True)
class ControlledGap(Gap):
    """A row of controlled.csv: `value` is at the group's own mix. The counts are of all cases."""

    raw: float | None = None
    raw_ci_low: float | None = None
    raw_ci_high: float | None = None
    unmatched_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class StratumGap(Gap):
    """A row of strata.csv. With `is_hidden`, the average over the strata hides its gap."""

    stratum: str
    is_hidden: bool = False


def conditions(columns: Sequence[str], values: Sequence[str]) -> str:
    pairs = zip(columns, values, strict=True)
    return " & ".join(f"{column}{'=' * (value[:1] != '<')}{value}" for column, value in pairs)


def with_strata(table: CountTable, spec: AuditSpec) -> CountTable:
    """With the key `stratum`: each combination of controls that occurs. A blank is a value."""
    by = tuple(spec.control_roles)
    places, codes = np.unique(table.places(by), return_inverse=True)
    refuse_many_strata(len(places))
    values = (
        np.array([UNKNOWN, *table.keys[role].names], object)[own]
        for role, own in zip(by, np.unravel_index(places, table.shape(by)), strict=True)
    )
    columns = [control.name for control in spec.controls]
    names = tuple(conditions(columns, stratum) for stratum in zip(*values, strict=True))
    return table.keyed("stratum", by, Column(codes.astype(np.int64), names))


class Controlled:
    """One attribute, on a table that has the key `stratum`."""

    def __init__(self, table: CountTable, pairs: Pairs, spec: AuditSpec) -> None:
        self.table, self.pairs, self.by = table, pairs, spec.roles_of(pairs.attribute.parts)
        self.key = table.key(self.by)
        averages = (metric for metric in pairs.metrics if metric.rates[0].is_average)
        self.metrics = [m for m in averages if any(map(self._estimates, m.rates))]
        rates = dict.fromkeys(rate for metric in self.metrics for rate in metric.rates)
        self.rates = {r: Stratified(table, self.key, r, self._estimates(r)) for r in rates}

    def _estimates(self, rate: Rate) -> dict[int, Average]:
        found = ((name, self.pairs.estimate(rate, name)) for name in self.pairs.names)
        return {self.key.code(name): p for name, p in found if p}

    def unmatched_people(self) -> dict[str, float]:
        """By group: those in strata where the reference has no rows."""
        strata = self.table.keys["stratum"].codes
        theirs = strata[
            (self.key.codes == self.key.code(self.pairs.names[0])) & (self.table.mass > 0)
        ]
        apart = Column(np.where(np.isin(strata, theirs), BLANK, self.key.codes), self.key.names)
        heads = self.table.keyed("apart", (*self.by, "stratum"), apart).heads(["apart"])
        return dict(zip(self.key.names, heads[1:].tolist(), strict=True))

    def gaps(self) -> Iterator[ControlledGap]:
        """Those against the reference come first."""
        names = self.pairs.names
        for place, reference in enumerate(names[: ALL_PAIRS - 1]):
            matched = {r: s.against(self.key.code(reference)) for r, s in self.rates.items()}
            for group in names[place + 1 : ALL_PAIRS if place else None]:
                own = {rate: found.get(self.key.code(group)) for rate, found in matched.items()}
                yield from (self._gap(metric, group, reference, own) for metric in self.metrics)

    def _gap(
        self, metric: Metric, group: str, reference: str, matched: dict[Rate, Matched | None]
    ) -> ControlledGap:
        def estimate(rate: Rate, name: str) -> Average | Undefined:
            if (found := matched[rate]) and found.pair:
                return found.pair[name == reference]
            both = all(self.pairs.estimate(rate, side) for side in (group, reference))
            none = Undefined(rate, f"no {rate.among} at equal controls")
            return none if both else self.pairs.estimate(rate, name)

        raw, gap = (self.pairs.gap(metric, group, reference, e) for e in (None, estimate))
        found = [m for rate in metric.rates if (m := matched[rate])]
        unmatched = max((m.unmatched for m in found), default=None)
        cases = min((side.total for m in found for side in m.pair or ()), default=0)
        is_thin = cases < self.pairs.rules.min_denominator
        if gap.verdict != "undefined" and (is_thin or (unmatched or 0) > MOST_UNKNOWN_IGNORED):
            verdict: Verdict = "flagged" if gap.verdict == "flagged" else "inconclusive"
            gap = replace(gap, verdict=verdict, note=TOO_FEW_MATCHED, more_cases=None)
        return ControlledGap(
            **vars(gap),
            raw=raw.value,
            raw_ci_low=raw.ci_low,
            raw_ci_high=raw.ci_high,
            unmatched_share=unmatched,
        )

    def strata(self, averages: Sequence[ControlledGap]) -> Iterator[StratumGap]:
        """For each group against the reference: the strata that stand out, and the largest."""
        pairs, metrics = self.pairs, {m.name: m for m in self.metrics if m in PRIMARY}
        for average in averages:
            most = _STRATA_SHOWN * (average.group in pairs.names[: _GROUPS_SHOWN + 1])
            is_own = average.reference == pairs.names[0] and average.metric in metrics
            if is_own and average.value is not None:
                yield from self._by_stratum(average, metrics[average.metric], average.value, most)

    def _by_stratum(
        self, average: Gap, metric: Metric, usual: float, most: int
    ) -> Iterator[StratumGap]:
        rules, rate = self.pairs.rules, self.rates[metric.rates[0]]
        codes = [self.key.code(name) for name in (average.group, average.reference)]
        sums = [rate.of(code) for code in codes]
        strata = np.flatnonzero(np.minimum(sums[0].rows, sums[1].rows) >= _FEWEST_IN_STRATUM)
        sums = [side.at(strata) for side in sums]
        sides = list(zip(codes, sums, strict=True))
        tested = (len(self.pairs.names) - 1) * sum(m in PRIMARY for m in self.metrics)
        judge = Judge(rules, max(1, len(strata)) * tested)
        low, high = difference(
            *(rate.limits(*side, rules.alpha / judge.correction) for side in sides)
        )
        gaps, limit = sums[0].mean - sums[1].mean, metric.band(rules)[1]
        hidden = np.where(gaps > 0, low > max(0, usual), high < min(0, usual))
        hidden &= (abs(gaps) > limit) & (abs(gaps - usual) > max(limit, abs(usual)))
        for place in sorted(
            np.lexsort((-sums[0].rows, ~hidden))[: most or int(hidden.any())].tolist()
        ):
            a, b = (rate.average(*side, place) for side in sides)
            blank = StratumGap(
                attribute=average.attribute,
                group=average.group,
                reference=average.reference,
                metric=metric.name,
                n_group=a.total,
                n_reference=b.total,
                stratum=self.table.keys["stratum"].names[strata[place]],
                is_hidden=bool(hidden[place]),
            )
            yield judge.measure(blank, metric, [(a, b)])
