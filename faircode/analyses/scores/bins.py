"""Rows by their score's bin, from the highest score down.

A *cut* is the number of a bin. It stands for the cutoff that selects that bin and all above it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from faircode.count_table import BIN, CountTable
from faircode.counting.row_counter import RowCounter
from faircode.counts import AttributeCounts
from faircode.group_counts import GroupCounts
from faircode.measures.base import Measure
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.privacy.spacing import Spacing
from faircode.values import Codes, Floats, roundest

ERROR_RATES = (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
CURVE_POINTS = 50


@dataclass(frozen=True)
class Histogram:
    """For each occupied bin: the weight of its positives, its negatives and everyone, and the
    number of its `labelled` rows.
    """

    bins: Codes
    positives: Floats
    negatives: Floats
    everyone: Floats
    labelled: Floats

    def reached(self, weights: Floats, cuts: Codes) -> Floats:
        """How much of these weights each cut selects."""
        running = np.concatenate([[0.0], weights.cumsum()])
        return running[np.searchsorted(self.bins, cuts, side="right")]

    def cases_of(self, rate: Measure) -> Floats:
        """The weights of which this rate is the selected share."""
        if rate is TRUE_POSITIVE_RATE:
            return self.positives
        return self.negatives if rate is FALSE_POSITIVE_RATE else self.everyone


@dataclass(frozen=True)
class ScoredGroup:
    """`spacing` keeps its cutoffs apart. A group too small to get any curve has none."""

    counts: GroupCounts
    histogram: Histogram
    spacing: Spacing | None


class ScoreBins:
    """The bins of one audit. No two published cutoffs set apart fewer than `least` people."""

    def __init__(self, counter: RowCounter, least: int) -> None:
        self.counter = counter
        self.spec = counter.spec
        self.least = least
        counter.hold((role, BIN) for role in self.spec.groups)
        table = counter.table([BIN])
        _, rising = np.unique(table.sums[BIN], return_inverse=True)
        if not self.spec.decision and self.spec.threshold is not None:
            # The bin that holds the cutoff becomes two.
            rising = 2 * rising + table.keys["decision"].codes
        # The lowest and the highest score in each bin.
        self.low = pd.Series(table.sums["score_low"]).groupby(-rising).min().to_numpy()
        self.high = pd.Series(table.sums["score_high"]).groupby(-rising).max().to_numpy()
        self.bins_of = lru_cache(maxsize=1)(self._locate)
        bins = self.bins_of(table)
        self.rows = np.bincount(bins, table.sums["rows"])
        # The share of all weight that each cut selects.
        self.selected = np.bincount(bins, table.mass).cumsum() / table.mass.sum()
        self.everyone = self._histogram(table, np.arange(len(table.mass)))

    def _locate(self, table: CountTable) -> Codes:
        """Each line's bin."""
        return len(self.low) - np.searchsorted(self.low[::-1], table.sums["score_low"], "right")

    def even_cuts(self, parts: int) -> Codes:
        """The last bin of each of about `parts` parts of equal weight."""
        if len(self.low) <= parts:
            return np.arange(len(self.low))
        steps = np.searchsorted(self.selected, np.arange(1, parts) / parts - 1e-12)
        return np.unique([*steps, len(self.low) - 1])

    @property
    def audited_cuts(self) -> list[int]:
        """That of the audit's own threshold, if it has one and that selects anybody."""
        if self.spec.threshold is None:
            return []
        reaching = int((self.low >= self.spec.threshold).sum())
        return [reaching - 1] if reaching else []

    def roundest_cutoff(self, cut: int) -> float:
        """The shortest number that selects the same rows."""
        return roundest(float(self.high[cut + 1]), float(self.low[cut]))

    def is_large(self, counts: GroupCounts, rate: Measure) -> bool:
        estimate = rate.estimate(counts)
        return bool(estimate and estimate.size >= self.spec.min_denominator)

    def lines_by_group(self, attribute: AttributeCounts, table: CountTable) -> dict[str, Codes]:
        [role] = self.spec.roles_of(attribute.parts)
        members = table.keys[role].members()
        compared = attribute.compared
        return {name: lines for name, lines in members.items() if name in compared}

    def groups_of(self, attribute: AttributeCounts) -> dict[str, ScoredGroup]:
        table = self.counter.table((*self.spec.roles_of(attribute.parts), BIN))
        groups = {}
        for name, lines in self.lines_by_group(attribute, table).items():
            counts = attribute.groups[name]
            histogram = self._histogram(table, lines)
            has_curves = any(self.is_large(counts, rate) for rate in ERROR_RATES)
            spacing = self.spacing(histogram) if has_curves else None
            groups[name] = ScoredGroup(counts, histogram, spacing)
        return groups

    def spacing(self, histogram: Histogram) -> Spacing:
        spacing = Spacing(histogram.bins, histogram.labelled, self.least)
        spacing.publish(self.audited_cuts)
        return spacing

    def _histogram(self, table: CountTable, lines: Codes) -> Histogram:
        bins, places = np.unique(self.bins_of(table)[lines], return_inverse=True)
        labels = table.keys["label"].codes[lines]
        mass = table.mass[lines]

        def by_bin(values: Floats) -> Floats:
            return np.bincount(places, values).astype(float)

        return Histogram(
            bins,
            positives=by_bin(mass * (labels == 1)),
            negatives=by_bin(mass * (labels == 0)),
            everyone=by_bin(mass),
            labelled=by_bin(table.sums["rows"][lines] * (labels >= 0)),
        )
