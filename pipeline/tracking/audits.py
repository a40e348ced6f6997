"""Write an audit to its run, and read earlier audits back."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from faircode.errors import InputError
from faircode.result import AuditResult
from pipeline.config.schema import Settings
from pipeline.record.migration import parse_record
from pipeline.record.schema import (
    EARLIER_AUDITS,
    RECORD_FILE,
    REPORT_FILE,
    Candidate,
    Earlier,
    GateResult,
    Record,
)
from pipeline.tracking import entries
from pipeline.tracking.keys import slug
from pipeline.tracking.loading import registry_version
from pipeline.tracking.run_page import description, gate_part
from pipeline.tracking.session import (
    NOTE_TAG,
    Run,
    connect,
    despite_collisions,
    logging_failure,
    store_failure,
    tracked_run,
)
from pipeline.tracking.version_tags import audits_of
from pipeline.tracking.versions import sum_up

_PATIENCE_SECONDS = 3


def _log(
    run: Run, metrics: Mapping[str, float], params: Mapping[str, str], tags: Mapping[str, str]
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
def audit_run(file_names: Collection[str], *, unnamed: bool = False) -> Iterator[Run]:
    """A run that holds an audit, or files by the names of one's, gets a run beneath it."""
    with tracked_run(unnamed=unnamed) as run:
        with logging_failure():
            is_taken = not run.is_new and _is_taken(run, {*file_names, *entries.TABLES})
        with tracked_run(unnamed=True, nested=True) if is_taken else nullcontext(run) as own:
            yield replace(own, is_nested=is_taken)


def _is_taken(run: Run, file_names: Collection[str]) -> bool:
    tags = run.client.get_run(run.id).data.tags
    if entries.OUTCOME_TAG in tags or entries.ALARM_TAG in tags:
        return True
    return any(file.path in file_names for file in run.client.list_artifacts(run.id))


def log_settings(run: Run, config: Settings, *, shared: bool = False) -> None:
    """A `shared` run is a team's own, whose parameters are left as they are."""
    run.settings.add(config.model_dump_json())
    prefix = "faircode." if shared else ""
    params = {prefix + key: value for key, value in entries.parameters(config).items()}
    despite_collisions(lambda: _log(run, {}, params, {}))  # `begin` may still be at it
    if run.unnamed:
        run.client.set_tag(run.id, "mlflow.runName", config.name)


def begin(run: Run, config: Settings, *, shared: bool = False) -> Callable[[], list[Earlier]]:
    """Log the settings and look up earlier audits while the audit goes on.

    The report never depends on either, so a store that dies or hangs cannot hold it up.
    """
    found: list[Earlier] = []
    run.settings.add(config.model_dump_json())  # an error may come before the thread has begun

    def work() -> None:
        with suppress(Exception):  # logging the results meets the same fault, and reports it
            log_settings(run, config, shared=shared)
            found.extend(earlier_audits(run, config.name))

    thread = Thread(target=work, daemon=True)
    thread.start()

    def history() -> list[Earlier]:
        thread.join(_PATIENCE_SECONDS)
        return list(found)

    return history


def log_files(run: Run, files: Mapping[str, bytes]) -> None:
    """From memory, since another run may have replaced the files in the output folder by now."""
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        run.client.log_artifacts(run.id, folder)


def log_record(
    run: Run, record: Record, files: Mapping[str, bytes], *, with_metrics: bool = True
) -> None:
    log_files(run, files)
    for name, table in entries.tables(record).items():
        run.client.log_table(run.id, table, name)
    data = record.provenance.data
    if data.sha256:
        dataset = Dataset(
            data.name[:200], data.sha256[:32], "local", json.dumps({"uri": data.name})
        )
        used = DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])
        despite_collisions(lambda: run.client.log_inputs(run.id, [used]))
    metrics = entries.record_metrics(record) if with_metrics or run.is_nested else {}
    _log(run, metrics, {}, entries.tags(record))
    if not run.note():
        report_link = run.report_link if REPORT_FILE in files else None
        run.client.set_tag(run.id, NOTE_TAG, description(record, report_link))


def add_report(record: Record, content: bytes, report: Mapping[str, bytes]) -> None:
    """Give the audit's own run the report that it was logged without."""
    client, run_id = connect(), str(record.provenance.run_id)
    run = Run(client, run_id, client.get_run(run_id).info.experiment_id)
    if run.has_report() or _download(client, run_id, [RECORD_FILE])[RECORD_FILE] != content:
        return
    present = {artifact.path for artifact in client.list_artifacts(run_id)}
    log_files(run, {name: file for name, file in report.items() if name not in present})
    if run.note() == description(record, None):
        client.set_tag(run_id, NOTE_TAG, description(record, run.report_link))
    if version := record.provenance.model.registered:
        with store_failure("The report is in the audit's run, but its version has no link to it"):
            sum_up(client, version)


def log_gate(run: Run, results: Sequence[GateResult]) -> None:
    """In a run that was made for the gate alone."""
    if not run.note():
        worst = min(results, key=lambda result: result.passed)
        verdict = "passed" if worst.passed else "failed"
        _log(run, {}, {}, {entries.GATE_TAG: verdict, NOTE_TAG: gate_part(worst, 6)})
        mlflow.end_run("FINISHED" if worst.passed else "FAILED")


def log_candidates(run: Run, candidates: Sequence[tuple[Candidate, AuditResult | None]]) -> None:
    for candidate, result in candidates:
        tags = {"mlflow.parentRunId": run.id, "faircode.chosen": str(candidate.chosen).lower()}
        name = f"{candidate.model} {candidate.strategy}"
        child_id = run.client.create_run(run.experiment_id, tags=tags, run_name=name).info.run_id
        child = Run(run.client, child_id, run.experiment_id)
        params = {"model.train.family": candidate.model, "model.train.strategy": candidate.strategy}
        if result:
            verdicts = entries.verdict_tags(result.results, result.findings)
            _log(child, entries.metrics(result), params, verdicts)
        else:
            _log(child, {}, params, {"faircode.error": str(candidate.error)})
        run.client.set_terminated(child_id, "FINISHED" if result else "FAILED")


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
        content = _download(run.client, run_id, [RECORD_FILE])[RECORD_FILE]
        return parse_record(content, run_id).as_earlier()

    return [summary(earlier.info.run_id, earlier.data.tags) for earlier in reversed(found)]


def stored_files(reference: str, names: Sequence[str]) -> list[dict[str, bytes]]:
    """The named files of a run, or of each standing audit of a version, the worst first."""
    client = connect()
    runs = [reference.removeprefix("runs:/").partition("/")[0]]
    if version := registry_version(client, reference):
        runs = [audit.run_id for audit in audits_of(version) if not audit.retired_by]
    if not runs:
        raise InputError(f"{reference} has not been audited. Run with --model {reference}.")
    return [_download(client, run_id, names) for run_id in runs]


def _download(client: MlflowClient, run_id: str, names: Sequence[str]) -> dict[str, bytes]:
    with store_failure(f"Run {run_id} cannot be read", "Check the id and MLFLOW_TRACKING_URI."):
        present = {artifact.path for artifact in client.list_artifacts(run_id)}
        if RECORD_FILE not in present:
            raise InputError(f"Run {run_id} has no {RECORD_FILE}. Name a finished audit's run.")
        with TemporaryDirectory() as folder:
            return {
                name: Path(client.download_artifacts(run_id, name, folder)).read_bytes()
                for name in names
                if name in present
            }
