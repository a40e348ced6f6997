"""Where most of a regression's labels and predictions lie, from a histogram of all rows.

A standard deviation is thrown off by a few far values, and by a placeholder such as 9999 at any
share. The *bulk* is what is left without them. A *step* is a bar of the histogram, and a *line*
is a pair of steps: a label's and a prediction's. A row is *exact* where the two numbers are equal.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log2, log10, sqrt

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.engines import Frame, fetch
from faircode.counts import AmountShape, Placeholder, TypicalValues
from faircode.values import Floats

MOST_WIDENING = 1.05  # of a tolerance, by far values
_STEPS_A_DEVIATION = 11  # at most; the width is rounded up to a power of two
_FENCE = 1.1  # times the distance between the deciles, beyond them: 4.1 deviations if normal
_MOST_FOR_ONE_VALUE = 0.02  # of the rows, when the deciles are taken
_NOTICEABLE = 0.01  # of the rows
_MOST_CODES = 10
_MOST_NEGATIVE_CODES = 3  # such as -1, -8 and -9 for answers that are missing
_MOST_NEGATIVE_PART = 0.2  # of the labels' number, or of the predictions' total size
_LEAST_APART = 5  # times the deviation within clusters, that over all of them


def find_shape(rows: Frame, deviations: dict[str, float], min_group_size: int) -> AmountShape:
    """`deviations` are those of the columns `outcome` and `prediction`, over all rows."""
    widths = {name: _step_width(deviation) for name, deviation in deviations.items()}
    is_exact = (nw.col("outcome") == nw.col("prediction")).fill_null(False).cast(nw.Int8)
    lines = _histogram(rows, widths, is_exact=is_exact).dropna(subset="prediction_step")
    lines = lines.assign(exact_rows=lines["rows"] * lines["is_exact"])
    predictions = _Steps(lines, "prediction", widths["prediction"])
    labelled = lines.dropna(subset="outcome_step")
    if labelled.empty:
        return AmountShape(predictions.bulk)
    labels = _Steps(labelled, "outcome", widths["outcome"])
    their_predictions = _Steps(labelled, "prediction", widths["prediction"])
    placeholder = _placeholder(labels, min_group_size) or _placeholder(predictions, min_group_size)
    return AmountShape(
        prediction=predictions.bulk,
        label=labels.bulk,
        is_signed=_is_signed(labels, predictions),
        placeholder=placeholder,
        correlation_variance=_correlation_variance(labels, their_predictions, predictions.bulk),
    )


def usual_deviation(rows: Frame, column: str, deviation: float) -> float:
    """Any other column's `deviation` over all rows, but at most just over that of its bulk."""
    width = _step_width(deviation)
    lines = _histogram(rows, {column: width}).dropna(subset=f"{column}_step")
    bulk = _Steps(lines.assign(exact_rows=0.0), column, width).bulk
    return min(deviation, bulk.deviation * MOST_WIDENING)


def _step_width(deviation: float) -> float:
    """A power of two divides exactly, so every engine puts a value in the same step."""
    return float(2.0 ** ceil(log2(deviation / _STEPS_A_DEVIATION))) if deviation else 1.0


def _histogram(rows: Frame, widths: dict[str, float], **further_keys: nw.Expr) -> pd.DataFrame:
    """A line for each combination of these columns' steps and of the further keys.

    Values are taken from their step's middle, which keeps their digits.
    """
    steps = {f"{name}_step": (nw.col(name) / width + 0.5).floor() for name, width in widths.items()}
    offsets = {
        name: nw.col(name) - nw.col(f"{name}_step") * width for name, width in widths.items()
    }
    sums = {name: nw.col(name) for name in widths}
    sums |= {f"{name}_square": nw.col(name) * nw.col(name) for name in widths}
    size = nw.len()
    if "count" in rows.collect_schema():
        sums = {name: value * nw.col("count") for name, value in sums.items()}
        size = nw.col("count").sum()
    stepped = rows.with_columns(**steps, **further_keys)
    stepped = stepped.with_columns(**offsets).with_columns(**sums)
    keys = [*steps, *further_keys]
    lines = fetch(stepped.group_by(*keys).agg(nw.col(*sums).sum(), rows=size)).astype(float)
    return lines[lines["rows"] > 0].sort_values(keys)


