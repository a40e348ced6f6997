"""The rows and the model that `mlflow.models.evaluate` hands to an evaluator."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mlflow
import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset
from mlflow.pyfunc import FLAVOR_NAME, PyFuncModel

from faircode.errors import InputError
from pipeline.config.sections import Model
from pipeline.decisions.model import LoadedModel
from pipeline.portable.predictor import Predictor
from pipeline.tracking.loading import NOTE_KEY, as_loaded, feature_names, identify, registry_version
from pipeline.tracking.session import connect

UNNAMED = "A model passed to mlflow.models.evaluate"
_RETURNED = "returned by the model: "


def evaluated_rows(dataset: EvaluationDataset) -> tuple[pd.DataFrame, str | None, str | None]:
    """As one frame, with the names of its label and its static predictions."""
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
    added = {label: dataset.labels_data, decision: dataset.predictions_data}
    frame = features.rename(columns=str).assign(**{n: v for n, v in added.items() if n})
    return frame, label, decision


def _is_from_spark(dataset: EvaluationDataset) -> bool:
    active = mlflow.active_run()
    inputs = mlflow.get_run(active.info.run_id).inputs if active else None
    used = inputs.dataset_inputs if inputs else []
    own = (entry.dataset for entry in used if entry.dataset.digest == dataset.digest)
    return any("approx_count" in (found.profile or "") for found in own)


def adopt_model(
    model: Any, section: Model, features: Any, columns: Sequence[str], scratch: Path
) -> tuple[LoadedModel, dict[str, Any]]:
    """With the columns that stand for its inputs, if its own cannot be used.

    A function or a custom model may depend on anything in the frame, its index included. So it
    decides on that very frame, and what it returned is audited.
    """
    model = _as_pyfunc(model)
    folder, own = scratch / "model", model.model_id and f"models:/{model.model_id}"
    name = _name(own, str(section.uri))
    if is_ours := own and NOTE_KEY in (model.metadata.metadata or {}):
        folder = Path(mlflow.artifacts.download_artifacts(own, dst_path=str(folder)))
    predictor = Predictor(folder, model)
    known = feature_names(predictor.estimator)
    if is_ours or known or hasattr(predictor.estimator, "classes_"):
        section = section.model_copy(update={"inputs": section.inputs or known or list(columns)})
        return as_loaded(predictor, section, *name), {}
    returned = _returned(model.predict(features), features).add_prefix(_RETURNED)
    echo = SimpleNamespace(predict=lambda rows: rows.rename(columns=lambda n: n[len(_RETURNED) :]))
    section = section.model_copy(update={"inputs": list(returned)})
    outputs = {str(column): values.to_numpy() for column, values in returned.items()}
    return as_loaded(Predictor(folder, _as_pyfunc(echo)), section, *name), outputs


def declared_inputs(model: Any) -> list[str]:
    """MLflow gives a model with a signature no other column."""
    schema = _as_pyfunc(model).metadata.get_input_schema()
    return list(map(str, schema.input_names())) if schema and schema.has_input_names() else []


def _as_pyfunc(model: Any) -> PyFuncModel:
    if not isinstance(model, PyFuncModel):
        return PyFuncModel(mlflow.models.Model(flavors={FLAVOR_NAME: {}}), model)
    own = copy(model)  # its signature may be set aside
    own._model_meta = copy(model.metadata)
    return own


def _name(own: str | None, named: str) -> tuple[str, tuple[str, str] | None]:
    if named == UNNAMED:
        return identify(own) if own else (UNNAMED, None)
    if own and (version := registry_version(connect(), named)):
        source = f"models:/{version.model_id}" if version.model_id else str(version.source)
        if source.startswith("models:/m-") and source != own:
            raise InputError(f"`model` names {named}, which is not the model that is evaluated.")
    return identify(named)


def _returned(result: Any, features: Any) -> pd.DataFrame:
    """In the order of the rows, also where the model sorted them."""
    table = pd.DataFrame(result.rename(0) if isinstance(result, pd.Series) else result)
    if len(table) != len(features):
        raise InputError(f"The model returned {len(table):,} results for {len(features):,} rows.")
    own, given = table.index, features.index if isinstance(features, pd.DataFrame) else table.index
    if not own.equals(pd.RangeIndex(len(own))) and own.is_unique and own.isin(given).all():
        return table.loc[given]
    return table
