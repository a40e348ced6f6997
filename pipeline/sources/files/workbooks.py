"""Read the sheet of an Excel or OpenDocument workbook that has the wanted columns."""

import re
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from faircode.toolkit.basics import InputError, listing, suggestion, value_key
from pipeline.config.sections import Data
from pipeline.sources.columns import HEADER_ROWS, Header, Wanted
from pipeline.sources.files import stray_cells
from pipeline.sources.files.sheet import Sheet, in_batches


def read_workbook(file: Path, data: Data, wanted: Wanted) -> Sheet:
    is_ods = file.suffix.lower() == ".ods"
    content = _ods_content(file) if is_ods else b""
    stray_cells.refuse_in_ods(file, content)
    sheets = _sheets(file, data.sheet, with_merges=not is_ods)
    sheet, header = _best_sheet(file, sheets, wanted)
    # The reader cannot tell where they are, and all but their first row would come out blank.
    if re.search(rb'number-rows-spanned="(?!1")', content):
        raise InputError(f"{file.name} has cells that are merged downwards. Save it as .xlsx.")
    stray_cells.refuse_in_loaded(file, sheet)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        row[:] = (cell.value if isinstance(cell, CellError) else cell for cell in row)
    if not is_ods:
        _fill_merged_cells(rows, sheet, header)
    body = rows[header.rows :]
    times = [place for place in range(len(header.names)) if _holds_dates(body, place)]
    numbered = enumerate(body, header.rows + 1)
    return Sheet(header.names, partial(in_batches, numbered, decimal=data.decimal), times=times)


def _best_sheet(
    file: Path, sheets: dict[str, CalamineSheet], wanted: Wanted
) -> tuple[CalamineSheet, Header]:
    headers = {
        name: wanted.find_header(sheet.to_python(skip_empty_area=False, nrows=HEADER_ROWS))
        for name, sheet in sheets.items()
    }
    best = max(headers, key=lambda name: headers[name].fit)
    header = headers[best].checked(file.name)
    alike = [name for name, other in headers.items() if other.matches == header.matches]
    if header.matches and len(alike) > 1:
        raise InputError(
            f"The sheets {listing(alike)} of {file.name} have the same columns. "
            "Choose one with data.sheet."
        )
    return sheets[best], header


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, header: Header) -> None:
    """A cell merged downwards, as a group's name often is, holds for each of its rows."""
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if top >= header.rows:
            for row in rows[top + 1 : bottom + 1]:
                # Slices, since an empty merged cell may lie to the right of the rows' end.
                row[column : column + 1] = rows[top][column : column + 1]


def _holds_dates(rows: list[list[Any]], place: int) -> bool:
    return all(isinstance(row[place], date) or row[place] == "" for row in rows)


def _sheets(file: Path, chosen: str | None, *, with_merges: bool) -> dict[str, CalamineSheet]:
    try:
        with CalamineWorkbook.from_path(file) as book:
            names = book.sheet_names
            if chosen:
                names = [name for name in names if value_key(name) == value_key(chosen)]
            if not names:
                hint = suggestion(str(chosen), book.sheet_names)
                raise InputError(f"data.sheet: {file.name} has no sheet {chosen!r}. {hint}")
            if file.suffix.lower() in (".xlsx", ".xlsm") and is_zipfile(file):
                stray_cells.refuse_in_xlsx(file, names)
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=with_merges) for name in names
            }
    except (CalamineError, ParseError) as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}") from error


def _ods_content(file: Path) -> bytes:
    """Empty where the file is damaged, which its reader then tells."""
    with suppress(BadZipFile, KeyError), ZipFile(file) as archive:
        return archive.read("content.xml")
    return b""
