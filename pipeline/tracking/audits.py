"""Write an audit to its MLflow run, and read earlier audits back."""

import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import AuditResult
from pipeline.config.schema import Settings
from pipeline.record.migration import parse_record
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import (
    EARLIER_AUDITS,
    RECORD_FILE,
    Earlier,
    Record,
)
from pipeline.support.markdown import markdown_text
from pipeline.tracking import entries
from pipeline.tracking.artifacts import download, log_files
from pipeline.tracking.keys import slug
from pipeline.tracking.loading import registry_version
from pipeline.tracking.run_page import description, monitoring_description
from pipeline.tracking.session import (
    NOTE_TAG,
    Run,
    connect,
    despite_collisions,
    logging_failure,
    nested_run,
    store_failure,
    tracked_run,
)
from pipeline.tracking.version_tags import audits_of
from pipeline.tracking.versions import sum_up

_PATIENCE_SECONDS = 3
_NOTHING: Mapping[str, Any] = {}


def log_entries(
    run: Run,
    *,
    metrics: Mapping[str, float] = _NOTHING,
    params: Mapping[str, str] = _NOTHING,
    tags: Mapping[str, str] = _NOTHING,
) -> None:
    now = int(time.time() * 1000)
    run.client.log_batch(
        run.id,
        [Metric(key, float(value), now, 0) for key, value in metrics.items()],
        [Param(key, value) for key, value in params.items()],
        [RunTag(key, value) for key, value in tags.items()],
        synchronous=True,
    )


@contextmanager
def audit_run(command: str, file_names: Collection[str]) -> Iterator[Run]:
    """The run to log an audit to.

    Where the active run holds an audit already, or a file with one of `file_names`, this is a new
    run beneath it.
    """
    with tracked_run(command) as run:
        with logging_failure():
            is_taken = not run.is_new and _is_taken(run, {*file_names, *entries.TABLES})
        if is_taken:
            with nested_run(run, command) as child:
                yield child
        else:
            yield run


def _is_taken(run: Run, file_names: Collection[str]) -> bool:
    tags = run.client.get_run(run.id).data.tags
    if entries.OUTCOME_TAG in tags or entries.ALARM_TAG in tags:
        return True
    return any(file.path in file_names for file in run.client.list_artifacts(run.id))


def log_settings(run: Run, settings: Settings, *, shared: bool = False) -> None:
    """In a `shared` run the keys get a prefix, to keep clear of the caller's own parameters."""
    prefix = "faircode." if shared else ""
    params = {prefix + key: value for key, value in entries.parameters(settings).items()}
    # The thread of a `Beginning` may be logging the same parameters.
    despite_collisions(lambda: log_entries(run, params=params))
    run.rename(settings.name)


class Beginning:
    """Logs the settings and looks up earlier audits, on a thread beside the audit."""

    def __init__(self, run: Run, settings: Settings, *, shared: bool, with_history: bool) -> None:
        self._earlier: list[Earlier] = []
        self._thread = Thread(
            target=self._work, args=(run, settings, shared, with_history), daemon=True
        )
        self._thread.start()

    def _work(self, run: Run, settings: Settings, shared: bool, with_history: bool) -> None:
        with suppress(Exception):  # logging the results meets the same fault, and reports it
            # A parameter cannot be changed, and a caller whose audit fails may try again in the
            # same run with other settings. So a shared run gets them only with the results.
            if not shared:
                log_settings(run, settings)
            if with_history:
                self._earlier = earlier_audits(run, settings.name)

    def wait(self) -> None:
        """Only for a moment, so that a store that dies or hangs cannot hold up the report."""
        self._thread.join(_PATIENCE_SECONDS)

    def earlier_audits(self) -> list[Earlier]:
        self.wait()
        return self._earlier


def log_record(run: Run, record: AnyRecord, files: Mapping[str, bytes]) -> None:
    """Log a record's files, and name its data as the run's input."""
    log_files(run, files)
    data = record.provenance.data
    if data.sha256:
        source = json.dumps({"uri": data.name})
        dataset = Dataset(data.name[:200], data.sha256[:32], "local", source)
        used = DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])
        despite_collisions(lambda: run.client.log_inputs(run.id, [used]))