@dataclass
class _Steps:
    """One column's side of the histogram. Arrays have an entry for each step, in rising order."""

    lines: pd.DataFrame
    column: str
    width: float

    def __post_init__(self) -> None:
        steps, self.step_of_line = np.unique(self.lines[f"{self.column}_step"], return_inverse=True)
        self.rows = self._added("rows")
        self.exact_rows = self._added("exact_rows")
        offsets = self._added(self.column) / self.rows
        squares = self._added(f"{self.column}_square") / self.rows
        self.means = steps * self.width + offsets
        self.variances = np.maximum(0, squares - offsets**2)
        self.is_one_value = self.variances <= 1e-10 * squares

    def _added(self, name: str) -> Floats:
        return np.bincount(self.step_of_line, self.lines[name]).astype(float)

    @property
    def line_means(self) -> Floats:
        middles = self.lines[f"{self.column}_step"] * self.width
        return (middles + self.lines[self.column] / self.lines["rows"]).to_numpy(float)

    @cached_property
    def is_far(self) -> NDArray[np.bool_]:
        """Whether a step lies beyond fences that are set from the deciles.

        No single value weighs much in those, nor do rows that are predicted exactly.
        """
        inexact = (self.rows - self.exact_rows) * self._main_cluster()
        most = max(1, _MOST_FOR_ONE_VALUE * inexact[~self.is_one_value].sum())
        weights = np.where(self.is_one_value, np.minimum(inexact, most), inexact)
        if not weights.any():
            weights = self.rows * self._main_cluster()
        low, high = np.quantile(self.means, [0.1, 0.9], weights=weights, method="inverted_cdf")
        reach = max(_FENCE * (high - low), 1.5 * self.width)
        return np.asarray((self.means < low - reach) | (self.means > high + reach))

    def _main_cluster(self) -> NDArray[np.bool_]:
        """Whether a step is in the cluster of the real values.

        Codes such as 9998 and 9999 lie so far off that they, and all real values, fill a step or
        two each. Where the steps form no such clusters, all of them count.
        """
        _, deviation = self._mean_and_deviation(slice(None))
        cluster = np.append(0, np.cumsum(np.diff(self.means) > deviation))
        rows = np.bincount(cluster, self.rows)
        middles = (np.bincount(cluster, self.rows * self.means) / rows)[cluster]
        within = np.average(self.variances + (self.means - middles) ** 2, weights=self.rows)
        if not 1e-9 * deviation < sqrt(within) < deviation / _LEAST_APART:
            return np.ones(len(cluster), bool)
        variation = self.rows * (self.variances + (self.means - middles) ** 2)
        is_varied = np.bincount(cluster, variation) > 1e-9 * variation.sum()
        # Of the clusters that vary, it has the most inexact rows. All rows only break a tie.
        inexact = np.bincount(cluster, self.rows - self.exact_rows)
        main = np.argmax((inexact + rows / rows.sum()) * is_varied)
        return np.asarray(cluster == main)

    def _mean_and_deviation(self, among: NDArray[np.bool_] | slice) -> tuple[float, float]:
        rows, means = self.rows[among], self.means[among]
        mean = float(np.average(means, weights=rows))
        return mean, sqrt(np.average(self.variances[among] + (means - mean) ** 2, weights=rows))

    @cached_property
    def bulk(self) -> TypicalValues:
        """To three digits, as more would give away the values that it leaves out."""
        if not len(self.rows):
            return TypicalValues(0, 0, 1)
        overall_mean, overall_deviation = self._mean_and_deviation(slice(None))
        mean, deviation = self._mean_and_deviation(~self.is_far)
        if self.is_one_value[~self.is_far].all() and (~self.is_far).sum() == 1:
            mean, deviation = overall_mean, overall_deviation  # The far values are all that varies.
        if deviation <= 1e-14 * abs(mean):
            return TypicalValues(float(f"{mean:.12g}"), 0, 1)
        digits = 2 - floor(log10(deviation))
        widening = float(f"{overall_deviation / deviation:.3g}")
        return TypicalValues(round(mean, digits) + 0.0, round(deviation, digits), widening)


def _is_signed(labels: _Steps, predictions: _Steps) -> bool:
    """A few negative labels, or codes, do not make an outcome one that can be negative."""
    is_negative = labels.means < -1e-9 * labels.width
    if not is_negative.any():
        return False
    totals = predictions.means * predictions.rows
    if -totals[totals < 0].sum() > _MOST_NEGATIVE_PART * np.abs(totals).sum():
        return True
    share = labels.rows[is_negative].sum() / labels.rows.sum()
    is_predicted = predictions.rows[totals < 0].sum() > _NOTICEABLE * predictions.rows.sum()
    is_common = share > (_NOTICEABLE if is_predicted else _MOST_NEGATIVE_PART)
    return bool(is_common and is_negative.sum() > _MOST_NEGATIVE_CODES)


def _placeholder(steps: _Steps, least: int) -> Placeholder | None:
    """Far values that many rows have as both label and prediction, so that they seem right."""
    rows = steps.exact_rows * steps.is_far
    share = float(rows.sum() / steps.lines.dropna(subset="outcome_step")["rows"].sum())
    commonest = int(rows.argmax())
    # Scattered values are no code, and naming one would give a person's away.
    if share < _NOTICEABLE or rows[commonest] < max(least, rows.sum() / _MOST_CODES):
        return None
    is_own = (steps.step_of_line == commonest) & (steps.lines["is_exact"] == 1).to_numpy()
    value = np.average(steps.line_means[is_own], weights=steps.lines["rows"][is_own])
    return Placeholder(float(f"{value:.9g}") + 0.0, round(share, 2))


def _correlation_variance(
    labels: _Steps, predictions: _Steps, of_predictions: TypicalValues
) -> float:
    """What one row adds to the variance of the correlation, whatever the shape of the values."""
    rows = labels.lines["rows"].to_numpy()
    standardised = []
    for steps, bulk in ((labels, labels.bulk), (predictions, of_predictions)):
        clipped = steps.line_means.clip(*bulk.limits)
        centred = clipped - np.average(clipped, weights=rows)
        deviation = sqrt(np.average(centred**2, weights=rows))
        if deviation <= 1e-6 * bulk.deviation or not bulk.deviation:
            return 1.0
        standardised.append(centred / deviation)
    x, y = standardised
    correlation = np.average(x * y, weights=rows)
    influence = x * y - correlation * (x**2 + y**2) / 2
    return round(float(np.average(influence**2, weights=rows)), 3)
