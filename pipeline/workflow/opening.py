"""Reach the model that a config names: load it here, start it in its environment, or call it.

MLflow takes seconds to import, and an endpoint needs it only for a signature.
"""

import logging
from contextlib import ExitStack
from pathlib import Path

from faircode.toolkit.basics import InputError
from pipeline.config.model_sections import Model
from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.record.statements import stated

log = logging.getLogger(__name__)


def open_model(
    config: Config, relative_to: Path, scratch: Path, running: ExitStack
) -> LoadedModel | None:
    """The model can be asked until `running` is closed. None if the config names no model."""
    section = config.model
    if config.mitigation and section.is_served:
        raise InputError(
            "mitigation logs a new model with this one inside it, so it goes with neither "
            "model.endpoint nor model.env_manager: uv. Write the model's scores to a column, and "
            "mitigate that with model.score."
        )
    endpoint = _endpoint(section, running) if section.endpoint else None
    if not section.uri:
        return endpoint
    from pipeline.tracking.loading import fetch_model, load_model
    from pipeline.tracking.served import start_model, with_signature

    log.info("Loading the model")
    if not section.is_served:
        return load_model(section, relative_to, scratch)
    files = fetch_model(section.uri, relative_to, scratch)
    if endpoint:
        return with_signature(endpoint, files, section)
    return start_model(files, section, running)


def _endpoint(section: Model, running: ExitStack) -> LoadedModel:
    from pipeline.serving.batching import BatchedEndpoint
    from pipeline.serving.endpoint import Endpoint
    from pipeline.serving.predictor import EndpointScorer, ServedPredictor

    endpoint = Endpoint(str(section.endpoint))
    running.callback(endpoint.close)
    return LoadedModel(
        ServedPredictor(BatchedEndpoint(endpoint, section.output).predict),
        f"The endpoint {endpoint.name}",
        inputs=dict.fromkeys(section.inputs),
        make_scorer=EndpointScorer,
        notices=(stated("endpoint_unidentified"), stated("unseen_not_checked")),
    )
