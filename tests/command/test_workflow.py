"""Commands and calls from Python make the same checks, and keep the same things private."""

from pathlib import Path

import mlflow
import pytest

from faircode.errors import InputError
from pipeline import log_audit
from pipeline.support.background import started
from tests.support import people, write_no_report

TABLE = people(400).assign(day="2024-01-15")
PRIVATE = "Jane Roe"
WITH_STRAY_VALUE = TABLE.assign(decision=[PRIVATE, *TABLE.decision[1:]])


@pytest.fixture(autouse=True)
def without_pdf(monkeypatch):
    write_no_report(monkeypatch)


def call(table=TABLE, **options):
    return log_audit(
        table.label, table.decision, table.group, name="called", favourable="positive", **options
    )


@pytest.mark.parametrize("command", ["audit", "monitor"])
def test_a_failed_run_quotes_no_value_from_the_data(cli, client, command):
    data = {"period": {"column": "day"}} if command == "monitor" else {}
    assert cli.write(command, cli.config(WITH_STRAY_VALUE, data=data)).refused(PRIVATE)
    [run] = client.search_runs(["0"], max_results=1)
    assert (run.info.status, "decision" in run.data.tags["faircode.error"]) == ("FAILED", True)
    assert PRIVATE not in str(run.data.tags)


def test_nor_does_the_run_above_a_failed_one(cli, client, monkeypatch):
    taken = cli.audit(TABLE, tracked=True).printed("Run")
    monkeypatch.setenv("MLFLOW_RUN_ID", taken)
    assert cli.audit(WITH_STRAY_VALUE, tracked=True).refused(PRIVATE)
    tags = client.get_run(taken).data.tags
    assert "faircode.error" in tags
    assert PRIVATE not in str(tags)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "mine"}, "already has a rates.csv"),
        ({"baseline": "nowhere"}, "neither a folder"),
        ({"replace": True}, "Name one in `model`"),
        ({"report": {"logo": "none.png"}}, "none.png"),
    ],
)
def test_a_call_is_refused_before_the_work(cli, client, monkeypatch, options, message):
    Path("mine").mkdir()
    Path("mine/rates.csv").write_text("my own")
    monkeypatch.setattr(
        "pipeline.workflow.release.audit_decisions", lambda _: pytest.fail("It was audited.")
    )
    with pytest.raises(InputError, match=message):
        call(**options)


def test_a_failed_call_can_be_repeated_in_its_run_with_other_settings(cli, client):
    with mlflow.start_run() as active:
        with pytest.raises(InputError, match=PRIVATE):
            call(WITH_STRAY_VALUE, tolerance=0.05)
        call(tolerance=0.08)
    run = client.get_run(active.info.run_id)
    assert (run.info.status, run.data.params["faircode.audit.tolerance"]) == ("FINISHED", "0.08")
    assert "faircode.error" not in run.data.tags


def test_a_monitoring_run_names_its_data_and_keeps_its_name(cli, client):
    ran = cli.write("monitor", cli.config(TABLE, data={"period": {"column": "day"}}))
    run = client.get_run(ran.printed("Run"))
    assert run.info.run_name.endswith("monitored to 2024-01")
    assert len(run.inputs.dataset_inputs) == 1


TRAINED = {"train": {"features": ["signal"]}}


def test_a_new_models_report_is_laid_out_once_and_names_its_version(cli, monkeypatch):
    named = []

    def render(record, _content):
        named.append(record.provenance.model.registered)
        return b"", started(bytes)

    monkeypatch.setattr("pipeline.report.render.render", render)
    assert cli.audit(TABLE, pdf=True, tracked=True, model=TRAINED).code == 0
    assert len(named) == 1
    assert named[0] is not None


def test_the_audit_outlives_a_registry_that_refuses_its_model(cli, monkeypatch):
    def refuse(*_):
        raise mlflow.MlflowException("The registry is full.")

    monkeypatch.setattr("pipeline.tracking.saving.log_model", refuse)
    ran = cli("run", cli.config(TABLE, model=TRAINED), "--out", out := cli.folder / "out")
    assert ran.refused("The audit itself is complete")
    assert {"audit.json", "report.pdf"} <= {file.name for file in out.iterdir()}
