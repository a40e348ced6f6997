"""From the columns that a caller holds to one table."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.errors import InputError, listing, suggestion
from faircode.values import as_list, as_series, spelling, value_key


def named_groups(groups: Any, *, by_column_name: bool) -> dict[str, Any]:
    if hasattr(groups, "columns"):
        return {str(name): groups[name] for name in groups.columns}
    if isinstance(groups, Mapping):
        return {str(name): values for name, values in groups.items()}
    if by_column_name and all(isinstance(name, str) for name in as_list(groups)):
        return {name: name for name in as_list(groups)}
    raise InputError('groups must name each attribute, as in groups={"race": race}.')


def check_columns(data: Any, columns: Mapping[str, Any]) -> None:
    known = nw.from_native(data).collect_schema().names()
    for role, column in columns.items():
        if not isinstance(column, str):
            raise InputError(f"With `data`, {role} must be the name of one of its columns.")
        if column not in known:
            raise InputError(f"{role}: there is no column {column!r}. {suggestion(column, known)}")


def aligned(columns: Mapping[str, Any]) -> dict[str, "pd.Series[Any]"]:
    """The columns as series, refused where their rows might not match."""
    series = {name: as_series(values, name) for name, values in columns.items()}
    if len({len(values) for values in series.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(values):,}" for name, values in series.items())
        raise InputError(f"The columns differ in length: {sizes}.")
    indexed = [(n, v.index) for n, v in columns.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"{indexed[0][0]} and {name} have different indexes, so their rows may not match. "
                "Align them with reindex, or pass .to_numpy() to pair them by position."
            )
    return {name: _widened(values).reset_index(drop=True) for name, values in series.items()}


def _widened(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """No engine groups by float16. Going by its text keeps a 0.7 at a cutoff of 0.7."""
    if values.dtype != np.float16:
        return values
    distinct, places = np.unique(values.to_numpy(), return_inverse=True)
    return pd.Series(distinct.astype(str).astype(float)[places])


def as_keys(values: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Values of mixed types as text, so that one group-by serves them all."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return values
    try:
        codes, uniques = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"{name} holds several values in one row. Give each row one, or join them as text."
        ) from error
    spelt = pd.Categorical([*(spelling(value) or None for value in np.asarray(uniques)), None])
    return pd.Series(spelt.take(codes))  # a missing value's code, -1, takes the last entry


def as_numbers(values: "pd.Series[Any]", name: str, unknown: Any = None) -> "pd.Series[Any]":
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return values
    if str(values.dtype).lower() == "float32":
        return values.astype("float32")
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    blanks = {"", *map(value_key, as_list(unknown))}
    if text := [v for v in values[numbers.isna()].unique() if value_key(v) not in blanks]:
        raise InputError(f"{name} needs numbers, but holds {listing(text, limit=5)}.")
    return numbers.astype(float)
