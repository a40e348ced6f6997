"""Audits on a registered version: at once, without rights, among people's notes, at a cutoff."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mlflow
import pytest
from mlflow.protos.databricks_pb2 import BAD_REQUEST, PERMISSION_DENIED
from sklearn.linear_model import LogisticRegression

from faircode.errors import InputError
from pipeline import log_audit
from pipeline.record.migration import parse_record
from pipeline.record.serving import audited_terms
from pipeline.report.capacity import DETAIL_CAPACITIES, SUMMARY_CAPACITIES
from pipeline.report.page import html
from pipeline.review.gate import with_gate
from pipeline.tracking import audits, versions
from pipeline.tracking.session import Run, tracked_run
from pipeline.tracking.version_page import Entry, with_entries
from pipeline.tracking.version_tags import LONGEST_TERMS, VersionAudit, audits_of
from tests.support import PROJECT, people

FAIR, UNFAIR = people(8000), people(2000, gap=0.8)
CAVEAT = "The verdict holds only at cutoff 0.45. The model as served may decide otherwise."


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry") / "model"
    model = LogisticRegression().fit(FAIR[["signal"]], FAIR.label)
    mlflow.sklearn.save_model(model, folder, pip_requirements=[], serialization_format="skops")
    return folder


class Version:
    def __init__(self, cli, client, saved):
        self.cli, self.client, self.name = cli, client, re.sub(r"\W", "-", cli.folder.name)
        client.create_registered_model(self.name)
        client.create_model_version(self.name, str(saved))
        self.key, self.uri = (self.name, "1"), f"models:/{self.name}/1"

    def audit(self, table, *words, pdf=False, **model):
        model = {"uri": self.uri, "drivers": False, **model}
        return self.cli.audit(table, *words, pdf=pdf, tracked=True, model=model)

    @property
    def now(self):
        return self.client.get_model_version(*self.key)


@pytest.fixture
def version(cli, client, saved):
    return Version(cli, client, saved)


def record_of(ran):
    return parse_record((ran.folder / "audit.json").read_bytes(), "")


def new_run(client):
    return Run(client, client.create_run("0").info.run_id, "0")


@pytest.mark.parametrize("write", ["set_model_version_tag", "update_model_version"])
def test_a_failing_audit_that_overtakes_a_passing_one(cli, client, version, monkeypatch, write):
    passing, failing = record_of(cli.audit(FAIR)), record_of(cli.audit(UNFAIR))
    original, other = getattr(client, write), new_run(mlflow.MlflowClient())

    def overtaken(*given, **named):
        if "faircode.gate" in given or named:
            monkeypatch.setattr(client, write, original)
            versions.mark_version(other, version.key, failing)
        original(*given, **named)

    monkeypatch.setattr(client, write, overtaken)
    versions.mark_version(new_run(client), version.key, passing)
    tags, description = version.now.tags, version.now.description
    assert (tags["faircode.gate"], tags["faircode.audit_run_id"]) == ("failed", other.id)
    assert (description.count("**Fails.**"), description.count("**Passes.**")) == (1, 1)


def test_a_write_that_the_database_refuses_once_is_repeated(client, version, monkeypatch):
    def colliding(write):
        seen = set()

        def once(self, *given):
            if (key := str(given[:3])) not in seen:
                seen.add(key)
                raise mlflow.MlflowException("UniqueViolation: duplicate key", BAD_REQUEST)
            return write(self, *given)

        return once

    for name in ("set_model_version_tag", "log_inputs"):
        monkeypatch.setattr(
            mlflow.MlflowClient, name, colliding(getattr(mlflow.MlflowClient, name))
        )
    run = client.get_run(version.audit(UNFAIR).printed("Run"))
    assert (len(run.inputs.dataset_inputs), version.now.tags["faircode.gate"]) == (1, "failed")


def test_an_experiment_that_another_run_creates_meanwhile(client, monkeypatch):
    create = mlflow.MlflowClient.create_experiment

    def overtaken(self, name):
        create(self, name)
        return create(self, name)

    monkeypatch.setattr(mlflow.MlflowClient, "create_experiment", overtaken)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "made at once")
    with tracked_run("run") as run:
        assert client.get_experiment(run.experiment_id).name == "made at once"


def test_replace_retires_no_audit_that_arrived_meanwhile(client, version, monkeypatch):
    earlier, other = version.audit(UNFAIR), new_run(client)
    mark_version = versions.mark_version

    def overtaken(*given, **named):
        mark_version(other, version.key, record_of(earlier))
        mark_version(*given, **named)

    monkeypatch.setattr(versions, "mark_version", overtaken)
    assert version.audit(UNFAIR, "--replace").code == 0
    retired = [audit.run_id for audit in audits_of(version.now) if audit.retired_by]
    assert (retired, len(audits_of(version.now))) == ([earlier.printed("Run")], 3)


def test_missing_rights_are_said_before_the_work(cli, version, monkeypatch):
    def denied(*_):
        raise mlflow.MlflowException("Permission denied", PERMISSION_DENIED)

    for name in ("set_model_version_tag", "set_registered_model_tag"):
        monkeypatch.setattr(mlflow.MlflowClient, name, denied)
    training = cli.config(UNFAIR, name=version.name, model={"train": {"features": ["signal"]}})
    for ran in (version.audit(UNFAIR), cli("train", training), cli("run", training)):
        assert ran.refused("Permission denied", "right to edit this model")
        assert "Reading" not in ran.err
    with pytest.raises(InputError, match="right to edit this model"):
        log_audit(
            FAIR.label,
            FAIR.decision,
            FAIR.group,
            name="x",
            favourable="positive",
            model=version.uri,
        )
    with pytest.raises(InputError, match="right to edit this model"):
        mlflow.models.evaluate(
            mlflow.pyfunc.load_model(version.uri),
            UNFAIR[["signal", "group", "label"]],
            targets="label",
            model_type="classifier",
            evaluators="faircode",
            evaluator_config={"groups": ["group"], "favourable": "positive", "model": version.uri},
        )
    assert not Path("reports").exists()
    assert cli.audit(UNFAIR, model={"uri": version.uri, "drivers": False}).code == 0  # untracked


@contextmanager
def stand_in_server(*, with_workspaces=False):
    """Like MLflow 2's, it knows no logged models."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "logged-models" in self.path or not ("/api/2.0/" in self.path or with_workspaces):
                self.send_error(404)
                return
            info = {"run_id": "a" * 32, "experiment_id": "0", "lifecycle_stage": "active"}
            self.send_response(200)
            self.end_headers()
            answer = {"run": {"info": info}, "experiment": {"workspace": "default"}}
            self.wfile.write(json.dumps(answer | {"workspaces_enabled": True}).encode())

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_mlflow_2_server_is_named_before_any_fitting(cli, monkeypatch):
    trained = cli.config(UNFAIR, model={"train": {"features": ["signal"]}})
    scores = {"score": {"column": "score", "threshold": 0.5}}
    mitigated = cli.config(UNFAIR, model=scores, mitigation={"constraint": "equalized_odds"})
    with stand_in_server() as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        for ran in (cli("train", trained), cli("run", trained), cli("audit", mitigated)):
            assert ran.refused("older than MLflow 3", "--no-tracking"), ran.err
            assert "Reading" not in ran.err
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{address}/logged-models")
        lost = cli("train", trained)
    assert lost.refused("404 (Not Found)")
    assert "<" not in lost.err


