"""DuckDB files. The local engine is DuckDB too, so it attaches the file and needs no Ibis."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from faircode.toolkit.basics import InputError
from pipeline.sources.address import Address
from pipeline.sources.databases.base import Column, Database, Selection, quoted
from pipeline.sources.table import BATCH_ROWS

_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = ?"


@contextmanager
def connect(address: Address, connection: duckdb.DuckDBPyConnection) -> Iterator[Database]:
    assert address.file
    try:
        yield DuckDBFile(connection, address.file)
    except duckdb.Error as error:
        reason = str(error).splitlines()[0]
        if "lock" in reason.lower().split():
            reason = "another program has it open for writing. Close it there, or audit a copy."
        raise InputError(f"{address.name} cannot be read: {reason}") from error


class DuckDBFile(Database):
    def __init__(self, connection: duckdb.DuckDBPyConnection, file: Path) -> None:
        self.connection = connection
        attached = connection.execute("SELECT database_name FROM duckdb_databases()").fetchall()
        taken = {"main", *(name.lower() for [name] in attached)}
        # Its views may call the database by its usual name.
        self.name = file.name.partition(".")[0] or "database"
        while self.name.lower() in taken:
            self.name += "_db"
        path = duckdb.ConstantExpression(str(file))
        connection.execute(f"ATTACH {path} AS {quoted(self.name)} (READ_ONLY)")
        [[current]] = connection.execute("SELECT current_database()").fetchall()
        if current == "memory":  # Only the first file, that of the cases, can have a query.
            connection.execute(f"USE {quoted(self.name, 'main')}")

    def tables(self) -> Mapping[str, str]:
        tables = {}
        for schema, name in self.connection.execute(_TABLES, [self.name]).fetchall():
            statement = f"SELECT * FROM {quoted(self.name, schema, name)}"
            tables[f"{schema}.{name}"] = statement
            if schema == "main":
                tables[name] = statement
        return tables

    def columns(self, statement: str) -> list[Column]:
        parsed = self.connection.extract_statements(statement)
        if [part.type for part in parsed] != [duckdb.StatementType.SELECT]:
            raise InputError("data.query must be a single SELECT statement.")
        result = self.connection.sql(statement)
        return [Column(*column) for column in zip(result.columns, result.types, strict=True)]

    def select(self, selection: Selection) -> Any:
        expressions = []
        for position in selection.positions:
            column = f"f{position}"
            kind = selection.columns[position].type.id
            if kind in ("varchar", "uuid"):  # A collation may take different names for equal.
                column = f'{column}::VARCHAR COLLATE "binary"'
            elif kind == "decimal" and position not in selection.identifiers:
                column = f"{column}::DOUBLE"
            expressions.append(column)
        return self.connection.sql(selection.sql(expressions))

    def batches(self, table: Any) -> pa.RecordBatchReader:
        return table.to_arrow_reader(BATCH_ROWS)
