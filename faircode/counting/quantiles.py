"""Cuts a control or slice that measures something, such as income, into parts of similar size.

The edges are round numbers near the quantiles. They come from a fine histogram, so that no engine
need hold the values, and all engines agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from faircode.counting.blank_codes import blank_codes
from faircode.counting.engines import Frame, fetch, first_values, row_count
from faircode.counting.numbers import Cells, as_number, survey
from faircode.spec import MAX_GROUPS, MAX_NUMBERS, MAX_STRATA, Attribute, AuditSpec
from faircode.values import roundest

PARTS = 5  # that a reader sees
_FINE_PARTS = 100  # in which a control is counted, where the limit on strata allows
_TAIL_STRETCH = 1.5  # of the normal scores of fine edges, since the outer parts span the most
_LEEWAY = 0.02  # To be a round number, an edge may miss its quantile by this share of the rows.
_STEPS_A_DECADE = 5_000
_MOST_PASSES = 3
_FIRST_ROWS = 20_000
_NUMBER_START = r"\D{0,8}\d"  # past a sign and a currency


@dataclass(frozen=True)
class Continuous(Attribute):
    """A control that is counted between `fine_edges`, and shown between the `shown_edges`.

    The shown edges are among the fine ones. `coarseness` is the share of the control's effect on
    a gap that can remain within the fine parts. The first and last of those have `outer_share`
    of the rows.
    """

    fine_edges: Sequence[float] = ()
    shown_edges: Sequence[float] = ()
    coarseness: float = 0
    outer_share: float = 0


def with_quantile_bins(frame: Frame, spec: AuditSpec) -> AuditSpec:
    """The spec in which every control and slice has `bins`, or is known to name categories."""
    count = as_number(Cells(frame, "count", "count")) if spec.count and spec.factors else nw.lit(1)
    settled: dict[str, Attribute] = {}
    histograms: dict[str, pd.DataFrame] = {}
    for role, factor in spec.factors.items():
        cells = Cells(frame, role, factor.setting)
        if not is_measure(cells, factor):
            settled[role] = replace(factor, codes=not factor.bins)
            continue
        histogram = _histogram_of(cells, factor, count)
        is_control = role in spec.control_roles
        codes_for_blank = blank_codes(histogram) if is_control else ()
        if codes_for_blank:
            factor = replace(factor, unknown=[*factor.unknown, *codes_for_blank])
            histogram = _histogram_of(cells, factor, count)
        settled[role] = replace(factor, bins=_round_edges(histogram) or [0.0])
        if is_control and len(histogram) > 1:
            histograms[role] = histogram
    if histograms:
        others = {role: settled[role] for role in spec.control_roles if role not in histograms}
        parts = _parts_that_fit(frame, others, len(histograms))
        for role, histogram in histograms.items():
            settled[role] = _cut_finely(settled[role], histogram, parts)
    return spec.with_keys(settled)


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
    if len(texts) <= MAX_NUMBERS:
        values = first_values(column, MAX_GROUPS)
        if len(values) <= MAX_NUMBERS:
            return False
    if dtype.is_numeric():
        return bool(values.count().iloc[0] > MAX_NUMBERS)
    found = survey(replace(cells, frame=nw.from_native(values).lazy()), factor.unknown)
    return found.filled > MAX_NUMBERS and found.mostly_numbers and not found.zero_padded


def _parts_that_fit(frame: Frame, others: dict[str, Attribute], continuous: int) -> int:
    """How many parts each continuous control may have beside the other controls' values."""
    if row_count(frame) <= MAX_STRATA:  # Only the strata that occur are counted.
        return _FINE_PARTS

    def levels(role: str, control: Attribute) -> int:
        if control.bins:
            return len(control.bins) + 2
        return len(first_values(frame.select(role), MAX_STRATA))

    room = MAX_STRATA / prod(levels(role, control) for role, control in others.items())
    # The shown edges and the blanks come on top.
    return min(_FINE_PARTS, int(room ** (1 / continuous)) - PARTS)


def _round_edges(histogram: pd.DataFrame) -> list[float]:
    """The edges between the PARTS that a reader sees."""
    if len(histogram) < 2:
        return []
    running = histogram["rows"].cumsum().to_numpy()
    edges = set()
    for part in range(1, PARTS):
        shares = part / PARTS + np.array([-_LEEWAY, _LEEWAY])
        first, last = np.searchsorted(running, shares * running[-1]).clip(max=len(histogram) - 2)
        edges.add(roundest(histogram["high"].iloc[first], histogram["low"].iloc[last + 1]))
    return sorted(edges)


def _cut_finely(control: Attribute, histogram: pd.DataFrame, parts: int) -> Continuous:
    """The control in about so many parts, whose edges include those that are shown."""
    rows, lows, highs = (histogram[name].to_numpy() for name in ("rows", "low", "high"))
    shares = ndtr(_TAIL_STRETCH * ndtri(np.arange(1, parts) / max(1, parts)))
    step_of_share = np.searchsorted(rows.cumsum(), shares * rows.sum())
    steps, shares_in_step = np.unique(step_of_share, return_counts=True)
    cut_after = set(steps.tolist())
    # A value that fills a part by itself, as 0 may, is also set apart from those below it.
    cut_after.update((steps[shares_in_step > 1] - 1).tolist())
    cut_after -= {-1, len(rows) - 1}
    shown = list(control.bins or ())
    fine = [roundest(highs[step], lows[step + 1]) for step in cut_after]
    edges = sorted({*shown, *fine})

    fullest_mixed_step = (rows * (lows < highs)).max() / max(1, rows.sum())
    widest = max(1 / max(parts, PARTS), fullest_mixed_step)
    # Five parts leave a tenth of a control's effect, and ten leave 4% (Cochran, 1968).
    coarseness = float(widest**1.4)
    return Continuous(
        **vars(replace(control, bins=edges)),
        fine_edges=edges,
        shown_edges=shown,
        coarseness=coarseness,
        outer_share=float(min([1 / PARTS, *shares])),
    )


def _histogram_of(cells: Cells, factor: Attribute, count: nw.Expr) -> pd.DataFrame:
    """Where one step holds too many different values, it is made again with its centre there."""
    rows = cells.frame.select(value=as_number(cells, factor.unknown).cast(nw.Float64), rows=count)
    centre = 0.0
    for _ in range(_MOST_PASSES):
        lines = _histogram(rows, centre)
        mixed = lines["rows"] * (lines["low"] < lines["high"])
        if not (mixed > _LEEWAY * lines["rows"].sum()).any():
            break
        centre = float(lines["low"].iloc[int(mixed.argmax())])
    return lines


def _histogram(rows: Frame, centre: float) -> pd.DataFrame:
    """The rows, and the lowest and highest value, in each step.

    Steps are even on a log scale, so they are finest near the centre, and no outlier widens them.
    """
    value = nw.col("value")
    step = (((value - centre).abs() + 1e-300).log(10) * _STEPS_A_DECADE).floor()
    lines = fetch(
        rows.filter(~value.is_null())
        .with_columns(step=step, below=value < centre)
        .group_by("below", "step")
        .agg(nw.col("rows").sum(), low=value.min(), high=value.max())
    )
    return lines.astype({"rows": float}).sort_values("low")
