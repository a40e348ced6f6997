"""One more constraint for Fairlearn's reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import ClassificationMoment

_SLACK = 0.02  # as a share of the rarer decision's rate


class KeepingSelectionRate(ClassificationMoment):  # type: ignore[misc]
    """A fairness constraint, and an overall selection rate that stays near `rate`."""

    def __init__(self, fairness: Any, rate: float) -> None:
        super().__init__()
        self.fairness, self.rate = fairness, rate

    def load_data(self, X: Any, y: Any, *, sensitive_features: Any) -> None:
        self.fairness.load_data(X, y, sensitive_features=sensitive_features)
        super().load_data(X, pd.Series(y), sensitive_features=pd.Series(sensitive_features))

    def _with(self, fairness: "pd.Series[Any]", over: float, under: float) -> "pd.Series[Any]":
        return pd.Series([*fairness, over, under])

    def _own(self, multipliers: "pd.Series[Any]") -> "pd.Series[Any]":
        return pd.Series(multipliers.to_numpy()[:-2], self.fairness.index)

    @property
    def index(self) -> pd.RangeIndex:
        return pd.RangeIndex(len(self.fairness.index) + 2)

    def default_objective(self) -> Any:
        return self.fairness.default_objective()

    def gamma(self, predictor: Callable[[Any], Any]) -> "pd.Series[Any]":
        decisions = predictor(self.X)
        excess = float(np.mean(decisions)) - self.rate
        return self._with(self.fairness.gamma(lambda _: decisions), excess, -excess)

    def bound(self) -> "pd.Series[Any]":
        slack = _SLACK * min(self.rate, 1 - self.rate)
        return self._with(self.fairness.bound(), slack, slack)

    def project_lambda(self, lambda_vec: "pd.Series[Any]") -> "pd.Series[Any]":
        net = lambda_vec.iloc[-2] - lambda_vec.iloc[-1]
        return self._with(
            self.fairness.project_lambda(self._own(lambda_vec)), max(net, 0), max(-net, 0)
        )

    def signed_weights(self, lambda_vec: "pd.Series[Any]") -> Any:
        return (
            self.fairness.signed_weights(self._own(lambda_vec))
            + lambda_vec.iloc[-1]
            - lambda_vec.iloc[-2]
        )
