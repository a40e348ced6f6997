"""The rows and the model that `mlflow.models.evaluate` hands to an evaluator."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mlflow
import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.pyfunc import FLAVOR_NAME, PyFuncModel, _ServedPyFuncModel
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from faircode.toolkit.basics import InputError, as_list
from pipeline.config.model_sections import Model
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.feature_names import feature_names
from pipeline.portable.inputs import ModelError, own_copy
from pipeline.portable.predictor import Predictor
from pipeline.portable.results import as_table, has_labels_of
from pipeline.tracking.libraries import requirements_of, saved_versions
from pipeline.tracking.loading import (
    NOTE_KEY,
    as_loaded,
    identify,
    registry_version,
    signature_names,
)
from pipeline.tracking.session import connect, tracked_run

UNNAMED = "A model passed to mlflow.models.evaluate"
_RETURNED = "returned by the model: "


@dataclass(frozen=True)
class EvaluatedRows:
    frame: pd.DataFrame  # the features, with the label and the static predictions
    label: str | None  # the name of that column
    decision: str | None  # the name of the column of static predictions
    features: Any  # as MLflow would give them to the model


@contextmanager
def explaining_refusal(given: Mapping[str, Any]) -> Iterator[None]:
    """Give the evaluation's run the reason why the config `given` was refused before the audit.

    The reason may quote the config's keys and its groups' columns, but no value from the data.
    """
    with tracked_run("run") as run:
        groups = [name for name in as_list(given.get("groups")) if isinstance(name, str)]
        run.quotable.add(" ".join([*map(str, given), *groups]))
        yield


def evaluated_rows(dataset: EvaluationDataset) -> EvaluatedRows:
    features = dataset.features_data
    if not isinstance(features, pd.DataFrame):
        features = pd.DataFrame(features, columns=dataset.feature_names)
    if len(features) == dataset.SPARK_DATAFRAME_LIMIT and _is_from_spark(dataset):
        raise InputError(
            f"MLflow passes on only the first {len(features):,} rows of a Spark frame. Pass "
            "`toPandas()`, or audit it with `log_audit(..., data=frame)`."
        )
    label = str(dataset.targets_name or "targets") if dataset.has_targets else None
    decision = str(dataset.predictions_name) if dataset.has_predictions else None
    added = {}
    if label:
        added[label] = dataset.labels_data
    if decision:
        added[decision] = dataset.predictions_data
    frame = features.rename(columns=str).assign(**added)
    return EvaluatedRows(frame, label, decision, dataset.features_data)


def _is_from_spark(dataset: EvaluationDataset) -> bool:
    """Only the profile that MLflow logged shows it: a Spark frame's has an approximate count."""
    active = mlflow.active_run()
    if active is None:
        return False
    inputs = mlflow.get_run(active.info.run_id).inputs
    for used in inputs.dataset_inputs if inputs else []:
        if used.dataset.digest == dataset.digest and "approx_count" in (used.dataset.profile or ""):
            return True
    return False


def identify_evaluated(model: Any, named: str) -> tuple[str, tuple[str, str] | None]:
    """The model's description and registered version. `named` is the user's URI, or UNNAMED."""
    model_id = _usable(model).model_id
    if not model_id:
        return (UNNAMED, None) if named == UNNAMED else identify(named)
    own_uri = f"models:/{model_id}"
    if named == UNNAMED:
        return identify(own_uri)
    version = registry_version(connect(), named)
    if version is None:
        return identify(named)
    source = f"models:/{version.model_id}" if version.model_id else str(version.source)
    if source.startswith("models:/m-") and source != own_uri:
        raise InputError(f"`model` names {named}, which is not the model that is evaluated.")
    description = f"Registered model {version.name}, version {version.version}"
    return description, (version.name, str(version.version))


def adopt_model(
    model: Any,
    section: Model,
    features: Any,
    columns: Sequence[str],
    scratch: Path,
    description: str = UNNAMED,
) -> tuple[LoadedModel, dict[str, Any]]:
    """Make the evaluator's model one that a command could have loaded.

    A function or a custom model may depend on anything in the frame, its index included. So it
    decides here, on that very frame. Its answers are returned as columns to add to the table,
    with a stand-in model that only repeats them. For other models there are no such columns.
    """
    is_served = isinstance(model, _ServedPyFuncModel)
    model = _usable(model)
    is_ours = NOTE_KEY in (model.metadata.metadata or {})
    folder = _fetched(model, str(section.uri), scratch / "model", whole=is_ours)
    saved_with = saved_versions(model.metadata, requirements_of(folder))
    predictor = Predictor(folder, model)
    answers = {}
    if is_ours or _is_estimator(predictor):
        inputs = section.inputs
        if not inputs and not signature_names(predictor.signature):
            inputs = feature_names(predictor.estimator) or list(columns)
    elif section.inputs:
        raise InputError(
            "model.inputs has no effect: a function, or a custom or served model, decides on "
            "the frame itself. Leave it out, and choose columns with feature_names."
        )
    else:
        returned = _returned(model, features).add_prefix(_RETURNED)
        answers = {str(column): values.to_numpy() for column, values in returned.items()}
        inputs = list(answers)
        predictor = Predictor(folder, _as_pyfunc(SimpleNamespace(predict=_echo)))
    section = section.model_copy(update={"inputs": inputs})
    loaded = as_loaded(predictor, section, description, None, saved_with)
    if is_served:  # it runs in an environment that MLflow built from its own requirements
        loaded = replace(loaded, other_libraries={})
    return loaded, answers


