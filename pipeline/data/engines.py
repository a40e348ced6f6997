"""Open a source on DuckDB or Spark, without reading more than the wanted columns."""

import glob
import sys
from collections import Counter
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
    """Without can_have_nan, DuckDB trusts a file's statistics and takes NaN for a large number."""
    return connection.sql(
        "FROM read_parquet([{}], hive_partitioning = {}, union_by_name = true, "
        "can_have_nan = true{})".format(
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
    _check_schemas(source.files, wanted)
    parts = source.files[0].relative_to(source.folder).parts[:-1] if source.folder else ()
    relation = read_parquet(connection, source.files, partitioned=any("=" in p for p in parts))
    # Columns are taken by position, since their names may hold anything.
    numbered = relation.project(
        ", ".join(f"#{i + 1} AS f{i}" for i in range(len(relation.columns)))
    )
    return _select(numbered, relation.columns, source, data, wanted, None)


def _select(
    numbered: Any,
    header: Sequence[str],
    source: Source,
    data: Data,
    wanted: Wanted,
    separator: str | None,
) -> Table:
    positions = wanted.positions(header, source.name)
    frame = nw.from_native(numbered)
    dtypes, columns = frame.collect_schema().dtypes(), {}
    for index, (name, position) in enumerate(positions.items()):
        dtype, column = dtypes[position], nw.col(f"f{position}")
        if dtype.is_nested() and not wanted.others:
            raise InputError(f"Column {name!r} of {source.name} holds {dtype}, not single values.")
        columns[f"c{index}"] = column.cast(nw.String) if dtype == nw.Binary else column
    return Table(source.name, frame.select(**columns), list(positions), separator, data.decimal)


def _check_schemas(files: Sequence[Path], wanted: Wanted) -> None:
    """DuckDB would fill a missing column with blanks, and widen a type, without a word."""
    keys = {value_key(name) for name in wanted.settings}

    def layout(file: Path) -> dict[str, str]:
        try:
            schema = pq.read_schema(file)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(
                f"{file.name} is not a whole Parquet file. Export it again."
            ) from error
        _refuse_repeated_names(file, schema.names)
        used = (field for field in schema if wanted.others or value_key(field.name) in keys)
        return {f.name.lower(): "float32" if f.type == pa.float32() else "other" for f in used}

    first = layout(files[0])
    for file in files[1:]:
        if differing := first.items() ^ layout(file).items():
            raise InputError(
                f"{files[0].name} and {file.name} differ in the column {min(differing)[0]!r}: its "
                "presence, spelling or precision. Export all files alike."
            )


def _refuse_repeated_names(file: Path, names: Sequence[str]) -> None:
    """DuckDB would rename the second of two such columns and quietly use the first."""
    keys = Counter(map(value_key, names))
    for key in (key for key, times in keys.items() if times > 1):
        repeated = list(dict.fromkeys(name for name in names if value_key(name) == key))
        first, *others = pq.ParquetFile(file).read(repeated).columns
        if not all(map(first.equals, others)):
            raise InputError(f"{file.name} has two different columns named {key!r}. Rename one.")
