"""Refuse a sheet with a stray cell far from its table, before that fills the memory.

A workbook's reader holds every empty cell up to the farthest one. So each format is first searched
for its *extent*: the columns and rows that its filled cells reach to.
"""

import re
from collections.abc import Collection, Iterator
from html import unescape
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineSheet

from faircode.toolkit.basics import InputError

_MOST_CELLS, _MOST_EMPTY_A_CELL = 5_000_000, 50
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_BYTES_A_CELL = 20  # a filled cell takes at least so much XML
_ODS_ROW = re.compile(rb"<table:table-row\b([^>]*)(?<!/)>(.*?)</table:table-row>", re.DOTALL)
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
_ODS_REPEATS = re.compile(rb'-repeated="(\d+)"')


class _Extent(NamedTuple):
    columns: int
    rows: int
    filled: int

    @property
    def is_sparse(self) -> bool:
        return self.columns * self.rows > max(_MOST_CELLS, _MOST_EMPTY_A_CELL * self.filled)

    def check(self, file: Path, sheet: str) -> None:
        if self.is_sparse:
            raise InputError(
                f"The sheet {sheet!r} of {file.name} has {self.filled:,} cells, but reaches to "
                f"column {_letters(self.columns)} and row {self.rows:,}. Delete the stray cells "
                "there, or copy the table into a workbook of its own."
            )


def refuse_in_xlsx(file: Path, sheets: Collection[str]) -> None:
    with ZipFile(file) as archive:
        for name, part in _parts(archive):
            if name in sheets and _may_be_sparse(archive, part):
                _extent_of_xlsx(archive, part).check(file, name)


def _may_be_sparse(archive: ZipFile, part: str) -> bool:
    """By the extent that the sheet states. That includes cells with a format but no value."""
    with archive.open(part) as stream:
        stated = _EXTENT.search(stream.read(4096))
    most_filled = archive.getinfo(part).file_size // _BYTES_A_CELL
    return not stated or _Extent(_number(stated[1]), int(stated[2]), most_filled).is_sparse


def _extent_of_xlsx(archive: ZipFile, part: str) -> _Extent:
    columns = rows = filled = 0
    with archive.open(part) as stream:
        while block := stream.read(2**24):
            cells = _FILLED.findall(block)
            if cells:
                columns = max(columns, *map(_number, {letters for letters, _ in cells}))
                rows = max(rows, int(cells[-1][1]))
                filled += len(cells)
    return _Extent(columns, rows, filled)


def refuse_in_ods(file: Path, content: bytes) -> None:
    """In any sheet, as the reader loads them all."""
    for sheet in content.split(b"<table:table ")[1:]:
        name = re.search(rb'table:name="([^"]*)"', sheet)
        shown = unescape(name[1].decode(errors="replace")) if name else ""
        _extent_of_ods(sheet).check(file, shown)


def _extent_of_ods(sheet: bytes) -> _Extent:
    extent = _Extent(0, 0, 0)
    rows = 0
    for row in _ODS_ROW.finditer(sheet):
        attributes, content = row.groups()
        rows += _repeats(attributes)
        last_value = content.rfind(b"office:value-type")
        if last_value >= 0:
            cells = _ODS_CELL.findall(content, 0, content.index(b">", last_value) + 1)
            columns = max(extent.columns, sum(map(_repeats, cells)))
            filled = sum(_repeats(cell) for cell in cells if b"value-type" in cell)
            extent = _Extent(columns, rows, extent.filled + filled * _repeats(attributes))
    return extent


def _repeats(attributes: bytes) -> int:
    """OpenDocument writes equal rows or cells once, with their number."""
    found = _ODS_REPEATS.search(attributes)
    return int(found[1]) if found else 1


def refuse_in_loaded(file: Path, sheet: CalamineSheet) -> None:
    """The binary formats show their extent only now, before Python doubles what it costs."""
    bottom, right = sheet.end or (0, 0)
    extent = _Extent(right + 1, bottom + 1, 0)
    if not extent.is_sparse:
        return
    for row in sheet.iter_rows():
        extent = extent._replace(filled=extent.filled + len(row) - row.count(""))
        if not extent.is_sparse:
            return
    extent.check(file, sheet.name)


def _parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its file in the archive."""
    members = {PurePosixPath(member).name: member for member in archive.namelist()}
    if "workbook.xml" not in members or "workbook.xml.rels" not in members:
        return
    book = ElementTree.fromstring(archive.read(members["workbook.xml"]))
    links = ElementTree.fromstring(archive.read(members["workbook.xml.rels"]))
    targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    for sheet in book.iterfind(".//{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id") and targets.get(link) in members:
                yield sheet.get("name", ""), members[targets[link]]


def _number(letters: bytes) -> int:
    """Column A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _letters(column: int) -> str:
    letters = ""
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(ord("A") + last) + letters
    return letters
