"""Reach the tracking store, and hold one run open in it."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

import mlflow
from filelock import FileLock

from faircode.errors import InputError
from pipeline.record.schema import REPORT_FILE
from pipeline.support.environment import environment
from pipeline.support.interruption import interrupting_signal
from pipeline.support.markdown import markdown_text
from pipeline.support.redaction import public_name, safe_message

NOTE_TAG = "mlflow.note.content"
_QUOTED = re.compile(r"""(?<!\w)('|")(.*?)\1(?!\w)""")
# Two tries of ten seconds; MLflow's own defaults wait for many minutes.
_QUICK = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


@dataclass(frozen=True)
class Run:
    client: mlflow.MlflowClient
    id: str
    experiment_id: str
    unnamed: bool = False  # nobody chose its name, so we may
    is_nested: bool = False
    settings: list[str] = field(default_factory=list)  # as text, once they are read

    def note(self) -> str | None:
        return self.client.get_run(self.id).data.tags.get(NOTE_TAG)

    def has_report(self) -> bool:
        return any(file.path == REPORT_FILE for file in self.client.list_artifacts(self.id))

    @property
    def report_link(self) -> str:
        return f"{self.link}/artifacts/{REPORT_FILE}"

    @property
    def link(self) -> str:
        uri = mlflow.get_tracking_uri()
        server = public_name(uri).rstrip("/") if uri.startswith("http") else ""
        root = "/ml" if uri.startswith("databricks") else f"{server}/#"
        return f"{root}/experiments/{self.experiment_id}/runs/{self.id}"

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
    file = unquote(path.partition("?")[0])
    return FileLock(f"{file}.lock") if scheme == "sqlite" else nullcontext()


@contextmanager
def store_failure(problem: str, way_out: str = "") -> Iterator[None]:
    """Stores, proxies and artifact backends each fail in their own way, and quote their address."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem}: {safe_message(error)[:300]}\n{way_out}".strip()) from None


def logging_failure(saved: str = "") -> AbstractContextManager[None]:
    return store_failure("Logging to MLflow failed", saved)


@contextmanager
def _reaching_store() -> Iterator[None]:
    problem = f"The MLflow tracking store at {public_name(mlflow.get_tracking_uri())}"
    way_out = "Check MLFLOW_TRACKING_URI, or pass --no-tracking."
    with (
        store_failure(f"{problem} cannot be reached", way_out),
        store_lock(),
        environment(**_QUICK),
    ):
        yield


def connect() -> mlflow.MlflowClient:
    with _reaching_store():
        client = mlflow.MlflowClient()
        client.search_experiments(max_results=1)
    return client


def _reason(error: BaseException, settings: list[str]) -> str:
    """Without the values that it quotes from the data."""
    if not isinstance(error, InputError | OSError):
        return f"An unexpected {type(error).__name__}; the terminal has its trace."
    known = "".join(settings).casefold()
    text = safe_message(error)
    if known and error.__cause__:  # a model or a reader may put values anywhere in its own words
        text = f"{text.partition(': ')[0]}. The terminal has the rest."
    text = _QUOTED.sub(lambda q: q[0] if not known or q[2].casefold() in known else "…", text)
    return re.sub("…(, …)+", "…", text)[:1000]


def _log_reason(run: Run, reason: str) -> None:
    run.client.set_tag(run.id, "faircode.error", reason)
    if not run.note():
        run.client.set_tag(run.id, NOTE_TAG, f"**The run failed.** {markdown_text(reason)}")


@contextmanager
def tracked_run(*, unnamed: bool = False, nested: bool = False) -> Iterator[Run]:
    """The caller's active run, the one in MLFLOW_RUN_ID, or else a new one."""
    client = connect()
    if (active := mlflow.active_run()) and not nested:
        yield Run(client, active.info.run_id, active.info.experiment_id)
        return
    unnamed |= "MLFLOW_RUN_ID" not in os.environ
    with store_failure("MLflow could not start a run"), store_lock(), environment(**_QUICK):
        info = mlflow.start_run(
            experiment_id=active.info.experiment_id if active else None, nested=nested
        ).info
    run = Run(client, info.run_id, info.experiment_id, unnamed)
    try:
        yield run
    except BaseException as error:
        killed = isinstance(error, KeyboardInterrupt) or interrupting_signal()
        # The first error is the one to report, also where the store itself has gone.
        with suppress(Exception), environment(**_QUICK):
            _log_reason(run, "It was interrupted." if killed else _reason(error, run.settings))
        with suppress(Exception), environment(**_QUICK):
            mlflow.end_run("KILLED" if killed else "FAILED")
        raise
    with logging_failure("All was logged, but the run could not be marked as finished."):
        mlflow.end_run()
