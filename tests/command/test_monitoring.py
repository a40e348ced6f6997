import json
import zipfile
from dataclasses import replace
from html import unescape

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from benchmarks.monitoring import Design, lately
from faircode.findings import Finding
from pipeline.decisions.choice import decide
from pipeline.outputs.files import table_files
from pipeline.record.migration import parse_any
from pipeline.report.capacity import ON_SCREEN, SUMMARY_CAPACITIES
from pipeline.report.page import html
from pipeline.review.recomputation import recomputed
from tests.library.test_monitor import DATED, PARITY
from tests.support import PROJECT, one, people, write_no_report

PERIOD = {"period": {"column": "day", "by": "month"}}
COUNTED = PERIOD | {"count": "count"}
WITH_A = {"group": {"reference": "A"}}
IMPACT = "disparate_impact_ratio"


def monitor(cli, table, *words, data=PERIOD, **settings):
    return cli.write("monitor", cli.config(table, data=data, **settings), *words)


def periods(ran):
    assert ran.code in (0, 3), ran.err
    return pd.read_csv(ran.folder / "periods.csv")


def test_the_example_alarms_logs_by_step_and_verifies(cli, client):
    ran = cli.write("monitor")
    assert ran.code == 3
    assert "since about 2025-07" in " ".join(ran.out.split())
    ran.code = 0
    assert len(ran.pages) <= 4
    assert "It is new. Before 2025-07 it was within its tolerance" in ran.pages[0]
    gaps = periods(ran).query("group == 'Riverside' and metric == @PARITY")
    logged = client.get_metric_history(ran.printed("Run"), f"community/riverside/{PARITY}")
    assert {m.step: m.value for m in logged} == pytest.approx(dict(enumerate(gaps.value)))
    assert cli("verify", ran.folder / "report.pdf").code == 0
    assert cli("gate", ran.printed("Run")).refused("no release verdict")

    record = json.loads((ran.folder / "audit.json").read_text())
    (cli.folder / "audit.json").write_text(json.dumps(record | {"alarms": []}))
    forged = cli("verify", cli.write("report", "audit.json").folder / "report.pdf")
    assert forged.code == 3
    assert "alarms" in forged.out


def test_a_versions_verdict_stands_and_its_gaps_are_drawn(cli, client):
    fair = people(4000)
    with mlflow.start_run():
        model = LogisticRegression().fit(fair[["signal"]], fair.label)
        mlflow.sklearn.log_model(
            model,
            name="model",
            registered_model_name="watched",
            pip_requirements=[],
            serialization_format="cloudpickle",
        )
    settings = {"model": {"uri": "models:/watched/1"}, "groups": {"group": {"reference": "A"}}}
    release = cli.audit(fair, tracked=True, **settings)
    before = client.get_model_version("watched", "1")
    drifted = people(8000, gap=1).assign(day=np.resize(DATED.day, 8000))
    ran = monitor(cli, drifted, "--baseline", "models:/watched/1", **settings)
    after = client.get_model_version("watched", "1")
    assert ran.code == 3
    assert "Model:  models:/watched/1" in ran.out
    assert before.tags.items() <= after.tags.items()
    assert (after.tags["faircode.alarm"], "An alarm stands" in after.description) == (
        "standing",
        True,
    )
    lines = pd.DataFrame(json.loads((ran.folder / "audit.json").read_text())["release_gaps"])
    assert one(lines, metric=PARITY).value == pytest.approx(one(release.gaps, metric=PARITY).value)
    assert cli(
        "monitor", cli.config(drifted, data=PERIOD), "--no-tracking", "--out", release.folder
    ).refused("holds a release audit")


def test_a_small_group_is_withheld_in_its_period_and_many_groups_fit_four_pages(cli):
    table = DATED.assign(
        band=DATED.years.astype(str) + " years", label=DATED.label.mask(DATED.index % 9 == 0)
    )
    table.loc[table.index[(table.day.dt.month == 1) & (table.town == "Nice")][3:], "town"] = "Köln"
    ran = monitor(cli, table, "--no-tracking", groups=["town", "group", "sex", "band"])
    rows = periods(ran).query("period == '2026-01' and metric == 'selection_rate'")
    assert one(rows, group="Nice").note == "withheld: too few people"
    assert rows.groupby("attribute").n_group.sum().nunique() == 1
    ran.code = 0
    assert len(ran.pages) <= 4


