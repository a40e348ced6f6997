"""What a model returns, as one table with a line for each row that it was given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .inputs import ModelError


def as_table(result: Any, rows: pd.Index) -> pd.DataFrame:
    """In the order of `rows`, the index of the frame that the model was given.

    Unnamed columns are "0", "1" and so on. A matrix among several named outputs gives the columns
    "name[0]", "name[1]" and so on.
    """
    if isinstance(result, pd.Series):
        table = result.to_frame(0)
    elif isinstance(result, Mapping):
        table = _named_outputs(result)
    else:
        table = pd.DataFrame(result)
    if len(table) != len(rows):
        raise ModelError(f"it returned {len(table):,} results for {len(rows):,} rows.")
    if isinstance(result, pd.Series | pd.DataFrame | Mapping) and has_labels_of(table, rows):
        if not rows.is_unique:
            raise ModelError(
                "it returned its results in another order, and their index repeats values. Give "
                "each row its own, with reset_index()."
            )
        table = table.loc[rows]
    return table.rename(columns=str).reset_index(drop=True).infer_objects()


def has_labels_of(table: "pd.DataFrame | pd.Series[Any]", rows: pd.Index) -> bool:
    """Whether its index is that of the rows, in another order."""
    index = table.index
    if index.equals(rows) or index.nlevels != rows.nlevels:
        return False
    if index.name not in (None, rows.name):  # the model made it from a column, such as an ID
        return False
    return bool(index.isin(rows).all() and rows.isin(index).all())


def matrix_of(column: str) -> str | None:
    """The output that this column is a part of, where that is a matrix."""
    name, bracket, _ = column.partition("[")
    return name if bracket and column.endswith("]") else None


def _named_outputs(outputs: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {}
    for name, values in outputs.items():
        if not _has_several_values_a_row(values):
            columns[name] = values
            continue
        matrix = pd.DataFrame(values)
        if matrix.shape[1] == 1:
            columns[name] = matrix.iloc[:, 0]
        elif len(outputs) == 1:
            return matrix
        else:
            columns |= {f"{name}[{key}]": column for key, column in matrix.items()}
    return pd.DataFrame(columns)


def _has_several_values_a_row(values: Any) -> bool:
    # ONNX gives a classifier's probabilities as one dictionary for each row.
    if isinstance(values, list):
        return bool(values) and isinstance(values[0], Mapping)
    return isinstance(values, np.ndarray) and values.ndim == 2
