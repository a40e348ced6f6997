"""The workflow's last step: write the files to a folder, and then log them to MLflow.

The folder comes first, so that the result outlives a store that fails. Only a new model is
registered before it, since the files name the version that it gets. The figures are logged while
the PDF is laid out, and the verdict only after the files.
"""

import logging
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeVar

from pipeline.decisions.base import NewModel
from pipeline.outputs.files import output_files
from pipeline.outputs.stored import Stored
from pipeline.record.schema import RECORD_FILE, REPORT_FILE
from pipeline.support.background import started
from pipeline.workflow.inputs import Inputs, Version
from pipeline.workflow.job import Analysed, Job, Purpose

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

log = logging.getLogger(__name__)
AnyAnalysed = TypeVar("AnyAnalysed", bound=Analysed)


def publish(
    job: Job, purpose: Purpose[AnyAnalysed], analysed: AnyAnalysed
) -> tuple[AnyAnalysed, Path]:
    """Returns the result as it was published, and the file to point the user to."""
    with_report = job.options.with_report
    log.info("Writing the %s", "report" if with_report else "record")
    failure = None
    if job.run and analysed.new_model:
        _try_own_templates(job, analysed)
        try:
            analysed = analysed.of_version(register(job.run, analysed.new_model, job.inputs))
        except (Exception, KeyboardInterrupt) as error:  # raised once the result is safe
            failure = error

    stored = Stored(analysed.record, analysed.record.to_json(), analysed.sealed_decisions)
    figures = _Figures(job, analysed)
    # A caller whose report fails may try again in the same run, which must then hold nothing.
    may_log_early = not (failure or job.options.shared_run)
    files = output_files(
        stored, with_report=with_report, meanwhile=figures.start if may_log_early else None
    )
    folder = job.output.write(files, job.inputs.config.name + purpose.folder_suffix)
    file = folder / (REPORT_FILE if with_report else RECORD_FILE)
    if job.run:
        from pipeline.tracking.session import logging_failure

        log.info("Wrote %s; logging to MLflow", file)
        with logging_failure(f"The {purpose.noun} itself is complete, in {file}"):
            if failure:
                raise failure
            figures.finish()
            _log(job.run, job, analysed, files)
    return analysed, file


class _Figures:
    """Logs them on a thread, since a store that hangs must not hold up the files."""

    def __init__(self, job: Job, analysed: Analysed) -> None:
        self._run = job.run
        self._analysed = analysed
        self._logging: Future[None] | None = None

    def start(self) -> None:
        if self._run:
            self._logging = started(partial(self._analysed.log_figures, self._run))

    def finish(self) -> None:
        if self._logging:
            self._logging.result()
        elif self._run:
            self._analysed.log_figures(self._run)


def _try_own_templates(job: Job, analysed: Analysed) -> None:
    """A team's own templates may fail, which must not leave a version without its audit."""
    if job.branding.templates:
        stored = Stored(analysed.record, analysed.record.to_json())
        output_files(stored, with_report=job.options.with_report)


def _log(run: "Run", job: Job, analysed: Analysed, files: dict[str, bytes]) -> None:
    from pipeline.tracking import audits

    if job.beginning:  # it names the run, and must not do so after the results have renamed it
        job.beginning.wait()
    audits.log_settings(run, job.settings, shared=job.options.shared_run)
    audits.log_record(run, analysed.record, files)
    analysed.log(run, job)


def register(run: "Run", new_model: NewModel, inputs: Inputs) -> Version:
    """Log a model that was made here, as a new version under the config's name."""
    from pipeline.tracking.saving import log_model

    log.debug("Registering the model")
    with TemporaryDirectory() as scratch:
        return log_model(run, new_model, inputs.config.name, inputs.model, Path(scratch))
