"""Monitoring raises the alarm for all that would fail an audit, and is otherwise quiet."""

import numpy as np
import pandas as pd
import pytest

import faircode
from benchmarks.monitoring import (
    MONTHS,
    MUST_ALARM,
    MUST_STAY_QUIET,
    cleared,
    ever_alarms,
    lately,
    monitored,
)
from faircode.decision.waivers import GroupWaiver
from faircode.monitoring import alarms
from tests.library.histories import TPR, drawn, exact, reasons, under
from tests.library.test_monitor import DATED, PARITY, monitor
from tests.promises.subjects import MONITORING
from tests.support import findings, one


@pytest.mark.parametrize("name", MUST_ALARM)
def test_what_must_alarm_does(name):
    design = MUST_ALARM[name]
    result = monitored(design.draw(np.random.default_rng(1)), **design.options)
    assert result.alarm
    assert repr(result).startswith("Alarm: ")


@pytest.mark.parametrize("name", MUST_STAY_QUIET)
def test_a_sound_model_stays_quiet(name):
    design = MUST_STAY_QUIET[name]
    assert not ever_alarms(design.draw(np.random.default_rng(1)), 59, **design.options)


@pytest.mark.parametrize(
    ("tpr", "fpr", "code"),
    [
        (0.3, 0.8, "worse_than_chance"),
        (0, 0, "constant_decision"),
        (0.36, 0.35, "uninformative_model"),
    ],
)
def test_a_broken_model_clears_nothing_until_it_is_mended(tpr, fpr, code):
    broken = monitored(drawn(tpr=lately(0.7, tpr), fpr=lately(0.2, fpr)))
    assert reasons(broken) == {(code, None)}
    assert findings(broken, code)[0].evidence["judged_from"] == MONTHS[20]
    assert set(broken.status.state) == {"open"}
    mended = monitored(drawn(tpr=lately(tpr, 0.7), fpr=lately(fpr, 0.2)))
    assert not mended.alarm
    assert one(mended.status, metric=PARITY).state == "cleared"


def test_without_labels_the_end_of_an_outage_is_no_leap():
    outage = np.isin(np.arange(24), [17, 18, 19])[:, None]
    assert not monitored(drawn(tpr=0.7 * ~outage, fpr=0.2 * ~outage, labelled=0)).alarm


@pytest.mark.parametrize("last", [6, 24])
def test_a_model_that_is_useless_for_one_group_raises_the_alarm(last):
    tpr, fpr = lately(0.54, (0.54, 0.45), last), lately(0.36, (0.36, 0.45), last)
    result = monitored(drawn(rows=(4_000, 1_500), tpr=tpr, fpr=fpr))
    assert reasons(result) == {("useless_for_group", "B")}
    assert set(result.status.state) == {"open"}
    for waiver in (GroupWaiver("group", "B"), GroupWaiver("group", "B", TPR, 0.5)):
        waived = under(result, waivers=[waiver])
        assert reasons(waived) == reasons(result)
        assert set(waived.status.state) == {"open"}
    assert not ever_alarms(drawn(1, rows=(4_000, 30, 20, 10), tpr=0.6, fpr=0.4), 8)


def test_an_alarm_on_the_labelled_rows_says_so_and_has_the_audits_figures():
    table = drawn(rows=(2_000, 1_000), base_rate=0.05, tpr=(0.75, 0.5), fpr=0.1, labelled=0.98)
    result = monitored(table)
    assert one(result.alarms, metric=TPR).labelled_share == pytest.approx(0.98, abs=0.003)
    assert "labelled rows" in findings(result, "alarm")[0].message
    last = table[table.month == MONTHS[23]]
    audit = faircode.audit("label", "decision", ["group"], data=last, count="count")
    row, gap = one(result.periods, period=MONTHS[23], metric=TPR), one(audit.gaps, metric=TPR)
    assert [row.labelled_value, row.labelled_ci_low] == pytest.approx([gap.value, gap.ci_low])


def test_labels_that_go_missing_for_the_harmed_clear_nothing():
    table = drawn(rows=(4_000, 4_000), tpr=(0.7, 0.5))
    missed = table.query("group == 'B' and label == 1 and decision == 0")
    hidden = (missed["count"] * 0.57).round()
    table.loc[missed.index, "count"] -= hidden.astype(int)
    table = pd.concat([table, missed.assign(label=np.nan, count=hidden)])
    result = monitored(table)
    assert one(result.status, metric=TPR).state == "open"
    assert ("labels_uneven", "B") in reasons(result)


def test_a_column_of_labels_that_is_empty_raises_the_alarm_once_they_are_due():
    blank = DATED.assign(label=np.nan, decision=DATED.index % 2)
    assert reasons(monitor(blank)) == {("blank_labels", None)}
    assert not monitor(blank, labels_take="1 year").alarm


