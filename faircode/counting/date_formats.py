"""The `format` setting: how dates are written, where they do not show it themselves.

It is one of Python's strptime patterns, or the name of a way to count days or seconds.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pandas as pd

from faircode.errors import InputError, listing
from faircode.spec import Period

_SECONDS_A_DAY = 86_400
_DIGITS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%j": 3, "%H": 2, "%M": 2, "%S": 2}
_TIME_AT_THE_END = re.compile("(?:%[HIMSfpzZ][^%]*)+$")
_SAMPLE = datetime(2026, 3, 31, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Counter:
    """Dates as numbers, which count from `zero`."""

    zero: date
    steps_a_day: int = 1

    def day(self, days: str) -> pd.Period:
        return pd.Period(self.zero + timedelta(int(days)), "D")


_UNIX, _SAS = date(1970, 1, 1), date(1960, 1, 1)
COUNTERS = {
    "epoch seconds": Counter(_UNIX, _SECONDS_A_DAY),
    "epoch milliseconds": Counter(_UNIX, _SECONDS_A_DAY * 10**3),
    "epoch microseconds": Counter(_UNIX, _SECONDS_A_DAY * 10**6),
    "epoch nanoseconds": Counter(_UNIX, _SECONDS_A_DAY * 10**9),
    "epoch days": Counter(_UNIX),
    "excel days": Counter(date(1899, 12, 30)),
    "sas days": Counter(_SAS),
    "sas seconds": Counter(_SAS, _SECONDS_A_DAY),
}


@dataclass(frozen=True)
class Pattern:
    """Dates as text. `of_date` is the pattern without a time of day at its end."""

    whole: str
    of_date: str

    @property
    def widths(self) -> tuple[int, int] | None:
        """How many digits the whole has, and its date; None unless it is all digits."""
        parts = re.findall("%?.", self.whole)
        if not set(parts) <= _DIGITS.keys():
            return None
        digits = [_DIGITS[part] for part in parts]
        return sum(digits), sum(digits[: self.of_date.count("%")])

    def span(self, text: str) -> pd.Period:
        """The day or longer time that a text stands for, with or without its time of day."""
        try:
            return _span(text, self.of_date)
        except ValueError:
            return _span(text, self.whole)


def _span(text: str, pattern: str) -> pd.Period:
    if re.search("%[dj]|%[VWU].*%[uwaA]|%[uwaA].*%[VWU]", pattern):
        return pd.Period(datetime.strptime(text, pattern).date(), "D")
    if re.search("%[VWU]", pattern):  # Python reads a week only with one of its days
        return pd.Period(datetime.strptime(f"{text} 1", f"{pattern} %u").date(), "W")
    unit = "M" if re.search("%[mbB]", pattern) else "Y"
    return pd.Period(datetime.strptime(text, pattern).date(), unit)


def declared_format(period: Period) -> Counter | Pattern | None:
    """What the setting says, once it is checked."""
    written = period.format
    if written is None:
        return None
    setting = f"{period.setting}format"
    if period.day_first is not None:
        raise InputError(f"{setting} already says where the day stands. Leave out day_first.")
    name = "epoch seconds" if written == "%s" else " ".join(re.split(r"[\s_]+", str(written)))
    if name.lower() in COUNTERS:
        return COUNTERS[name.lower()]
    whole = str(written).replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    if not _can_be_read(whole):
        raise InputError(
            f"{setting} is {written!r}. Give a pattern with a year in it, such as '%d/%m/%Y' or "
            f"'%b-%y', or one of {listing(COUNTERS)}."
        )
    time = _TIME_AT_THE_END.search(whole)
    if time is None:
        return Pattern(whole, whole)
    return Pattern(whole, whole[: time.start()].rstrip(" ,T:"))


def _can_be_read(pattern: str) -> bool:
    """Whether a date that is written by the pattern comes back."""
    try:
        span = _span(_SAMPLE.strftime(pattern), pattern)
    except (ValueError, re.error):
        return False
    return span.start_time.date() <= _SAMPLE.date() <= span.end_time.date()
