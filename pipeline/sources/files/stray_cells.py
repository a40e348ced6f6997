"""A workbook's reader holds every empty cell up to the farthest one, so that is found first."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from faircode.errors import InputError

_MOST_CELLS, _MOST_EMPTY_A_CELL = 5_000_000, 50
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_BYTES_A_CELL = 20  # at least


def refuse_stray_cells(file: Path, sheets: Collection[str]) -> None:
    if file.suffix.lower() not in (".xlsx", ".xlsm") or not is_zipfile(file):
        return
    with ZipFile(file) as archive:
        for name, part in (found for found in _parts(archive) if found[0] in sheets):
            with archive.open(part) as stream:
                stated = _EXTENT.findall(stream.peek(4096))  # type: ignore[attr-defined]
                most = archive.getinfo(part).file_size // _BYTES_A_CELL
                if stated and not _is_sparse(stated[0][0], stated[0][1], most):
                    continue
                # Formats without a value count in the stated extent, but cost nothing.
                blocks = iter(lambda: stream.read(2**24), b"")
                column, row, cells = _farthest(map(_FILLED.findall, blocks))
            if _is_sparse(column, row, cells):
                raise InputError(
                    f"The sheet {name!r} of {file.name} has {cells:,} cells, but reaches to column "
                    f"{column.decode()} and row {int(row):,}. Delete the stray cells there, "
                    "or choose another sheet with data.sheet."
                )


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


def _farthest(blocks: Iterable[list[tuple[bytes, bytes]]]) -> tuple[bytes, bytes, int]:
    column, row, cells = b"A", b"1", 0
    for found in filter(None, blocks):
        column = max({column, *(letters for letters, _ in found)}, key=_column_number)
        row, cells = max(row, found[-1][1], key=int), cells + len(found)
    return column, row, cells


def _column_number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])))


def _is_sparse(column: bytes, row: bytes, cells: int) -> bool:
    return _column_number(column) * int(row) > max(_MOST_CELLS, _MOST_EMPTY_A_CELL * cells)
