"""A regression's shape and coefficients, as far as they follow from each group's means alone."""

from dataclasses import replace
from math import sqrt

from faircode.counts import AmountShape, Counts, TypicalValues
from faircode.group_counts import Amount, GroupAmounts, GroupCounts
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
)


def completed_from_means(counts: Counts) -> Counts:
    """With each group's correlation and ratio of actual to predicted. No figure changes."""
    if not isinstance(counts.overall, GroupAmounts):
        return counts
    shape = _shape(counts, counts.overall)
    attributes = []
    for attribute in counts.attributes:
        groups = {name: _completed(group, shape) for name, group in attribute.groups.items()}
        attributes.append(replace(attribute, groups=groups))
    overall = _completed(counts.overall, shape)
    return replace(counts, overall=overall, attributes=tuple(attributes), shape=shape)


def _shape(counts: Counts, overall: GroupAmounts) -> AmountShape:
    """Far values cannot be told from the rest, and negative labels only from the predictions."""
    typical = {
        name: TypicalValues(amount.mean, sqrt(amount.variance), widening=1)
        for name, amount in overall.amounts.items()
    }
    predictions = typical[MEAN_PREDICTION.name]
    lowest_quantiles = [
        picture[0][0] for attribute in counts.single for picture in attribute.pictures.values()
    ]
    is_signed = min([*lowest_quantiles, predictions.mean]) < 0
    return AmountShape(predictions, typical.get(MEAN_LABEL.name), is_signed)


def _completed(group: GroupCounts, shape: AmountShape) -> GroupCounts:
    if not isinstance(group, GroupAmounts) or MEAN_LABEL.name not in group.amounts:
        return group
    amounts = dict(group.amounts)
    label = amounts[MEAN_LABEL.name]
    prediction = amounts[MEAN_PREDICTION.name]
    error = amounts[MEAN_ERROR.name]
    if label.mean + error.mean > 0 and not shape.is_signed:
        amounts[ACTUAL_TO_PREDICTED.name] = _actual_to_predicted(label, error)
    # The predictions' variance is that of all rows, so all must have a label.
    if label.variance and not group.unlabelled:
        amounts[CORRELATION.name] = _correlation(label, prediction, error)
    return replace(group, amounts=amounts)


def _actual_to_predicted(label: Amount, error: Amount) -> Amount:
    predicted = label.mean + error.mean  # on the labelled rows
    return Amount(
        mean=max(0, label.mean / predicted),
        variance=error.variance / predicted**2,
        error=error.error / predicted,
        size=error.size,
    )


def _correlation(label: Amount, prediction: Amount, error: Amount) -> Amount:
    """Its standard error is the one that holds for normal values."""
    covariance = (label.variance + prediction.variance - error.variance) / 2
    both_variances = label.variance * prediction.variance
    value = min(1, max(-1, covariance / sqrt(both_variances))) if both_variances else 0.0
    variance = (1 - value**2) ** 2
    standard_error = sqrt(variance / max(1, error.size - 3))
    return Amount(value, variance, standard_error, error.size)
