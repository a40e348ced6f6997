"""Dates fall in the period that their writer meant, or a message asks for their format."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import faircode
from faircode import InputError
from faircode.counting.day_keys import day_key
from faircode.counting.engines import fetch, with_roles
from faircode.counting.periods import encode_periods
from faircode.spec import Period

DAYS = pd.Series(pd.date_range("2025-01-01 00:10", "2026-03-31 23:50", periods=70)).dt.floor("s")
MONTHS = list(DAYS.dt.strftime("%Y-%m"))
ENGINES = [lambda table: table, pl.from_pandas, duckdb.from_df]


def periods(values, engine=ENGINES[0], **settings):
    period = Period("day", **settings)
    frame = with_roles(engine(pd.DataFrame({"day": values})), {"period": "day"}, ())
    keys = fetch(frame.select(period=day_key(frame, period)))["period"]
    calendar = encode_periods(keys, np.ones(len(keys)), period)
    return [calendar.names[code] if code >= 0 else None for code in calendar.codes]


def since(zero, unit):
    return (DAYS - pd.Timestamp(zero)) // pd.Timedelta(1, unit)


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (DAYS.dt.strftime("%Y%m%d%H%M%S"), None),
        (DAYS.dt.strftime("%Y%m%d%H%M%S").astype(int), None),
        (DAYS.dt.strftime("%Y%m%dT%H%M%SZ"), None),
        (DAYS.dt.strftime("%d%b%Y:%H:%M:%S").str.upper(), None),
        (DAYS.dt.strftime("%d%b%y:%H:%M:%S.000").str.upper(), None),
        (DAYS.dt.strftime("\u200e%d/\u200e%m/\u200e%Y"), None),
        (DAYS.dt.strftime("%Y年%m月%d日"), None),
        (DAYS.dt.strftime("%b-%y"), None),
        (DAYS.dt.strftime("%b-%y"), "%b-%y"),
        (DAYS.dt.strftime("%y-%b-%d"), "%y-%b-%d"),
        (DAYS.dt.strftime("%Y%m%d%H%M%S").astype(int), "%Y%m%d%H%M%S"),
        (DAYS.dt.strftime("%d%m%Y").astype(float), "%d%m%Y"),
        (DAYS.dt.strftime("%y%m%d%H%M"), "%y%m%d%H%M"),
        (DAYS.dt.strftime("%d%b%Y:%H:%M:%S").str.upper(), "%d%b%Y:%H:%M:%S"),
        (DAYS.dt.strftime("%Y:%m:%d %H.%M"), "%Y:%m:%d %H.%M"),
        (DAYS.dt.strftime("%H:%M %d.%m.%y"), "%H:%M %d.%m.%y"),
        (DAYS.dt.strftime("%FT%T-05:00"), "%FT%T%z"),
        (since("1970", "s"), "epoch seconds"),
        (since("1970", "s").astype(str), "%s"),
        (since("1970", "ms"), "Epoch_Milliseconds"),
        (since("1960", "D"), "sas days"),
        (since("1960", "s"), "sas seconds"),
    ],
)
def test_dates_are_read_alike_on_every_engine(values, format):
    with_a_blank = values.reindex(range(len(values) + 1))
    for engine in ENGINES:
        assert periods(values, engine, format=format) == MONTHS
        assert periods(with_a_blank, engine, format=format) == [*MONTHS, None]


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (DAYS.dt.strftime("%b-%d"), {}, "a day or a year"),
        (["Jan-15", "Jan-22", "Jan-29"], {}, "a day or a year"),
        (DAYS.dt.strftime("%y-%b-%d"), {}, "first or last"),
        ((DAYS - pd.DateOffset(years=15)).dt.strftime("%y-%b-%d"), {}, "first or last"),
        (since("1960", "D"), {}, "sas days"),
        (since("1970", "s"), {}, "epoch seconds"),
        (since("1970", "ms"), {"format": "epoch seconds"}, "not all dates"),
        (DAYS.dt.strftime("%F"), {"format": "%d/%m/%Y"}, "does not fit format"),
        (DAYS.dt.strftime("%b-%d"), {"format": "%b-%d"}, "with a year"),
        (DAYS.dt.strftime("%F"), {"format": "yyyy-mm-dd"}, "Give a pattern"),
        (DAYS.dt.strftime("%F"), {"format": "%F", "day_first": True}, "Leave out day_first"),
        (DAYS, {"format": "%F"}, "already holds dates"),
        (DAYS.dt.strftime("%b-%y"), {"format": "%b-%y", "by": "day"}, "does not tell the day"),
    ],
)
def test_unclear_dates_and_formats_without_effect_are_refused(values, settings, message):
    with pytest.raises(InputError, match=message):
        periods(values, **settings)


def test_month_ends_weeks_and_fiscal_quarters():
    assert periods(["31-Jan-25", "28-Feb-25"]) == ["2025-01", "2025-02"]
    assert periods(["2025 wk 02"], format="%G wk %V", by="week") == ["2025-W02"]
    assert periods(DAYS.dt.to_period("W"), by="week") == list(DAYS.dt.strftime("%G-W%V"))
    assert periods(DAYS.dt.to_period("Q-MAR")) == [f"{d.year}-Q{d.quarter}" for d in DAYS]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Kiritimati"])
def test_a_zoned_time_has_one_month_on_any_engine_and_machine(zone):
    def in_duckdb(table):
        connection = duckdb.connect()
        connection.execute(f"SET TimeZone = '{zone}'")
        return connection.from_df(table)

    for engine in (*ENGINES[:2], pa.Table.from_pandas, in_duckdb):
        assert periods(DAYS.dt.tz_localize("UTC"), engine) == MONTHS
    for engine in (*ENGINES[:2], pa.Table.from_pandas):
        assert periods(DAYS.dt.tz_localize(zone), engine) == MONTHS


def test_monitor_takes_the_format():
    cases = None, np.arange(70) // 2 % 2, {"group": ["a", "b"] * 35}
    found = faircode.monitor(*cases, since("1960", "D"), format="sas days")
    pd.testing.assert_frame_equal(found.periods, faircode.monitor(*cases, DAYS).periods)
