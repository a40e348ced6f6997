"""Predicted amounts that are constant, tell nothing, are on another scale, or hold placeholders."""

from collections.abc import Iterator
from math import e, log

from faircode.findings import Finding
from faircode.inference.intervals import ScoreIntervals
from faircode.margins import Bulk, Confusion, Counts, GroupKey, Shape
from faircode.measures.rates import ACTUAL_TO_PREDICTED, CORRELATION, MEAN_ERROR, MEAN_PREDICTION
from faircode.measures.scale import pooled_deviation
from faircode.spec import Rules

_LEAST_CORRELATION = 0.05
_MOST_WIDENING = 2  # of a standard deviation, by far values
# Past these, predictions are on another scale. Each is in units of what the labels call for.
_MOST_OFFSET, _MOST_SPREAD, _LEAST_SPREAD, _MOST_RATIO = 1, 2, 1 / 3, 1.5
_KNOWN_FACTORS, _LOG_BASES = (100, 1_000), (e, 2, 10)


def amount_faults(counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
    """Of all rows, or of one group's."""
    shape, own = counts.shape, counts.of(group)
    fault = _against_labels(own, rules)
    if group is not None or shape is None:
        if fault:
            yield fault
        elif group is not None and _has_one_prediction(own, counts.overall, rules):
            yield Finding(code="constant_decision", evidence={"rows": own.rows})
        return
    yield from (extreme := list(_extreme_values(shape, rules)))
    if own.rows and not shape.prediction.deviation:
        yield Finding(code="constant_decision", evidence={"rows": own.rows})
    elif fault:
        yield fault
    elif not extreme and shape.label and _is_on_other_scale(own, shape.label, shape, rules):
        yield _other_scale(shape.label, shape.prediction)


def _against_labels(own: Confusion, rules: Rules) -> Finding | None:
    correlation = CORRELATION.estimate(own)
    if not correlation or correlation.size < rules.min_denominator:
        return None
    evidence = {"correlation": correlation.value}
    if ScoreIntervals(rules.alpha).rate(correlation)[1] < -_LEAST_CORRELATION:
        return Finding(code="worse_than_chance", evidence=evidence)
    if correlation.value < _LEAST_CORRELATION:
        return Finding(code="uninformative_model", evidence=evidence)
    return None


def _has_one_prediction(own: Confusion, overall: Confusion, rules: Rules) -> bool:
    """That shows without any label."""
    ours, usual = (pooled_deviation(MEAN_PREDICTION, [counts]) for counts in (own, overall))
    return own.heads >= rules.min_denominator and ours < 1e-5 * usual


def _extreme_values(shape: Shape, rules: Rules) -> Iterator[Finding]:
    """Placeholders water every gap down. Other far values only make a deviation mean little."""
    if shape.placeholder is not None:
        yield Finding(code="extreme_values", evidence={"placeholder": shape.placeholder})
        return
    for what, bulk in (("labels", shape.label), ("predictions", shape.prediction)):
        if rules.deviations and bulk and bulk.widening > _MOST_WIDENING:
            yield Finding(code="extreme_values", evidence={"what": what})


def _is_on_other_scale(overall: Confusion, labels: Bulk, shape: Shape, rules: Rules) -> bool:
    error, correlation = MEAN_ERROR.estimate(overall), CORRELATION.estimate(overall)
    if not (error and correlation) or error.size < rules.min_denominator:
        return False
    intervals = ScoreIntervals(rules.alpha)
    spread = shape.prediction.deviation / labels.deviation
    # Far values count towards the errors, so they count towards what is expected of them.
    offset = abs(error.value) / (labels.deviation * labels.widening)
    if offset > _MOST_OFFSET or spread > _MOST_SPREAD * labels.widening:
        return True
    # Predictions that follow the labels this closely should vary this much.
    if spread * shape.prediction.widening < _LEAST_SPREAD * intervals.rate(correlation)[0]:
        return True
    ratio = ACTUAL_TO_PREDICTED.estimate(overall)
    if not ratio:
        return not shape.is_signed and labels.mean > 0  # the predictions add up to nothing
    low, high = intervals.rate(ratio)
    return low > _MOST_RATIO or high < 1 / _MOST_RATIO


def _other_scale(labels: Bulk, predictions: Bulk) -> Finding:
    """With the likely cause, where the two means show one."""
    evidence: dict[str, object] = {
        "labels": [labels.mean, labels.deviation],
        "predictions": [predictions.mean, predictions.deviation],
    }
    sides = sorted({"labels": labels, "predictions": predictions}.items(), key=_deviation)
    (smaller, small), (_, large) = sides
    if small.mean and large.mean > 0:
        factor = large.mean / small.mean
        spreads_alike = 0.1 < large.deviation / small.deviation / factor < 10
        known = [known for known in _KNOWN_FACTORS if 0.8 < factor / known < 1.25]
        if known and spreads_alike:
            evidence |= {"smaller": smaller, "factor": known[0]}
        elif any(abs(log(large.mean, base) - small.mean) < small.deviation for base in _LOG_BASES):
            evidence |= {"logarithms": smaller}
    return Finding(code="other_scale", evidence=evidence)


def _deviation(side: tuple[str, Bulk]) -> float:
    return side[1].deviation
