"""Where most of a regression's labels and predictions lie, from a histogram of all rows.

A standard deviation follows a few far values, and a placeholder such as 9999 at any share. The
bulk is what is left without them.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log2, log10, sqrt

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.engines import Frame, fetch
from faircode.margins import Bulk, Shape
from faircode.values import Floats

_STEPS_A_DEVIATION = 11  # at most; the width is rounded up to a power of two
_FENCE = 1.1  # times the distance between the deciles, beyond them: 4.1 deviations if normal
_MOST_FOR_ONE_VALUE = 0.02  # of the rows, when the deciles are taken
_NOTICEABLE = 0.01  # of the rows
_MOST_NEGATIVE_CODES = 3  # such as -1, -8 and -9 for answers that are missing
_MOST_NEGATIVE_PART = 0.2  # of the predictions' total size


def find_shape(rows: Frame, deviations: dict[str, float], min_group_size: int) -> Shape:
    """`deviations` are those of the columns `outcome` and `prediction`, over all rows."""
    widths = {name: _step_width(deviation) for name, deviation in deviations.items()}
    lines = _histogram(rows, widths)
    predictions = _Steps(lines, "prediction", widths["prediction"])
    labelled = lines.dropna(subset="outcome_step")
    if labelled.empty:
        return Shape(predictions.bulk)
    labels = _Steps(labelled, "outcome", widths["outcome"])
    pairs = _Steps(labelled, "prediction", widths["prediction"])
    return Shape(
        prediction=predictions.bulk,
        label=labels.bulk,
        is_signed=_is_signed(labels, predictions),
        placeholder=_placeholder(labels, pairs, predictions, min_group_size),
        correlation_variance=_correlation_variance(labels, pairs, predictions.bulk),
    )


def _step_width(deviation: float) -> float:
    """A power of two divides exactly, so every engine puts a value in the same step."""
    return float(2.0 ** ceil(log2(deviation / _STEPS_A_DEVIATION))) if deviation else 1.0


def _histogram(rows: Frame, widths: dict[str, float]) -> pd.DataFrame:
    """A line for each pair of steps. Values are taken from their step's middle, to keep digits."""
    steps = {f"{name}_step": (nw.col(name) / width + 0.5).floor() for name, width in widths.items()}
    offsets = {name: nw.col(name) - nw.col(f"{name}_step") * w for name, w in widths.items()}
    sums = {name: nw.col(name) for name in widths}
    sums |= {f"{name}_square": nw.col(name) * nw.col(name) for name in widths}
    size = nw.len()
    if "count" in rows.collect_schema():
        sums = {name: value * nw.col("count") for name, value in sums.items()}
        size = nw.col("count").sum()
    stepped = rows.with_columns(**steps).with_columns(**offsets).with_columns(**sums)
    lines = fetch(stepped.group_by(*steps).agg(nw.col(*sums).sum(), rows=size)).astype(float)
    lines = lines[(lines["rows"] > 0) & lines["prediction_step"].notna()]
    return lines.sort_values(list(steps))


@dataclass
class _Steps:
    """One column's side of the histogram. Arrays have an entry for each step, in rising order."""

    lines: pd.DataFrame
    column: str
    width: float

    def __post_init__(self) -> None:
        steps, self.step_of_line = np.unique(self.lines[f"{self.column}_step"], return_inverse=True)
        self.rows = self._added("rows")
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
        """Beyond fences set from the deciles, in which no single value weighs much."""
        most = max(1, _MOST_FOR_ONE_VALUE * self.rows[~self.is_one_value].sum())
        weights = np.where(self.is_one_value, np.minimum(self.rows, most), self.rows)
        low, high = np.quantile(self.means, [0.1, 0.9], weights=weights, method="inverted_cdf")
        reach = _FENCE * (high - low) + self.width
        return np.asarray((self.means < low - reach) | (self.means > high + reach))

    def _moments(self, among: NDArray[np.bool_] | slice) -> tuple[float, float]:
        rows, means = self.rows[among], self.means[among]
        mean = float(np.average(means, weights=rows))
        return mean, sqrt(np.average(self.variances[among] + (means - mean) ** 2, weights=rows))

    @cached_property
    def bulk(self) -> Bulk:
        """To three digits, as more would give away the values that it leaves out."""
        if not len(self.rows):
            return Bulk(0, 0, 1)
        overall_mean, overall_deviation = self._moments(slice(None))
        mean, deviation = self._moments(~self.is_far)
        if self.is_one_value[~self.is_far].all() and (~self.is_far).sum() == 1:
            mean, deviation = overall_mean, overall_deviation  # the far values are all that varies
        if deviation <= 1e-14 * abs(mean):
            return Bulk(float(f"{mean:.12g}"), 0, 1)
        digits = 2 - floor(log10(deviation))
        widening = float(f"{overall_deviation / deviation:.3g}")
        return Bulk(round(mean, digits) + 0.0, round(deviation, digits), widening)


def _is_signed(labels: _Steps, predictions: _Steps) -> bool:
    """A few negative labels, or a few codes, do not make an outcome one that can be negative."""
    is_negative = labels.means < -1e-9 * labels.width
    if not is_negative.any():
        return False
    is_common = labels.rows[is_negative].sum() > _NOTICEABLE * labels.rows.sum()
    if is_common and is_negative.sum() > _MOST_NEGATIVE_CODES:
        return True
    totals = predictions.means * predictions.rows
    return bool(-totals[totals < 0].sum() > _MOST_NEGATIVE_PART * np.abs(totals).sum())


def _placeholder(labels: _Steps, pairs: _Steps, predictions: _Steps, least: int) -> float | None:
    """A far value that many rows have as both label and prediction, so that they seem right."""
    far_values = predictions.means[predictions.is_far & predictions.is_one_value]
    rows = labels.lines["rows"].to_numpy()
    for value in far_values.tolist():
        sides = (np.isclose(side.line_means, value, 1e-6, 1e-9) for side in (labels, pairs))
        if rows[np.logical_and(*sides)].sum() >= max(least, _NOTICEABLE * rows.sum()):
            return float(f"{value:.9g}") + 0.0
    return None


def _correlation_variance(labels: _Steps, pairs: _Steps, predictions: Bulk) -> float:
    """What one row adds to the variance of the correlation, whatever the shape of the values."""
    rows = labels.lines["rows"].to_numpy()
    scores = []
    for means, bulk in ((labels.line_means, labels.bulk), (pairs.line_means, predictions)):
        clipped = means.clip(*bulk.limits)
        centred = clipped - np.average(clipped, weights=rows)
        deviation = sqrt(np.average(centred**2, weights=rows))
        if deviation <= 1e-6 * bulk.deviation or not bulk.deviation:
            return 1.0
        scores.append(centred / deviation)
    x, y = scores
    correlation = np.average(x * y, weights=rows)
    influence = x * y - correlation * (x**2 + y**2) / 2
    return round(float(np.average(influence**2, weights=rows)), 3)
