"""Find an MLflow model by its URI, load it through pyfunc, and work out its inputs.

Loading runs the model's own code.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.utils.models import get_model_name_and_version

from faircode.toolkit.basics import InputError, listing, value_key
from pipeline.config.model_sections import Model
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.feature_names import feature_names
from pipeline.portable.inputs import NUMERIC
from pipeline.portable.predictor import Predictor
from pipeline.sources.source import expanded
from pipeline.support.redaction import public_name, safe_message
from pipeline.support.text import encoding_of
from pipeline.tracking import libraries
from pipeline.tracking.session import connect, store_failure
from pipeline.training.training_note import NOTE_FILE, TrainingNote

# Where the metadata of a model that was fitted here has a short form of its training note.
NOTE_KEY = "faircode_audit"
# NumPy's names for types, with MLflow's.
MLFLOW_TYPES = {dtype: kind for kind, dtype in NUMERIC.items()} | {"bool": "boolean"}
# Where a mitigated model keeps its rule.
_RULE_FOLDER = "data/rule"
# A scheme has two letters or more, which tells it from a Windows drive.
_SCHEME = re.compile(r"[\w+-]{2,}:")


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
    uri = getattr(model, "model_uri", model)
    if not isinstance(uri, str):
        raise InputError(
            "For `model`, give a URI such as models:/name/3, or what `log_model` returned."
        )
    return uri


def identify(uri: str) -> tuple[str, tuple[str, str] | None]:
    """The model's description, and its registered name and version if it has them."""
    found = None
    if uri.startswith(("models:", "runs:")):
        client = connect()
        found = registry_version(client, uri) or _only_version(client, uri)
    if not found:
        return f"MLflow model {public_name(uri)}", None
    description = f"Registered model {found.name}, version {found.version}"
    return description, (found.name, str(found.version))


def _only_version(client: mlflow.MlflowClient, uri: str) -> ModelVersion | None:
    """The version of a logged model that was registered exactly once."""
    try:
        versions = _versions_of_logged_model(client, uri)
    except mlflow.MlflowException:  # Unity Catalog, for one, cannot be searched by run
        return None
    return versions[0] if len(versions) == 1 else None


def _versions_of_logged_model(client: mlflow.MlflowClient, uri: str) -> list[ModelVersion]:
    """`uri` is runs:/RUN_ID/NAME or models:/MODEL_ID."""
    scheme, key, *path = uri.rstrip("/").split("/", 2)
    run_id = key if scheme == "runs:" else client.get_logged_model(key).source_run_id
    outputs = client.get_run(str(run_id)).outputs
    # A version may name its source in any of these ways.
    sources = {uri}
    for output in outputs.model_outputs if outputs else ():
        logged = client.get_logged_model(output.model_id)
        if logged.model_id == key or logged.name in path:
            sources |= {logged.model_uri, logged.artifact_location}
    of_run = client.search_model_versions(f"run_id = '{run_id}'")
    return [version for version in of_run if version.source in sources]


@dataclass(frozen=True)
class ModelFiles:
    """A model on this machine's disk, of which no code has run yet."""

    folder: Path
    description: str
    version: tuple[str, str] | None
    metadata: Any  # its MLmodel file
    saved_with: dict[str, str]  # the versions of its libraries


def fetch_model(uri: str, relative_to: Path, scratch: Path) -> ModelFiles:
    description, version = identify(uri)
    if version:
        # An alias could move before the download.
        name, number = version
        uri = f"models:/{name}/{number}"
    try:
        folder = relative_to / expanded(uri)
        if _SCHEME.match(uri):
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(scratch / "model")))
        metadata = mlflow.models.Model.load(folder / "MLmodel")
        return ModelFiles(
            folder.absolute(), description, version, metadata, _saved_versions(folder)
        )
    except Exception as error:  # each kind of store has errors of its own
        raise loading_failure(description, error, "Check model.uri.") from error


def loading_failure(description: str, error: Exception, advice: str) -> InputError:
    reason = safe_message(error)[:300].rstrip(".")
    return InputError(f"{description} cannot be loaded: {reason}. {advice}")


