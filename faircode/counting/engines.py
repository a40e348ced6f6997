"""Every difference between the engines: pandas, Polars, DuckDB, Spark and Ibis.

All other code writes its queries once, with the narwhals library, on a `Frame`.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from faircode.errors import InputError
from faircode.values import spelling, spellings

Frame = nw.LazyFrame[Any]
UNUSED = "unused"  # starts the roles of columns that are not audited
_PANDAS_ROWS = 250_000  # Past so many, DuckDB repays the time that it takes to start.
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def lazy(table: Any) -> Frame:
    return cast("Frame", nw.from_native(table).lazy())


def fetch(frame: Frame) -> pd.DataFrame:
    """Run the query, and bring its result into memory."""
    if is_in_database(frame):
        from faircode.counting.databases import run_in_database

        return run_in_database(frame.to_native())
    return frame.collect(backend="pandas").to_pandas()


def row_count(frame: Frame) -> int:
    return int(fetch(frame.select(nw.len())).iloc[0].item())


def in_order(frame: Frame) -> Frame:
    """For rows that are fetched one by one, which must come as the table has them.

    DuckDB makes a join of a long `is_in`, and then lets its threads overtake each other. To
    number the rows it takes only one.
    """
    if not frame.implementation.is_duckdb():
        return frame
    numbered = frame.to_native().project("*, row_number() OVER () AS _number")
    # The filter is always true. It is there because an unread number would be optimised away.
    return lazy(numbered.filter("_number % 2 < 2").project("* EXCLUDE (_number)"))


def first_values(column: Frame, most: int) -> pd.DataFrame:
    """Up to this many of its different values."""
    names = column.collect_schema().names()
    # `unique` would number every row, which takes ten times as long.
    return fetch(column.group_by(*names).agg(_rows=nw.len()).select(*names).head(most))


def listed_codes(frame: Frame, column: str, codes: Mapping[Any, int]) -> Frame | None:
    """The column's values and each one's `code`, as a frame that can be joined to this one.

    Only DuckDB can take it from the query's own text. On other engines it is None.
    """
    if not (frame.implementation.is_duckdb() and codes):
        return None
    from duckdb import ConstantExpression, FunctionExpression

    def as_rows(items: Iterable[Any]) -> Any:
        return FunctionExpression("unnest", ConstantExpression(list(items)))

    one_row = frame.select(column).head(1).to_native()
    [own_type] = one_row.types
    values = as_rows(codes).cast(own_type).alias(column)
    return lazy(one_row.select(values, as_rows(codes.values()).alias("code")))


def is_in_memory(frame: Frame) -> bool:
    return frame.implementation.is_pandas()


def is_in_database(frame: Frame) -> bool:
    return frame.implementation.is_ibis()


def is_on_cluster(frame: Frame) -> bool:
    """Whether its rows lie on Spark or in a database, where they have no order and should stay."""
    return frame.implementation.is_spark_like() or is_in_database(frame)


def plain(frame: Frame, column: str) -> nw.Expr:
    """The column with categories as their values, and NaN and infinity as null."""
    dtype = frame.collect_schema()[column]
    if dtype in (nw.Categorical, nw.Enum) and not is_in_memory(frame):
        return nw.col(column).cast(nw.String)
    if dtype == nw.Datetime("ns"):  # A query's constants hold no nanoseconds, so none would match.
        return nw.col(column).cast(nw.Datetime("us"))
    if dtype.is_nested():
        raise InputError(f"A column holds {dtype}. Give each row a single value.")
    if dtype.is_float():
        # DuckDB's own test for NaN trusts Parquet statistics. This one does not.
        return nw.when(nw.col(column).is_finite()).then(column)
    return nw.col(column)


def declared_order(column: Any) -> tuple[str, ...]:
    """The categories of an ordered pandas categorical or a Polars enum."""
    dtype = getattr(column, "dtype", None)
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")
    return spellings(dtype.categories) if dtype is not None and is_ordered else ()


def with_roles(table: Any, columns: Mapping[str, str], numeric: Collection[str]) -> Frame:
    """The table's named columns, each under its role."""
    if isinstance(table, pd.DataFrame):
        return from_series({role: table[name] for role, name in columns.items()}, columns, numeric)
    frame = lazy(table).select(**{role: nw.col(name) for role, name in columns.items()})
    return _fetchable(_with_utc_clock(frame))


