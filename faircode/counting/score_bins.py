"""Count rows by score: by exact value where that is cheap, else in bins fine enough for AUC."""

from collections.abc import Callable

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import BIN, CountTable, Tables
from faircode.counting.engines import Frame, fetch
from faircode.counting.sums import over
from faircode.spec import AuditSpec
from faircode.values import BLANK, Codes, Floats

EXACT_ROWS = 250_000
AUC_ERROR = 0.001
_BINS = 2048
_SPLIT = 64
_FEW_BINS = 32
_MOST_PASSES = 5
_NEAR_MEDIAN = 2_000  # rows; withholding small groups may move the median that far


def bin_scores(rows: Frame, spec: AuditSpec, count: Callable[[nw.Expr], Tables]) -> None:
    """`count` sets the rows' column BIN and counts by it. Its last call is the one that holds."""
    score = nw.col("score")
    low, high, size = _extent(rows.head(EXACT_ROWS + 1))
    if size <= EXACT_ROWS:
        count(score)
        return
    # Most scores are probabilities, which spares them a pass for their extent.
    place = score * _BINS
    if is_narrow := low >= -1 and high <= 1:
        tables = count(nw.when(score.abs() <= 1).then(place.floor()))
        sums = tables((BIN,)).sums
        low, high = float(sums["score_low"].min()), float(sums["score_high"].max())
    else:
        low, high, _ = _extent(rows)
    if not is_narrow or low < -1 or high > 1:
        place = (score - low) * (_BINS / ((high - low) or 1))
        tables = count(place.floor())
    score_bin = nw.col(BIN)
    for _ in range(_MOST_PASSES):
        bins = _Bins(tables((BIN,)))
        middle = bins.near_median() if spec.exact_median else bins.names[:0]
        hiding = (own for role in spec.groups for own in _Bins(tables((role, BIN))).crowded(role))
        if not (crowded := sorted({*hiding, *bins.coarse(), *bins.too_full(middle)})):
            if len(middle):
                count(nw.when(score_bin.is_in(middle.tolist())).then(place).otherwise(BIN))
            return
        place = place * _SPLIT
        tables = count(
            nw.when(score_bin.is_in(crowded)).then(place.floor()).otherwise(score_bin * _SPLIT)
        )
    count(score)


def _extent(rows: Frame) -> list[float]:
    score = nw.col("score")
    found = fetch(rows.select(low=score.min(), high=score.max(), rows=nw.len()))
    return found.astype(float).fillna(0).iloc[0].tolist()


class _Bins:
    """The occupied bins in rising order. A mixed one holds several different scores."""

    def __init__(self, table: CountTable) -> None:
        self.table = table
        self.place, names = pd.factorize(table.sums[BIN], sort=True)
        self.names: Floats = np.asarray(names)
        self.rows = np.bincount(self.place, table.sums["rows"])
        self.is_mixed = self._mixed(self.place)

    def _mixed(self, places: Codes) -> np.ndarray:
        low, high = (np.full(places.max() + 1, end) for end in (np.inf, -np.inf))
        np.minimum.at(low, places, self.table.sums["score_low"])
        np.maximum.at(high, places, self.table.sums["score_high"])
        return low < high

    def near_median(self) -> Floats:
        running = self.rows.cumsum()
        half = running[-1] / 2
        is_near = (running >= half - _NEAR_MEDIAN) & (running - self.rows <= half + _NEAR_MEDIAN)
        return np.extract(is_near & self.is_mixed, self.names)

    def too_full(self, names: Floats) -> list[float]:
        return list(self.names[np.isin(self.names, names) & (self.rows > EXACT_ROWS)].tolist())

    def coarse(self) -> list[float]:
        """Where only a few are mixed, the scores become exact with a split or two."""
        return list(self.names[self.is_mixed & (self.is_mixed.sum() <= _FEW_BINS)].tolist())

    def crowded(self, role: str) -> list[float]:
        """Those that could move a group's AUC too far, by hiding the order of its cases."""
        groups, labels = (self.table.keys[key].codes for key in (role, "label"))
        places, cells = pd.factorize((groups + 1) * len(self.names) + self.place)
        group, own_bin = np.divmod(np.asarray(cells), len(self.names))
        doubt = self._mixed(places) * (group != BLANK + 1) / 2
        for label in (0, 1):
            weights = np.bincount(places, self.table.mass * (labels == label)).astype(float)
            doubt *= over(weights, np.bincount(group, weights).astype(float)[group])
        total, size = np.bincount(group, doubt)[group], np.bincount(group)[group]
        return list(self.names[own_bin[(total > AUC_ERROR) & (doubt >= total / size)]].tolist())
