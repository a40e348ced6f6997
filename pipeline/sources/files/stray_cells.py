"""A workbook's reader holds every empty cell up to the farthest one, so that is found first."""

import re
from collections.abc import Collection, Iterable, Iterator
from html import unescape
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineSheet

from faircode.errors import InputError

_MOST_CELLS, _MOST_EMPTY_A_CELL = 5_000_000, 50
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_BYTES_A_CELL = 20  # at least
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
        for name, part in (found for found in _parts(archive) if found[0] in sheets):
            with archive.open(part) as stream:
                stated = _EXTENT.search(stream.peek(4096))  # type: ignore[attr-defined]
                most = archive.getinfo(part).file_size // _BYTES_A_CELL
                if not stated or _Extent(_number(stated[1]), int(stated[2]), most).is_sparse:
                    # Formats without a value count in the stated extent, but cost nothing.
                    blocks = iter(lambda: stream.read(2**24), b"")
                    _farthest(map(_FILLED.findall, blocks)).check(file, name)


def refuse_in_ods(file: Path, content: bytes) -> None:
    """In any sheet, as the reader loads them all."""

    def repeats(attributes: bytes) -> int:
        return int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1

    for sheet in content.split(b"<table:table ")[1:]:
        extent, rows = _Extent(0, 0, 0), 0
        for attributes, cells in (row.groups() for row in _ODS_ROW.finditer(sheet)):
            rows += repeats(attributes)
            if (last := cells.rfind(b"office:value-type")) >= 0:
                own = _ODS_CELL.findall(cells, 0, cells.index(b">", last) + 1)
                columns = sum(map(repeats, own))
                filled = sum(repeats(c) for c in own if b"value-type" in c) * repeats(attributes)
                extent = _Extent(max(extent.columns, columns), rows, extent.filled + filled)
        name = re.search(rb'table:name="([^"]*)"', sheet)
        extent.check(file, unescape(name[1].decode(errors="replace")) if name else "")


def refuse_in_loaded(file: Path, sheet: CalamineSheet) -> None:
    """The binary formats show their extent only now, before Python doubles what it costs."""
    bottom, right = sheet.end or (0, 0)
    extent, rows = _Extent(right + 1, bottom + 1, 0), sheet.iter_rows()
    while extent.is_sparse and (row := next(rows, None)) is not None:
        extent = extent._replace(filled=extent.filled + len(row) - row.count(""))
    extent.check(file, sheet.name)


def _parts(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its file in the archive."""
    members = {PurePosixPath(member).name: member for member in archive.namelist()}
    if {"workbook.xml", "workbook.xml.rels"} <= members.keys():
        book, links = (
            ElementTree.fromstring(archive.read(members[name]))
            for name in ("workbook.xml", "workbook.xml.rels")
        )
        targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
        for sheet in book.iterfind(".//{*}sheet"):
            linked = (targets.get(v) for key, v in sheet.items() if key.endswith("}id"))
            yield from ((sheet.get("name", ""), members[t]) for t in linked if t and t in members)


def _farthest(blocks: Iterable[list[tuple[bytes, bytes]]]) -> _Extent:
    columns = rows = filled = 0
    for found in filter(None, blocks):
        columns = max(columns, *map(_number, {letters for letters, _ in found}))
        rows, filled = max(rows, int(found[-1][1])), filled + len(found)
    return _Extent(columns, rows, filled)


def _number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])))


def _letters(column: int) -> str:
    before, last = divmod(column - 1, 26)
    return _letters(before) + chr(65 + last) if column else ""
