"""Copy the wanted columns of text files and workbooks into one Parquet file, a batch at a time.

That copy is the *staged* file. Every later query reads it, so the text is parsed only once.
"""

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

from faircode.toolkit.basics import InputError, value_key
from faircode.toolkit.rows import ROW, encode_groups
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
    first = _sheet_of(source.files[0], source, data, wanted)
    needed = wanted.positions(first.header, source.files[0].name)
    positions = needed | _unused_positions(first, source, data, wanted)
    names = list(positions)
    chosen = replace(wanted, settings=dict.fromkeys(names, "data.path"), others=False, optional=())
    separators = set()
    with _parquet_writer(target, len(names), with_verbatim=wanted.verbatim) as writer:
        copy = _Copy(writer, names, len(needed), wanted)
        for file in source.files:
            sheet = first if file == source.files[0] else _sheet_of(file, source, data, chosen)
            separators.add(sheet.separator)
            with readable(file):
                copy.add(sheet, chosen.positions(sheet.header, file.name), file.name)
    times = [name for name, position in positions.items() if position in first.times]
    # One file with another separator is enough to make decimal commas possible.
    return Staged(target, names, min(separators - {","}, default=","), times)


def _sheet_of(file: Path, source: Source, data: Data, wanted: Wanted) -> Sheet:
    with readable(file):
        return _with_partitions(read_sheet(file, data, wanted), source.partitions(file))


def _unused_positions(first: Sheet, source: Source, data: Data, wanted: Wanted) -> dict[str, int]:
    """The columns that are copied to be searched for totals. Every file must have them."""
    wider = wanted.with_unused(first.header, source.size)
    if wider is wanted:
        return {}
    unused = wider.positions(first.header, source.name)
    for file in source.files[1:]:
        present = {value_key(name) for name in _sheet_of(file, source, data, wanted).header}
        unused = {name: place for name, place in unused.items() if value_key(name) in present}
    return unused


def _parquet_writer(target: Path, columns: int, *, with_verbatim: bool) -> pq.ParquetWriter:
    names = [f"c{index}" for index in range(columns)]
    if with_verbatim:
        names += [f"v{index}" for index in range(columns)]
    fields = [pa.field(ROW, pa.int64(), nullable=False), *(pa.field(name, TEXT) for name in names)]
    return pq.ParquetWriter(
        target,
        pa.schema(fields),
        use_dictionary=names,
        column_encoding={ROW: "DELTA_BINARY_PACKED"},
        write_statistics=False,
    )


@dataclass
class _Copy:
    """The staged file while it is written. Only the first `needed` columns are checked."""

    writer: pq.ParquetWriter
    names: list[str]
    needed: int
    wanted: Wanted
    rows: int = 0

    def add(self, sheet: Sheet, positions: Mapping[str, int], file: str) -> None:
        by_key = {value_key(name): place for name, place in positions.items()}
        places = [by_key[value_key(name)] for name in self.names]
        twins = _twins(sheet.header, places[: self.needed])
        for batch in sheet.batches(sorted({*places, *chain(*twins.values())})):
            _check(batch, sheet.header, twins, file)
            arrays = [batch.numbers, *(_tidied(batch.cells[place]) for place in places)]
            if self.wanted.verbatim:
                verbatim = batch.verbatim or batch.cells
                arrays += [verbatim[place] for place in places]
            self._write(pa.table(arrays, schema=self.writer.schema))

    def _write(self, table: pa.Table) -> None:
        if self.rows == 0 and len(table) > _LONG_FILE_ROWS:
            self._refuse_ids(table)
        self.writer.write_table(table)
        before = self.rows
        self.rows += len(table)
        if before // _PROGRESS_ROWS < self.rows // _PROGRESS_ROWS:
            log.info("Read %s rows", f"{self.rows:,}")

    def _refuse_ids(self, table: pa.Table) -> None:
        """An ID that was named as a group is refused before a long file is copied."""
        keys = [value_key(name) for name in self.names]
        for attribute in self.wanted.groups:
            column = table[f"c{keys.index(value_key(attribute.name))}"]
            encode_groups(column.to_pandas(), attribute, None)


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Give a message that names the file, whatever its reader fails with."""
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
    """With a further column for each of the file's folders that is named column=value."""

    def batches(places: Sequence[int]) -> Iterator[Batch]:
        own = [place for place in places if place < len(sheet.header)]
        for batch in sheet.batches(own or [0]):
            extra = {
                place: pa.repeat(value or "", len(batch.numbers)).dictionary_encode()
                for place, value in enumerate(partitions.values(), len(sheet.header))
            }
            verbatim = batch.verbatim | extra if batch.verbatim else None
            yield Batch(batch.numbers, batch.cells | extra, verbatim)

    return replace(sheet, header=[*sheet.header, *partitions], batches=batches)


def _twins(header: list[str], places: list[int]) -> dict[int, list[int]]:
    """For each of these columns, the others that have its name."""
    places_by_key = defaultdict(list)
    for place, name in enumerate(header):
        if value_key(name):
            places_by_key[value_key(name)].append(place)
    return {
        place: [other for other in places_by_key[value_key(header[place])] if other != place]
        for place in places
    }


def _check(batch: Batch, header: list[str], twins: Mapping[int, list[int]], file: str) -> None:
    """Refuse a formula's error, and columns of one name that differ."""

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
            at = _first(pc.not_equal(trimmed(twin), trimmed(place)))
            if at >= 0:
                raise InputError(
                    f"{file} has two different columns named {header[twin]!r}; they first differ "
                    f"in row {batch.numbers[at]}. Rename or delete one."
                )


def _tidied(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Without spaces around its cells, and with null for a blank."""
    values = pc.utf8_trim_whitespace(column.dictionary)
    values = pc.if_else(pc.is_in(values, pa.array(BLANK_CELLS)), None, values)
    is_tidy = values.equals(column.dictionary)
    return column if is_tidy else values.dictionary_encode().take(column.indices)


def _first(mask: pa.Array) -> int:
    """Where it is first true, or -1."""
    return int(pc.index(mask, True).as_py())
