"""Open a database's table or query as a `Table`: where it is, or as a copy on this machine."""

import logging
from collections import Counter
from contextlib import AbstractContextManager
from math import inf

from faircode.toolkit.basics import InputError, listing, value_key
from pipeline.config.sections import Data
from pipeline.sources.address import Address
from pipeline.sources.columns import Wanted
from pipeline.sources.databases import duckdb_file, postgres, sqlite, warehouses
from pipeline.sources.databases.base import Database, Selection, as_subquery
from pipeline.sources.local import LocalEngine, copied_table
from pipeline.sources.source import Source
from pipeline.sources.table import Storage, Table

log = logging.getLogger(__name__)


def connect(address: Address, engine: LocalEngine) -> AbstractContextManager[Database]:
    """Until the context ends, the database's errors become messages without secrets."""
    if address.kind == "duckdb":
        return duckdb_file.connect(address, engine.connection)
    if address.kind == "sqlite":
        return sqlite.connect(address)
    if address.kind == "postgresql":
        return postgres.connect(address)
    return warehouses.connect(address)


def chosen_table(database: Database, source: Source, data: Data, setting: str) -> str:
    """A file with a single table needs no setting."""
    assert source.address
    if data.table:
        return data.table
    names = database.short_names()
    if len(names) != 1 or not source.address.file:
        choices = f"It has {listing(names, limit=30)}." if names else "It has none to read."
        raise InputError(f"Say which table of {source.name} to read, in {setting}. {choices}")
    return names[0]


def database_table(
    engine: LocalEngine,
    database: Database,
    source: Source,
    data: Data,
    wanted: Wanted,
    *,
    in_place: bool,
) -> Table:
    """Without `in_place`, the wanted columns are copied to a temporary file."""
    if data.query:
        statement = as_subquery(data.query)
    else:
        setting = f"{source.section}.table"
        statement = database.statement_for(chosen_table(database, source, data, setting), setting)
    columns = database.columns(statement)
    header = [column.name for column in columns]
    wanted = wanted.with_unused(header, size=inf)
    positions = wanted.positions(header, source.name)
    _refuse_repeated_names(header, list(positions), source.name)

    identifiers = {value_key(name) for name in wanted.identifiers}
    exact = [position for name, position in positions.items() if value_key(name) in identifiers]
    selected = database.select(Selection(statement, columns, list(positions.values()), exact))
    if in_place or isinstance(database, duckdb_file.DuckDBFile):
        storage = Storage(None, data.decimal)
        return Table.of_numbered(source.name, selected, list(positions), wanted, storage, engine)
    log.info("Copying %s columns of %s to a temporary file", len(positions), source.name)
    rows = database.batches(selected)
    return copied_table(engine, source.name, rows, list(positions), data, wanted)


def _refuse_repeated_names(header: list[str], wanted: list[str], name: str) -> None:
    times = Counter(map(value_key, header))
    for column in wanted:
        if times[value_key(column)] > 1:
            raise InputError(
                f"{name} has two columns named {column!r}. Select only one of them, in data.query."
            )
