"""Means and coefficients: the measures of predicted amounts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from typing import ClassVar

import numpy as np

from faircode.counts import Counts
from faircode.group_counts import EVERY_CELL, WITH_A_LABEL, GroupCounts
from faircode.inference.averages import Average, Sides, cell_indicators, gap_size
from faircode.inference.draws import Draws, drawn_means
from faircode.inference.intervals import Interval
from faircode.inference.welch import welch_p_value
from faircode.measures.base import Chances, Intervals, Measure, Undefined
from faircode.measures.units import AMOUNT, NUMBER, Unit
from faircode.values import Codes, Floats


@dataclass(frozen=True, kw_only=True)
class Mean(Measure):
    """The mean of a number over its cases, which are the labelled rows unless it says otherwise."""

    out_of: tuple[str, ...] = WITH_A_LABEL
    among: str = "labelled rows"

    unit: ClassVar[Unit] = AMOUNT
    gap_range: ClassVar[Interval] = (-inf, inf)
    carries_error: ClassVar[bool] = True

    @cached_property
    def indicators(self) -> Floats:
        return cell_indicators((), self.out_of)

    def estimate(self, counts: GroupCounts) -> Average | Undefined:
        cases = self.cases(counts)
        if not cases:
            return Undefined(self, f"no {self.among}")
        amount = counts.amount(self.name)
        if amount is None or cases < 2:
            return Undefined(self, f"too few {self.among}")
        return Average(0, cases, amount.mean, amount.size, amount.error)

    def pooled_deviation(self, groups: Iterable[GroupCounts]) -> float:
        """Within groups, so that a gap between them does not widen its own tolerance."""
        amounts = [group.amount(self.name) for group in groups]
        known = [amount for amount in amounts if amount is not None]
        freedom = sum(amount.size - 1 for amount in known)
        squares = sum((amount.size - 1) * amount.variance for amount in known)
        return sqrt(squares / freedom) if freedom > 0 else 0.0

    @property
    def test(self) -> str:
        return self.name

    def p_value(self, sides: Sides) -> float:
        """Welch's test."""
        ours, theirs = sides
        errors = (ours.error, theirs.error)
        sizes = (ours.size, theirs.size)
        return float(welch_p_value(ours.value - theirs.value, errors, sizes))

    def chances(
        self, estimates: Sequence[Average | Undefined], first: Codes, second: Codes, alpha: float
    ) -> Chances:
        """Welch's test is quick, so the bounds are the p-values themselves."""
        undefined = (np.nan, np.nan, np.nan)
        figures = [(own.value, own.error, own.size) if own else undefined for own in estimates]
        values, errors, sizes = np.array(figures, dtype=float).reshape(-1, 3).T
        p_values = welch_p_value(
            values[first] - values[second],
            (errors[first], errors[second]),
            (sizes[first], sizes[second]),
        )
        logarithms = np.log(np.nan_to_num(p_values, nan=1) + 1e-300)
        return Chances(logarithms, logarithms, logarithms)

    def draw(self, truth: Average, sizes: Floats, random: np.random.Generator) -> Draws:
        return drawn_means(truth, sizes, random)

    def people_affected(self, worse: Average, better: Average) -> int:
        """A mean cannot tell which cases bear its gap, so all of them count."""
        return worse.total

    def harm_weight(self, people: int, sides: Sides | None) -> float:
        """The gap, over all cases of the smaller group."""
        if sides is None:
            return 0
        return min(side.total for side in sides) * gap_size(sides)


@dataclass(frozen=True, kw_only=True)
class Coefficient(Mean):
    """A number without a unit that follows from several means, and lies within `bounds`."""

    bounds: Interval
    if_undefined: str
    needs_positive_labels: bool = False

    is_average: ClassVar[bool] = False
    unit: ClassVar[Unit] = NUMBER

    def applies_to(self, counts: Counts) -> bool:
        if self.needs_positive_labels and not counts.has_positive_amounts:
            return False
        return super().applies_to(counts)

    def estimate(self, counts: GroupCounts) -> Average | Undefined:
        found = super().estimate(counts)
        if not found and self.cases(counts) >= 2:
            return Undefined(self, self.if_undefined)
        return found

    def interval(self, estimate: Average, method: Intervals) -> Interval:
        low, high = super().interval(estimate, method)
        return max(low, self.bounds[0]), min(high, self.bounds[1])

    def harm_weight(self, people: int, sides: Sides | None) -> float:
        """It has no unit to weigh it in, so its harms follow those of the means."""
        return 0


MEAN_LABEL = Mean(name="mean_label")
MEAN_PREDICTION = Mean(name="mean_prediction", out_of=EVERY_CELL, among="rows")
MEAN_ERROR = Mean(name="mean_error")
MEAN_ABSOLUTE_ERROR = Mean(name="mean_absolute_error")
MEANS = (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR, MEAN_ABSOLUTE_ERROR)

ACTUAL_TO_PREDICTED = Coefficient(
    name="actual_to_predicted",
    bounds=(0, inf),
    if_undefined="negative values",
    needs_positive_labels=True,
)
CORRELATION = Coefficient(
    name="correlation", bounds=(-1, 1), if_undefined="no measurable correlation"
)
COEFFICIENTS = (ACTUAL_TO_PREDICTED, CORRELATION)

# How far the label rises for each unit of prediction. It is not reported, but shows a wrong scale.
SLOPE = Mean(name="slope")
