"""Count rows by score: by exact value where that is cheap, else in bins fine enough for AUC."""

from collections.abc import Iterator

import narwhals as nw
import pandas as pd

from faircode.counting.coded import Coded, encode
from faircode.counting.engines import Frame, fetch, is_in_memory
from faircode.counting.queries import collapse
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK

EXACT_ROWS = 250_000
AUC_ERROR = 0.001
_BINS = 2048
_SPLIT = 64
_FEW_BINS = 32
_MOST_PASSES = 5


def collapse_with_scores(rows: Frame, spec: AuditSpec) -> tuple[pd.DataFrame, Coded]:
    score = nw.col("score")
    extent = rows.select(low=score.min(), high=score.max(), scored=score.count(), rows=nw.len())
    low, high, scored, size = fetch(extent).astype(float).fillna(0).iloc[0].tolist()
    if blank := int(size - scored):
        raise InputError(f"The score is blank or infinite in {blank:,} of the rows. Correct them.")
    exact = spec.exact_scores or size <= EXACT_ROWS or is_in_memory(rows)
    if exact or low == high:
        return _collapsed(rows, spec, score)

    bins = _BINS
    score_bin = ((score - low) * (bins / (high - low))).floor()
    for _ in range(_MOST_PASSES):
        lines, coded = _collapsed(rows, spec, score_bin)
        if not (crowded := sorted({float(b) for b in _crowded_bins(lines, coded)})):
            return lines, coded
        bins *= _SPLIT
        finer = ((score - low) * (bins / (high - low))).floor()
        rows = rows.with_columns(
            refined=nw.when(score_bin.is_in(crowded)).then(finer).otherwise(score_bin * _SPLIT)
        )
        score_bin = nw.col("refined")
    return _collapsed(rows, spec, score)


def _collapsed(rows: Frame, spec: AuditSpec, score_bin: nw.Expr) -> tuple[pd.DataFrame, Coded]:
    lines = collapse(rows, spec, spec.groups, score_bin)
    return lines, encode(lines, spec, lines["rows"].to_numpy())


def _crowded_bins(lines: pd.DataFrame, coded: Coded) -> Iterator[float]:
    """Bins that could move a group's AUC too far, by hiding the order of its cases."""
    ends = lines.groupby("score_bin").agg({"score_low": "min", "score_high": "max"})
    if len(mixed := ends.index[ends["score_low"] < ends["score_high"]]) <= _FEW_BINS:
        yield from mixed  # coarse scores, which a split or two makes exact
    mass = lines["mass" if "mass" in lines else "rows"]
    by_label = lines.assign(yes=mass * (coded.labels == 1), no=mass * (coded.labels == 0))
    for grouping in coded.groupings:
        known = by_label.assign(group=grouping.codes)[grouping.codes != BLANK]
        bins = known.groupby(["group", "score_bin"]).agg(
            {"yes": "sum", "no": "sum", "score_low": "min", "score_high": "max"}
        )
        shares = bins[["yes", "no"]] / bins[["yes", "no"]].groupby("group").transform("sum")
        doubt = (shares["yes"] * shares["no"] / 2).where(bins["score_low"] < bins["score_high"], 0)
        in_group = doubt.groupby("group")
        crowded = (in_group.transform("sum") > AUC_ERROR) & (doubt >= in_group.transform("mean"))
        yield from doubt.index.get_level_values("score_bin")[crowded]
