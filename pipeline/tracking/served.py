"""A logged model that runs in another process: in its own environment, or behind an endpoint."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from mlflow.environment_variables import MLFLOW_ENV_ROOT

from pipeline.config.model_sections import Model
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.inputs import ModelError
from pipeline.record.statements import stated
from pipeline.serving.environments import python_of
from pipeline.serving.own_environment import WorkerError, started_in
from pipeline.serving.predictor import OwnEnvironmentScorer, ServedPredictor
from pipeline.tracking.libraries import other_versions
from pipeline.tracking.loading import ModelFiles, as_loaded, loading_failure

log = logging.getLogger(__name__)


def start_model(files: ModelFiles, section: Model, running: ExitStack) -> LoadedModel:
    """In its own environment, until `running` is closed."""
    root = Path(MLFLOW_ENV_ROOT.get()).expanduser().absolute()
    python = python_of(files.folder, files.description, root)
    log.info("Starting the model in its own environment")
    try:
        model = running.enter_context(started_in(python, files.folder))
    except (WorkerError, ModelError) as error:
        advice = (
            "That was in the environment built from its requirements.txt, which must list MLflow "
            "and all else that the model needs."
        )
        raise loading_failure(files.description, error, advice) from error

    estimator = SimpleNamespace(classes_=model.classes, feature_names_in_=model.feature_names)
    predictor = ServedPredictor(model.predict, files.folder, files.metadata, estimator)
    saved_with = files.saved_with | model.unpickled
    notices = [stated("own_environment")]
    if not model.finds_unseen:
        notices.append(stated("unseen_not_checked"))
    return replace(
        as_loaded(predictor, section, files.description, files.version, saved_with),
        # Requirements that pin no version give the newest, and not that of the model.
        other_libraries=other_versions(saved_with, model.installed),
        make_scorer=partial(OwnEnvironmentScorer, find_unseen=model.unseen),
        notices=tuple(notices),
    )


def with_signature(endpoint: LoadedModel, files: ModelFiles, section: Model) -> LoadedModel:
    """The endpoint, with the inputs of the model that it is said to serve.

    Nothing shows that it does, so it gets neither that model's version nor its libraries.
    """
    predictor = ServedPredictor(endpoint.predictor.pyfunc.predict, files.folder, files.metadata)
    logged = as_loaded(predictor, section, files.description, version=None, saved_with={})
    return replace(
        endpoint,
        predictor=predictor,
        inputs=logged.inputs,
        optional=logged.optional,
        note=logged.note,
    )