def _with_utc_clock(frame: Frame) -> Frame:
    """DuckDB and Spark keep no zone with a time, and would show it in the machine's own."""
    is_spark = frame.implementation.is_spark_like()
    if not (frame.implementation.is_duckdb() or is_spark):
        return frame
    table = frame.to_native()
    for role, dtype in frame.collect_schema().items():
        if not (isinstance(dtype, nw.Datetime) and dtype.time_zone):
            continue
        if is_spark:
            clock = f"convert_timezone(current_timezone(), 'UTC', CAST({role} AS TIMESTAMP_NTZ))"
            columns = [f"{clock} AS {name}" if name == role else name for name in table.columns]
            table = table.selectExpr(*columns)
        else:
            table = table.project(f"* REPLACE (make_timestamp(epoch_us({role})) AS {role})")
    return lazy(table)


def period_names(periods: pd.PeriodIndex) -> pd.Index:
    """As text. The first quarter of a fiscal year is named by where it lies in the calendar."""
    return (periods.asfreq("Q") if periods.freqstr.startswith("Q") else periods).astype("str")


def is_too_wide(dtype: Any) -> bool:
    """Polars cannot hand such integers to Arrow or NumPy, so they go as text."""
    return bool(dtype in (nw.Int128, nw.UInt128))


def _fetchable(frame: Frame) -> Frame:
    """With the integers that are too wide as text."""
    schema = frame.collect_schema() if frame.implementation.is_polars() else {}
    wide = [name for name, dtype in schema.items() if is_too_wide(dtype)]
    return frame.with_columns(nw.col(*wide).cast(nw.String)) if wide else frame


def column_of(table: Any, name: str) -> Any:
    """The column, where the engine has such a thing apart from its table."""
    return table[name] if isinstance(nw.from_native(table), nw.DataFrame) else None


def from_series(
    series: Mapping[str, "pd.Series[Any]"], names: Mapping[str, str], numeric: Collection[str]
) -> Frame:
    """A frame of these columns, each under its role. `names` has what messages call them.

    pandas lets a column mix types, which no query can work on, so each gets one type. It also
    counts on one core, so a long table goes to DuckDB.
    """
    typed = {
        role: _one_type(values.reset_index(drop=True), role, names[role], role in numeric)
        for role, values in series.items()
    }
    table = pd.DataFrame(typed, copy=False)
    if len(table) <= _PANDAS_ROWS:
        return lazy(table)
    return lazy(_database(os.getpid()).cursor().from_arrow(pa.Table.from_pandas(table, nthreads=1)))


@cache
def _database(_process: int) -> Any:
    """One for each process, as its threads do not survive a fork. It never writes rows to disk."""
    import duckdb

    return duckdb.connect(config={"temp_directory": ""})


def from_own_series(columns: Mapping[str, Any]) -> Frame | None:
    """Where all are Polars series of one length, their own engine counts them."""
    series = {}
    for role, column in columns.items():
        wrapped = nw.from_native(column, series_only=True, pass_through=True)
        is_polars = isinstance(wrapped, nw.Series) and wrapped.implementation.is_polars()
        if not is_polars or wrapped.dtype == nw.Object:
            return None
        series[role] = wrapped
    if len({len(column) for column in series.values()}) != 1:
        return None
    return _fetchable(nw.from_dict(series).lazy())


def _one_type(values: "pd.Series[Any]", role: str, name: str, is_numeric: bool) -> "pd.Series[Any]":
    """The column in a type that every engine has."""
    if values.dtype == np.float16:  # No engine has it. Going by its text keeps a 0.7 at 0.7.
        distinct, places = np.unique(values.to_numpy(), return_inverse=True)
        return pd.Series(distinct.astype(str).astype(float)[places])
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        # Engines hold numbers in this machine's byte order, and in at most 64 bits.
        return values.astype(np.dtype(f"{values.dtype.kind}{min(8, values.dtype.itemsize)}"))
    if isinstance(values.dtype, pd.StringDtype) and len(values) > _PANDAS_ROWS:
        return values
    if role == "period" and values.dtype.kind == "M":
        return pd.to_datetime(values).dt.tz_localize(None)
    if role == "period" and isinstance(values.dtype, pd.PeriodDtype):
        codes, periods = pd.factorize(values)
        return pd.Series(pd.Categorical.from_codes(codes, period_names(pd.PeriodIndex(periods))))
    if role.startswith(UNUSED):  # It is only searched for the marks of totals, so text will do.
        return values.astype("str")
    if is_numeric and pd.api.types.infer_dtype(values) in _NUMBERS:
        is_32_bit = str(values.dtype) in ("Float32", "float[pyarrow]")
        return pd.to_numeric(values).astype("f4" if is_32_bit else float)
    texts = _as_categories(values, name)
    return texts.astype("str") if is_numeric else texts


def _as_categories(values: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Each value's spelling, or a blank."""
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"{name} holds several values in one row. Give each row one, or join them as text."
        ) from error
    texts = [spelling(value) or None for value in np.asarray(distinct)]
    # A missing value's code is -1, and so takes the last entry.
    return pd.Series(pd.Categorical([*texts, None]).take(codes))
