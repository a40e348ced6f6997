"""config -> read -> decide -> count -> record -> report -> MLflow"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import faircode
from faircode import InputError
from pipeline.compare import check_comparable
from pipeline.config.loading import load_config
from pipeline.config.schema import Config
from pipeline.data.engines import open_table
from pipeline.data.planning import prepare, wanted_columns
from pipeline.data.source import locate
from pipeline.data.table import Table
from pipeline.examine.examination import Examination
from pipeline.examine.sources import examine
from pipeline.models.loaded import LoadedModel
from pipeline.outputs import open_audit, output_files, write_files
from pipeline.record import Record
from pipeline.recording import Origin, make_record, read_branding, shareable
from pipeline.request import Request

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

KEEPS_ROWS = (
    "The model was not logged, because this kind of estimator stores its training rows inside it."
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    record: Record
    files: list[Path]
    run: "Run | None"
    version: tuple[str, str] | None = None


def tracking(enabled: bool) -> AbstractContextManager["Run | None"]:
    """MLflow takes seconds to import, so only the steps that use it do."""
    if not enabled:
        return nullcontext()
    from pipeline.tracking.session import tracked_run

    return tracked_run()


def run_audit(request: Request, *, with_report: bool = True) -> Finished:
    with tracking(request.tracked) as run, TemporaryDirectory() as folder:
        scratch, config = Path(folder), _configure(request, run)
        branding = read_branding(config, request.config.parent)
        baseline = open_audit(request.baseline) if request.baseline else None
        if baseline:
            check_comparable(baseline.record.settings, config)
        model = _load_model(config, request, scratch)
        with _reading(config, request, model, scratch) as (table, plan, fingerprint):
            examined = examine(table, plan, config, model, fingerprint, scratch)
            origin = Origin(
                request.command(shareable(config)),
                run.id if run else None,
                table.name,
                _while_renderer_loads(fingerprint) if with_report else fingerprint(),
                table.rows_left_out,
            )
        history = []
        if run:
            from pipeline.tracking.audits import earlier_audits

            examined = _without_stored_rows(examined)
            # A store that has gone away is reported below, once the report is safe on disk.
            with suppress(Exception):
                history = earlier_audits(run, config.name)
        stored = make_record(config, examined, origin, branding, baseline, history)
        log.info("Writing the %s", "report" if with_report else "record")
        files = write_files(output_files(stored, with_report=with_report), request.out, config.name)
        version = _log(run, stored.record, examined, files, model, scratch) if run else None
        return Finished(stored.record, files, run, version)


def run_training(request: Request) -> tuple["Run", tuple[str, str]]:
    from pipeline.examine.trained import train_model
    from pipeline.tracking.saving import holds_rows, log_model
    from pipeline.tracking.session import tracked_run

    with tracked_run() as run, TemporaryDirectory() as folder:
        config = _configure(request, run)
        if not config.model.train:
            raise InputError("There is nothing to train: the config has no model.train.")
        with _reading(config, request, None, Path(folder)) as (table, plan, fingerprint):
            new_model = train_model(table, plan, config, fingerprint).new_model
        if holds_rows(new_model):
            raise InputError(f"{KEEPS_ROWS} Use `run`, which audits it without logging it.")
        with logging_failure(""):
            return run, log_model(run, new_model, config.name, None, Path(folder))


def _configure(request: Request, run: "Run | None") -> Config:
    config = load_config(
        request.config, data=request.data, model=request.model, changes=request.changes
    )
    if run:
        from pipeline.tracking.audits import log_settings

        with logging_failure(""):
            log_settings(run, shareable(config))
    return config


def _load_model(config: Config, request: Request, scratch: Path) -> LoadedModel | None:
    if not config.model.uri:
        return None
    from pipeline.tracking.loading import load_model

    log.info("Loading the model")
    return load_model(config.model, request.folder_of("model", "uri"), scratch)


@contextmanager
def _reading(
    config: Config, request: Request, model: LoadedModel | None, scratch: Path
) -> Iterator[tuple[Table, faircode.Plan, Callable[[], str | None]]]:
    source = locate(config.data, request.folder_of("data", "path"), scratch)
    log.info("Reading %s", source.name)
    wanted = (
        wanted_columns(config, list(model.inputs), model.optional)
        if model
        else wanted_columns(config)
    )
    with open_table(source, config.data, wanted, scratch) as table:
        yield *prepare(table, config), cache(source.fingerprint)


def _while_renderer_loads(fingerprint: Callable[[], str | None]) -> str | None:
    """Counting fills every core, and importing only one, so a large file is hashed for free."""
    with ThreadPoolExecutor(1) as hashing:
        hashed = hashing.submit(fingerprint)
        import_module("pipeline.report.render")
        return hashed.result()


def _without_stored_rows(examined: Examination) -> Examination:
    if not examined.new_model:
        return examined
    from pipeline.tracking.saving import holds_rows

    if not holds_rows(examined.new_model):
        return examined
    return replace(examined, new_model=None, notices=[*examined.notices, KEEPS_ROWS])


@contextmanager
def logging_failure(saved: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # stores, proxies and artifact backends each fail in their own way
        raise InputError(
            f"Logging to MLflow failed: {str(error)[:300]}\n{saved}".strip()
        ) from error


def _log(
    run: "Run",
    record: Record,
    examined: Examination,
    files: list[Path],
    model: LoadedModel | None,
    scratch: Path,
) -> tuple[str, str] | None:
    from pipeline.tracking import audits

    log.info("Logging to MLflow")
    with logging_failure(f"The audit itself is complete, in {files[-1]}"):
        audits.log_record(run, record, files)
        audits.log_candidates(run, examined.alternatives)
        version = model.version if model and not examined.remedy else None
        if examined.new_model:
            from pipeline.tracking.saving import log_model

            version = log_model(run, examined.new_model, record.settings.name, model, scratch)
        if version:
            audits.mark_version(run, version, record)
    return version
