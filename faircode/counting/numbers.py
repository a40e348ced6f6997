"""Read numbers as people write them, such as `1.254,50 €` or `(5%)`, on any engine.

A whole column has one convention. `survey` finds out which, and `parse_numbers` gives the query
that parses it. A column that could be read in two ways is refused.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import narwhals as nw
import pandas as pd

from faircode.counting.currencies import CURRENCY, any_of, can_be_the_same, currencies_in
from faircode.counting.engines import Frame, fetch, lazy, plain
from faircode.errors import InputError
from faircode.values import DASHES, INVISIBLE, SPACES

ROW = "row"  # a column that numbers the rows as an editor shows them, where they come from a file
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_FULL_WIDTH = {chr(ord(narrow) + 0xFEE0): narrow for narrow in "0123456789.,-+%()$"}
_ZERO = "^[0.,]+$"
_WHOLE = "^-?[0-9]+$"
_PLAIN = r"^-?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?$"
_PLAIN_OR_THOUSANDS = r"^-?(?:[0-9]{1,3}|[1-9][0-9]{0,2}\.[0-9]{3})$"
_DOT_FOR_EITHER = r"^[^0-9.,]*[1-9][0-9]{0,2}\.[0-9]{3}[^0-9.,%]*$"
_HUNDREDS = "^[^0-9.,]*[1-9][0-9]{2}[^0-9.,%]*$"
_ACCOUNTING_NEGATIVE = r"^\(|[0-9] ?-$"  # (5) and 5-, but not the 5.- of a price tag
_MOST_SHAPES = 50_000


def _pattern(decimal: str, thousands: str) -> str:
    """Matches a number with these marks, once its currency is taken off."""
    point, mark = re.escape(decimal), re.escape(thousands)
    wholes = [
        "[0-9]+",
        f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+",
        "[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+",
        f"[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}",  # India's lakhs and crores
    ]
    size = f"(?:(?:{'|'.join(wholes)})(?:{point}[0-9]*)?|{point}[0-9]+)"
    forms = [f"[+-]? *{size}(?:e[+-]?[0-9]+| ?%)?", f"{size} ?-", rf"\( *{size} ?%? *\)"]
    return f"^(?:{'|'.join(forms)})$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True)
class Cells:
    """A column of a frame, with what is known of how it is written."""

    frame: Frame
    column: str
    name: str  # as messages call it
    decimal: str | None = None  # the decimal mark, where the user named it
    either_mark: bool = False  # nothing in the file's format says whether 1,234 is a thousand

    def example(self, where: nw.Expr) -> str | None:
        """The first value that meets a condition, if there is one."""
        shown = [name for name in (self.column, ROW) if name in self.frame.collect_schema()]
        found = fetch(self.frame.filter(where).select(*shown).head(1)).to_dict("records")
        if not found:
            return None
        [first] = found
        cell = first[self.column]
        value = "a blank" if pd.isna(cell) else repr(str(cell)[:60])
        return f"{value} in row {first[ROW]}" if ROW in first else value

    def all_match(self, pattern: str) -> bool:
        column = nw.col(self.column)
        return self.example(column.is_null() | ~column.str.contains(pattern)) is None


@dataclass(frozen=True)
class NumberText:
    """What one pass finds in a text column.

    `written` is the tidied cell, and `text` the same without its currency, or null for a blank.
    The numbers count cells; `misfits` those that are no number, by decimal mark.
    """

    cells: Cells
    written: nw.Expr
    text: nw.Expr
    currencies: list[str]
    misfits: dict[str, int]
    rows: int
    filled: int
    marked: int  # with a dot or a comma
    dotted: int  # like 1.254
    hundreds: int  # like 987
    marked_money: int
    dotted_money: int
    negatives: int  # as accountants write them
    dashes: int
    zero_padded: int
    percentages: int
    zeros: int

    @property
    def mostly_numbers(self) -> bool:
        return min(self.misfits.values()) < self.filled / 2

    def parsed(self, way_out: str = "Correct it.") -> nw.Expr:
        decimal = self._decimal_mark(way_out)
        self._refuse_two_scales()
        self._refuse_two_currencies()
        self._refuse_unclear_dashes()
        return self._as_float(self.text, decimal)

    def parsed_where_possible(self) -> nw.Expr:
        """Blank where a cell is no number, and never an error."""
        decimal = self._likeliest_mark()
        numbers = nw.when(_matches(self.text, _PATTERNS[decimal])).then(self.text)
        return self._as_float(numbers, decimal)

    def _as_float(self, text: nw.Expr, decimal: str) -> nw.Expr:
        thousands = "," if decimal == "." else "."
        digits = text.str.replace_all(f"[{thousands} '’()]|-$", "")
        digits = digits.str.replace_all(",", ".", literal=True)
        numbers = digits.str.replace_all("%", "e-2", literal=True).cast(nw.Float64)
        if not self.negatives:
            return numbers
        sign = nw.when(_matches(text, _ACCOUNTING_NEGATIVE)).then(nw.lit(-1)).otherwise(nw.lit(1))
        return numbers * sign

    def _likeliest_mark(self) -> str:
        return self.cells.decimal or min(self.misfits, key=lambda mark: self.misfits[mark])

    def _decimal_mark(self, way_out: str) -> str:
        cells, text = self.cells, self.text
        mark = self._likeliest_mark()
        if self.misfits[mark]:
            value = cells.example(~_matches(text, _PATTERNS[mark]) & ~text.is_null())
            raise InputError(
                f"{cells.name} holds {value}, which is not a number like the others. {way_out}"
            )
        if not cells.decimal and mark == "." and self._may_have_decimal_commas():
            value = cells.example(_matches(text, _DOT_FOR_EITHER if self.dotted else ","))
            raise InputError(
                f"{cells.name} holds {value}, whose mark could be for decimals or thousands. For "
                'a file, set data.decimal to "," or "."; in Python, give the column as numbers.'
            )
        return mark

    def _may_have_decimal_commas(self) -> bool:
        """For a column that can be read with decimal points."""
        if 0 < self.dotted_money == self.marked_money:  # money seldom has three decimals
            return True
        # Both marks fit only where each is followed by three digits.
        if self.misfits[","] or not self.marked:
            return False
        has_both_marks = 0 < self.dotted < self.marked
        crosses_a_thousand = self.dotted > 0 and self.hundreds > 0
        return self.cells.either_mark or has_both_marks or crosses_a_thousand

    def _refuse_two_scales(self) -> None:
        if 0 < self.percentages < self.filled - self.zeros:
            cells, text = self.cells, self.text
            is_share = _matches(text, "%")
            bare = cells.example(~is_share & ~_matches(text, _ZERO) & ~text.is_null())
            raise InputError(
                f"{cells.name} holds {cells.example(is_share)} and {bare}, which may be on "
                "different scales. Write all its numbers with a % or all without."
            )

    def _refuse_two_currencies(self) -> None:
        for pair in combinations(self.currencies, 2):
            if not can_be_the_same(*pair):
                one, other = (self.cells.example(_matches(self.written, any_of([c]))) for c in pair)
                raise InputError(
                    f"{self.cells.name} holds {one} and {other}, which are in different "
                    "currencies. Convert them to one."
                )

    def _refuse_unclear_dashes(self) -> None:
        """Accountants write a dash for zero, and others for a blank."""
        # Labels are only ever read as numbers in a regression, where they are amounts.
        lacks_its_zeros = self.cells.column == "label" and not self.zeros
        if self.dashes and (self.currencies or self.negatives or lacks_its_zeros):
            raise InputError(
                f"{self.cells.name} holds {self.cells.example(self.written == '-')}, which may "
                "mean zero or blank. Write 0 or leave the cell empty; for blank, a config can "
                'also list "-" under the column\'s `unknown`.'
            )


def _matches(text: nw.Expr, pattern: str) -> nw.Expr:
    return text.str.contains(pattern) & ~text.is_null()


def _shapes(frame: Frame, text: nw.Expr) -> Frame:
    """Each `shape` of a cell, with its `rows`. $1,254.70 has the shape $1,111.10.

    Every pattern here says the same of a cell and its shape, and numbers have only a few shapes.
    """
    shape = text.str.replace_all("[1-9][0-9]{3,}", "1111").str.replace_all("[2-9]", "1")
    shapes = frame.select(shape=shape).group_by("shape").agg(rows=nw.len())
    held = fetch(shapes.head(_MOST_SHAPES))
    return lazy(held.astype({"shape": "str"})) if len(held) < _MOST_SHAPES else shapes


def _counted(shapes: Frame, conditions: Mapping[str, nw.Expr]) -> dict[str, int]:
    rows = nw.col("rows")
    sums = {name: (holds.cast(nw.Int64) * rows).sum() for name, holds in conditions.items()}
    found = fetch(shapes.select(rows.sum(), **sums)).fillna(0).iloc[0]
    return {str(name): int(count) for name, count in found.items()}


def _tidied(text: nw.Expr, *, is_unusual: bool) -> nw.Expr:
    """In lower case, with plain digits, spaces and minus signs."""
    if is_unusual:  # few columns are, and each pass would repeat these steps
        text = text.str.replace_all(f"[{INVISIBLE}]", "")
        text = text.str.replace_all(f"[{SPACES}]+", " ").str.replace_all(f"[{DASHES}]", "-")
    return text.str.strip_chars().str.to_lowercase()


def _without_currency(written: nw.Expr, currency: str) -> nw.Expr:
    """Null for a blank."""
    bare = written
    if currency:
        # A dash that stands beside a currency means zero.
        bare = written.str.replace_all(currency, "").str.strip_chars().str.replace_all("^-$", "0")
    return nw.when(~written.is_in(BLANKS)).then(bare)


def survey(cells: Cells, unknown: Sequence[str] = ()) -> NumberText:
    """Find out how a text column writes its numbers. Values in `unknown` count as blank."""
    given = nw.col(cells.column).cast(nw.String)
    if unknown:
        listed = [value.lower() for value in unknown]
        given = nw.when(~given.str.strip_chars().str.to_lowercase().is_in(listed)).then(given)
    shapes = _shapes(cells.frame, given)
    shape = nw.col("shape")
    odd = {"wide": f"[{''.join(_FULL_WIDTH)}]", "unusual": "[^ -~€£¥₹]"}
    odd_cells = _counted(shapes, {name: _matches(shape, pattern) for name, pattern in odd.items()})
    if odd_cells["wide"]:
        for wide, narrow in _FULL_WIDTH.items():
            given = given.str.replace_all(wide, narrow, literal=True)
        shapes = _shapes(cells.frame, given)
    is_unusual = odd_cells["unusual"] > 0
    shapes = shapes.with_columns(shape=_tidied(shape, is_unusual=is_unusual))

    found = _count_kinds(shapes)
    misfits = {
        ".": found["filled"] - found.pop("fits_point"),
        ",": found["filled"] - found.pop("fits_comma"),
    }
    of_money = shapes.filter(_matches(shape, CURRENCY)).select("shape").head(_MOST_SHAPES)
    currencies = currencies_in(fetch(of_money)["shape"])
    written = _tidied(given, is_unusual=is_unusual)
    text = _without_currency(written, any_of(currencies))
    return NumberText(cells, written, text, currencies, misfits, **found)


def _count_kinds(shapes: Frame) -> dict[str, int]:
    """How many cells are of each kind that `NumberText` tells apart."""
    shape, bare = nw.col("shape"), nw.col("bare")
    shapes = shapes.with_columns(bare=_without_currency(shape, CURRENCY))
    is_money = _matches(shape, CURRENCY)
    patterns = {
        "marked": "[.,]",
        "dotted": _DOT_FOR_EITHER,
        "hundreds": _HUNDREDS,
        "negatives": _ACCOUNTING_NEGATIVE,
        "percentages": "%",
        "zeros": _ZERO,
        "zero_padded": "^0[0-9]+$",
        "fits_point": _PATTERNS["."],
        "fits_comma": _PATTERNS[","],
    }
    conditions = {name: _matches(bare, pattern) for name, pattern in patterns.items()}
    conditions |= {
        "filled": ~bare.is_null(),
        "marked_money": is_money & conditions["marked"],
        "dotted_money": is_money & conditions["dotted"],
        "dashes": _matches(shape, "^-$"),
    }
    return _counted(shapes, conditions)


def is_number(text: str) -> bool:
    return re.match(_PLAIN, text) is not None


def _is_plain(cells: Cells) -> bool:
    """Whether a bare cast is right, as it usually is. It is ten times quicker on each pass.

    Each question ends at the first cell that says no, so only one of them reads every row.
    """
    if cells.all_match(_WHOLE):
        return True
    if cells.decimal == "," or cells.either_mark:
        return False
    return cells.all_match(_PLAIN) and not cells.all_match(_PLAIN_OR_THOUSANDS)


def parse_numbers(cells: Cells, unknown: Sequence[str] = (), *, if_blank: str = "") -> nw.Expr:
    """The column as numbers. Values in `unknown`, and marks such as NA, are blank.

    With `if_blank`, a blank among texts is an error, whose message ends in that way out. NaN and
    infinity stay, for `as_number` to blank once the column is counted.
    """
    dtype = cells.frame.collect_schema()[cells.column]
    column = nw.col(cells.column)
    if dtype == nw.String and _is_plain(cells):
        column = column.cast(nw.Float64)
    elif not (dtype.is_numeric() or dtype == nw.Boolean):
        found = survey(cells, unknown)
        column = found.parsed()
        blanks = found.rows - found.filled
        if if_blank and blanks:
            raise InputError(
                f"{cells.name} has no number in {blanks:,} of the rows, such as "
                f"{cells.example(found.text.is_null())}. {if_blank}"
            )
    return _without_codes(column, unknown)


def as_number(cells: Cells, unknown: Sequence[str] = ()) -> nw.Expr:
    """As `parse_numbers`, and a stored NaN or infinity is blank too."""
    if cells.frame.collect_schema()[cells.column].is_float():
        return _without_codes(plain(cells.frame, cells.column), unknown)
    return parse_numbers(cells, unknown)


def _without_codes(numbers: nw.Expr, unknown: Sequence[str]) -> nw.Expr:
    codes = [float(value) for value in unknown if is_number(value)]
    if not codes:
        return numbers
    return nw.when(~numbers.cast(nw.Float64).is_in(codes)).then(numbers)


def numbers_among(cells: Cells) -> nw.Expr:
    """The cells that are numbers, and blank for any other. For rows that may not be audited."""
    if cells.frame.collect_schema()[cells.column].is_numeric():
        return plain(cells.frame, cells.column).cast(nw.Float64)
    return survey(cells).parsed_where_possible()
