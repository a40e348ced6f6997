"""A share of rows, and how many independent rows it is worth."""

from dataclasses import dataclass
from functools import lru_cache
from typing import final

import numpy as np

from faircode.margins import CELLS, Moments

# Fewer people than this with the rarer result say too little about how alike a person's rows are.
_PEOPLE_BEFORE_CREDIT = 5
_ORDINARY_SPREAD = 1.25  # a heavy person over a typical one, up to which Kish's size will do
_SLIGHT_SHARE = 0.02  # one person's share of the weight, below which the allowance fades
# Comparisons with a limit use rounded values, so that 0.3 - 0.2 is 0.1 and 4/5 is 0.8.
DIGITS = 12


@final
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


Pair = tuple[Proportion, Proportion]


def gap_size(pair: Pair) -> float:
    return round(abs(pair[0].value - pair[1].value), DIGITS)


@lru_cache(maxsize=65_536)
def weighted_share(
    moments: Moments, events: tuple[str, ...], out_of: tuple[str, ...], rows: int
) -> tuple[float, float] | None:
    """The value and its effective size, unless the rows have no weight."""
    is_event, counted = np.array([[c in cells for c in CELLS] for cells in (events, out_of)], float)
    if not (weight := float(counted @ moments.totals)):
        return None
    value = min(1.0, float(is_event @ moments.totals) / weight)
    products = np.array(moments.products) / weight**2

    # Kish's size with each person as one unit: right where a person's rows always agree.
    size = 1 / (kish := float(counted @ products @ counted))
    if (spread := value * (1 - value)) > 1e-12:
        # Rows of one person that disagree do add information; credit it as evidence grows.
        credit = max(0.0, 1 - _PEOPLE_BEFORE_CREDIT / (size * min(value, 1 - value)))
        modelled = spread / size - credit * float(is_event @ products @ (counted - is_event))
        # The linearised variance catches weights and cluster sizes that follow the result.
        residual = is_event - value * counted
        size = spread / max(modelled, float(residual @ products @ residual), spread / rows)
    # Where a few people weigh far more than the rest, the sample may lack the next such person,
    # so allow for one with the rarer result (after Fay and Feuer, 1997).
    excess = max(0.0, min(1.0, moments.heavy / rows) - _ORDINARY_SPREAD * kish)
    doubt = (excess * max(value, 1 - value)) ** 2 * excess / (excess + _SLIGHT_SHARE)
    return value, round(1 / (1 / size + doubt / max(spread, excess, 1e-12)), 6)
