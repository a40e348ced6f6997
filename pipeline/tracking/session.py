"""Reach the tracking store, and hold one run open in it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from unittest.mock import patch

import mlflow
from filelock import FileLock

from faircode import InputError
from pipeline.data.source import public_name

# Two tries of ten seconds; MLflow's own defaults wait for many minutes.
_QUICK = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


@dataclass(frozen=True)
class Run:
    client: mlflow.MlflowClient
    id: str
    experiment_id: str

    @property
    def link(self) -> str:
        uri = mlflow.get_tracking_uri()
        server = public_name(uri).rstrip("/") if uri.startswith("http") else ""
        return f"{server}/#/experiments/{self.experiment_id}/runs/{self.id}"

    @property
    def how_to_open(self) -> str:
        uri = mlflow.get_tracking_uri()
        if uri.startswith("http"):
            return self.link
        store = uri if uri.startswith(("sqlite:", "file:")) else public_name(uri)
        command = f"mlflow ui --backend-store-uri {shlex.quote(store)}"
        return f"{command}, then open http://127.0.0.1:5000{self.link}"


def store_lock() -> AbstractContextManager[object]:
    """Runs that start together would otherwise race to create a SQLite store's tables."""
    scheme, _, path = mlflow.get_tracking_uri().partition(":///")
    return FileLock(f"{path.partition('?')[0]}.lock") if scheme == "sqlite" else nullcontext()


def connect() -> mlflow.MlflowClient:
    uri = mlflow.get_tracking_uri()
    try:
        with store_lock(), patch.dict(os.environ, _QUICK):
            client = mlflow.MlflowClient()
            client.search_experiments(max_results=1)
    except Exception as error:  # each kind of store fails in its own way
        reason = str(error).replace(uri, public_name(uri))[:300]
        raise InputError(
            f"The MLflow tracking store at {public_name(uri)} cannot be reached. Check "
            f"MLFLOW_TRACKING_URI, or pass --no-tracking. ({reason})"
        ) from error
    return client


def _as_run(client: mlflow.MlflowClient, active: mlflow.ActiveRun) -> Run:
    return Run(client, active.info.run_id, active.info.experiment_id)


@contextmanager
def tracked_run() -> Iterator[Run]:
    """The caller's active run, the one that `mlflow run` made, or else a new one."""
    client = connect()
    if active := mlflow.active_run():
        yield _as_run(client, active)
        return
    try:
        with store_lock():
            run = _as_run(client, mlflow.start_run())
    except mlflow.MlflowException as error:
        raise InputError(f"MLflow could not start a run: {error.message}") from error
    try:
        yield run
    except BaseException as error:
        # The first error is the one to report, also where the store itself has gone.
        with suppress(Exception), patch.dict(os.environ, _QUICK):
            mlflow.end_run("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
        raise
    mlflow.end_run()
