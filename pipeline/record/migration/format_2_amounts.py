"""What a regression's record of format 2 did not store, as far as it follows from its means.

The gate applies today's rules to an old audit, and those need each group's correlation and its
ratio of actual to predicted. No stored figure changes.
"""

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
from faircode.tasks import task_of
from pipeline.record.schema import Record


def with_todays_amounts(record: Record) -> Record:
    counts = record.counts
    if not isinstance(counts.overall, GroupAmounts):
        return record
    shape = _shape(counts, counts.overall)
    attributes = (
        replace(a, groups={name: _completed(own, shape) for name, own in a.groups.items()})
        for a in counts.attributes
    )
    counts = replace(
        counts.with_tables(attributes), overall=_completed(counts.overall, shape), shape=shape
    )
    return record.model_copy(
        update={"counts": counts, "spec": task_of(record.spec).completed(record.spec, counts)}
    )


def _shape(counts: Counts, overall: GroupAmounts) -> AmountShape:
    """Far values cannot be told from the rest, and negative labels only from the predictions."""
    bulks = {
        name: TypicalValues(own.mean, sqrt(own.variance), 1)
        for name, own in overall.amounts.items()
    }
    lowest_tenths = [own[0][0] for a in counts.single for own in a.pictures.values()]
    is_signed = min([*lowest_tenths, bulks[MEAN_PREDICTION.name].mean]) < 0
    return AmountShape(bulks[MEAN_PREDICTION.name], bulks.get(MEAN_LABEL.name), is_signed)


def _completed(group: GroupCounts, shape: AmountShape) -> GroupCounts:
    if not isinstance(group, GroupAmounts) or MEAN_LABEL.name not in group.amounts:
        return group
    amounts = dict(group.amounts)
    label, prediction, error = (amounts[m.name] for m in (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR))
    predicted = label.mean + error.mean
    if predicted > 0 and not shape.is_signed:
        figures = error.variance / predicted**2, error.error / predicted, error.size
        amounts[ACTUAL_TO_PREDICTED.name] = Amount(max(0, label.mean / predicted), *figures)
    # The predictions' variance is that of all rows, so all must have a label.
    if label.variance and not group.unlabelled:
        covariance = (label.variance + prediction.variance - error.variance) / 2
        product = label.variance * prediction.variance
        value = min(1, max(-1, covariance / sqrt(product))) if product else 0.0
        variance = (1 - value**2) ** 2
        standard_error = sqrt(variance / max(1, error.size - 3))
        amounts[CORRELATION.name] = Amount(value, variance, standard_error, error.size)
    return replace(group, amounts=amounts)
