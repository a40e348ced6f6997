"""Models that predict an amount, such as a price."""

from typing import Any

from numpy.typing import NDArray

from faircode.toolkit.basics import InputError
from faircode.toolkit.rows import CodedRows
from pipeline.portable.reading import Reading
from pipeline.tasks.base import ModelTask
from pipeline.tasks.families import REGRESSORS
from pipeline.tasks.probed import ProbedModel


class RegressionModels(ModelTask):
    answers_are_called = "Predictions"
    families = REGRESSORS
    step_name = "regress"
    output_type = "float64"

    def targets(self, rows: CodedRows) -> NDArray[Any]:
        assert rows.outcomes is not None, "training needs a label"
        return rows.outcomes

    def reading(self, model: ProbedModel) -> Reading:
        if model.classes:
            raise InputError(
                f"{model.description} is a classifier, so task: regression does not fit."
            )
        return Reading([model.chosen_column()])
