"""Write an audit to its run, and read earlier audits back."""

import json
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

import faircode
from faircode import InputError
from pipeline.config.schema import Config
from pipeline.record import EARLIER_AUDITS, RECORD_FILE, Candidate, Earlier, Record
from pipeline.tracking import entries
from pipeline.tracking.keys import slug
from pipeline.tracking.loading import registry_version
from pipeline.tracking.session import Run, connect

AUDIT_RUN_TAG = "faircode.audit_run_id"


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


def log_settings(run: Run, config: Config, *, shared: bool = False) -> None:
    """A `shared` run is a team's own, whose name and parameters are left as they are."""
    params = {"faircode." * shared + key: v for key, v in entries.parameters(config).items()}
    _log(run, {}, params, {})
    if not shared:
        _rename(run, r"[a-z]+-[a-z]+-\d+", config.name)  # MLflow's invented names look like this


def _rename(run: Run, if_named: str, name: str) -> None:
    if re.fullmatch(if_named, run.client.get_run(run.id).info.run_name or ""):
        run.client.set_tag(run.id, "mlflow.runName", name)


def log_files(run: Run, files: Iterable[Path]) -> None:
    for file in files:
        run.client.log_artifact(run.id, str(file))


def log_record(run: Run, record: Record, files: Iterable[Path]) -> None:
    log_files(run, files)
    data = record.provenance.data
    if data.sha256:
        dataset = Dataset(
            data.name[:200], data.sha256[:32], "local", json.dumps({"uri": data.name})
        )
        used = DatasetInput(dataset, [InputTag("mlflow.data.context", "audit")])
        run.client.log_inputs(run.id, [used])
    metrics = entries.metrics(record.results, record.findings) | entries.score_metrics(
        record.scores
    )
    note = run.client.get_run(run.id).data.tags.get("mlflow.note.content")
    described = {"mlflow.note.content": note or entries.description(record)}
    _log(run, metrics, {}, entries.tags(record) | described)


def log_candidates(
    run: Run, candidates: Sequence[tuple[Candidate, faircode.AuditResult | None]]
) -> None:
    for candidate, result in candidates:
        tags = {"mlflow.parentRunId": run.id, "faircode.chosen": str(candidate.chosen).lower()}
        name = f"{candidate.model} {candidate.strategy}"
        child_id = run.client.create_run(run.experiment_id, tags=tags, run_name=name).info.run_id
        child = Run(run.client, child_id, run.experiment_id)
        params = {"model.train.family": candidate.model, "model.train.strategy": candidate.strategy}
        if result:
            verdicts = entries.verdict_tags(result.results, result.findings)
            _log(child, entries.metrics(result.results, result.findings), params, verdicts)
        else:
            _log(child, {}, params, {"faircode.error": str(candidate.error)})
        run.client.set_terminated(child_id, "FINISHED" if result else "FAILED")


def mark_version(run: Run, version: tuple[str, str], record: Record) -> None:
    tags = entries.verdict_tags(record.results, record.findings)
    for key, value in (tags | {AUDIT_RUN_TAG: run.id, "faircode.audit_link": run.link}).items():
        run.client.set_model_version_tag(*version, key, value)
    name = record.settings.name
    _rename(run, re.escape(name), f"{name} v{version[1]}")


def earlier_audits(run: Run, name: str) -> list[Earlier]:
    """The latest finished audits of this name in the experiment, oldest first."""
    found = run.client.search_runs(
        [run.experiment_id],
        f"tags.`{entries.NAME_TAG}` = '{slug(name)}' and attributes.status = 'FINISHED'",
        max_results=EARLIER_AUDITS,
        order_by=["attributes.start_time DESC"],
    )
    return [
        Earlier(
            created=earlier.data.tags[entries.CREATED_TAG],
            run_id=earlier.info.run_id,
            headline=entries.headline_from(earlier.data.metrics),
        )
        for earlier in reversed(found)
    ]


def stored_files(reference: str, names: Sequence[str]) -> dict[str, bytes]:
    """Those of the named files that a run id, or a registered version's audit run, has."""
    client = connect()
    run_id = reference.removeprefix("runs:/").partition("/")[0]
    if version := registry_version(client, reference):
        run_id = version.tags.get(AUDIT_RUN_TAG, "")
        if not run_id:
            raise InputError(f"{reference} has not been audited. Run with --model {reference}.")
    try:
        present = {artifact.path for artifact in client.list_artifacts(run_id)}
        if RECORD_FILE not in present:
            raise InputError(f"Run {run_id} has no {RECORD_FILE}. Name a finished audit's run.")
        with TemporaryDirectory() as folder:
            return {
                name: Path(client.download_artifacts(run_id, name, folder)).read_bytes()
                for name in names
                if name in present
            }
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(
            f"Run {run_id} cannot be read. Check the id and MLFLOW_TRACKING_URI. ({error})"
        ) from error
