"""Read CSV, and text that is separated by semicolons, tabs or bars.

The first lines show the separator and the header. The rest is cut into blocks of whole rows,
and Arrow parses each block.
"""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from faircode.toolkit.basics import InputError
from pipeline.sources.columns import HEADER_ROWS, Wanted
from pipeline.sources.files.quoting import Quoting
from pipeline.sources.files.sheet import TEXT, Batch, Columns, Sheet
from pipeline.support.background import ahead
from pipeline.support.text import open_text, read_lines

_BLOCK, _BLOCK_A_COLUMN = 6_000_000, 10_000  # characters
_LONGEST_CELL = 100_000_000
_MOST_THREADS = 4
_SEPARATORS = ",;\t|"

csv.field_size_limit(_LONGEST_CELL)


def read_delimited(file: Path, encoding: str, wanted: Wanted) -> Sheet:
    top = list(islice(read_lines(file, encoding), HEADER_ROWS))
    if any("\0" in line for line in top):
        raise InputError(
            f"{file.name} is not text. Give it the ending of its format (.parquet, .xlsx, .gz), "
            "or name its encoding in data.encoding."
        )
    headers = {
        separator: wanted.find_header(
            list(csv.reader(top, delimiter=separator, skipinitialspace=True))
        )
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda separator: headers[separator].fit)
    header = headers[separator].checked(file.name)
    # A model knows its columns by the names that pandas reads, spaces included.
    names = header.names
    for spaced in islice(csv.reader(top, delimiter=separator), header.rows):
        if [name.lstrip(" ") for name in spaced] == header.names:
            names = spaced
    body = _Body(file, encoding, Quoting(separator), len(names), header.rows, wanted.verbatim)
    return Sheet(names, body.batches, separator)


@dataclass(frozen=True)
class _Block:
    rows: bytes
    is_before_a_stray_quote: bool = False


class _FaultyRowError(Exception):
    """`row` counts from the start of its block, since only that is known while it is parsed."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


@dataclass(frozen=True)
class _Body:
    """The rows below the header, each of which must have `width` cells or be empty."""

    file: Path
    encoding: str
    quoting: Quoting
    width: int
    rows_above: int
    needs_verbatim: bool

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        blocks = self._blocks(_BLOCK + _BLOCK_A_COLUMN * len(places))
        threads = min(_MOST_THREADS, pa.cpu_count())
        rows_before = self.rows_above
        try:
            for batch, rows in ahead(lambda block: self._read(block, places), blocks, threads):
                if len(batch.numbers):
                    yield replace(batch, numbers=batch.numbers + rows_before)
                rows_before += rows
        except _FaultyRowError as error:
            row = rows_before + error.row
            raise InputError(f"{self.file.name}, row {row}, {error.fault}") from None

    def _blocks(self, size: int) -> Iterator[_Block]:
        """About `size` characters each. A row that is cut off goes into the next block."""
        with open_text(self.file, self.encoding) as text:
            for _ in range(self._lines_above()):
                text.readline()
            rest = b""
            while lines := text.read(size) + text.readline():
                if not lines.endswith(("\r", "\n")):
                    lines += "\n"
                block = rest + lines.encode()
                rest = self.quoting.after_whole_rows(block)
                if len(rest) < len(block):
                    yield _Block(block.removesuffix(rest))
                if rest and (len(rest) > _LONGEST_CELL or not self.quoting.is_unfinished(rest)):
                    break
        if rest:
            yield _Block(b"", is_before_a_stray_quote=True)

    def _lines_above(self) -> int:
        """A title or a column's name may have several lines."""
        lines = read_lines(self.file, self.encoding)
        reader = csv.reader(lines, delimiter=self.quoting.separator, skipinitialspace=True)
        for _ in range(self.rows_above):
            next(reader, None)
        return reader.line_num

    def _read(self, block: _Block, places: Sequence[int]) -> tuple[Batch, int]:
        """The block's rows that are not empty, and how many it has in all."""
        if block.is_before_a_stray_quote:
            raise _FaultyRowError(
                1,
                "has a quote that does not close at the end of its cell. Close it, and write a "
                'quote inside a quoted cell as "".',
            )
        text = self.quoting.without_spaces_before_quotes(block.rows)
        cells, skipped = self._parse(text, places)
        rows = len(cells[places[0]]) + len(skipped)
        if b'"' in text and len(text.splitlines()) > rows:
            self._refuse_swallowed_rows(text)

        numbers = np.delete(np.arange(rows + 1), [0, *skipped])
        batch = Batch(numbers, cells)
        if self.needs_verbatim and text != block.rows:
            verbatim, _ = self._parse(self.quoting.as_pandas_reads(block.rows), places)
            batch = replace(batch, verbatim=verbatim)
        if _are_blank(cells.values()).any():
            # Such a row is empty only if its other columns are blank too.
            all_cells, _ = self._parse(text, range(self.width))
            batch = batch.without(_are_blank(all_cells.values()))
        return batch, rows

    def _parse(self, text: bytes, places: Sequence[int]) -> tuple[Columns, list[int]]:
        """The columns at these places, and the numbers of the empty rows of another width."""
        separator = self.quoting.separator
        misfits = []

        def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
            misfits.append(row)
            return "error" if re.search(rf'[^\s"{separator}]', row.text) else "skip"

        names = [str(place) for place in range(self.width)]
        wanted = [names[place] for place in places]
        marked = codecs.BOM_UTF8 + text  # Arrow drops one such mark, which must not be a cell's
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(marked),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(marked) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char='"' if b'"' in text else False,  # faster without
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=skip_if_empty,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, TEXT),
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if not misfits:
                raise
            raise _FaultyRowError(
                misfits[-1].number,
                f"has {misfits[-1].actual_columns} cells where the header has {self.width}. Put "
                "quotes around a value that holds the separator, or delete the row if it is a "
                "note.",
            ) from error
        columns = {place: table[names[place]].combine_chunks() for place in places}
        return columns, [row.number for row in misfits]

    def _refuse_swallowed_rows(self, text: bytes) -> None:
        for row, lines in self.quoting.rows_of_several_lines(text):
            if self.quoting.has_swallowed_rows(lines, self.width):
                raise _FaultyRowError(
                    row,
                    f"opens a quote that closes {len(lines) - 1:,} lines later, and the lines in "
                    "it look like rows of their own. Delete the two stray quotes, or if it is one "
                    "cell, its line breaks.",
                )


def _are_blank(columns: Iterable[pa.DictionaryArray]) -> NDArray[np.bool_]:
    """For each row, whether it is blank in all these columns."""
    columns = list(columns)
    are_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank_values = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "")
        are_blank &= blank_values.take(column.indices).to_numpy(zero_copy_only=False)
        if not are_blank.any():
            break
    return are_blank
