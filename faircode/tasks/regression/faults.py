"""Predicted amounts that are constant, tell nothing, are on another scale, or hold placeholders."""

from collections.abc import Iterator
from math import e, log, sqrt

from faircode.counts import AmountShape, Counts, GroupKey, TypicalValues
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
# Past these, predictions are on another scale.
_MOST_OFFSET = 1  # the mean error, in deviations of the labels
_MOST_SPREAD = 1.25  # the predictions' deviation, in deviations of the labels
_STEEPEST_SLOPE = 3
# Of the labels' total to the predictions'. A model of the median runs low where labels are skewed.
_LEAST_RATIO, _MOST_RATIO = 2 / 3, 2
_STEEPEST_IN_GROUP = 2  # times the slope of all rows
_KNOWN_FACTORS = (100, 1_000)
_LOG_BASES = (e, 2, 10)


def amount_faults(counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
    """Of all rows, or of one group's."""
    if group is None:
        yield from _faults_of_all_rows(counts, rules)
    elif fault := _fault_of_group(counts.of(group), counts.overall, rules):
        yield fault


def _faults_of_all_rows(counts: Counts, rules: Rules) -> list[Finding]:
    shape, overall = counts.shape, counts.overall
    against_labels = _against_labels(overall, rules)
    if shape is None:
        return [against_labels] if against_labels else []
    faults = list(_extreme_values(shape, rules))
    if overall.rows and not shape.prediction.deviation:
        faults.append(Finding(code="constant_decision", evidence={"rows": overall.rows}))
    elif against_labels:
        faults.append(against_labels)
    elif not faults and shape.label and _is_on_other_scale(overall, shape.label, shape, rules):
        faults.append(_other_scale(shape.label, shape.prediction))
    return faults


def _fault_of_group(group: GroupCounts, overall: GroupCounts, rules: Rules) -> Finding | None:
    if fault := _against_labels(group, rules):
        return fault
    if _has_one_prediction(group, overall, rules):
        return Finding(code="constant_decision", evidence={"rows": group.rows})
    if slope := _steep_slope(group, overall, rules):
        return Finding(code="other_scale", evidence={"slope": slope})
    return None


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
    """Whether a group's predictions are all alike, which shows without any label."""
    ours = MEAN_PREDICTION.pooled_deviation([own])
    usual = MEAN_PREDICTION.pooled_deviation([overall])
    return own.heads >= rules.min_denominator and ours < 1e-5 * usual


def _steep_slope(own: GroupCounts, overall: GroupCounts, rules: Rules) -> float | None:
    """Predictions that are squeezed together keep their correlation, and tell next to nothing."""
    ours, usual = SLOPE.estimate(own), SLOPE.estimate(overall)
    if not (ours and usual) or ours.size < rules.min_denominator:
        return None
    least, _ = ScoreIntervals(rules.alpha).rate(ours)
    return ours.value if least > _STEEPEST_IN_GROUP * max(1, usual.value) else None


def _extreme_values(shape: AmountShape, rules: Rules) -> Iterator[Finding]:
    """Placeholders shrink every gap. Other far values spoil only a tolerance in deviations."""
    if found := shape.placeholder:
        may_be_real = found.value == 0 or found.share <= _MOST_REAL_SHARE
        if rules.deviations or not may_be_real:
            evidence = {"placeholder": found.value, "may_be_real": may_be_real}
            yield Finding(code="extreme_values", evidence=evidence)
        return
    for what, bulk in (("labels", shape.label), ("predictions", shape.prediction)):
        if rules.deviations and bulk and bulk.widening > _MOST_WIDENING:
            yield Finding(code="extreme_values", evidence={"what": what})


def _is_on_other_scale(
    overall: GroupCounts, labels: TypicalValues, shape: AmountShape, rules: Rules
) -> bool:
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
        return not shape.is_signed and labels.mean > 0  # The predictions add up to nothing.
    low, high = intervals.rate(ratio)
    return low > _MOST_RATIO or high < _LEAST_RATIO


def _other_scale(labels: TypicalValues, predictions: TypicalValues) -> Finding:
    """With the likely cause, where the two means show one."""
    evidence: dict[str, object] = {
        "labels": [labels.mean, labels.deviation],
        "predictions": [predictions.mean, predictions.deviation],
    }
    if labels.deviation <= predictions.deviation:
        evidence |= _likely_cause("labels", labels, predictions)
    else:
        evidence |= _likely_cause("predictions", predictions, labels)
    return Finding(code="other_scale", evidence=evidence)


def _likely_cause(name: str, small: TypicalValues, large: TypicalValues) -> dict[str, object]:
    """Whether the side of this name, which varies less, is in larger units or in logarithms."""
    if not small.mean or large.mean <= 0:
        return {}
    factor = large.mean / small.mean
    spreads_alike = 0.1 < large.deviation / small.deviation / factor < 10
    for known in _KNOWN_FACTORS:
        if spreads_alike and 0.8 < factor / known < 1.25:
            return {"smaller": name, "factor": known}
    distance_from_log = min(abs(log(large.mean, base) - small.mean) for base in _LOG_BASES)
    if abs(factor) > 3 and distance_from_log < small.deviation:
        return {"logarithms": name}
    return {}
