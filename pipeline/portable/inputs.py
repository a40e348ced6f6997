"""A batch of rows as pandas would have read it with the whole file, in the signature's types.

pandas picks a column's type from all its cells. So a first pass notes which kinds of cell each
column holds, and each batch is then read together with one made-up witness of each kind.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

TEXT = "text"
NUMERIC = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32"}
_BLANK = "<NA>"
_WITNESSES = {"Float64": "0.5", "boolean": "True", "UInt64": str(2**63), "object": str(10**30)}


class ModelError(ValueError):
    """The model cannot take the rows, or fails on them."""


@dataclass(frozen=True)
class Input:
    """`kind` is its type in the signature. The rest says how the file holds it."""

    name: str
    column: str
    kind: str | None = None
    in_text: bool = False
    is_time: bool = False
    witnesses: Sequence[str] = ()
    stored: pa.Schema | None = None  # its field in a Parquet file, with pandas' own notes
    categories: Sequence[Any] | None = None


@dataclass(frozen=True)
class Reader:
    inputs: Sequence[Input]
    has_nulls: bool = False  # the format has a null of its own, so NA is text
    has_numbers: bool = False  # its cells had types, and pandas reads true among blanks as 1.0

    def witnesses(self, batch: pa.Table) -> list[list[str]]:
        """For each input, made-up cells that are of the same kinds as those in the batch."""
        return [list(self._witnesses(batch[i.column], i)) for i in self.inputs]

    def __call__(self, batch: pa.Table) -> pd.DataFrame:
        columns = {i.name: _in_kind(self._read(batch[i.column], i), i) for i in self.inputs}
        return pd.DataFrame(columns, index=range(len(batch)))

    def _witnesses(self, cells: pa.ChunkedArray, source: Input) -> set[str]:
        if not source.in_text:
            return {_BLANK} if cells.null_count else set()
        values = self._parsed(cells.unique(), dtype_backend="numpy_nullable")
        found = {_BLANK} if values.hasnans else set()
        if not values.count():
            return found
        if values.dtype == "Int64":
            return found | {"-1" if values.min() < 0 else "1"}
        return found | {_WITNESSES.get(str(values.dtype), TEXT)}

    def _parsed(self, cells: pa.Array, **options: Any) -> "pd.Series[Any]":
        pyarrow.csv.write_csv(pa.table({"cells": cells.fill_null(_BLANK)}), text := BytesIO())
        text.seek(0)
        options |= {"skip_blank_lines": False, "low_memory": False, "na_values": [_BLANK]}
        return pd.read_csv(text, keep_default_na=not self.has_nulls, **options)["cells"]  # type: ignore[no-any-return]

    def _read(self, cells: pa.ChunkedArray, source: Input) -> "pd.Series[Any]":
        if source.in_text:
            padded = pa.chunked_array([*cells.chunks, source.witnesses], cells.type)
            as_text = source.is_time or source.kind in ("string", "datetime", "binary")
            values = self._parsed(padded, dtype=str if as_text else None)[: len(cells)]
            if self.has_numbers and not source.kind and {*source.witnesses} == {"True", _BLANK}:
                return values.astype(float)
            return _as_times(values, source.name) if source.is_time else values
        padded = pa.chunked_array([*cells.chunks, pa.nulls(len(source.witnesses), cells.type)])
        if source.stored is None:
            return padded.to_pandas()[: len(cells)]  # type: ignore[no-any-return]
        stored = padded.cast(source.stored[0].type)
        values = pa.table([stored], schema=source.stored).to_pandas().iloc[: len(cells), 0]
        return values if source.categories is None else values.cat.set_categories(source.categories)  # type: ignore[no-any-return]


def own_copy(rows: pd.DataFrame) -> pd.DataFrame:
    """For one call of a model, which may edit its inputs, even the lists within their cells."""
    copied = rows.copy(deep=True)
    for place, (_, values) in enumerate(rows.items()):
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            copied.isetitem(place, deepcopy(values.to_numpy()))
    return copied


def _in_kind(values: "pd.Series[Any]", source: Input) -> "pd.Series[Any]":
    kind, name = source.kind, source.name
    if kind and isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    if kind == "string":
        return _as_text(values)
    if kind == "datetime":
        return _as_times(values, name)
    if kind == "boolean":
        return _as_truths(values, name, has_blanks=_BLANK in source.witnesses)
    if kind not in NUMERIC:
        return values
    dtype = np.dtype(NUMERIC[kind])
    if dtype.kind == "i" and values.count():
        known, bounds = pd.to_numeric(values.dropna()), np.iinfo(dtype)
        if (known % 1 != 0).any() or known.max() > bounds.max or known.min() < bounds.min:
            raise ModelError(f"it takes {name!r} as {dtype}, which not all values fit.")
    return values.astype("float64" if dtype.kind == "i" and values.hasnans else dtype)


def _as_text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    if values.dtype.kind == "f":  # a code with blanks is stored as a float
        return values.astype("str").str.removesuffix(".0")
    return values.astype("str")


def _as_times(values: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """MLflow's times have no zone, so zoned ones become UTC, as its own conversion makes them."""
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if len(rest := values[times.isna()].dropna().astype("str")):
        day_first, month_first = (
            pd.to_datetime(rest, format="mixed", dayfirst=first, utc=True, errors="coerce")
            for first in (True, False)
        )
        # Only a spelling that cannot have its day and month swapped, such as 5 Mar 2026.
        if (unclear := day_first.ne(month_first) | ~rest.str.contains(r"\d{4}")).any():
            raise ModelError(
                f"it takes {name!r} as dates, and {rest[unclear].iloc[0]!r} could be read in more "
                "than one way. Write dates as 2026-12-31."
            )
        times = times.astype("datetime64[ns, UTC]").fillna(day_first)
    return times.dt.tz_localize(None)


def _as_truths(values: "pd.Series[Any]", name: str, *, has_blanks: bool) -> "pd.Series[Any]":
    if values.dtype != object or pd.api.types.infer_dtype(values) != "boolean":
        words = _as_text(values).str.strip().str.lower()
        values = words.map({"true": True, "1": True, "false": False, "0": False})
        if len(odd := words[values.isna()].dropna()):
            raise ModelError(f"it takes {name!r} as true or false, but it holds {odd.iloc[0]!r}.")
    return values.astype(object if has_blanks else bool)
