"""What only real processes show: the launcher, a server, and runs that start together."""

import os
import shlex
import socket
import subprocess
import time
import tomllib
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import mlflow
import psutil
import pytest
import yaml
from mlflow.projects._project_spec import load_project
from packaging.requirements import Requirement

from pipeline.cli import _parser
from pipeline.cli.launcher import as_flags
from tests.support import BIN, FIVE_FILES, PROJECT, pdf_pages, people

pytestmark = pytest.mark.slow


def environment(**more):
    inherited = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    return inherited | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | more


def launch(folder, *words):
    command = [BIN / "mlflow", "run", PROJECT, "--env-manager", "local", *words]
    return subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)


def test_pins_are_in_step():
    pins = (PROJECT / "requirements.txt").read_text().splitlines()
    conda = yaml.safe_load((PROJECT / "conda.yaml").read_text())
    assert conda["dependencies"][-1]["pip"] == pins
    assert "pango" in conda["dependencies"]
    versions = {Requirement(pin).name.lower(): pin.split("==")[1].split()[0] for pin in pins}
    for line in tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]:
        assert versions[Requirement(line).name] in Requirement(line).specifier
    for pin in (PROJECT / "requirements-dev.txt").read_text().splitlines():
        assert (
            Requirement(pin).name not in versions or f"=={versions[Requirement(pin).name]}" in pin
        )


def test_mlflow_run_from_another_folder(tmp_path):
    ran = launch(tmp_path)
    assert ran.returncode == 0, ran.stderr
    [pdf] = tmp_path.glob("reports/*/report.pdf")
    assert "Synthetic data" in pdf_pages(pdf)[0]
    assert "Warning: similar accuracy hides unequal errors" in pdf_pages(pdf)[0]

    bad = launch(tmp_path, "-P", "config=no such.yaml")
    assert "There is no config file no such.yaml" in bad.stderr
    assert "Traceback" not in bad.stderr
    runs = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["0"])
    launched = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert [run.info.status for run in launched] == ["FAILED", "FINISHED"]
    [start] = [run for run in runs if "Starting model" in run.info.run_name]
    assert (start.data.metrics["_/warning"], start.data.metrics["_/passed"]) == (1, 0)
    assert (launched[1].data.metrics["_/warning"], launched[1].data.metrics["_/passed"]) == (0, 1)


def test_every_entry_point_is_a_command_that_parses():
    project = load_project(str(PROJECT))
    for name in ("main", "train", "audit", "report", "compare", "gate"):
        entry = project.get_entry_point(name)
        values = {key: f"my {key}" for key in entry.parameters}
        values.pop("replace", None)
        words = shlex.split(
            entry.compute_command(values | {"replace": "True"} if name == "main" else values, None)
        )
        arguments = _parser().parse_args(as_flags(words[3:]))
        assert getattr(arguments, "replace", False) == (name == "main")
        assert arguments.command == name.replace("main", "run")
        assert values.items() <= vars(arguments).items()


def test_four_runs_started_together_on_a_new_store(cli):
    config = cli.config(people(300), model={"train": {"features": ["signal"]}}, name="together")
    command = [BIN / "faircode-audit", "run", config]
    started = [
        subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) for _ in range(4)
    ]
    for process in started:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    store = f"sqlite:///{cli.folder}/mlflow.db"
    assert len(mlflow.MlflowClient(store, store).search_model_versions("name = 'together'")) == 4
    assert len(list(cli.folder.glob("reports/*/report.pdf"))) == 4


@contextmanager
def running_server(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process = psutil.Popen(
        [BIN / "mlflow", "server", "--port", str(port), "--workers", "1"],
        cwd=folder,
        env=environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        for _ in range(240):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@pytest.fixture
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("server")) as address:
        yield address


def test_a_server_with_proxied_artifacts(cli, server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    table = people(600)
    first = cli.audit(table, pdf=True, tracked=True, model={"train": {"features": ["signal"]}})
    client, uri = mlflow.MlflowClient(), first.printed("Model")
    assert client.get_run(first.printed("Run")).info.artifact_uri.startswith("mlflow-artifacts:")
    assert {file.path for file in client.list_artifacts(first.printed("Run"))} >= FIVE_FILES
    assert first.printed("MLflow").startswith(server)
    second = cli.audit(table, "--model", uri, "--baseline", uri, tracked=True)
    assert second.gaps.equals(first.gaps)
    assert second.record["comparison"]["correlations"]
    assert cli("gate", uri).code == 3
    report = cli.write("report", run := second.printed("Run"))
    assert cli("verify", report.folder / "report.pdf").code == 0
    version = client.get_model_version(*uri.split("/")[1:])
    assert f"({server}/#/experiments/0/runs/{run}/artifacts/report.pdf)" in version.description
    with urlopen(f"{server}/get-artifact?path=report.pdf&run_uuid={run}") as served:
        assert served.read() == (report.folder / "report.pdf").read_bytes()
