"""Each gap at equal controls, and stratum by stratum."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, groupby, product
from operator import itemgetter
from typing import TypeVar

import numpy as np

from faircode.analyses.stored import (
    NEVER_CLEARED,
    ROUNDED,
    TOO_FEW_MATCHED,
    TOO_MANY_BLANK,
    WITHHELD,
    ControlledGap,
    StratumGap,
)
from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED, GroupPairs, Mask
from faircode.counts import UNKNOWN
from faircode.inference.averages import Average
from faircode.inference.intervals import difference
from faircode.matching.matches import GroupCells, Matches, Matching, Stratified
from faircode.matching.strata import Grid
from faircode.measures.base import Measure, Undefined
from faircode.measures.metrics import Metric
from faircode.spec import AuditSpec
from faircode.values import Column, Floats

# The largest groups of an attribute or intersection, which are also held against each other.
ALL_PAIRS, ALL_PAIRS_OF_CELLS = 20, 8
_MOST_EXTREME = 3  # at either end of a metric; smaller groups are paired only among these
_STRATA_SHOWN, _GROUPS_SHOWN, _FEWEST_IN_STRATUM = 12, 12, 10

# Gives the figures to be shown of a matching in place of the exact ones, or None for no change.
Blur = Callable[[Matching, Matches], Matches | None]


AnyGap = TypeVar("AnyGap", ControlledGap, StratumGap)


class Controlled:
    """One attribute or intersection, on a table that has its keys and the controls."""

    def __init__(self, grid: Grid, pairs: GroupPairs, spec: AuditSpec) -> None:
        self.grid, self.pairs, self.spec = grid, pairs, spec
        self.by = spec.roles_of(pairs.attribute.parts)
        key = grid.table.key(self.by)
        self.key = Column(key.codes % (len(key.names) + 1), (*key.names, UNKNOWN))
        self.entries = GroupCells(grid, self.key)
        averages = (metric for metric in pairs.metrics if metric.measure.is_average)
        self.metrics = [m for m in averages if any(map(self._estimates, m.measures))]
        rates = dict.fromkeys(rate for metric in self.metrics for rate in metric.measures)
        self.rates = {r: Stratified(self.entries, r, self._estimates(r)) for r in rates}
        self.often_blank = {r: own.often_blank(pairs.rules.alpha) for r, own in self.rates.items()}

    def _estimates(self, rate: Measure) -> dict[int, Average]:
        found = ((name, self.pairs.estimate(rate, name)) for name in self.pairs.names)
        return {self.key.code(name): p for name, p in found if p}

    def _matching(
        self, rate: Measure, groups: Sequence[str], reference: str, *, by_stratum: bool = False
    ) -> Matching:
        codes = [self.key.code(name) for name in groups]
        return Matching(self.rates[rate], codes, self.key.code(reference), by_stratum=by_stratum)

    def gaps(self, blur: Blur | None = None) -> list[ControlledGap]:
        """Those against the reference come first. The other pairs are for the gate."""
        names = self.pairs.names
        if len(names) < 2:
            return []
        gaps = list(self._against(names[0], names[1:], blur))
        most = ALL_PAIRS_OF_CELLS if self.pairs.attribute.intersection_of else ALL_PAIRS
        places = {name: place for place, name in enumerate(names)}
        wanted = {*combinations(range(1, min(most, len(names))), 2)}
        for a, b in _furthest_apart(gaps):
            wanted.add((min(places[a], places[b]), max(places[a], places[b])))
        for larger, own in groupby(sorted(wanted), key=itemgetter(0)):
            gaps += self._against(names[larger], [names[smaller] for _, smaller in own], blur)
        return gaps

    def _against(
        self, reference: str, groups: Sequence[str], blur: Blur | None
    ) -> Iterator[ControlledGap]:
        exact: dict[Measure, Matches] = {}
        shown: dict[Measure, Matches] = {}
        for rate in self.rates:
            matching = self._matching(rate, groups, reference)
            exact[rate] = matching.matches(matching.explained(), self.pairs.rules.alpha)
            shown[rate] = (blur and blur(matching, exact[rate])) or exact[rate]
        codes = sorted(self.key.code(name) for name in groups)
        places = {code: place for place, code in enumerate(codes)}
        for group in groups:
            place = places[self.key.code(group)]
            for metric in self.metrics:
                gap = self._gap(metric, group, reference, exact, place)
                if any(shown[rate].differs(exact[rate], place) for rate in metric.measures):
                    gap = _with_verdict_of(gap, self._gap(metric, group, reference, shown, place))
                yield gap

    def _gap(
        self,
        metric: Metric,
        group: str,
        reference: str,
        matches: dict[Measure, Matches],
        place: int,
    ) -> ControlledGap:
        def is_defined(rate: Measure) -> bool:
            return all(self.pairs.estimate(rate, side) for side in (group, reference))

        matched = {rate: matches[rate].pair(place) for rate in metric.measures if is_defined(rate)}

        def estimate(rate: Measure, name: str) -> Average | Undefined:
            if rate not in matched:
                return self.pairs.estimate(rate, name)
            if pair := matched[rate]:
                return pair[name == reference]
            return Undefined(rate, f"no {rate.among} at equal controls")

        raw = self.pairs.gap(metric, group, reference)
        unmatched = max((float(matches[rate].unmatched[place]) for rate in matched), default=None)
        gap = ControlledGap(
            **vars(self.pairs.gap(metric, group, reference, estimate)),
            raw=raw.value,
            raw_ci_low=raw.ci_low,
            raw_ci_high=raw.ci_high,
            unmatched_share=unmatched,
        )
        sides = [self.key.code(group), self.key.code(reference)]
        if any(self.often_blank[rate][sides].any() for rate in matched):
            return replace(_never_cleared(gap), note=TOO_MANY_BLANK)
        cases = min((side.total for pair in matched.values() for side in pair or ()), default=0)
        if cases < self.pairs.rules.min_denominator or (unmatched or 0) > MOST_UNKNOWN_IGNORED:
            return _never_cleared(gap)
        return gap

    def strata(self, blur: Blur | None = None) -> Iterator[StratumGap]:
        """For each group against the reference: the strata that stand out, and the largest."""
        reference, *groups = self.pairs.names or [""]
        metrics = [metric for metric in self.metrics if metric.is_primary]
        found: dict[tuple[str, Metric], list[StratumGap]] = {}
        for metric in metrics:
            rate, alpha = metric.measure, self.pairs.rules.alpha
            defined = [name for name in groups if self.pairs.estimate(rate, name)]
            if not defined or not self.pairs.estimate(rate, reference):
                continue
            whole = self._matching(rate, defined, reference)
            averages = np.subtract(*whole.matches(whole.explained(), alpha).values)
            matching = self._matching(rate, defined, reference, by_stratum=True)
            exact = matching.matches(whole.explained(), alpha)
            shown = (blur and blur(matching, exact)) or exact
            # One risk of a false find is shared by all attributes, their groups and the metrics.
            tests = len(self.spec.groups) * len(groups) * len(metrics)
            for code, average in zip(whole.group.tolist(), averages.tolist(), strict=True):
                strata = _Strata(self, metric, code, matching, exact, tests)
                found[self.key.names[code], metric] = list(strata.listed(average, shown))
        for group in groups:
            for metric in metrics:
                yield from found.get((group, metric), ())


class _Strata:
    """One group's strata that have enough cases on both sides, on one metric."""

    def __init__(
        self,
        source: Controlled,
        metric: Metric,
        group: int,
        matching: Matching,
        exact: Matches,
        tests: int,
    ) -> None:
        self.source, self.metric, self.matching, self.exact = source, metric, matching, exact
        self.group = source.key.names[group]
        own = np.arange(*np.searchsorted(matching.group, [group, group + 1]))
        self.places = own[exact.rows[:, own].min(axis=0) >= _FEWEST_IN_STRATUM]
        self.judge = Judge(source.pairs.rules, max(1, len(self.places)) * tests)

    def listed(self, average: float, shown: Matches) -> Iterator[StratumGap]:
        gaps = np.subtract(*self.exact.values[:, self.places])
        stands_out = self._excludes(average) & departs(gaps, average, 0)
        is_hidden = stands_out & departs(gaps, average, self.metric.band(self.judge.rules)[1])
        # Those that stand out by less are listed too, for a gate with a tighter limit.
        ranked = np.lexsort((-self.exact.rows[0, self.places], ~stands_out, ~is_hidden))
        is_large = self.group in self.source.pairs.names[: _GROUPS_SHOWN + 1]
        most = _STRATA_SHOWN if is_large else int(stands_out.any())
        for index in sorted(ranked[:most].tolist()):
            place = int(self.places[index])
            gap = self._gap(self.exact, place)
            if shown.differs(self.exact, place):
                gap = _with_verdict_of(gap, self._gap(shown, place))
            yield replace(gap, is_hidden=bool(is_hidden[index]))

    def _excludes(self, average: float) -> Mask:
        """Whether each stratum's corrected interval lies beyond both 0 and the average."""
        alpha = self.judge.rules.alpha / self.judge.correction
        low, high = difference(*(self.exact.limits(side, self.places, alpha) for side in (0, 1)))
        return np.asarray((low > max(0, average)) | (high < min(0, average)))

    def _gap(self, matches: Matches, place: int) -> StratumGap:
        source, matching = self.source, self.matching
        gap = StratumGap(
            attribute=source.pairs.attribute.name,
            group=self.group,
            reference=source.pairs.names[0],
            metric=self.metric.name,
            n_group=int(matching.all_cases.rows[place]),
            n_reference=int(matching.their_cases.rows[place]),
            stratum=source.grid.table.keys["stratum"].names[matching.stratum[place]],
        )
        if pair := matches.pair(place):
            gap = self.judge.judged(gap, self.metric, [pair])
        return _never_cleared(gap) if matches.unmatched[place] > MOST_UNKNOWN_IGNORED else gap


