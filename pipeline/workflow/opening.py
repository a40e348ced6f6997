"""Reach the model that a config names: load it here, start it in its environment, or call it."""

import logging
from contextlib import ExitStack
from pathlib import Path

from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel

log = logging.getLogger(__name__)


def open_model(
    config: Config, relative_to: Path, scratch: Path, running: ExitStack
) -> LoadedModel | None:
    """The model can be asked until `running` is closed. None if the config names no model."""
    if not config.model.is_existing:
        return None
    from pipeline.tracking.loading import load_model

    log.info("Loading the model")
    return load_model(config.model, relative_to, scratch)
