"""Predicted amounts that are constant, tell nothing, are on another scale, or hold placeholders."""

from collections.abc import Iterator
from math import e, log, sqrt

from faircode.counts import Bulk, Counts, GroupKey, Shape
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ERROR,
    MEAN_PREDICTION,
    SLOPE,
)
from faircode.spec import Rules

_LEAST_CORRELATION = 0.05
_MOST_WIDENING = 2  # of a standard deviation, by far values
_MOST_REAL_SHARE = 0.05  # of the rows, at one far value that a tolerance in units accepts
# Past these, predictions are on another scale. The first two are in deviations of the labels.
_MOST_OFFSET, _MOST_SPREAD, _STEEPEST_SLOPE = 1, 1.25, 3
# Of the labels' total to the predictions'. A model of the median runs low where labels are skewed.
_LEAST_RATIO, _MOST_RATIO = 2 / 3, 2
_STEEPEST_IN_GROUP = 2  # times the slope of all rows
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
        elif group is not None and (slope := _steep_slope(own, counts.overall, rules)):
            yield Finding(code="other_scale", evidence={"slope": slope})
        return
    yield from (extreme := list(_extreme_values(shape, rules)))
    if own.rows and not shape.prediction.deviation:
        yield Finding(code="constant_decision", evidence={"rows": own.rows})
    elif fault:
        yield fault
    elif not extreme and shape.label and _is_on_other_scale(own, shape.label, shape, rules):
        yield _other_scale(shape.label, shape.prediction)


def _against_labels(own: GroupCounts, rules: Rules) -> Finding | None:
    correlation = CORRELATION.estimate(own)
    if not correlation or correlation.size < rules.min_denominator:
        return None
    evidence = {"correlation": correlation.value}
    if ScoreIntervals(rules.alpha).rate(correlation)[1] < -_LEAST_CORRELATION:
        return Finding(code="worse_than_chance", evidence=evidence)
    if correlation.value < _LEAST_CORRELATION:
        return Finding(code="uninformative_model", evidence=evidence)
    return None


def _has_one_prediction(own: GroupCounts, overall: GroupCounts, rules: Rules) -> bool:
    """That shows without any label."""
    ours, usual = (MEAN_PREDICTION.pooled_deviation([counts]) for counts in (own, overall))
    return own.heads >= rules.min_denominator and ours < 1e-5 * usual


def _steep_slope(own: GroupCounts, overall: GroupCounts, rules: Rules) -> float | None:
    """Predictions that are squeezed together keep their correlation, and tell next to nothing."""
    ours, usual = SLOPE.estimate(own), SLOPE.estimate(overall)
    if not (ours and usual) or ours.size < rules.min_denominator:
        return None
    least, _ = ScoreIntervals(rules.alpha).rate(ours)
    return ours.value if least > _STEEPEST_IN_GROUP * max(1, usual.value) else None


def _extreme_values(shape: Shape, rules: Rules) -> Iterator[Finding]:
    """Placeholders water every gap down. Other far values only make a deviation mean little."""
    if found := shape.placeholder:
        may_be_real = found.value == 0 or found.share <= _MOST_REAL_SHARE
        if rules.deviations or not may_be_real:
            evidence = {"placeholder": found.value, "may_be_real": may_be_real}
            yield Finding(code="extreme_values", evidence=evidence)
        return
    for what, bulk in (("labels", shape.label), ("predictions", shape.prediction)):
        if rules.deviations and bulk and bulk.widening > _MOST_WIDENING:
            yield Finding(code="extreme_values", evidence={"what": what})


def _is_on_other_scale(overall: GroupCounts, labels: Bulk, shape: Shape, rules: Rules) -> bool:
    error, slope = MEAN_ERROR.estimate(overall), SLOPE.estimate(overall)
    if not (error and slope and labels.deviation) or error.size < rules.min_denominator:
        return False
    intervals = ScoreIntervals(rules.alpha)
    # Far values count towards the errors, so they count towards what is expected of them.
    deviation = labels.deviation * labels.widening
    by_chance = 1 + 2 / sqrt(error.size)
    if abs(error.value) > _MOST_OFFSET * deviation or intervals.rate(slope)[0] > _STEEPEST_SLOPE:
        return True
    if shape.prediction.deviation > _MOST_SPREAD * by_chance * deviation:
        return True
    ratio = ACTUAL_TO_PREDICTED.estimate(overall)
    if not ratio:
        return not shape.is_signed and labels.mean > 0  # the predictions add up to nothing
    low, high = intervals.rate(ratio)
    return low > _MOST_RATIO or high < _LEAST_RATIO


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
        logs = [log(large.mean, base) for base in _LOG_BASES]
        if known and spreads_alike:
            evidence |= {"smaller": smaller, "factor": known[0]}
        elif abs(factor) > 3 and min(abs(logged - small.mean) for logged in logs) < small.deviation:
            evidence |= {"logarithms": smaller}
    return Finding(code="other_scale", evidence=evidence)


def _deviation(side: tuple[str, Bulk]) -> float:
    return side[1].deviation
