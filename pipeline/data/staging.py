"""Copy the wanted columns of text files and workbooks into one Parquet file, a batch at a time."""

import csv
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from faircode import InputError, Plan, code_rows, value_key
from pipeline.config.schema import Data
from pipeline.data.columns import Wanted
from pipeline.data.formats import Sheet, read_sheet

ROW = "row"
_LONG_FILE_ROWS = 20_000
_PROGRESS_ROWS = 2_000_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staged:
    """The file has a column ROW, then `names` as c0, c1 and so on."""

    file: Path
    names: list[str]
    separator: str


def stage(
    files: Sequence[Path], folder: Path | None, data: Data, wanted: Wanted, target: Path
) -> Staged:
    with _readable(files[0]):
        first = _with_partitions(read_sheet(files[0], data, wanted), files[0], folder)
    names = list(wanted.positions(first.header, files[0].name))
    chosen = Wanted(dict.fromkeys(names, "data.path"))
    schema = pa.schema([(ROW, pa.int64()), *((f"c{i}", pa.string()) for i in range(len(names)))])
    separators, done = set(), 0
    with pq.ParquetWriter(target, schema) as writer:
        for file in files:
            with _readable(file):
                sheet = first
                if file != files[0]:
                    sheet = _with_partitions(read_sheet(file, data, chosen), file, folder)
                separators.add(sheet.separator)
                for numbers, cells in _tidy_batches(sheet, file, chosen):
                    if not done and len(numbers) > _LONG_FILE_ROWS:
                        _refuse_ids(cells, wanted)
                    columns = (cells[value_key(name)] for name in names)
                    writer.write_table(pa.table([numbers, *columns], schema=schema))
                    if done // _PROGRESS_ROWS < (done := done + len(numbers)) // _PROGRESS_ROWS:
                        log.info("Read %s rows", f"{done:,}")
    return Staged(target, names, min(separators - {","}, default=","))


def _refuse_ids(cells: dict[str, pa.Array], wanted: Wanted) -> None:
    for attribute in wanted.groups:
        rows = pa.table({attribute.column: cells[value_key(attribute.column)]})
        code_rows(rows, Plan(attributes=(attribute,)))


@contextmanager
def _readable(file: Path) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{file.name} cannot be decoded: {error}. Save it as UTF-8, or set data.encoding."
        ) from error
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{file.name} cannot be read: {error}. Export it again.") from error


def _with_partitions(sheet: Sheet, file: Path, folder: Path | None) -> Sheet:
    """Folders named column=value add that column."""
    parts = file.relative_to(folder).parts[:-1] if folder else ()
    pairs = (part.split("=", 1) for part in parts if "=" in part)
    extra = {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}
    batches = (
        (numbers, [*cells, *(pa.repeat(value, len(numbers)) for value in extra.values())])
        for numbers, cells in sheet.batches
    )
    return Sheet([*sheet.header, *extra], batches, sheet.separator)


def _tidy_batches(
    sheet: Sheet, file: Path, wanted: Wanted
) -> Iterator[tuple[pa.Array, dict[str, pa.Array]]]:
    positions = {value_key(n): p for n, p in wanted.positions(sheet.header, file.name).items()}
    keys = [value_key(name) for name in sheet.header]
    first = {key: position for position, key in reversed(list(enumerate(keys)))}
    for numbers, cells in sheet.batches:
        trimmed = [pc.utf8_trim_whitespace(column) for column in cells]
        filled = [pc.not_equal(column, "") for column in trimmed]
        for position, key in enumerate(keys):
            if key and first[key] != position:
                differs = pc.not_equal(trimmed[position], trimmed[first[key]])
                if (at := pc.index(differs, True).as_py()) >= 0:
                    raise InputError(
                        f"{file.name} has two different columns named {sheet.header[position]!r}; "
                        f"they first differ in row {numbers[at]}. Rename or delete one."
                    )
        used = reduce(pc.or_, filled)
        yield (
            pa.array(numbers).filter(used),
            {k: pc.if_else(filled[p], trimmed[p], None).filter(used) for k, p in positions.items()},
        )
