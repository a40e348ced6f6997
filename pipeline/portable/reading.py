"""How one output for each row is made from the columns that a model returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_LARGEST_LOGIT = 745.0  # stands for infinity: minus the logarithm of the smallest float


@dataclass(frozen=True)
class Reading:
    """The output is the sum of `columns`, unless one of the next three fields says otherwise.

    A mitigated model stores these fields, under these names.
    """

    columns: Sequence[str] = ()
    # The output is one minus the sum.
    complement: bool = False
    # A class for each of `columns`. The output is the class of the largest.
    choices: Sequence[str] = ()
    # The other classes' logits. The output is the lead of the largest of `columns` over these.
    rivals: Sequence[str] = ()

    # An output that is a decision may have a score beside it. That is the sum of `score_columns`,
    # or else of the estimator's own probabilities at the positions in `classes`.
    score_columns: Sequence[str] = ()
    classes: Sequence[int] = ()

    def output(self, returned: pd.DataFrame) -> "pd.Series[Any]":
        table = returned[list(self.columns)]
        if self.choices:
            chosen = np.array(self.choices, object)[table.to_numpy(float).argmax(axis=1)]
            return pd.Series(chosen).where(table.notna().all(axis=1))
        if self.rivals:
            return _largest(table) - _largest(returned[list(self.rivals)])
        # A lone column may hold text, which cannot be added up.
        output = table.sum(axis=1, skipna=False) if len(self.columns) > 1 else table.iloc[:, 0]
        return 1 - output if self.complement else output


def _largest(logits: pd.DataFrame) -> "pd.Series[float]":
    largest = logits.astype(float).max(axis=1, skipna=False)
    return largest.replace([-np.inf, np.inf], [-_LARGEST_LOGIT, _LARGEST_LOGIT])
