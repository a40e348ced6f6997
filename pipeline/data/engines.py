"""Open a source on DuckDB or Spark, without reading more than the wanted columns."""

import glob
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import pyarrow as pa
import pyarrow.parquet as pq

from faircode import InputError, value_key
from pipeline.config.schema import Data
from pipeline.data.columns import Wanted
from pipeline.data.formats import PARQUET, suffix
from pipeline.data.source import Source
from pipeline.data.staging import ROW, stage
from pipeline.data.table import Table

_DUCKDB = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@contextmanager
def open_table(source: Source, data: Data, wanted: Wanted, scratch: Path) -> Iterator[Table]:
    if data.engine == "spark":
        from pipeline.data.spark import spark_frame

        with spark_frame(source, data, wanted) as (frame, header, separator):
            yield _select(frame, header, source, data, wanted, separator)
        return
    with connect(scratch) as connection:
        try:
            yield _duckdb_table(connection, source, data, wanted, scratch)
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{source.name} cannot be read: {reason}") from error


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={**_DUCKDB, "temp_directory": str(scratch)})
    return connection.execute(f"SET enable_progress_bar = {sys.stdout.isatty()}")


def read_parquet(connection: Any, files: Sequence[Path], *, partitioned: bool = False) -> Any:
    return connection.sql(
        "FROM read_parquet([{}], hive_partitioning = {}, union_by_name = true{})".format(
            ", ".join(str(duckdb.ConstantExpression(glob.escape(str(file)))) for file in files),
            partitioned,
            ", hive_types_autocast = false" * partitioned,
        )
    )


def _duckdb_table(
    connection: Any, source: Source, data: Data, wanted: Wanted, scratch: Path
) -> Table:
    is_parquet = {suffix(file) in PARQUET for file in source.files}
    if len(is_parquet) > 1:
        raise InputError(f"{source.name} mixes Parquet and other files. Use a glob: *.parquet.")
    if is_parquet == {False}:
        staged = stage(source.files, source.folder, data, wanted, scratch / "staged.parquet")
        frame = nw.from_native(read_parquet(connection, [staged.file]))
        frame = frame.drop(ROW) if source.folder else frame
        return Table(source.name, frame, staged.names, staged.separator, data.decimal)
    _refuse_repeated_names(source.files[0])
    parts = source.files[0].relative_to(source.folder).parts[:-1] if source.folder else ()
    relation = read_parquet(connection, source.files, partitioned=any("=" in p for p in parts))
    # Columns are taken by position, since their names may hold anything.
    numbered = relation.project(
        ", ".join(f"#{i + 1} AS f{i}" for i in range(len(relation.columns)))
    )
    return _select(numbered, relation.columns, source, data, wanted, ",")


def _select(
    numbered: Any, header: Sequence[str], source: Source, data: Data, wanted: Wanted, separator: str
) -> Table:
    positions = wanted.positions(header, source.name)
    columns = {f"c{i}": nw.col(f"f{p}") for i, p in enumerate(positions.values())}
    frame = nw.from_native(numbered).select(**columns)
    for name, dtype in zip(positions, frame.collect_schema().dtypes(), strict=True):
        if dtype.is_nested() and not wanted.others:
            raise InputError(f"Column {name!r} of {source.name} holds {dtype}, not single values.")
    return Table(source.name, frame, list(positions), separator, data.decimal)


def _refuse_repeated_names(file: Path) -> None:
    """DuckDB would rename the second of two such columns and quietly use the first."""
    try:
        names = pq.read_schema(file).names
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{file.name} is not a whole Parquet file. Export it again.") from error
    keys = [value_key(name) for name in names]
    if repeated := [name for name in names if keys.count(value_key(name)) > 1]:
        first, *others = pq.ParquetFile(file).read(list(dict.fromkeys(repeated))).columns
        if len({value_key(name) for name in repeated}) > 1 or not all(map(first.equals, others)):
            raise InputError(
                f"{file.name} has two different columns named {repeated[0]!r}. Rename one."
            )
