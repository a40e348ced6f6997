"""The command keeps users' files and secrets, whatever happens around it."""

import os
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mlflow
import numpy as np
import pytest

from pipeline.support.redaction import public_name
from tests.command.test_processes import environment
from tests.support import BIN, FIVE_FILES, people

pytestmark = pytest.mark.slow

TABLE = people(400)


def test_only_files_that_an_audit_wrote_are_replaced(cli):
    (out := cli.folder / "out").mkdir()
    (out / "report.pdf").write_text("signed")
    TABLE.to_csv(out / "changes.csv")
    config = cli.config(out / "changes.csv")
    for _ in range(2):
        assert cli("audit", config, "--no-tracking", "--out", out).code == 0
    assert (out / "report.pdf").read_text() == "signed"
    assert (out / "changes.csv").read_text() == TABLE.to_csv()
    assert cli("run", config, "--no-tracking", "--out", out).refused("report.pdf", "--out")
    assert cli("audit", config, "--no-tracking", "--baseline", out, "--out", out).refused("reads")
    (out / "rates.csv").write_text("my notes")
    assert cli("audit", config, "--no-tracking", "--out", out).refused("changed since")


def test_a_run_logs_its_own_files_when_another_shares_its_folder(cli, client, monkeypatch):
    from pipeline.tracking import audits

    log_record, other = audits.log_record, cli.config(people(900))

    def after_another_run(*arguments):
        subprocess.run(
            [BIN / "faircode-audit", "audit", other, "--no-tracking", "--out", "out"], check=True
        )
        log_record(*arguments)

    monkeypatch.setattr(audits, "log_record", after_another_run)
    ran = cli("audit", cli.config(TABLE), "--out", "out")
    assert '"rows_audited": 900' in Path("out/audit.json").read_text()
    logged = mlflow.artifacts.load_dict(f"runs:/{ran.printed('Run')}/audit.json")
    assert logged["provenance"]["data"]["rows_audited"] == 400


def test_the_stored_decisions_cannot_be_read_without_the_rows(cli):
    sealed = (cli.audit(TABLE).folder / "decisions.bits").read_bytes()
    bits = np.unpackbits(np.frombuffer(sealed, np.uint8))
    agreement = [(bits[at : at + 400] == TABLE.decision).mean() for at in range(len(bits) - 399)]
    assert 0.35 < min(agreement) < max(agreement) < 0.65


@pytest.mark.parametrize(
    "address",
    [
        "https://host/t.csv;jsessionid=SECRET",
        "https://host/a;token=SECRET/t.csv",
        "https://user:SECRET@host/t.csv?sig=SECRET#SECRET",
        "postgresql://user:SE/CRET@host/t.csv",
    ],
)
def test_a_location_is_stored_without_its_secrets(address):
    assert "CRET" not in public_name(address)
    assert public_name(address).endswith("t.csv")


def test_the_report_is_on_disk_before_a_dying_server_is_waited_for(cli):
    report = cli.folder / "out" / "report.pdf"

    class Dying(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith(("runs/create", "experiments/search")) or "/get" in self.path:
                info = '{"run_id": "%s", "experiment_id": "0", "lifecycle_stage": "active"}' % (
                    "a" * 32
                )
                self.send_response(200)
                self.end_headers()
                self.wfile.write(f'{{"run": {{"info": {info}}}}}'.encode())
                return
            deadline = time.time() + 60
            while not report.exists() and time.time() < deadline:
                time.sleep(0.1)
            self.send_error(400)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Dying) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"http://me:SECRET@127.0.0.1:{server.server_port}"
        ran = subprocess.run(
            [BIN / "faircode-audit", "run", cli.config(TABLE), "--out", report.parent],
            env=environment(MLFLOW_TRACKING_URI=uri), capture_output=True, text=True, timeout=50,
        )  # fmt: skip
        server.shutdown()
    assert ran.returncode == 2
    assert "The audit itself is complete" in ran.stderr
    assert {file.name for file in report.parent.iterdir()} >= FIVE_FILES
    assert "SECRET" not in ran.stdout + ran.stderr + (report.parent / "audit.json").read_text()


class Slow(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        Path("scoring").touch()
        time.sleep(60)


def test_sigterm_in_a_subfolder_with_an_accent_under_a_callers_run(cli):
    (folder := cli.folder / "José Q").mkdir()
    (scratch := cli.folder / "tmp").mkdir()
    mlflow.pyfunc.save_model("m", python_model=Slow(), pip_requirements=[])
    config = cli.config(TABLE, model={"uri": str(cli.folder / "m"), "inputs": "score"})
    config.rename(folder / "audit.yaml")
    process = subprocess.Popen(
        [BIN / "faircode-audit", "audit", "audit.yaml"],
        cwd=folder,
        env=environment(TMPDIR=str(scratch)),
    )
    while not (folder / "scoring").exists() and process.poll() is None:
        time.sleep(0.1)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert not [*scratch.rglob("*.parquet")]
    assert [path.name for path in cli.folder.glob("Jos*")] == ["José Q"]
    store = f"sqlite:///{folder}/mlflow.db"
    [run] = mlflow.MlflowClient(store).search_runs(["0"])
    assert run.info.status == "KILLED"

    cli.config(TABLE).rename(folder / "audit.yaml")
    own = mlflow.MlflowClient(store).create_run("0", run_name="loan-model-3").info.run_id
    command = [BIN / "faircode-audit", "audit", "audit.yaml"]
    subprocess.run(command, cwd=folder, env=environment(MLFLOW_RUN_ID=own), check=True)
    assert mlflow.MlflowClient(store).get_run(own).info.run_name == "loan-model-3"
    assert os.listdir(folder / "reports")  # noqa: PTH208


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_stages_and_latest_resolve_as_in_mlflow(cli, client):
    settings = {"name": "staged", "model": {"train": {"features": "signal"}}}
    for _ in range(2):
        cli("train", cli.config(TABLE, **settings))
    client.transition_model_version_stage("staged", "1", "Production")
    for suffix, version in (("Production", 1), ("Latest", 2)):
        facts = cli.audit(TABLE, "--model", f"models:/staged/{suffix}").record["provenance"]
        assert f"version {version}" in facts["model"]["description"]
    assert cli.audit(TABLE, **settings | {"name": "a@b"}).refused("Leave the @ out")


def test_an_empty_setting_is_no_traceback(cli):
    assert cli.audit(TABLE, "--set", "report.logo=").code == 0
