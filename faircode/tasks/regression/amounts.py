"""Each group's means, coefficients and quantiles, from the sums of a regression's count table.

Arrays and lists here have an entry for each group, and a last one for the rows without a group.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from faircode.count_table import BIN, CountTable, Roles, round_significant
from faircode.counting.sums import WeightedSums, divide_or_zero, line_sums
from faircode.counts import AmountShape, Picture
from faircode.group_counts import Amount, GroupAmounts
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
    MEANS,
    SLOPE,
    Mean,
)
from faircode.values import BLANK, Codes, Floats

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_TAIL_CASES = 10  # for each unit of excess kurtosis
_MOST_TAIL_CASES = 200
_SKEW = 4.5  # The longest tail may add this, over the root of a group's size, to its variance.


@dataclass(frozen=True)
class _AllRows:
    """How one amount varies over all rows.

    A small group seldom shows the long tail that all rows do, and would look too sure of itself.
    So it is taken to have `tail_cases` more cases, which vary as all rows do.
    """

    variance: float
    tail_cases: float

    @classmethod
    def of(cls, table: CountTable, mean: Mean) -> "_AllRows":
        sums = line_sums(table, mean).added(np.zeros_like(table.cells), 1)
        variance = float(sums.variance[0])
        fourth_moment = float(
            divide_or_zero(table.sums[f"{mean.name}4"].sum(keepdims=True), sums.w)[0]
        )
        kurtosis = fourth_moment / variance**2 if variance > 1e-150 else 0.0
        return cls(variance, min(_MOST_TAIL_CASES, _TAIL_CASES * max(0.0, kurtosis - 3)))


class AmountMargins:
    """Gives the groups of any table of the same rows. What belongs to all rows is found once."""

    def __init__(self, everyone: CountTable, shape: AmountShape) -> None:
        self._shape = shape
        self._all_rows = {mean.name: _AllRows.of(everyone, mean) for mean in MEANS}

    def groups(self, table: CountTable, by: Roles) -> dict[str, GroupAmounts]:
        """The same groups as `table.margin(by)` has, each with its amounts."""
        figures = self._figures(table, by)
        groups = {}
        for place, (group, counts) in enumerate(table.margin(by).items()):
            amounts = {}
            for name, of_each_group in figures.items():
                if amount := of_each_group[place]:
                    amounts[name] = amount
            groups[group] = counts.with_amounts(amounts)
        return groups

    def _figures(self, table: CountTable, by: Roles) -> dict[str, list[Amount | None]]:
        """By the measure's name. None stands for a figure that a group does not have."""
        key = table.key(by)
        size = len(key.names) + 1
        places = key.codes % size  # This puts the blanks, whose code is -1, last.
        figures = {}
        for mean in MEANS:
            sums = line_sums(table, mean).added(places, size)
            figures[mean.name] = _means(table, by, mean, sums, self._all_rows[mean.name])

        has_label = table.keys["label"].codes != BLANK
        labelled = _Labelled(table.lines(has_label), places[has_label], figures[MEAN_ERROR.name])
        figures[CORRELATION.name] = list(labelled.correlations(self._shape))
        figures[SLOPE.name] = list(labelled.slopes(figures[CORRELATION.name]))
        if not self._shape.is_signed:
            figures[ACTUAL_TO_PREDICTED.name] = list(labelled.actual_to_predicted())
        return figures


def _means(
    table: CountTable, by: Roles, mean: Mean, sums: WeightedSums, all_rows: _AllRows
) -> list[Amount | None]:
    squared_residuals, squared_weights = _squares_by_person(table, by, mean, sums)
    people = divide_or_zero(sums.w**2, squared_weights)  # Kish's effective size
    unbiasing = divide_or_zero(people, people - 1)
    variances = sums.variance * unbiasing

    tail = all_rows.tail_cases
    unseen_variance = (
        np.maximum(0, all_rows.variance - variances) * (1 + tail) / (1 + tail + people)
    )
    of_the_mean = divide_or_zero(squared_residuals.clip(0), sums.w**2) * unbiasing
    of_the_mean += divide_or_zero(unseen_variance, people)
    for_skew = 1 + divide_or_zero(_SKEW * tail / _MOST_TAIL_CASES, np.sqrt(people))
    errors = np.sqrt(of_the_mean * for_skew)

    means = sums.mean + table.centres[mean.name]
    figures = np.column_stack([means, variances, errors, people])
    return [
        Amount(*round_significant(row)) if weight > 0 else None
        for weight, row in zip(sums.w, figures, strict=True)
    ]


def _squares_by_person(
    table: CountTable, by: Roles, mean: Mean, sums: WeightedSums
) -> tuple[Floats, Floats]:
    """The sums of each person's squared weighted residual, and of their squared weight."""
    squared_residuals = sums.wwyy - 2 * sums.mean * sums.wwy + sums.mean**2 * sums.ww
    if not table.people:
        return squared_residuals, sums.ww
    named = table.people(tuple(by), table.steps)
    of_two_rows = np.zeros((len(sums.w), 3))  # the products of two different rows of one person
    np.add.at(of_two_rows, table.key_of(named, by).codes, named.shared[mean.name])
    yy, wy, ww = of_two_rows.T
    shared_residuals = np.maximum(0, yy - 2 * sums.mean * wy + sums.mean**2 * ww)
    return squared_residuals + shared_residuals, sums.ww + ww


