"""A constraint for Fairlearn's reductions that also keeps the overall selection rate.

Fairlearn calls a constraint a moment. The public methods here are those that it asks of one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import ClassificationMoment

_SLACK = 0.02  # as a share of the rarer decision's rate


class KeepingSelectionRate(ClassificationMoment):  # type: ignore[misc]
    """A `fairness` moment, and an overall selection rate that stays near `rate`.

    Each vector has the entries of `fairness` and then two more: for a rate that is too high, and
    for one that is too low.
    """

    def __init__(self, fairness: Any, rate: float) -> None:
        super().__init__()
        self.fairness = fairness
        self.rate = rate

    def load_data(self, X: Any, y: Any, *, sensitive_features: Any) -> None:
        self.fairness.load_data(X, y, sensitive_features=sensitive_features)
        super().load_data(X, pd.Series(y), sensitive_features=pd.Series(sensitive_features))

    @property
    def index(self) -> pd.RangeIndex:
        return pd.RangeIndex(len(self.fairness.index) + 2)

    def default_objective(self) -> Any:
        return self.fairness.default_objective()

    def gamma(self, predictor: Callable[[Any], Any]) -> "pd.Series[Any]":
        """How far the predictor strays on each entry."""
        decisions = predictor(self.X)
        excess = float(np.mean(decisions)) - self.rate
        return pd.Series([*self.fairness.gamma(lambda _: decisions), excess, -excess])

    def bound(self) -> "pd.Series[Any]":
        """How far it may stray."""
        slack = _SLACK * min(self.rate, 1 - self.rate)
        return pd.Series([*self.fairness.bound(), slack, slack])

    def project_lambda(self, lambda_vec: "pd.Series[Any]") -> "pd.Series[Any]":
        """The same multipliers, with opposite ones netted against each other."""
        of_fairness, too_high, too_low = self._taken_apart(lambda_vec)
        net = too_high - too_low
        return pd.Series([*self.fairness.project_lambda(of_fairness), max(net, 0), max(-net, 0)])

    def signed_weights(self, lambda_vec: "pd.Series[Any]") -> Any:
        """For each row, what these multipliers gain from selecting it."""
        of_fairness, too_high, too_low = self._taken_apart(lambda_vec)
        return self.fairness.signed_weights(of_fairness) + too_low - too_high

    def _taken_apart(self, vector: "pd.Series[Any]") -> tuple["pd.Series[Any]", float, float]:
        values = vector.to_numpy()
        return pd.Series(values[:-2], self.fairness.index), values[-2], values[-1]
