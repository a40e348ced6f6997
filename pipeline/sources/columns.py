"""Matching the columns that a config names to those that a file has."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import narwhals as nw

from faircode.counting.total_rows import MOST_UNUSED, can_mark_totals
from faircode.errors import InputError, suggestion
from faircode.spec import Attribute
from faircode.values import spelling, value_key

HEADER_ROWS = 50


@dataclass(frozen=True)
class Header:
    """`fit` ranks it against other readings of the file. `rows` come before the first case."""

    names: list[str]
    fit: tuple[int, int]
    rows: int
    width: int

    def checked(self, file: str) -> "Header":
        if not self.fit[1]:
            raise InputError(f"{file} is empty.")
        if self.width != len(self.names):
            raise InputError(
                f"data.columns lists {len(self.names)} names, and {file} has {self.width} columns. "
                "Name every column, in order."
            )
        return self


@dataclass(frozen=True)
class Wanted:
    """Column names, each with the setting that asks for it; with `others`, the rest as well."""

    settings: Mapping[str, str] = field(default_factory=dict)
    others: bool = False
    optional: Sequence[str] = ()
    groups: Sequence[Attribute] = ()  # to check on the first rows, before a long file is copied
    verbatim: bool = False  # a model needs the cells as they are written, too
    header: Sequence[str] = ()  # for a file that has none
    unused_up_to: float = 0  # of files of so many bytes, the other columns too: they mark totals

    def with_unused(self, names: Iterable[str], files: Sequence[Path]) -> "Wanted":
        """Also these columns of the files, where they are to be searched for totals."""
        if not self.unused_up_to or sum(file.stat().st_size for file in files) > self.unused_up_to:
            return self
        times = Counter(map(value_key, names))
        single = [key for key in times if key and times[key] == 1]
        unused = [key for key in single if not key.startswith("__index_")]
        return replace(self, optional=(*self.optional, *unused[:MOST_UNUSED]))

    def header_fit(self, cells: Iterable[object]) -> int:
        return len({value_key(cell) for cell in cells} & {value_key(n) for n in self.settings})

    def positions(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Where each wanted column first stands, by its name in the file."""
        named = {value_key(name) for name in (*self.settings, *self.optional)}
        first: dict[str, tuple[str, int]] = {}
        for position, written in enumerate(header):
            name = written if value_key(written) else f"Unnamed: {position}"  # as pandas calls it
            if value_key(name) in first and value_key(f"{name}.1") in named:
                name = f"{name}.1"  # as pandas calls a repeat
            if value_key(name) in named or (name == written and not name.startswith("__index_")):
                first.setdefault(value_key(name), (name, position))
        for name, setting in self.settings.items():
            if value_key(name) not in first:
                hint = suggestion(name, [spelling(known) for known, _ in first.values()])
                if not self.header_fit(header) and self._could_be_a_row(header):
                    hint = "If its first row is no header, name the columns in data.columns."
                raise InputError(f"{setting}: {file} has no column {name!r}. {hint}")
        return dict(first[key] for key in (first if self.others else sorted(named & first.keys())))

    @staticmethod
    def _could_be_a_row(header: Sequence[str]) -> bool:
        return len(set(header)) < len(header) or any(c.strip()[:1].isdigit() for c in header)

    def find_header(self, rows: Sequence[Sequence[object]]) -> Header:
        """The row that fits best: past titles, notes and empty rows."""
        filled = [sum(bool(spelling(cell)) for cell in row) for row in rows]
        if not (widest := max(filled, default=0)):
            return Header([], (0, 0), 0, 0)
        if self.header:
            first = next(place for place, cells in enumerate(filled) if cells >= min(2, widest))
            width, names = len(rows[first]), list(self.header)
            repeated = [*map(value_key, rows[first])] == [*map(value_key, names)]
            return Header(names, (width == len(names), widest), first + repeated, width)
        fits = [
            (self.header_fit(row), cells > widest / 2)
            for row, cells in zip(rows, filled, strict=True)
        ]
        best = fits.index(max(fits))
        names = [cell if isinstance(cell, str) else spelling(cell) for cell in rows[best]]
        return Header(names, (fits[best][0], filled[best]), best + 1, len(names))


def simple_columns(table: Any, header: Sequence[str]) -> list[str]:
    """Those of an engine's table that hold texts, numbers or dates."""
    dtypes = nw.from_native(table).collect_schema().dtypes()
    return [name for name, dtype in zip(header, dtypes, strict=True) if can_mark_totals(dtype)]
