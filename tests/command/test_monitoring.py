import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tests.library.test_monitor import DATED, PARITY
from tests.support import one, people

PERIOD = {"period": {"column": "day", "by": "month"}}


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
    assert "not always there" in ran.pages[0]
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
    assert (after.tags, after.description) == (before.tags, before.description)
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
    monkeypatch.setattr("pipeline.report.render.render", lambda *_: (b"", b""))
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
    monkeypatch.setattr("pipeline.report.render.render", lambda *_: (b"", b""))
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
