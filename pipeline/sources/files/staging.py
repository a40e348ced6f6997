"""Copy the wanted columns of text files and workbooks into one Parquet file, a batch at a time."""

import csv
import logging
import lzma
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from faircode.counting.groups import encode_groups
from faircode.counting.numbers import ROW
from faircode.errors import InputError
from faircode.values import value_key
from pipeline.config.sections import Data
from pipeline.sources.columns import Wanted
from pipeline.sources.files.formats import read_sheet
from pipeline.sources.files.sheet import TEXT, Batch, Sheet
from pipeline.sources.source import Source

FORMULA_ERRORS = ("#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
BLANK_CELLS = ("", "#N/A")
_LONG_FILE_ROWS = 5_000
_PROGRESS_ROWS = 2_000_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staged:
    """The file has a column ROW, then `names` tidied as c0, c1... and verbatim as v0, v1..."""

    file: Path
    names: list[str]
    separator: str
    times: list[str]


def stage(source: Source, data: Data, wanted: Wanted, target: Path) -> Staged:
    def sheet_of(file: Path, asked: Wanted) -> Sheet:
        return _with_partitions(read_sheet(file, data, asked), source.partitions(file))

    with readable(source.files[0]):
        first = sheet_of(source.files[0], wanted)
    positions = wanted.positions(first.header, source.files[0].name)
    needed = len(positions)
    wider = wanted.with_unused(first.header, source.files)
    unused = wider.positions(first.header, source.name)
    for file in source.files[1:] if wider is not wanted else ():
        with readable(file):
            present = set(map(value_key, sheet_of(file, wanted).header))
        unused = {name: place for name, place in unused.items() if value_key(name) in present}
    positions |= unused
    names = list(positions)
    chosen = replace(wanted, settings=dict.fromkeys(names, "data.path"), others=False, optional=())
    kinds = "cv" if wanted.verbatim else "c"
    columns = [(f"{kind}{index}", TEXT) for kind in kinds for index in range(len(names))]
    schema = pa.schema([pa.field(ROW, pa.int64(), nullable=False), *columns])
    separators, done = set(), 0
    with pq.ParquetWriter(
        target,
        schema,
        use_dictionary=schema.names[1:],
        column_encoding={ROW: "DELTA_BINARY_PACKED"},
        write_statistics=False,
    ) as writer:
        for file in source.files:
            with readable(file):
                sheet = first if file == source.files[0] else sheet_of(file, chosen)
                separators.add(sheet.separator)
                found = {
                    value_key(n): p for n, p in chosen.positions(sheet.header, file.name).items()
                }
                places = [found[value_key(name)] for name in names]
                twins = _twins(sheet.header, places[:needed])
                for batch in sheet.batches(sorted({*places, *chain(*twins.values())})):
                    _check(batch, sheet.header, twins, file.name)
                    arrays = [batch.numbers, *(_tidied(batch.cells[place]) for place in places)]
                    arrays += (
                        (batch.verbatim or batch.cells)[p] for p in places if wanted.verbatim
                    )
                    table = pa.table(arrays, schema=schema)
                    if not done and len(table) > _LONG_FILE_ROWS:
                        _refuse_ids(table, names, wanted)
                    writer.write_table(table)
                    if done // _PROGRESS_ROWS < (done := done + len(table)) // _PROGRESS_ROWS:
                        log.info("Read %s rows", f"{done:,}")
    times = [name for name, position in positions.items() if position in first.times]
    return Staged(target, names, min(separators - {","}, default=","), times)


def _refuse_ids(table: pa.Table, names: list[str], wanted: Wanted) -> None:
    keys = [value_key(name) for name in names]
    for attribute in wanted.groups:
        encode_groups(
            table[f"c{keys.index(value_key(attribute.name))}"].to_pandas(), attribute, None
        )


@contextmanager
def readable(file: Path) -> Iterator[None]:
    damaged = (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        BadZipFile,
        csv.Error,
        pa.ArrowInvalid,
    )
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{file.name} cannot be decoded: {error}. Save it as UTF-8, or set data.encoding."
        ) from error
    except damaged as error:
        raise InputError(f"{file.name} cannot be read: {error}. Export it again.") from error


def _with_partitions(sheet: Sheet, partitions: Mapping[str, str | None]) -> Sheet:
    def batches(places: Sequence[int]) -> Iterator[Batch]:
        for batch in sheet.batches([place for place in places if place < len(sheet.header)] or [0]):
            extra = {
                place: pa.repeat(value or "", len(batch.numbers)).dictionary_encode()
                for place, value in enumerate(partitions.values(), len(sheet.header))
            }
            yield Batch(
                batch.numbers, batch.cells | extra, batch.verbatim and batch.verbatim | extra
            )

    return replace(sheet, header=[*sheet.header, *partitions], batches=batches)


def _twins(header: list[str], places: list[int]) -> dict[int, list[int]]:
    """For each of these columns, the others that have its name."""
    alike: dict[str | int, list[int]] = defaultdict(list)
    for place, name in enumerate(header):
        alike[value_key(name) or place].append(place)
    return {p: [q for q in alike[value_key(header[p]) or p] if q != p] for p in places}


def _check(batch: Batch, header: list[str], twins: Mapping[int, list[int]], file: str) -> None:
    def trimmed(place: int) -> pa.Array:
        return pc.utf8_trim_whitespace(batch.cells[place].dictionary_decode().fill_null(""))

    for place, others in twins.items():
        values = pc.utf8_trim_whitespace(batch.cells[place].dictionary)
        if pc.any(pc.is_in(values, pa.array(FORMULA_ERRORS))).as_py():
            at = _first(pc.is_in(trimmed(place), pa.array(FORMULA_ERRORS)))
            raise InputError(
                f"Column {header[place]!r} of {file} holds {trimmed(place)[at]} in row "
                f"{batch.numbers[at]}, a formula's error. Repair the formula, or clear the cell."
            )
        for twin in others:
            if (at := _first(pc.not_equal(trimmed(twin), trimmed(place)))) >= 0:
                raise InputError(
                    f"{file} has two different columns named {header[twin]!r}; they first differ "
                    f"in row {batch.numbers[at]}. Rename or delete one."
                )


def _tidied(column: pa.DictionaryArray) -> pa.DictionaryArray:
    values = pc.utf8_trim_whitespace(column.dictionary)
    values = pc.if_else(pc.is_in(values, pa.array(BLANK_CELLS)), None, values)
    is_tidy = values.equals(column.dictionary)
    return column if is_tidy else values.dictionary_encode().take(column.indices)


def _first(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())
