"""config -> read -> decide -> count -> record -> report -> MLflow"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import faircode
from faircode.errors import InputError
from pipeline.config.loading import load_config
from pipeline.config.schema import Config
from pipeline.decisions.base import Examination
from pipeline.decisions.choice import examine
from pipeline.decisions.model import LoadedModel
from pipeline.outputs.files import (
    GAPS_FILE,
    PAGE_FILE,
    RATES_FILE,
    REPORT_FILE,
    open_audit,
    output_files,
)
from pipeline.outputs.folder import OutputFolder
from pipeline.record.schema import RECORD_FILE, Earlier, Record
from pipeline.review.compare import check_comparable
from pipeline.sources.engines import open_table
from pipeline.sources.planning import prepare, wanted_columns
from pipeline.sources.source import Source, locate
from pipeline.sources.table import Table
from pipeline.workflow.recording import Origin, make_record, read_branding, shareable
from pipeline.workflow.request import Request

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

KEEPS_ROWS = (
    "The model was not logged, because this kind of estimator stores its training rows inside it."
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    record: Record
    file: Path
    run: "Run | None"
    version: tuple[str, str] | None = None


def tracking(enabled: bool, *, unnamed: bool = False) -> AbstractContextManager["Run | None"]:
    """MLflow takes seconds to import, so only the steps that use it do."""
    if not enabled:
        return nullcontext()
    from pipeline.tracking.session import tracked_run

    return tracked_run(unnamed=unnamed)


def run_audit(request: Request, *, with_report: bool = True) -> Finished:
    with (
        tracking(request.tracked, unnamed=request.unnamed_run) as run,
        TemporaryDirectory() as temporary,
    ):
        scratch, config = Path(temporary), _configure(request)
        history: Callable[[], list[Earlier]] = list
        if run:
            from pipeline.tracking.audits import begin

            history = begin(run, shareable(config))
        branding = read_branding(config, request.config.parent)
        baseline = open_audit(request.baseline) if request.baseline else None
        if baseline:
            check_comparable(baseline.record.settings, config)
        source = locate(config.data, request.folder_of("data", "path"), scratch)
        inputs = [request.config, *source.files, *(baseline.read_from if baseline else ())]
        output = OutputFolder(request.out, inputs)
        output.check([RECORD_FILE, RATES_FILE, GAPS_FILE, *[PAGE_FILE, REPORT_FILE] * with_report])
        model = _load_model(config, request, scratch)
        fingerprint = cache(source.fingerprint)
        with _reading(config, source, model, scratch) as (table, plan):
            examined = examine(table, plan, config, model, fingerprint)
            origin = Origin(
                request.command(config, shareable(config)),
                run.id if run else None,
                table.name,
                _while_renderer_loads(fingerprint) if with_report else fingerprint(),
                table.rows_left_out,
                source.secret,
            )
        if run:
            examined = _without_stored_rows(examined)
        stored = make_record(config, examined, origin, branding, baseline, history())
        log.info("Writing the %s", "report" if with_report else "record")
        files = output_files(stored, with_report=with_report)
        file = output.write(files, config.name) / (REPORT_FILE if with_report else RECORD_FILE)
        version = None
        if run:
            from pipeline.tracking.session import logging_failure

            log.info("Wrote %s; logging to MLflow", file)
            with logging_failure(f"The audit itself is complete, in {file}"):
                version = _log(run, stored.record, examined, files, model, scratch)
        return Finished(stored.record, file, run, version)


def run_training(request: Request) -> tuple["Run", tuple[str, str]]:
    from pipeline.decisions.trained import train_model
    from pipeline.tracking.audits import log_settings
    from pipeline.tracking.saving import holds_rows, log_model
    from pipeline.tracking.session import logging_failure, tracked_run

    with tracked_run(unnamed=request.unnamed_run) as run, TemporaryDirectory() as temporary:
        scratch, config = Path(temporary), _configure(request)
        with logging_failure():
            log_settings(run, shareable(config))
        if not config.model.train:
            raise InputError("There is nothing to train: the config has no model.train.")
        source = locate(config.data, request.folder_of("data", "path"), scratch)
        with _reading(config, source, None, scratch) as (table, plan):
            new_model = train_model(table, plan, config, source.fingerprint).new_model
        if holds_rows(new_model):
            raise InputError(f"{KEEPS_ROWS} Use `run`, which audits it without logging it.")
        with logging_failure():
            return run, log_model(run, new_model, config.name, None, scratch)


def _configure(request: Request) -> Config:
    return load_config(
        request.config, data=request.data, model=request.model, changes=request.changes
    )


def _load_model(config: Config, request: Request, scratch: Path) -> LoadedModel | None:
    if not config.model.uri:
        return None
    from pipeline.tracking.loading import load_model

    log.info("Loading the model")
    return load_model(config.model, request.folder_of("model", "uri"), scratch)


@contextmanager
def _reading(
    config: Config, source: Source, model: LoadedModel | None, scratch: Path
) -> Iterator[tuple[Table, faircode.Plan]]:
    log.info("Reading %s", source.name)
    wanted = (
        wanted_columns(config, list(model.inputs), model.optional)
        if model
        else wanted_columns(config)
    )
    with open_table(source, config.data, wanted, scratch) as table:
        yield prepare(table, config)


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


def _log(
    run: "Run",
    record: Record,
    examined: Examination,
    files: dict[str, bytes],
    model: LoadedModel | None,
    scratch: Path,
) -> tuple[str, str] | None:
    from pipeline.tracking import audits

    audits.log_settings(run, record.settings)
    audits.log_record(run, record, files)
    audits.log_candidates(run, examined.alternatives)
    version = model.version if model and not examined.remedy else None
    if examined.new_model:
        from pipeline.tracking.saving import log_model

        version = log_model(run, examined.new_model, record.settings.name, model, scratch)
    if version:
        audits.mark_version(run, version, record)
    return version
