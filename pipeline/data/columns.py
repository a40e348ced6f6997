"""Matching the columns that a config names to those that a file has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from faircode import Attribute, InputError, spelling, suggestion, value_key

HEADER_ROWS = 50


@dataclass(frozen=True)
class Wanted:
    """Column names, each with the setting that asks for it; with `others`, the rest as well."""

    settings: Mapping[str, str] = field(default_factory=dict)
    others: bool = False
    optional: Sequence[str] = ()
    groups: Sequence[Attribute] = ()  # to check on the first rows, before a long file is copied

    def header_fit(self, cells: Iterable[object]) -> int:
        return len({value_key(cell) for cell in cells} & {value_key(n) for n in self.settings})

    def positions(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Where each wanted column first stands, by its name in the file."""
        first: dict[str, int] = {}
        for position, name in enumerate(header):
            if value_key(name):
                first.setdefault(value_key(name), position)
        for name, setting in self.settings.items():
            if value_key(name) not in first:
                hint = suggestion(name, [spelling(header[p]) for p in first.values()])
                raise InputError(f"{setting}: {file} has no column {name!r}. {hint}")
        named = {value_key(name) for name in (*self.settings, *self.optional)}
        keys = first if self.others else sorted(named & first.keys())
        return {spelling(header[first[key]]): first[key] for key in keys}

    def find_header(self, rows: Sequence[Sequence[object]]) -> tuple[tuple[int, int], int]:
        """How well the best row fits, and its position: past titles, notes and empty rows."""
        filled = [sum(bool(spelling(cell)) for cell in row) for row in rows]
        widest = max(filled, default=0)
        if not widest:
            return (0, 0), 0
        fits = [
            (self.header_fit(row), cells > widest / 2)
            for row, cells in zip(rows, filled, strict=True)
        ]
        best = fits.index(max(fits))
        return (fits[best][0], filled[best]), best