@pytest.mark.parametrize("base_rate", [0.05, 0.01])
def test_each_stretch_of_base_rates_is_judged(base_rate):
    result = monitored(drawn(rows=(4_000, 4_000), base_rate=lately(0.4, base_rate, 21)))
    assert findings(result, "base_rate_leap")[0].evidence["is_judged"]
    assert result.periods.query("metric == @TPR").value.notna().all()
    assert not result.alarm


def test_labels_that_turn_all_positive_raise_no_gap_alarm_but_are_not_taken_for_quiet():
    result = monitored(
        drawn(rows=(9_000, 9_000), base_rate=lately(0.3, 1, 6), tpr=lately(0.7, 0.35, 6))
    )
    assert reasons(result) == {("labels_stop", None)}


def test_compas_gets_no_gap_alarm_from_its_late_labels(real_data):
    table = pd.read_csv(real_data / "compas-bands-by-month.csv")
    options = {"score": "decile_score", "threshold": 5}
    whole, sound = (
        faircode.monitor("two_year_recid", None, ["race", "sex"], "month", data=own, **options)
        for own in (table, table.query("month < '2014-04'"))
    )
    of_errors = "not metric.str.contains('demographic|impact|adverse')"
    assert whole.alarms.query(of_errors).equals(
        whole.alarms.query(of_errors).query("raised < '2014-04'")
    )
    assert ("labels_stop", None) in reasons(whole) - reasons(sound)


def spoilt(column, value, where):
    def spoil(table):
        return table.assign(**{column: table[column].mask(table.eval(where), value)})

    return spoil


_LATE = f"month >= '{MONTHS[20]}'"
DIRT = {
    "the harmed group is renamed": spoilt("group", "b2", f"{_LATE} and group == 'B'"),
    "the reference is renamed": spoilt("group", "a2", f"{_LATE} and group == 'A'"),
    "the harmed group goes blank": spoilt("group", None, f"{_LATE} and group == 'B'"),
    "every group goes blank": spoilt("group", None, _LATE),
    "all become one group": spoilt("group", "A", _LATE),
    "there only ever is one group": spoilt("group", "A", "count > 0"),
    "the harmed group is dropped": spoilt("count", 0, f"{_LATE} and group == 'B'"),
    "labels stop": spoilt("label", np.nan, _LATE),
    "positive labels stop": spoilt("label", np.nan, f"{_LATE} and label == 1"),
    "labels of the refused stop": spoilt("label", np.nan, f"{_LATE} and decision == 0"),
    "labels become 0": spoilt("label", 0, _LATE),
    "the harmed group never has labels": spoilt("label", np.nan, "group == 'B'"),
    "the late rows lose their dates": spoilt("month", None, _LATE),
    "most rows lose their dates": spoilt("month", None, f"month >= '{MONTHS[6]}'"),
}


@pytest.mark.parametrize("dirt", DIRT)
def test_dirtier_data_does_not_silence_an_alarm(dirt):
    table = drawn(rows=(3_000, 1_500), base_rate=0.15, tpr=lately(0.8, (0.8, 0.45)))
    assert set(monitored(table).alarms.metric) <= {
        TPR,
        "false_negative_rate_ratio",
        "disparate_impact_ratio",
    }
    assert monitored(table).alarm
    assert monitored(DIRT[dirt](table)).alarm


def test_stray_rows_and_a_trickle_hide_nothing():
    gone = drawn(rows=lately((2_000, 400, 300), (2_000, 400, 0)))
    stray = gone.query("group == 'C'").head(1).assign(month="2031-01", count=3)
    assert reasons(monitored(pd.concat([gone, stray]))) == {("group_vanishes", "C")}
    trickle = drawn(rows=lately((4_000, 4_000), (20, 20)))
    assert one(monitored(trickle).status, metric=PARITY).state == "open"


def test_a_leap_without_labels_stands_for_a_year():
    def stands(last):
        return monitored(drawn(tpr=lately(0.7, 0.3, last), fpr=lately(0.2, 0.8, last), labelled=0))

    assert (stands(12).alarm, stands(15).alarm) == (True, False)


