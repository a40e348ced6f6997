"""Counts rows by their score: by exact value where that is cheap, and otherwise in bins.

A bin hides the order of the scores within it. So bins are split, pass by pass, until they could
move no group's AUC by more than AUC_ERROR.
"""

from collections.abc import Callable

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import BIN, CountTable, Tables
from faircode.counting.engines import Frame, fetch, plain
from faircode.counting.sums import divide_or_zero
from faircode.spec import AuditSpec
from faircode.values import BLANK, Codes, Floats

EXACT_ROWS = 250_000  # Up to so many rows are counted by their exact scores.
AUC_ERROR = 0.001
_BINS = 2048  # to begin with
_SPLIT = 64  # the parts into which a bin is split
_FEW_BINS = 32
_MOST_PASSES = 5
_NEAR_MEDIAN = 2_000  # Withholding small groups may move the median by so many rows.

# Sets the rows' column BIN to this expression, and counts by it.
CountByBin = Callable[[nw.Expr], Tables]


def bin_scores(rows: Frame, spec: AuditSpec, count: CountByBin) -> None:
    """Call `count` with ever finer bins. Its last call is the one that holds."""
    score = nw.col("score")
    low, high, size = _extent(rows.head(EXACT_ROWS + 1))
    if size <= EXACT_ROWS:
        count(score)
        return
    position, tables = _count_in_even_bins(rows, count, may_be_narrow=low >= -1 and high <= 1)
    score_bin = nw.col(BIN)
    for _ in range(_MOST_PASSES):
        bins = _Bins(tables((BIN,)))
        near_median = bins.near_median() if spec.exact_median else np.empty(0)
        to_split = {*bins.few_mixed(), *bins.too_full(near_median)}
        for role in spec.groups:
            to_split.update(_Bins(tables((role, BIN))).blurring_auc(role))
        if not to_split:
            if len(near_median):  # These get a bin for each exact score.
                count(nw.when(score_bin.is_in(near_median.tolist())).then(position).otherwise(BIN))
            return
        position = position * _SPLIT
        is_split = score_bin.is_in(sorted(to_split))
        tables = count(nw.when(is_split).then(position.floor()).otherwise(score_bin * _SPLIT))
    count(score)


def _count_in_even_bins(
    rows: Frame, count: CountByBin, *, may_be_narrow: bool
) -> tuple[nw.Expr, Tables]:
    """The score in units of a bin's width, and the tables by those bins.

    Most scores are *narrow*: they lie from -1 to 1. Trying that first spares them a pass for
    their extent.
    """
    score = nw.col("score")
    if may_be_narrow:
        position = score * _BINS
        tables = count(nw.when(score.abs() <= 1).then(position.floor()))
        sums = tables((BIN,)).sums
        low, high = float(sums["score_low"].min()), float(sums["score_high"].max())
        if low >= -1 and high <= 1:
            return position, tables
    else:
        low, high, _ = _extent(rows)
    position = (score - low) * (_BINS / ((high - low) or 1))
    return position, count(position.floor())


def _extent(rows: Frame) -> list[float]:
    """The lowest score, the highest, and the number of rows."""
    # Of a bare column, DuckDB takes the highest from a Parquet file's statistics, and may give NaN.
    score = plain(rows, "score")
    found = fetch(rows.select(low=score.min(), high=score.max(), rows=nw.len()))
    return found.astype(float).fillna(0).iloc[0].tolist()


class _Bins:
    """A table's occupied bins, in rising order. A *mixed* one holds several different scores."""

    def __init__(self, table: CountTable) -> None:
        self.table = table
        self.bin_of_line, names = pd.factorize(table.sums[BIN], sort=True)
        self.names: Floats = np.asarray(names)
        self.rows = np.bincount(self.bin_of_line, table.sums["rows"])
        self.is_mixed = self._are_mixed(self.bin_of_line)

    def _are_mixed(self, place_of_line: Codes) -> np.ndarray:
        low = np.full(place_of_line.max() + 1, np.inf)
        high = np.full(place_of_line.max() + 1, -np.inf)
        np.minimum.at(low, place_of_line, self.table.sums["score_low"])
        np.maximum.at(high, place_of_line, self.table.sums["score_high"])
        return low < high

    def near_median(self) -> Floats:
        """The mixed bins that may hold the median."""
        running = self.rows.cumsum()
        half = running[-1] / 2
        is_near = (running >= half - _NEAR_MEDIAN) & (running - self.rows <= half + _NEAR_MEDIAN)
        return np.extract(is_near & self.is_mixed, self.names)

    def too_full(self, names: Floats) -> list[float]:
        """Of these bins, those with too many rows to be counted by exact score."""
        return list(self.names[np.isin(self.names, names) & (self.rows > EXACT_ROWS)].tolist())

    def few_mixed(self) -> list[float]:
        """The mixed bins if they are few, as a split or two then makes every score exact."""
        if self.is_mixed.sum() > _FEW_BINS:
            return []
        return list(self.names[self.is_mixed].tolist())

    def blurring_auc(self, role: str) -> list[float]:
        """Those that could move a group's AUC too far, by hiding the order of its cases."""
        groups = self.table.keys[role].codes + 1  # 0 is then the blank
        labels = self.table.keys["label"].codes
        # A cell is one group's part of one bin.
        cell_of_line, cells = pd.factorize(groups * len(self.names) + self.bin_of_line)
        group_of_cell, bin_of_cell = np.divmod(np.asarray(cells), len(self.names))

        # A mixed cell can move the AUC by half of its share of the group's pairs of cases.
        doubt = self._are_mixed(cell_of_line) * (group_of_cell != BLANK + 1) / 2
        for label in (0, 1):
            weights = np.bincount(cell_of_line, self.table.mass * (labels == label)).astype(float)
            doubt *= divide_or_zero(
                weights, np.bincount(group_of_cell, weights).astype(float)[group_of_cell]
            )
        doubt_of_group = np.bincount(group_of_cell, doubt)[group_of_cell]
        usual_doubt = doubt_of_group / np.bincount(group_of_cell)[group_of_cell]
        is_to_blame = (doubt_of_group > AUC_ERROR) & (doubt >= usual_doubt)
        return list(self.names[bin_of_cell[is_to_blame]].tolist())
