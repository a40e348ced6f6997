"""Find a file's header, and in it the columns that a config names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw

from faircode.toolkit.basics import InputError, spelling, suggestion, value_key
from faircode.toolkit.requests import Attribute
from faircode.toolkit.rows import MOST_UNUSED, can_mark_totals

HEADER_ROWS = 50


@dataclass(frozen=True)
class Header:
    """One reading of a file's first rows, such as with one separator or in one sheet."""

    names: list[str]
    matches: int  # how many wanted columns it has; with data.columns, 1 if their number fits
    filled: int  # its cells that are not blank
    rows: int  # how many rows come before the first case
    width: int  # how many columns the file has

    @property
    def fit(self) -> tuple[int, int]:
        """The best reading has the highest."""
        return self.matches, self.filled

    def checked(self, file: str) -> "Header":
        if not self.filled:
            raise InputError(f"{file} is empty.")
        if self.width != len(self.names):
            raise InputError(
                f"data.columns lists {len(self.names)} names, and {file} has {self.width} columns. "
                "Name every column, in order."
            )
        return self


@dataclass(frozen=True)
class Wanted:
    """The columns to be read from a table."""

    settings: Mapping[str, str] = field(default_factory=dict)  # by column, what asks for it
    others: bool = False  # all other columns as well
    optional: Sequence[str] = ()
    groups: Sequence[Attribute] = ()  # to check on the first rows, before a long file is copied
    verbatim: bool = False  # a model needs the cells as they are written, too
    header: Sequence[str] = ()  # for a file that has none
    unused_up_to: float = 0  # up to so many bytes, unused columns are searched for totals
    identifiers: Sequence[str] = ()  # of people and cases, which must keep every digit

    def with_unused(self, names: Iterable[str], size: float) -> "Wanted":
        """Also these columns of a table of so many bytes, if they are to be searched for totals."""
        if not self.unused_up_to or size > self.unused_up_to:
            return self
        times = Counter(map(value_key, names))
        single = [key for key in times if key and times[key] == 1]
        unused = [key for key in single if not key.startswith("__index_")]
        return replace(self, optional=(*self.optional, *unused[:MOST_UNUSED]))

    def header_fit(self, cells: Iterable[object]) -> int:
        """How many of the needed columns these cells name."""
        return len(
            {value_key(cell) for cell in cells} & {value_key(name) for name in self.settings}
        )

    def positions(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Where each wanted column first stands, by its name in the file."""
        named = {value_key(name) for name in (*self.settings, *self.optional)}
        first: dict[str, tuple[str, int]] = {}
        for position, written in enumerate(header):
            name = written if value_key(written) else f"Unnamed: {position}"  # as pandas calls it
            if value_key(name) in first and value_key(f"{name}.1") in named:
                name = f"{name}.1"  # as pandas calls a repeat
            is_real = name == written and not name.startswith("__index_")  # nor pandas' index
            if value_key(name) in named or is_real:
                first.setdefault(value_key(name), (name, position))
        for name, setting in self.settings.items():
            if value_key(name) not in first:
                hint = suggestion(name, [spelling(known) for known, _ in first.values()])
                if not self.header_fit(header) and self._could_be_a_row(header):
                    hint = "If its first row is no header, name the columns in data.columns."
                raise InputError(f"{setting}: {file} has no column {name!r}. {hint}")
        keys = list(first) if self.others else sorted(named & first.keys())
        return dict(first[key] for key in keys)

    @staticmethod
    def _could_be_a_row(header: Sequence[str]) -> bool:
        has_repeats = len(set(header)) < len(header)
        return has_repeats or any(cell.strip()[:1].isdigit() for cell in header)

    def find_header(self, rows: Sequence[Sequence[object]]) -> Header:
        """The row that fits best: past titles, notes and empty rows."""
        filled = [sum(bool(spelling(cell)) for cell in row) for row in rows]
        widest = max(filled, default=0)
        if not widest:
            return Header([], matches=0, filled=0, rows=0, width=0)
        if self.header:
            first = next(place for place, cells in enumerate(filled) if cells >= min(2, widest))
            names = list(self.header)
            width = len(rows[first])
            is_in_the_file = list(map(value_key, rows[first])) == list(map(value_key, names))
            above = first + 1 if is_in_the_file else first
            return Header(names, int(width == len(names)), widest, above, width)
        fits = [
            (self.header_fit(row), cells > widest / 2)
            for row, cells in zip(rows, filled, strict=True)
        ]
        best = fits.index(max(fits))
        names = [cell if isinstance(cell, str) else spelling(cell) for cell in rows[best]]
        return Header(names, self.header_fit(rows[best]), filled[best], best + 1, len(names))


def simple_columns(table: Any, header: Sequence[str]) -> list[str]:
    """Those of an engine's table that hold texts, numbers or dates."""
    dtypes = nw.from_native(table).collect_schema().dtypes()
    return [name for name, dtype in zip(header, dtypes, strict=True) if can_mark_totals(dtype)]
