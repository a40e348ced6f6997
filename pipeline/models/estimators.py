"""One scikit-learn pipeline from raw columns to a decision, with none of our code inside."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from faircode import InputError, suggestion
from pipeline.config.schema import Train

MAX_CATEGORIES = 100

_FAMILIES: dict[str, tuple[type, dict[str, Any]]] = {
    "logistic_regression": (LogisticRegression, {"max_iter": 1000}),
    "random_forest": (RandomForestClassifier, {"min_samples_leaf": 5}),
    "gradient_boosting": (HistGradientBoostingClassifier, {}),
}


def make_estimator(family: str, train: Train) -> Any:
    kind, defaults = _FAMILIES.get(family) or (_imported(family), {})
    try:
        estimator = kind(**defaults | train.params)
    except TypeError as error:
        known = list(getattr(kind, "_get_param_names", list)())
        unknown = [name for name in train.params if name not in known]
        hint = suggestion(unknown[0], known) if unknown and known else ""
        raise InputError(f"model.train.params do not fit {family}: {error}. {hint}") from error
    if estimator.get_params().get("random_state", 0) is None:
        estimator.set_params(random_state=train.seed)
    return estimator


def _imported(path: str) -> type:
    module, _, name = path.rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"model.train.estimator {path!r} cannot be imported ({error}). Install its package, "
            "and give the whole path, such as sklearn.tree.DecisionTreeClassifier."
        ) from error
    methods = ("fit", "predict", "get_params")
    if not (isinstance(kind, type) and all(hasattr(kind, method) for method in methods)):
        raise InputError(f"model.train.estimator {path!r} is not a scikit-learn estimator class.")
    return kind


def make_preparation(features: pd.DataFrame, codes: Collection[str], encoding: str) -> Any:
    """Fills blanks, scales numbers and encodes categories, unseen ones included."""

    def encoder() -> Any:
        if encoding == "ordinal":
            return OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
            )
        return OneHotEncoder(
            handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False
        )

    numeric = list(features.select_dtypes("number"))
    as_array = [FunctionTransformer(np.asarray, kw_args={"dtype": t}) for t in (object, str, float)]
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    texts = make_pipeline(
        as_array[0],
        SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True),
        SimpleImputer(
            missing_values=None, strategy="constant", fill_value="", keep_empty_features=True
        ),
        as_array[1],
        FunctionTransformer(np.strings.strip),
        FunctionTransformer(np.strings.lower),
        encoder(),
    )
    return ColumnTransformer(
        [
            ("numbers", numbers, [name for name in numeric if name not in codes]),
            ("codes", make_pipeline(as_array[2], encoder()), [n for n in numeric if n in codes]),
            ("texts", texts, [name for name in features if name not in numeric]),
        ]
    )
