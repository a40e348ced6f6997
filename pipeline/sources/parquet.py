"""Read Parquet files where they are, and Stata files by turning them into Parquet."""

import glob
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from faircode.toolkit.basics import InputError, value_key
from pipeline.sources.columns import Wanted
from pipeline.sources.source import Source


def _literals(values: Sequence[str | None]) -> str:
    """A list of texts in SQL."""
    listed = ", ".join(str(duckdb.ConstantExpression(value)) for value in values)
    return f"[{listed}]::VARCHAR[]"


def _scan(files: Sequence[Path]) -> str:
    """Without can_have_nan, DuckDB trusts a file's statistics and takes NaN for a large number."""
    return (
        f"read_parquet({_literals([glob.escape(str(file)) for file in files])}, "
        "hive_partitioning = false, union_by_name = true, can_have_nan = true)"
    )


def read_parquet(connection: Any, files: Sequence[Path]) -> Any:
    return connection.sql(f"FROM {_scan(files)}")


def numbered_columns(connection: Any, source: Source) -> tuple[Any, list[str]]:
    """The columns as f0, f1 and so on, since their names may hold anything, and those names."""
    header = list(read_parquet(connection, source.files).columns)
    width = len(header)
    columns = [f"stored{position}" for position in range(width)]
    # DuckDB's own partitioning would also read the folders above the one that was named.
    partitions = [source.partitions(file) for file in source.files]
    for name in dict.fromkeys(name for found in partitions for name in found):
        columns.append(value_by_file([found.get(name) for found in partitions]))
        header.append(name)
    return select_numbered(connection, source.files, width, columns), header


def value_by_file(values: Sequence[str | None], sql_type: str = "VARCHAR") -> str:
    """The SQL for a column that has one of these values in each file."""
    return f"({_literals(values)}::{sql_type}[])[file_index::BIGINT + 1]"


def select_numbered(
    connection: Any, files: Sequence[Path], width: int, columns: Sequence[str]
) -> Any:
    """The SQL in `columns` knows the files' `width` columns as stored0, stored1 and so on.

    Under its own name, one of those could hide DuckDB's `file_index`.
    """
    stored = ", ".join(f"stored{position}" for position in range(width))
    listed = ", ".join(f"{column} AS f{position}" for position, column in enumerate(columns))
    return connection.sql(f"SELECT {listed} FROM {_scan(files)} AS files({stored})")


def shared_schema(files: Sequence[Path], wanted: Wanted) -> pa.Schema:
    """The types of the wanted columns, in which the files must agree.

    DuckDB would fill a missing column with blanks, and widen a type, without a word.
    """
    keys = {value_key(name) for name in (*wanted.settings, *wanted.optional)}

    def used(file: Path) -> pa.Schema:
        try:
            schema = pq.read_schema(file)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(
                f"{file.name} is not a whole Parquet file. Export it again."
            ) from error
        fields = [field for field in schema if wanted.others or value_key(field.name) in keys]
        _refuse_repeated_names(file, [field.name for field in fields])
        return pa.schema({field.name: field for field in fields}.values(), schema.metadata)

    def layout(schema: pa.Schema) -> set[tuple[str, bool]]:
        return {(field.name.lower(), field.type == pa.float32()) for field in schema}

    shared = used(files[0])
    for file in files[1:]:
        schema = used(file)
        differing = layout(shared) ^ layout(schema)
        if differing:
            raise InputError(
                f"{files[0].name} and {file.name} differ in the column {min(differing)[0]!r}: its "
                "presence, spelling or precision. Export all files alike."
            )
        types = {field.name.lower(): field.type for field in schema}
        # Where files disagree on a type, the engine's common type stands.
        agreed = [
            field if field.type == types[field.name.lower()] else field.with_type(pa.null())
            for field in shared
        ]
        shared = pa.schema(agreed, shared.metadata)
    return shared


def _refuse_repeated_names(file: Path, names: Sequence[str]) -> None:
    """DuckDB would rename the second of two such columns and quietly use the first."""
    for key, times in Counter(map(value_key, names)).items():
        if times == 1:
            continue
        repeated = list(dict.fromkeys(name for name in names if value_key(name) == key))
        first, *others = pq.ParquetFile(file).read(repeated).columns
        if not all(map(first.equals, others)):
            raise InputError(f"{file.name} has two different columns named {key!r}. Rename one.")


def stored_categories(files: Sequence[Path], name: str) -> list[Any]:
    """A categorical column's values in the order of its codes, as pandas joins them."""
    categories: dict[Any, None] = {}
    for file in files:
        for batch in pq.ParquetFile(file).iter_batches(columns=[name]):
            categories |= dict.fromkeys(batch[0].dictionary.to_pylist())
    return list(categories)


def from_stata(source: Source, target: Path) -> Source:
    """Values that have labels become those labels, as pandas reads them."""
    try:
        table = pd.concat(map(pd.read_stata, source.files), ignore_index=True)
    except Exception as error:  # a damaged file fails in many ways
        raise InputError(f"{source.name} cannot be read: {error}. Export it as CSV.") from error
    for name, values in table.select_dtypes("category").items():
        if values.cat.categories.dtype == object:  # only some of its values have labels
            table[name] = values.cat.rename_categories(str)
    table.to_parquet(target)
    return Source(source.name, (target,))
