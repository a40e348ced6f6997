"""Find the rows that are *marked* as possible totals: blank in a column, or named like Total."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.totals import NAME_OF_A_TOTAL

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Marks:
    blank: Mask
    named: Mask

    @property
    def either(self) -> Mask:
        return self.blank | self.named


def find_marks(values: "pd.Series[Any]") -> Marks:
    blank = values.isna().to_numpy()
    if values.dtype.kind in "biufM":
        return Marks(blank, np.zeros_like(blank))
    codes, distinct = pd.factorize(values)
    texts = pd.Series(np.asarray(distinct) if values.dtype == "category" else distinct, dtype="str")
    texts = texts.str.strip().str.lower()
    # The code of a missing value, -1, takes the last entry.
    is_blank = np.append(texts.isin(["", "null"]), True)
    is_named = np.append(texts.str.contains(NAME_OF_A_TOTAL), False)
    return Marks(is_blank[codes], is_named[codes])
