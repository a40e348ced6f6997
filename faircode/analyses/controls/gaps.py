"""Each gap at equal controls: a group against its reference, at the group's own mix of controls."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby, product
from operator import itemgetter
from typing import TypeVar

from faircode.analyses.stored import (
    NEVER_CLEARED,
    ROUNDED,
    TOO_FEW_MATCHED,
    TOO_MANY_BLANK,
    WITHHELD,
    ControlledGap,
    StratumGap,
)
from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED, GroupPairs
from faircode.counts import AttributeCounts
from faircode.inference.averages import Average, Sides
from faircode.matching.matches import GroupCells, Matches, Matching, Stratified
from faircode.matching.strata import Grid
from faircode.measures.base import Measure, Undefined
from faircode.measures.metrics import Metric
from faircode.privacy.blurring import Blurring
from faircode.spec import AuditSpec

# The largest groups of an attribute or intersection, which are also held against each other.
ALL_PAIRS = 20
_ALL_PAIRS_OF_CELLS = 8
_MOST_EXTREME = 3  # at either end of a metric; smaller groups are paired only among these

AnyGap = TypeVar("AnyGap", ControlledGap, StratumGap)


class AtEqualControls:
    """One attribute or intersection, on a table that has its keys and the controls."""

    def __init__(self, grid: Grid, pairs: GroupPairs, spec: AuditSpec) -> None:
        self.pairs = pairs
        self.groups = GroupCells(grid, spec.roles_of(pairs.attribute.parts), spec)
        self.metrics = [
            metric
            for metric in pairs.metrics
            if metric.measure.is_average and any(map(self._estimates, metric.measures))
        ]
        measures = dict.fromkeys(own for metric in self.metrics for own in metric.measures)
        self._stratified = {
            measure: Stratified(self.groups, measure, self._estimates(measure))
            for measure in measures
        }
        self._often_blank = {
            measure: own.often_blank(pairs.rules.alpha) for measure, own in self._stratified.items()
        }

    def _estimates(self, measure: Measure) -> dict[int, Average]:
        """By each group's code, where it is defined."""
        estimates = {name: self.pairs.estimate(measure, name) for name in self.pairs.names}
        return {self.groups.key.code(name): own for name, own in estimates.items() if own}

    def matching(
        self, measure: Measure, groups: Sequence[str], reference: str, *, by_stratum: bool = False
    ) -> Matching:
        code = self.groups.key.code
        codes = [code(name) for name in groups]
        return Matching(self._stratified[measure], codes, code(reference), by_stratum=by_stratum)

    def gaps(self, blurring: Blurring) -> list[ControlledGap]:
        """Those against the reference come first. The other pairs are for the gate."""
        names = self.pairs.names
        if len(names) < 2:
            return []
        gaps = list(self._against(names[0], names[1:], blurring))
        for larger, pairs in groupby(self._other_pairs(gaps), key=itemgetter(0)):
            gaps += self._against(names[larger], [names[smaller] for _, smaller in pairs], blurring)
        return gaps

    def _other_pairs(self, against_reference: Sequence[ControlledGap]) -> list[tuple[int, int]]:
        """By their places among the names: all of the largest groups, and the furthest apart."""
        names = self.pairs.names
        most = all_pairs_of(self.pairs.attribute)
        wanted = set(combinations(range(1, min(most, len(names))), 2))
        for groups in _furthest_apart(against_reference):
            larger, smaller = sorted(map(names.index, groups))
            wanted.add((larger, smaller))
        return sorted(wanted)

    def _against(
        self, reference: str, groups: Sequence[str], blurring: Blurring
    ) -> Iterator[ControlledGap]:
        exact: dict[Measure, Matches] = {}
        shown: dict[Measure, Matches] = {}
        for measure in self._stratified:
            matching = self.matching(measure, groups, reference)
            exact[measure] = matching.matches(matching.explained(), self.pairs.rules.alpha)
            shown[measure] = blurring.blurred(matching, exact[measure])

        # Matches are in the order of the groups' codes.
        by_code = sorted(groups, key=self.groups.key.code)
        places = {group: place for place, group in enumerate(by_code)}
        for group, metric in product(groups, self.metrics):
            place = places[group]
            gap = self._gap(metric, group, reference, exact, place)
            if any(shown[own].differs(exact[own], place) for own in metric.measures):
                gap = with_verdict_of(gap, self._gap(metric, group, reference, shown, place))
            yield gap

    def _gap(
        self,
        metric: Metric,
        group: str,
        reference: str,
        matches: dict[Measure, Matches],
        place: int,
    ) -> ControlledGap:
        pairs = self.pairs
        matched = {
            measure: matches[measure].sides(place)
            for measure in metric.measures
            if pairs.estimate(measure, group) and pairs.estimate(measure, reference)
        }

        unmatched = max((float(matches[own].unmatched[place]) for own in matched), default=None)
        gap = matched_gap(
            pairs, metric, (group, reference), matched, unmatched, "at equal controls"
        )
        both = [self.groups.key.code(group), self.groups.key.code(reference)]
        if any(self._often_blank[measure][both].any() for measure in matched):
            return replace(never_cleared(gap), note=TOO_MANY_BLANK)
        cases = min((side.total for sides in matched.values() for side in sides or ()), default=0)
        if cases < pairs.rules.min_denominator or (unmatched or 0) > MOST_UNKNOWN_IGNORED:
            return never_cleared(gap)
        return gap


