"""Text to numbers, as people write them, on any engine. A column has one convention or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals as nw

from faircode.counting.queries import fetch
from faircode.errors import InputError
from pipeline.sources.table import Table

LEAVE_OUT = "Fill them in, or list the values of the rows to audit in data.keep."
_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_ZERO = "^[0.,]+$"
_PADDING = "[ \u00a0\u202f'’$€£]"


def _pattern(decimal: str, thousands: str) -> str:
    point, mark = re.escape(decimal), re.escape(thousands)
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:e[+-]?[0-9]+|%)?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class NumberText:
    """What one pass finds in a text column. `misfits` counts values by decimal mark."""

    table: Table
    name: str
    text: nw.Expr
    filled: int
    blank: int
    misfits: dict[str, int]
    marked: int
    zero_padded: int
    percentages: int
    zeros: int

    @property
    def mostly_numbers(self) -> bool:
        return min(self.misfits.values()) < self.filled / 2

    def parsed(self, way_out: str = "Correct it.") -> nw.Expr:
        decimal = self.decimal_mark(way_out)
        if 0 < self.percentages < self.filled - self.zeros:
            is_share, is_zero = self.text.str.ends_with("%"), self.text.str.contains(_ZERO)
            a, b = (
                self.table.example(self.name, is_share),
                self.table.example(self.name, ~is_share & ~is_zero),
            )
            raise InputError(
                f"Column {self.name!r} of {self.table.name} holds {a} and {b}, which may be on "
                "different scales. Write all its numbers with a % or all without."
            )
        plain = self.text.str.replace_all("," if decimal == "." else ".", "", literal=True)
        plain = plain.str.replace_all(",", ".", literal=True)
        return plain.str.replace_all("%", "e-2", literal=True).cast(nw.Float64)

    def decimal_mark(self, way_out: str = "Correct it.") -> str:
        table = self.table
        marks = (
            [table.storage.decimal] if table.storage.decimal else sorted(_PATTERNS, reverse=True)
        )
        fitting = [mark for mark in marks if not self.misfits[mark]]
        if not fitting:
            likeliest = min(marks, key=lambda mark: self.misfits[mark])
            value = table.example(
                self.name, ~self.text.str.contains(_PATTERNS[likeliest]) & ~self.text.is_null()
            )
            raise InputError(
                f"Column {self.name!r} of {table.name} holds {value}, which is not a number like "
                f"the others. {way_out}"
            )
        # Both fit where every mark is followed by three digits. Only commas between cells decide.
        if fitting[1:] and self.marked and table.storage.separator not in (",", None):
            value = table.example(self.name, self.text.str.contains("[.,]"))
            raise InputError(
                f"Column {self.name!r} of {table.name} holds {value}, whose mark could be for "
                'decimals or thousands. Set data.decimal to "," or ".".'
            )
        return fitting[0]


def survey(table: Table, name: str, unknown: Sequence[str] = ()) -> NumberText:
    lower = nw.col(table.column(name)).cast(nw.String).str.strip_chars().str.to_lowercase()
    blank = lower.is_in([*_BLANKS, *(value.lower() for value in unknown)])
    text = nw.when(~blank).then(lower.str.replace_all(_PADDING, "").str.replace_all("−", "-"))
    cell = nw.col("text")
    tests = {
        **{f"fits{i}": cell.str.contains(pattern) for i, pattern in enumerate(_PATTERNS.values())},
        "marked": cell.str.contains("[.,]"),
        "percentages": cell.str.ends_with("%"),
        "zeros": cell.str.contains(_ZERO),
        "padded": cell.str.contains("^0[0-9]+$"),
    }
    texts = table.frame.select(text=text)
    sums = {key: (test & ~cell.is_null()).cast(nw.Int32).sum() for key, test in tests.items()}
    found = (
        fetch(texts.select(rows=nw.len(), filled=cell.count(), **sums))
        .fillna(0)
        .iloc[0]
        .astype(int)
    )
    return NumberText(
        table,
        name,
        text,
        filled=found["filled"],
        blank=found["rows"] - found["filled"],
        misfits={mark: found["filled"] - found[f"fits{i}"] for i, mark in enumerate(_PATTERNS)},
        marked=found["marked"],
        zero_padded=found["padded"],
        percentages=found["percentages"],
        zeros=found["zeros"],
    )


def _is_plain(table: Table, column: nw.Expr) -> bool:
    """Whether a bare cast is right. That is the usual case, and ten times quicker on each pass."""
    if table.storage.decimal == "," or table.storage.separator not in (",", None):
        return False
    odd = column.is_null() | ~column.str.contains(r"^-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?$")
    return not replace(table, frame=table.frame.filter(odd)).row_count(most=1)


def as_number(
    table: Table, name: str, unknown: Sequence[str] = (), *, required: bool = False
) -> nw.Expr:
    """The column as numbers, where the values in `unknown` and marks such as NA are blank."""
    column, dtype = nw.col(table.column(name)), table.dtype(name)
    if dtype == nw.String and _is_plain(table, column):
        column = column.cast(nw.Float64)
    elif not (dtype.is_numeric() or dtype == nw.Boolean):
        found = survey(table, name, unknown)
        column = found.parsed()
        if required and found.blank:
            raise InputError(
                f"Column {name!r} of {table.name} has no number in {found.blank:,} of the rows, "
                f"such as {table.example(name, found.text.is_null())}. {LEAVE_OUT}"
            )
    codes = [float(value) for value in unknown if re.fullmatch(r"-?\d+(\.\d+)?", value)]
    return nw.when(~column.cast(nw.Float64).is_in(codes)).then(column) if codes else column
