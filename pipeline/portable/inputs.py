"""Read a batch of rows for a model: as pandas would read the whole file, in the signature's types.

pandas picks a column's type from all its cells, so a batch by itself may come out differently. A
first pass therefore notes which kinds of cell each column holds. Each batch is then read together
with a witness of each kind: a made-up cell, such as "0.5" for fractions, which is then dropped.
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

# How a blank is written, or comes out where pandas reads a file with its defaults.
BLANKS = ("", "#n/a", "#n/a n/a", "#na", "-1.#ind", "-1.#qnan", "-nan", "1.#ind", "1.#qnan",
          "<na>", "n/a", "na", "nan", "none", "null")  # fmt: skip
# MLflow's names for the types of numbers, with NumPy's.
NUMERIC = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32"}

# The witnesses of text, of a blank, and of the other types that pandas may find.
TEXT = "text"
_BLANK = "<NA>"
_WITNESSES = {"Float64": "0.5", "boolean": "True", "UInt64": str(2**63), "object": str(10**30)}


class ModelError(ValueError):
    """The model cannot take the rows, or fails on them."""


@dataclass(frozen=True)
class Input:
    """One input of the model, and how the table holds it."""

    name: str  # as the model knows it
    column: str  # as the batch knows it
    kind: str | None = None  # its type in the signature
    in_text: bool = False  # its cells are text that is still to be parsed
    is_time: bool = False
    witnesses: Sequence[str] = ()
    stored: pa.Schema | None = None  # its field in a Parquet file, with pandas' own notes
    categories: Sequence[Any] | None = None


@dataclass(frozen=True)
class Reader:
    """Called with a batch, it gives the frame that the model takes."""

    inputs: Sequence[Input]
    has_nulls: bool = False  # the format has a null of its own, so NA is text
    has_numbers: bool = False  # its cells had types, and pandas reads true among blanks as 1.0

    def witnesses(self, batch: pa.Table) -> list[list[str]]:
        """For each input, made-up cells that are of the same kinds as those in the batch."""
        return [list(self._witnesses(batch[source.column], source)) for source in self.inputs]

    def __call__(self, batch: pa.Table) -> pd.DataFrame:
        columns = {}
        for source in self.inputs:
            cells = batch[source.column]
            values = (
                self._from_text(cells, source) if source.in_text else _from_typed(cells, source)
            )
            columns[source.name] = _in_signature_type(values, source)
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
        """The cells are written as a CSV file, so that pandas' own reader picks their type."""
        file = BytesIO()
        pyarrow.csv.write_csv(pa.table({"cells": cells.fill_null(_BLANK)}), file)
        file.seek(0)
        table: pd.DataFrame = pd.read_csv(
            file,
            keep_default_na=not self.has_nulls,
            na_values=[_BLANK],
            skip_blank_lines=False,
            low_memory=False,
            **options,
        )
        return table["cells"]

    def _from_text(self, cells: pa.ChunkedArray, source: Input) -> "pd.Series[Any]":
        with_witnesses = pa.chunked_array([*cells.chunks, source.witnesses], cells.type)
        stays_text = source.is_time or source.kind in ("string", "datetime", "binary")
        values = self._parsed(with_witnesses, dtype=str if stays_text else None)[: len(cells)]
        if self.has_numbers and not source.kind and set(source.witnesses) == {"True", _BLANK}:
            return values.astype(float)
        return _as_times(values, source.name) if source.is_time else values


def _from_typed(cells: pa.ChunkedArray, source: Input) -> "pd.Series[Any]":
    """For a column that has a type of its own. Its only possible witness is a blank."""
    with_witnesses = pa.chunked_array([*cells.chunks, pa.nulls(len(source.witnesses), cells.type)])
    values: pd.Series[Any]
    if source.stored is None:
        values = with_witnesses.to_pandas()[: len(cells)]
        return values
    as_stored = pa.table([with_witnesses.cast(source.stored[0].type)], schema=source.stored)
    values = as_stored.to_pandas().iloc[: len(cells), 0]
    if source.categories is not None:
        values = values.cat.set_categories(source.categories)
    return values


def own_copy(rows: pd.DataFrame) -> pd.DataFrame:
    """For one call of a model, which may edit its inputs, even the lists within their cells."""
    copied = rows.copy(deep=True)
    for place, (_, values) in enumerate(rows.items()):
        if values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            copied.isetitem(place, deepcopy(values.to_numpy()))
    return copied


def _in_signature_type(values: "pd.Series[Any]", source: Input) -> "pd.Series[Any]":
    kind = source.kind
    name = source.name
    if kind and isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    if kind == "string":
        return _as_text(values)
    if kind == "datetime":
        return _as_times(values, name)
    if kind == "boolean":
        return _as_truths(values, name, has_blanks=_BLANK in source.witnesses)
    if kind in NUMERIC:
        return _as_numbers(values, name, np.dtype(NUMERIC[kind]))
    return values


def _as_numbers(values: "pd.Series[Any]", name: str, dtype: np.dtype[Any]) -> "pd.Series[Any]":
    if dtype.kind != "i":
        return values.astype(dtype)
    if values.count():
        known = pd.to_numeric(values.dropna())
        bounds = np.iinfo(dtype)
        if (known % 1 != 0).any() or known.max() > bounds.max or known.min() < bounds.min:
            raise ModelError(f"it takes {name!r} as {dtype}, which not all values fit.")
    return values.astype("float64" if values.hasnans else dtype)


def _as_text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    if values.dtype.kind == "f":  # a code with blanks is stored as a float
        return values.astype("str").str.removesuffix(".0")
    return values.astype("str")


def _as_times(values: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """MLflow's times have no zone, so zoned ones become UTC, as its own conversion makes them."""
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    not_iso = values[times.isna()].dropna().astype("str")
    if len(not_iso):
        times = times.astype("datetime64[ns, UTC]").fillna(_unambiguous_times(not_iso, name))
    return times.dt.tz_localize(None)


def _unambiguous_times(texts: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Only a spelling is taken whose day and month cannot be swapped, such as 5 Mar 2026."""
    day_first = pd.to_datetime(texts, format="mixed", dayfirst=True, utc=True, errors="coerce")
    month_first = pd.to_datetime(texts, format="mixed", dayfirst=False, utc=True, errors="coerce")
    unclear = day_first.ne(month_first) | ~texts.str.contains(r"\d{4}")
    if unclear.any():
        raise ModelError(
            f"it takes {name!r} as dates, and {texts[unclear].iloc[0]!r} could be read in more "
            "than one way. Write dates as 2026-12-31."
        )
    return day_first


def _as_truths(values: "pd.Series[Any]", name: str, *, has_blanks: bool) -> "pd.Series[Any]":
    if values.dtype != object or pd.api.types.infer_dtype(values) != "boolean":
        words = _as_text(values).str.strip().str.lower()
        values = words.map({"true": True, "1": True, "false": False, "0": False})
        odd = words[values.isna()].dropna()
        if len(odd):
            raise ModelError(f"it takes {name!r} as true or false, but it holds {odd.iloc[0]!r}.")
    return values.astype(object if has_blanks else bool)
