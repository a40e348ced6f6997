"""Dates as people export them, to periods. A time and its zone never move the written date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import compress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, plain
from faircode.errors import InputError
from faircode.spec import DURATION, MAX_PERIODS, Period
from faircode.values import BLANK, Column, Floats, spelling

_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_LENGTHS = {frequency: length for length, frequency in _FREQUENCIES.items()}
_NAMES = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
_TIME = (
    r"(?i)(?:T|,? +(?:at +)?)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: *[ap]\.?m\b\.?)?"
    r"(?: *(?:Z|UTC|GMT|[A-Z]{1,3}T\b))?(?: *[+-][0-9]{2}(?::?[0-9]{2})?)?(?: *\[?\w+/[\w/]+\]?)?"
)
_EITHER_WAY = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d{2})")
_BLANKS = ("", "na", "n/a", "nan", "nat", "null", "none", "?", "-", ".")
_EXCEL_DAYS, _EXCEL_ZERO = range(20_000, 80_000), date(1899, 12, 30)
# Spellings that pandas does not know, as those that it does.
_RESPELT = (
    (r"^(\d{4})(0[1-9]|1[0-2])$", r"\1-\2"),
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
    column = "period"
    dtype, values = frame.collect_schema()[column], nw.col(column)
    if dtype == nw.Datetime:
        return values.dt.truncate("1d") if frame.implementation.is_pandas() else values.dt.date()
    if dtype == nw.Date or dtype.is_integer():
        return values
    if dtype.is_numeric():
        return plain(frame, column)
    return nw.when(~values.is_null()).then(values.cast(nw.String).str.replace_all(_TIME, ""))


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
    as_of = pd.Timestamp(period.as_of or ends[places[:-1] <= latest].max()).normalize()
    return Calendar(
        places[codes].astype(np.int64),
        tuple(names),
        by,
        tuple(axis.start_time.strftime("%Y-%m-%d")),
        _pending(axis, period, as_of),
        latest,
    )


def _limits(spans: Sequence[pd.Period | None]) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Where each starts and ends. One at a time, that takes longer than counting the rows."""
    found = np.full((2, len(spans)), np.datetime64("NaT", "us"))
    kinds = np.array([span.freqstr if span else "" for span in spans])
    for kind in set(kinds) - {""}:
        own = pd.PeriodIndex(list(compress(spans, kinds == kind)))
        found[:, kinds == kind] = own.start_time, own.end_time
    return pd.DatetimeIndex(found[0]), pd.DatetimeIndex(found[1])


def _pending(axis: pd.PeriodIndex, period: Period, as_of: pd.Timestamp) -> int:
    if not (match := DURATION.fullmatch(period.labels_take or "")) or not int(match[1]):
        return 0
    wait: dict[str, Any] = {f"{match[2].lower()}s": int(match[1])}
    return int((axis.end_time.normalize() + pd.DateOffset(**wait) > as_of).sum())


def _text(value: Any) -> str:
    return value.strftime("%Y-%m-%d") if isinstance(value, date) else spelling(value)


def _parsed(texts: Sequence[str], period: Period) -> list[pd.Period | None]:
    day_first = _is_day_first([m for text in texts if (m := _EITHER_WAY.fullmatch(text))], period)

    def parsed(text: str) -> pd.Period | None:
        if text.casefold() in _BLANKS:
            return None
        try:
            if 1900 <= (span := _span(text, day_first)).year <= 2200:
                return span
        except (ValueError, OverflowError):
            pass
        raise InputError(
            f"{period.column!r} holds {text[:40]!r}, which is not a date with its year. Write it "
            "like 2026-03-31, or 2026-03."
        )

    return list(map(parsed, texts))


def _span(text: str, day_first: bool) -> pd.Period:
    if parts := _EITHER_WAY.fullmatch(text):
        first, second, year = map(int, parts.groups())
        year += 0 if year > 99 else 2000 if year < 70 else 1900
        return pd.Period(date(year, *((second, first) if day_first else (first, second))), "D")
    if week := re.fullmatch(r"(?i)(\d{4})-?w(\d{1,2})", text):
        return pd.Period(date.fromisocalendar(int(week[1]), int(week[2]), 1), "W")
    if (serial := re.fullmatch(r"(\d{5})([.,]\d+)?", text)) and int(serial[1]) in _EXCEL_DAYS:
        return pd.Period(_EXCEL_ZERO + timedelta(int(serial[1])), "D")
    for pattern, respelt in _RESPELT:
        text = re.sub(pattern, respelt, text)
    if not re.search(r"(?i)[a-z]{3}|^\d{4}([-/q]|\.\d+\.|$)|^\d{8}$", text):
        raise ValueError(text)
    span = pd.Period(text)
    return span if span.freqstr[0] in "MQY" else span.asfreq("D")


def _is_day_first(dates: Sequence[re.Match[str]], period: Period) -> bool:
    """One order holds for the whole column, and only a number above 12 can show it."""
    if period.day_first is not None or not dates:
        return bool(period.day_first)
    first, second, last = np.array([[int(part) for part in date.groups()] for date in dates]).T
    if (
        last.max() <= 31
        and second.max() <= 12
        and np.ptp(first) <= max(3, np.ptp(last))
        and first.min() > 12
    ):
        raise InputError(
            f"{period.column!r} holds {dates[0][0]!r}, whose year could come first or last. Write "
            f"years with four digits, or set {period.setting}day_first if it comes last."
        )
    if (first.max() > 12) == (second.max() > 12) and (first != second).any():
        example = next(date[0] for date in dates if int(date[1]) != int(date[2]))
        raise InputError(
            f"{period.column!r} holds {example!r}, whose day and month could be either way. Write "
            f"all dates alike, and set {period.setting}day_first to true or false."
        )
    return bool(first.max() > 12)
