"""Open a version of a Delta or Iceberg table on the local engine."""

from typing import Any

import narwhals as nw

from faircode.toolkit.rows import can_mark_totals
from pipeline.config.sections import Data
from pipeline.sources import parquet
from pipeline.sources.columns import Wanted
from pipeline.sources.databases.base import quoted
from pipeline.sources.lakes.snapshot import Snapshot, readable
from pipeline.sources.local import LocalEngine, copied_table
from pipeline.sources.table import Storage, Table


def lake_table(
    engine: LocalEngine, name: str, snapshot: Snapshot, data: Data, wanted: Wanted
) -> Table:
    """Whole files are read where they are. Otherwise the table's own library gives the rows."""
    header = snapshot.schema.names
    dtypes = nw.from_native(snapshot.schema.empty_table()).schema
    simple = [column for column in header if can_mark_totals(dtypes[column])]
    wanted = wanted.with_unused(simple, snapshot.size)
    columns = [header[position] for position in wanted.positions(header, name).values()]
    if snapshot.whole_files:
        numbered = _numbered_columns(engine.connection, snapshot, columns)
        storage = Storage(None, data.decimal, snapshot.schema)
        return Table.of_numbered(name, numbered, columns, wanted, storage, engine)
    with readable(name):
        return copied_table(engine, name, snapshot.read(columns), columns, data, wanted)


def _numbered_columns(connection: Any, snapshot: Snapshot, columns: list[str]) -> Any:
    """In the table's types. A column that was added later is blank in the older files."""
    files = list(snapshot.whole_files)
    partitions = list(snapshot.whole_files.values())
    stored = {name.lower() for name in parquet.read_parquet(connection, files).columns}
    types = connection.from_arrow(snapshot.schema.empty_table().select(columns)).types
    expressions = []
    for name, sql_type in zip(columns, types, strict=True):
        if name in partitions[0]:
            values = [partition[name] for partition in partitions]
            expressions.append(parquet.value_by_file(values, str(sql_type)))
        elif name.lower() in stored:
            expressions.append(f"CAST({quoted(name)} AS {sql_type})")
        else:
            expressions.append(f"CAST(NULL AS {sql_type})")
    return parquet.select_numbered(connection, files, expressions)