def all_pairs_of(attribute: AttributeCounts) -> int:
    """How many of its largest groups are also held against each other."""
    return _ALL_PAIRS_OF_CELLS if attribute.intersection_of else ALL_PAIRS


def matched_gap(
    pairs: GroupPairs,
    metric: Metric,
    names: tuple[str, str],
    matched: Mapping[Measure, Sides | None],
    unmatched: float | None,
    where: str,
) -> ControlledGap:
    """A gap between cases that were set against each other `where`, with the raw one beside it.

    `matched` has each measure that both groups have. It is None where no cases match.
    """
    group, reference = names

    def estimate(measure: Measure, name: str) -> Average | Undefined:
        if measure not in matched:
            return pairs.estimate(measure, name)
        sides = matched[measure]
        if sides is None:
            return Undefined(measure, f"no {measure.among} {where}")
        return sides[1] if name == reference else sides[0]

    raw = pairs.gap(metric, group, reference)
    return ControlledGap(
        **vars(pairs.gap(metric, group, reference, estimate)),
        raw=raw.value,
        raw_ci_low=raw.ci_low,
        raw_ci_high=raw.ci_high,
        unmatched_share=unmatched,
    )


def _furthest_apart(gaps: Sequence[ControlledGap]) -> Iterator[tuple[str, str]]:
    """The groups at the two ends of each metric, where their intervals do not overlap."""
    for metric in {gap.metric for gap in gaps}:
        own = [gap for gap in gaps if gap.metric == metric]
        lows = sorted((gap.ci_low, gap.group) for gap in own if gap.ci_low is not None)
        highs = sorted((gap.ci_high, gap.group) for gap in own if gap.ci_high is not None)
        for (low, upper), (high, lower) in product(lows[-_MOST_EXTREME:], highs[:_MOST_EXTREME]):
            if low > high:
                yield upper, lower


def never_cleared(gap: AnyGap) -> AnyGap:
    """For a gap that leaves out too many cases to speak for the whole group."""
    if gap.verdict == "undefined":
        return gap
    if gap.verdict == "within_tolerance":
        gap = replace(gap, verdict="inconclusive")
    return replace(gap, note=TOO_FEW_MATCHED, more_cases=None)


def with_verdict_of(exact: AnyGap, rounded: AnyGap) -> AnyGap:
    """The rounded figures with the exact verdict, as protecting a few people changes none."""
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
