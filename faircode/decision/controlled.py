"""Pairs of groups as a policy with `controlled` sees them: by their gaps at equal controls.

A *stratum* is the rows that share their value of every control. A gap at equal controls is the
average of the gaps within strata, and a *raw* gap is the one over all rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from faircode.analyses.controls.gaps import ALL_PAIRS
from faircode.analyses.controls.strata import departs
from faircode.analyses.stored import NEVER_CLEARED, ControlledGap, Explanation, StratumGap
from faircode.comparing.gaps import Gap
from faircode.comparing.group_pairs import REFERENCE_PLACE, GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.counts import Counts
from faircode.decision.policy import Policy
from faircode.measures.base import Measure, Side
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks import every_metric, metric_named
from faircode.values import Floats

_NOT_COMPARED = (
    f"not compared at equal controls; audit again, with at most {ALL_PAIRS} groups after `merge`"
)


class ControlledPairs(GroupPairs):
    """An audit keeps these gaps, but not the strata's counts.

    So where the policy has another limit than the `audited` rules, the kept intervals decide.
    A pair without such a gap is never cleared. A metric that is no average keeps its raw gaps.
    """

    def __init__(self, raw: GroupPairs, gaps: Sequence[ControlledGap], audited: Rules) -> None:
        super().__init__(raw.attribute, raw.judge, raw.metrics, raw.groups)
        self.raw = raw
        self.all_gaps = gaps
        self.audited = audited
        # This attribute's gaps, by the name of their metric and then by the index of their pair.
        self.stored: dict[str, dict[int, ControlledGap]] = defaultdict(dict)
        for gap in gaps:
            if gap.attribute == raw.attribute.name:
                index = self.index(gap.group, gap.reference)
                if index is not None:
                    self.stored[gap.metric][index] = gap

    def _judged(self, metric: Metric) -> dict[int, ControlledGap]:
        """By each pair's index. A standardised gap has the verdict of its whole."""
        return self.stored[metric.whole.name if metric.is_standardised else metric.name]

    def _is_outside(self, metric: Metric, value: float | None, limit: float | None = None) -> bool:
        if value is None:
            return True
        return metric.size(value) > metric.size(limit or metric.band(self.rules)[1]) + 1e-12

    def _slack(self, metric: Metric) -> float:
        """Above 0 where the policy's limit is looser than the audit's, and below where tighter."""
        return metric.band(self.rules)[1] - metric.band(self.audited)[1]

    def with_unknown(self) -> GroupPairs | None:
        raw = self.raw.with_unknown()
        return None if raw is None else ControlledPairs(raw, self.all_gaps, self.audited)

    def flagged(self, metrics: Iterable[Metric], only: Measure | None = None) -> Mask:
        flags = np.zeros(len(self.group), dtype=bool)
        for metric in metrics:
            own = self.raw.flagged([metric], only) & ~self._look_alike(metric)
            for index, gap in self._judged(metric).items():
                own[index] = self._is_flagged(metric, gap)
            flags |= own
        return flags

    def _look_alike(self, metric: Metric) -> Mask:
        """The pairs whose two intervals against the reference overlap, which excuses a raw gap."""
        low, high = np.full((2, len(self.names)), np.nan)
        for index, gap in self._judged(metric).items():
            if self.against[index] == 0:
                low[self.group[index]] = -np.inf if gap.ci_low is None else gap.ci_low
                high[self.group[index]] = np.inf if gap.ci_high is None else gap.ci_high
        ours, theirs = self.group, self.against
        return np.asarray((low[ours] <= high[theirs]) & (low[theirs] <= high[ours]))

    def _is_flagged(self, metric: Metric, gap: ControlledGap) -> bool:
        was_flagged = gap.verdict == "flagged"
        slack = self._slack(metric)
        if slack == 0 or (was_flagged and slack < 0):
            return was_flagged
        is_real = was_flagged or (gap.p_adjusted is not None and gap.p_adjusted < self.rules.alpha)
        return is_real and self._is_outside(metric, gap.value)

    def cleared(self, metric: Metric, side: Side | None = None) -> Mask:
        if not metric.measure.is_average:
            return self.raw.cleared(metric, side)
        cleared = np.zeros(len(self.group), dtype=bool)
        for index, gap in self._judged(metric).items():
            cases = min(gap.n_group or 0, gap.n_reference or 0)
            if cases >= self.rules.min_denominator and gap.note not in NEVER_CLEARED:
                is_inside = self._is_inside(metric, gap) or self._is_negligible(metric, index)
                cleared[index] = is_inside or self._is_inside_at(metric, gap, side)
        return cleared if side else cleared & ~self.flagged([metric])

    def _is_inside(self, metric: Metric, gap: ControlledGap) -> bool:
        was_cleared = gap.verdict == "within_tolerance"
        fits = not any(self._is_outside(metric, end) for end in (gap.ci_low, gap.ci_high))
        if self._slack(metric) < 0:
            return was_cleared and fits
        return was_cleared or (self._slack(metric) > 0 and self._can_grant and fits)

    def _is_inside_at(self, metric: Metric, gap: ControlledGap, side: Side | None) -> bool:
        """Whether the interval's end on this side of the measure is within the band."""
        if side is None or not self._can_grant:
            return False
        lowest, highest = metric.band(self.rules)
        if (side == "higher") != metric.is_complement(self.rules):
            return gap.ci_high is not None and gap.ci_high <= highest
        return gap.ci_low is not None and gap.ci_low >= lowest

    @property
    def _can_grant(self) -> bool:
        """A bootstrap interval can be too narrow, so it never grants a pass."""
        return self.audited.intervals != "bootstrap"

    def signed_gaps(self, measure: Measure) -> Floats:
        gaps = self.raw_gaps(measure)
        for index in np.flatnonzero(self.against == REFERENCE_PLACE).tolist():
            found = self.difference_at(measure, index)
            if found:
                gaps[index] = found[0]
        return gaps

    def not_compared(self, metric: Metric) -> Mask:
        """The pairs that have no gap at equal controls, although their raw gap is cleared."""
        if not metric.measure.is_average:
            return self.no_pairs()
        missing = self.raw.cleared(metric)
        missing[list(self._judged(metric))] = False
        return missing

    def difference_at(
        self, measure: Measure, index: int, *, sure_only: bool = False
    ) -> tuple[float, float] | None:
        """A pair's difference in this measure at equal controls, and its p-value, if it has one.

        With `sure_only`, a difference that leaves out many of the group's cases does not count.
        """
        for metric in self.task.metrics:
            if metric.is_difference and metric.measure.test == measure.test:
                gap = self.stored[metric.name].get(index)
                if gap is None or gap.value is None or gap.p_value is None:
                    return None
                if sure_only and gap.note in NEVER_CLEARED:
                    return None
                # The other measure of one test is its complement.
                return (gap.value if metric.measure == measure else -gap.value), gap.p_value
        return None

    def _is_negligible(self, metric: Metric, index: int) -> bool:
        """Whether a cleared ratio's two rates differ too little for any limit to matter."""
        if not metric.negligible or self.stored[metric.name][index].verdict != "within_tolerance":
            return False
        tests = [rate.test for rate in metric.measures]
        for other in every_metric().values():
            if not other.is_ratio and [rate.test for rate in other.measures] == tests:
                gap = self.stored[other.name].get(index)
                if gap is None:
                    return False
                ends = (gap.ci_low, gap.ci_high)
                return not any(self._is_outside(other, end, metric.negligible) for end in ends)
        return False

    def beyond(self, metric: Metric, rate: Measure, limit: float | None = None) -> Mask:
        beyond = self.raw.beyond(metric, rate, limit).copy()
        for index, gap in self._judged(metric).items():
            beyond[index] = self._is_outside(metric, gap.value, limit)
        return beyond

    def gap_at(self, metric: Metric, index: int) -> Gap:
        if index in self.stored[metric.name]:
            return self.stored[metric.name][index]
        raw = self.raw.gap_at(metric, index)
        if not metric.measure.is_average or raw.value is None or self.flagged([metric])[index]:
            return raw
        return replace(raw, value=None, verdict="undefined", note=_NOT_COMPARED)


