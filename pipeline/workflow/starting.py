"""The commands `init` and `samples`: a first config for a table, and tables to try it on."""

import logging
import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from faircode.toolkit.basics import InputError, spelling
from faircode.toolkit.rows import fetch
from pipeline.config.locations import check_locations, database_kind, is_connection
from pipeline.config.sections import Data
from pipeline.config.starter import SecondTable, starter_config
from pipeline.sources.address import with_variables_for_secrets
from pipeline.sources.columns import Wanted
from pipeline.sources.databases.reading import chosen_table
from pipeline.sources.engines import Engines, open_engines
from pipeline.sources.source import expanded, locate
from pipeline.sources.synthetic import SYNTHETIC
from pipeline.support.resources import CONFIG_SCHEMA

_SAMPLE_ROWS = 20_000
log = logging.getLogger(__name__)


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
    setting = "connection" if is_connection(location) else "path"
    data = Data.model_validate({setting: location, "table": table, "query": query})
    check_locations(data, None)
    with TemporaryDirectory() as temporary, open_engines(Path(temporary)) as engines:
        reader = _SampleReader(engines, Path(temporary))
        data, sample = reader.read(data, "data")
        second = reader.read_labels(labels, data, folder) if labels else None
    text = starter_config(_name(data), _written(data, folder), sample, second)
    _write_new(target, f"# yaml-language-server: $schema={CONFIG_SCHEMA.name}\n{text}")
    # A copy beside the config works offline, and on a colleague's machine too.
    schema = folder / CONFIG_SCHEMA.name
    if not schema.exists():
        _write_new(schema, CONFIG_SCHEMA.read_text(encoding="utf-8"))
    return target


def write_samples(folder: Path) -> list[Path]:
    """Returns the files. None is written if one of their names is taken."""
    tables = {folder / f"{name.partition(':')[2]}.csv": make for name, make in SYNTHETIC.items()}
    for file in tables:
        if file.exists():
            raise InputError(f"{file} is there already. Use another --out.")
    for file, make in tables.items():
        _write_new(file, make().to_csv(index=False, lineterminator="\n"))
    return list(tables)


def _write_new(target: Path, text: str) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"{target} was not written ({error.strerror}). Use another --out."
        ) from error


class _SampleReader:
    def __init__(self, engines: Engines, scratch: Path) -> None:
        self.engines = engines
        self.scratch = scratch

    def read(self, data: Data, section: str) -> tuple[Data, pd.DataFrame]:
        """The settings, with the table's name where a database has only one, and the first rows."""
        source = locate(data, Path(), self.scratch, section)
        if source.address and not data.query:
            database = self.engines.database(source.address)
            data = data.model_copy(
                update={"table": chosen_table(database, source, data, "--table")}
            )
        log.debug("Reading %s", source.name)
        table = self.engines.open(source, data, Wanted(others=True))
        columns = [table.column(name) for name in table.names]
        sample = fetch(table.frame.select(*columns).head(_SAMPLE_ROWS))
        return data, sample.set_axis([spelling(name) for name in table.names], axis=1)

    def read_labels(self, labels: str, cases: Data, folder: Path) -> SecondTable:
        """Beside a database, a name that is no file or address is one of its tables."""
        is_elsewhere = "://" in labels or "*" in labels or expanded(labels).exists()
        if (cases.table or cases.query) and not is_elsewhere:
            beside = cases.model_copy(update={"table": labels, "query": None})
            return SecondTable({"table": labels}, self.read(beside, "label")[1])
        data, sample = self.read(Data(path=labels), "label")
        return SecondTable(_written(data, folder), sample)


def _name(data: Data) -> str:
    """That of the table, or else of its file or folder."""
    if data.table:
        return data.table.rpartition(".")[2]
    if not data.path:
        return "audit"
    return Path(data.path).absolute().name.partition(".")[0] or "audit"


def _written(data: Data, folder: Path) -> dict[str, str]:
    """The settings as a config in this folder needs them."""
    settings: dict[str, str] = data.model_dump(exclude_defaults=True)
    if data.path and "://" not in data.path:
        settings["path"] = _relative(data.path, folder)
    kind = database_kind(data.connection or "")
    if data.connection and kind in ("sqlite", "duckdb"):
        file = re.sub("^[^/]*///?", "", data.connection)
        if Path(file).is_file():
            settings["connection"] = f"{kind}:///{_relative(file, folder)}"
    elif data.connection:
        settings["connection"], variables = with_variables_for_secrets(data.connection)
        for variable in variables:
            log.warning("No secret is written to the config. Set %s before you run it.", variable)
    return settings


def _relative(path: str, folder: Path) -> str:
    return Path(os.path.relpath(expanded(path), folder)).as_posix()
