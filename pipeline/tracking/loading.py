"""Load any MLflow model through pyfunc. This runs the model's own code."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.utils.models import get_model_name_and_version

from faircode.errors import InputError, listing
from faircode.values import value_key
from pipeline.config.sections import Model
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.inputs import NUMERIC
from pipeline.portable.predictor import Predictor
from pipeline.sources.source import expanded
from pipeline.support.redaction import public_name, safe_message
from pipeline.support.text import encoding_of
from pipeline.tracking import libraries
from pipeline.tracking.session import connect, store_failure
from pipeline.training.training_note import NOTE_FILE, TrainingNote

NOTE_KEY = "faircode_audit"
_RULE_FOLDER = "data/rule"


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
        with libraries.unpickled_versions() as unpickled:
            predictor = Predictor(folder)
    except Exception as error:  # loading runs the model's code, which may raise anything
        raise InputError(
            f"{description} cannot be loaded: {safe_message(error)[:300]}. Check model.uri, "
            "and that the model's requirements are installed."
        ) from error
    saved = _saved_versions(folder) | unpickled
    return as_loaded(predictor, section, description, version, saved)


def _saved_versions(folder: Path) -> dict[str, str]:
    """A mitigated model answers as the model within it does."""
    metadata = mlflow.models.Model.load(folder / "MLmodel")
    own = libraries.saved_versions(metadata, libraries.requirements_of(folder))
    base = folder / _RULE_FOLDER / "base"
    return own | _saved_versions(base) if base.is_dir() else own


def as_loaded(
    predictor: Predictor,
    section: Model,
    description: str,
    version: tuple[str, str] | None,
    saved_with: dict[str, str],
) -> LoadedModel:
    note, schema = _note(predictor), predictor.signature
    rule = predictor.folder / _RULE_FOLDER / "rule.json"
    by_position = getattr(predictor.estimator, "by_position", False)
    if rule.is_file():  # the first release's rules do not show themselves to pyfunc
        by_position = json.loads(rule.read_bytes())["rule"]["by_position"]
    return LoadedModel(
        predictor,
        description,
        _inputs(predictor, section, description),
        note,
        version,
        () if note or not schema else tuple(map(str, schema.optional_input_names())),
        draws_by_position=by_position,
        libraries=saved_with,
        other_libraries=libraries.other_versions(saved_with),
    )


def _note(predictor: Predictor) -> TrainingNote | None:
    if not (brief := (predictor.pyfunc.metadata.metadata or {}).get(NOTE_KEY)):
        return None
    files = sorted(predictor.folder.rglob(NOTE_FILE), key=lambda file: len(file.parts))
    if not files:
        return TrainingNote.model_validate(brief)
    # Earlier releases wrote it in their machine's own encoding.
    return TrainingNote.model_validate_json(files[0].read_text(encoding_of(files[0]), "replace"))


def signature_names(schema: Any) -> list[str]:
    """The columns that a signature names. The name of a lone tensor is no column's."""
    if not schema or not schema.has_input_names():
        return []
    return [] if schema.is_tensor_spec() and len(schema) == 1 else [*map(str, schema.input_names())]


def _inputs(predictor: Predictor, section: Model, description: str) -> dict[str, str | None]:
    schema = predictor.signature
    specs = schema.inputs if schema else []
    if declared := signature_names(schema):
        if section.inputs and {*map(value_key, section.inputs)} != {*map(value_key, declared)}:
            raise InputError(
                f"model.inputs has no effect: the signature of {description} names its inputs, "
                f"{listing(declared)}. Leave it out."
            )
        return dict(zip(declared, map(_kind, specs), strict=True))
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
    if hasattr(estimator, "get_inputs") and len(estimator.get_inputs()) > 1:  # ONNX
        names = [tensor.name for tensor in estimator.get_inputs()]
    return [] if names is None or list(names[:1]) == ["Column_0"] else list(map(str, names))
