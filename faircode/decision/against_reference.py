"""Pairs of groups as a policy with `against: reference` sees them.

Lenders and employers test whether a group is worse off than its reference. A gap in its favour,
or one between two other groups, is then no harm: it is never flagged, and needs no clearing.
"""

from collections.abc import Iterable

import numpy as np

from faircode.comparing.gaps import Gap
from faircode.comparing.group_pairs import REFERENCE_PLACE, GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.measures.base import Measure, Side
from faircode.measures.metrics import Metric


class AgainstReference(GroupPairs):
    """`both_ways` has the same pairs, judged whichever group is worse off."""

    def __init__(self, both_ways: GroupPairs) -> None:
        super().__init__(
            both_ways.attribute,
            both_ways.judge,
            both_ways.metrics,
            both_ways.groups,
            both_ways.whole,
        )
        self.both_ways = both_ways

    def judged_pairs(self) -> Mask:
        return np.asarray(self.against == REFERENCE_PLACE)

    def harmed(self, measure: Measure) -> Mask:
        worse = self.task.worse_side(measure, self.rules)
        if worse is None:
            return self.judged_pairs()
        gaps = self.both_ways.signed_gaps(measure)
        return np.asarray(self.judged_pairs() & (gaps > 0 if worse == "higher" else gaps < 0))

    def with_unknown(self) -> GroupPairs | None:
        both_ways = self.both_ways.with_unknown()
        return None if both_ways is None else AgainstReference(both_ways)

    def flagged(self, metrics: Iterable[Metric], only: Measure | None = None) -> Mask:
        flagged = self.no_pairs()
        for metric in metrics:
            for part in self.task.parts_of(metric):
                if only is None or part.measure == only:
                    flagged |= self.both_ways.flagged([part]) & self.harmed(part.measure)
        return flagged

    def cleared(self, metric: Metric, side: Side | None = None) -> Mask:
        cleared = ~self.no_pairs()
        for part in self.task.parts_of(metric):
            worse = self.task.worse_side(part.measure, self.rules)
            cleared &= self.both_ways.cleared(part, worse)
        cleared |= self.both_ways.cleared(metric) | ~self.judged_pairs()
        return cleared & ~self.flagged([metric])

    def beyond(self, metric: Metric, measure: Measure, limit: float | None = None) -> Mask:
        [part] = [part for part in self.task.parts_of(metric) if part.measure == measure]
        return self.both_ways.beyond(part, measure, limit) & self.harmed(measure)

    def gap_at(self, metric: Metric, index: int) -> Gap:
        """Of a compound metric, a part that stands in the way, and not a larger one in favour."""
        for part in self.task.parts_of(metric):
            if self.flagged([part])[index]:
                return self.both_ways.gap_at(part, index)
        for part in self.task.parts_of(metric):
            if not self.cleared(part)[index]:
                return self.both_ways.gap_at(part, index)
        return self.both_ways.gap_at(metric, index)