def _is_estimator(predictor: Predictor) -> bool:
    """An estimator's answer for a row depends on that row's inputs alone."""
    if feature_names(predictor.estimator):
        return True
    return hasattr(predictor.estimator, "classes_") or predictor.flavour == "mlflow.onnx"


def _usable(model: Any) -> PyFuncModel:
    if isinstance(model, _ServedPyFuncModel):
        return _with_all_outputs(model)
    return _as_pyfunc(model)


def _echo(rows: pd.DataFrame) -> pd.DataFrame:
    """The stand-in model, which repeats the answers that the real one gave."""
    return rows.rename(columns=lambda name: name.removeprefix(_RETURNED))


def declared_inputs(model: Any) -> list[str]:
    """The columns that the model's signature names. MLflow gives it no others."""
    return signature_names(_as_pyfunc(model).metadata.get_input_schema())


def _as_pyfunc(model: Any) -> PyFuncModel:
    if isinstance(model, PyFuncModel):
        return model
    return PyFuncModel(mlflow.models.Model(flavors={FLAVOR_NAME: {}}), model)


def _with_all_outputs(served: PyFuncModel) -> PyFuncModel:
    """MLflow's stand-in for a model in another environment keeps only the first output column."""

    def predict(data: Any, params: Any = None) -> Any:
        return served._model_impl.invoke(data).get_predictions()

    model_id = served.metadata.model_id
    return PyFuncModel(served.metadata, SimpleNamespace(predict=predict), model_id=model_id)


def _fetched(model: PyFuncModel, named: str, folder: Path, *, whole: bool) -> Path:
    """A folder with the model's files, or with only its requirements, where they can be found."""
    metadata = model.metadata
    if named != UNNAMED:
        source = named
    elif metadata.model_id:
        source = f"models:/{metadata.model_id}"
    elif metadata.run_id:
        source = f"runs:/{metadata.run_id}/{metadata.artifact_path}"
    else:
        return folder
    # The source may be out of reach, as when the model's folder was copied from another store.
    with suppress(mlflow.MlflowException, OSError):
        if whole:
            return Path(mlflow.artifacts.download_artifacts(source, dst_path=str(folder)))
        folder.mkdir()
        get_artifact_repository(source).download_artifacts("requirements.txt", str(folder))
    return folder


def _returned(model: PyFuncModel, features: Any) -> pd.DataFrame:
    """The model's answers in the order of the rows, also where the model sorted them."""
    is_frame = isinstance(features, pd.DataFrame)
    rows = features.index if is_frame else pd.RangeIndex(len(features))
    result = model.predict(own_copy(features) if is_frame else deepcopy(features))
    if _may_be_numbered_anew(result, rows) and not _keeps_index(model, features):
        rows = pd.RangeIndex(len(rows))
    try:
        return as_table(result, rows)
    except ModelError as error:
        raise InputError(f"The model could not score the data: {error}") from error


def _may_be_numbered_anew(result: Any, rows: pd.Index) -> bool:
    """For a shuffled frame, the index 0, 1, 2 may be a new one, or its own in sorted order."""
    if not isinstance(result, pd.Series | pd.DataFrame):
        return False
    return result.index.equals(pd.RangeIndex(len(rows))) and has_labels_of(result, rows)


def _keeps_index(model: PyFuncModel, features: pd.DataFrame) -> bool:
    """Without the row numbered 0, a new index still starts at 0 and the frame's own does not."""
    fewer = features.drop(index=0)
    with suppress(Exception):  # the model's code is the user's, and may raise anything
        again = model.predict(own_copy(fewer))
        if isinstance(again, pd.Series | pd.DataFrame) and len(again) == len(fewer):
            return 0 not in again.index
    raise InputError(
        "The model's results are numbered 0, 1, 2 and so on, and the data's index has those "
        "numbers in another order, so they could be paired in two ways. Return an array in the "
        "order of the rows, or pass the data with sort_index()."
    )
