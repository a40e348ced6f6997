"""Load any MLflow model through pyfunc. This runs the model's own code."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.utils.models import get_model_name_and_version

from faircode import InputError
from pipeline.config.schema import Model
from pipeline.data.source import expanded
from pipeline.models.loaded import LoadedModel, TrainingNote
from pipeline.redaction import public_name, safe_message
from pipeline.tracking.session import connect, store_failure

NOTE_KEY = "faircode_audit"


def registry_version(client: mlflow.MlflowClient, uri: str) -> ModelVersion | None:
    """The version that a number, an alias, a stage or `latest` means now, as MLflow sees it."""
    if not uri.startswith("models:"):
        return None
    with store_failure(f"{public_name(uri)} is not in the model registry"):
        name, *version = get_model_name_and_version(client, uri)
        return client.get_model_version(name, str(version[0])) if version else None


def load_model(section: Model, relative_to: Path, scratch: Path) -> LoadedModel:
    uri, version = str(section.uri), None
    description = f"MLflow model {public_name(uri)}"
    if uri.startswith(("models:", "runs:")) and (found := registry_version(connect(), uri)):
        version = found.name, str(found.version)
        uri = f"models:/{found.name}/{found.version}"
        description = f"Registered model {found.name}, version {found.version}"
    try:
        folder = relative_to / expanded(uri)
        if re.match(r"[\w+-]{2,}:", uri):
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(scratch / "model")))
        pyfunc = mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
    except Exception as error:  # loading runs the model's code, which may raise anything
        raise InputError(
            f"{description} cannot be loaded: {safe_message(error)[:300]}. Check model.uri, "
            "and that the model's requirements are installed."
        ) from error
    estimator = None
    with suppress(NotImplementedError):
        estimator = pyfunc.get_raw_model()
    schema = pyfunc.metadata.get_input_schema()
    note = (pyfunc.metadata.metadata or {}).get(NOTE_KEY)
    return LoadedModel(
        pyfunc,
        folder,
        description,
        _inputs(pyfunc, estimator, section, description),
        estimator if hasattr(estimator, "classes_") else None,
        TrainingNote.model_validate(note) if note else None,
        version,
        () if note or not schema else tuple(map(str, schema.optional_input_names())),
    )


def _inputs(pyfunc: Any, estimator: Any, section: Model, description: str) -> dict[str, str | None]:
    schema = pyfunc.metadata.get_input_schema()
    if schema and schema.has_input_names() and not schema.is_tensor_spec():
        return {column.name: getattr(column.type, "name", None) for column in schema.inputs}
    if names := section.inputs or list(getattr(estimator, "feature_names_in_", ())):
        return dict.fromkeys(names)
    raise InputError(
        f"{description} has no signature with column names. List its columns, in order, in "
        "model.inputs."
    )


def spark_udf(model: LoadedModel, spark: Any, result_type: str) -> Any:
    return mlflow.pyfunc.spark_udf(spark, str(model.folder), result_type, env_manager="local")
