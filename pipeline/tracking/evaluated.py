"""The rows that `mlflow.models.evaluate` hands to an evaluator."""

import mlflow
import pandas as pd
from mlflow.data.evaluation_dataset import EvaluationDataset

from faircode.errors import InputError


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
