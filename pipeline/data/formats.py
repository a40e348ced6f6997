"""CSV, Excel and JSON Lines as batches of text cells. No reader may guess a type."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4 import UnicodeDammit

from faircode import Codes, InputError, listing, spelling, suggestion, value_key
from pipeline.config.schema import Data
from pipeline.data.columns import HEADER_ROWS, Wanted

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq", ".parq")
_SEPARATORS = ",;\t|"
_ENCODING_BYTES = 16_000_000
_BATCH_ROWS = 50_000

csv.field_size_limit(100_000_000)  # a cell of free text may pass the default 128 KB

Batch = tuple[Codes, list[pa.Array]]


@dataclass(frozen=True)
class Sheet:
    """Each batch holds its row numbers, as an editor shows them, and one array a column."""

    header: list[str]
    batches: Iterator[Batch]
    separator: str = ","


def suffix(file: Path) -> str:
    return Path(re.sub(r"\.(gz|gzip|snappy|zstd)$", "", file.name.lower())).suffix


def read_sheet(file: Path, data: Data, wanted: Wanted) -> Sheet:
    if suffix(file) in EXCEL:
        return _excel(file, data, wanted)
    encoding = data.encoding or _encoding(file)
    if suffix(file) in JSON_LINES:
        return _json_lines(file, encoding, data, wanted)
    return _delimited(file, encoding, wanted)


def _open(file: Path) -> IO[bytes]:
    return cast(
        "IO[bytes]", gzip.open(file) if file.suffix.lower() in (".gz", ".gzip") else file.open("rb")
    )


def _encoding(file: Path) -> str:
    with _open(file) as stream:
        start = stream.read(_ENCODING_BYTES) + stream.readline(_ENCODING_BYTES)
    whole_characters = start.removesuffix(b"\n") if len(start) % 2 else start
    found = UnicodeDammit(whole_characters, user_encodings=["utf-8", "windows-1252"])
    return found.original_encoding or "utf-8"


def _lines(file: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(_open(file), encoding, newline="") as text:
        yield text.readline().removeprefix("\ufeff")
        yield from text


def _delimited(file: Path, encoding: str, wanted: Wanted) -> Sheet:
    top = list(islice(_lines(file, encoding), HEADER_ROWS))
    if any("\0" in line for line in top):
        raise InputError(
            f"{file.name} is not text. Give it the ending of its format (.parquet, .xlsx, .gz), "
            "or name its encoding in data.encoding."
        )
    tables = {s: list(csv.reader(top, delimiter=s, skipinitialspace=True)) for s in _SEPARATORS}
    separator = max(tables, key=lambda s: wanted.find_header(tables[s])[0])
    (_, filled), above = wanted.find_header(tables[separator])
    if not filled:
        raise InputError(f"{file.name} is empty.")
    header = tables[separator][above]
    return Sheet(header, _records(file, encoding, separator, above + 1, len(header)), separator)


def _records(file: Path, encoding: str, separator: str, skip: int, width: int) -> Iterator[Batch]:
    lines, done = _lines(file, encoding), skip
    for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), skip):
        pass
    while chunk := list(islice(lines, _BATCH_ROWS)):
        if columns := _unquoted_columns("".join(chunk), separator, width):
            yield np.arange(done, done := done + len(chunk)) + 1, columns
            continue
        # Strict, because a lenient reader lets one stray quote swallow the rows after it.
        reader = csv.reader(
            chain(chunk, lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        rows = []
        while reader.line_num < len(chunk):
            cells = _next_row(reader, width, f"{file.name}, row {(done := done + 1)},")
            rows += [(done, cells)] if cells else []
        yield from _batches(iter(rows))


def _unquoted_columns(text: str, separator: str, width: int) -> list[pa.Array] | None:
    """Arrow splits plain, even lines several times faster than the csv module."""
    names = [str(position) for position in range(width)]
    with suppress(pa.ArrowInvalid):
        if '"' not in text:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            return [column.combine_chunks() for column in table.columns]
    return None


def _next_row(reader: Iterator[list[str]], width: int, where: str) -> list[str]:
    try:
        cells = next(reader)
    except csv.Error as error:
        raise InputError(
            f"{where} has a quote that does not close at the end of its cell ({error}). "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from error
    if len(cells) == width:
        return cells
    if "".join(cells).strip():
        raise InputError(
            f"{where} has {len(cells)} cells where the header has {width}. Put quotes around a "
            "value that holds the separator, or delete the row if it is a note."
        )
    return []


def _batches(
    rows: Iterator[tuple[int, Sequence[Any]]], decimal: str | None = None
) -> Iterator[Batch]:
    def text(value: Any) -> str:
        if isinstance(value, float):  # written with the mark by which the text cells will be read
            return spelling(value).replace(".", decimal or ".")
        return value if isinstance(value, str) else spelling(value)

    while batch := list(islice(rows, _BATCH_ROWS)):
        numbers, cells = zip(*batch, strict=True)
        columns = zip(*cells, strict=True)
        yield np.array(numbers), [pa.array(map(text, column), pa.string()) for column in columns]


def _excel(file: Path, data: Data, wanted: Wanted) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    sheet = data.sheet
    try:
        with CalamineWorkbook.from_path(file) as book:
            names = [n for n in book.sheet_names if not sheet or value_key(n) == value_key(sheet)]
            if not names:
                hint = suggestion(str(sheet), book.sheet_names)
                raise InputError(f"data.sheet: {file.name} has no sheet {sheet!r}. {hint}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=suffix(file) != ".ods")
                for name in names
            }
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}") from error
    headers = {
        name: wanted.find_header(cells.to_python(skip_empty_area=False, nrows=HEADER_ROWS))
        for name, cells in sheets.items()
    }
    best = max(headers, key=lambda name: headers[name][0])
    (matches, filled), above = headers[best]
    if not filled:
        raise InputError(f"{file.name} is empty.")
    if matches and len(alike := [n for n, ((m, _), _) in headers.items() if m == matches]) > 1:
        raise InputError(
            f"The sheets {listing(alike)} of {file.name} have the same columns. "
            "Choose one with data.sheet."
        )
    rows = sheets[best].to_python(skip_empty_area=False)
    # A cell merged downwards, as a group's name often is, holds for each of its rows.
    for (top, column), (bottom, _) in sheets[best].merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if top > above else ():
            row[column : column + 1] = rows[top][column : column + 1]
    body = islice(enumerate(rows, start=1), above + 1, None)
    return Sheet([spelling(cell) for cell in rows[above]], _batches(body, data.decimal))


def _json_lines(file: Path, encoding: str, data: Data, wanted: Wanted) -> Sheet:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(_lines(file, encoding), start=1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{file.name}, line {number}, is not one JSON object. "
                    "JSON Lines has one {...} on each line."
                )
            for key, value in record.items():
                if isinstance(value, list | dict) and wanted.header_fit([key]):
                    raise InputError(
                        f"{file.name}, line {number}, holds several values under {key!r}. "
                        "Write one object for each row, on a line of its own."
                    )
            yield number, record

    header = list({key: None for _, record in records() for key in record})
    rows = ((number, [record.get(key) for key in header]) for number, record in records())
    return Sheet(header, _batches(rows, data.decimal))
