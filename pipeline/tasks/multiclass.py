"""Models that choose one of several classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircode.toolkit.basics import InputError, binary_keys, listing, spellings
from faircode.toolkit.rows import CodedRows
from pipeline.portable.reading import Reading
from pipeline.tasks.base import ModelTask
from pipeline.tasks.families import CLASSIFIERS
from pipeline.tasks.probed import ProbedModel


class MulticlassModels(ModelTask):
    answers_are_called = "Decisions"
    families = CLASSIFIERS
    step_name = "classify"
    output_type = "object"

    def targets(self, rows: CodedRows) -> NDArray[Any]:
        # A blank label has the code -1, which picks the last entry.
        return np.array([*rows.classes, None], object)[rows.labels]

    def reading(self, model: ProbedModel) -> Reading:
        """Where there is a score for each class, the largest decides."""
        if not (model.has_no_chosen_column and model.outputs.are_numbers):
            return Reading([model.chosen_column()])
        classes = model.column_classes
        keys = binary_keys(classes)
        if not (keys <= model.labels or model.labels <= keys):
            raise InputError(
                f"{model.description} has an output for each of {listing(classes)}, and the "
                f"labels are {listing(sorted(model.labels))}. Write the classes alike in both."
            )
        return Reading(model.outputs.names, choices=spellings(classes))
