"""The user's table on its engine, with columns found by name whatever their case or spacing."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import Any, Protocol

import narwhals as nw
import pandas as pd
import pyarrow as pa

from faircode.toolkit.basics import Codes, InputError, binary_key, spelling, suggestion, value_key
from faircode.toolkit.rows import Cells, Frame, fetch, row_count
from pipeline.sources.columns import Wanted

BATCH_ROWS = 100_000
_NUMBERED = re.compile(r"[cv]\d+")


class Engine(Protocol):
    """What queries cannot do: run Python on batches of rows, where the rows are."""

    @property
    def local(self) -> Any:
        """The engine for rows that were collected."""

    def summarise(
        self, frame: Frame, function: Callable[[pa.Table], Any], *, at_once: bool = False
    ) -> list[Any]:
        """The function's result, which must fit JSON, for each batch or for all rows at once."""

    def extend(
        self,
        frame: Frame,
        function: Callable[[pa.Table], pa.Table],
        added: pa.Schema,
        *,
        kept: list[str],
        at_once: bool = False,
        progress: Callable[[int], None] = ...,
    ) -> Frame:
        """The `kept` columns, and those that the function gives for the same rows."""

    def sample(self, frame: Frame, one_in: int) -> Frame:
        """About one in so many rows, and the same ones each time."""

    def clock_time(self, frame: Frame, column: str, zone: str) -> Frame:
        """With this column's instants as the clocks of that zone showed them."""

    def collect(self, frame: Frame) -> pa.Table:
        """All rows, in this process."""


@dataclass(frozen=True)
class Storage:
    """How the file holds its cells, which decides what pandas would make of them."""

    separator: str | None  # None where the columns have types of their own
    decimal: str | None = None
    schema: pa.Schema | None = None
    files: Sequence[Path] = ()
    times: Collection[str] = ()  # the columns that a workbook marks as dates
    has_numbers: bool = False  # its numbers were numbers before they became text cells
    has_nulls: bool = False  # it has a null of its own, so NA is text


@dataclass(frozen=True)
class Matches:
    """How the cases met the second table that has their labels."""

    name: str  # of that table
    unused: int  # its keys that no case has
    cases: int = 0
    unmatched: int = 0