@pytest.mark.parametrize(
    ("chosen", "ending"), [("risk", "?workspace=risk"), ("", "?workspace=default"), ("", "")]
)
def test_links_name_the_workspace_where_the_server_has_any(monkeypatch, chosen, ending):
    with stand_in_server(with_workspaces=bool(ending)) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("MLFLOW_WORKSPACE", chosen)
        run = Run(mlflow.MlflowClient(), "a" * 32, "7")
        page = f"{address}/#/experiments/7/runs/{run.id}"
        assert run.how_to_open == page + ending
        assert run.report_link == f"{page}/artifacts/report.pdf{ending}"


def entry(digit, outcome="flagged", **more):
    verdicts = {"faircode.outcome": outcome, "faircode.gate": "failed"}
    link = f"/#/experiments/0/runs/{digit * 32}"
    return Entry(VersionAudit(run_id=digit * 32, verdicts=verdicts, **more), f"v{digit}", link)


@pytest.mark.parametrize(
    "written",
    [
        "**Fairness audits**\n\n- {}\n- Signed off, ticket 41",
        "**Fairness audits**\n\n- Read me first\n- {}\n  - Checked by Ana\n\nMore:\n\n- a point\n",
        "  Above\r\n\r\n**Fairness audits**\r\n\r\n- {} (accepted by Legal, \\1)\r\n",
        "**Fairness audits** are due in March.\n\nOur own heading\n\n1. See {}",
    ],
)
def test_only_our_entry_changes_in_a_description(written):
    old, new = entry("1", retired_by="2" * 32), entry("2")
    text = with_entries(written.format(entry("1").text()), [new, old])
    assert text.replace(f"\n- {new.text()}", "", 1) == written.format(
        f"{entry('1').text()} (retired)"
    )
    assert new.text() in text
    assert with_entries(text, [new, old]) == text


def test_a_full_description_gives_up_our_mildest_entry_and_nobodys_text():
    mild, worst = entry("1", "inconclusive"), entry("2", "warning")
    written = f"{'x' * 4750}\n\n**Fairness audits**\n\n- {mild.text()}\n- Signed off"
    text = with_entries(written, [worst, mild])
    assert text == written.replace(f"- {mild.text()}\n", "") + f"\n- {worst.text()}"
    assert with_entries("x" * 4990, [worst]) == "x" * 4990