@dataclass(frozen=True)
class _Labelled:
    """The lines that have a label, each line's group, and each group's mean error."""

    table: CountTable
    places: Codes
    errors: Sequence[Amount | None]

    def correlations(self, shape: AmountShape) -> Iterator[Amount | None]:
        """None where the labels are all alike, and 0 where only the predictions are."""
        of_labels, of_predictions, covariance = self._clipped_variances
        for place, error in enumerate(self.errors):
            if not error or not of_labels[place]:
                yield None
                continue
            value = 0.0
            if of_predictions[place]:
                value = covariance[place] / sqrt(of_labels[place] * of_predictions[place])
            variance = max((1 - value**2) ** 2, shape.correlation_variance)
            yield _coefficient(value, variance, sqrt(variance / max(1, error.size - 3)), error.size)

    def slopes(self, correlations: Sequence[Amount | None]) -> Iterator[Amount | None]:
        """Of the label on the prediction: the correlation, times the ratio of their deviations."""
        of_labels, of_predictions, _ = self._clipped_variances
        ratios = np.sqrt(divide_or_zero(of_labels, of_predictions))
        for correlation, ratio in zip(correlations, ratios, strict=True):
            if correlation and ratio:
                value, error = round_significant(
                    ratio * np.array([correlation.mean, correlation.error]), 4
                )
                yield Amount(value, 0, error, correlation.size)
            else:
                yield None

    def actual_to_predicted(self) -> Iterator[Amount | None]:
        """Its standard error is the mean error's, rescaled, and so allows for the same things."""
        actual, of_labels = self._mean_and_variance(MEAN_LABEL)
        predicted, of_predictions = self._mean_and_variance(MEAN_PREDICTION)
        _, of_errors = self._mean_and_variance(MEAN_ERROR)
        nearly_nothing = 1e-9 * abs(self.table.centres[MEAN_PREDICTION.name])
        for place, error in enumerate(self.errors):
            if not error or predicted[place] <= nearly_nothing:
                yield None
                continue
            ratio = max(0, actual[place] / predicted[place])
            of_label, of_error = of_labels[place], of_errors[place]
            # This is the variance of the label less the ratio times the prediction.
            variance = ratio * of_error + (1 - ratio) * (of_label - ratio * of_predictions[place])
            rescaling = sqrt(max(1, variance / of_error)) if of_error > 1e-10 * of_label else 1
            yield _coefficient(
                ratio,
                max(0, variance) / predicted[place] ** 2,
                error.error * rescaling / predicted[place],
                error.size,
            )

    @cached_property
    def _weights(self) -> Floats:
        return np.bincount(self.places, self.table.mass, len(self.errors)).astype(float)

    def _average(self, name: str) -> Floats:
        totals = np.bincount(self.places, self.table.sums[name], len(self.errors)).astype(float)
        return divide_or_zero(totals, self._weights)

    def _mean_and_variance(self, mean: Mean) -> tuple[Floats, Floats]:
        from_centre = self._average(f"{mean.name}1")
        variance = np.maximum(0, self._average(f"{mean.name}2") - from_centre**2)
        return from_centre + self.table.centres[mean.name], variance

    @cached_property
    def _clipped_variances(self) -> tuple[Floats, Floats, Floats]:
        """The variances of the clipped labels and predictions, and their covariance."""
        x, y = self._average("clipped_sum_x"), self._average("clipped_sum_y")
        return (
            _variance(x, self._average("clipped_sum_xx")),
            _variance(y, self._average("clipped_sum_yy")),
            self._average("clipped_sum_xy") - x * y,
        )


def _variance(mean: Floats, mean_square: Floats) -> Floats:
    """0 where so little is left of the mean square that it is only rounding."""
    variance = mean_square - mean**2
    return np.where(variance > 1e-10 * mean_square, variance, 0)


def _coefficient(value: float, variance: float, error: float, size: float) -> Amount:
    """To the digits that do not depend on the order in which an engine adds."""
    # Adding 0.0 turns -0.0 into 0.0.
    value, variance, error = (round(float(figure), 8) + 0.0 for figure in (value, variance, error))
    return Amount(value, variance, error, size)


def prediction_quantiles(table: CountTable, role: str, least_rows: int) -> dict[str, Picture]:
    """The QUANTILES of each group that has so many rows, to about 0.02 standard deviations."""
    _, step_of_line = np.unique(table.sums[BIN], return_inverse=True)
    totals = np.bincount(step_of_line, table.sums[f"{MEAN_PREDICTION.name}1"]).astype(float)
    weights = np.bincount(step_of_line, table.mass).astype(float)
    step_means = divide_or_zero(totals, weights) + table.centres[MEAN_PREDICTION.name]
    shares = np.array(QUANTILES) - 1e-11  # A tie must not turn on rounding.
    pictures: dict[str, Picture] = {}
    for group, lines in table.keys[role].members().items():
        if table.sums["rows"][lines].sum() >= least_rows and table.mass[lines].any():
            values = step_means[step_of_line[lines]]
            found = np.quantile(values, shares, weights=table.mass[lines], method="inverted_cdf")
            pictures[group] = (round_significant(found, 6),)
    return pictures
