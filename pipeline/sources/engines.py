"""Open a source on the engine that suits it, without reading more than the wanted columns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from pipeline.config.sections import Data
from pipeline.sources.address import Address
from pipeline.sources.columns import Wanted
from pipeline.sources.databases.base import Database
from pipeline.sources.databases.reading import connect, database_table
from pipeline.sources.lake_table import lake_table
from pipeline.sources.local import LocalEngine, local_engine, local_table, readable_files
from pipeline.sources.source import Source
from pipeline.sources.table import Table


class Engines:
    """Tables that are opened here share their connections, so they can be joined."""

    def __init__(self, local: LocalEngine, open_until_done: ExitStack) -> None:
        self._local = local
        self._stack = open_until_done
        self._databases: dict[Address, Database] = {}

    def limit_memory(self) -> None:
        self._local.limit_memory()

    def database(self, address: Address) -> Database:
        if address not in self._databases:
            self._databases[address] = self._stack.enter_context(connect(address, self._local))
        return self._databases[address]

    def open(self, source: Source, data: Data, wanted: Wanted, *, in_place: bool = True) -> Table:
        """`in_place` leaves a database's rows there. A model needs them here, and so does a file
        that they are joined to.
        """
        wanted = replace(wanted, header=data.columns)
        local = self._local
        if data.engine == "spark":
            from pipeline.sources.spark import spark_table

            return self._stack.enter_context(spark_table(local, source, data, wanted))
        if source.address:
            database = self.database(source.address)
            return database_table(local, database, source, data, wanted, in_place=in_place)
        self._stack.enter_context(readable_files(source.name))
        if source.snapshot:
            return lake_table(local, source.name, source.snapshot, data, wanted)
        return local_table(local, source, data, wanted)


@contextmanager
def open_engines(scratch: Path) -> Iterator[Engines]:
    with local_engine(scratch) as local, ExitStack() as stack:
        yield Engines(local, stack)
