"""Cut a control or slice that measures something, such as income, near its quantiles."""

from collections.abc import Iterator
from dataclasses import replace

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, fetch, first_values
from faircode.counting.numbers import Cells, as_number, survey
from faircode.spec import MAX_GROUPS, MAX_NUMBERS, Attribute, AuditSpec
from faircode.values import roundest

_PARTS = 5
_LEEWAY = 0.02  # an edge may miss its quantile by this share of the rows, to be a round number
_STEPS_A_DECADE, _MOST_PASSES = 5_000, 3
_FIRST_ROWS = 20_000
_NUMBER_START = r"\W*\d"


def with_quantile_bins(frame: Frame, spec: AuditSpec) -> AuditSpec:
    """Every factor then has `bins`, or is known to name categories."""
    count = as_number(Cells(frame, "count", "count")) if spec.count and spec.factors else nw.lit(1)

    def settled(role: str, factor: Attribute) -> Attribute:
        if not is_measure(cells := Cells(frame, role, factor.setting), factor):
            return replace(factor, codes=not factor.bins)
        numbers = as_number(cells, factor.unknown).cast(nw.Float64)
        edges = sorted({*_edges(frame.select(value=numbers, rows=count))})
        return replace(factor, bins=edges or [0.0])

    return spec.with_keys({role: settled(role, factor) for role, factor in spec.factors.items()})


def is_measure(cells: Cells, factor: Attribute) -> bool:
    """Whether it holds many different numbers, and nothing says how to group them."""
    if factor.bins or factor.codes or factor.merge:
        return False
    column = cells.frame.select(cells.column)
    dtype = column.collect_schema()[cells.column]
    if not (dtype.is_numeric() or dtype in (nw.String, nw.Categorical)):
        return False
    # The first rows nearly always tell, and spare a pass that would hold every value.
    values = first_values(column.head(_FIRST_ROWS), MAX_GROUPS)
    texts = values.iloc[:, 0].dropna().astype(str)
    if not dtype.is_numeric() and len(texts) and not texts.str.match(_NUMBER_START).any():
        return False
    if len(texts) <= MAX_NUMBERS and len(values := first_values(column, MAX_GROUPS)) <= MAX_NUMBERS:
        return False
    if dtype.is_numeric():
        return bool(values.count().iloc[0] > MAX_NUMBERS)
    found = survey(replace(cells, frame=nw.from_native(values).lazy()), factor.unknown)
    return found.filled > MAX_NUMBERS and found.mostly_numbers and not found.zero_padded


def _edges(rows: Frame) -> Iterator[float]:
    """From a fine histogram, so that no engine holds the values, and all engines agree."""
    centre = 0.0
    for _ in range(_MOST_PASSES):
        lines = _histogram(rows, centre)
        mixed = lines["rows"] * (lines["low"] < lines["high"])
        if not (mixed > _LEEWAY * lines["rows"].sum()).any():
            break
        centre = float(lines["low"].iloc[int(mixed.argmax())])
    if len(lines) < 2:
        return
    running = lines["rows"].cumsum().to_numpy()
    for part in range(1, _PARTS):
        shares = part / _PARTS + np.array([-_LEEWAY, _LEEWAY])
        first, last = np.searchsorted(running, shares * running[-1]).clip(max=len(lines) - 2)
        yield roundest(lines["high"].iloc[first], lines["low"].iloc[last + 1])


def _histogram(rows: Frame, centre: float) -> pd.DataFrame:
    """Its steps are finest near the centre, and no outlier makes them coarser."""
    value = nw.col("value")
    step = (((value - centre).abs() + 1e-300).log(10) * _STEPS_A_DECADE).floor()
    lines = fetch(
        rows.filter(~value.is_null())
        .with_columns(step=step, below=value < centre)
        .group_by("below", "step")
        .agg(nw.col("rows").sum(), low=value.min(), high=value.max())
    )
    return lines.astype({"rows": float}).sort_values("low")