def log_verdict(run: Run, record: Record, *, with_report: bool) -> None:
    """Log a release audit's tags, and describe a run that has no note."""
    log_entries(run, tags=entries.tags(record))
    run.describe(_description(run, record, with_report=with_report))


def log_tables(run: Run, result: AuditResult) -> None:
    for name, table in entries.tables(result).items():
        run.client.log_table(run.id, table, name)


def _description(run: Run, record: Record, *, with_report: bool) -> str:
    report_link = run.report_link if with_report else None
    return description(record, report_link, _baseline_link(run.client, record))


def _baseline_link(client: MlflowClient, record: Record) -> str | None:
    """None where the baseline has no run, or that is deleted, hidden or in another store."""
    run_id = record.comparison.baseline.run_id if record.comparison else None
    if not run_id:
        return None
    try:
        info = client.get_run(run_id).info
    except mlflow.MlflowException:
        return None
    return (
        Run(client, run_id, info.experiment_id).link if info.lifecycle_stage == "active" else None
    )


def log_report(run: Run, name: str, record: AnyRecord, files: Mapping[str, bytes]) -> None:
    """Log a report that was made from stored records. It gets none of an audit's tags."""
    log_files(run, files)
    run.rename(name)
    if isinstance(record, Record):
        run.describe(_description(run, record, with_report=True))
    else:
        run.describe(monitoring_description(record, run.report_link))


def describe_training(run: Run, version: tuple[str, str]) -> None:
    """For a run of the `train` command."""
    name, number = version
    run.rename(f"{name} v{number}, training")
    audit = f"faircode-audit run CONFIG --model models:/{name}/{number}"
    run.describe(
        f"Trained version {number} of {markdown_text(name)}. **This run did not audit it.**\n\n"
        f"To audit it, run: {markdown_text(audit)}"
    )


def add_report(record: Record, content: bytes, report: Mapping[str, bytes]) -> None:
    """Give the audit's own run the report that it was logged without."""
    client = connect()
    run_id = str(record.provenance.run_id)
    run = Run(client, run_id, client.get_run(run_id).info.experiment_id)
    if run.has_report() or download(client, run_id, [RECORD_FILE])[RECORD_FILE] != content:
        return
    present = {artifact.path for artifact in client.list_artifacts(run_id)}
    log_files(run, {name: file for name, file in report.items() if name not in present})
    if run.note() == _description(run, record, with_report=False):
        client.set_tag(run_id, NOTE_TAG, _description(run, record, with_report=True))
    if version := record.provenance.model.registered:
        with store_failure("The report is in the audit's run, but its version has no link to it"):
            sum_up(client, version)


def earlier_audits(run: Run, name: str) -> list[Earlier]:
    """The latest finished audits of this name in the experiment, oldest first."""
    found = run.client.search_runs(
        [run.experiment_id],
        f"tags.`{entries.NAME_TAG}` = '{slug(name)}' and attributes.status = 'FINISHED'",
        max_results=EARLIER_AUDITS,
        order_by=["attributes.start_time DESC"],
    )

    def summary(run_id: str, tags: Mapping[str, str]) -> Earlier:
        if tag := tags.get(entries.HEADLINE_TAG):
            return Earlier.model_validate_json(tag)
        # Without that tag, the figures are only in the record.
        content = download(run.client, run_id, [RECORD_FILE])[RECORD_FILE]
        return parse_record(content, run_id).as_earlier()

    return [summary(earlier.info.run_id, earlier.data.tags) for earlier in reversed(found)]


def stored_files(reference: str, names: Sequence[str]) -> list[dict[str, bytes]]:
    """The named files of a run, or of each standing audit of a version, the worst first."""
    client = connect()
    if version := registry_version(client, reference):
        runs = [audit.run_id for audit in audits_of(version) if not audit.retired_by]
    else:
        runs = [reference.removeprefix("runs:/").partition("/")[0]]
    if not runs:
        raise InputError(f"{reference} has not been audited. Run with --model {reference}.")
    return [download(client, run_id, names) for run_id in runs]
