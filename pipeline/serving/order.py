"""Tell whether a reply is in the order of its rows, though no row carries an ID.

Rows whose answers are known are mixed into each request, at random places. Half of them have one
answer and half have others, so a reply that is shuffled, sorted, shifted or meant for another
request gives all of them their answers only by a chance of about one in a trillion.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.portable.inputs import ModelError
from pipeline.serving.invocations import Row

KNOWN_ROWS = 40
# A model's arithmetic may round differently from one batch to the next. Two numbers are the same
# answer within the first share of their column's spread, plus the second of their own size.
_OF_SPREAD = 1e-3
_OF_SIZE = 1e-4


@dataclass(frozen=True)
class KnownRows:
    rows: list[Row]
    answers: pd.DataFrame

    @classmethod
    def among(
        cls, rows: list[Row], answers: pd.DataFrame, random: np.random.Generator
    ) -> Self | None:
        """None where all rows have the same answer, which shows nothing of their order."""
        first = answers.iloc[np.zeros(len(answers), int)]
        is_like_first = are_alike(answers, first)
        if is_like_first.all():
            return None
        sides = np.flatnonzero(is_like_first), np.flatnonzero(~is_like_first)
        chosen = np.concatenate([random.choice(side, KNOWN_ROWS // 2) for side in sides])
        return cls([rows[place] for place in chosen], answers.iloc[chosen])

    def mixed_into(
        self, rows: list[Row], random: np.random.Generator
    ) -> tuple[list[Row], NDArray[Any]]:
        """All rows, and the place that each known one has among them."""
        places = random.choice(len(rows) + KNOWN_ROWS, KNOWN_ROWS, replace=False)
        mixed = list(rows)
        for index in np.argsort(places):
            mixed.insert(places[index], self.rows[index])
        return mixed, places


def check_same_answers(earlier: pd.DataFrame, later: pd.DataFrame) -> None:
    """Both are answers for the same rows, line by line."""
    if not are_alike(earlier, later).all():
        raise ModelError(
            "it gave the same rows other answers when it was asked again. Either its replies are "
            "not in the order of the rows, or the model changed, or its answers depend on chance "
            "or on the other rows. If only a column such as a time differs, name the one to audit "
            "in model.output. Otherwise audit a column of its decisions."
        )


def are_alike(answers: pd.DataFrame, others: pd.DataFrame) -> NDArray[np.bool_]:
    """For each line, whether the two tables hold the same answer."""
    alike = np.ones(len(answers), bool)
    for name in answers.columns:
        alike &= _are_alike(answers[name].to_numpy(), others[name].to_numpy())
    return alike


def _are_alike(values: NDArray[Any], others: NDArray[Any]) -> Any:
    kinds = {values.dtype.kind, others.dtype.kind}
    if "f" not in kinds or not kinds <= set("iuf"):
        return values.astype(object) == others.astype(object)
    # The middle half, so that one huge answer does not make all the others look alike.
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.25, 0.75]) if len(finite) else (0, 0)
    return np.isclose(values, others, rtol=_OF_SIZE, atol=_OF_SPREAD * (high - low))
