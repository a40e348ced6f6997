"""Excel and OpenDocument sheets."""

import re
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from faircode.errors import InputError, listing, suggestion
from faircode.values import value_key
from pipeline.config.sections import Data
from pipeline.sources.columns import HEADER_ROWS, Wanted
from pipeline.sources.files import stray_cells
from pipeline.sources.files.sheet import Sheet, in_batches


def read_workbook(file: Path, data: Data, wanted: Wanted) -> Sheet:
    is_ods = file.suffix.lower() == ".ods"
    content = _ods_content(file) if is_ods else b""
    stray_cells.refuse_in_ods(file, content)
    sheets = _sheets(file, data.sheet, with_merges=not is_ods)
    headers = {
        name: wanted.find_header(cells.to_python(skip_empty_area=False, nrows=HEADER_ROWS))
        for name, cells in sheets.items()
    }
    best = max(headers, key=lambda name: headers[name].fit)
    header = headers[best].checked(file.name)
    alike = [name for name, other in headers.items() if other.fit[0] == header.fit[0] > 0]
    if alike[1:]:
        raise InputError(
            f"The sheets {listing(alike)} of {file.name} have the same columns. "
            "Choose one with data.sheet."
        )
    # The reader cannot tell where they are, and all but their first row would come out blank.
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise InputError(f"{file.name} has cells that are merged downwards. Save it as .xlsx.")
    stray_cells.refuse_in_loaded(file, sheets[best])
    rows: list[list[Any]] = sheets[best].to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        row[:] = (cell.value if isinstance(cell, CellError) else cell for cell in row)
    # A cell merged downwards, as a group's name often is, holds for each of its rows.
    for (top, column), (bottom, _) in () if is_ods else sheets[best].merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1] if top >= header.rows else ():
            row[column : column + 1] = rows[top][column : column + 1]
    times = [
        column
        for column in range(len(header.names))
        if all(
            isinstance(r[column], date) or r[column] == "" for r in islice(rows, header.rows, None)
        )
    ]
    body = ((number, row) for number, row in enumerate(rows, 1) if number > header.rows)
    return Sheet(header.names, partial(in_batches, body, decimal=data.decimal), times=times)


def _sheets(file: Path, chosen: str | None, *, with_merges: bool) -> dict[str, CalamineSheet]:
    try:
        with CalamineWorkbook.from_path(file) as book:
            names = [n for n in book.sheet_names if not chosen or value_key(n) == value_key(chosen)]
            if not names:
                hint = suggestion(str(chosen), book.sheet_names)
                raise InputError(f"data.sheet: {file.name} has no sheet {chosen!r}. {hint}")
            if file.suffix.lower() in (".xlsx", ".xlsm") and is_zipfile(file):
                stray_cells.refuse_in_xlsx(file, names)
            return {n: book.get_sheet_by_name(n, load_merged_cells=with_merges) for n in names}
    except (CalamineError, ParseError) as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}") from error


def _ods_content(file: Path) -> bytes:
    """Empty where the file is damaged, which its reader then tells."""
    with suppress(BadZipFile, KeyError), ZipFile(file) as archive:
        return archive.read("content.xml")
    return b""
