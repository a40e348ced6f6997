"""Every pair of groups within one attribute, judged at once.

`gaps` judges one pair at a time, and gives its figures. An attribute with 1,000 groups has half a
million pairs, so here the same verdicts are reached on arrays. A *mask* is an array of booleans
with one entry for each pair.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircode.comparing.gaps import Gap, Judge, largest_part
from faircode.counts import FEW_LABELS, UNKNOWN, AttributeCounts
from faircode.findings import Finding, as_evidence
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS, Average, Sides, side_by_side, with_shared_people
from faircode.inference.intervals import Limits, ScoreIntervals
from faircode.measures.base import Chances, Measure, Side, Undefined
from faircode.measures.metrics import Estimator, Metric
from faircode.tasks import task_of
from faircode.values import BLANK, Codes, Floats

Mask = NDArray[np.bool_]
# Shares of the rows whose group is unknown. Above the first they must be cleared like a group, and
# above the second they stand in the way of a pass even then.
MOST_UNKNOWN_IGNORED = 0.05
MOST_UNKNOWN = 0.5
REFERENCE_PLACE = 0

_NO_LIMITS = Limits(np.nan, np.nan, np.nan, np.nan)
_PAIRS_AT_ONCE = 8192  # Their arrays stay in the processor's cache.


class GroupPairs:
    """The pairs of one table of counts.

    A group's *place* is its position in `names`. A pair's *index* is its position in each array:
    pair `i` sets the group at place `group[i]` against the one at place `against[i]`.

    `groups` takes the place of the table's compared groups. `whole` has the same groups' counts
    over all classes. The task's `similar` measure is taken from those, as no one class has it.
    """

    def __init__(
        self,
        attribute: AttributeCounts,
        judge: Judge,
        metrics: Sequence[Metric],
        groups: Mapping[str, GroupCounts] | None = None,
        whole: Mapping[str, GroupCounts] | None = None,
    ) -> None:
        self.attribute = attribute
        self.judge = judge
        self.rules = judge.rules
        self.task = task_of(judge.rules)
        self.metrics = metrics
        self.groups = groups or attribute.compared
        self.whole = whole or self.groups
        # The reference first, then by size, so that each pair reads against its larger side.
        self.names = sorted(
            self.groups, key=lambda name: (name != attribute.reference, -self.groups[name].rows)
        )
        self.against, self.group = np.triu_indices(len(self.names), k=1)
        self._correlations = {
            (own.measure, frozenset((own.group, own.other))): own.value
            for own in (attribute.overlap.correlations if attribute.overlap else ())
        }
        self._places = {name: place for place, name in enumerate(self.names)}

        # Each of these is worked out when it is first asked for.
        self._known_estimates: dict[Measure, list[Average | Undefined]] = {}
        self._known_gaps: dict[Measure, Floats] = {}
        self._known_chances: dict[Hashable, Chances] = {}
        self._known_flags: dict[tuple[Metric, Measure], Mask] = {}
        self._known_clearances: dict[tuple[Metric, Side | None], Mask] = {}

    @property
    def subject(self) -> dict[str, Any]:
        """The fields by which a row of results names this table."""
        return {"attribute": self.attribute.name, "of_class": self.attribute.of_class}

    def reports(self, measure: Measure) -> bool:
        """Whether the task gives this measure for the groups of this table."""
        return measure in self.task.measures(self.attribute.of_class)

    def with_unknown(self) -> "GroupPairs | None":
        """The rows of unknown group against the reference, if there are any."""
        attribute = self.attribute
        reference = attribute.reference
        if reference is None or reference not in attribute.groups or not attribute.unknown_share:
            return None
        groups = {name: attribute.groups[name] for name in (reference, UNKNOWN)}
        whole = self.whole if UNKNOWN in self.whole else None
        return GroupPairs(attribute, self.judge, self.metrics, groups, whole)

    # Finding groups and pairs

    def places(self, names: Iterable[str]) -> Codes:
        """Each group's place, or BLANK if it is not compared."""
        return np.array([self._places.get(name, BLANK) for name in names], dtype=np.int64)

    def pair_names(self, index: int) -> tuple[str, str]:
        return self.names[self.group[index]], self.names[self.against[index]]

    def index(self, group: str, other: str) -> int | None:
        """The index of their pair, either way round, if both are compared."""
        if group not in self._places or other not in self._places:
            return None
        first, second = sorted([self._places[group], self._places[other]])
        pairs_against_earlier_groups = first * (2 * len(self.names) - first - 1) // 2
        return pairs_against_earlier_groups + second - first - 1

    def no_pairs(self) -> Mask:
        return np.zeros(len(self.group), dtype=bool)

    def square(self, mask: Mask) -> Mask:
        """The mask as a symmetric matrix, by the places of the two groups.

        A further row and column are all false, so that BLANK can be looked up too.
        """
        size = len(self.names) + 1
        matrix = np.zeros((size, size), dtype=bool)
        matrix[self.group, self.against] = mask
        matrix[self.against, self.group] = mask
        return matrix

    # Estimates

    def _estimates(self, measure: Measure) -> list[Average | Undefined]:
        """By place."""
        estimates = self._known_estimates.get(measure)
        if estimates is None:
            groups = self.whole if measure is self.task.similar else self.groups
            estimates = [measure.estimate(groups[name]) for name in self.names]
            self._known_estimates[measure] = estimates
        return estimates

    def _oriented(self, metric: Metric, measure: Measure) -> list[Average | None]:
        """The estimates by place, turned as the metric takes them."""
        return [
            metric.oriented(estimate, self.rules) if estimate else None
            for estimate in self._estimates(measure)
        ]

    def estimate(self, measure: Measure, name: str) -> Average | Undefined:
        return self._estimates(measure)[self._places[name]]

    def beside(self, measure: Measure, name: str, other: str) -> Average | Undefined:
        """A group's estimate as it is set against another, with which it may share people."""
        own = self.estimate(measure, name)
        if not self._correlations:
            return own
        correlation = self._correlations.get((measure.name, frozenset((name, other))))
        if not (own and correlation) or (measure is self.task.similar and self.attribute.of_class):
            return own
        theirs = self.estimate(measure, other)
        if not theirs or min(own.size, theirs.size) < self.rules.min_denominator:
            return own
        return with_shared_people(own, theirs, correlation)

    def _sharing_people(self, measure: Measure) -> list[int]:
        """The indexes of the pairs whose estimates move together."""
        found = (self.index(*pair) for name, pair in self._correlations if name == measure.name)
        return [index for index in found if index is not None]

    def array(self, measure: Measure, field: str) -> Floats:
        """One field of each group's estimate, by place. It is NaN where there is none."""
        estimates = self._estimates(measure)
        return np.array([getattr(own, field) if own else np.nan for own in estimates])

    def defined_sides(self, measures: Iterable[Measure], index: int) -> dict[Measure, Sides]:
        """The pair's two estimates of each measure that both of its groups have."""
        found = {}
        group, other = self.pair_names(index)
        for measure in measures:
            ours, theirs = self.beside(measure, group, other), self.beside(measure, other, group)
            if ours and theirs:
                found[measure] = side_by_side(ours, theirs)
        return found

    def sides(self, measure: Measure, index: int) -> Sides:
        """The two estimates of a pair whose gap is defined."""
        return self.defined_sides([measure], index)[measure]

    def sizes(self, measure: Measure) -> Floats:
        """The size of each pair's gap. Where undefined it is NaN, which fails every comparison."""
        return np.abs(self.raw_gaps(measure))

    def raw_gaps(self, measure: Measure) -> Floats:
        if measure not in self._known_gaps:
            values = self.array(measure, "value")
            self._known_gaps[measure] = (values[self.group] - values[self.against]).round(DIGITS)
        return self._known_gaps[measure].copy()

    def signed_gaps(self, measure: Measure) -> Floats:
        """The gaps by which the pairs are judged. Here they are the raw ones."""
        return self.raw_gaps(measure)

    def from_limits(
        self,
        metric: Metric,
        measure: Measure,
        intervals: ScoreIntervals,
        work: Callable[[Limits, Limits], Any],
    ) -> NDArray[Any]:
        """What `work` makes of the confidence limits of each pair's two sides."""
        by_place = [
            intervals.limits(estimate) if estimate else _NO_LIMITS
            for estimate in self._oriented(metric, measure)
        ]
        by_field = np.array(by_place, dtype=float).reshape(-1, len(_NO_LIMITS)).T.copy()
        blocks = []
        for start in range(0, max(1, len(self.group)), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            ours = Limits(*by_field.take(self.group[block], axis=1))
            theirs = Limits(*by_field.take(self.against[block], axis=1))
            blocks.append(work(ours, theirs))
        found = np.concatenate(blocks, axis=-1)

        for index in self._sharing_people(measure):
            if sides := self.defined_sides([measure], index).get(measure):
                limits = (intervals.limits(metric.oriented(side, self.rules)) for side in sides)
                found[..., index] = work(*limits)
        return found

    # Tests and verdicts

    def beyond(self, metric: Metric, measure: Measure, limit: float | None = None) -> Mask:
        """The pairs whose values lie outside the metric's band or this limit, either way round."""
        limit = limit or metric.band(self.rules)[1]
        if not metric.is_ratio:
            return self.sizes(measure) > limit
        values = np.array([own.value if own else np.nan for own in self._oriented(metric, measure)])
        ours, theirs = values[self.group], values[self.against]
        # Multiplying, where dividing would do, lets a side be 0.
        least_tolerated = np.maximum(ours, theirs) * min(limit, 1 / limit)
        shortfall = least_tolerated - np.minimum(ours, theirs)
        return np.asarray(shortfall.round(DIGITS - 1) > 0)

    def _chances(self, measure: Measure) -> Chances:
        if measure.test not in self._known_chances:
            estimates, alpha = self._estimates(measure), self.judge.corrected_alpha
            chances = measure.chances(estimates, self.group, self.against, alpha)
            self._known_chances[measure.test] = chances
        return self._known_chances[measure.test]

    def significant(self, measure: Measure, among: Mask) -> Mask:
        """Which of the chosen pairs differ after correction."""
        if not among.any():
            return among
        if self.attribute.information:
            # Estimated groups are few, and have other effective sizes in each pair.
            significant = self.no_pairs()
            in_doubt = among
        else:
            # Quick bounds settle most of many pairs, so that few need their exact p-value.
            chances = self._chances(measure)
            log_alpha = log(self.judge.corrected_alpha)
            significant = among & (chances.log_most < log_alpha)
            in_doubt = among & ~significant & (chances.log_least < log_alpha)
            sharing = self._sharing_people(measure)
            in_doubt[sharing] = among[sharing]
        for index in np.flatnonzero(in_doubt).tolist():
            significant[index] = self.judge.is_significant(measure, self.sides(measure, index))
        return significant

    def flagged(self, metrics: Iterable[Metric], only: Measure | None = None) -> Mask:
        """The pairs that any of the metrics flags. With `only`, just that measure counts."""
        flagged = self.no_pairs()
        for metric in metrics:
            for measure in metric.measures:
                if only is None or measure == only:
                    flagged |= self._flags(metric, measure)
        return flagged

    def _flags(self, metric: Metric, measure: Measure) -> Mask:
        if (metric, measure) not in self._known_flags:
            outside = self.beyond(metric, measure)
            self._known_flags[metric, measure] = self.significant(measure, outside)
        return self._known_flags[metric, measure]

    def flagged_on(self, measure: Measure) -> Mask:
        """The pairs that any metric flags on this measure, or on its complement."""
        flagged = self.no_pairs()
        for metric in self.metrics:
            for own in metric.measures:
                if own.test == measure.test:
                    flagged |= self.flagged([metric], own)
        return flagged

    def cleared(self, metric: Metric, side: Side | None = None) -> Mask:
        """The pairs that are shown to be within tolerance; with `side`, at that end of the band."""
        if (metric, side) not in self._known_clearances:
            intervals = self.judge.intervals_for(metric)
            clears = partial(self.judge.clears, metric, side=side)
            cleared = ~self.no_pairs()
            for measure in metric.measures:
                cleared &= self.from_limits(metric, measure, intervals, clears)
            if metric.negligible and side is None:
                # Two rare harms can differ by very little, and still be flagged as a ratio.
                cleared &= ~self.flagged([metric])
            self._known_clearances[metric, side] = cleared
        return self._known_clearances[metric, side].copy()

    def settled(self, metric: Metric) -> Mask:
        """The pairs that the data decide either way: they are cleared, or else flagged."""
        return self.cleared(metric) | self.flagged([metric])

    def judged_pairs(self) -> Mask:
        """The pairs that get a verdict. Here all do; a policy may look at fewer."""
        return ~self.no_pairs()

    def harmed(self, measure: Measure) -> Mask:
        """The pairs whose gap runs in a direction that counts. Here either does."""
        return self.judged_pairs()

    def ranked(self, measures: Sequence[Measure], among: Mask) -> list[int]:
        """The chosen pairs: those against the reference first, then by strength of evidence."""
        chosen = np.flatnonzero(among)
        chances = [self._chances(measure).order[chosen] for measure in measures]
        is_against_another = self.against[chosen] != REFERENCE_PLACE
        order = np.lexsort((np.min(chances, axis=0), is_against_another))
        ranked: list[int] = chosen[order].tolist()
        return ranked

    # Rows of results

    def finding(self, code: str, index: int, measures: Iterable[Measure], **more: Any) -> Finding:
        """A finding about one pair, with its estimates of these measures as evidence."""
        group, reference = self.pair_names(index)
        evidence = as_evidence(self.defined_sides(measures, index)) | more.pop("evidence", {})
        return Finding(
            code=code, **self.subject, group=group, reference=reference, evidence=evidence, **more
        )

    def gaps(self) -> Iterator[Gap]:
        """Every metric for every group against the reference, withheld groups too."""
        reference = self.attribute.reference
        if not reference:
            return
        withheld = self.attribute.withheld
        kept_verdicts = {
            (kept.group, kept.metric): kept
            for kept in self.attribute.kept_verdicts
            if kept.reference == reference
        }
        others = [name for name in (*self.groups, *withheld) if name not in (reference, UNKNOWN)]
        for name in others:
            for metric in self.metrics:
                if name in withheld:
                    gap = self._new_gap(metric, name, reference, note=withheld[name])
                else:
                    gap = self.gap(metric, name, reference)
                if kept := kept_verdicts.get((name, metric.name)):
                    note = withheld.get(name, "flagged when the withheld rows are counted")
                    gap = replace(
                        gap, verdict=kept.verdict, beyond_tolerance=kept.beyond_tolerance, note=note
                    )
                yield gap

    def gap(
        self, metric: Metric, group: str, reference: str, estimate: Estimator | None = None
    ) -> Gap:
        """One pair's gap, with its figures and its verdict.

        `estimate` gives other values than the groups' own, such as those at equal controls.
        """
        names = (group, reference)

        def as_compared(measure: Measure, name: str) -> Average | Undefined:
            return self.beside(measure, name, reference if name == group else group)

        found = metric.sides(names, estimate or as_compared, self.rules)
        if isinstance(found, Undefined):
            measure = found.measure
            has_few_labels = any(name in self.attribute.few_labels for name in names)
            note = FEW_LABELS if measure.needs_labels and has_few_labels else found.reason
            # A rare harm that one side never bears has no ratio, but can still be judged.
            parts = [found.sides] if found.sides and metric.negligible else []
        else:
            parts = found
            measure = metric.measures[largest_part(parts)]
            note = metric.note_on(measure)

        gap = self._new_gap(
            metric,
            group,
            reference,
            note=note,
            n_group=measure.cases(self.groups[group]),
            n_reference=measure.cases(self.groups[reference]),
            **(self.judge.figures(metric, parts) if parts else {}),
        )
        if metric.standardised_by:
            gap = _standardised(gap, metric.standardised_by(self.groups[name] for name in names))
        return gap

    def gap_at(self, metric: Metric, index: int) -> Gap:
        """The gap of this pair. An infinite ratio is given the other way round, as 0."""
        group, reference = self.pair_names(index)
        gap = self.gap(metric, group, reference)
        if gap.value is not None:
            return gap
        reverse = self.gap(metric, reference, group)
        return gap if reverse.value is None else reverse

    def _new_gap(self, metric: Metric, group: str, reference: str, **more: Any) -> Gap:
        more.setdefault("beyond_tolerance", False)
        return Gap(**self.subject, group=group, reference=reference, metric=metric.name, **more)


def _standardised(gap: Gap, deviation: float) -> Gap:
    """The gap in units of the deviation."""
    if not deviation:
        note = "no spread within the groups"
        return replace(gap, value=None, ci_low=None, ci_high=None, note=note)

    def scaled(figure: float | None) -> float | None:
        return None if figure is None else figure / deviation

    return replace(
        gap, value=scaled(gap.value), ci_low=scaled(gap.ci_low), ci_high=scaled(gap.ci_high)
    )
