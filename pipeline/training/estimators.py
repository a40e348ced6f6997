"""One scikit-learn pipeline from raw columns to a decision, with none of our code inside."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from faircode.errors import InputError, suggestion
from faircode.spec import TaskName
from faircode.values import Codes
from pipeline.config.sections import Train
from pipeline.portable.encoders import BLANKS

MAX_CATEGORIES = 100
LEAST_PEOPLE = 5
EMAIL = r"\S@\S+\.\w"

_CLASSIFIERS: dict[str, tuple[type, dict[str, Any]]] = {
    "logistic_regression": (LogisticRegression, {"max_iter": 1000}),
    "random_forest": (RandomForestClassifier, {"min_samples_leaf": 5}),
    "gradient_boosting": (HistGradientBoostingClassifier, {}),
}
_REGRESSORS: dict[str, tuple[type, dict[str, Any]]] = {
    "linear_regression": (Ridge, {}),
    "random_forest": (RandomForestRegressor, {"min_samples_leaf": 5}),
    "gradient_boosting": (HistGradientBoostingRegressor, {}),
}


def make_estimator(family: str, train: Train, task: TaskName) -> Any:
    kind, defaults = (_REGRESSORS if task == "regression" else _CLASSIFIERS).get(family) or (
        _imported(family),
        {},
    )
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


def make_preparation(
    features: pd.DataFrame, codes: Collection[str], encoding: str, person: Codes | None = None
) -> Any:
    """Fills blanks, scales numbers and encodes the categories that several people share."""

    def encoder(columns: pd.DataFrame) -> Any:
        categories = [_shared_values(values, person) for _, values in columns.items()]
        if encoding == "ordinal":
            return OrdinalEncoder(
                categories=categories, handle_unknown="use_encoded_value", unknown_value=-1
            )
        return OneHotEncoder(categories=categories, handle_unknown="ignore", sparse_output=False)

    def tidying() -> list[Any]:
        return [
            *(FunctionTransformer(np.asarray, kw_args={"dtype": kind}) for kind in (object, str)),
            FunctionTransformer(np.strings.strip),
            FunctionTransformer(np.strings.lower),
        ]

    numeric = list(features.select_dtypes("number"))
    coded = [name for name in numeric if name in codes]
    texts = features.drop(columns=numeric).astype("str").apply(lambda v: v.str.strip().str.lower())
    texts = texts.where(~texts.isin(BLANKS))
    # pandas reads NA and None as blanks or as text, as it is told, so they count as one.
    blank = FunctionTransformer(np.isin, kw_args={"test_elements": list(BLANKS)})
    with_blanks = [name for name in [*coded, *texts] if texts.get(name, features[name]).hasnans]
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    as_float = FunctionTransformer(np.asarray, kw_args={"dtype": float})
    return ColumnTransformer(
        [
            ("numbers", numbers, [name for name in numeric if name not in codes]),
            ("codes", make_pipeline(as_float, encoder(features[coded].astype(float))), coded),
            ("texts", make_pipeline(*tidying(), encoder(texts)), list(texts)),
            ("blanks", make_pipeline(*tidying(), blank), with_blanks),
        ]
    )


def _shared_values(values: "pd.Series[Any]", person: Codes | None) -> list[Any]:
    """The model stores these, so none may be a person's own."""
    holders = pd.Series(values.index if person is None else person, values.index)
    people = holders.groupby(values).nunique().loc[lambda count: count >= LEAST_PEOPLE]
    if values.dtype.kind != "f":
        people = people[~people.index.astype("str").str.contains(EMAIL)]
    # An encoder needs one category, even if no row has it.
    return sorted(people.nlargest(MAX_CATEGORIES).index) or [
        -1e30 if values.dtype.kind == "f" else "\x1f"
    ]