def test_a_sign_off_outlives_later_audits_and_reports(client, version):
    ran = version.audit(UNFAIR)
    first, record = ran.printed("Run"), record_of(ran)
    signed = f"{version.now.description}\n- Signed off, ticket 41"
    client.update_model_version(*version.key, signed)
    client.set_tag(first, "mlflow.note.content", "My own notes")
    versions.mark_version(new_run(client), version.key, record)
    assert version.now.description.startswith(f"{signed}\n- [")
    audits.add_report(record, (ran.folder / "audit.json").read_bytes(), {"report.pdf": b"PDF"})
    assert "report.pdf)\n- Signed off, ticket 41\n- [" in version.now.description
    assert client.get_run(first).data.tags["mlflow.note.content"] == "My own notes"


def test_a_teams_own_files_in_its_run_are_left_alone(cli, client, monkeypatch):
    own = client.create_run("0").info.run_id
    client.log_text(own, "interest rates", "rates.csv")
    monkeypatch.setenv("MLFLOW_RUN_ID", own)
    audit = client.get_run(cli.audit(UNFAIR, tracked=True).printed("Run"))
    assert audit.data.tags["mlflow.parentRunId"] == own
    assert mlflow.artifacts.load_text(f"runs:/{own}/rates.csv") == "interest rates"


def test_a_pass_at_another_cutoff_is_no_pass_of_the_version(cli, client, version):
    ran = version.audit(FAIR, pdf=True, threshold=0.45)
    run, tags = client.get_run(ran.printed("Run")), version.now.tags
    assert run.data.tags["faircode.audited"] == tags["faircode.audited"] == "at cutoff 0.45"
    assert tags["faircode.gate"] == "passed at cutoff 0.45"
    assert tags["faircode.outcome"] == "within_tolerance at cutoff 0.45"
    assert run.info.run_name.endswith("v1 at cutoff 0.45")
    assert tags["faircode.decision"] == "pass at cutoff 0.45"
    assert f"**{ran.record['gate']['summary']}** {CAVEAT}" in version.now.description
    assert CAVEAT in ran.pages[0]
    assert CAVEAT in run.data.tags["mlflow.note.content"]

    gated = cli("gate", version.uri, "--summary", "summary.md")
    assert (gated.code, gated.out.startswith("Passes: ")) == (0, True)
    assert CAVEAT in gated.out
    assert CAVEAT in Path("summary.md").read_text()

    served = version.audit(FAIR)
    assert "faircode.audited" not in client.get_run(served.printed("Run")).data.tags
    assert version.now.tags["faircode.gate"] == "passed"
    assert version.now.tags["faircode.audited"] == "as served and at cutoff 0.45"
    assert version.now.description.count("\n- ") == 2


def test_a_cutoff_in_the_evaluator_and_in_a_script(cli, client, version):
    settings = {"groups": ["group"], "favourable": "positive", "threshold": 0.45}
    mlflow.models.evaluate(
        mlflow.pyfunc.load_model(version.uri),
        FAIR[["signal", "group", "label"]],
        targets="label",
        model_type="classifier",
        evaluators=["faircode"],
        evaluator_config={"faircode": settings | {"model": version.uri, "out": "evaluated"}},
    )
    log_audit(
        FAIR.label, None, FAIR.group, score=FAIR.score, threshold=0.45, name="script",
        favourable="positive", model=version.uri, out="script",
    )  # fmt: skip
    assert [audit.terms for audit in audits_of(version.now)] == ["at cutoff 0.45"] * 2
    for folder in ("evaluated", "script"):
        assert CAVEAT in Path(folder, "report.html").read_text()
        record = json.loads(Path(folder, "audit.json").read_text())
        gate, tags = record["gate"], client.get_run(record["provenance"]["run_id"]).data.tags
        assert tags["faircode.decision"] == gate["decision"] == "pass"
        assert tags["mlflow.note.content"].startswith(f"**{gate['summary']}**")
        assert version.now.description.count(gate["summary"]) == 2


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ({"output": "prediction"}, ""),
        ({"threshold": 0.0}, "at cutoff 0"),
        ({"output": "p_good", "threshold": 0.198}, "at cutoff 0.198 on output p_good"),
    ],
)
def test_page_one_and_the_tags_name_the_same_terms(model, terms):
    stored = json.loads((PROJECT / "tests" / "fixtures" / "format-1.json").read_text())
    stored["settings"]["model"] = {"uri": "models:/m/1", **model}
    stored |= {"remedy": None, "alternatives": []}
    record = with_gate(parse_record(json.dumps(stored).encode(), ""))
    said = re.findall(
        r"holds only (.*?)\. The model",
        html(record, b"", SUMMARY_CAPACITIES[0], DETAIL_CAPACITIES[0]),
    )
    assert (audited_terms(record), "".join(set(said))) == (terms, terms)


@pytest.mark.parametrize("retired_by", [None, "b" * 32])
def test_a_versions_audit_fits_a_tag_of_unity_catalog(retired_by):
    verdicts = {
        "faircode.outcome": "within_tolerance",
        "faircode.warning": "unconfirmed",
        "faircode.gate": "passed",
        "faircode.decision": "pass_with_limits",
    }
    audit = VersionAudit(
        run_id="a" * 32, verdicts=verdicts, terms="x" * LONGEST_TERMS, retired_by=retired_by
    )
    assert len(audit.as_tag()) <= 256
