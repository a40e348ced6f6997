"""The `train` command: fit a model and register it, without an audit."""

from pathlib import Path
from tempfile import TemporaryDirectory

from faircode.toolkit.basics import InputError
from pipeline.decisions.base import NewModel
from pipeline.decisions.trained import new_model, train_model
from pipeline.record.statements import stated
from pipeline.tracking.audits import describe_training, log_settings
from pipeline.tracking.saving import holds_rows
from pipeline.tracking.session import Run, logging_failure, tracked_run
from pipeline.workflow.checks import check_registry
from pipeline.workflow.from_files import FileInputs, reading
from pipeline.workflow.inputs import Version
from pipeline.workflow.provenance import shareable
from pipeline.workflow.publishing import register
from pipeline.workflow.request import Request


def run_training(request: Request) -> tuple[Run, Version]:
    with tracked_run("train") as run, TemporaryDirectory() as scratch:
        inputs = FileInputs(request, Path(scratch))
        settings = shareable(inputs.config)
        run.allow_quoting(settings)
        with logging_failure():
            log_settings(run, settings)
        if not inputs.config.model.train:
            raise InputError("There is nothing to train: the config has no model.train.")
        check_registry(run, inputs)
        model = _train(inputs)
        with logging_failure():
            version = register(run, model, inputs)
            describe_training(run, version)
        return run, version


def _train(inputs: FileInputs) -> NewModel:
    config, source = inputs.config, inputs.source
    with reading(config, inputs.spec, source, None, inputs.scratch) as table:
        model = new_model(train_model(table, inputs.spec, config), config, source.fingerprint())
    if model is None:
        raise InputError(
            "Nothing better was found, so no model was registered. Use `run` for a record of the "
            "search, or --set search=false to register the starting model."
        )
    if holds_rows(model):
        raise InputError(f"{stated('model_keeps_rows')} Use `run`, which only audits it.")
    return model