def load_model(section: Model, relative_to: Path, scratch: Path) -> LoadedModel:
    """Into this process."""
    files = fetch_model(str(section.uri), relative_to, scratch)
    try:
        with libraries.unpickled_versions() as unpickled:
            predictor = Predictor(files.folder)
    except Exception as error:  # loading runs the model's code, which may raise anything
        advice = libraries.advice_on_versions(files.saved_with) or (
            "Install the model's requirements, or set model.env_manager: uv to run it in its own "
            "environment."
        )
        raise loading_failure(files.description, error, advice) from error
    saved_with = files.saved_with | unpickled
    loaded = as_loaded(predictor, section, files.description, files.version, saved_with)
    return replace(loaded, advice_on_failure=libraries.advice_on_versions(saved_with))


def _saved_versions(folder: Path) -> dict[str, str]:
    """For a mitigated model, those of the model within it count, since that gives the scores."""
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
    """`saved_with` has the versions of the libraries that the model was saved with."""
    note = _note(predictor)
    optional: tuple[str, ...] = ()
    # A model fitted here needs all its inputs. Its signature says otherwise only to allow blanks.
    if predictor.signature and not note:
        optional = tuple(str(name) for name in predictor.signature.optional_input_names())
    return LoadedModel(
        predictor,
        description,
        inputs=_inputs(predictor, section, description),
        note=note,
        version=version,
        optional=optional,
        draws_by_position=_draws_by_position(predictor),
        libraries=saved_with,
        other_libraries=libraries.other_versions(saved_with),
    )


def _draws_by_position(predictor: Predictor) -> bool:
    # The file comes first, since the first release's rules do not show themselves to pyfunc.
    file = predictor.folder / _RULE_FOLDER / "rule.json"
    if file.is_file():
        return bool(json.loads(file.read_bytes())["rule"]["by_position"])
    return getattr(predictor.estimator, "by_position", False)


def _note(predictor: Predictor) -> TrainingNote | None:
    brief = (predictor.pyfunc.metadata.metadata or {}).get(NOTE_KEY)
    if not brief:
        return None
    # A mitigated model's own note lies above that of the model within it.
    files = sorted(predictor.folder.rglob(NOTE_FILE), key=lambda file: len(file.parts))
    if not files:
        return TrainingNote.model_validate(brief)
    # Earlier releases wrote it in their machine's own encoding.
    return TrainingNote.model_validate_json(files[0].read_text(encoding_of(files[0]), "replace"))


def signature_names(schema: Any) -> list[str]:
    """The columns that a signature names. The name of a lone tensor is no column's."""
    if not schema or not schema.has_input_names():
        return []
    if schema.is_tensor_spec() and len(schema) == 1:
        return []
    return [str(name) for name in schema.input_names()]


def _inputs(predictor: Predictor, section: Model, description: str) -> dict[str, str | None]:
    """Each input's name, with its type in the signature where that gives one."""
    schema = predictor.signature
    kinds = [_type_name(spec) for spec in schema.inputs] if schema else []
    declared = signature_names(schema)
    if declared:
        if section.inputs and _keys(section.inputs) != _keys(declared):
            raise InputError(
                f"model.inputs has no effect: the signature of {description} names its inputs, "
                f"{listing(declared)}. Leave it out."
            )
        return dict(zip(declared, kinds, strict=True))

    names = section.inputs or feature_names(predictor.estimator)
    if not names:
        raise InputError(
            f"{description} has no signature with column names. List its columns, in order, in "
            "model.inputs."
        )
    if schema and schema.is_tensor_spec():
        return dict.fromkeys(names, kinds[0])
    if len(kinds) == len(names):
        return dict(zip(names, kinds, strict=True))
    return dict.fromkeys(names)


def _keys(names: list[str]) -> set[str]:
    return {value_key(name) for name in names}


def _type_name(spec: Any) -> str | None:
    """In MLflow's words, though a tensor states its type in NumPy's."""
    name: str | None = getattr(spec.type, "name", None)
    return None if name is None else MLFLOW_TYPES.get(name, name)