def test_the_small_cells_of_one_attribute_take_no_rows_from_another(cli, monkeypatch):
    write_no_report(monkeypatch)
    table = DATED.assign(day="2026-01", town="Nice", language=DATED.group)
    scattered = table.index[table.group == "B"][:160]
    table.loc[scattered, ["town", "decision"]] = [[f"town {n // 4}", 1] for n in range(160)]
    rows = periods(monitor(cli, table, "--no-tracking", groups=["group", "town"]))
    assert one(rows, group="B", metric=PARITY).n_group == (table.group == "B").sum()
    # Language A less group A would be this one person.
    table.loc[scattered[0], "language"] = "A"
    rows = periods(monitor(cli, table, "--no-tracking", groups=["group", "language"]))
    assert rows.query("group == 'A' and metric == 'selection_rate'").n_group.nunique() == 1


def test_excel_and_zoned_parquet_dates_are_read_as_written(cli, monkeypatch):
    write_no_report(monkeypatch)
    table = DATED[:600].assign(day=lambda t: t.day.dt.to_period("M").dt.start_time)
    table.to_excel("t.xlsx", index=False)
    for name, zone in (("named", "Europe/Berlin"), ("offset", "+05:30")):
        table.assign(day=table.day.dt.tz_localize(zone)).to_parquet(f"{name}.parquet")
    expected = periods(monitor(cli, table, "--no-tracking"))
    for file in ("t.xlsx", "named.parquet", "offset.parquet"):
        pd.testing.assert_frame_equal(periods(monitor(cli, file, "--no-tracking")), expected)
    unclear = table.assign(day=table.day.dt.strftime("%d/%m/%Y"))
    assert monitor(cli, unclear, "--no-tracking").refused("data.period.day_first")
    told = {"period": {"column": "day", "day_first": True}}
    pd.testing.assert_frame_equal(
        periods(monitor(cli, unclear, "--no-tracking", data=told)), expected
    )


def test_what_cannot_be_monitored_is_refused_by_name(cli):
    assert monitor(cli, DATED, "--no-tracking", data={}).refused("data.period")
    assert monitor(cli, DATED, "--no-tracking", model={"train": {}}).refused("model.train")


@pytest.fixture
def without_pdf(monkeypatch):
    write_no_report(monkeypatch)


def counted(**figures):
    return Design(**figures).draw(np.random.default_rng(0)).rename(columns={"month": "day"})


def stored(ran):
    return json.loads((ran.folder / "audit.json").read_text())


def test_the_exit_code_tag_metric_and_headline_agree_on_a_broken_model(cli, client):
    table = counted(tpr=lately(0.7, 0), fpr=lately(0.2, 0))
    ran = monitor(cli, table, data=COUNTED, controls=["day"], audit={"intersections": 3})
    assert ran.code == 3
    ran.code = 0
    for text in (" ".join(ran.out.split()), " ".join(ran.pages)):
        assert "Alarm: the model may not be working" in text
        assert "do not apply to this monitoring: controls, audit.intersections." in text
    assert client.get_run(ran.printed("Run")).data.tags["faircode.alarm"] == "standing"
    logged = client.get_metric_history(ran.printed("Run"), "_headline/alarm")
    assert [m.step for m in logged if m.value] == [20, 21, 22, 23]
    assert cli("verify", ran.folder / "report.pdf").code == 0


@pytest.mark.usefixtures("without_pdf")
def test_the_gates_policy_counts(cli):
    table = counted(rows=(9_000, 9_000), base_rate=0.2, tpr=(0.7, 0.64), months=12)

    def run(**gate):
        return monitor(cli, table, "--no-tracking", data=COUNTED, groups=WITH_A, gate=gate)

    tight = {"tolerances": {"equalized_odds_diff": 0.02}}
    assert (run().code, run(**tight).code) == (0, 3)
    assert {s["metric"] for s in stored(run(metrics=[PARITY]))["statuses"]} == {PARITY}
    waiver = {"attribute": "Group", "group": "b", "reason": "Until March"}
    assert run(**tight, waive=[waiver]).code == 3
    absent = run(**tight, waive=[waiver | {"group": "Z"}])
    assert (absent.code, "gate.waive for Group Z" in absent.out) == (3, True)


