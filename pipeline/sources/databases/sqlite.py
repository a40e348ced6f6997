"""SQLite files. All passes share one read-only transaction, and so see the same rows."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from faircode.toolkit.basics import InputError
from pipeline.sources.address import Address
from pipeline.sources.databases.base import (
    Column,
    Database,
    Selection,
    StandIns,
    cursor_batches,
    quoted,
)

_TABLES = """
    SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""
# By the widest kind of cell in a column: the type that all its cells are cast to, and Ibis's name.
_WIDEST = (
    "max(CASE typeof({}) WHEN 'null' THEN 0 WHEN 'integer' THEN 0 WHEN 'real' THEN 1 ELSE 2 END)"
)
_TYPES = (("INTEGER", "int64"), ("REAL", "float64"), ("TEXT", "string"))


@contextmanager
def connect(address: Address) -> Iterator[Database]:
    assert address.file
    try:
        with closing(sqlite3.connect(f"{address.file.as_uri()}?mode=ro", uri=True)) as connection:
            yield Sqlite(connection)
    except sqlite3.Error as error:
        raise InputError(f"{address.name} answered: {error}") from error


class Sqlite(Database):
    def __init__(self, connection: sqlite3.Connection) -> None:
        from ibis.backends.sqlite import Backend

        self.connection = connection
        self.stand_ins = StandIns(Backend.from_connection(connection))
        # SQLite's own knows no letter beyond A to Z.
        connection.create_function("lower", 1, _lower, deterministic=True)
        connection.execute("BEGIN")

    def tables(self) -> Mapping[str, str]:
        names = [name for [name] in self.connection.execute(_TABLES)]
        # An index would give the rows in its own order.
        return {name: f"SELECT * FROM main.{quoted(name)} NOT INDEXED" for name in names}

    def columns(self, statement: str) -> list[Column]:
        self.connection.execute(f"SELECT * FROM (\n{statement}\n) LIMIT 0")  # only a query fits
        # Outside a subquery, two columns of one name keep that name.
        with closing(self.connection.execute(statement)) as cursor:
            return [Column(name) for name, *_ in cursor.description]

    def select(self, selection: Selection) -> Any:
        """Any cell may hold any type, whatever its column declares. So the cells decide."""
        columns = [f"f{position}" for position in selection.positions]
        survey = selection.sql([_WIDEST.format(column) for column in columns])
        kinds = [_TYPES[widest or 0] for widest in self.connection.execute(survey).fetchone()]
        expressions = [
            f"CAST({column} AS {sql_type}) COLLATE BINARY"
            for column, (sql_type, _) in zip(columns, kinds, strict=True)
        ]
        return self.stand_ins.table(selection.sql(expressions), [name for _, name in kinds])

    def batches(self, table: Any) -> pa.RecordBatchReader:
        cursor = self.connection.execute(self.stand_ins.sql_of(table))
        return cursor_batches(cursor, table.schema().to_pyarrow())


def _lower(value: Any) -> str | None:
    return None if value is None else str(value).lower()
