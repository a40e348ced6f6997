"""Reach MLflow's tracking store, hold a run open in it, and explain its failures."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from http.client import responses
from typing import TypeVar
from urllib.parse import quote, unquote

import mlflow
from filelock import FileLock
from mlflow.entities import RunInfo
from mlflow.tracking import _get_store
from mlflow.utils.workspace_context import get_request_workspace

from faircode.toolkit.basics import InputError
from pipeline.config.schema import Settings
from pipeline.record.schema import REPORT_FILE
from pipeline.support.environment import environment
from pipeline.support.interruption import interrupting_signal
from pipeline.support.markdown import markdown_text
from pipeline.support.redaction import public_name, safe_message
from pipeline.tracking.run_names import is_made_up, provisional_name

NOTE_TAG = "mlflow.note.content"
_FAILED = "**The run failed.**"
_FAILED_WITHIN = "**The fairness audit failed.**"
_QUOTED = re.compile(r"""(?<!\w)('|")(?P<content>.*?)\1(?!\w)""")
# Two tries of ten seconds; MLflow's own defaults wait for many minutes.
_QUICK = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
# How MLflow reports a database's unique violation, and its deadlock.
_COLLISIONS = ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS", "TEMPORARILY_UNAVAILABLE")
_RETRIES = 3
_Written = TypeVar("_Written")
_RAW_ANSWER = re.compile(r"endpoint (\S+) failed with error code (\d+) .*? body: '(.*)'", re.DOTALL)


@dataclass(frozen=True)
class Run:
    """An MLflow run that is open to us."""

    client: mlflow.MlflowClient
    id: str
    experiment_id: str
    unnamed: bool = False  # nobody chose its name, so we may
    is_new: bool = False  # we made it, so it holds nothing of anyone else's
    is_nested: bool = False  # we made it beneath another
    quotable: set[str] = field(default_factory=set)  # the settings as text, once they are read

    def allow_quoting(self, settings: Settings) -> None:
        """From now on, a failed run's reason keeps only the quotes that are in these settings.

        Any other may be a value from the data.
        """
        self.quotable.add(settings.model_dump_json())

    def note(self) -> str | None:
        """The description on the run's page, unless it only says that an earlier try failed."""
        note = self.client.get_run(self.id).data.tags.get(NOTE_TAG)
        return None if note and note.startswith(_FAILED_WITHIN) else note

    def describe(self, markdown: str) -> None:
        """A description that is there already is someone's own, and stays."""
        if not self.note():
            self.client.set_tag(self.id, NOTE_TAG, markdown)

    def rename(self, name: str) -> None:
        """A name that someone chose stays."""
        if self.unnamed:
            self.client.set_tag(self.id, "mlflow.runName", name)

    def has_report(self) -> bool:
        return any(file.path == REPORT_FILE for file in self.client.list_artifacts(self.id))

    @property
    def report_link(self) -> str:
        return self.file_link(REPORT_FILE)

    def file_link(self, name: str) -> str:
        return self._page(f"/artifacts/{name}")

    @property
    def link(self) -> str:
        return self._page("")

    def _page(self, path: str) -> str:
        uri = mlflow.get_tracking_uri()
        if uri.startswith("databricks"):
            root = "/ml"
        elif uri.startswith("http"):
            root = f"{public_name(uri).rstrip('/')}/#"
        else:  # the link is relative to whichever server will show the store
            root = "/#"
        page = f"{root}/experiments/{self.experiment_id}/runs/{self.id}{path}"
        return f"{page}?workspace={quote(self.workspace, safe='')}" if self.workspace else page

    @cached_property
    def workspace(self) -> str | None:
        """On a server that has workspaces, a link opens only if it names one, even the default."""
        if chosen := get_request_workspace():
            return chosen
        with suppress(mlflow.MlflowException):  # an older server cannot be asked
            if _get_store().supports_workspaces:
                return self.client.get_experiment(self.experiment_id).workspace
        return None

    @property
    def how_to_open(self) -> str:
        uri = mlflow.get_tracking_uri()
        if uri.startswith("http"):
            return self.link
        store = uri if uri.startswith(("sqlite:", "file:")) else public_name(uri)
        command = f"mlflow ui --backend-store-uri {shlex.quote(store)}"
        if self.workspace:
            command += " --enable-workspaces"
        return f"{command}, then open http://127.0.0.1:5000{self.link}"


def store_lock() -> AbstractContextManager[object]:
    """Runs that start together would otherwise race to create a SQLite store's tables."""
    scheme, _, path = mlflow.get_tracking_uri().partition(":///")
    file = unquote(path.partition("?")[0])
    return FileLock(f"{file}.lock") if scheme == "sqlite" else nullcontext()


@contextmanager
def store_failure(problem: str, way_out: str = "") -> Iterator[None]:
    """Turn any error into an InputError that names the problem and holds no secret.

    Stores, proxies and artifact backends each fail in their own way, and quote their address.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{problem}: {_cause(error)}\n{way_out}".strip()) from None


def _cause(error: Exception) -> str:
    """MLflow quotes the whole of a server's error page, of which only the status says anything."""
    text = safe_message(error)
    answer = _RAW_ANSWER.search(text)
    if not answer:
        return text[:300]
    endpoint, status, body = answer.groups()
    if "<" in body or not body.strip():
        body = responses.get(int(status), "no reason given")
    return f"the server answered {status} ({body.strip()[:200]}) to {endpoint}."


def despite_collisions(write: Callable[[], _Written]) -> _Written:
    """A database refuses one of two who create the same thing at once. A second try finds it."""
    for _ in range(_RETRIES):
        try:
            return write()
        except mlflow.MlflowException as error:
            if error.error_code not in _COLLISIONS:
                raise
    return write()


def logging_failure(saved: str = "") -> AbstractContextManager[None]:
    """`saved` tells the user what was kept despite the failure."""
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


def _reason(error: BaseException, quotable: set[str]) -> str:
    """Why a run failed, without the values that the error quotes from the data."""
    if not isinstance(error, InputError | OSError):
        return f"An unexpected {type(error).__name__}; the terminal has its trace."
    text = safe_message(error)
    # Before the settings are read no data is, so nothing needs to be hidden.
    if quotable:
        if error.__cause__:  # a model or a reader may put values anywhere in its own words
            text = f"{text.partition(': ')[0]}. The terminal has the rest."
        text = _without_other_quotes(text, "".join(quotable).casefold())
    return re.sub("…(, …)+", "…", text)[:1000]


def _without_other_quotes(text: str, known: str) -> str:
    def kept(quoted: re.Match[str]) -> str:
        return quoted[0] if quoted["content"].casefold() in known else "…"

    return _QUOTED.sub(kept, text)


def _describe_failure(run: Run, command: str, markdown: str) -> None:
    run.describe(markdown)
    if is_made_up(run.client.get_run(run.id).info.run_name):
        run.rename(provisional_name(command))


@contextmanager
def tracked_run(command: str) -> Iterator[Run]:
    """The caller's active run, the one in MLFLOW_RUN_ID, or else a new one."""
    client = connect()
    if active := mlflow.active_run():  # the caller ends it
        with logging_failure():
            info = client.get_run(active.info.run_id).info  # it may have been renamed since
        run = Run(client, info.run_id, info.experiment_id, unnamed=is_made_up(info.run_name))
        with _explaining_failure(run, command):
            yield run
        return
    is_new = "MLFLOW_RUN_ID" not in os.environ
    info = _start_run(parent=None)
    unnamed = is_new or is_made_up(info.run_name)
    run = Run(client, info.run_id, info.experiment_id, unnamed=unnamed, is_new=is_new)
    with _ending(run, command):
        yield run


@contextmanager
def nested_run(parent: Run, command: str) -> Iterator[Run]:
    """A new run beneath the active one. An error may end both, so they share what it may quote."""
    info = _start_run(parent)
    run = replace(parent, id=info.run_id, unnamed=True, is_new=True, is_nested=True)
    with _ending(run, command):
        yield run


def _start_run(parent: Run | None) -> RunInfo:
    experiment_id = parent.experiment_id if parent else None  # or MLflow finds or makes one
    way_out = "Name an experiment that you may edit in MLFLOW_EXPERIMENT_NAME."
    with (
        store_failure("MLflow could not start a run", way_out),
        store_lock(),
        environment(**_QUICK),
    ):
        started = despite_collisions(
            lambda: mlflow.start_run(experiment_id=experiment_id, nested=parent is not None)
        )
    return started.info


@contextmanager
def _explaining_failure(run: Run, command: str) -> Iterator[None]:
    """Say on a caller's run why the audit failed, if nobody named that run.

    `mlflow.models.evaluate` makes such a run, and would leave it failed without a reason.
    """
    try:
        yield
    except Exception as error:
        if run.unnamed:
            with suppress(Exception), environment(**_QUICK):
                reason = markdown_text(_reason(error, run.quotable))
                _describe_failure(run, command, f"{_FAILED_WITHIN} {reason}")
        raise


@contextmanager
def _ending(run: Run, command: str) -> Iterator[None]:
    """End the active run as finished, or as failed or killed with the reason."""
    try:
        yield
    except BaseException as error:
        killed = isinstance(error, KeyboardInterrupt) or interrupting_signal()
        # The first error is the one to report, also where the store itself has gone.
        with suppress(Exception), environment(**_QUICK):
            reason = "It was interrupted." if killed else _reason(error, run.quotable)
            run.client.set_tag(run.id, "faircode.error", reason)
            _describe_failure(run, command, f"{_FAILED} {markdown_text(reason)}")
        with suppress(Exception), environment(**_QUICK):
            mlflow.end_run("KILLED" if killed else "FAILED")
        raise
    with logging_failure("All was logged, but the run could not be marked as finished."):
        mlflow.end_run()
