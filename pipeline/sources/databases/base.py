"""What the audit needs of a database, and what the kinds of database share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from faircode.toolkit.basics import InputError, suggestion
from pipeline.sources.table import BATCH_ROWS


@dataclass(frozen=True)
class Column:
    """`type` is in the database's own terms."""

    name: str
    type: Any = None


@dataclass(frozen=True)
class Selection:
    """Some columns of a statement's result, by their positions."""

    statement: str
    columns: Sequence[Column]  # all that the statement gives
    positions: Sequence[int]
    identifiers: Collection[int]  # of people and cases, which must keep every digit and letter

    def sql(self, expressions: Sequence[str]) -> str:
        """Each expression refers to the statement's columns as f0, f1 and so on."""
        numbered = ", ".join(f"f{position}" for position in range(len(self.columns)))
        listed = ", ".join(f"{part} AS f{index}" for index, part in enumerate(expressions))
        return f"WITH given({numbered}) AS (\n{self.statement}\n) SELECT {listed} FROM given"


class Database(ABC):
    """An open connection that only reads."""

    @abstractmethod
    def tables(self) -> Mapping[str, str]:
        """For each name that a table or view goes by, the statement that reads it."""

    @abstractmethod
    def columns(self, statement: str) -> list[Column]:
        """Those of the statement's result. No row is read."""

    @abstractmethod
    def select(self, selection: Selection) -> Any:
        """A table for narwhals, whose queries run in the database. Its columns are f0, f1..."""

    @abstractmethod
    def batches(self, table: Any) -> pa.RecordBatchReader:
        """The rows of what `select` gave, in the order in which the database holds them."""

    def statement_for(self, table: str, setting: str) -> str:
        """As in SQL, quotes and letter case only matter where they tell two tables apart."""
        tables = self.tables()
        bare = re.sub(r'["`]', "", table)
        for name in (table, bare):
            if name in tables:
                return tables[name]
        alike = {tables[name] for name in tables if name.casefold() == bare.casefold()}
        if len(alike) == 1:
            return alike.pop()
        hint = suggestion(table, self.short_names()) if tables else "This user can read none."
        raise InputError(f"{setting}: there is no table {table!r}. {hint}")

    def short_names(self) -> list[str]:
        """One name for each table."""
        by_statement: dict[str, str] = {}
        for name, statement in sorted(self.tables().items(), key=lambda pair: len(pair[0])):
            by_statement.setdefault(statement, name)
        return sorted(by_statement.values())


def quoted(*names: str) -> str:
    """As SQL names a table, with its schema before it."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def as_subquery(query: str) -> str:
    """Without the semicolon that may end it."""
    return re.sub(r";[;\s]*(?:--[^\n']*\s*)*\Z", "", query)


class StandIns:
    """Ibis tables that stand for statements.

    Ibis's own `sql` would parse a statement and write it anew, and needs the right to create a
    view. So Ibis is given a table's name, and the statement takes its place in what is sent.
    """

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._statements: dict[str, str] = {}
        send = backend.raw_sql
        backend.raw_sql = lambda sql: send(self._filled_in(sql))

    def table(self, statement: str, types: Sequence[str]) -> Any:
        """The statement's columns are f0, f1 and so on, and have these Ibis types."""
        import ibis
        import ibis.expr.operations as ops

        name = ibis.util.gen_name("rows")
        self._statements[name] = statement
        schema = ibis.schema({f"f{index}": kind for index, kind in enumerate(types)})
        return ops.DatabaseTable(name, schema, self._backend).to_expr()

    def sql_of(self, table: Any) -> str:
        return self._statements[table.op().name]

    def _filled_in(self, sql: str) -> str:
        for name, statement in self._statements.items():
            sql = sql.replace(quoted(name), f"({statement})")
        return sql


def cursor_batches(cursor: Any, schema: pa.Schema) -> pa.RecordBatchReader:
    """The rows of a cursor that has run its query. It is closed after the last."""

    def batches() -> Iterator[pa.RecordBatch]:
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(schema)))
        cursor.close()

    return pa.RecordBatchReader.from_batches(schema, batches())
