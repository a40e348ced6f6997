"""A regression's sums over the rows, and each group's means from them."""

from collections.abc import Iterator, Sequence
from math import sqrt

import narwhals as nw
import numpy as np

from faircode.counting.engines import Frame, fetch
from faircode.counting.sums import line_sums, over
from faircode.counts import BIN, CountTable, tidy
from faircode.errors import InputError
from faircode.margins import Amount
from faircode.measures.rates import MEAN_ERROR, MEAN_LABEL, MEAN_PREDICTION, MEANS, Rate
from faircode.values import BLANK, Column

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_SCALES = (MEAN_LABEL.name, MEAN_PREDICTION.name)  # the amounts that set a tolerance
_STEPS_A_DEVIATION = 50  # few rows can lie far out, so 100 million fill at most 15,000 steps
# For each unit of excess kurtosis, so many cases are taken to vary as all rows do.
_TAIL_CASES, _MOST_TAIL_CASES = 10, 200
_SKEW = 4.5  # over the root of its size: what the longest tail may add to a group's variance


def amount_columns() -> dict[str, nw.Expr]:
    prediction, outcome = nw.col("prediction"), nw.col("outcome")
    values = (outcome, prediction, prediction - outcome, (prediction - outcome).abs())
    return {mean.name: value for mean, value in zip(MEANS, values, strict=True)}


def centred(rows: Frame) -> tuple[Frame, dict[str, float], nw.Expr]:
    """With each amount less a round centre, so that its powers keep their digits; the centres;
    and a key that sorts predictions into narrow steps.
    """
    columns = amount_columns()
    rows = rows.with_columns(**columns)
    prediction = nw.col(MEAN_PREDICTION.name)
    # DuckDB takes twice as long for a mean as for a sum and a count.
    sums = rows.select(
        nw.col(*columns).sum(),
        square=(prediction * prediction).sum(),
        rows=prediction.count(),
        labelled=nw.col(MEAN_ERROR.name).count(),
    )
    found = fetch(sums).astype(float).fillna(0).iloc[0]
    among = np.where(
        found.index.isin([MEAN_PREDICTION.name, "square"]), *found[["rows", "labelled"]]
    )
    found = found / among.clip(1)
    if not (found.abs() < 1e60).all():
        raise InputError("The labels or predictions hold numbers too large to be real. Check them.")
    centres = {name: float(f"{found[name]:.9g}") for name in columns}
    variance = max(found["square"] - found[MEAN_PREDICTION.name] ** 2, 1e-14 * found["square"])
    step = prediction * (_STEPS_A_DEVIATION / (float(f"{sqrt(variance):.2g}") or 1))
    rows = rows.with_columns(**{name: nw.col(name) - centre for name, centre in centres.items()})
    return rows, centres, step.floor()


def amount_sums(mass: nw.Expr | None, spread: nw.Expr | None) -> dict[str, nw.Expr]:
    """By name and power (0 for the absolute value); `_w` marks those under the squared weights."""
    sums: dict[str, nw.Expr] = {}
    for name in amount_columns():
        value = nw.col(name)
        powers = {1: value, 2: value * value, 4: (value * value) * (value * value)}
        powers |= {0: value.abs()} if name in _SCALES else {}
        sums |= {f"{name}{n}": x if mass is None else x * mass for n, x in powers.items()}
        if spread is not None:
            sums |= {f"{name}{n}_w": powers[n] * spread for n in (1, 2)}
    return sums


def amounts(table: CountTable, by: Sequence[str]) -> list[dict[str, Amount]]:
    """For each value of `table.key(by)`, and last for its blank."""
    key = table.key(by)
    found: list[dict[str, Amount]] = [{} for _ in range(len(key.names) + 1)]
    for mean in MEANS:
        for own, amount in zip(found, _amounts(table, by, key, mean), strict=True):
            own.update({mean.name: amount} if amount else {})
    return found


def _amounts(
    table: CountTable, by: Sequence[str], key: Column, mean: Rate
) -> Iterator[Amount | None]:
    places, size = key.codes % (len(key.names) + 1), len(key.names) + 1
    lines = line_sums(table, mean)
    own, everyone = lines.added(places, size), lines.added(0 * places, 1)
    squares, ww = own.wwyy - 2 * own.mean * own.wwy + own.mean**2 * own.ww, own.ww
    if table.people:
        named = table.people(tuple(by), table.steps)
        shared = np.zeros((size, 3))
        np.add.at(shared, table.key_of(named, by).codes, named.shared[mean.name])
        yy, wy, pairs = shared.T
        squares, ww = (
            squares + np.maximum(0, yy - 2 * own.mean * wy + own.mean**2 * pairs),
            ww + pairs,
        )
    people = over(own.w**2, ww)
    unbiased = over(people, people - 1)
    usual = float(everyone.variance[0])
    fourth, distance = (
        float(over(table.sums.get(f"{mean.name}{n}", lines.w).sum(keepdims=True), everyone.w)[0])
        for n in (4, 0)
    )
    distance = round(distance / usual**0.5, 6) if mean.name in _SCALES and usual > 1e-150 else 1
    correlation = _correlation(table) if mean is MEAN_PREDICTION else None
    kurtosis = fourth / usual**2 if usual > 1e-150 else 0.0
    # A small group seldom shows the long tail that all rows do, and would look too sure of itself.
    tail = min(_MOST_TAIL_CASES, _TAIL_CASES * max(0.0, kurtosis - 3))
    lacking = np.maximum(0, usual - own.variance * unbiased) * (1 + tail) / (1 + tail + people)
    variance = over(squares.clip(0), own.w**2) * unbiased + over(lacking, people)
    errors = np.sqrt(variance * (1 + over(_SKEW * tail / _MOST_TAIL_CASES, np.sqrt(people))))
    figures = own.mean + table.centres[mean.name], own.variance * unbiased, errors, people
    for weight, row in zip(own.w, np.transpose(figures), strict=True):
        value, spread, error, size_of_group = tidy(row)
        amount = Amount(value, spread, error, size_of_group, distance, correlation)
        yield amount if weight > 0 else None


def _correlation(table: CountTable) -> float | None:
    labelled = table.lines(table.keys["label"].codes != BLANK)
    label, prediction, error = (
        float(line_sums(labelled, mean).added(0 * labelled.cells, 1).variance[0])
        for mean in (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR)
    )
    if not label or prediction < 1e-10 * label:  # below that, only rounding would be left
        return 0.0 if label else None
    return round((label + prediction - error) / 2 / sqrt(label * prediction), 6)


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
