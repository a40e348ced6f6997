"""A regression's sums over the rows, and each group's means from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import narwhals as nw
import numpy as np

from faircode.count_table import BIN, CountTable, tidy
from faircode.counting.engines import Frame, fetch
from faircode.counting.sums import line_sums, over
from faircode.counts import Shape
from faircode.errors import InputError
from faircode.group_counts import Amount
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
from faircode.tasks.regression.shape import find_shape
from faircode.values import BLANK, Codes, Floats

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_STEPS_A_DEVIATION = 50  # few rows can lie far out, so 100 million fill at most 15,000 steps
# For each unit of excess kurtosis, so many cases are taken to vary as all rows do.
_TAIL_CASES, _MOST_TAIL_CASES = 10, 200
_SKEW = 4.5  # over the root of its size: what the longest tail may add to a group's variance
# The correlation is between these: the label x and the prediction y, with far values pulled in.
_CLIPPED = {"x": "outcome", "y": "prediction"}
_CLIPPED_SUMS = ("x", "y", "xx", "yy", "xy")


def amount_columns() -> dict[str, nw.Expr]:
    prediction, outcome = nw.col("prediction"), nw.col("outcome")
    values = (outcome, prediction, prediction - outcome, (prediction - outcome).abs())
    return {mean.name: value for mean, value in zip(MEANS, values, strict=True)}


def prepare_amounts(rows: Frame, min_group_size: int) -> tuple[Frame, dict[str, float], Shape]:
    columns = amount_columns()
    means, deviations = _means_and_deviations(rows.with_columns(**columns))
    shape = find_shape(rows, deviations, min_group_size)
    centres = {name: float(f"{means[name]:.9g}") for name in columns}
    step_width = (float(f"{deviations['prediction']:.2g}") or 1) / _STEPS_A_DEVIATION
    bulks = {"x": shape.label or shape.prediction, "y": shape.prediction}
    rows = rows.with_columns(
        **{name: column - centres[name] for name, column in columns.items()},
        **{
            f"clipped_{side}": _clipped(column, *bulks[side].limits) - bulks[side].mean
            for side, column in _CLIPPED.items()
        },
    )
    step = (nw.col(MEAN_PREDICTION.name) / step_width).floor()
    return rows.with_columns(**{BIN: step}), centres, shape


def _clipped(column: str, low: float, high: float) -> nw.Expr:
    """Unlike `clip`, this leaves a blank blank on every engine."""
    value = nw.col(column)
    capped = nw.when(value > high).then(nw.lit(high, nw.Float64)).otherwise(value)
    return nw.when(value < low).then(nw.lit(low, nw.Float64)).otherwise(capped)


def _means_and_deviations(rows: Frame) -> tuple[dict[str, float], dict[str, float]]:
    """Each amount's mean, and the standard deviations of `outcome` and `prediction`."""
    columns = {"outcome": MEAN_LABEL.name, "prediction": MEAN_PREDICTION.name}
    # DuckDB takes twice as long for a mean as for a sum and a count.
    sums = rows.select(
        nw.col(*amount_columns()).sum(),
        **{f"{name}_square": (nw.col(name) * nw.col(name)).sum() for name in columns},
        **{f"{name}_rows": nw.col(name).count() for name in columns},
    )
    found = fetch(sums).astype(float).fillna(0).iloc[0]
    rows_of = {name: max(1, found[f"{name}_rows"]) for name in columns}
    means = {
        mean.name: found[mean.name] / rows_of["outcome" if mean.needs_labels else "prediction"]
        for mean in MEANS
    }
    deviations = {}
    for column, mean in columns.items():
        square = found[f"{column}_square"] / rows_of[column]
        if not square < 1e60:
            raise InputError(
                "The labels or predictions hold numbers too large to be real. Check them."
            )
        deviations[column] = sqrt(max(square - means[mean] ** 2, 1e-14 * square))
    return means, deviations


