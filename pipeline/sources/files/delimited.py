"""CSV and its kin."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from faircode.errors import InputError
from pipeline.sources.columns import HEADER_ROWS, Wanted
from pipeline.sources.files.sheet import TEXT, Batch, Columns, Row, Sheet, in_batches
from pipeline.support.background import ahead
from pipeline.support.text import lines_of, read_blocks, read_lines

_BLOCK, _BLOCK_A_COLUMN = 6_000_000, 10_000  # characters
_MOST_THREADS = 4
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
    records = _Records(file, encoding, separator, len(names), header.rows, wanted.verbatim)
    return Sheet(names, records.batches, separator)


@dataclass(frozen=True)
class _Records:
    path: Path
    encoding: str
    separator: str
    width: int
    rows_above: int
    verbatim: bool

    @property
    def file(self) -> str:
        return self.path.name

    def batches(self, places: Sequence[int]) -> Iterator[Batch]:
        top = read_lines(self.path, self.encoding)
        reader = csv.reader(top, delimiter=self.separator, skipinitialspace=True)
        numbers = count(len(list(islice(reader, self.rows_above))) + 1)
        size = _BLOCK + _BLOCK_A_COLUMN * len(places)
        blocks = ahead(
            lambda text: (text, self._plain_columns(text, places)),
            read_blocks(self.path, self.encoding, size, reader.line_num),
            min(_MOST_THREADS, pa.cpu_count()),
        )
        for text, columns in blocks:
            if columns:
                end = (first := next(numbers)) + len(columns[places[0]])
                numbers = count(end)
                yield Batch(np.arange(first, end), columns)
            else:
                yield from in_batches(self._rows(text, (t for t, _ in blocks), numbers), places)

    def _plain_columns(self, text: str, places: Sequence[int]) -> Columns | None:
        """Arrow is many times faster than the csv module, where each line is one full row."""
        block = text.encode()
        has_quotes = b'"' in block
        if text.startswith("\ufeff") or (has_quotes and not self._is_well_quoted(block)):
            return None
        names = [str(place) for place in places]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=[str(place) for place in range(self.width)],
                    use_threads=False,
                    block_size=len(block) + 1,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=has_quotes and '"',
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=names, column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {place: table[str(place)].combine_chunks() for place in places}
        return None if _may_have_an_empty_row(columns.values()) else columns

    def _is_well_quoted(self, block: bytes) -> bool:
        """Every quote opens or closes a cell within one line, or is doubled inside one."""
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{self.separator}\r\n]*)'
        pattern = rf"^(?:{cell}[{self.separator}\r\n])*{cell}$"
        return bool(pc.match_substring_regex(pa.scalar(block), pattern).as_py())

    def _rows(self, text: str, more: Iterator[str], numbers: Iterator[int]) -> Iterator[Row]:
        """Up to the first row that ends where a block does."""
        waiting, lines = deque(lines_of(text)), []

        def noted() -> Iterator[str]:
            while waiting:
                lines.append(waiting.popleft())
                yield lines[-1]
                waiting.extend(() if waiting else lines_of(next(more, "")))

        # Strict, because a lenient reader lets one stray quote swallow the rows after it.
        reader = csv.reader(noted(), delimiter=self.separator, skipinitialspace=True, strict=True)
        while waiting:
            lines.clear()
            cells, verbatim = self._next_row(reader, row := next(numbers)), None
            if len(lines) > 1:
                self._refuse_swallowed_rows(lines, row)
            if self.verbatim and cells:
                as_pandas = next(csv.reader(lines, delimiter=self.separator))
                verbatim = as_pandas if len(as_pandas) == len(cells) else cells
            if cells:
                yield row, cells, verbatim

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


def _may_have_an_empty_row(columns: Iterable[pa.DictionaryArray]) -> bool:
    is_empty = pa.scalar(True)
    for column in columns:
        if not pc.any(blank := pc.equal(pc.utf8_trim_whitespace(column.dictionary), "")).as_py():
            return False
        is_empty = pc.and_(is_empty, blank.take(column.indices))
    return bool(pc.any(is_empty).as_py())
