"""A query that takes the time of day off a column of dates, on any engine.

That leaves few different values to count by. A time and its zone never move the written date.
"""

import narwhals as nw

from faircode.counting.date_formats import Counter, Pattern, declared_format
from faircode.counting.engines import Frame, first_values, plain
from faircode.counting.numbers import Cells, as_number
from faircode.errors import InputError
from faircode.spec import Period

_TIME = (
    r"(?i)(?:(?:T|,? +(?:at +)?)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?|(?::[0-9]{2}){3}|T[0-9]{6})"
    r"(?:[.,][0-9]+)?"  # a fraction of a second
    r"(?: *[ap]\.?m\b\.?)?"  # a.m. or p.m.
    r"(?: *(?:Z|UTC|GMT|[A-Z]{1,3}T\b))?"  # a zone such as CET
    r"(?: *[+-][0-9]{2}(?::?[0-9]{2})?)?"  # an offset such as +01:00
    r"(?: *\[?\w+/[\w/]+\]?)?"  # a zone such as Europe/Paris
)
# Where _TIME would not find the date's end: in 20261031235959, and in SAS's 31OCT26:23:59:59.
_DATE_WIDTHS = {"^(?:19|20)[0-9]{12}$": 8, "^[0-9]{2}[A-Za-z]{3}[0-9]{2}:": 7}
_FIRST_ROWS = 1_000


def day_key(frame: Frame, period: Period) -> nw.Expr:
    """The frame's column `period`, with the same value for all times of one day."""
    column = "period"
    values = nw.col(column)
    dtype = frame.collect_schema()[column]
    declared = declared_format(period)
    if declared and dtype in (nw.Date, nw.Datetime):
        raise InputError(
            f"{period.column!r} already holds dates, not text or numbers. Leave out "
            f"{period.setting}format."
        )
    if dtype == nw.Datetime:
        return values.dt.truncate("1d") if frame.implementation.is_pandas() else values.dt.date()
    if dtype == nw.Date:
        return values
    if isinstance(declared, Counter):
        numbers = as_number(Cells(frame, column, repr(period.column))).cast(nw.Float64)
        return (numbers / float(declared.steps_a_day)).floor()
    if declared:
        return _date_by_pattern(frame, column, declared)
    if dtype in (nw.Int16, nw.Int32):
        return values
    if dtype.is_numeric():
        numbers = plain(frame, column).cast(nw.Float64)
        has_time = numbers.is_between(19e12, 21e12)  # as in 20261031235959
        return nw.when(has_time).then((numbers / 1e6).floor()).otherwise(numbers)
    return _without_time(frame, _as_text(values))


def _without_time(frame: Frame, text: nw.Expr) -> nw.Expr:
    dates = text.str.replace_all(_TIME, "")
    # To test every row for these rare forms would double the time of a pass.
    sample = frame.select(text=text).drop_nulls().head(_FIRST_ROWS)
    first = first_values(sample, _FIRST_ROWS)["text"].astype("str")
    for pattern, width in _DATE_WIDTHS.items():
        if first.str.contains(pattern).any():
            fits = text.str.contains(pattern) & ~text.is_null()
            return nw.when(fits).then(text.str.slice(0, width)).otherwise(dates)
    return dates


def _as_text(values: nw.Expr) -> nw.Expr:
    return nw.when(~values.is_null()).then(values.cast(nw.String))


def _date_by_pattern(frame: Frame, column: str, pattern: Pattern) -> nw.Expr:
    values = plain(frame, column)
    text = _as_text(values)
    if frame.collect_schema()[column].is_float() and pattern.widths:
        text = nw.when(~values.is_null()).then(values.fill_null(0).cast(nw.Int64).cast(nw.String))
    if not pattern.widths:
        return text if pattern.of_date == pattern.whole else _without_time(frame, text)
    # Saved as a number, a date loses its leading zero; with a blank beside it, it gains ".0".
    whole, of_date = pattern.widths
    fits = text.str.contains(rf"^[0-9]{{{whole - 1},{whole}}}(?:\.0)?$") & ~text.is_null()
    padded = text.str.replace_all(r"\.0$", "").str.zfill(whole)
    return nw.when(fits).then(padded.str.slice(0, of_date)).otherwise(text)
