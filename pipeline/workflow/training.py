"""The `train` command: fit a model and register it, without an audit."""

from pathlib import Path
from tempfile import TemporaryDirectory

from faircode.toolkit.basics import InputError
from pipeline.decisions.base import NewModel
from pipeline.decisions.trained import train_model
from pipeline.record.statements import stated
from pipeline.tracking.audits import log_settings
from pipeline.tracking.saving import holds_rows
from pipeline.tracking.session import Run, logging_failure, tracked_run
from pipeline.workflow.checks import check_registry
from pipeline.workflow.from_files import FileInputs, reading
from pipeline.workflow.inputs import Version
from pipeline.workflow.provenance import shareable
from pipeline.workflow.publishing import register
from pipeline.workflow.request import Request


def run_training(request: Request) -> tuple[Run, Version]:
    with tracked_run(unnamed=request.options.unnamed_run) as run, TemporaryDirectory() as scratch:
        inputs = FileInputs(request, Path(scratch))
        settings = shareable(inputs.config)
        run.allow_quoting(settings)
        with logging_failure():
            log_settings(run, settings)
        if not inputs.config.model.train:
            raise InputError("There is nothing to train: the config has no model.train.")
        check_registry(run, inputs)
        new_model = _train(inputs)
        with logging_failure():
            return run, register(run, new_model, inputs)


def _train(inputs: FileInputs) -> NewModel:
    config, source = inputs.config, inputs.source
    with reading(config, inputs.spec, source, None, inputs.scratch) as table:
        new_model = train_model(table, inputs.spec, config, source.fingerprint).new_model
    if holds_rows(new_model):
        raise InputError(f"{stated('model_keeps_rows')} Use `run`, which only audits it.")
    return new_model
