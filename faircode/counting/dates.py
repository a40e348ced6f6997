"""Dates as people export them, to periods. A time and its zone never move the written date."""

import re
from calendar import month_abbr
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import compress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.date_formats import COUNTERS, Counter, Pattern, declared_format
from faircode.counting.engines import Frame, fetch, plain
from faircode.counting.numbers import Cells, as_number
from faircode.errors import InputError, listing
from faircode.spec import DURATION, MAX_PERIODS, Period
from faircode.values import BLANK, INVISIBLE, Column, Floats, spelling

_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_LENGTHS = {frequency: length for length, frequency in _FREQUENCIES.items()}
_NAMES = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
_TIME = (
    r"(?i)(?:(?:T|,? +(?:at +)?)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?|(?::[0-9]{2}){3}|T[0-9]{6})"
    r"(?:[.,][0-9]+)?(?: *[ap]\.?m\b\.?)?"
    r"(?: *(?:Z|UTC|GMT|[A-Z]{1,3}T\b))?(?: *[+-][0-9]{2}(?::?[0-9]{2})?)?(?: *\[?\w+/[\w/]+\]?)?"
)
_EITHER_WAY = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})")
_NAMED_MONTH = re.compile(r"(?i)(\d{1,2})[-/. ]*([a-z]{3,9})[-/. ]*(\d{2})")
_MONTH_AND_NUMBER = re.compile(r"(?i)([a-z]{3,9})-(\d{2})")
# Where _TIME would not find the date's end: in 20261031235959, and in SAS's 31OCT26:23:59:59.
_DATE_WIDTHS = {"^(?:19|20)[0-9]{12}$": 8, "^[0-9]{2}[A-Za-z]{3}[0-9]{2}:": 7}
_FIRST_ROWS = 1_000
# A placeholder lies so many days from the other dates, and so many of their usual steps.
_FAR_DAYS, _FAR_STEPS = 5 * 365, 20
_BLANKS = ("", "na", "n/a", "nan", "nat", "null", "none", "?", "-", ".")
# From 1982 on. Smaller numbers are as likely to be today's dates as SAS, Stata or R count them.
_EXCEL_DAYS = range(30_000, 80_000)
# Spellings that pandas does not know, as those that it does.
_RESPELT = (
    (r"^(\d{4})(0[1-9]|1[0-2])$", r"\1-\2"),
    (r"^(\d{4})[年년] ?(\d{1,2})[月월] ?(\d{1,2})[日일]$", r"\1-\2-\3"),
    (r"^(\d{4})[年년] ?(\d{1,2})[月월]$", r"\1-\2"),
    (r"(?i)^(\d{4})(?:/|-?m)(\d{1,2})$", r"\1-\2"),
    (r"^(\d{1,2})[./-](\d{4})$", r"\2-\1"),
    (r"(?i)^q([1-4])\W*(\d{4})$", r"\2Q\1"),
    (r"(?i)^(\d{4})\W*q([1-4])$", r"\1Q\2"),
    (r"(?i)^([a-z]{3,9})[-']([0-6]\d)$", r"\1 20\2"),
    (r"(?i)^([a-z]{3,9})[-'](\d{2})$", r"\1 19\2"),
)


@dataclass(frozen=True)
class Calendar(Column):
    """Its names are every period from the first to the last. `pending` ones await their labels.

    `latest` is the last with more than a few stray rows.
    """

    by: str
    starts: tuple[str, ...]
    pending: int
    latest: int


def day_key(frame: Frame, period: Period) -> nw.Expr:
    """The dates without their time of day, which leaves few values to count by."""
    column, declared = "period", declared_format(period)
    dtype, values = frame.collect_schema()[column], nw.col(column)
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
        has_time = numbers.is_between(19e12, 21e12)
        return nw.when(has_time).then((numbers / 1e6).floor()).otherwise(numbers)
    return _without_time(frame, _as_text(values))


def _without_time(frame: Frame, text: nw.Expr) -> nw.Expr:
    dates = text.str.replace_all(_TIME, "")
    # To test every row for these rare forms would double the time of a pass.
    first = fetch(frame.select(text=text).drop_nulls().head(_FIRST_ROWS))["text"].astype("str")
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


