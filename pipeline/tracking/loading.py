"""Load any MLflow model through pyfunc. This runs the model's own code."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.utils.models import get_model_name_and_version

from faircode.errors import InputError
from pipeline.config.schema import Model
from pipeline.decisions.model import LoadedModel
from pipeline.portable.inputs import NUMERIC
from pipeline.portable.predictor import Predictor
from pipeline.sources.source import expanded
from pipeline.support.redaction import public_name, safe_message
from pipeline.tracking.session import connect, store_failure
from pipeline.training.memory import NOTE_FILE, TrainingNote

NOTE_KEY = "faircode_audit"
UNNAMED = "A model passed to mlflow.models.evaluate"


def registry_version(client: mlflow.MlflowClient, uri: str) -> ModelVersion | None:
    """The version that a number, an alias, a stage or `latest` means now, as MLflow sees it."""
    if not uri.startswith("models:"):
        return None
    with store_failure(f"{public_name(uri)} is not in the model registry"):
        name, *version = get_model_name_and_version(client, uri)
        return client.get_model_version(name, str(version[0])) if version else None


def identify(model: Any) -> tuple[str, tuple[str, str] | None]:
    """The description and registered version of a URI, or of what MLflow logged or registered."""
    if isinstance(model, ModelVersion):
        model = f"models:/{model.name}/{model.version}"
    if not isinstance(uri := getattr(model, "model_uri", model), str):
        raise InputError(
            "For `model`, give a URI such as models:/name/3, or what `log_model` returned."
        )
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
    with suppress(mlflow.MlflowException):
        if uri.startswith("models:"):
            logged = client.get_logged_model(uri.removeprefix("models:/"))
            versions = client.search_model_versions(f"run_id = '{logged.source_run_id}'")
            own = [v for v in versions if v.source in (uri, logged.artifact_location)]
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
    return _loaded(predictor, section, description, version)


def adopt_model(model: Any, section: Model, columns: Sequence[str], scratch: Path) -> LoadedModel:
    """One that `mlflow.models.evaluate` has loaded, or wrapped around a function."""
    if isinstance(model, mlflow.pyfunc.PyFuncModel):
        model = copy(model)  # its signature may be set aside
        model._model_meta = copy(model.metadata)
    else:
        meta = mlflow.models.Model(flavors={mlflow.pyfunc.FLAVOR_NAME: {}})
        model = mlflow.pyfunc.PyFuncModel(meta, model)
    folder, own = scratch / "model", model.model_id and f"models:/{model.model_id}"
    if own and NOTE_KEY in (model.metadata.metadata or {}):
        folder = Path(mlflow.artifacts.download_artifacts(own, dst_path=str(folder)))
    predictor, uri = Predictor(folder, model), own if section.uri == UNNAMED else section.uri
    if not (section.inputs or _feature_names(predictor.estimator)):
        section = section.model_copy(update={"inputs": list(columns)})
    return _loaded(predictor, section, *(identify(uri) if uri else (UNNAMED, None)))


def _loaded(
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
    if not (names := section.inputs or _feature_names(predictor.estimator)):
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


def _feature_names(estimator: Any) -> list[str]:
    """Without the names that LightGBM makes up for the columns of an array."""
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names", None))
    if names is None and hasattr(estimator, "feature_name"):
        names = estimator.feature_name()
    return [] if names is None or list(names[:1]) == ["Column_0"] else list(map(str, names))
