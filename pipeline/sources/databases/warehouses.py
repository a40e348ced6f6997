"""Snowflake, BigQuery and Databricks, by Ibis's own means. No test has a server of these kinds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from traceback import walk_tb
from typing import Any
from urllib.parse import parse_qsl, quote

import pyarrow as pa

from faircode.toolkit.basics import InputError
from pipeline.sources.address import Address
from pipeline.sources.databases.base import Column, Database, Selection
from pipeline.sources.extras import needing_extra
from pipeline.sources.table import BATCH_ROWS

_DRIVERS = {
    "snowflake": "snowflake.connector",
    "bigquery": "google.cloud.bigquery",
    "databricks": "databricks.sql",
}
# Ibis would create functions of its own there, which takes more than read access.
_OPTIONS = {"snowflake": {"create_object_udfs": False}}


@contextmanager
def connect(address: Address) -> Iterator[Database]:
    with needing_extra(address.kind, f"A connection to {address.kind}"):
        import_module(_DRIVERS[address.kind])
    backend = None
    try:
        backend = _backend(address)
        yield Warehouse(backend)
    except Exception as error:
        # The drivers share no class of error, but all their work passes through Ibis.
        modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
        if not any(module.startswith("ibis.") for module in modules):
            raise
        reason = " ".join(address.hiding_secrets(error).split())[:400]
        raise InputError(f"{address.name} answered: {reason}") from None
    finally:
        if backend:
            backend.disconnect()


def _backend(address: Address) -> Any:
    import ibis

    if address.kind == "databricks":
        return _databricks(address)
    credentials = ""
    if address.user:
        credentials = f"{quote(address.user, safe='')}:{quote(address.password, safe='')}@"
    url = f"{address.kind}://{credentials}{address.place}"
    return ibis.connect(url, **_OPTIONS.get(address.kind, {}))


def _databricks(address: Address) -> Any:
    """Ibis reads no address of this kind."""
    from ibis.backends.databricks import Backend

    class ReadingBackend(Backend):  # type: ignore[misc]
        def _post_connect(self, **_: Any) -> None:
            """Ibis would create a volume for uploads, which takes more than read access."""

    host, _, options = address.place.partition("?")
    token = {"access_token": address.password} if address.password else {}
    arguments = token | dict(parse_qsl(options))
    return ReadingBackend().connect(server_hostname=host.rstrip("/"), **arguments)


class Warehouse(Database):
    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self._results: dict[str, Any] = {}  # the Ibis table of each statement

    def tables(self) -> Mapping[str, str]:
        return {name: name for name in self.backend.list_tables()}

    def statement_for(self, table: str, setting: str) -> str:
        """A table's name stands for its statement. Only the current schema is listed."""
        if "." not in table:
            table = super().statement_for(table, setting)
        schema, _, name = table.rpartition(".")
        self._results[table] = self.backend.table(name, database=schema or None)
        return table

    def columns(self, statement: str) -> list[Column]:
        if statement not in self._results:
            self._results[statement] = self._queried(statement)
        return [Column(*column) for column in self._results[statement].schema().items()]

    def _queried(self, query: str) -> Any:
        """These databases have no read-only transaction that would refuse another statement."""
        import sqlglot

        try:
            parsed = sqlglot.parse(query, read=self.backend.dialect)
        except sqlglot.errors.SqlglotError as error:
            raise InputError(
                f"data.query was not understood: {str(error).splitlines()[0]} Save it as a view, "
                "and name that in data.table."
            ) from error
        if len(parsed) != 1 or not isinstance(parsed[0], sqlglot.exp.Query):
            raise InputError("data.query must be a single SELECT statement.")
        return self.backend.sql(query)

    def select(self, selection: Selection) -> Any:
        result = self._results[selection.statement]
        columns = {}
        for index, position in enumerate(selection.positions):
            column = result[selection.columns[position].name]
            if column.type().is_decimal():
                column = column.cast("string" if position in selection.identifiers else "float64")
            columns[f"f{index}"] = column
        return result.select(**columns)

    def batches(self, table: Any) -> pa.RecordBatchReader:
        return table.to_pyarrow_batches(chunk_size=BATCH_ROWS)
