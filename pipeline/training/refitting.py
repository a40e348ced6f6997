"""Take a loaded scikit-learn, LightGBM or XGBoost model's settings, to fit others like it."""

import json
from dataclasses import dataclass
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from faircode.toolkit.basics import InputError
from pipeline.portable.categories import with_categories
from pipeline.portable.predictor import Predictor

_FLAVOURS = ("mlflow.sklearn", "mlflow.lightgbm", "mlflow.xgboost")
# What a LightGBM booster records besides these belongs to its run or to its table.
_LIGHTGBM_SETTINGS = {
    "boosting": "boosting_type",
    "num_leaves": "num_leaves",
    "max_depth": "max_depth",
    "learning_rate": "learning_rate",
    "min_data_in_leaf": "min_child_samples",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "min_gain_to_split": "min_split_gain",
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "max_bin": "max_bin",
    "is_unbalance": "is_unbalance",
    "scale_pos_weight": "scale_pos_weight",
    "monotone_constraints": "monotone_constraints",
}


@dataclass(frozen=True)
class Original:
    """An unfitted copy of a loaded model's `estimator`, and how that takes its `columns`."""

    estimator: Any
    columns: list[str]
    categorical: list[str]
    takes_array: bool

    def steps(self, training: pd.DataFrame, inputs: list[str]) -> list[tuple[str, Any]]:
        """Those that make the estimator's own columns from a table of only these `inputs`.

        Its steps may name any column, so one that is dropped gets the same value in every row.
        """
        constants = {name: _usual(training[name]) for name in self.columns if name not in inputs}
        dtypes = {}
        for name in self.categorical:
            values = pd.Series([constants[name]]) if name in constants else training[name]
            dtypes[name] = values.astype(object).infer_objects().astype("category").dtype
        calls = {
            "fill": methodcaller("assign", **constants),
            "categories": methodcaller("astype", dtypes),
            "order": itemgetter(self.columns),
        }
        if self.takes_array:
            calls["array"] = methodcaller("to_numpy")
        return [(name, FunctionTransformer(call)) for name, call in calls.items()]


def _usual(values: "pd.Series[Any]") -> Any:
    commonest = values.mode()
    return commonest.iloc[0] if len(commonest) else np.nan


def check_refittable(predictor: Predictor, description: str) -> None:
    _unfitted(predictor, description)


def original_of(predictor: Predictor, description: str, inputs: pd.DataFrame) -> Original:
    typed = with_categories(predictor.estimator, inputs)
    categorical = (inputs if typed is None else typed).select_dtypes("category")
    return Original(
        _unfitted(predictor, description),
        columns=list(inputs.columns),
        categorical=list(categorical.columns),
        takes_array=bool(predictor.signature and predictor.signature.is_tensor_spec()),
    )


def _unfitted(predictor: Predictor, description: str) -> Any:
    refusal = (
        f"search refits the model, which it cannot do with {description}: {{}}. Name a "
        "scikit-learn, LightGBM or XGBoost classifier that was logged with its own flavour, or "
        "start from model.train."
    )
    if predictor.flavour not in _FLAVOURS:
        raise InputError(refusal.format("it is of another kind"))
    try:
        estimator = clone(_as_estimator(predictor.estimator))
    except Exception as error:  # the estimator is the user's, and may raise anything
        raise InputError(refusal.format(f"its settings cannot be copied ({error})")) from error
    if not is_classifier(estimator):
        raise InputError(refusal.format("it is no classifier"))
    return estimator


def _as_estimator(model: Any) -> Any:
    """Without a wrapper that tunes it or sets its cutoff, since the search does both."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return Pipeline([*model.steps[:-1], (name, _as_estimator(last))])
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return _as_estimator(getattr(model, "estimator_", model.estimator))
    if hasattr(model, "best_estimator_"):
        return _as_estimator(model.best_estimator_)
    library = type(model).__module__.partition(".")[0]
    if library == "lightgbm":
        return _of_lightgbm(model)
    if library == "xgboost":
        return _of_xgboost(model)
    return model


def _of_lightgbm(model: Any) -> Any:
    """With as many trees as it ended with, since there are no rows to stop early on."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    if isinstance(model, BaseEstimator):
        stopping = {name: None for name in model.get_params() if name.startswith("early_stopping")}
        trees = model.booster_.current_iteration()
        return clone(model).set_params(n_estimators=trees, verbose=-1, **stopping)
    if model.params.get("objective") != "binary":
        return LGBMRegressor()
    stored = model.params
    params = {ours: stored[name] for name, ours in _LIGHTGBM_SETTINGS.items() if name in stored}
    return LGBMClassifier(n_estimators=model.current_iteration(), verbose=-1, **params)


def _of_xgboost(model: Any) -> Any:
    """XGBoost's own files keep no settings but those that the trees show."""
    from xgboost import XGBClassifier, XGBRegressor

    booster = model.get_booster() if isinstance(model, BaseEstimator) else model
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective != "binary:logistic":
        return XGBRegressor()
    estimator = clone(model) if isinstance(model, XGBClassifier) else XGBClassifier()
    if estimator.max_depth is None:
        # A dump indents each node by a tab for each level above it.
        depths = [line.count("\t") for tree in booster.get_dump() for line in tree.splitlines()]
        estimator.set_params(max_depth=max(1, *depths))
    return estimator.set_params(
        n_estimators=booster.num_boosted_rounds(),
        early_stopping_rounds=None,
        enable_categorical="c" in (booster.feature_types or ()),
    )
