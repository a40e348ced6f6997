"""spec -> rows -> decisions -> audit -> record -> report -> MLflow"""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from faircode.errors import InputError
from faircode.spec import AuditSpec
from pipeline.config.loading import load_config
from pipeline.config.schema import Config
from pipeline.config.spec import audit_spec
from pipeline.decisions.base import Decisions
from pipeline.decisions.choice import decide
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.outputs.files import FILE_NAMES, GAPS_FILE, PAGE_FILE, RATES_FILE, output_files
from pipeline.outputs.folder import OutputFolder
from pipeline.outputs.stored import open_fullest
from pipeline.record.branding import read_branding
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import RECORD_FILE, REPORT_FILE, Earlier
from pipeline.record.statements import stated
from pipeline.sources.engines import open_table
from pipeline.sources.planning import prepare, wanted_columns
from pipeline.sources.source import Source, locate
from pipeline.sources.table import Table
from pipeline.support.background import started
from pipeline.workflow.recording import Origin, audit_decisions, make_record, shareable
from pipeline.workflow.request import Request

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    record: AnyRecord
    file: Path
    run: "Run | None"


def tracking(
    enabled: bool, *, audit: Request | None = None
) -> AbstractContextManager["Run | None"]:
    """MLflow takes seconds to import, so only the steps that use it do."""
    if not enabled:
        return nullcontext()
    from pipeline.tracking.audits import audit_run
    from pipeline.tracking.session import tracked_run

    return audit_run(FILE_NAMES, unnamed=audit.unnamed_run) if audit else tracked_run()


def run_audit(request: Request, *, with_report: bool = True) -> Finished:
    with (
        tracking(request.tracked, audit=request) as run,
        TemporaryDirectory() as temporary,
    ):
        scratch, config = Path(temporary), configure(request)
        spec = audit_spec(config)
        history: Callable[[], list[Earlier]] = list
        if run:
            from pipeline.tracking.audits import begin

            history = begin(run, shareable(config))
        branding = read_branding(config.report, request.config.parent)
        baseline = open_fullest(request.baseline, spec) if request.baseline else None
        source = locate(config.data, request.folder_of("data", "path"), scratch)
        inputs = [request.config, *source.files, *(baseline.read_from if baseline else ())]
        output = OutputFolder(request.out, inputs)
        output.check([RECORD_FILE, RATES_FILE, GAPS_FILE, *[PAGE_FILE, REPORT_FILE] * with_report])
        model = load_configured(config, request, scratch)
        if run:
            _check_registry(run, config, model)
        retired = _audits_to_retire(run, model) if request.replace else set()
        fingerprint = fingerprinting(source, with_report=with_report)
        with reading(config, spec, source, model, scratch) as table:
            decisions = decide(table, spec, config, model, fingerprint)
            audited = audit_decisions(_without_stored_rows(decisions) if run else decisions)
            origin = Origin(
                request.command(config, shareable(config)),
                run.id if run else None,
                table.name,
                fingerprint(),
                table.rows_left_out,
                source.secret,
            )
            stored = make_record(config, audited, origin, branding, baseline, history())
        log.info("Writing the %s", "report" if with_report else "record")
        version = model.version if model and not audited.mitigation else None
        files = output_files(stored := stored.of_version(version), with_report=with_report)
        folder = output.write(files, config.name)
        file = folder / (REPORT_FILE if with_report else RECORD_FILE)
        if not run:
            return Finished(stored.record, file, run)
        from pipeline.tracking import audits, versions
        from pipeline.tracking.session import logging_failure

        log.info("Wrote %s; logging to MLflow", file)
        with logging_failure(f"The audit itself is complete, in {file}"):
            audits.log_settings(run, stored.record.settings)
            if new_model := audited.decisions.new_model:
                from pipeline.tracking.saving import log_model

                # Only the registry knows the version, so the files are written again to name it.
                version = log_model(run, new_model, config.name, model, scratch)
                files = output_files(stored := stored.of_version(version), with_report=with_report)
                OutputFolder(folder, inputs).write(files, config.name)
            audits.log_record(run, stored.record, files)
            audits.log_candidates(run, audited.alternatives)
            if version:
                versions.mark_version(run, version, stored.record, retired=retired)
        return Finished(stored.record, file, run)


def run_training(request: Request) -> tuple["Run", tuple[str, str]]:
    from pipeline.decisions.trained import train_model
    from pipeline.tracking.audits import log_settings
    from pipeline.tracking.saving import holds_rows, log_model
    from pipeline.tracking.session import logging_failure, tracked_run

    with tracked_run(unnamed=request.unnamed_run) as run, TemporaryDirectory() as temporary:
        scratch, config = Path(temporary), configure(request)
        with logging_failure():
            log_settings(run, shareable(config))
        if not config.model.train:
            raise InputError("There is nothing to train: the config has no model.train.")
        _check_registry(run, config, None)
        source = locate(config.data, request.folder_of("data", "path"), scratch)
        with reading(config, spec := audit_spec(config), source, None, scratch) as table:
            new_model = train_model(table, spec, config, source.fingerprint).new_model
        if holds_rows(new_model):
            raise InputError(f"{stated('model_keeps_rows')} Use `run`, which only audits it.")
        with logging_failure():
            return run, log_model(run, new_model, config.name, None, scratch)


def _check_registry(run: "Run", config: Config, model: LoadedModel | None) -> None:
    """Before the work, which a refusal would waste."""
    from pipeline.tracking.rights import check_may_register, check_may_tag

    is_mitigated_already = model is not None and model.is_mitigated
    if config.model.train or (config.mitigation and not is_mitigated_already):
        from pipeline.tracking.saving import check_name

        check_name(config.name)
        check_may_register(run, config.name)
    elif model and model.version:
        check_may_tag(model.version)


def _audits_to_retire(run: "Run | None", model: LoadedModel | None) -> set[str]:
    if not (run and model and model.version):
        raise InputError(
            "--replace retires a registered version's audits, so it needs tracking and a model "
            "such as models:/name/3."
        )
    from pipeline.tracking.versions import audits_so_far

    return audits_so_far(run.client, model.version)


def configure(request: Request) -> Config:
    return load_config(
        request.config, data=request.data, model=request.model, changes=request.changes
    )


def load_configured(config: Config, request: Request, scratch: Path) -> LoadedModel | None:
    if not config.model.uri:
        return None
    from pipeline.tracking.loading import load_model

    log.info("Loading the model")
    return load_model(config.model, request.folder_of("model", "uri"), scratch)


@contextmanager
def reading(
    config: Config, spec: AuditSpec, source: Source, model: LoadedModel | None, scratch: Path
) -> Iterator[Table]:
    log.info("Reading %s", source.name)
    wanted = wanted_columns(config, spec, *((list(model.inputs), model.optional) if model else ()))
    with open_table(source, config.data, wanted, scratch) as table:
        yield prepare(table, config, spec)


def fingerprinting(source: Source, *, with_report: bool) -> Callable[[], str | None]:
    hashing = started(source.fingerprint)
    # Counting fills every core, and importing only one, so a large file is hashed for free.
    if with_report and not wait([hashing], timeout=0.05).done:
        import_module("pipeline.report.render")
    return hashing.result


def _without_stored_rows(decisions: Decisions) -> Decisions:
    if not decisions.new_model:
        return decisions
    from pipeline.tracking.saving import holds_rows

    if not holds_rows(decisions.new_model):
        return decisions
    notices = [*decisions.notices, stated("model_keeps_rows")]
    return replace(decisions, new_model=None, notices=notices)
