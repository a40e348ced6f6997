"""Monitoring says truly what happens now, whatever the dates and whichever rows have labels."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import MONTHS, lately, monitored
from tests.library.histories import TPR, drawn, exact, reasons, under
from tests.support import findings, one

REFUSED = drawn(tpr=lately(0.7, 0), fpr=lately(0.2, 0))


def codes(result):
    return {code for code, _ in reasons(result)}


def with_rows_dated(table, month, rows):
    """So many rows like those of the first month are added."""
    first = table[table.month == MONTHS[0]]
    counts = (first["count"] * rows / first["count"].sum()).round()
    return pd.concat([table, first.assign(month=month, count=counts)])


def labelled_only(table, decision):
    return table.assign(label=table.label.where(table.decision == decision))


@pytest.mark.parametrize("favourable", ["positive", "negative", None])
def test_every_alarm_counts_the_decision_that_it_names(favourable):
    table = drawn(
        rows=(4_000, 4_000), tpr=(0.95, 0.2), fpr=(0.8, 0.1), base_rate=(0.9, 0.5), months=2
    )
    result = monitored(table, favourable=favourable, decisions=("accepted", "rejected"))
    reported = [finding.metric for finding in findings(result, "gap_only_reported")]
    assert (result.alarms.metric.nunique(), len(reported)) == (7, 2)
    for metric in [*result.alarms.metric, *reported]:
        alone = under(result, metrics=[metric])
        text = findings(alone, "alarm")[0].message.split("counted together: ")[1]
        rows = table.assign(
            accepted=table.decision == 1,
            rejected=table.decision == 0,
            right=table.decision == table.label,
            yes=table.label == 1,
        )
        if among := re.match(r"Where the label was (\w+)", text):
            rows = rows[rows.yes == (among[1] == "yes")]
        if text.startswith("Among those accepted"):
            rows = rows[rows.accepted]
        event = re.search(r"(\w+) (?:about |for )?[\d,]+ of", text)[1]
        for group, own in rows.groupby("group"):
            counted = f"{own['count'][own[event]].sum():,} of {own['count'].sum():,}"
            assert re.search(rf"{counted} \S+ in the {group} group", text), text


@pytest.mark.parametrize("decision", [0, 1])
@pytest.mark.parametrize(("tpr", "fpr"), [(0.15, 0.85), (0.5, 0.5)], ids=["inverted", "shuffled"])
def test_a_broken_model_is_seen_in_the_labels_of_one_decision(decision, tpr, fpr):
    def result(tpr, fpr):
        return monitored(labelled_only(drawn(base_rate=0.5, tpr=tpr, fpr=fpr), decision))

    broken = result(lately(0.85, tpr), lately(0.15, fpr))
    assert codes(broken) == {"outcomes_worsen"}
    assert findings(broken, "outcomes_worsen")[0].evidence["judged_from"] == MONTHS[20]
    assert set(broken.status.state) == {"open"}
    assert not result(lately(tpr, 0.85), lately(fpr, 0.15)).alarm


@pytest.mark.parametrize("rows", [10, 300, 5_000])
@pytest.mark.parametrize("month", ["2099-12", "1970-01"])
def test_a_placeholder_is_no_date(month, rows):
    result = monitored(with_rows_dated(REFUSED, month, rows))
    assert "constant_decision" in codes(result)
    assert result.counts.names == list(MONTHS[:24])
    assert not monitored(with_rows_dated(drawn(), month, rows)).alarm


@pytest.mark.parametrize(
    ("month", "rows"), [("2018-02", 300), ("2019-12", 110), ("2019-12", 3_000), ("2099-12", 40_000)]
)
def test_rows_after_a_break_end_no_alarm(month, rows):
    result = monitored(with_rows_dated(with_rows_dated(REFUSED, "2012-01", 10), month, rows))
    assert codes(result) in ({"dates_apart"}, {"constant_decision"})
    assert set(result.status.state) == {"open"}
    assert not monitored(with_rows_dated(drawn(), month, rows)).alarm


@pytest.mark.parametrize(
    ("refused", "months", "code"), [(0, 24, "mostly_undated"), (2, 60, "undated_harm")]
)
def test_dates_that_stop_raise_the_alarm(refused, months, code):
    tpr, fpr = lately(0.7, 0, refused, months), lately(0.2, 0, refused, months)
    table = drawn(tpr=tpr, fpr=fpr, months=months)
    result = monitored(table.assign(month=table.month.mask(table.month >= MONTHS[months - 9])))
    assert codes(result) == {code}
    assert set(result.status.state) == {"open"}


def test_a_feed_that_dies_raises_the_alarm_unless_it_does_so_every_year():
    dying = drawn(rows=lately((2_000, 400), (4, 1)))
    assert "decisions_stop" in codes(monitored(dying))
    assert "decisions_stop" in codes(monitored(with_rows_dated(dying, "2013-01", 500)))
    summer = np.isin(np.arange(20) % 12, [5, 6, 7])[:, None]
    assert not monitored(drawn(rows=np.where(summer, (20, 4), (2_000, 400)), months=20)).alarm


def test_as_of_may_lie_as_far_after_the_last_decision_as_labels_take():
    stale = monitored(drawn(), labels_take="30 days", as_of="2019-06-30")
    assert codes(stale) == {"decisions_stop"}
    assert set(stale.status.state) == {"open"}
    assert not monitored(drawn(), labels_take="17 months", as_of="2019-06-30").alarm


def test_a_large_shift_in_decisions_is_told_although_the_model_works():
    result = monitored(drawn(base_rate=lately(0.5, 0.1)))
    evidence = findings(result, "decisions_shift")[0].evidence
    assert not result.alarm
    assert evidence["period"] == MONTHS[20]
    assert [evidence["before"], evidence["after"]] == pytest.approx([0.45, 0.25], abs=0.02)


def test_a_very_slow_slide_to_one_decision_raises_the_alarm():
    share = np.linspace(0.03, 0.004, 36)[:, None]
    table = drawn(rows=(8_000, 8_000), tpr=share, fpr=share, labelled=0, months=36)
    assert "constant_decision" in codes(monitored(table))


@pytest.mark.parametrize("outage", [[20, 21, 22, 23], [19, 20, 21, 22]])
def test_refusing_everyone_ends_no_alarm(outage):
    works = ~np.isin(np.arange(24), outage)[:, None]
    result = monitored(drawn(rows=(2_000, 2_000), tpr=works * (0.8, 0.5), fpr=works * 0.2))
    assert one(result.alarms, metric=TPR).ended is None


@pytest.mark.parametrize("labels", [{"labels_take": "60 days"}, None])
def test_a_yearly_peak_is_a_leap_only_the_first_time_or_if_it_stays(labels):
    def alarms(months, peaks):
        base_rate = np.where(np.isin(np.arange(months), peaks), 0.8, 0.2)[:, None]
        table = drawn(base_rate=base_rate, tpr=0.8, fpr=0.15, labelled=bool(labels), months=months)
        return "decisions_leap" in codes(monitored(table, **labels or {}))

    assert alarms(12, [11])
    assert not alarms(24, [11, 23])
    assert not alarms(36, [11, 23, 35])
    assert alarms(37, [11, 23, 35, 36])


def test_the_tables_go_by_the_names_of_their_files():
    result = exact([0.5, 0.2], 1_000, months=2)
    tables = result.tables()
    assert list(tables) == ["periods.csv", "status.csv", "alarms.csv"]
    for table, own in zip(
        tables.values(), (result.periods, result.status, result.alarms), strict=True
    ):
        assert len(table)
        assert table.equals(own)
