"""The `init` command: write a first config from the columns of a table."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from faircode.toolkit.basics import InputError, spelling
from faircode.toolkit.rows import fetch
from pipeline.config.sections import Data
from pipeline.config.starter import starter_config
from pipeline.sources.columns import Wanted
from pipeline.sources.engines import open_table
from pipeline.sources.source import Source, local_source

_SAMPLE_ROWS = 20_000


def write_starter_config(
    location: str,
    folder: Path,
    *,
    table: str | None = None,
    query: str | None = None,
    labels: str | None = None,
) -> Path:
    """Returns the file. One that is there already is never replaced."""
    target = folder / "audit.yaml"
    source = local_source(location, Path())
    name = source.name.partition(".")[0] or "audit"
    data_path = Path(os.path.relpath(location, folder)).as_posix()
    text = starter_config(name, data_path, _first_rows(source))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"{target} was not written ({error.strerror}). Use another --out."
        ) from error
    return target


def _first_rows(source: Source) -> pd.DataFrame:
    with (
        TemporaryDirectory() as scratch,
        open_table(source, Data(path=source.name), Wanted(others=True), Path(scratch)) as table,
    ):
        columns = [table.column(name) for name in table.names]
        sample = fetch(table.frame.select(*columns).head(_SAMPLE_ROWS))
    return sample.set_axis([spelling(name) for name in table.names], axis=1)