def amount_sums(mass: nw.Expr | None, spread: nw.Expr | None) -> dict[str, nw.Expr]:
    """By name and power; `_w` marks those under the squared weights."""
    x, y = nw.col("clipped_x"), nw.col("clipped_y")
    products = zip(_CLIPPED_SUMS, (x, y, x * x, y * y, x * y), strict=True)
    sums = {f"clipped_sum_{name}": product for name, product in products}
    under_spread: dict[str, nw.Expr] = {}
    for name in amount_columns():
        value = nw.col(name)
        powers = {1: value, 2: value * value, 4: (value * value) * (value * value)}
        sums |= {f"{name}{power}": column for power, column in powers.items()}
        if spread is not None:
            under_spread |= {f"{name}{power}_w": powers[power] * spread for power in (1, 2)}
    if mass is not None:
        sums = {name: column * mass for name, column in sums.items()}
    return sums | under_spread


def amounts(table: CountTable, by: Sequence[str], shape: Shape) -> list[dict[str, Amount]]:
    """For each value of `table.key(by)`, and last for its blank."""
    key = table.key(by)
    size = len(key.names) + 1
    places = key.codes % size
    found = {mean.name: list(_means(table, by, places, size, mean)) for mean in MEANS}
    is_labelled = table.keys["label"].codes != BLANK
    labelled = _Labelled(table.lines(is_labelled), places[is_labelled], found[MEAN_ERROR.name])
    found[CORRELATION.name] = list(labelled.correlations(shape))
    found[SLOPE.name] = list(labelled.slopes(found[CORRELATION.name]))
    if not shape.is_signed:
        found[ACTUAL_TO_PREDICTED.name] = list(labelled.actual_to_predicted())
    return [
        {name: amount for name, each in found.items() if (amount := each[place])}
        for place in range(size)
    ]


def _means(
    table: CountTable, by: Sequence[str], places: Codes, size: int, mean: Mean
) -> Iterator[Amount | None]:
    lines = line_sums(table, mean)
    own, everyone = lines.added(places, size), lines.added(0 * places, 1)
    squares, ww = own.wwyy - 2 * own.mean * own.wwy + own.mean**2 * own.ww, own.ww
    if table.people:
        named = table.people(tuple(by), table.steps)
        shared = np.zeros((size, 3))
        np.add.at(shared, table.key_of(named, by).codes, named.shared[mean.name])
        yy, wy, pairs = shared.T
        squares = squares + np.maximum(0, yy - 2 * own.mean * wy + own.mean**2 * pairs)
        ww = ww + pairs
    people = over(own.w**2, ww)
    unbiased = over(people, people - 1)
    usual = float(everyone.variance[0])
    fourth = float(over(table.sums[f"{mean.name}4"].sum(keepdims=True), everyone.w)[0])
    kurtosis = fourth / usual**2 if usual > 1e-150 else 0.0
    # A small group seldom shows the long tail that all rows do, and would look too sure of itself.
    tail = min(_MOST_TAIL_CASES, _TAIL_CASES * max(0.0, kurtosis - 3))
    lacking = np.maximum(0, usual - own.variance * unbiased) * (1 + tail) / (1 + tail + people)
    variance = over(squares.clip(0), own.w**2) * unbiased + over(lacking, people)
    errors = np.sqrt(variance * (1 + over(_SKEW * tail / _MOST_TAIL_CASES, np.sqrt(people))))
    figures = own.mean + table.centres[mean.name], own.variance * unbiased, errors, people
    for weight, row in zip(own.w, np.transpose(figures), strict=True):
        yield Amount(*tidy(row)) if weight > 0 else None


