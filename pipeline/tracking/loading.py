"""Load any MLflow model through pyfunc. This runs the model's own code."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.utils.models import get_model_name_and_version

from faircode.errors import InputError
from pipeline.config.sections import Model
from pipeline.decisions.model import LoadedModel
from pipeline.portable.inputs import NUMERIC
from pipeline.portable.predictor import Predictor
from pipeline.sources.source import expanded
from pipeline.support.redaction import public_name, safe_message
from pipeline.tracking.session import connect, store_failure
from pipeline.training.memory import NOTE_FILE, TrainingNote

NOTE_KEY = "faircode_audit"


def registry_version(client: mlflow.MlflowClient, uri: str) -> ModelVersion | None:
    """The version that a number, an alias, a stage or `latest` means now, as MLflow sees it."""
    if not uri.startswith("models:"):
        return None
    with store_failure(f"{public_name(uri)} is not in the model registry"):
        name, *version = get_model_name_and_version(client, uri)
        return client.get_model_version(name, str(version[0])) if version else None


def model_uri(model: Any) -> str:
    """From a URI, or from what MLflow logged or registered."""
    if isinstance(model, ModelVersion):
        model = f"models:/{model.name}/{model.version}"
    if not isinstance(uri := getattr(model, "model_uri", model), str):
        raise InputError(
            "For `model`, give a URI such as models:/name/3, or what `log_model` returned."
        )
    return uri


def identify(uri: str) -> tuple[str, tuple[str, str] | None]:
    """Its description and its registered version."""
    found = None
    if uri.startswith(("models:", "runs:")):
        found = registry_version(client := connect(), uri) or _only_version(client, uri)
    if found:
        return f"Registered model {found.name}, version {found.version}", (
            found.name,
            str(found.version),
        )
    return f"MLflow model {public_name(uri)}", None


def _only_version(client: mlflow.MlflowClient, uri: str) -> ModelVersion | None:
    """That of a logged model which was registered once. Unity Catalog cannot be searched so."""
    scheme, key, *path = uri.rstrip("/").split("/", 2)
    with suppress(mlflow.MlflowException):
        run_id = key if scheme == "runs:" else client.get_logged_model(key).source_run_id
        outputs = client.get_run(str(run_id)).outputs
        models = [
            client.get_logged_model(m.model_id) for m in (outputs.model_outputs if outputs else ())
        ]
        named = [m for m in models if m.model_id == key or [m.name] == path]
        sources = {uri, *(source for m in named for source in (m.model_uri, m.artifact_location))}
        own = [
            v for v in client.search_model_versions(f"run_id = '{run_id}'") if v.source in sources
        ]
        return own[0] if len(own) == 1 else None
    return None


def load_model(section: Model, relative_to: Path, scratch: Path) -> LoadedModel:
    description, version = identify(uri := str(section.uri))
    uri = "models:/{}/{}".format(*version) if version else uri
    try:
        folder = relative_to / expanded(uri)
        if re.match(r"[\w+-]{2,}:", uri):
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(scratch / "model")))
        predictor = Predictor(folder)
    except Exception as error:  # loading runs the model's code, which may raise anything
        raise InputError(
            f"{description} cannot be loaded: {safe_message(error)[:300]}. Check model.uri, "
            "and that the model's requirements are installed."
        ) from error
    return as_loaded(predictor, section, description, version)


def as_loaded(
    predictor: Predictor, section: Model, description: str, version: tuple[str, str] | None
) -> LoadedModel:
    note, schema = _note(predictor), predictor.signature
    rule = predictor.folder / "data/rule/rule.json"
    return LoadedModel(
        predictor,
        description,
        _inputs(predictor, section, description),
        note,
        version,
        () if note or not schema else tuple(map(str, schema.optional_input_names())),
        draws_by_position=rule.is_file() and json.loads(rule.read_bytes())["rule"]["by_position"],
    )


def _note(predictor: Predictor) -> TrainingNote | None:
    if not (brief := (predictor.pyfunc.metadata.metadata or {}).get(NOTE_KEY)):
        return None
    files = sorted(predictor.folder.rglob(NOTE_FILE), key=lambda file: len(file.parts))
    return TrainingNote.model_validate(json.loads(files[0].read_bytes()) if files else brief)


def _inputs(predictor: Predictor, section: Model, description: str) -> dict[str, str | None]:
    schema = predictor.signature
    specs = schema.inputs if schema else []
    if schema and schema.has_input_names() and (not schema.is_tensor_spec() or specs[1:]):
        return {str(spec.name): _kind(spec) for spec in specs}
    if not (names := section.inputs or feature_names(predictor.estimator)):
        raise InputError(
            f"{description} has no signature with column names. List its columns, in order, in "
            "model.inputs."
        )
    kinds = [_kind(spec) for spec in specs]
    if schema and schema.is_tensor_spec():
        return dict.fromkeys(names, kinds[0])
    return (
        dict(zip(names, kinds, strict=True)) if len(kinds) == len(names) else dict.fromkeys(names)
    )


def _kind(spec: Any) -> str | None:
    name = getattr(spec.type, "name", None)
    return {**{dtype: kind for kind, dtype in NUMERIC.items()}, "bool": "boolean"}.get(name, name)  # type: ignore[arg-type]


def feature_names(estimator: Any) -> list[str]:
    """Without the names that LightGBM makes up for the columns of an array."""
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names", None))
    if names is None and hasattr(estimator, "feature_name"):
        names = estimator.feature_name()
    return [] if names is None or list(names[:1]) == ["Column_0"] else list(map(str, names))
