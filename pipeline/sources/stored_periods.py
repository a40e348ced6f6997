"""Give names such as 2026-03 to the periods that pandas stores in Parquet files as numbers."""

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.toolkit.basics import InputError
from faircode.toolkit.rows import first_values, period_names
from pipeline.sources.table import Table

_MOST_PERIODS = 100_000


def with_named_periods(table: Table) -> Table:
    """A period's number counts from 1970, and only pandas' notes in the file give its length."""
    schema = table.storage.schema
    if not schema or not schema.pandas_metadata:
        return table
    for stored in schema.pandas_metadata["columns"]:
        name, dtype = stored["field_name"], str(stored["numpy_type"])
        if dtype.startswith("period[") and name in table.names:
            names = _names(table, name, pd.PeriodDtype(dtype))
            table = table.with_columns(**{table.column(name): names})
    return table


def _names(table: Table, name: str, dtype: pd.PeriodDtype) -> nw.Expr:
    column = table.column(name)
    numbers = first_values(table.frame.select(column), _MOST_PERIODS)[column].dropna()
    if len(numbers) == _MOST_PERIODS:
        raise InputError(f"{table.cells(name).name} holds too many periods. Save it as dates.")
    ordinals = numbers.to_numpy(np.int64)
    texts = period_names(pd.PeriodIndex.from_ordinals(ordinals, freq=dtype.freq))
    return nw.col(column).replace_strict(
        ordinals.tolist(), texts.tolist(), default=None, return_dtype=nw.String
    )
