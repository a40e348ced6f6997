"""Count rows by score: by exact value where that is cheap, else in bins fine enough for AUC."""

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.coded import Coded, encode
from faircode.counting.engines import Frame, fetch
from faircode.counting.queries import collapse
from faircode.counting.sums import over
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK, Floats

EXACT_ROWS = 250_000
AUC_ERROR = 0.001
_BINS = 2048
_SPLIT = 64
_FEW_BINS = 32
_MOST_PASSES = 5
_NEAR_MEDIAN = 2_000  # rows; withholding small groups may move the median that far


def collapse_with_scores(rows: Frame, spec: AuditSpec) -> tuple[pd.DataFrame, Coded]:
    lines, coded = _binned(rows, spec)
    if not spec.decision:  # the bin that holds the cutoff becomes two
        lines["score_bin"] = 2 * pd.factorize(lines["score_bin"], sort=True)[0] + coded.decisions
    return lines, coded


def _binned(rows: Frame, spec: AuditSpec) -> tuple[pd.DataFrame, Coded]:
    score = nw.col("score")
    low, high, size = _extent(rows.head(EXACT_ROWS + 1))
    if size <= EXACT_ROWS:
        return _collapsed(rows, spec, score)
    # Most scores are probabilities, which spares them a pass for their extent.
    if low >= 0 and high <= 1:
        score_bin: nw.Expr = nw.when(score.is_between(0, 1)).then((score * _BINS).floor())
        lines, coded = _collapsed(rows, spec, score_bin)
        low, high = float(lines["score_low"].min()), float(lines["score_high"].max())
    else:
        low, high, _ = _extent(rows)
    if low >= 0 and high <= 1:
        place = score * _BINS
    else:
        place = (score - low) * (_BINS / ((high - low) or 1))
        lines, coded = _collapsed(rows, spec, score_bin := place.floor())
    for _ in range(_MOST_PASSES):
        bins = _Bins(lines)
        middle = bins.near_median() if spec.exact_median else bins.names[:0]
        if not (crowded := sorted({*bins.crowded(coded), *bins.too_full(middle)})):
            if len(middle):
                exact = nw.when(score_bin.is_in(middle.tolist())).then(place).otherwise(score_bin)
                return _collapsed(rows, spec, exact)
            return lines, coded
        place = place * _SPLIT
        rows = rows.with_columns(
            refined=nw.when(score_bin.is_in(crowded))
            .then(place.floor())
            .otherwise(score_bin * _SPLIT)
        )
        lines, coded = _collapsed(rows, spec, score_bin := nw.col("refined"))
    return _collapsed(rows, spec, score)


def _extent(rows: Frame) -> list[float]:
    score = nw.col("score")
    found = fetch(rows.select(low=score.min(), high=score.max(), rows=nw.len()))
    return found.astype(float).fillna(0).iloc[0].tolist()


def _collapsed(rows: Frame, spec: AuditSpec, score_bin: nw.Expr) -> tuple[pd.DataFrame, Coded]:
    lines = collapse(rows, spec, spec.groups, score_bin)
    if blank := int(lines["records"][lines["score_low"].isna()].sum()):
        raise InputError(f"The score is blank or infinite in {blank:,} of the rows. Correct them.")
    return lines, encode(lines, spec, lines["rows"].to_numpy())


class _Bins:
    """The occupied bins in rising order. A mixed one holds several different scores."""

    def __init__(self, lines: pd.DataFrame) -> None:
        self.lines = lines
        self.place, names = pd.factorize(lines["score_bin"].to_numpy(float), sort=True)
        self.names: Floats = np.asarray(names)
        self.rows = np.bincount(self.place, lines["rows"])
        self.is_mixed = self._mixed(self.place)

    def _mixed(self, places: np.ndarray) -> np.ndarray:
        low, high = (np.full(places.max() + 1, end) for end in (np.inf, -np.inf))
        np.minimum.at(low, places, self.lines["score_low"].to_numpy(float))
        np.maximum.at(high, places, self.lines["score_high"].to_numpy(float))
        return low < high

    def near_median(self) -> Floats:
        running = self.rows.cumsum()
        half = running[-1] / 2
        is_near = (running >= half - _NEAR_MEDIAN) & (running - self.rows <= half + _NEAR_MEDIAN)
        return np.extract(is_near & self.is_mixed, self.names)

    def too_full(self, names: Floats) -> list[float]:
        return list(self.names[np.isin(self.names, names) & (self.rows > EXACT_ROWS)].tolist())

    def crowded(self, coded: Coded) -> list[float]:
        """Those that could move a group's AUC too far, by hiding the order of its cases."""
        # Coarse scores become exact with a split or two.
        found = self.is_mixed & (self.is_mixed.sum() <= _FEW_BINS)
        mass = self.lines["mass" if "mass" in self.lines else "rows"].to_numpy(float)
        for grouping in coded.groupings:
            places, cells = pd.factorize((grouping.codes + 1) * len(self.names) + self.place)
            group, own_bin = np.divmod(np.asarray(cells), len(self.names))
            doubt = self._mixed(places) * (group != BLANK + 1) / 2
            for label in (0, 1):
                weights = np.bincount(places, mass * (coded.labels == label)).astype(float)
                doubt *= over(weights, np.bincount(group, weights).astype(float)[group])
            total, size = np.bincount(group, doubt)[group], np.bincount(group)[group]
            found[own_bin[(total > AUC_ERROR) & (doubt >= total / size)]] = True
        return list(self.names[found].tolist())
