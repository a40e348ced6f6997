"""CSV and its kin."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faircode.errors import InputError
from pipeline.sources.columns import HEADER_ROWS, Wanted
from pipeline.sources.files.sheet import CHUNK_ROWS, Batch, Sheet, as_columns
from pipeline.support.text import read_lines

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?[\d.,]+%?")

csv.field_size_limit(100_000_000)  # a cell of free text may pass the default 128 KB


def read_delimited(file: Path, encoding: str, wanted: Wanted) -> Sheet:
    top = list(islice(read_lines(file, encoding), HEADER_ROWS))
    if any("\0" in line for line in top):
        raise InputError(
            f"{file.name} is not text. Give it the ending of its format (.parquet, .xlsx, .gz), "
            "or name its encoding in data.encoding."
        )
    headers = {
        s: wanted.find_header(list(csv.reader(top, delimiter=s, skipinitialspace=True)))
        for s in _SEPARATORS
    }
    separator = max(headers, key=lambda s: headers[s].fit)
    header = headers[separator].checked(file.name)
    # A model knows its columns by the names that pandas reads, spaces included.
    names = header.names
    for spaced in islice(csv.reader(top, delimiter=separator), header.rows):
        names = spaced if [name.lstrip(" ") for name in spaced] == header.names else names
    records = _Records(file.name, separator, len(names), wanted.verbatim)
    return Sheet(names, records.batches(read_lines(file, encoding), header.rows), separator)


@dataclass(frozen=True)
class _Records:
    file: str
    separator: str
    width: int
    verbatim: bool

    def batches(self, lines: Iterator[str], done: int) -> Iterator[Batch]:
        for _ in islice(csv.reader(lines, delimiter=self.separator, skipinitialspace=True), done):
            pass
        while chunk := list(islice(lines, CHUNK_ROWS)):
            if columns := self._unquoted_columns("".join(chunk)):
                yield Batch(np.arange(done, done := done + len(chunk)) + 1, columns)
                continue
            rows = list(self._quoted_rows(chunk, lines, done))
            done += len(rows)
            if filled := [row for row in rows if row[1]]:
                numbers, cells, verbatim = zip(*filled, strict=True)
                as_pandas = as_columns(verbatim) if self.verbatim else None
                yield Batch(np.array(numbers), as_columns(cells), as_pandas)

    def _unquoted_columns(self, text: str) -> list[pa.Array] | None:
        """Arrow splits plain, even lines several times faster than the csv module."""
        names = [str(position) for position in range(self.width)]
        with suppress(pa.ArrowInvalid):
            if '"' not in text:
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(text.encode()),
                    pyarrow.csv.ReadOptions(column_names=names),
                    pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                )
                return [column.combine_chunks() for column in table.columns]
        return None

    def _quoted_rows(
        self, chunk: list[str], more: Iterator[str], row: int
    ) -> Iterator[tuple[int, list[str], list[str]]]:
        """The rows that start in the chunk. The last may run on into `more`."""
        lines: list[str] = []
        # Strict, because a lenient reader lets one stray quote swallow the rows after it.
        reader = csv.reader(
            _noted(chain(chunk, more), lines),
            delimiter=self.separator,
            skipinitialspace=True,
            strict=True,
        )
        while reader.line_num < len(chunk):
            lines.clear()
            cells = verbatim = self._next_row(reader, row := row + 1)
            if len(lines) > 1:
                self._refuse_swallowed_rows(lines, row)
            if self.verbatim and cells:
                verbatim = next(csv.reader(lines, delimiter=self.separator))
            yield row, cells, verbatim if len(verbatim) == len(cells) else cells

    def _next_row(self, reader: Iterator[list[str]], row: int) -> list[str]:
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(
                f"{self.file}, row {row}, has a quote that does not close at the end of its cell "
                f'({error}). Close it, and write a quote inside a quoted cell as "".'
            ) from error
        if len(cells) == self.width:
            return cells
        if "".join(cells).strip():
            raise InputError(
                f"{self.file}, row {row}, has {len(cells)} cells where the header has "
                f"{self.width}. Put quotes around a value that holds the separator, or delete the "
                "row if it is a note."
            )
        return []

    def _refuse_swallowed_rows(self, lines: list[str], row: int) -> None:
        """Two stray quotes make one valid cell of the rows between them, which still look alike."""
        first, *rest = (line.split(self.separator) for line in lines if line.strip())

        before = next((place for place, cell in enumerate(first) if '"' in cell), 0)
        # The cell with the quote may hold separators, so the later ones count from the end.
        places = [*range(before), *range(before + 1 - self.width, 0)]

        def is_row(cells: list[str]) -> bool:
            if min(len(first), len(cells)) < self.width:
                return False
            pairs = ((first[place].strip(), cells[place].strip()) for place in places)
            plain = (pair for pair in pairs if all(cell and '"' not in cell for cell in pair))
            return all(bool(_NUMBER.fullmatch(a)) == bool(_NUMBER.fullmatch(b)) for a, b in plain)

        alike = sum(map(is_row, rest))
        if alike and (alike > 2 or alike == len(rest)):
            raise InputError(
                f"{self.file}, row {row}, opens a quote that closes {len(lines) - 1:,} lines "
                "later, and the lines in it look like rows of their own. Delete the two stray "
                "quotes, or if it is one cell, its line breaks."
            )


def _noted(lines: Iterable[str], notes: list[str]) -> Iterator[str]:
    for line in lines:
        notes.append(line)
        yield line
