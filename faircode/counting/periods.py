"""Sort dates into the periods that are monitored, such as weeks or months.

A *span* is what one written date stands for: a day, or a longer time as in `2026-03`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.dates import read_dates
from faircode.errors import InputError
from faircode.spec import DURATION, MAX_PERIODS, Period
from faircode.values import BLANK, Codes, Column, Floats

_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_LENGTHS = {frequency: length for length, frequency in _FREQUENCIES.items()}
_NAMES = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
# A placeholder lies so many days from the other dates, and so many of their usual steps.
_FAR_DAYS, _FAR_STEPS = 5 * 365, 20


@dataclass(frozen=True)
class Calendar(Column):
    """Each date's period. The names are every period from the first to the last."""

    by: str  # the length of a period, such as "month"
    starts: tuple[str, ...]  # each period's first day
    pending: int  # how many of the last periods still await their labels
    latest: int  # the position of the last period with more than a few stray rows


def encode_periods(values: "pd.Series[Any]", rows: Floats, period: Period) -> Calendar:
    """Each of the values stands for so many `rows`."""
    codes, dates = pd.factorize(values)
    spans = read_dates(dates, period)
    if not any(spans):
        raise InputError(f"The dates in {period.column!r} are all blank. Name another column.")
    sizes = np.bincount(codes + 1, rows, len(spans) + 1)[1:]
    starts, ends = _starts_and_ends(spans)
    longest = spans[(ends - starts).argmax()]
    assert longest
    by = _period_length(period, longest, commonest=spans[sizes.argmax()] or longest)

    # A week belongs to the month of its middle, as in ISO's rule for years.
    periods = (starts + (ends - starts) / 2).to_period(_FREQUENCIES[by])
    is_stray = _is_far_off(periods, sizes)
    periods = pd.PeriodIndex(periods.where(~is_stray))
    axis = _all_periods(periods, period)
    places = axis.get_indexer(periods)

    latest = _latest(places, np.where(is_stray, 0, sizes), len(axis))
    last_day = ends[~is_stray & (places <= latest)].max()
    as_of = pd.Timestamp(period.as_of or last_day).normalize()
    names = axis.strftime("%Y-Q%q") if by == "quarter" else axis.start_time.strftime(_NAMES[by])
    return Calendar(
        codes=np.append(places, BLANK)[codes].astype(np.int64),
        names=tuple(names),
        by=by,
        starts=tuple(axis.start_time.strftime("%Y-%m-%d")),
        pending=_pending(axis, period, as_of),
        latest=latest,
    )


def _period_length(period: Period, longest: pd.Period, commonest: pd.Period) -> str:
    """As the user set it. Otherwise the month, or the dates' usual span where that is longer."""
    rank = list(_FREQUENCIES).index
    by: str = period.by or max(_LENGTHS[commonest.freqstr[0]], "month", key=rank)
    shortest_possible = _LENGTHS[longest.freqstr[0]]
    if rank(by) < rank(shortest_possible):
        raise InputError(
            f"{period.column!r} holds {str(longest)!r}, which does not tell the {by}. Correct "
            f"it, or set {period.setting}by to {shortest_possible}."
        )
    return by


def _all_periods(found: pd.PeriodIndex, period: Period) -> pd.PeriodIndex:
    first, last = found.min(), found.max()
    count = (last - first).n + 1
    if count > MAX_PERIODS:
        raise InputError(
            f"The dates in {period.column!r} run from {first} to {last}, which makes "
            f"{count:,} periods; the limit is {MAX_PERIODS:,}. Correct any stray date, or choose a "
            f"longer {period.setting}by."
        )
    return pd.period_range(first, last)


def _latest(places: Codes, sizes: NDArray[Any], periods: int) -> int:
    """The last period with a twentieth of the usual rows, lest a mistyped year make labels due."""
    volumes = np.bincount(places + 1, sizes, periods + 1)[1:]
    if not volumes.any():
        return 0
    usual = np.median(volumes[volumes > 0])
    return int(np.flatnonzero(volumes >= usual / 20)[-1])


def _is_far_off(periods: pd.PeriodIndex, sizes: NDArray[Any]) -> NDArray[np.bool_]:
    """Placeholders such as 2099-12-31 and 1970-01-01, and mistyped years, are no dates.

    Long breaks divide the periods into stretches, and a stretch with little in it is stray.
    """
    volumes = pd.Series(sizes).groupby(periods.start_time).sum()
    steps = volumes.index.to_series().diff().dt.days
    is_break = steps > max(_FAR_DAYS, _FAR_STEPS * steps.median())
    stretches = volumes.groupby(is_break.cumsum())
    rows = stretches.transform("sum")
    length = stretches.transform("size")
    is_minor = (rows < volumes.sum() / 4) & (rows < rows.max())
    is_stray = is_minor & ((length <= 3) | (rows < volumes.median()))
    return np.asarray(periods.start_time.isin(volumes.index[is_stray]))


def _starts_and_ends(
    spans: Sequence[pd.Period | None],
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Spans of one length go together, since one at a time takes longer than counting the rows."""
    found = np.full((2, len(spans)), np.datetime64("NaT", "us"))
    kinds = np.array([span.freqstr if span else "" for span in spans])
    for kind in set(kinds) - {""}:
        own = pd.PeriodIndex(list(compress(spans, kinds == kind)))
        found[:, kinds == kind] = own.start_time, own.end_time
    return pd.DatetimeIndex(found[0]), pd.DatetimeIndex(found[1])


def label_delay(period: Period) -> pd.DateOffset:
    """How long after a decision its label is known."""
    match = DURATION.fullmatch(period.labels_take or "0 days")
    assert match, "a Period checks it"
    wait: dict[str, Any] = {f"{match[2].lower()}s": int(match[1])}
    return pd.DateOffset(**wait)


def _pending(axis: pd.PeriodIndex, period: Period, as_of: pd.Timestamp) -> int:
    delay = label_delay(period)
    if as_of + delay == as_of:
        return 0
    return int((axis.end_time.normalize() + delay > as_of).sum())
