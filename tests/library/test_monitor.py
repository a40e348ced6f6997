import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import faircode
from benchmarks.monitoring import MONTHS, delay, false_alarms, monitored, simulated
from faircode.inference.sequential import Shares, log_returns
from tests.support import findings, one, people

PARITY = "demographic_parity_diff"
DATED = people(4000, gap=0.4).assign(
    day=lambda t: pd.Timestamp("2025-11-03") + pd.to_timedelta(t.index * 7 % 140, "D")
)


def monitor(table=DATED, data=None, **options):
    data = table if data is None else data
    return faircode.monitor(
        "label", "decision", ["group"], "day", data=data, reference={"group": "A"}, **options
    )


def history(gaps, sizes=(300, 1000), seed=0):
    return simulated(np.random.default_rng(seed), sizes, np.asarray(gaps)[:, None])


@given(
    st.integers(1, 40),
    st.integers(1, 40),
    st.floats(0, 0.9),
    st.floats(0, 1),
    st.sampled_from([(1, 0.1), (2, 0)]),
)
def test_no_bet_is_expected_to_gain_at_the_tolerance(m, n, rate, earlier, claim):
    scale, limit = claim
    ours, theirs = np.mgrid[: m + 1, : n + 1].reshape(2, -1)
    chances = binom.pmf(ours, m, rate + limit) * binom.pmf(theirs, n, rate / scale)
    x, y = (
        Shares(
            np.array([np.full(len(ours), earlier), events / size]), np.full((2, len(ours)), size)
        )
        for events, size in ((ours, m), (theirs, n))
    )
    assert (chances @ np.exp(log_returns(x, y, (1, scale), limit)[1]) <= 1 + 1e-9).all()


def test_false_alarms_stay_rare_and_a_jump_is_seen_soon():
    assert false_alarms((15, 15), 0.1, draws=10) + false_alarms((300, 1000), -0.1, draws=10) <= 0.1
    assert delay((0.2, 0.2), draws=9) <= 5


@pytest.mark.parametrize(
    "options", [{}, {"weight": "score", "person": "years", "favourable": "negative"}]
)
def test_each_period_has_the_figures_of_its_own_audit(options):
    periods = monitor(**options).periods.query("period == '2026-01'")
    audit = faircode.audit(
        "label",
        "decision",
        ["group"],
        data=DATED[DATED.day.dt.month == 1],
        reference={"group": "A"},
        **options,
    )
    columns = ["value", "ci_low", "ci_high", "n_group"]
    rates = audit.rates.rename(columns={"rate": "metric", "denominator": "n_group"})
    for expected in (audit.gaps, rates):
        found = expected[["group", "metric"]].merge(periods)[columns].to_numpy(float)
        assert found == pytest.approx(
            expected[columns].to_numpy(float), abs=0.02 if options else 1e-9
        )


def test_an_alarm_says_since_when_and_ends_when_the_gap_is_cleared():
    step = np.arange(120)
    late, always = (monitored(history(gaps)) for gaps in (0.25 * (step >= 80), np.full(120, 0.25)))
    assert late.alarm
    assert one(late.alarms, metric=PARITY)[["since", "origin"]].tolist() == [MONTHS[80], "new"]
    assert one(always.alarms, metric=PARITY).origin == "always"
    mended = monitored(history(0.25 * ((step >= 40) & (step < 60))))
    alarming = mended.periods.query("alarm and metric == @PARITY").period
    assert MONTHS[40] <= alarming.min() < MONTHS[59] <= alarming.max() < MONTHS[66]
    assert not mended.alarm
    assert findings(mended, "alarm_ended")
    assert one(mended.status, metric=PARITY).state == "cleared"


def test_old_periods_clear_nothing_and_unknown_rows_are_watched():
    table = history(np.zeros(120))
    gone = table.assign(group=table.group.mask((table.group == "A") & (table.month > "2025"), "a2"))
    assert set(monitored(gone).status.query("group == 'B'").state) == {"open"}
    unknown = history(np.full(120, 0.25)).query("group == 'B'").assign(group=None)
    assert set(monitored(pd.concat([table, unknown])).alarms.group) == {"(unknown)"}


def test_a_mistyped_year_makes_no_label_due():
    table = DATED.assign(day=DATED.day.mask(DATED.index == 0, pd.Timestamp("2052-01-05")))
    assert (
        findings(monitor(table, labels_take="1 month"), "labels_pending")[0].evidence["first"]
        == "2026-02"
    )


def test_little_data_neither_alarms_nor_clears():
    result = monitored(history(np.zeros(120), (10, 10)).query("month < '2016-07'"))
    assert not result.alarm
    assert set(result.status.state) == {"open"}
    assert "not a pass" in repr(result)


def test_missing_labels_give_bounds_and_labels_not_yet_due_give_nothing():
    missing = (DATED.day >= "2026-03") & (DATED.index % 3 == 0)
    late = DATED.assign(label=DATED.label.mask(missing))
    row = {"period": "2026-03", "group": "B", "metric": "equal_opportunity_diff"}
    truth, bounded = (one(monitor(table).periods, **row) for table in (DATED, late))
    assert pd.isna(bounded.value)
    assert bounded.ci_low < bounded.bound_low < truth.value < bounded.bound_high < bounded.ci_high
    assert bounded.labelled_share == pytest.approx(
        1 - missing[(DATED.day >= "2026-03") & (DATED.group == "B")].mean()
    )
    waiting = (
        monitor(labels_take="1 month").periods.dropna(subset="value").groupby("metric").period.max()
    )
    assert waiting[[row["metric"], PARITY]].tolist() == ["2026-01", "2026-03"]
    assert not findings(monitor(labels_take="1 month", as_of="2026-05-01"), "labels_pending")


