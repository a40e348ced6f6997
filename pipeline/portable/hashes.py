"""Hash a model's inputs row by row, so that the rows it was fitted on can be recognised.

Logged models store sums of these hashes, so the way they are made must not change.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .inputs import BLANKS, Reader

Hashes = NDArray[np.uint64]


def row_hashes(inputs: pd.DataFrame) -> Hashes:
    """Equal for a row in any order of columns, and however a file's format has stored it."""
    table = pd.DataFrame({name: _normalised(inputs[name]) for name in sorted(inputs.columns)})
    return pd.util.hash_array(pd.util.hash_pandas_object(table, index=False).to_numpy())


def _normalised(values: "pd.Series[Any]") -> "pd.Series[Any]":
    if values.dtype.kind in "iuf":
        # Some formats keep only 32 bits. Adding zero turns -0.0 into 0.0.
        return values.astype("float64").astype("float32").fillna(np.inf) + 0
    text = values.astype("str").str.strip().str.lower()
    return text.where(~text.isin(BLANKS)).fillna("")


@dataclass(frozen=True)
class Hasher:
    """Hashes a batch. The hashes are signed, since Spark has no unsigned numbers."""

    reader: Reader

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.table({"hash": row_hashes(self.reader(batch)).view(np.int64)})
