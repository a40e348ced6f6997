"""Open files as a table on DuckDB, and run Python on batches of its rows."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import pyarrow as pa
import pyarrow.parquet as pq

from faircode.toolkit.basics import InputError
from faircode.toolkit.rows import ROW, Frame, in_order, lazy
from pipeline.config.sections import Data
from pipeline.sources import parquet
from pipeline.sources.columns import Wanted, simple_columns
from pipeline.sources.files.formats import JSON, PARQUET, STATA, WORKBOOKS, suffix
from pipeline.sources.files.staging import stage
from pipeline.sources.source import Source
from pipeline.sources.table import BATCH_ROWS, Storage, Table

_SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_MB_A_THREAD = 250
_OLDER_TYPES = {
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
}  # Arrow does more with these


@dataclass(frozen=True)
class LocalEngine:
    """The `Engine` on this machine. Its temporary files go to `scratch`."""

    connection: duckdb.DuckDBPyConnection
    scratch: Path
    _numbers: Iterator[int] = field(default_factory=count)

    def new_file(self) -> Path:
        return self.scratch / f"rows{next(self._numbers)}.parquet"

    def limit_memory(self) -> None:
        """What does not fit then goes to `scratch`. DuckDB would take most of the machine's."""
        [(threads,)] = self.connection.sql("SELECT current_setting('threads')").fetchall()
        self.connection.execute(f"SET memory_limit = '{_MB_A_THREAD * max(2, threads)}MB'")

    def saved(self, frame: Frame) -> Frame:
        """The same rows from a file, so that no later pass has to work them out again."""
        file = self.new_file()
        frame.to_native().write_parquet(str(file))
        return lazy(parquet.read_parquet(self.connection, [file]))

    def _batches(self, frame: Frame, *, at_once: bool) -> Iterator[pa.Table]:
        reader = in_order(frame).to_native().to_arrow_reader(BATCH_ROWS)
        if at_once:
            return iter([reader.read_all()])
        return (pa.table(batch) for batch in reader)

    def summarise(
        self, frame: Frame, function: Callable[[pa.Table], Any], *, at_once: bool = False
    ) -> list[Any]:
        return [function(batch) for batch in self._batches(frame, at_once=at_once)]

    def extend(
        self,
        frame: Frame,
        function: Callable[[pa.Table], pa.Table],
        added: pa.Schema,
        *,
        kept: list[str],
        at_once: bool = False,
        progress: Callable[[int], None] = lambda _: None,
    ) -> Frame:
        file = self.new_file()
        schema = pa.schema([*self.collect(frame.head(0)).select(kept).schema, *added])
        done = 0
        with pq.ParquetWriter(file, schema) as writer:
            for batch in self._batches(frame, at_once=at_once):
                columns = [*batch.select(kept).columns, *function(batch).columns]
                writer.write_table(pa.table(columns, schema=schema))
                done += len(batch)
                progress(done)
        return lazy(parquet.read_parquet(self.connection, [file]))

    def sample(self, frame: Frame, one_in: int) -> Frame:
        numbered = frame.to_native().project("*, hash(row_number() OVER ()) AS draw")
        return lazy(numbered.filter(f"draw % {one_in} = 0")).drop("draw")

    def clock_time(self, frame: Frame, column: str, zone: str) -> Frame:
        if zone.startswith(("+", "-")):  # an offset such as +05:30, which DuckDB takes for no zone
            offset = duckdb.ConstantExpression(f"{zone.lstrip('+')}:00")
            local = f"timezone('UTC', {column}) + {offset}::INTERVAL"
        else:
            local = f"timezone({duckdb.ConstantExpression(zone)}, {column})"
        return lazy(frame.to_native().project(f"* REPLACE ({local} AS {column})"))

    def collect(self, frame: Frame) -> pa.Table:
        return in_order(frame).to_native().to_arrow_table()

    def adopt(self, rows: pa.Table) -> Frame:
        return nw.from_native(self.connection.from_arrow(rows))

    @property
    def local(self) -> "LocalEngine":
        return self


@contextmanager
def local_engine(scratch: Path) -> Iterator[LocalEngine]:
    with duckdb.connect(config={**_SETTINGS, "temp_directory": str(scratch)}) as connection:
        with suppress(duckdb.InvalidInputException):  # Jupyter has no bar without ipywidgets
            connection.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")
        connection.execute("SET TimeZone = 'UTC'")
        connection.execute("SET parquet_metadata_cache = true")  # each query would parse it again
        yield LocalEngine(connection, scratch)


@contextmanager
def readable_files(name: str) -> Iterator[None]:
    """Damage shows only once a query reaches it."""
    try:
        yield
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0]}") from error


def copied_table(
    engine: LocalEngine,
    name: str,
    rows: pa.RecordBatchReader,
    header: Sequence[str],
    data: Data,
    wanted: Wanted,
) -> Table:
    """Rows that can be read only once go to a temporary file, whose columns `header` names."""
    file = engine.new_file()
    types = [_OLDER_TYPES.get(column.type, column.type) for column in rows.schema]
    schema = pa.schema(zip(header, types, strict=True))
    with pq.ParquetWriter(file, schema) as writer:
        for batch in rows:
            writer.write_batch(batch.rename_columns(header).cast(schema))
    return _open_parquet(engine, Source(name, (file,)), data, wanted)


def local_table(engine: LocalEngine, source: Source, data: Data, wanted: Wanted) -> Table:
    kinds = {suffix(file) for file in source.files}
    if kinds == {STATA}:
        converted = parquet.from_stata(source, engine.new_file())
        return _open_parquet(engine, converted, data, wanted)
    if kinds <= set(PARQUET):
        return _open_parquet(engine, source, data, wanted)
    if kinds & {*PARQUET, STATA}:
        raise InputError(f"{source.name} mixes Parquet and other files. Use a glob: *.parquet.")
    staged = stage(source, data, wanted, engine.new_file())
    frame = nw.from_native(parquet.read_parquet(engine.connection, [staged.file]))
    if source.folder:  # among several files, a row's number would not say where it is
        frame = frame.drop(ROW)
    storage = Storage(
        staged.separator,
        data.decimal,
        times=staged.times,
        has_numbers=kinds <= {*WORKBOOKS, *JSON},
        has_nulls=kinds <= set(JSON),
    )
    return Table(source.name, frame, staged.names, storage, engine)


def _open_parquet(engine: LocalEngine, source: Source, data: Data, wanted: Wanted) -> Table:
    storage = Storage(None, data.decimal, parquet.shared_schema(source.files, wanted), source.files)
    numbered, header = parquet.numbered_columns(engine.connection, source)
    wanted = wanted.with_unused(simple_columns(numbered, header), source.size)
    return Table.of_numbered(source.name, numbered, header, wanted, storage, engine)