def hidden_strata(
    explanation: Explanation, counts: Counts, audited: Rules, policy: Policy, rules: Rules
) -> Iterator[StratumGap]:
    """The strata whose gap departs from the average over strata by more than the policy's limit."""
    averages = {
        (gap.attribute, gap.group, gap.metric): gap.value
        for gap in explanation.against_references(counts)
    }
    for gap in explanation.strata:
        metric = metric_named(gap.metric)
        average = averages.get((gap.attribute, gap.group, gap.metric))
        limit, audited_limit = policy.band(metric, rules)[1], metric.band(audited)[1]
        if _is_hidden(gap, average, limit, audited_limit, rules.alpha):
            yield gap


def _is_hidden(
    gap: StratumGap, average: float | None, limit: float, audited_limit: float, alpha: float
) -> bool:
    """A looser limit than the audit's can only excuse a stratum, and a tighter one only add one."""
    if limit == audited_limit or gap.value is None or average is None:
        return gap.is_hidden
    is_far = bool(departs(gap.value, average, limit))
    if limit > audited_limit:
        return gap.is_hidden and is_far
    is_real = gap.p_adjusted is not None and gap.p_adjusted < alpha
    is_apart = not (gap.ci_low or 0) <= average <= (gap.ci_high or 0)
    return gap.is_hidden or (is_real and is_apart and is_far)
