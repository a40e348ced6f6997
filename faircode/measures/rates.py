"""Each rate, declared once, and its value and effective sample size in a group."""

from dataclasses import dataclass

import numpy as np

from faircode.counts import CELLS, Confusion, Moments

# Fewer people than this with the rarer result say too little about how alike a person's rows are.
_PEOPLE_BEFORE_CREDIT = 5


@dataclass(frozen=True)
class Proportion:
    """`events` out of `total` rows. `value` is weighted, and `size` is its effective n."""

    events: int
    total: int
    value: float
    size: float

    def complement(self) -> "Proportion":
        return Proportion(self.total - self.events, self.total, 1 - self.value, self.size)

    @property
    def effective_counts(self) -> tuple[int, int]:
        trials = max(1, round(self.size))
        return round(self.value * trials), trials


@dataclass(frozen=True)
class Rate:
    name: str
    events: tuple[str, ...]
    out_of: tuple[str, ...]
    among: str

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    def counts(self, confusion: Confusion) -> tuple[int, int]:
        events = sum(getattr(confusion, cell) for cell in self.events)
        return events, sum(getattr(confusion, cell) for cell in self.out_of)

    def of(self, confusion: Confusion) -> Proportion | None:
        """The rate in one group, or None where its denominator is empty."""
        events, total = self.counts(confusion)
        if not total:
            return None
        if confusion.moments is None:
            return Proportion(events, total, events / total, total)
        return self._from_moments(confusion.moments, events, total)

    def _from_moments(self, moments: Moments, events: int, total: int) -> Proportion | None:
        is_event = np.array([cell in self.events for cell in CELLS], dtype=float)
        counted = np.array([cell in self.out_of for cell in CELLS], dtype=float)
        weight = float(counted @ moments.totals)
        if not weight:
            return None
        value = min(1.0, float(is_event @ moments.totals) / weight)
        products = np.array(moments.products) / weight**2

        # Kish's size with each person as one unit: right where a person's rows always agree.
        size = 1 / float(counted @ products @ counted)
        if (spread := value * (1 - value)) > 1e-12:
            # Rows of one person that disagree do add information; credit it as evidence grows.
            credit = max(0.0, 1 - _PEOPLE_BEFORE_CREDIT / (size * min(value, 1 - value)))
            modelled = spread / size - credit * float(is_event @ products @ (counted - is_event))
            # The linearised variance catches weights and cluster sizes that follow the result.
            residual = is_event - value * counted
            size = spread / max(modelled, float(residual @ products @ residual), spread / total)
        return Proportion(events, total, value, round(size, 6))


_LABELLED = ("tp", "fp", "fn", "tn")
_SELECTED = ("tp", "fp", "unlabelled_selected")
_NOT_SELECTED = ("fn", "tn", "unlabelled_not_selected")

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

# Who has a label: not reported as rates, but they show whether error rates describe everyone.
LABELLED = Rate("labelled", _LABELLED, CELLS, among="rows")
LABELLED_IF_SELECTED = Rate("labelled", ("tp", "fp"), _SELECTED, among="positive decisions")
LABELLED_IF_NOT_SELECTED = Rate("labelled", ("fn", "tn"), _NOT_SELECTED, among="negative decisions")
