"""Every pair of groups within one attribute, judged at once.

`gaps` judges one pair at a time, and gives its figures. An attribute with 1,000 groups has half a
million pairs, so here the same verdicts are reached on arrays.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import log
from typing import Any

import numpy as np

from faircode.comparing.gaps import Gap, largest_part
from faircode.comparing.pair_arrays import Mask, PairArrays
from faircode.counts import FEW_LABELS, UNKNOWN
from faircode.findings import Finding, as_evidence
from faircode.inference.averages import DIGITS, Average
from faircode.measures.base import Chances, Measure, Side, Undefined
from faircode.measures.metrics import Estimator, Metric

# Shares of the rows whose group is unknown. Above the first they must be cleared like a group, and
# above the second they stand in the way of a pass even then.
MOST_UNKNOWN_IGNORED = 0.05
MOST_UNKNOWN = 0.5
REFERENCE_PLACE = 0


class GroupPairs(PairArrays):
    """The pairs of one table of counts, with their tests, verdicts and rows of results."""

    # Each entry of these is worked out when it is first asked for.

    @cached_property
    def _known_chances(self) -> dict[Hashable, Chances]:
        return {}

    @cached_property
    def _known_flags(self) -> dict[tuple[Metric, Measure], Mask]:
        return {}

    @cached_property
    def _known_clearances(self) -> dict[tuple[Metric, Side | None], Mask]:
        return {}

    def with_unknown(self) -> "GroupPairs | None":
        """The rows of unknown group against the reference, if there are any."""
        attribute = self.attribute
        reference = attribute.reference
        if reference is None or reference not in attribute.groups or not attribute.unknown_share:
            return None
        groups = {name: attribute.groups[name] for name in (reference, UNKNOWN)}
        whole = self.whole if UNKNOWN in self.whole else None
        return GroupPairs(attribute, self.judge, self.metrics, groups, whole)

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
