"""Find the positive class among the columns that a loaded model returns.

A logit is a class's score before it is turned into a probability. It means something only beside
its rivals, which are the logits of the other classes.
"""

from collections.abc import Sequence

from faircode.toolkit.basics import InputError, binary_keys, listing
from pipeline.portable.reading import Reading
from pipeline.portable.results import matrix_of
from pipeline.tasks.binary.positive_class import (
    ZERO_ONE,
    is_stated,
    positive_in_words,
    positive_keys,
    positive_places,
)
from pipeline.tasks.probed import Outputs, ProbedModel


def find_reading(model: ProbedModel) -> Reading:
    if model.has_no_chosen_column:
        return _of_a_column_per_class(model)
    return _of_one_column(model)


def advice_on_logits(outputs: Outputs) -> str:
    if outputs.answer:
        return (
            "If its columns are logits, leave out model.output and model.threshold: "
            f"{outputs.answer!r} then decides."
        )
    return (
        "If its columns are logits, one for each class, name them in model.positive and "
        "model.negative, without model.output and model.threshold: the largest then decides."
    )


def _of_one_column(model: ProbedModel) -> Reading:
    column = model.chosen_column()
    # A cutoff of 0 on a logit is meant for its lead over its rivals.
    if model.settings.threshold == 0 and column in model.outputs.possible_logits:
        rivals = _rivals(model, [column])
        if rivals:
            return Reading([column], rivals=rivals)
    return Reading(
        [column], classes=_estimator_places(model), score_columns=_matrix_scores(model, column)
    )


def _of_a_column_per_class(model: ProbedModel) -> Reading:
    columns = _positive_columns(model)
    if not columns:
        raise _which_column_error(model)
    if model.outputs.are_shares:
        return Reading(columns)
    rivals = _rivals(model, columns)
    if rivals and model.settings.threshold:
        raise InputError(
            f"{model.description} returns a score for each class, and they are no "
            "probabilities. Leave out model.threshold, and the largest decides. To cut one "
            f"score alone, set model.output: {columns[0]}."
        )
    return Reading(columns, rivals=rivals)


def _positive_columns(model: ProbedModel) -> list[str]:
    """The columns of the positive classes. Empty where nothing tells which those are."""
    outputs = model.outputs
    if not outputs.are_numbers:
        return []
    if outputs.are_unnamed and not (_classes_fit_columns(model) or _places_are_classes(model)):
        return []
    return [outputs.names[place] for place in positive_places(model, model.column_classes)]


def _classes_fit_columns(model: ProbedModel) -> bool:
    return len(model.classes) == len(model.outputs.names)


def _places_are_classes(model: ProbedModel) -> bool:
    """Whether the column at place 1 is for the class 1, as it is where classes count from 0."""
    if is_stated(model) or not model.labels:
        return True
    places = set(model.outputs.names)
    positives = positive_keys(model)
    return model.labels <= places and positives < places and "0" not in positives


def _which_column_error(model: ProbedModel) -> InputError:
    outputs = model.outputs
    classes = ""
    advice = "Name it in model.output."
    if _classes_fit_columns(model):
        classes = f" for the classes {listing(model.column_classes)}"
    elif len(outputs.possible_logits) > 1:
        advice = f"{advice_on_logits(outputs)} Otherwise name the one to audit in model.output."
    return InputError(
        f"{model.description} returns the columns {listing(outputs.names)}{classes}, and does "
        f"not say which is for {positive_in_words(model)}. {advice}"
    )


def _rivals(model: ProbedModel, columns: Sequence[str]) -> list[str]:
    """The other classes' columns, where `columns` are the positive class's scores."""
    outputs = model.outputs
    column = columns[0]
    others = [name for name in outputs.numbers if name not in columns]
    if outputs.are_unnamed and outputs.are_numbers:
        return others
    if matrix_of(column):
        return [name for name in others if matrix_of(name) == matrix_of(column)]
    classes = model.labels | binary_keys(model.settings.negative)
    rivals = [name for name in others if binary_keys([name]) <= classes]
    if not rivals and column in outputs.possible_logits:
        _refuse_possible_rivals(model, column, others)
    return rivals


def _refuse_possible_rivals(model: ProbedModel, column: str, others: Sequence[str]) -> None:
    """A column that names no class may still be a logit, or something else, such as an amount."""
    outputs = model.outputs
    alike = [name for name in others if outputs.is_float(name) == outputs.is_float(column)]
    doubtful = [name for name in alike if name in outputs.possible_logits]
    if doubtful:
        raise InputError(
            f"{model.description} returns {listing(doubtful)} beside {column!r}, and one "
            f"logit says nothing without the others. {advice_on_logits(outputs)} If {column!r} is "
            "a score by itself, name it in model.output, with a model.threshold other than 0, "
            "such as 0.000001."
        )


def _matrix_scores(model: ProbedModel, column: str) -> list[str]:
    """The positive classes' columns in a matrix of probabilities beside the decision.

    Empty unless there is one such matrix, and its columns are named for the label's values.
    """
    parts = [name for name in model.outputs.names if matrix_of(name)]
    matrices = {matrix_of(name) for name in parts}
    if matrix_of(column) or len(matrices) != 1 or model.settings.positive:
        return []
    classes = [name.partition("[")[2].removesuffix("]") for name in parts]
    if binary_keys(classes) != (model.labels or ZERO_ONE):
        return []
    if not set(parts) <= set(model.outputs.in_unit_range):
        return []
    return [parts[place] for place in positive_places(model, classes)]


def _estimator_places(model: ProbedModel) -> list[int]:
    """The positions of the positive classes among the estimator's own."""
    if model.settings.output and len(model.classes) != 2:
        return []
    if binary_keys(model.classes) == ZERO_ONE and not positive_keys(model) & ZERO_ONE:
        # The label has other values. `check_against_labels` later tests that 1 is the positive.
        return [1]
    return positive_places(model, model.classes)