def test_a_few_undated_rows_raise_no_alarm():
    table = drawn()
    undated = table.assign(month=None, count=table["count"] // 5)
    assert not monitored(pd.concat([table, undated])).alarm


def test_a_group_that_comes_each_year_is_not_lost():
    september = (np.arange(47) % 12 == 8)[:, None]
    assert not monitored(drawn(rows=np.where(september, 500, (500, 500, 0)), months=47)).alarm


def test_unknown_rows_are_watched_at_any_share():
    table = drawn(rows=(20_000, 4_000, 200), tpr=(0.7, 0.7, 0.3))
    result = monitored(table.assign(group=table.group.mask(table.group == "C")))
    assert reasons(result) == {("alarm", "(unknown)")}
    assert one(result.status, group="(unknown)", metric=TPR).state == "alarm"
    assert result.periods.query("group == '(unknown)'").alarm.any()


def test_two_groups_either_side_of_the_reference_are_judged_as_an_audit_judges():
    result = exact([0.5, 0.57, 0.43], 5_000, months=6)
    alarm = one(result.alarms, metric=PARITY)
    assert (alarm.group, alarm.reference, alarm.value) == ("C", "B", pytest.approx(-0.14))
    status = result.status.query("metric == @PARITY")
    assert status[["group", "reference", "state"]].to_numpy().tolist() == [
        ["B", "C", "alarm"],
        ["C", "B", "alarm"],
    ]
    assert one(result.periods, period=MONTHS[5], group="C", reference="B", metric=PARITY).alarm
    assert len(result.plot().axes) == 3
    # Too little for an alarm, and enough to clear each against the reference alone.
    status = exact([0.6, 0.655, 0.545], 2_000).status.query("metric == @PARITY")
    assert status[["reference", "state"]].to_numpy().tolist() == [["C", "open"], ["B", "open"]]


def test_of_many_groups_the_outermost_are_paired(monkeypatch):
    monkeypatch.setattr(alarms, "_MOST_PAIRED_GROUPS", 1)
    found = exact([0.5, 0.51, 0.57, 0.5, 0.43, 0.49], 5_000, months=6).alarms
    assert one(found, metric=PARITY)[["group", "reference"]].tolist() == ["E", "C"]


def test_a_rare_harm_is_judged_on_its_ratio_however_small_the_difference():
    result = monitored(drawn(rows=(20_000, 20_000), fpr=(0.001, 0.008)))
    assert one(result.alarms, metric="false_positive_rate_ratio").ended is None


def test_cleared_speaks_of_the_present():
    assert cleared(0.15, 3, draws=8).max() == 0
    assert cleared(0.15, 1, draws=8).max() <= 1 / 8
    assert cleared(0, 1, draws=8).min() >= 0.75


def test_the_latest_period_must_rule_out_a_large_gap_by_itself():
    def state(rows):
        table = drawn(rows=lately(20_000, (20_000, rows), 1), tpr=1, fpr=0, base_rate=0.5)
        table.loc[(table.month == MONTHS[23]) & (table.group == "B"), "count"] = rows // 2
        return one(monitored(table).status, metric=PARITY).state

    assert (state(20), state(60)) == ("open", "cleared")


@pytest.mark.parametrize("share_out", ["attributes", "pairs", "metrics", "reference"])
def test_the_chance_of_a_false_alarm_is_shared_out(monkeypatch, share_out):
    """Each directed gap that can raise an alarm takes its part, and the parts add up to alpha."""
    spent = []

    def episodes(beyond, within, risk, alpha):
        spent.append(risk * beyond.shape[1])
        return []

    monkeypatch.setattr(alarms, "episodes", episodes)
    # A metric that is only reported takes the same test, and raises no alarm. Here all are watched.
    tolerances = {"predictive_parity_diff": 0.1, "accuracy_equality_diff": 0.1}
    if share_out == "metrics":
        monitor(gate={"tolerances": tolerances})
    elif share_out == "reference":
        monitor(gate={"tolerances": tolerances, "against": "reference"})
    else:
        exact([0.5] * (5 if share_out == "pairs" else 2), 100, attributes=3)
    assert sum(spent) == pytest.approx(0.8 * 0.05)


def test_evidence_that_suffices_alone_does_not_among_many_attributes():
    least = next(rows for rows in range(500, 2_000, 100) if exact([0.5, 0.3], rows).alarm)
    assert not exact([0.5, 0.3], least, attributes=10).alarm


@pytest.mark.parametrize("undated", [1, 2, 7])
def test_a_few_undated_refusals_are_no_constant_model(undated):
    table = MONITORING.table()
    table["month"] = table.month.mask(
        (table.decision == 0) & (table.decision.eq(0).cumsum() <= undated)
    )
    assert not faircode.monitor("label", "decision", ["group"], "month", data=table).alarm


def test_weighted_decisions_are_constant_where_an_audit_finds_them_so():
    """A tenth of the rows are selected, but they stand for hardly anyone."""
    rows = np.arange(8_000)
    decision = rows % 10 == 0
    given = None, decision, {"group": np.where(rows % 3, "A", "B")}
    weight = np.where(decision, 0.01, 1)
    audited = faircode.audit(*given, weight=weight)
    followed = faircode.monitor(*given, np.repeat(MONTHS[:4], 2_000), weight=weight)
    assert findings(audited, "constant_decision")
    assert ("constant_decision", None) in reasons(followed)