def test_a_leap_in_the_base_rate_is_named_and_not_followed(real_data):
    table = pd.read_csv(real_data / "compas-bands-by-month.csv")
    result = faircode.monitor(
        "two_year_recid", None, ["race"], "month", data=table, score="decile_score", threshold=5
    )
    [leap] = findings(result, "base_rate_leap")
    assert (leap.evidence["first"], leap.evidence["last"]) == ("2014-04", "2014-12")
    assert (
        result.periods.query("metric == 'equal_opportunity_diff'")
        .dropna(subset="value")
        .period.max()
        == "2014-03"
    )


def test_the_sound_periods_are_kept_even_where_they_are_few(real_data):
    table = pd.read_csv(real_data / "compas-bands-by-month.csv").query("month >= '2014-03'")
    result = faircode.monitor(
        "two_year_recid", None, ["sex"], "month", data=table, score="decile_score", threshold=5
    )
    assert findings(result, "base_rate_leap")[0].evidence["first"] == "2014-04"


def test_plain_years_give_the_published_gaps(real_data):
    table = pd.read_parquet(real_data / "acs-employment-ma-by-year.parquet")
    result = faircode.monitor("employed", "prediction", ["DIS"], "year", data=table)
    gaps = result.periods.query("metric == 'equal_opportunity_diff'").set_index("period").value
    assert gaps.to_dict() == pytest.approx(
        {"2015": -0.5788, "2016": -0.5971, "2017": -0.5702, "2018": -0.5711}, abs=1e-4
    )
    assert set(result.alarms.origin) == {"always"}
    assert len(result.plot().axes) == 3


def test_groups_that_come_go_or_shift_are_reported_and_empty_periods_stay():
    table = DATED[DATED.day.dt.month != 1].copy()
    table.loc[(table.day >= "2026") & (table.years < 9), "group"] = "C"
    table.loc[(table.day < "2025-12") & (table.years < 3), "group"] = "D"
    result = monitor(table)
    told = {(f.code, f.group) for f in result.findings}
    assert {
        ("group_appears", "C"),
        ("group_vanishes", "D"),
        ("share_shifts", "A"),
        ("empty_periods", None),
    } <= told
    assert one(result.periods, period="2026-01", group="B", metric=PARITY).n_group == 0
    assert {f.code for f in monitor().findings} <= {"alarm"}


SPELLINGS = [
    "%Y-%m-%d", "%Y-%m-%dT23:30:00-05:00", "%Y-%m-%d 00:00:00.000Z", "%Y-%m", "%Y%m", "%Y%m%d",
    "%m/%Y", "%d/%m/%Y", "%m/%d/%y 1:05 PM", "%d.%m.%Y", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y",
    "%F 23:00 America/New_York",
    "%d-%b-%y", "%b-%y", "%B %Y", "%a %b %d 10:00:00 UTC %Y",
]  # fmt: skip


def test_every_spelling_type_and_engine_gives_the_same_periods():
    expected, day = monitor().periods, DATED.day
    zoned = day.dt.tz_localize("Asia/Kolkata")
    serial = (day - pd.Timestamp("1899-12-30")).dt.days
    others = [
        *map(day.dt.strftime, SPELLINGS),
        day.dt.date,
        zoned,
        day.dt.to_period("M"),
        serial,
        serial + 0.75,
    ]
    tables = [DATED.assign(day=other) for other in others]
    tables += [
        DATED[::-1],
        pl.from_pandas(DATED.assign(day=zoned)),
        duckdb.from_df(DATED),
        duckdb.from_df(tables[1]),
    ]
    for table in tables:
        pd.testing.assert_frame_equal(monitor(data=table).periods, expected)


@pytest.mark.parametrize(
    ("by", "first", "count"),
    [
        ("day", "2025-11-03", 134),
        ("week", "2025-W45", 20),
        ("quarter", "2025-Q4", 2),
        ("year", "2025", 2),
    ],
)
def test_periods_of_each_length_are_named(by, first, count):
    names = monitor(by=by).periods.period.unique()
    assert (names[0], len(names)) == (first, count)
    again = monitor(DATED.assign(day=np.resize(names, len(DATED))), by=by)
    assert list(again.periods.period.unique()) == list(names)


@pytest.mark.parametrize(
    ("dates", "options", "message"),
    [
        (["03/04/2026", "05/04/2026"], {}, "day_first"),
        (["13/04/2026", "04/13/2026"], {}, "day_first"),
        (["26-03-05", "26-04-21"], {}, "first or last"),
        (["24/01/01", "25/02/01"], {}, "first or last"),
        (["March", "April"], {}, "not a date with its year"),
        (["2026-02-30", "2026-03-01"], {}, "2026-02-30"),
        ([1_770_000_000, 1_780_000_000], {}, "not a date"),
        ([2025, 2026], {"by": "month"}, "set by to year"),
        (["1926-03-01", "2026-03-01"], {"by": "day"}, "the limit is"),
        ([None, None], {}, "all blank"),
    ],
)
def test_dates_that_are_unclear_get_a_message(dates, options, message):
    with pytest.raises(faircode.InputError, match=message):
        monitor(DATED.assign(day=dates * 2000), **options)


def test_a_polars_date_keeps_its_zone_beside_other_columns():
    dates = pd.Series(pd.to_datetime(["2020-02-01 05:00", "2020-02-15 05:00"] * 50))
    zoned, decisions = pl.from_pandas(dates.dt.tz_localize("Asia/Tokyo")), np.arange(100) % 2
    result = faircode.monitor(None, decisions, {"group": list("aabb") * 25}, zoned, by="month")
    assert set(result.periods.period) == {"2020-02"}
