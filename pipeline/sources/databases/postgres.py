"""PostgreSQL. All passes share one read-only transaction, and so see the same rows."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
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
from pipeline.sources.extras import needing_extra

_DEFAULTS = {"connect_timeout": "15", "application_name": "faircode-audit"}
_SESSION = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL extra_float_digits = 3",  # or a server's own setting may round what it sends
    "SET LOCAL standard_conforming_strings = on",  # patterns hold backslashes
    "SET LOCAL DateStyle = ISO",
    "SET LOCAL synchronize_seqscans = off",  # or a scan starts wherever another has got to
    "SET LOCAL jit = off",  # compiling the longer queries takes more time than it saves
)
# A cursor is planned for its first rows, and an index would give them in its own order.
_FOR_COPYING = ("SET LOCAL cursor_tuple_fraction = 1", "SET LOCAL enable_indexonlyscan = off")
_TABLES = """
    SELECT nspname, relname, pg_table_is_visible(pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
"""
_HAS_UNICODE_COLLATION = """
    SELECT getdatabaseencoding() = 'UTF8' AND EXISTS (
        SELECT FROM pg_collation WHERE collname = 'und-x-icu'
    )
"""
# How each type is read, and what Ibis calls the result. Any other type is read as text.
_AS_THEY_ARE = {
    "bool": "boolean",
    "int2": "int16",
    "int4": "int32",
    "int8": "int64",
    "float4": "float32",
    "float8": "float64",
}
_TIMES = {"date": "date", "timestamp": "timestamp(6)", "timestamptz": "timestamp(6)"}
_DECIMALS = ("numeric", "money")


@contextmanager
def connect(address: Address) -> Iterator[Database]:
    with needing_extra("postgres", "PostgreSQL"):
        import psycopg
        from psycopg.conninfo import conninfo_to_dict

    try:
        options: dict[str, Any] = conninfo_to_dict(f"postgresql://{address.place}")
        credentials = {"user": address.user, "password": address.password}
        options |= {name: value for name, value in credentials.items() if value}
        options = _DEFAULTS | options | {"client_encoding": "utf8"}
        # Prepared statements would not survive a pool of connections.
        connection = psycopg.connect(**options, prepare_threshold=None)
    except psycopg.Error as error:
        reason = " ".join(address.hiding_secrets(error).split())
        raise InputError(
            f"Could not connect to {address.name}: {reason}. Check data.connection."
        ) from None
    try:
        with closing(connection):  # which rolls the transaction back
            yield Postgres(connection)
    except psycopg.Error as error:
        reason = address.hiding_secrets(error.diag.message_primary or error)
        raise InputError(f"{address.name} answered: {reason}") from None


class Postgres(Database):
    def __init__(self, connection: Any) -> None:
        from ibis.backends.postgres import Backend

        self.connection = connection
        for statement in _SESSION:
            connection.execute(statement)
        self.stand_ins = StandIns(Backend.from_connection(connection))  # Ibis sets the zone to UTC

    def tables(self) -> Mapping[str, str]:
        tables = {}
        for schema, name, is_on_search_path in self.connection.execute(_TABLES):
            statement = f"SELECT * FROM {quoted(schema, name)}"
            tables[f"{schema}.{name}"] = statement
            if is_on_search_path:
                tables[name] = statement
        return tables

    def columns(self, statement: str) -> list[Column]:
        # With a binary result, the server refuses a text that holds several statements.
        empty = f"SELECT * FROM (\n{statement}\n) AS given LIMIT 0"
        columns = []
        for column in self.connection.execute(empty, binary=True).description:
            known = self.connection.adapters.types.get(column.type_code)
            is_single = known and known.oid == column.type_code  # and no array of that type
            columns.append(Column(column.name, known.name if is_single else None))
        return columns

    def select(self, selection: Selection) -> Any:
        expressions, types = [], []
        for position in selection.positions:
            kind = selection.columns[position].type
            expression, ibis_type = self._reading(
                f"f{position}", kind, is_identifier=position in selection.identifiers
            )
            expressions.append(expression)
            types.append(ibis_type)
        return self.stand_ins.table(selection.sql(expressions), types)

    def _reading(self, column: str, kind: str | None, *, is_identifier: bool) -> tuple[str, str]:
        """The SQL that reads a column, and the Ibis type of its result."""
        if kind in _AS_THEY_ARE:
            return column, _AS_THEY_ARE[kind]
        if kind in _TIMES:
            plain = "date" if kind == "date" else "timestamp"
            return f"CASE WHEN isfinite({column}) THEN {column}::{plain} END", _TIMES[kind]
        if kind in _DECIMALS and not is_identifier:
            return f"{column}::numeric::float8", "float64"
        # A column's own collation may take different names for equal, or refuse patterns.
        collation = self._unicode_collation if is_identifier else "default"
        return f"{column}::text COLLATE {quoted(collation)}", "string"

    @cached_property
    def _unicode_collation(self) -> str:
        """Under the locale C, `lower` knows no letter beyond A to Z."""
        [is_there] = self.connection.execute(_HAS_UNICODE_COLLATION).fetchone()
        return "und-x-icu" if is_there else "default"

    def batches(self, table: Any) -> pa.RecordBatchReader:
        for statement in _FOR_COPYING:
            self.connection.execute(statement)
        cursor = self.connection.cursor(name="copied_rows")  # named, so the server holds the rows
        cursor.execute(self.stand_ins.sql_of(table))
        return cursor_batches(cursor, table.schema().to_pyarrow())