@pytest.mark.usefixtures("without_pdf")
def test_waivers_go_by_the_day_of_the_run_and_the_report_states_the_policy(cli):
    waiver = {"attribute": "group", "group": "B", "metric": PARITY, "ceiling": 0.3, "reason": "Why"}
    gate = {
        "metrics": [PARITY],
        "against": "reference",
        "max_not_judged": 0,
        "waive": waiver | {"until": "2020-06-30"},
    }
    table = counted(rows=(5_000, 5_000), tpr=(0.8, 0.6), fpr=(0.4, 0.2), months=3)
    ran = monitor(cli, table, "--no-tracking", data=COUNTED, groups=WITH_A, gate=gate)
    assert ran.code == 3
    record = parse_any((ran.folder / "audit.json").read_bytes(), "")
    page = " ".join(unescape(html(record, b"", SUMMARY_CAPACITIES[0], ON_SCREEN)).split())
    for text in (page, " ".join(ran.out.split())):
        assert "until 2020-06-30 has expired" in text
        assert "do not apply to this monitoring: gate.max_not_judged." in text
    assert "disadvantage against its reference" in page
    assert "Gap waived" not in page
    assert not list(recomputed(record))

    # On a day when the waiver held, the same counts raised no alarm.
    earlier = stored(ran)
    earlier["provenance"]["created"] = "2020-06-30T23:00:00+00:00"
    record = parse_any(json.dumps(earlier).encode(), "")
    assert any("alarms" in line for line in recomputed(record))
    assert "Gap waived" in html(record, b"", SUMMARY_CAPACITIES[0], ON_SCREEN)


@pytest.mark.usefixtures("without_pdf")
@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        (lately((500, 500, 40), (500, 500, 2)), ["group_vanishes"]),
        ((500, 2), ["mostly_withheld"]),
        ((500, 500, 6, 2), []),
    ],
)
def test_withholding_raises_the_alarm_where_it_ends_the_watch(cli, rows, codes):
    ran = monitor(cli, counted(rows=rows), "--no-tracking", data=COUNTED)
    assert [f["code"] for f in stored(ran)["findings"] if f["confirmed"]] == codes
    assert ran.code == (3 if codes else 0)


@pytest.mark.usefixtures("without_pdf")
def test_what_the_stored_counts_cannot_show_raises_the_alarm_and_verifies(cli, monkeypatch):
    table = counted(tpr=lately(0.8, (0.8, 0.3)))
    ran = monitor(
        cli, table.assign(day=table.day.where(table.day < "2017-09")), "--no-tracking", data=COUNTED
    )
    assert (ran.code, stored(ran)["findings"][0]["code"]) == (3, "undated_harm")
    assert "undated_counts" not in stored(ran)["periods"]
    assert not list(recomputed(parse_any((ran.folder / "audit.json").read_bytes(), "")))

    def decide_with_a_finding(*arguments):
        return replace(decide(*arguments), findings=[Finding(code="training_rows")])

    monkeypatch.setattr("pipeline.workflow.from_files.decide", decide_with_a_finding)
    ran = monitor(cli, counted(), "--no-tracking", data=COUNTED)
    assert (ran.code, {status["state"] for status in stored(ran)["statuses"]}) == (3, {"open"})
    assert not list(recomputed(parse_any((ran.folder / "audit.json").read_bytes(), "")))


@pytest.mark.parametrize("name", ["monitoring", "monitoring_partly"])
def test_an_earlier_releases_periods_and_sentences_are_as_stored(name):
    with zipfile.ZipFile(PROJECT / "tests" / "fixtures" / "format-2.zip") as archive:
        record = parse_any(archive.read(f"{name}/audit.json"), name)
        for file in ("periods.csv", "status.csv"):
            assert table_files(record)[file] == archive.read(f"{name}/{file}")
    page = unescape(html(record, b"", SUMMARY_CAPACITIES[0], ON_SCREEN))
    assert all(finding.message in page for finding in record.findings)
    assert list(recomputed(record.model_copy(update={"alarms": ()})))


def test_a_standing_alarm_is_drawn_although_an_ended_one_was_on_a_usual_metric(cli):
    tpr, fpr = lately((0.9, 0.5), (0.3, 0.2), 18), lately((0.3, 0.1), (0.02, 0.01), 18)
    design = Design(rows=(4_000, 4_000), tpr=tpr, fpr=fpr)
    drawn = design.draw(np.random.default_rng(0)).rename(columns={"month": "day"})
    ran = monitor(cli, drawn, data=COUNTED, groups=WITH_A, gate={"metrics": [PARITY, IMPACT]})
    alarms = pd.read_csv(ran.folder / "alarms.csv")
    assert alarms.set_index("metric").ended.isna().to_dict() == {IMPACT: True, PARITY: False}
    assert "Impact ratio in each period" in (ran.folder / "report.html").read_text()
