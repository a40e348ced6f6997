"""Which of a loaded model's classes is the positive one.

That is read from the model or the config, or else asked for. It is never guessed: a model that
is read the wrong way round would have every gap reversed.
"""

from collections.abc import Sequence
from math import sqrt

from faircode.toolkit.basics import InputError, binary_keys, listing
from faircode.toolkit.results import GroupCounts, as_confusion
from pipeline.portable.reading import Reading
from pipeline.tasks.probed import ProbedModel

ZERO_ONE = {"0", "1"}
_CLEAR_LEAD = 3  # standard errors


def positive_keys(model: ProbedModel) -> set[str]:
    """The positive classes, as the model would write them."""
    # A model that was fitted here returns 1, whatever the label calls that.
    of_label = [] if model.is_fitted_here else model.positive_labels
    return binary_keys(model.settings.positive or of_label) or {"1"}


def positive_places(model: ProbedModel, classes: Sequence[object]) -> list[int]:
    """The positions of the positive ones among `classes`. Empty unless another class remains."""
    positives = positive_keys(model)
    places = [place for place, value in enumerate(classes) if binary_keys([value]) <= positives]
    return places if len(places) < len(classes) else []


def positive_in_words(model: ProbedModel) -> str:
    return listing(model.positive_labels) or "the class 1"


def is_stated(model: ProbedModel) -> bool:
    """Whether the config or the model's training says what is positive, and not just convention."""
    return bool(model.settings.output or model.settings.positive or model.is_fitted_here)


def low_scores_are_positive(model: ProbedModel, reading: Reading) -> bool:
    """For an output that is a score: whether it is the score of the negative class."""
    stated = binary_keys(model.settings.positive)
    output = model.settings.output
    if output and output != "0" and stated == {"0"}:
        raise InputError(
            f"model.output says that high values of {output!r} are positive, and "
            "model.positive: 0 that low ones are. Leave one out."
        )
    if output or model.has_no_chosen_column:
        return False
    if len(model.classes) == 2:
        # An estimator's lone score is for its second class.
        places = positive_places(model, model.classes)
        if places:
            return places == [0]
    if stated in ({"0"}, {"1"}):
        return stated == {"0"}
    if not stated and positive_keys(model) == {"1"} and model.labels <= ZERO_ONE:
        return False
    raise InputError(
        f"{model.description} returns scores without saying which class they are for. "
        f"If high values mean {positive_in_words(model)}, set model.output: {reading.columns[0]}. "
        "If low ones do, set model.positive: 0."
    )


def check_against_labels(
    model: ProbedModel, overall: GroupCounts, *, returns_zero_one: bool, unnamed_scores: bool
) -> None:
    """Where only convention says that 1 is the positive class, the labels must agree with it."""
    if is_stated(model) or not model.labels:
        return
    lead = _lead_over_chance(overall)
    answers_zero_one = returns_zero_one or binary_keys(model.classes) == ZERO_ONE
    if answers_zero_one and not model.labels <= ZERO_ONE and lead < _CLEAR_LEAD:
        raise InputError(
            f"{model.description} has the classes 0 and 1 where the label has other "
            f"values, and the data does not show that 1 means {positive_in_words(model)}. Set "
            "model.positive to the one that does: 1 or 0."
        )
    if unnamed_scores and lead < -_CLEAR_LEAD:
        raise InputError(
            f"{model.description} does not say which class its scores are for, and taken for "
            f"{positive_in_words(model)} they do worse than chance. Set model.positive: 0 if they "
            "are for the other class, or model.positive: 1 if they are not."
        )


def _lead_over_chance(overall: GroupCounts) -> float:
    """By how many standard errors the decisions agree with the labels."""
    counts = as_confusion(overall)
    tp, fp, fn, tn = counts.tp, counts.fp, counts.fn, counts.tn
    margins = (tp + fn) * (fp + tn) * (tp + fp) * (fn + tn)
    if not margins:
        return 0.0
    return (tp * tn - fp * fn) * sqrt(counts.labelled / margins)
