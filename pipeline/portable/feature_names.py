"""The columns that an estimator takes, for a model whose signature does not name them.

It imports nothing, so that it also runs in the environment of an old model.
"""

from __future__ import annotations

from typing import Any


def feature_names(estimator: Any) -> list[str]:
    """The names of the columns that an estimator was fitted on, if it kept them."""
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names", None))
    booster = getattr(estimator, "booster_", estimator)
    if names is None and hasattr(booster, "feature_name"):  # LightGBM
        names = booster.feature_name()
    if hasattr(estimator, "get_inputs") and len(estimator.get_inputs()) > 1:  # ONNX
        names = [tensor.name for tensor in estimator.get_inputs()]
    # LightGBM makes up names for the columns of an array.
    if names is None or list(names[:1]) == ["Column_0"]:
        return []
    return [str(name) for name in names]