def departs(gaps: Floats | float, average: float, tolerance: float) -> Mask:
    """Whether a stratum's gap is beyond the tolerance from both 0 and the average, and is twice
    the average or of the other sign.
    """
    is_large = np.abs(gaps) > tolerance
    return np.asarray(is_large & (np.abs(gaps - average) > max(tolerance, abs(average))))


def _furthest_apart(gaps: Sequence[ControlledGap]) -> Iterator[tuple[str, str]]:
    """The groups at the two ends of each metric, where their intervals do not overlap."""
    for metric in {gap.metric for gap in gaps}:
        own = [gap for gap in gaps if gap.metric == metric]
        lows = sorted((gap.ci_low, gap.group) for gap in own if gap.ci_low is not None)
        highs = sorted((gap.ci_high, gap.group) for gap in own if gap.ci_high is not None)
        for (low, a), (high, b) in product(lows[-_MOST_EXTREME:], highs[:_MOST_EXTREME]):
            if low > high:
                yield a, b


def _never_cleared(gap: AnyGap) -> AnyGap:
    if gap.verdict == "undefined":
        return gap
    if gap.verdict == "within_tolerance":
        gap = replace(gap, verdict="inconclusive")
    return replace(gap, note=TOO_FEW_MATCHED, more_cases=None)


def _with_verdict_of(exact: AnyGap, rounded: AnyGap) -> AnyGap:
    """Protecting a few people changes no verdict."""
    if rounded.value is None:
        note = exact.note if exact.value is None else WITHHELD
    elif exact.note in NEVER_CLEARED:
        note = exact.note
    else:
        note = ROUNDED
    return replace(
        rounded,
        verdict=exact.verdict,
        beyond_tolerance=exact.beyond_tolerance,
        note=note,
        more_cases=None,
    )
