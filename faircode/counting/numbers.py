"""Text to numbers, as people write them, on any engine. A column has one convention or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import pandas as pd

from faircode.counting.engines import Frame, fetch, plain
from faircode.errors import InputError

ROW = "row"  # a column that numbers the rows as an editor shows them, where they come from a file
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_ZERO = "^[0.,]+$"
_PLAIN = r"^-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?$"
_PADDING = "[ \u00a0\u202f'’$€£]"


def _pattern(decimal: str, thousands: str) -> str:
    point, mark = re.escape(decimal), re.escape(thousands)
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:e[+-]?[0-9]+|%)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class Cells:
    """A column as messages name it. With `either_mark`, nothing says if 1,234 is a thousand."""

    frame: Frame
    column: str
    name: str
    decimal: str | None = None
    either_mark: bool = False

    def example(self, where: nw.Expr) -> str | None:
        """The first value that meets a condition, if there is one."""
        for first in fetch(self.frame.filter(where).head(1)).to_dict("records"):
            cell = first[self.column]
            value = "a blank" if pd.isna(cell) else repr(str(cell)[:60])
            return f"{value} in row {first[ROW]}" if ROW in first else value
        return None


@dataclass(frozen=True)
class NumberText:
    """What one pass finds in a text column. `misfits` counts values by decimal mark."""

    cells: Cells
    text: nw.Expr
    misfits: dict[str, int]
    rows: int
    filled: int
    marked: int
    zero_padded: int
    percentages: int
    zeros: int

    @property
    def mostly_numbers(self) -> bool:
        return min(self.misfits.values()) < self.filled / 2

    def parsed(self, way_out: str = "Correct it.") -> nw.Expr:
        decimal, cells = self._decimal_mark(way_out), self.cells
        if 0 < self.percentages < self.filled - self.zeros:
            is_share, is_zero = self.text.str.ends_with("%"), self.text.str.contains(_ZERO)
            bare = cells.example(~is_share & ~is_zero & ~self.text.is_null())
            raise InputError(
                f"{cells.name} holds {cells.example(is_share)} and {bare}, which may be on "
                "different scales. Write all its numbers with a % or all without."
            )
        bare_text = self.text.str.replace_all("," if decimal == "." else ".", "", literal=True)
        bare_text = bare_text.str.replace_all(",", ".", literal=True)
        return bare_text.str.replace_all("%", "e-2", literal=True).cast(nw.Float64)

    def _decimal_mark(self, way_out: str) -> str:
        cells, text = self.cells, self.text
        marks = [cells.decimal] if cells.decimal else list(_PATTERNS)
        if not (fitting := [mark for mark in marks if not self.misfits[mark]]):
            likeliest = _PATTERNS[min(marks, key=lambda mark: self.misfits[mark])]
            value = cells.example(~text.str.contains(likeliest) & ~text.is_null())
            raise InputError(
                f"{cells.name} holds {value}, which is not a number like the others. {way_out}"
            )
        # Both fit where every mark is followed by three digits.
        if fitting[1:] and self.marked and cells.either_mark:
            raise InputError(
                f"{cells.name} holds {cells.example(text.str.contains('[.,]'))}, whose mark could "
                'be for decimals or thousands. Set data.decimal to "," or ".".'
            )
        return fitting[0]


def survey(cells: Cells, unknown: Sequence[str] = ()) -> NumberText:
    lower = nw.col(cells.column).cast(nw.String).str.strip_chars().str.to_lowercase()
    blank = lower.is_in([*_BLANKS, *(value.lower() for value in unknown)])
    text = nw.when(~blank).then(lower.str.replace_all(_PADDING, "").str.replace_all("−", "-"))
    cell = nw.col("text")
    patterns = {"marked": "[.,]", "percentages": "%$", "zeros": _ZERO, "zero_padded": "^0[0-9]+$"}
    patterns |= {f"fits{place}": pattern for place, pattern in enumerate(_PATTERNS.values())}
    sums = {
        key: (cell.str.contains(pattern) & ~cell.is_null()).cast(nw.Int32).sum()
        for key, pattern in patterns.items()
    }
    counted = cells.frame.select(text=text).select(rows=nw.len(), filled=cell.count(), **sums)
    found: dict[Any, int] = fetch(counted).fillna(0).iloc[0].astype(int).to_dict()
    misfits = {mark: found["filled"] - found.pop(f"fits{i}") for i, mark in enumerate(_PATTERNS)}
    return NumberText(cells, text, misfits, **found)


def is_number(text: str) -> bool:
    return re.match(_PLAIN, text) is not None


def as_number(cells: Cells, unknown: Sequence[str] = (), *, if_blank: str = "") -> nw.Expr:
    """Values in `unknown`, and marks such as NA, are blank. With `if_blank`, an error."""
    column, dtype = nw.col(cells.column), cells.frame.collect_schema()[cells.column]
    # A bare cast is right in the usual case, and ten times quicker on each pass.
    may_be_plain = dtype == nw.String and cells.decimal != "," and not cells.either_mark
    if may_be_plain and not cells.example(column.is_null() | ~column.str.contains(_PLAIN)):
        column = column.cast(nw.Float64)
    elif dtype.is_numeric() or dtype == nw.Boolean:
        column = plain(cells.frame, cells.column)
    else:
        found = survey(cells, unknown)
        column = found.parsed()
        if if_blank and (blanks := found.rows - found.filled):
            raise InputError(
                f"{cells.name} has no number in {blanks:,} of the rows, such as "
                f"{cells.example(found.text.is_null())}. {if_blank}"
            )
    codes = [float(value) for value in unknown if is_number(value)]
    return nw.when(~column.cast(nw.Float64).is_in(codes)).then(column) if codes else column
