"""The estimators that a config can name by a short word, such as random_forest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Family:
    """An estimator's class, and the parameters that it gets unless the config sets them.

    The class is given by its import path, since scikit-learn takes a second to import.
    """

    path: str
    defaults: Mapping[str, Any] = field(default_factory=dict)


CLASSIFIERS = {
    "logistic_regression": Family("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
    "random_forest": Family("sklearn.ensemble.RandomForestClassifier", {"min_samples_leaf": 5}),
    "gradient_boosting": Family("sklearn.ensemble.HistGradientBoostingClassifier"),
}
REGRESSORS = {
    "linear_regression": Family("sklearn.linear_model.Ridge"),
    "random_forest": Family("sklearn.ensemble.RandomForestRegressor", {"min_samples_leaf": 5}),
    "gradient_boosting": Family("sklearn.ensemble.HistGradientBoostingRegressor"),
}