@dataclass(frozen=True)
class Table:
    """The frame holds `names` as c0, c1 and so on, so users' names never reach a query.

    For a model it also holds them verbatim, as v0, v1 and so on. `prepare` adds a spec's roles.
    """

    name: str
    frame: Frame
    names: Sequence[str]
    storage: Storage
    engine: Engine
    rows_left_out: int = 0
    whole: "Table | None" = None  # as it was read, where rows were taken out since
    matches: Matches | None = None

    @classmethod
    def of_numbered(
        cls,
        name: str,
        numbered: Any,
        header: Sequence[str],
        wanted: Wanted,
        storage: Storage,
        engine: Engine,
    ) -> "Table":
        """From an engine's table whose columns are f0, f1 and so on."""
        positions = wanted.positions(header, name)
        frame = nw.from_native(numbered)
        dtypes = frame.collect_schema().dtypes()
        columns = {}
        for index, (written, position) in enumerate(positions.items()):
            dtype = dtypes[position]
            column = nw.col(f"f{position}")
            if dtype.is_nested() and not (wanted.others or wanted.verbatim):
                raise InputError(f"Column {written!r} of {name} holds {dtype}, not single values.")
            columns[f"c{index}"] = column.cast(nw.String) if dtype == nw.Binary else column
            if wanted.verbatim:
                columns[f"v{index}"] = column
        return cls(name, frame.select(**columns), list(positions), storage, engine)

    def has(self, name: str) -> bool:
        return value_key(name) in map(value_key, self.names)

    def spelt(self, name: str) -> str:
        """The name as the file writes it."""
        return next(known for known in self.names if value_key(known) == value_key(name))

    def column(self, name: str) -> str:
        return f"c{self.names.index(self.spelt(name))}"

    def dtype(self, name: str) -> nw.dtypes.DType:
        return self.frame.collect_schema()[self.column(name)]

    def zone(self, name: str) -> str | None:
        """Where the file says in which zone a column's times were taken. Engines forget that."""
        schema = self.storage.schema
        if not schema or self.spelt(name) not in schema.names:
            return None
        zone = getattr(schema.field(self.spelt(name)).type, "tz", None)
        return None if zone == "UTC" else zone

    def verbatim(self, name: str) -> str:
        return f"v{self.names.index(self.spelt(name))}"

    def with_columns(self, **columns: nw.Expr) -> "Table":
        return replace(self, frame=self.frame.with_columns(**columns))

    def without(self, names: Collection[str]) -> "Table":
        """Less those of these columns that it has."""
        gone = set(map(value_key, names))
        kept = [name for name in self.names if value_key(name) not in gone]
        present = self.frame.collect_schema().names()
        sources = {column: column for column in present if not _NUMBERED.fullmatch(column)}
        for index, name in enumerate(kept):
            sources |= {f"c{index}": self.column(name), f"v{index}": self.verbatim(name)}
        columns = {new: nw.col(old) for new, old in sources.items() if old in present}
        return replace(self, frame=self.frame.select(**columns), names=kept)

    def with_column(self, name: str, column: str) -> "Table":
        """The frame's `column` becomes the table's last, under this name."""
        index = len(self.names)
        frame = self.frame.rename({column: f"c{index}"})
        if "v0" in frame.collect_schema():
            frame = frame.with_columns(**{f"v{index}": nw.col(f"c{index}")})
        return replace(self, frame=frame, names=[*self.names, name])

    def in_memory(self, rows: Codes | None = None) -> "Table":
        """Collected, so that its rows keep one order; with `rows`, only those positions."""
        held = self.engine.collect(self.frame)
        local = self.engine.local
        if rows is None:
            return replace(self, frame=local.adopt(held), engine=local)
        return replace(
            self, frame=local.adopt(held.take(rows)), engine=local, whole=self.whole or self
        )

    def sample(self, about: int) -> "Table":
        return replace(self, frame=self.engine.sample(self.frame, ceil(self.row_count() / about)))

    def row_count(self) -> int:
        return row_count(self.frame)

    def cells(self, name: str) -> Cells:
        storage = self.storage
        called = f"Column {name!r} of {self.name}"
        # Commas between cells rule out commas for decimals.
        either_mark = storage.separator not in (",", None)
        return Cells(self.frame, self.column(name), called, storage.decimal, either_mark)

    def keep(self, filters: Mapping[str, Sequence[str]]) -> "Table":
        """Only rows with one of the listed values."""
        if not filters:
            return self
        columns = list(dict.fromkeys(map(self.column, filters)))
        size = nw.col("count").sum() if "count" in self.frame.collect_schema() else nw.len()
        found = fetch(self.frame.group_by(*columns).agg(rows=size))
        frame = self.frame
        kept = pd.Series(True, found.index)
        for name, wanted in filters.items():
            column = self.column(name)
            matches = _matching(found[column], wanted, f"data.keep.{name}")
            kept &= matches
            values = found[column][matches].drop_duplicates()
            condition = nw.col(column).is_in(values.dropna().tolist())
            if values.hasnans:
                condition |= nw.col(column).is_null()
            frame = frame.filter(condition)
        if not kept.any():
            raise InputError("No row meets all of data.keep. Loosen one of its filters.")
        return replace(self, frame=frame, rows_left_out=int(found["rows"][~kept].sum()), whole=self)


def _matching(values: "pd.Series[Any]", wanted: Sequence[str], setting: str) -> "pd.Series[bool]":
    """Which of the values are wanted, however they are spelt. Each wanted one must occur."""
    keys = values.astype(object).map(binary_key)
    for value in wanted:
        if binary_key(value) not in set(keys):
            hint = suggestion(value, sorted(set(map(spelling, values))))
            raise InputError(f"{setting}: no row has {value!r}. {hint}")
    return keys.isin([binary_key(value) for value in wanted])