def encode_periods(values: "pd.Series[Any]", rows: Floats, period: Period) -> Calendar:
    codes, uniques = pd.factorize(values)
    spans = _parsed([_text(value) for value in uniques], period)
    if not any(spans):
        raise InputError(f"The dates in {period.column!r} are all blank. Name another column.")
    lengths = list(_FREQUENCIES)
    sizes = np.bincount(codes + 1, rows, len(spans) + 1)[1:]
    starts, ends = _limits(spans)
    longest = spans[(ends - starts).argmax()]
    assert longest
    unit, usual = (
        _LENGTHS[span.freqstr[0]] for span in (longest, spans[sizes.argmax()] or longest)
    )
    default = max(usual, "month", key=lengths.index)
    by: str = period.by or default
    if lengths.index(by) < lengths.index(unit):
        raise InputError(
            f"{period.column!r} holds {str(longest)!r}, which does not tell the {by}. Correct "
            f"it, or set {period.setting}by to {unit}."
        )
    # A week belongs to the month of its middle, as in ISO's rule for years.
    own = (starts + (ends - starts) / 2).to_period(_FREQUENCIES[by])
    is_stray = _is_far_off(own, sizes)
    own, sizes = pd.PeriodIndex(own.where(~is_stray)), sizes * ~is_stray
    if (count := (own.max() - own.min()).n + 1) > MAX_PERIODS:
        raise InputError(
            f"The dates in {period.column!r} run from {own.min()} to {own.max()}, which makes "
            f"{count:,} periods; the limit is {MAX_PERIODS:,}. Correct any stray date, or choose a "
            f"longer {period.setting}by."
        )
    axis = pd.period_range(own.min(), own.max())
    names = axis.strftime("%Y-Q%q") if by == "quarter" else axis.start_time.strftime(_NAMES[by])
    places = np.append(axis.get_indexer(own), BLANK)
    # A mistyped year must not make every label due.
    volume = np.bincount(places[:-1] + 1, sizes, len(axis) + 1)[1:]
    latest = (
        int(np.flatnonzero(volume >= np.median(volume[volume > 0]) / 20)[-1]) if volume.any() else 0
    )
    as_of = pd.Timestamp(
        period.as_of or ends[~is_stray & (places[:-1] <= latest)].max()
    ).normalize()
    return Calendar(
        places[codes].astype(np.int64),
        tuple(names),
        by,
        tuple(axis.start_time.strftime("%Y-%m-%d")),
        _pending(axis, period, as_of),
        latest,
    )


def _is_far_off(periods: pd.PeriodIndex, sizes: NDArray[Any]) -> NDArray[np.bool_]:
    """Placeholders such as 2099-12-31 and 1970-01-01, and mistyped years, are no dates."""
    volumes = pd.Series(sizes).groupby(periods.start_time).sum()
    steps = volumes.index.to_series().diff().dt.days
    is_break = steps > max(_FAR_DAYS, _FAR_STEPS * steps.median())
    stretches = volumes.groupby(is_break.cumsum())
    rows, length = stretches.transform("sum"), stretches.transform("size")
    is_minor = (rows < volumes.sum() / 4) & (rows < rows.max())
    is_stray = is_minor & ((length <= 3) | (rows < volumes.median()))
    return np.asarray(periods.start_time.isin(volumes.index[is_stray]))


