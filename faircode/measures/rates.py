"""Rates: the measures of decisions, each a share of some cells of the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from faircode.group_counts import CELLS, EVERY_CELL, WITH_A_LABEL, Confusion, GroupCounts
from faircode.inference.averages import (
    Average,
    Sides,
    cell_indicators,
    regressed_share,
    slopes_of,
    weighted_share,
)
from faircode.inference.draws import Draws, drawn_shares
from faircode.inference.exact_bounds import log_bounds, tables_of_pairs
from faircode.inference.exact_test import exact_p_value
from faircode.inference.intervals import Interval
from faircode.measures.base import Chances, Measure, Undefined
from faircode.measures.units import SHARE, Unit
from faircode.values import Codes, Floats

_LABELLED = ("tp", "fp", "fn", "tn")
_SELECTED = ("tp", "fp", "unlabelled_selected")
_NOT_SELECTED = ("fn", "tn", "unlabelled_not_selected")
# The cells in which a row without a label would be, if it had one.
_COULD_BE = {"unlabelled_selected": ("tp", "fp"), "unlabelled_not_selected": ("fn", "tn")}


@dataclass(frozen=True, kw_only=True)
class Rate(Measure):
    """The share of its cases that lies in the cells `events`."""

    events: tuple[str, ...]

    unit: ClassVar[Unit] = SHARE
    gap_range: ClassVar[Interval] = (-1.0, 1.0)
    has_sound_ends: ClassVar[bool] = True
    counts_people: ClassVar[bool] = True

    def numerator(self, counts: GroupCounts) -> int:
        return counts.count(self.events)

    def counts(self, counts: GroupCounts) -> tuple[int, int]:
        """Its numerator and its denominator."""
        return counts.count(self.events), counts.count(self.out_of)

    @cached_property
    def indicators(self) -> Floats:
        return cell_indicators(self.events, self.out_of)

    def estimate(self, counts: GroupCounts) -> Average | Undefined:
        events, total = self.counts(counts)
        if counts.unlabelled and self.is_forced(counts):
            return Undefined(self, "only one decision has labels")
        if not total:
            return Undefined(self, f"no {self.among}")
        if counts.moments is None:
            return Average(events, total, events / total, total)

        share = weighted_share(counts.moments, self.events, self.out_of, total, counts.cell_names)
        if share is None:
            return Undefined(self, f"no {self.among} with weight")
        if not isinstance(counts, Confusion) or counts.regressed is None:
            return Average(events, total, *share)

        # The group is known only by probabilities.
        slope = regressed_share(counts.regressed, self.events, self.out_of)
        if slope is None:
            return Undefined(self, "the probabilities say too little")
        slopes = slopes_of(counts.regressed, counts.loadings, self.events, self.out_of)
        return Average(events, total, *slope, weighted=share, slopes=slopes)

    @cached_property
    def test(self) -> frozenset[frozenset[str]]:
        """The two sets of cells that the test tells apart."""
        events = frozenset(self.events)
        return frozenset({events, frozenset(self.out_of) - events})

    def p_value(self, sides: Sides) -> float:
        """Fisher's exact test, on effective counts."""
        ours, theirs = sides
        return exact_p_value(*ours.effective_counts, *theirs.effective_counts)

    def chances(
        self, estimates: Sequence[Average | Undefined], first: Codes, second: Codes, alpha: float
    ) -> Chances:
        counts = [own.effective_counts if own else (0, 0) for own in estimates]
        events, trials = np.array(counts, dtype=float).reshape(-1, 2).T
        tables, of_table = tables_of_pairs(events, trials, first, second)
        return Chances(*log_bounds(tables, of_table, alpha), order=of_table)

    def draw(self, truth: Average, sizes: Floats, random: np.random.Generator) -> Draws:
        return drawn_shares(truth, sizes, random)

    def people_affected(self, worse: Average, better: Average) -> int:
        return round((worse.value - better.value) * worse.total)

    def harm_weight(self, people: int, sides: Sides | None) -> float:
        return people

    def times_as_large(self, value: float, other: float) -> float | None:
        return value / other if value and other else None

    def is_forced(self, counts: GroupCounts) -> bool:
        """It is where labels never reach any of its events, or any of its other cases."""
        return frozenset(self.unseen(counts)) in self.test

    def at_extreme(self, *, highest: bool) -> "Rate":
        def effect(cell: str) -> int:
            """Whether a further row in this cell raises the rate, or lowers it."""
            if cell in self.events:
                return 1
            return -1 if cell in self.out_of else 0

        choose = max if highest else min
        events, out_of = list(self.events), list(self.out_of)
        for blank, cells in _COULD_BE.items():
            taken = choose(cells, key=effect)
            if taken in self.events:
                events.append(blank)
            if taken in self.out_of:
                out_of.append(blank)
        return replace(self, events=tuple(events), out_of=tuple(out_of))


_reported: list[Rate] = []


def _reported_rate(name: str, events: tuple[str, ...], out_of: tuple[str, ...], among: str) -> Rate:
    """Declare a rate that is given for every group: in the files, in MLflow and in the report."""
    rate = Rate(name=name, events=events, out_of=out_of, among=among)
    _reported.append(rate)
    return rate


BASE_RATE = _reported_rate("base_rate", ("tp", "fn"), _LABELLED, "labelled rows")
SELECTION_RATE = _reported_rate("selection_rate", _SELECTED, CELLS, "rows")
ACCURACY = _reported_rate("accuracy", ("tp", "tn"), _LABELLED, "labelled rows")
TRUE_POSITIVE_RATE = _reported_rate("true_positive_rate", ("tp",), ("tp", "fn"), "actual positives")
FALSE_POSITIVE_RATE = _reported_rate(
    "false_positive_rate", ("fp",), ("fp", "tn"), "actual negatives"
)
FALSE_NEGATIVE_RATE = _reported_rate(
    "false_negative_rate", ("fn",), ("tp", "fn"), "actual positives"
)
TRUE_NEGATIVE_RATE = _reported_rate("true_negative_rate", ("tn",), ("fp", "tn"), "actual negatives")
PRECISION = _reported_rate("precision", ("tp",), ("tp", "fp"), "labelled positive decisions")
NEGATIVE_PREDICTIVE_VALUE = _reported_rate(
    "negative_predictive_value", ("tn",), ("tn", "fn"), "labelled negative decisions"
)
_reported_rate("false_omission_rate", ("fn",), ("fn", "tn"), "labelled negative decisions")

RATES = tuple(_reported)

# The rates below are used, but not reported for each group.
ERROR_RATE = Rate(name="error_rate", events=("fp", "fn"), out_of=_LABELLED, among="labelled rows")
# Who has a label shows whether error rates describe everyone.
LABELLED = Rate(name="labelled", events=WITH_A_LABEL, out_of=EVERY_CELL, among="rows")
LABELLED_IF_SELECTED = Rate(
    name="labelled", events=("tp", "fp"), out_of=_SELECTED, among="positive decisions"
)
LABELLED_IF_NOT_SELECTED = Rate(
    name="labelled", events=("fn", "tn"), out_of=_NOT_SELECTED, among="negative decisions"
)
