"""What is summed over a regression's rows.

An *amount* is a number that each row has and that is averaged: the label, the prediction, the
error, or its size. Each is summed less its *centre*, the mean of all rows, so that its powers
keep their digits.
"""

from math import sqrt

import narwhals as nw

from faircode.count_table import BIN
from faircode.counting.engines import Frame, fetch
from faircode.counts import AmountShape, TypicalValues
from faircode.errors import InputError
from faircode.measures.means import (
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
    MEANS,
)
from faircode.tasks.regression.shape import find_shape

_STEPS_A_DEVIATION = 50  # Few rows can lie far out, so 100 million fill at most 15,000 steps.
_STEPS_A_DECADE = 20


def prepare_amounts(
    rows: Frame, min_group_size: int
) -> tuple[Frame, dict[str, float], AmountShape]:
    """The rows with the columns that `amount_sums` needs, each amount's centre, and the shape.

    The key BIN sorts the predictions into narrow steps, from which their quantiles are taken.
    """
    amounts = _amount_columns()
    means, deviations = _means_and_deviations(rows.with_columns(**amounts))
    shape = find_shape(rows, deviations, min_group_size)
    centres = {name: float(f"{means[name]:.9g}") for name in amounts}
    rows = rows.with_columns(
        **{name: amount - centres[name] for name, amount in amounts.items()},
        clipped_x=_clipped("outcome", shape.label or shape.prediction),
        clipped_y=_clipped("prediction", shape.prediction),
    )
    step_width = (float(f"{deviations['prediction']:.2g}") or 1) / _STEPS_A_DEVIATION
    step = (nw.col(MEAN_PREDICTION.name) / step_width).floor()
    if 0 < means[MEAN_PREDICTION.name] < 2 * deviations["prediction"]:
        # Such amounts, as costs are, crowd near 0. Steps on a log scale tell them apart there.
        size = nw.col("prediction").clip(lower_bound=step_width / 1e6)
        step += (size.log(10) * _STEPS_A_DECADE).floor()
    return rows.with_columns(**{BIN: step}), centres, shape


def amount_sums(weight: nw.Expr | None, squared_weight: nw.Expr | None) -> dict[str, nw.Expr]:
    """Each amount's powers, as in `mean_error2`. Those that end in `_w` have squared weights.

    The clipped sums give the correlation of the label x and the prediction y.
    """
    x, y = nw.col("clipped_x"), nw.col("clipped_y")
    products = {"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    sums = {f"clipped_sum_{name}": product for name, product in products.items()}
    with_squared_weight = {}
    for mean in MEANS:
        value = nw.col(mean.name)
        square = value * value
        sums[f"{mean.name}1"] = value
        sums[f"{mean.name}2"] = square
        sums[f"{mean.name}4"] = square * square
        if squared_weight is not None:
            with_squared_weight[f"{mean.name}1_w"] = value * squared_weight
            with_squared_weight[f"{mean.name}2_w"] = square * squared_weight
    if weight is not None:
        sums = {name: column * weight for name, column in sums.items()}
    return sums | with_squared_weight


def _amount_columns() -> dict[str, nw.Expr]:
    prediction, outcome = nw.col("prediction"), nw.col("outcome")
    return {
        MEAN_LABEL.name: outcome,
        MEAN_PREDICTION.name: prediction,
        MEAN_ERROR.name: prediction - outcome,
        MEAN_ABSOLUTE_ERROR.name: (prediction - outcome).abs(),
    }


def _clipped(column: str, bulk: TypicalValues) -> nw.Expr:
    """The column less the bulk's mean, with far values pulled in to the bulk's limits."""
    low, high = bulk.limits
    value = nw.col(column)
    # Unlike `clip`, this leaves a blank blank on every engine.
    capped = nw.when(value > high).then(nw.lit(high, nw.Float64)).otherwise(value)
    return nw.when(value < low).then(nw.lit(low, nw.Float64)).otherwise(capped) - bulk.mean


def _means_and_deviations(rows: Frame) -> tuple[dict[str, float], dict[str, float]]:
    """Each amount's mean, and the standard deviations of `outcome` and `prediction`."""
    mean_of = {"outcome": MEAN_LABEL.name, "prediction": MEAN_PREDICTION.name}
    # DuckDB takes twice as long for a mean as for a sum and a count.
    query = rows.select(
        nw.col(*_amount_columns()).sum(),
        **{f"{column}_square": (nw.col(column) * nw.col(column)).sum() for column in mean_of},
        **{f"{column}_rows": nw.col(column).count() for column in mean_of},
    )
    sums = fetch(query).astype(float).fillna(0).iloc[0]
    rows_of = {column: max(1, sums[f"{column}_rows"]) for column in mean_of}
    means = {
        mean.name: sums[mean.name] / rows_of["outcome" if mean.needs_labels else "prediction"]
        for mean in MEANS
    }
    deviations = {}
    for column, mean_name in mean_of.items():
        mean_square = sums[f"{column}_square"] / rows_of[column]
        if not mean_square < 1e60:
            raise InputError(
                "The labels or predictions hold numbers too large to be real. Check them."
            )
        deviations[column] = sqrt(max(mean_square - means[mean_name] ** 2, 1e-14 * mean_square))
    return means, deviations
