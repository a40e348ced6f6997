"""The gate's bounds as a constraint for Fairlearn's reductions, which call that a moment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import ClassificationMoment, ErrorRate
from scipy import sparse

from faircode.toolkit.basics import Codes, Floats
from faircode.toolkit.results import Bound, Rate

_MARGIN = 2.0  # in standard deviations
# The reduction cannot weigh a margin against its cost. So it keeps a part of each limit, or else
# few rows would ask for equality on all rates, which only a coin toss gives.
_MOST_MARGIN = 0.7  # as a share of the limit


class WithinBounds(ClassificationMoment):  # type: ignore[misc]
    """Each vector has an entry for each bound. The sensitive features are places among `names`.

    `before` are the decisions without mitigation, at which the margins are worked out.
    """

    def __init__(self, bounds: Sequence[Bound], names: Sequence[str], before: Codes) -> None:
        super().__init__()
        self.bounds = bounds
        self.names = names
        self.before = before

    def load_data(self, X: Any, y: Any, *, sensitive_features: Any) -> None:
        super().load_data(X, pd.Series(y), sensitive_features=pd.Series(sensitive_features))
        # Each side's rate is its offset, plus the slopes of the rows that are selected.
        sides = list(
            dict.fromkeys(
                (own.rate, side[0]) for own in self.bounds for side in (own.upper, own.lower)
            )
        )
        offsets, slopes = [], []
        for rate, name in sides:
            members = np.asarray(sensitive_features) == self.names.index(name)
            offset, of_rows = _as_line(rate, np.asarray(y), members, self.before)
            offsets.append(offset)
            slopes.append(sparse.csr_array(of_rows[np.newaxis]))
        self.offsets, self.slopes = np.array(offsets), sparse.vstack(slopes)
        self.factors = np.zeros((len(self.bounds), len(sides)))
        for line, bound in enumerate(self.bounds):
            self.factors[line, sides.index((bound.rate, bound.upper[0]))] = bound.factor
            self.factors[line, sides.index((bound.rate, bound.lower[0]))] = -1

    @property
    def index(self) -> pd.RangeIndex:
        return pd.RangeIndex(len(self.bounds))

    def default_objective(self) -> Any:
        return ErrorRate()

    def gamma(self, predictor: Callable[[Any], Any]) -> "pd.Series[Any]":
        """The predictor's gap on each bound."""
        decisions = np.asarray(predictor(self.X), dtype=float).ravel()
        return pd.Series(self.factors @ (self.offsets + self.slopes @ decisions))

    def bound(self) -> "pd.Series[Any]":
        """How large each may be."""
        limits = []
        for own in self.bounds:
            rates = own.rates_seen
            margin = min(own.margin(*rates, _MARGIN), _MOST_MARGIN * own.room(*rates))
            limits.append(own.limit - margin)
        return pd.Series(limits)

    def project_lambda(self, lambda_vec: "pd.Series[Any]") -> "pd.Series[Any]":
        return lambda_vec

    def signed_weights(self, lambda_vec: "pd.Series[Any]") -> "pd.Series[Any]":
        """For each row, what these multipliers gain from selecting it."""
        return pd.Series(-self.total_samples * (lambda_vec.to_numpy() @ self.factors @ self.slopes))


def _as_line(rate: Rate, labels: Codes, members: Any, before: Codes) -> tuple[float, Floats]:
    """A group's rate if nobody is selected, and what selecting each row adds to it.

    For precision that is the tangent at the decisions `before`. For every other rate it is exact.
    """
    if_selected, if_not = np.where(labels, "tp", "fp"), np.where(labels, "fn", "tn")

    def is_in(cells: Sequence[str], of_rows: Any) -> Floats:
        return np.asarray(np.isin(of_rows, cells) & members, dtype=float)

    as_before = np.where(before, if_selected, if_not)
    cases = max(is_in(rate.out_of, as_before).sum(), 1)
    value = is_in(rate.events, as_before).sum() / cases
    more_events = is_in(rate.events, if_selected) - is_in(rate.events, if_not)
    more_cases = is_in(rate.out_of, if_selected) - is_in(rate.out_of, if_not)
    slopes = (more_events - value * more_cases) / cases
    return float(value - slopes @ before), slopes
