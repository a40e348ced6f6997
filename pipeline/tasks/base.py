"""What every task must provide, to train a model and to read a loaded one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import narwhals as nw
import pandas as pd
from numpy.typing import NDArray

from faircode.toolkit.basics import Floats
from faircode.toolkit.requests import Advice, OutcomeColumn
from faircode.toolkit.rows import CodedRows
from pipeline.portable.reading import Reading
from pipeline.tasks.families import Family
from pipeline.tasks.probed import ProbedModel
from pipeline.tasks.scored import ScoredRows


class ModelTask(ABC):
    """The defaults are for a model whose output is audited just as it comes."""

    # What a report calls a column of the model's answers.
    answers_are_called: ClassVar[str]
    # Whether its gaps can be split over the model's inputs.
    can_split_gaps: ClassVar[bool] = False

    # Training.

    # The estimators that `model.train.family` can name.
    families: ClassVar[Mapping[str, Family]]
    # The name of the estimator's step in a trained scikit-learn pipeline.
    step_name: ClassVar[str]
    # NumPy's name for the type that a trained model returns, as its signature states it.
    output_type: ClassVar[str]

    @abstractmethod
    def targets(self, rows: CodedRows) -> NDArray[Any]:
        """What a model should return for these rows. It is blank where a row has no label."""

    def scores(self, estimator: Any, inputs: pd.DataFrame) -> Floats | None:
        """The scores behind a trained estimator's answers, if there are any to audit."""
        return None

    def cutoff(self, estimator: Any) -> float | None:
        """The score at which a trained estimator's answer changes."""
        return None

    # Reading a loaded model.

    @abstractmethod
    def reading(self, model: ProbedModel) -> Reading:
        """How to make one output for each row from the columns that the model returns."""

    def interpret(self, scored: ScoredRows, model: ProbedModel) -> ScoredRows:
        """Settle how the output is audited, now that it is known for all rows."""
        decision = OutcomeColumn("output", advice=Advice(f"The output of {model.description}"))
        return scored.with_columns(decision=nw.col("output")).with_spec(decision=decision)
