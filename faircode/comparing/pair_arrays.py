"""Every pair of groups within one attribute, and their estimates as arrays.

A *mask* is an array of booleans with one entry for each pair.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircode.comparing.gaps import Judge
from faircode.counts import AttributeCounts
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS, Average, Sides, side_by_side, with_shared_people
from faircode.inference.intervals import Limits, ScoreIntervals
from faircode.measures.base import Measure, Undefined
from faircode.measures.metrics import Metric
from faircode.tasks import task_of
from faircode.values import BLANK, Codes, Floats

Mask = NDArray[np.bool_]

_NO_LIMITS = Limits(np.nan, np.nan, np.nan, np.nan)
_PAIRS_AT_ONCE = 8192  # Their arrays stay in the processor's cache.


class PairArrays:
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

    @property
    def subject(self) -> dict[str, Any]:
        """The fields by which a row of results names this table."""
        return {"attribute": self.attribute.name, "of_class": self.attribute.of_class}

    def reports(self, measure: Measure) -> bool:
        """Whether the task gives this measure for the groups of this table."""
        return measure in self.task.measures(self.attribute.of_class)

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
