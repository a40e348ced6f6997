"""Each gap stratum by stratum, to find one that the average over the strata hides."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from faircode.analyses.controls.gaps import AtEqualControls, never_cleared, with_verdict_of
from faircode.analyses.stored import StratumGap
from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED
from faircode.comparing.pair_arrays import Mask
from faircode.inference.intervals import difference
from faircode.matching.matches import Matches, Matching
from faircode.measures.metrics import Metric
from faircode.privacy.blurring import Blurring
from faircode.values import Floats

_STRATA_SHOWN = 12
_GROUPS_SHOWN = 12
_FEWEST_IN_STRATUM = 10


def stratum_gaps(controlled: AtEqualControls, blurring: Blurring | None) -> list[StratumGap]:
    """For each group against the reference: the strata that stand out, and the largest."""
    pairs = controlled.pairs
    if not pairs.names:
        return []
    reference, *groups = pairs.names
    metrics = [metric for metric in controlled.metrics if metric.is_primary]
    # One risk of a false find is shared by all attributes, their groups and the metrics.
    tests = len(controlled.groups.spec.groups) * len(groups) * len(metrics)
    gaps: list[StratumGap] = []
    for metric in metrics:
        defined = [name for name in groups if pairs.estimate(metric.measure, name)]
        if not defined or not pairs.estimate(metric.measure, reference):
            continue
        whole = controlled.matching(metric.measure, defined, reference)
        explained = whole.explained()
        averages = np.subtract(*whole.matches(explained, pairs.rules.alpha).values)
        matching = controlled.matching(metric.measure, defined, reference, by_stratum=True)
        exact = matching.matches(explained, pairs.rules.alpha)
        shown = blurring.blurred(matching, exact) if blurring else exact
        for code, average in zip(whole.group.tolist(), averages.tolist(), strict=True):
            strata = _GroupStrata(controlled, metric, code, matching, exact, tests)
            gaps += strata.listed(average, shown)
    places = {group: place for place, group in enumerate(groups)}
    return sorted(gaps, key=lambda gap: places[gap.group])


class _GroupStrata:
    """One group's strata that have enough cases on both sides, on one metric."""

    def __init__(
        self,
        controlled: AtEqualControls,
        metric: Metric,
        code: int,
        matching: Matching,
        exact: Matches,
        tests: int,
    ) -> None:
        self.pairs = controlled.pairs
        self.group = controlled.groups.key.names[code]
        self.names = controlled.groups.grid.table.keys["stratum"].names
        self.metric = metric
        self.matching = matching
        self.exact = exact
        own = np.arange(*np.searchsorted(matching.group, [code, code + 1]))
        self.places = own[exact.rows[:, own].min(axis=0) >= _FEWEST_IN_STRATUM]
        self.judge = Judge(self.pairs.rules, max(1, len(self.places)) * tests)

    def listed(self, average: float, shown: Matches) -> Iterator[StratumGap]:
        gaps = np.subtract(*self.exact.values[:, self.places])
        stands_out = self._excludes(average) & departs(gaps, average, 0)
        is_hidden = stands_out & departs(gaps, average, self.metric.band(self.judge.rules)[1])
        # Those that stand out by less are listed too, for a gate with a tighter limit.
        ranked = np.lexsort((-self.exact.rows[0, self.places], ~stands_out, ~is_hidden))
        if self.group in self.pairs.names[: _GROUPS_SHOWN + 1]:
            most = _STRATA_SHOWN
        else:
            most = 1 if stands_out.any() else 0
        for index in sorted(ranked[:most].tolist()):
            place = int(self.places[index])
            gap = self._gap(self.exact, place)
            if shown.differs(self.exact, place):
                gap = with_verdict_of(gap, self._gap(shown, place))
            yield replace(gap, is_hidden=bool(is_hidden[index]))

    def _excludes(self, average: float) -> Mask:
        """Whether each stratum's corrected interval lies beyond both 0 and the average."""
        alpha = self.judge.rules.alpha / self.judge.correction
        ours = self.exact.limits(0, self.places, alpha)
        theirs = self.exact.limits(1, self.places, alpha)
        low, high = difference(ours, theirs)
        return np.asarray((low > max(0, average)) | (high < min(0, average)))

    def _gap(self, matches: Matches, place: int) -> StratumGap:
        gap = StratumGap(
            attribute=self.pairs.attribute.name,
            group=self.group,
            reference=self.pairs.names[0],
            metric=self.metric.name,
            n_group=int(self.matching.all_cases.rows[place]),
            n_reference=int(self.matching.their_cases.rows[place]),
            stratum=self.names[self.matching.stratum[place]],
        )
        sides = matches.sides(place)
        if sides:
            gap = self.judge.judged(gap, self.metric, [sides])
        return never_cleared(gap) if matches.unmatched[place] > MOST_UNKNOWN_IGNORED else gap


def departs(gaps: Floats | float, average: float, tolerance: float) -> Mask:
    """Whether a stratum's gap is beyond the tolerance from both 0 and the average, and is twice
    the average or of the other sign.
    """
    is_large = np.abs(gaps) > tolerance
    return np.asarray(is_large & (np.abs(gaps - average) > max(tolerance, abs(average))))
