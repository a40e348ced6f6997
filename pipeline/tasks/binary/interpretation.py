"""Settle whether a loaded model's output is its decision, or a score that needs a cutoff."""

from dataclasses import dataclass, replace
from functools import partial

import narwhals as nw

from faircode.toolkit.basics import InputError, listing
from faircode.toolkit.requests import Advice, OutcomeColumn
from faircode.toolkit.rows import Frame, fetch
from pipeline.tasks.binary.columns import advice_on_logits
from pipeline.tasks.binary.positive_class import (
    ZERO_ONE,
    check_against_labels,
    low_scores_are_positive,
)
from pipeline.tasks.probed import ProbedModel
from pipeline.tasks.scored import ScoredRows


@dataclass(frozen=True)
class _Numbers:
    """What the output's numbers are like, over all rows."""

    have_fractions: bool
    in_unit_range: bool
    start_at_zero: bool


def as_decisions(scored: ScoredRows, model: ProbedModel) -> ScoredRows:
    numbers = _survey(scored.rows)
    if numbers and _is_score(scored, numbers, model):
        scored = _output_as_score(scored, numbers, model)
    else:
        scored = _output_as_class(scored, numbers, model)
    return replace(scored, cutoff_in_words=_cutoff_in_words(scored))


def _survey(rows: Frame) -> _Numbers | None:
    """None if the output is text."""
    if rows.collect_schema()["output"] == nw.String:
        return None
    output = nw.col("output")
    summary = rows.select(
        low=output.min(), high=output.max(), fraction=(output - output.floor()).max()
    )
    low, high, fraction = fetch(summary).iloc[0]
    return _Numbers(
        have_fractions=bool(fraction > 0),
        in_unit_range=bool(low >= 0 and high <= 1),
        start_at_zero=bool(low == 0),
    )


def _is_score(scored: ScoredRows, numbers: _Numbers, model: ProbedModel) -> bool:
    """Whole numbers are classes, unless the config sets a cutoff and nothing else can be cut."""
    if numbers.have_fractions or model.has_no_chosen_column or scored.reading.rivals:
        return True
    if model.settings.threshold is None or scored.has_scores:
        return False
    others = [name for name in model.outputs.names if name not in scored.reading.columns]
    if others and not model.settings.output:
        raise InputError(
            f"model.threshold needs scores. Name one of {listing(others)} in model.output."
        )
    return True


def _output_as_score(scored: ScoredRows, numbers: _Numbers, model: ProbedModel) -> ScoredRows:
    reading = replace(scored.reading, classes=(), score_columns=())
    score = nw.col("output")
    if reading.rivals:
        # The output is the positive class's lead over the others.
        cutoff = 0.0
    else:
        cutoff = _cutoff(numbers, model)
        if low_scores_are_positive(model, reading):
            if not numbers.in_unit_range:
                raise InputError(
                    f"{model.description} returns scores that are no probabilities, so high "
                    f"ones must mean the positive class. Set model.output: {reading.columns[0]}."
                )
            reading = replace(reading, complement=True)
            score = 1 - score
    columns_name_classes = model.has_no_chosen_column and set(model.outputs.names) != ZERO_ONE
    is_unnamed = not model.classes and not columns_name_classes
    check = partial(check_against_labels, model, returns_zero_one=False, unnamed_scores=is_unnamed)
    scored = scored.with_columns(score=score).with_spec(score="score", threshold=cutoff)
    return replace(scored, reading=reading, check=check)


def _cutoff(numbers: _Numbers, model: ProbedModel) -> float:
    """That of the config. Only probabilities have a default."""
    if model.settings.threshold is not None:
        return model.settings.threshold
    if numbers.in_unit_range:
        return 0.5
    message = f"{model.description} returns scores. Give a cutoff in model.threshold."
    if len(model.outputs.possible_logits) > 1:
        message += f" {advice_on_logits(model.outputs)}"
    raise InputError(message)


def _output_as_class(
    scored: ScoredRows, numbers: _Numbers | None, model: ProbedModel
) -> ScoredRows:
    """The class decides, unless the config sets its own cutoff for the scores beside it."""
    threshold = model.settings.threshold
    scored = scored.with_columns(decision=nw.col("output"))
    scored = scored.with_spec(score="score" if scored.has_scores else None, threshold=threshold)
    if threshold is None:
        scored = scored.with_spec(decision=_decision_column(model))
    elif scored.has_scores:
        scored = replace(scored.with_spec(decision=None), deciding_column="score")
    else:
        message = f"model.threshold needs scores, and {model.description} gives none."
        if model.settings.is_served:
            message += (
                " In another process it gives only what it returns. Leave the threshold out, or "
                'log it with pyfunc_predict_fn="predict_proba".'
            )
        raise InputError(message)
    is_zero_one = numbers is not None and numbers.in_unit_range and numbers.start_at_zero
    check = partial(check_against_labels, model, returns_zero_one=is_zero_one, unnamed_scores=False)
    return replace(scored, check=check)


def _decision_column(model: ProbedModel) -> OutcomeColumn:
    advice = Advice(
        name=f"The output of {model.description}",
        setting="model.",
        otherwise="give a cutoff for its scores in model.threshold",
    )
    positive = ["1"] if model.is_fitted_here else model.settings.positive
    return OutcomeColumn("output", positive, model.settings.negative, advice=advice)


def _cutoff_in_words(scored: ScoredRows) -> str:
    if scored.reading.rivals:
        return ", positive where that class has the largest score"
    if scored.spec.threshold is None:
        return ""
    return f", positive at a score of {scored.spec.threshold:g} or more"
