"""Open a version of a Delta or Iceberg table on the local engine."""

from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from faircode.toolkit.rows import can_mark_totals
from pipeline.config.sections import Data
from pipeline.sources import parquet
from pipeline.sources.columns import Wanted
from pipeline.sources.lakes.snapshot import DataFile, Snapshot, readable
from pipeline.sources.local import LocalEngine, copied_table
from pipeline.sources.table import BATCH_ROWS, Storage, Table


def lake_table(
    engine: LocalEngine, name: str, snapshot: Snapshot, data: Data, wanted: Wanted
) -> Table:
    """Plain files are read where they are. Otherwise the table's own library gives the rows."""
    header = snapshot.schema.names
    dtypes = nw.from_native(snapshot.schema.empty_table()).schema
    simple = [column for column in header if can_mark_totals(dtypes[column])]
    wanted = wanted.with_unused(simple, snapshot.size)
    columns = [header[position] for position in wanted.positions(header, name).values()]
    with readable(name):
        if not snapshot.data_files:
            return copied_table(engine, name, snapshot.read(columns), columns, data, wanted)
        numbered = _numbered_columns(engine, snapshot, columns)
    storage = Storage(None, data.decimal, snapshot.schema)
    return Table.of_numbered(name, numbered, columns, wanted, storage, engine)


def _numbered_columns(engine: LocalEngine, snapshot: Snapshot, columns: list[str]) -> Any:
    """In the table's types. A column that was added later is blank in the older files."""
    files = [_without_deleted_rows(engine, file, columns) for file in snapshot.data_files]
    partitions = [file.partition for file in snapshot.data_files]
    stored = [name.lower() for name in parquet.read_parquet(engine.connection, files).columns]
    types = engine.connection.from_arrow(snapshot.schema.empty_table().select(columns)).types
    expressions = []
    for name, sql_type in zip(columns, types, strict=True):
        if name in partitions[0]:
            values = [partition[name] for partition in partitions]
            expressions.append(parquet.value_by_file(values, str(sql_type)))
        elif name.lower() in stored:
            expressions.append(f"CAST(stored{stored.index(name.lower())} AS {sql_type})")
        else:
            expressions.append(f"CAST(NULL AS {sql_type})")
    return parquet.select_numbered(engine.connection, files, len(stored), expressions)


def _without_deleted_rows(engine: LocalEngine, file: DataFile, columns: list[str]) -> Path:
    """The file itself, or else a temporary copy of these columns."""
    if file.kept is None:
        return file.path
    copy = engine.new_file()
    wanted = {name.lower() for name in columns}
    # Spark's old type of timestamp would be read in nanoseconds, which end in the year 2262.
    with pq.ParquetFile(file.path, coerce_int96_timestamp_unit="us") as original:
        fields = [field for field in original.schema_arrow if field.name.lower() in wanted]
        schema = pa.schema(fields or [original.schema_arrow.field(0)])  # no column, no rows
        later_rows = np.ones(original.metadata.num_rows - len(file.kept), bool)
        kept = pa.concat_arrays([file.kept, pa.array(later_rows)])
        start = 0
        with pq.ParquetWriter(copy, schema) as writer:
            for batch in original.iter_batches(BATCH_ROWS, columns=schema.names):
                writer.write_batch(batch.filter(kept.slice(start, len(batch))))
                start += len(batch)
    return copy
