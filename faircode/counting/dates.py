"""Read dates as people export them.

Each becomes a *span*, one of pandas' periods: a day, or a longer time as in `2026-03`. Where a
column could be read in two ways, it is refused.
"""

import re
from calendar import month_abbr
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from faircode.counting.date_formats import COUNTERS, Counter, declared_format
from faircode.errors import InputError, listing
from faircode.spec import Period
from faircode.values import INVISIBLE, spelling

_EITHER_WAY = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})")  # 03/04/2026
_NAMED_MONTH = re.compile(r"(?i)(\d{1,2})[-/. ]*([a-z]{3,9})[-/. ]*(\d{2})")  # 26-Jan-03
_MONTH_AND_NUMBER = re.compile(r"(?i)([a-z]{3,9})-(\d{2})")  # Jan-26
_WEEK = re.compile(r"(?i)(\d{4})-?w(\d{1,2})")
_DAY_NUMBER = re.compile(r"(\d{5})([.,]\d+)?")
# A month's name, or the year in front. pandas would guess at anything else.
_CLEAR_TO_PANDAS = re.compile(r"(?i)[a-z]{3}|^\d{4}([-/q]|\.\d+\.|$)|^\d{8}$")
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


def read_dates(values: Iterable[Any], period: Period) -> list[pd.Period | None]:
    """The span of each of a column's different values, or None for a blank."""
    texts = [_text(value) for value in values]
    filled = [text for text in texts if text.casefold() not in _BLANKS]
    declared = declared_format(period)
    read: Callable[[str], pd.Period]
    if isinstance(declared, Counter):
        read = declared.day
    elif declared:
        read = declared.span
    else:
        _refuse_unclear_years(filled, period)
        read = partial(_span, day_first=_is_day_first(filled, period))
    spans = {text: _checked(read, text, period) for text in filled}
    return [spans.get(text) for text in texts]


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.strftime("%Y-%m-%d")
    return re.sub(f"[{INVISIBLE}]", "", spelling(value))


def _checked(read: Callable[[str], pd.Period], text: str, period: Period) -> pd.Period:
    with suppress(ValueError, OverflowError):
        span = read(text)
        if 1900 <= span.year <= 2200:
            return span
    column = repr(period.column)
    setting = f"{period.setting}format"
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
    if week := _WEEK.fullmatch(text):
        return pd.Period(date.fromisocalendar(int(week[1]), int(week[2]), 1), "W")
    serial = _DAY_NUMBER.fullmatch(text)
    if serial and int(serial[1]) in _EXCEL_DAYS:
        return COUNTERS["excel days"].day(serial[1])
    for pattern, respelt in _RESPELT:
        text = re.sub(pattern, respelt, text)
    if not _CLEAR_TO_PANDAS.search(text):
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
    first_is_day = bool(first.max() > 12)
    second_is_day = bool(second.max() > 12)
    if first_is_day == second_is_day and (first != second).any():
        example = next(parts[0] for parts in dates if int(parts[1]) != int(parts[2]))
        raise InputError(
            f"{period.column!r} holds {example!r}, whose day and month could be either way. Write "
            f"all dates alike, and set {period.setting}day_first to true or false."
        )
    return first_is_day
