"""The one workflow: open the inputs, analyse the decisions, and publish the result.

`run`, `audit`, `monitor`, `log_audit` and the MLflow evaluator all call `carry_out`. They differ
in their `Inputs`, which say where the decisions come from, and in their `Purpose`, which says
what is made of them.

MLflow takes seconds to import, so only the steps that use it import `pipeline.tracking`.
"""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from pipeline.config.schema import Settings
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import FILE_NAMES, PAGE_FILE
from pipeline.outputs.folder import OutputFolder, noting_earlier_files
from pipeline.outputs.stored import Stored
from pipeline.record.branding import read_branding
from pipeline.record.schema import RECORD_FILE, REPORT_FILE, Record
from pipeline.record.statements import stated
from pipeline.report.typesetter import prepare_typesetter
from pipeline.workflow.checks import audits_to_retire, check_pango, check_registry
from pipeline.workflow.inputs import Inputs
from pipeline.workflow.job import Analysed, AnyAnalysed, Job, Purpose
from pipeline.workflow.options import Options
from pipeline.workflow.provenance import shareable
from pipeline.workflow.publishing import publish
from pipeline.workflow.references import with_references_of

if TYPE_CHECKING:
    from pipeline.tracking.audits import Beginning
    from pipeline.tracking.session import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished(Generic[AnyAnalysed]):
    analysed: AnyAnalysed  # with the version and the files' content as they were published
    file: Path  # the report, or the record where no report was made
    run: "Run | None"


def carry_out(
    inputs: Inputs, purpose: Purpose[AnyAnalysed], options: Options
) -> Finished[AnyAnalysed]:
    if options.with_report:
        check_pango()
        prepare_typesetter()
    # An error then says so if the folder still holds an earlier run's files.
    with noting_earlier_files(options.out), _mlflow_run(purpose.command, options) as run:
        job = open_inputs(inputs, purpose, options, run)
        analysed = analyse(job, purpose)
        published, file = publish(job, purpose, analysed)
    return Finished(published, file, run)


def open_inputs(
    inputs: Inputs, purpose: Purpose[Analysed], options: Options, run: "Run | None"
) -> Job:
    """Refuse before the work whatever can be refused then, the cheapest first."""
    log.debug("Checking the settings")
    settings = shareable(inputs.config)  # without secrets and home folders
    # The settings are logged now, so that the run can be found even if the work fails.
    beginning = _begin(run, settings, purpose, options) if run else None
    spec = purpose.spec(inputs, options)
    branding = read_branding(inputs.config.report, inputs.folder)
    baseline = purpose.open_baseline(options.baseline, spec) if options.baseline else None
    if baseline:
        spec = with_references_of(baseline.record, spec)
    output = _checked_output(inputs, purpose, options, baseline)
    if run and purpose.gives_verdict:
        check_registry(run, inputs)
    job = Job(
        inputs=inputs,
        options=options,
        run=run,
        beginning=beginning,
        settings=settings,
        command=inputs.command(purpose.command, settings),
        spec=spec,
        branding=branding,
        baseline=baseline,
        output=output,
        audits_to_retire=audits_to_retire(run, inputs) if options.replace else set(),
    )
    return purpose.completed(job)


def analyse(job: Job, purpose: Purpose[AnyAnalysed]) -> AnyAnalysed:
    with job.inputs.decisions(job.spec) as (decisions, origin):
        if job.run:
            decisions = _without_model_that_holds_rows(decisions)
        analysed = purpose.analyse(job, decisions, origin)
    if decisions.replaces_the_model:  # the version that was loaded did not make these decisions
        return analysed
    return analysed.of_version(job.inputs.version)


def _mlflow_run(command: str, options: Options) -> AbstractContextManager["Run | None"]:
    if not options.tracked:
        return nullcontext()
    log.debug("Connecting to MLflow")
    from pipeline.tracking.audits import audit_run

    return audit_run(command, FILE_NAMES)


def _begin(
    run: "Run", settings: Settings, purpose: Purpose[Analysed], options: Options
) -> "Beginning":
    from pipeline.tracking.audits import Beginning

    # A failure's message on the run may quote these settings, but no value from the data.
    run.allow_quoting(settings)
    return Beginning(run, settings, shared=options.shared_run, with_history=purpose.gives_verdict)


def _checked_output(
    inputs: Inputs, purpose: Purpose[Analysed], options: Options, baseline: Stored[Record] | None
) -> OutputFolder:
    files_read = list(inputs.files)
    if baseline:
        files_read.extend(baseline.read_from)
    names = [RECORD_FILE, *purpose.tables]
    if options.with_report:
        names += [PAGE_FILE, REPORT_FILE]
    output = OutputFolder(options.out, files_read)
    output.check(names)
    if options.out:
        purpose.check_folder(options.out)
    return output


def _without_model_that_holds_rows(decisions: Decisions) -> Decisions:
    """Such a model is audited but not registered, since it would publish people's rows."""
    if not decisions.new_model:
        return decisions
    from pipeline.tracking.saving import holds_rows

    if not holds_rows(decisions.new_model):
        return decisions
    notices = [*decisions.notices, stated("model_keeps_rows")]
    return replace(decisions, new_model=None, notices=notices)
