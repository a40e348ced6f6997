"""Models that decide yes or no.

A loaded one may return a class, a probability, a margin, or a column for each class.
`positive_class` works out which class is the positive one, `columns` finds it among the model's
outputs, and `interpretation` settles whether the output is a decision or a score to be cut.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.toolkit.basics import BLANK, Floats
from faircode.toolkit.rows import CodedRows
from pipeline.portable.predictor import estimator_scores
from pipeline.portable.reading import Reading
from pipeline.tasks.base import ModelTask
from pipeline.tasks.binary.columns import find_reading
from pipeline.tasks.binary.interpretation import as_decisions
from pipeline.tasks.families import CLASSIFIERS
from pipeline.tasks.probed import ProbedModel
from pipeline.tasks.scored import ScoredRows


class BinaryModels(ModelTask):
    answers_are_called = "Decisions"
    can_split_gaps = True
    families = CLASSIFIERS
    step_name = "classify"
    output_type = "int64"

    def targets(self, rows: CodedRows) -> NDArray[Any]:
        is_blank = rows.labels == BLANK
        if is_blank.any():
            return np.where(is_blank, np.nan, rows.labels)
        return rows.labels

    def scores(self, estimator: Any, inputs: pd.DataFrame) -> Floats | None:
        return estimator_scores(estimator, inputs)

    def cutoff(self, estimator: Any) -> float:
        """A probability is cut at a half, and a margin at 0."""
        return 0.5 if hasattr(estimator, "predict_proba") else 0.0

    def reading(self, model: ProbedModel) -> Reading:
        return find_reading(model)

    def interpret(self, scored: ScoredRows, model: ProbedModel) -> ScoredRows:
        return as_decisions(scored, model)
