"""Each rate, declared once, and whether it is defined in a group."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import ClassVar, Literal

from faircode.counts import CELLS, Confusion
from faircode.inference.averages import (
    Average,
    Sides,
    cell_indicators,
    regressed_share,
    slopes_of,
    weighted_share,
)
from faircode.values import Floats

Unit = Literal["share", "amount", "number"]  # an amount is in the outcome's own units


@dataclass(frozen=True)
class Undefined:
    """Why there is no value. Only `Rate.estimate` and `Metric.estimate` decide that."""

    rate: "Rate"
    reason: str
    sides: Sides | None = None  # where only their ratio is undefined

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True)
class Rate:
    """The share of the cells `out_of` that is in `events`; `among` says what those are."""

    name: str
    events: tuple[str, ...]
    out_of: tuple[str, ...]
    among: str

    # Whether it averages the rows, so that it can be taken stratum by stratum.
    is_average: ClassVar[bool] = True
    unit: ClassVar[Unit] = "share"

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @property
    def needs_labels(self) -> bool:
        return set(self.out_of) <= set(_LABELLED)

    @property
    def test(self) -> frozenset[frozenset[str]]:
        """The same for a rate and its complement, which one test serves."""
        return frozenset({frozenset(self.events), frozenset(self.out_of) - set(self.events)})

    def counts(self, confusion: Confusion) -> tuple[int, int]:
        events = sum(getattr(confusion, cell) for cell in self.events)
        return events, sum(getattr(confusion, cell) for cell in self.out_of)

    @cached_property
    def indicators(self) -> Floats:
        return cell_indicators(self.events, self.out_of)

    def unseen(self, confusion: Confusion) -> set[str]:
        """The cells of its denominator that labels never reach."""
        return confusion.never_labelled & set(self.out_of) if self.needs_labels else set()

    def is_forced(self, confusion: Confusion) -> bool:
        """Whether it is 0 or 1 by construction, as TPR is with labels for approved cases only."""
        return frozenset(self.unseen(confusion)) in self.test

    def at_extreme(self, *, highest: bool) -> "Rate":
        """As it would be if each missing label were the one that raises it most, or lowers it."""

        def effect(cell: str) -> int:
            return (1 if cell in self.events else -(cell in self.out_of)) * (1 if highest else -1)

        taken = {blank: max(cells, key=effect) for blank, cells in _COULD_BE.items()}
        events, out_of = (
            (*cells, *(blank for blank, cell in taken.items() if cell in cells))
            for cells in (self.events, self.out_of)
        )
        return replace(self, events=events, out_of=out_of)

    def estimate(self, confusion: Confusion) -> Average | Undefined:
        events, total = self.counts(confusion)
        if confusion.unlabelled and self.is_forced(confusion):
            return Undefined(self, "only one decision has labels")
        if not total:
            return Undefined(self, f"no {self.among}")
        if confusion.moments is None:
            return Average(events, total, events / total, total)
        if not (share := weighted_share(confusion.moments, self.events, self.out_of, total)):
            return Undefined(self, f"no {self.among} with weight")
        if confusion.regressed is None:
            return Average(events, total, *share)
        if slope := regressed_share(confusion.regressed, self.events, self.out_of):
            slopes = slopes_of(confusion.regressed, confusion.loadings, self.events, self.out_of)
            return Average(events, total, *slope, weighted=share, slopes=slopes)
        return Undefined(self, "the probabilities say too little")


@dataclass(frozen=True)
class Mean(Rate):
    """The mean of a number over the rows `out_of`. It is compared and judged as a rate is."""

    unit: ClassVar[Unit] = "amount"

    @property
    def test(self) -> frozenset[frozenset[str]]:
        return frozenset({frozenset({self.name})})

    def estimate(self, confusion: Confusion) -> Average | Undefined:
        total, amount = self.counts(confusion)[1], (confusion.amounts or {}).get(self.name)
        if not amount or total < 2:
            return Undefined(self, f"{'too few' if total else 'no'} {self.among}")
        return Average(0, total, amount.mean, amount.size, amount.error)


@dataclass(frozen=True)
class Coefficient(Mean):
    """A number without a unit that follows from several means, and lies within `bounds`."""

    bounds: tuple[float, float]
    if_undefined: str

    is_average: ClassVar[bool] = False
    unit: ClassVar[Unit] = "number"

    def estimate(self, confusion: Confusion) -> Average | Undefined:
        found = super().estimate(confusion)
        if not found and self.counts(confusion)[1] >= 2:
            return Undefined(self, self.if_undefined)
        return found


_LABELLED = ("tp", "fp", "fn", "tn")
_SELECTED = ("tp", "fp", "unlabelled_selected")
_NOT_SELECTED = ("fn", "tn", "unlabelled_not_selected")
_COULD_BE = {"unlabelled_selected": ("tp", "fp"), "unlabelled_not_selected": ("fn", "tn")}

BASE_RATE = Rate("base_rate", ("tp", "fn"), _LABELLED, among="labelled rows")
SELECTION_RATE = Rate("selection_rate", _SELECTED, CELLS, among="rows")
ACCURACY = Rate("accuracy", ("tp", "tn"), _LABELLED, among="labelled rows")
TRUE_POSITIVE_RATE = Rate("true_positive_rate", ("tp",), ("tp", "fn"), among="actual positives")
FALSE_POSITIVE_RATE = Rate("false_positive_rate", ("fp",), ("fp", "tn"), among="actual negatives")
FALSE_NEGATIVE_RATE = Rate("false_negative_rate", ("fn",), ("tp", "fn"), among="actual positives")
TRUE_NEGATIVE_RATE = Rate("true_negative_rate", ("tn",), ("fp", "tn"), among="actual negatives")
PRECISION = Rate("precision", ("tp",), ("tp", "fp"), among="labelled positive decisions")
NEGATIVE_PREDICTIVE_VALUE = Rate(
    "negative_predictive_value", ("tn",), ("tn", "fn"), among="labelled negative decisions"
)

RATES = (
    BASE_RATE,
    SELECTION_RATE,
    ACCURACY,
    TRUE_POSITIVE_RATE,
    FALSE_POSITIVE_RATE,
    FALSE_NEGATIVE_RATE,
    TRUE_NEGATIVE_RATE,
    PRECISION,
    NEGATIVE_PREDICTIVE_VALUE,
)

MEAN_LABEL = Mean("mean_label", (), _LABELLED, among="labelled rows")
MEAN_PREDICTION = Mean("mean_prediction", (), CELLS, among="rows")
MEAN_ERROR = Mean("mean_error", (), _LABELLED, among="labelled rows")
MEAN_ABSOLUTE_ERROR = Mean("mean_absolute_error", (), _LABELLED, among="labelled rows")
MEANS = (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR, MEAN_ABSOLUTE_ERROR)
ACTUAL_TO_PREDICTED = Coefficient(
    "actual_to_predicted",
    (),
    _LABELLED,
    among="labelled rows",
    bounds=(0, inf),
    if_undefined="negative values",
)
CORRELATION = Coefficient(
    "correlation",
    (),
    _LABELLED,
    among="labelled rows",
    bounds=(-1, 1),
    if_undefined="no measurable correlation",
)
COEFFICIENTS = (ACTUAL_TO_PREDICTED, CORRELATION)
# How far the label rises for each unit of prediction. It is not reported, but shows a wrong scale.
SLOPE = Mean("slope", (), _LABELLED, among="labelled rows")
ERROR_RATE = Rate("error_rate", ("fp", "fn"), _LABELLED, among="labelled rows")

# Who has a label: not reported as rates, but they show whether error rates describe everyone.
LABELLED = Rate("labelled", _LABELLED, CELLS, among="rows")
LABELLED_IF_SELECTED = Rate("labelled", ("tp", "fp"), _SELECTED, among="positive decisions")
LABELLED_IF_NOT_SELECTED = Rate("labelled", ("fn", "tn"), _NOT_SELECTED, among="negative decisions")


def rate_named(name: str) -> Rate:
    return next(rate for rate in (*RATES, *MEANS, *COEFFICIENTS) if rate.name == name)
