"""The user's table on its engine, with columns found by name whatever their case or spacing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import pandas as pd

from faircode import Frame, InputError, binary_keys, fetch, spelling, suggestion, value_key
from pipeline.data.staging import ROW


@dataclass(frozen=True)
class Table:
    """The frame holds `names` as c0, c1 and so on, so users' names never reach a query."""

    name: str
    frame: Frame
    names: Sequence[str]
    separator: str | None  # None where the file's columns have types of their own
    decimal: str | None = None
    rows_left_out: int = 0

    def spelt(self, name: str) -> str:
        """The name as the file writes it."""
        return next(known for known in self.names if value_key(known) == value_key(name))

    def column(self, name: str) -> str:
        return f"c{self.names.index(self.spelt(name))}"

    def dtype(self, name: str) -> nw.dtypes.DType:
        return self.frame.collect_schema()[self.column(name)]

    def in_memory(self) -> "Table":
        return replace(self, frame=nw.from_native(fetch(self.frame)).lazy())

    def row_count(self, most: int | None = None) -> int:
        frame = self.frame.head(most) if most else self.frame
        return int(fetch(frame.select(rows=nw.len()))["rows"].iloc[0])

    def example(self, name: str, where: nw.Expr) -> str:
        """The first value that meets a condition, with its row where the file has rows."""
        first = fetch(self.frame.filter(where).head(1)).iloc[0]
        cell = first[self.column(name)]
        value = "a blank" if pd.isna(cell) else repr(str(cell)[:60])
        return f"{value} in row {first[ROW]}" if ROW in first else value

    def keep(self, filters: Mapping[str, Sequence[str]], count: str | None) -> "Table":
        """Only rows with one of the listed values. `count` is a numeric column of people a row."""
        if not filters:
            return self
        columns = list(dict.fromkeys(map(self.column, filters)))
        size = nw.col(count).sum() if count else nw.len()
        found = fetch(self.frame.group_by(*columns).agg(rows=size))
        frame, kept = self.frame, pd.Series(True, found.index)
        for name, wanted in filters.items():
            column = self.column(name)
            keys = found[column].astype(object).map(lambda value: binary_keys([value]).pop())
            for value in wanted:
                if not keys.isin(binary_keys([value])).any():
                    hint = suggestion(value, sorted({spelling(v) for v in found[column]}))
                    raise InputError(f"data.keep.{name}: no row has {value!r}. {hint}")
            matches = keys.isin(binary_keys(wanted))
            kept &= matches
            values = found[column][matches].drop_duplicates()
            condition = nw.col(column).is_in(values.dropna().tolist())
            frame = frame.filter(
                condition | nw.col(column).is_null() if values.hasnans else condition
            )
        if not kept.any():
            raise InputError("No row meets all of data.keep. Loosen one of its filters.")
        return replace(self, frame=frame, rows_left_out=int(found["rows"][~kept].sum()))
