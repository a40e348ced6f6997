"""Open a source on DuckDB or Spark, without reading more than the wanted columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pipeline.config.sections import Data
from pipeline.sources.columns import Wanted
from pipeline.sources.local import local_engine, local_table
from pipeline.sources.source import Source
from pipeline.sources.table import Table


@contextmanager
def open_table(source: Source, data: Data, wanted: Wanted, scratch: Path) -> Iterator[Table]:
    wanted = replace(wanted, header=data.columns)
    with local_engine(scratch) as engine:
        if data.engine == "spark":
            from pipeline.sources.spark import spark_table

            opened = spark_table(engine, source, data, wanted)
        else:
            opened = local_table(engine, source, data, wanted)
        with opened as table:
            yield table