@dataclass(frozen=True)
class _Labelled:
    """The lines that have a label, each line's group, and each group's mean error."""

    table: CountTable
    places: Codes
    errors: Sequence[Amount | None]

    def _mean_of(self, sums: Floats) -> Floats:
        weights, totals = (
            np.bincount(self.places, values, len(self.errors)).astype(float)
            for values in (self.table.mass, sums)
        )
        return over(totals, weights)

    @cached_property
    def _clipped(self) -> tuple[Floats, Floats, Floats]:
        """The variances of the clipped labels and predictions, and their covariance."""
        x, y, xx, yy, xy = (
            self._mean_of(self.table.sums[f"clipped_sum_{name}"]) for name in _CLIPPED_SUMS
        )
        # Below this share of the square, only rounding is left.
        of_labels, of_predictions = (
            np.where(square - mean**2 > 1e-10 * square, square - mean**2, 0)
            for mean, square in ((x, xx), (y, yy))
        )
        return of_labels, of_predictions, xy - x * y

    def slopes(self, correlations: Sequence[Amount | None]) -> Iterator[Amount | None]:
        of_labels, of_predictions, _ = self._clipped
        spreads = np.sqrt(over(of_labels, of_predictions))
        for correlation, times in zip(correlations, spreads, strict=True):
            if correlation and times:
                value, error = tidy(times * np.array([correlation.mean, correlation.error]), 4)
                yield Amount(value, 0, error, correlation.size)
            else:
                yield None

    def correlations(self, shape: Shape) -> Iterator[Amount | None]:
        """None where the labels are all alike, and 0 where only the predictions are."""
        of_labels, of_predictions, covariance = self._clipped
        for place, error in enumerate(self.errors):
            if not error or not of_labels[place]:
                yield None
                continue
            value = 0.0
            if of_predictions[place]:
                value = covariance[place] / sqrt(of_labels[place] * of_predictions[place])
            variance = max((1 - value**2) ** 2, shape.correlation_variance)
            yield _coefficient(value, variance, sqrt(variance / max(1, error.size - 3)), error.size)

    def actual_to_predicted(self) -> Iterator[Amount | None]:
        """Its standard error is the mean error's, rescaled, and so allows for the same things."""
        means, variances = [], []
        for mean in (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR):
            first, second = (self._mean_of(self.table.sums[f"{mean.name}{n}"]) for n in (1, 2))
            means.append(first + self.table.centres[mean.name])
            variances.append(np.maximum(0, second - first**2))
        for place, error in enumerate(self.errors):
            actual, predicted = means[0][place], means[1][place]
            if not error or predicted <= 1e-9 * abs(self.table.centres[MEAN_PREDICTION.name]):
                yield None
                continue
            of_label, of_prediction, of_error = (variance[place] for variance in variances)
            ratio = max(0, actual / predicted)
            # That of the label less the ratio times the prediction.
            variance = ratio * of_error + (1 - ratio) * (of_label - ratio * of_prediction)
            rescaling = sqrt(max(1, variance / of_error)) if of_error > 1e-10 * of_label else 1
            variance, standard_error = max(0, variance), error.error * rescaling
            yield _coefficient(
                ratio, variance / predicted**2, standard_error / predicted, error.size
            )


def _coefficient(value: float, variance: float, error: float, size: float) -> Amount:
    """To the digits that do not depend on the order in which an engine adds."""
    value, variance, error = (round(float(figure), 8) + 0.0 for figure in (value, variance, error))
    return Amount(value, variance, error, size)


def quantiles(table: CountTable, role: str, least: int) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Of each group's predictions, if it has so many, to about 0.02 standard deviations."""
    _, step = np.unique(table.sums[BIN], return_inverse=True)
    sums = [
        np.bincount(step, x).astype(float) for x in (table.sums["mean_prediction1"], table.mass)
    ]
    middles = over(*sums) + table.centres["mean_prediction"]
    for name, own in table.keys[role].members().items():
        if table.sums["rows"][own].sum() >= least and table.mass[own].any():
            shares = np.array(QUANTILES) - 1e-11  # so that a tie does not turn on rounding
            found = np.quantile(
                middles[step[own]], shares, weights=table.mass[own], method="inverted_cdf"
            )
            yield name, tuple(float(f"{value:.6g}") for value in found)
