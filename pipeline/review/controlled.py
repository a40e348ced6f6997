"""Pairs of groups as a policy with `controlled` sees them: by their gaps at equal controls."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from faircode.analysis.gaps import Gap
from faircode.analysis.pairs import Mask, Pairs
from faircode.explanation.controls import TOO_FEW_MATCHED, ControlledGap
from faircode.measures.metrics import METRICS, Metric
from faircode.measures.rates import Rate
from faircode.spec import Rules


class ControlledPairs(Pairs):
    """The record has these gaps and not the strata's counts, so other limits go by the intervals.

    A pair that has no such gap keeps its raw one.
    """

    def __init__(self, raw: Pairs, gaps: Sequence[ControlledGap], audited: Rules) -> None:
        super().__init__(raw.attribute, raw.judge, raw.metrics)
        self.raw, self.audited = raw, audited
        self.stored: dict[str, dict[int | None, ControlledGap]] = {m: {} for m in METRICS}
        for gap in (gap for gap in gaps if gap.attribute == raw.attribute.name):
            self.stored[gap.metric][self.index(gap.group, gap.reference)] = gap

    def _where(self, metric: Metric, holds: Callable[[ControlledGap], bool], raw: Mask) -> Mask:
        mask = raw.copy()
        judged = metric.part_of if metric.is_standardised else metric.name
        for index, gap in self.stored[str(judged)].items():
            mask[index] = holds(gap)
        return mask

    def _is_outside(self, metric: Metric, value: float | None, limit: float | None = None) -> bool:
        return (
            value is None
            or metric.size(value) > metric.size(limit or metric.band(self.rules)[1]) + 1e-12
        )

    def flagged(self, metrics: Iterable[Metric], only: Rate | None = None) -> Mask:
        def by(metric: Metric) -> Mask:
            def is_flagged(gap: ControlledGap) -> bool:
                is_real = gap.p_adjusted is not None and gap.p_adjusted < self.rules.alpha
                return is_real and self._is_outside(metric, gap.value)

            return self._where(metric, is_flagged, self.raw.flagged([metric], only))

        return np.asarray(np.logical_or.reduce([by(metric) for metric in metrics]))

    def cleared(self, metric: Metric) -> Mask:
        stands = metric.band(self.rules)[1] >= metric.band(self.audited)[1]

        def is_cleared(gap: ControlledGap) -> bool:
            cases = min(gap.n_group or 0, gap.n_reference or 0)
            inside = not any(self._is_outside(metric, end) for end in (gap.ci_low, gap.ci_high))
            return (
                (inside or (stands and gap.verdict == "within_tolerance"))
                and cases >= self.rules.min_denominator
                and gap.note != TOO_FEW_MATCHED
            )

        return self._where(metric, is_cleared, self.raw.cleared(metric))

    def beyond(self, metric: Metric, rate: Rate, limit: float | None = None) -> Mask:
        raw = self.raw.beyond(metric, rate, limit)
        return self._where(metric, lambda gap: self._is_outside(metric, gap.value, limit), raw)

    def gap_at(self, metric: Metric, index: int) -> Gap:
        return self.stored[metric.name].get(index) or self.raw.gap_at(metric, index)
