import re
import socket

import mlflow
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

from pipeline import log_audit
from pipeline.tracking.keys import slug
from tests.support import FIVE_FILES, people

TABLE = people(2000, gap=0.8)
NAMES = ["<25", ">25", "65+", "White (Not Hispanic)", "हिन्दी", "a/../b", "25"]


def test_a_run_holds_every_figure_and_file(cli, client):
    table = TABLE.assign(group=["lone", *TABLE.group[1:]])
    ran = cli.audit(
        table, pdf=True, tracked=True, model={"train": {"features": ["signal"], "test_size": 0.7}}
    )
    run = client.get_run(ran.printed("Run"))
    metrics, tags = run.data.metrics, run.data.tags
    assert (run.info.status, run.info.run_name) == ("FINISHED", f"{tags['faircode.name']} v1")
    assert {file.path for file in client.list_artifacts(run.info.run_id)} >= FIVE_FILES
    assert np.isfinite(list(metrics.values())).all()
    for rows, name, parts in (
        (ran.rates, "rate", ["ci_low", "ci_high", "denominator"]),
        (ran.gaps, "metric", ["ci_low", "ci_high", "p_value", "n_group", "n_reference"]),
    ):
        for row in rows.to_dict("records"):
            key = f"group/{row['group'].lower()}/{row[name]}"
            logged = [metrics.get(k, np.nan) for k in (key, *(f"{key}.{part}" for part in parts))]
            assert logged == pytest.approx([row[k] for k in ("value", *parts)], nan_ok=True)
    assert run.data.params["model.train.features"] == "signal"
    assert tags["faircode.data_sha256"] == ran.record["provenance"]["data"]["sha256"]
    assert tags["faircode.data_sha256"].startswith(run.inputs.dataset_inputs[0].dataset.digest)
    assert "Warning: similar accuracy hides unequal errors" in tags["mlflow.note.content"]
    query = "tags.`faircode.warning` = 'confirmed' and metrics.worst_equalized_odds_gap > 0.2"
    assert run.info.run_id in [found.info.run_id for found in client.search_runs(["0"], query)]
    assert "mlflow ui" in ran.printed("MLflow")


def test_awkward_names_get_distinct_keys(cli, client):
    ran = cli.audit(TABLE.assign(group=np.resize(NAMES, len(TABLE))), tracked=True)
    keys = client.get_run(ran.printed("Run")).data.metrics
    assert sum(key.endswith("/selection_rate") for key in keys) == len(NAMES)
    assert f"group/{slug('<25')}/accuracy" in keys


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_gives_a_legal_key_of_its_own(a, b):
    _validate_metric_name(f"{slug(a * 50)}/{slug(b)}/negative_predictive_value.denominator")
    assert (slug(a) == slug(b)) == (a.casefold() == b.casefold())


def test_bad_input_fails_the_run_and_leaves_an_earlier_report_alone(cli, client):
    good = cli.audit(TABLE)
    before = (good.folder / "audit.json").read_bytes()
    bad = cli("run", cli.config(TABLE, groups={"nope": {}}), "--out", good.folder)
    assert bad.refused("no column 'nope'", "from an earlier run")
    [run] = client.search_runs(["0"], max_results=1)
    assert (run.info.status, client.list_artifacts(run.info.run_id)) == ("FAILED", [])
    assert (good.folder / "audit.json").read_bytes() == before
    assert "Report" not in bad.out


def test_a_new_audit_clears_what_an_earlier_one_left(cli):
    first = cli.audit(TABLE, "--baseline", cli.audit(TABLE).folder)
    (first.folder / "notes.txt").write_text("mine")
    assert cli("audit", cli.config(TABLE), "--no-tracking", "--out", first.folder).code == 0
    assert not (first.folder / "changes.csv").exists()
    assert (first.folder / "notes.txt").read_text() == "mine"


def test_each_run_gets_its_own_folder_by_default(cli):
    config = cli.config(TABLE)
    assert len({cli("audit", config, "--no-tracking").printed("Record") for _ in range(2)}) == 2


def test_an_unreachable_server_fails_before_any_work(cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        )
        ran = cli.audit(TABLE, tracked=True)
    assert ran.refused("cannot be reached", "--no-tracking")
    assert "Reading" not in ran.err
    assert "secret" not in ran.err


def test_the_files_outlive_a_failure_to_log(cli, client, monkeypatch):
    (cli.folder / "blocked").write_text("a file, where the artifacts need a folder")
    experiment = client.create_experiment("blocked", str(cli.folder / "blocked"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment)
    ran = cli.audit(TABLE, pdf=True, tracked=True)
    assert ran.refused("Logging to MLflow failed", str(ran.folder / "report.pdf"))
    assert {file.name for file in ran.folder.iterdir()} >= FIVE_FILES


def test_missing_pango_is_reported_before_any_work(cli, monkeypatch):
    monkeypatch.setattr("pipeline.support.prerequisites._loads", lambda library: False)
    ran = cli.audit(TABLE, pdf=True)
    assert ran.refused("apt-get install libpango")
    assert "Reading" not in ran.err


def test_no_row_or_local_path_is_stored(cli, client):
    table = TABLE.assign(who=[f"name{n}@example.org" for n in TABLE.index])
    ran = cli.audit(
        table, tracked=True, data={"person": "who"}, model={"train": {"features": ["signal"]}}
    )
    stored = str(client.get_run(ran.printed("Run")).data).encode()
    stored += b"".join(file.read_bytes() for file in ran.folder.iterdir())
    assert not re.search(rb"name\d+@", stored)
    assert str(cli.folder) not in str(ran.record)


def test_one_call_logs_to_a_scripts_own_run(cli, client):
    def call(decisions, **options):
        return log_audit(
            TABLE.label, decisions, {"group": TABLE.group}, name="in-script", favourable="negative",
            reference={"group": "B"}, meaning="defaulted", tolerance=0.08, **options,
        )  # fmt: skip

    with mlflow.start_run(run_name="mine") as active:
        mlflow.log_param("name", "theirs")
        result = call(TABLE.decision)
        assert mlflow.active_run().info.run_id == active.info.run_id
    run = client.get_run(active.info.run_id)
    assert (run.info.run_name, run.data.tags["faircode.outcome"]) == ("mine", result.outcome)
    assert {file.path for file in client.list_artifacts(run.info.run_id)} >= FIVE_FILES
    call(TABLE.score >= 0.7, baseline=run.info.run_id, out="second")
    assert cli("verify", "second/report.pdf").code == 0
    assert "the intervals are paired" in (cli.folder / "second" / "report.html").read_text()
