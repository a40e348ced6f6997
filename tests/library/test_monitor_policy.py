"""Monitoring follows the gate's policy: its metrics, its waivers and `against`."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import faircode
from benchmarks.monitoring import cleared_past_the_limit, lately, monitored
from faircode.decision.policy import Policy
from faircode.decision.waivers import GroupWaiver
from faircode.present.charts import ACCENT, Line
from faircode.present.trend_charts import trend_chart
from faircode.tasks import metric_named
from tests.library.histories import TPR, drawn, exact, reasons, under
from tests.library.test_monitor import PARITY
from tests.support import findings, one

PRECISION = "predictive_parity_diff"
OF_B = {"attribute": "group", "group": "B"}
BY_REFERENCE = {"against": "reference"}


def test_a_gap_in_precision_is_reported_and_raises_the_alarm_only_when_asked():
    table = drawn(rows=(4_000, 4_000), base_rate=(0.4, 0.25), tpr=0.8, fpr=0.45, months=6)
    expected = 0.2 / (0.2 + 0.75 * 0.45) - 0.32 / (0.32 + 0.6 * 0.45)
    result = monitored(table)
    assert not result.alarm
    assert PRECISION not in set(result.status.metric)
    assert PRECISION in set(result.periods.metric)
    [reported] = findings(result, "gap_only_reported")
    assert reported.evidence["value"] == pytest.approx(expected, abs=0.02)
    for gate in ({"metrics": PRECISION}, {"tolerances": {PRECISION: 0.1}}):
        asked = monitored(table, gate=gate)
        assert set(asked.alarms.metric) == {PRECISION}
        assert not findings(asked, "gap_only_reported")


def test_a_waiver_without_a_ceiling_excuses_a_lack_of_data():
    gone = drawn(rows=lately((4_000, 300, 4_000), (4_000, 0, 4_000)))
    assert reasons(monitored(gone)) == {("group_vanishes", "B")}
    waived = monitored(gone, gate={"waive": OF_B})
    assert not waived.alarm
    assert set(waived.status.query("group == 'B'").state) == {"waived"}
    assert f"cannot yet clear: {(waived.status.state != 'cleared').sum()}." in repr(waived)
    assert one(waived.status, group="C", metric=PARITY).state == "cleared"
    # A waiver that is not needed changes nothing.
    assert one(monitored(drawn(), gate={"waive": OF_B}).status, metric=PARITY).state == "cleared"


def test_a_waiver_holds_on_its_last_day_and_is_named_after_it():
    result = exact([0.6, 0.4], 5_000)
    waiver = GroupWaiver("group0", "B", PARITY, 0.3, until="2026-03-31")
    policy = Policy(metrics=[PARITY], waivers=[waiver])
    last_day, next_day = (
        faircode.MonitorResult(result.counts, result.rules, policy, today=day)
        for day in (date(2026, 3, 31), date(2026, 4, 1))
    )
    assert (last_day.alarm, last_day.notices) == (False, [])
    assert next_day.alarm
    assert "until 2026-03-31 has expired" in repr(next_day)


@pytest.mark.parametrize("favourable", ["positive", "negative"])
@pytest.mark.parametrize("shift", [0.25, -0.25])
def test_against_the_reference_only_a_disadvantage_counts(favourable, shift):
    table = drawn(rows=(5_000, 5_000), tpr=(0.7, 0.7 + shift), fpr=(0.3, 0.3 + shift), months=3)
    result = monitored(table, favourable=favourable, gate=BY_REFERENCE)
    both_ways = monitored(table, favourable=favourable)
    assert both_ways.alarm
    if (shift < 0) == (favourable == "positive"):
        assert set(result.alarms.metric) == set(both_ways.alarms.metric)
    else:
        assert not result.alarm
        assert set(result.status.state) == {"cleared"}


def test_against_the_reference_a_gap_between_two_others_does_not_count():
    result = exact([0.5, 0.57, 0.43], 50_000)
    assert under(result, metrics=[PARITY]).alarm
    own = under(result, metrics=[PARITY], against="reference")
    assert (own.alarm, set(own.status.state)) == (False, {"cleared"})


@pytest.mark.parametrize(("favourable", "alarms"), [("positive", True), ("negative", False)])
def test_against_the_reference_missing_labels_count_if_they_could_hide_harm(favourable, alarms):
    table = drawn(rows=(4_000, 4_000), tpr=(0.7, 0.5))
    missed = table.query("group == 'B' and label == 1 and decision == 0")
    hidden = (missed["count"] * 0.57).round()
    table.loc[missed.index, "count"] -= hidden.astype(int)
    table = pd.concat([table, missed.assign(label=np.nan, count=hidden)])
    result = monitored(table, favourable=favourable, gate=BY_REFERENCE | {"metrics": TPR})
    assert (("labels_uneven", "B") in reasons(result)) == alarms
    assert one(result.status).state == ("open" if alarms else "cleared")


@pytest.mark.parametrize(
    ("metric", "limit"),
    [(PARITY, -0.1), ("disparate_impact_ratio", 0.8), ("adverse_rate_ratio", 2)],
)
def test_a_chart_draws_only_the_limit_that_is_watched(metric, limit):
    options = {"favourable": "positive", "max_error_ratio": 2, "gate": BY_REFERENCE}
    timeline = monitored(drawn(months=3), **options)._timeline
    chart = trend_chart(timeline, timeline.trends["group"], metric_named(metric), "B", "A")
    lines = [mark for mark in chart.marks if isinstance(mark, Line) and mark.colour == ACCENT]
    assert [line.points[0][1] for line in lines] == pytest.approx([limit])


def test_a_lasting_gap_just_past_its_limit_is_seldom_cleared():
    assert cleared_past_the_limit((600, 200), draws=60) <= 0.05


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"against": "others"}, "Use all or reference"),
        ({"metrics": [PARITY], "tolerances": {TPR: 0.2}}, "leaves out"),
        ({"waive": {"group": "B"}}, "needs its `attribute`"),
        ({"waive": OF_B | {"group": "A"}}, "cannot apply"),
        ({"waive": OF_B | {"group": "Z"}}, "cannot apply"),
        ({"max_not_judged": 0}, "for a release audit"),
        ({"controlled": True}, "for a release audit"),
        ({"metric": PARITY}, "no argument 'metric'"),
        ("reference", "is a dict"),
    ],
)
def test_a_policy_that_cannot_apply_is_refused(gate, words):
    with pytest.raises((faircode.InputError, TypeError), match=words):
        monitored(drawn(months=2), gate=gate)


def test_tolerances_of_single_metrics_set_alarms_and_clearing():
    result = monitored(drawn(rows=(9_000, 9_000), base_rate=0.2, tpr=(0.7, 0.64)))
    assert (result.alarm, one(result.status, metric=TPR).state) == (False, "cleared")
    tight = under(result, tolerances={"equalized_odds_diff": 0.02})
    assert set(tight.alarms.metric) == {TPR}
    barely = under(result, tolerances={TPR: 0.06})
    assert (barely.alarm, one(barely.status, metric=TPR).state) == (False, "open")
    ratio = under(result, tolerances={"disparate_impact_ratio": 0.995})
    assert one(result.status, metric="disparate_impact_ratio").state == "cleared"
    close = under(result, tolerances={"disparate_impact_ratio": 0.94})
    assert one(close.status, metric="disparate_impact_ratio").state == "open"
    assert set(ratio.alarms.metric) == {"disparate_impact_ratio"}


def test_the_policy_chooses_metrics_attributes_and_waivers():
    result = exact([0.6, 0.6, 0.4], 5_000, months=3, attributes=2)
    assert set(under(result, attributes=["group1"]).alarms.attribute) == {"group1"}
    assert set(under(result, metrics=[PARITY]).status.metric) == {PARITY}
    assert reasons(under(result, metrics=[TPR])) == {("no_metric_watched", None)}

    def waived(*scope):
        waivers = [GroupWaiver("group0", "C", *scope)]
        own = under(result, attributes=["group0"], metrics=[PARITY], waivers=waivers)
        return own.alarm, one(own.status, group="C").state

    assert waived() == waived(PARITY) == (True, "alarm")
    assert waived(PARITY, 0.25) == (False, "waived")
    assert waived(PARITY, 0.205) == (False, "open")
    assert waived(PARITY, 0.15) == waived("disparate_impact_ratio") == (True, "alarm")