def _limits(spans: Sequence[pd.Period | None]) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Where each starts and ends. One at a time, that takes longer than counting the rows."""
    found = np.full((2, len(spans)), np.datetime64("NaT", "us"))
    kinds = np.array([span.freqstr if span else "" for span in spans])
    for kind in set(kinds) - {""}:
        own = pd.PeriodIndex(list(compress(spans, kinds == kind)))
        found[:, kinds == kind] = own.start_time, own.end_time
    return pd.DatetimeIndex(found[0]), pd.DatetimeIndex(found[1])


def label_delay(period: Period) -> pd.DateOffset:
    match = DURATION.fullmatch(period.labels_take or "0 days")
    assert match, "a Period checks it"
    wait: dict[str, Any] = {f"{match[2].lower()}s": int(match[1])}
    return pd.DateOffset(**wait)


def _pending(axis: pd.PeriodIndex, period: Period, as_of: pd.Timestamp) -> int:
    delay = label_delay(period)
    if as_of + delay == as_of:
        return 0
    return int((axis.end_time.normalize() + delay > as_of).sum())


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.strftime("%Y-%m-%d")
    return re.sub(f"[{INVISIBLE}]", "", spelling(value))


def _parsed(texts: Sequence[str], period: Period) -> list[pd.Period | None]:
    declared = declared_format(period)
    filled = [text for text in texts if text.casefold() not in _BLANKS]
    if isinstance(declared, Counter):
        spans = {text: _checked(declared.day, text, period) for text in filled}
    elif declared:
        spans = {text: _checked(declared.span, text, period) for text in filled}
    else:
        _refuse_unclear_years(filled, period)
        read = partial(_span, day_first=_is_day_first(filled, period))
        spans = {text: _checked(read, text, period) for text in filled}
    return [spans.get(text) for text in texts]


def _checked(read: Callable[[str], pd.Period], text: str, period: Period) -> pd.Period:
    with suppress(ValueError, OverflowError):
        span = read(text)
        if 1900 <= span.year <= 2200:
            return span
    column, setting = repr(period.column), f"{period.setting}format"
    if isinstance(declared_format(period), Counter):
        raise InputError(
            f"As {period.format}, the numbers in {column} are not all dates from 1900 to 2200. "
            f"Correct any stray one, or {setting}."
        )
    if period.format:
        raise InputError(
            f"{column} holds {text[:40]!r}, which does not fit {setting}, {period.format!r}. "
            "Correct one of the two."
        )
    raise InputError(
        f"{column} holds {text[:40]!r}, which is not a date with its year. Write it like "
        f"2026-03-31 or 2026-03, or set {setting} to a pattern such as '%d%m%Y', or to one of "
        f"{listing(COUNTERS)}."
    )


def _span(text: str, day_first: bool) -> pd.Period:
    if parts := _EITHER_WAY.fullmatch(text):
        first, second, year = map(int, parts.groups())
        month, day = (second, first) if day_first else (first, second)
        return pd.Period(date(_full_year(year), month, day), "D")
    if parts := _NAMED_MONTH.fullmatch(text):
        text = f"{parts[1]} {parts[2]} {_full_year(int(parts[3]))}"
    if week := re.fullmatch(r"(?i)(\d{4})-?w(\d{1,2})", text):
        return pd.Period(date.fromisocalendar(int(week[1]), int(week[2]), 1), "W")
    serial = re.fullmatch(r"(\d{5})([.,]\d+)?", text)
    if serial and int(serial[1]) in _EXCEL_DAYS:
        return COUNTERS["excel days"].day(serial[1])
    for pattern, respelt in _RESPELT:
        text = re.sub(pattern, respelt, text)
    if not re.search(r"(?i)[a-z]{3}|^\d{4}([-/q]|\.\d+\.|$)|^\d{8}$", text):
        raise ValueError(text)
    span = pd.Period(text)
    return span if span.freqstr[0] in "WMQY" else span.asfreq("D")


def _full_year(year: int) -> int:
    if year > 99:
        return year
    return year + (2000 if year < 70 else 1900)


def _matching(pattern: re.Pattern[str], texts: Sequence[str]) -> list[re.Match[str]]:
    return [match for match in map(pattern.fullmatch, texts) if match]


def _refuse_unclear_years(texts: Sequence[str], period: Period) -> None:
    """Two digits may be a year or a day, and only the whole column can tell which."""
    setting = f"{period.setting}format"
    months = _matching(_MONTH_AND_NUMBER, texts)
    if months and _may_be_days(months):
        raise InputError(
            f"{period.column!r} holds {months[0][0]!r}, whose number could be a day or a year. "
            f"Write years with four digits, or if it is the year, set {setting} to '%b-%y'."
        )
    numbered = _matching(_EITHER_WAY, texts)
    if any(int(parts[2]) > 12 for parts in numbered):
        numbered = []  # the day stands in the middle
    for dates in (numbered, _matching(_NAMED_MONTH, texts)):
        if dates and not period.day_first and _may_start_with_the_year(dates):
            raise InputError(
                f"{period.column!r} holds {dates[0][0]!r}, whose year could come first or last. "
                f"Write years with four digits, or set {setting}, such as '%y-%m-%d' or "
                "'%d-%b-%y'."
            )


def _may_be_days(months: Sequence[re.Match[str]]) -> bool:
    """For dates like Jan-26. As years, they are those of a recent history with few gaps."""
    numbers = [int(month[2]) for month in months]
    if min(numbers) == 0 or max(numbers) > 31:
        return False
    names = [name.casefold() for name in month_abbr]
    if not all(month[1][:3].casefold() in names for month in months):
        return False  # no date at all, which is said later
    places = {12 * int(month[2]) + names.index(month[1][:3].casefold()) for month in months}
    has_many_gaps = max(places) - min(places) >= 3 * len(places)
    return min(numbers) < 10 or has_many_gaps


def _may_start_with_the_year(dates: Sequence[re.Match[str]]) -> bool:
    """For dates like 26-03-05 and 26-Mar-05. Years differ less than the days of a month do."""
    first = np.array([int(parts[1]) for parts in dates])
    last = np.array([int(parts[3]) for parts in dates])
    if last.max() > 31 or last.min() == 0:
        return False
    are_month_ends = first.min() >= 28 and np.ptp(last) <= 10
    if are_month_ends or first.max() == 1:
        return False
    if first.min() > 12:
        return bool(np.ptp(first) <= max(3, np.ptp(last)))
    return bool(np.ptp(last) > max(12, np.ptp(first)))


def _is_day_first(texts: Sequence[str], period: Period) -> bool:
    """One order holds for the whole column, and only a number above 12 can show it."""
    dates = _matching(_EITHER_WAY, texts)
    if period.day_first is not None or not dates:
        return bool(period.day_first)
    first = np.array([int(parts[1]) for parts in dates])
    second = np.array([int(parts[2]) for parts in dates])
    if (first.max() > 12) == (second.max() > 12) and (first != second).any():
        example = next(parts[0] for parts in dates if int(parts[1]) != int(parts[2]))
        raise InputError(
            f"{period.column!r} holds {example!r}, whose day and month could be either way. Write "
            f"all dates alike, and set {period.setting}day_first to true or false."
        )
    return bool(first.max() > 12)
