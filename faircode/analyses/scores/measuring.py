"""What scores say beyond one cutoff: ranking, calibration, and errors at other cutoffs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import copysign, exp, hypot, inf, log, nextafter, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtri

from faircode.analyses.scores.cutoffs import Curves, error_gaps, impact_ratios, nearby
from faircode.analyses.stored import (
    CalibrationBin,
    Cutoff,
    GroupScores,
    Measured,
    Scores,
    SweepPoint,
)
from faircode.count_table import BIN, CountTable, Tables, changed, crossed_name
from faircode.counting.row_counter import RowCounter
from faircode.counts import AttributeCounts, Counts
from faircode.group_counts import Confusion
from faircode.inference.auc import auc_with_interval
from faircode.inference.averages import Average
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.base import Measure
from faircode.measures.rates import (
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.privacy.spacing import Spacing, each_allowed, first_allowed
from faircode.spec import AuditSpec
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from faircode.values import Codes, Floats, roundest

_AMONG: dict[Measure, str] = {
    SELECTION_RATE: "everyone",
    TRUE_POSITIVE_RATE: "positives",
    FALSE_POSITIVE_RATE: "negatives",
}
_CURVE_POINTS = 50
_CALIBRATION_BINS, _FEWEST_IN_BAND = 10, 5


@dataclass(frozen=True)
class _Histogram:
    """Weight in each occupied bin, from the highest score down."""

    bins: Codes
    positives: Floats
    negatives: Floats
    rows: Floats
    everyone: Floats

    def reached(self, weights: Floats, bins: Codes) -> Floats:
        """The weight in the given bins and all above them."""
        running = np.concatenate([[0.0], weights.cumsum()])
        return running[np.searchsorted(self.bins, bins, side="right")]


class ScoreAnalysis:
    """No two of its cutoffs set apart fewer than `least` labelled cases of a group."""

    def __init__(self, counter: RowCounter, counts: Counts, spec: AuditSpec, least: int) -> None:
        self.counter, self.counts, self.rules, self.threshold = (
            counter,
            counts,
            spec,
            spec.threshold,
        )
        self.least = least
        self.intervals = ScoreIntervals(spec.alpha)
        counter.hold((role, BIN) for role in spec.groups)
        table = counter.table([BIN])
        _, bins = np.unique(table.sums[BIN], return_inverse=True)
        if not spec.decision:  # the bin that holds the cutoff becomes two
            bins = 2 * bins + table.keys["decision"].codes
        self.low = pd.Series(table.sums["score_low"]).groupby(-bins).min().to_numpy()
        self.high = pd.Series(table.sums["score_high"]).groupby(-bins).max().to_numpy()
        self._bins = lru_cache(maxsize=1)(self._locate)
        self.rows = np.bincount(self._bins(table), table.sums["rows"])
        self.running = np.bincount(self._bins(table), table.mass).cumsum() / table.mass.sum()
        self.everyone = self._histogram(table, np.arange(len(table.mass)))
        recall = TRUE_POSITIVE_RATE.estimate(counts.overall)
        self.recall = recall.value if recall and 0 < recall.value < 1 else 0.5

    def run(self) -> Scores:
        groups: list[GroupScores] = []
        sweep: list[SweepPoint] = []
        cutoffs: list[Cutoff] = []
        attributes = [attribute for attribute in self.counts.single if not attribute.information]
        histograms = {attribute.name: self._histograms(attribute) for attribute in attributes}
        spacings = {a.name: self._spacings(a, histograms[a.name]) for a in attributes}
        overall = self._spacing(self.everyone)
        edges = self._band_edges([own for each in spacings.values() for own in each.values()])
        rising = self.low[edges][::-1].tolist()
        banded = changed(self.counter.table, lambda own: own.banded(rising))
        overall.publish(edges)
        for attribute in attributes:
            own, spaced = histograms[attribute.name], spacings[attribute.name]
            calibration = self._calibrations(attribute, banded, edges, spaced)
            together = [overall, *spaced.values()]
            cutoffs += self._cutoffs(attribute, own, together)
            sweep += self._sweep(attribute, own, together)
            groups += [
                self._group(attribute, name, own[name], calibration.get(name, ()), spaced.get(name))
                for name in own
            ]
        median, above = self._above_median()
        return Scores(
            lowest=float(self.low[-1]),
            highest=float(self.high[0]),
            threshold=self.threshold,
            matched_recall=self.recall,
            groups=tuple(groups),
            sweep=tuple(sweep),
            median=median,
            above_median=above,
            cutoffs=tuple(cutoffs),
        )

    def _cuts(self, parts: int) -> Codes:
        """The last bin of each of about `parts` parts of equal weight."""
        if len(self.low) <= parts:
            return np.arange(len(self.low))
        steps = np.searchsorted(self.running, np.arange(1, parts) / parts - 1e-12)
        return np.unique([*steps, len(self.low) - 1])

    def _locate(self, table: CountTable) -> Codes:
        """Each line's bin, counted from the highest score down."""
        return len(self.low) - np.searchsorted(self.low[::-1], table.sums["score_low"], "right")

    def _histogram(self, table: CountTable, lines: Codes) -> _Histogram:
        bins, place = np.unique(self._bins(table)[lines], return_inverse=True)
        labels, mass = table.keys["label"].codes[lines], table.mass[lines]
        yes, no = (np.bincount(place, mass * (labels == label)).astype(float) for label in (1, 0))
        rows = np.bincount(place, table.sums["rows"][lines] * (labels >= 0)).astype(float)
        return _Histogram(bins, yes, no, rows, np.bincount(place, mass).astype(float))

    def _members(self, attribute: AttributeCounts, table: CountTable) -> dict[str, Codes]:
        [role] = self.rules.roles_of(attribute.parts)
        members = table.keys[role].members()
        return {name: lines for name, lines in members.items() if name in attribute.compared}

    def _histograms(self, attribute: AttributeCounts) -> dict[str, _Histogram]:
        table = self.counter.table((*self.rules.roles_of(attribute.parts), BIN))
        members = self._members(attribute, table)
        return {name: self._histogram(table, lines) for name, lines in members.items()}

    def _spacing(self, histogram: _Histogram) -> Spacing:
        spacing = Spacing(histogram.bins, histogram.rows, self.least)
        spacing.publish(self._at_threshold())
        return spacing

    def _spacings(
        self, attribute: AttributeCounts, histograms: dict[str, _Histogram]
    ) -> dict[str, Spacing]:
        """For the groups whose error rates are given at other cutoffs."""
        return {
            name: self._spacing(histogram)
            for name, histogram in histograms.items()
            if any(self._is_large(attribute, name, rate) for rate in EQUALIZED_ODDS.measures)
        }

    def _is_large(self, attribute: AttributeCounts, name: str, rate: Measure) -> bool:
        found = rate.estimate(attribute.groups[name])
        return bool(found and found.size >= self.rules.min_denominator)

    def _band_edges(self, spacings: list[Spacing]) -> Codes:
        """Tenths of the rows. The audited cutoff replaces a neighbour that lies too close to it."""
        edges = self._cuts(_CALIBRATION_BINS)[:-1]
        for audited in self._at_threshold():
            after = int(np.searchsorted(edges, audited))
            for place in range(max(0, after - 1), min(after + 1, len(edges))):
                if not all(spacing.allows(edges[[place]])[0] for spacing in spacings):
                    edges[place] = audited
        return np.unique(edges[edges < len(self.low) - 1])

    def _at_threshold(self) -> list[int]:
        reaching = 0 if self.threshold is None else int((self.low >= self.threshold).sum())
        return [reaching - 1] if reaching else []

    def _group(
        self,
        attribute: AttributeCounts,
        name: str,
        histogram: _Histogram,
        bands: Sequence[CalibrationBin],
        spacing: Spacing | None,
    ) -> GroupScores:
        confusion = attribute.groups[name]
        blank = GroupScores(
            attribute=attribute.name,
            group=name,
            positives=TRUE_POSITIVE_RATE.counts(confusion)[1],
            negatives=FALSE_POSITIVE_RATE.counts(confusion)[1],
        )
        yes, no = TRUE_POSITIVE_RATE.estimate(confusion), FALSE_POSITIVE_RATE.estimate(confusion)
        if not yes:
            return replace(blank, note=yes.reason)
        if not no:
            return replace(blank, note=no.reason)
        area, interval = auc_with_interval(
            histogram.positives, histogram.negatives, (yes.size, no.size), self.rules.alpha
        )
        fpr, precision = self._matched(histogram, yes, no)
        auc = Measured(area, *interval, confusion.labelled)
        result = replace(blank, auc=auc, matched_fpr=fpr, matched_precision=precision)
        if spacing is None or min(yes.size, no.size) < self.rules.min_denominator:
            return replace(result, note="too few cases for curves")
        cuts = each_allowed(self._cuts(_CURVE_POINTS), [spacing])
        x, y = (
            (histogram.reached(side, cuts) / side.sum()).round(4).tolist()
            for side in (histogram.negatives, histogram.positives)
        )
        roc = ((0.0, 0.0), *zip(x, y, strict=True))
        return replace(result, roc=roc, calibration=tuple(bands))

    def _matched(
        self, histogram: _Histogram, yes: Average, no: Average
    ) -> tuple[Measured, Measured]:
        """FPR and precision where the group's recall is the matched one, splitting ties evenly."""
        caught = np.concatenate([[0.0], histogram.positives.cumsum()])
        wrong = np.concatenate([[0.0], histogram.negatives.cumsum()])

        def at(recall: float) -> float:
            hits = max(recall, 1e-9) * caught[-1] * (1 - 1e-12)
            step = int(np.searchsorted(caught, hits))
            return float(
                np.interp(hits, caught[step - 1 : step + 1], wrong[step - 1 : step + 1]) / wrong[-1]
            )

        fpr = at(self.recall)
        low, high = self.intervals.rate(replace(no, value=fpr))
        # The cutoff that reaches this recall is itself estimated, which adds to the doubt.
        least, most = map(at, self.intervals.rate(replace(yes, value=self.recall)))
        low, high = (
            max(0.0, fpr - hypot(fpr - low, fpr - least)),
            min(1.0, fpr + hypot(high - fpr, most - fpr)),
        )
        mix = float(ndtri(self.rules.alpha / 2)) * sqrt(1 / yes.size + 1 / no.size)

        def precision(rate: float) -> float:
            """At this FPR, and as much further off as the mix of labels may be."""
            if rate and fpr and rate != fpr:
                rate = fpr * exp(copysign(hypot(log(rate / fpr), mix), rate - fpr))
            return float(1 / (1 + rate * wrong[-1] / (self.recall * caught[-1])))

        selected = round(self.recall * yes.total + fpr * no.total)
        return Measured(fpr, low, high, no.total), Measured(
            precision(fpr), precision(high), precision(low), selected
        )

    def _calibrations(
        self, attribute: AttributeCounts, banded: Tables, edges: Codes, spacings: dict[str, Spacing]
    ) -> dict[str, list[CalibrationBin]]:
        """For the groups that get curves. Their bands' edges are published with them."""
        [role] = self.rules.roles_of(attribute.parts)
        table = banded((role, BIN))
        margin, found = table.margin([role, "band"]), {}
        for name, lines in self._members(attribute, table).items():
            if all(self._is_large(attribute, name, rate) for rate in EQUALIZED_ODDS.measures):
                bands = [margin[crossed_name([name, band])] for band in table.keys["band"].names]
                shown = self._shown_bands(bands)
                # Bands rise with the score, and edges fall.
                beside = (edges[::-1][max(0, code - 1) : code + 1] for code in shown)
                spacings[name].publish(edge for both in beside for edge in both)
                found[name] = [self._band(table, lines, code, bands[code]) for code in shown]
        return found

    def _shown_bands(self, bands: Sequence[Confusion]) -> list[int]:
        sizes, dropped, hidden = np.array([band.labelled for band in bands]), 0, set()
        # The group's totals give the sum of the hidden bands, so that must not be small.
        for code in np.argsort(sizes, kind="stable").tolist():
            if sizes[code] < max(_FEWEST_IN_BAND, self.least) or 0 < dropped < self.least:
                hidden.add(code)
                dropped += sizes[code]
        return [c for c, band in enumerate(bands) if c not in hidden and BASE_RATE.estimate(band)]

    def _band(self, table: CountTable, lines: Codes, code: int, band: Confusion) -> CalibrationBin:
        is_labelled = table.keys["label"].codes[lines] >= 0
        inside = lines[is_labelled & (table.keys["band"].codes[lines] == code)]
        bins = self._bins(table)[inside]
        middle = (self.low[bins] + self.high[bins]) / 2
        mean = float(f"{np.average(middle, weights=table.mass[inside]):.10g}")
        p = BASE_RATE.estimate(band)
        assert p, "only bands with a base rate are shown"
        return CalibrationBin(mean, Measured(p.value, *self.intervals.rate(p), p.total))

    def _curves(
        self,
        attribute: AttributeCounts,
        histograms: dict[str, _Histogram],
        rate: Measure,
        cuts: Codes,
    ) -> Curves:
        """The rate at each cut, in the groups that reach `min_denominator`."""
        curves, sizes = [], []
        for name, histogram in histograms.items():
            p, weights = rate.estimate(attribute.groups[name]), getattr(histogram, _AMONG[rate])
            if p and p.size >= self.rules.min_denominator:
                curves.append((histogram.reached(weights, cuts) / weights.sum()).clip(0, 1))
                sizes.append(p.size)
        return np.reshape(curves, (len(sizes), len(cuts))), np.array(sizes)

    def _cutoffs(
        self, attribute: AttributeCounts, histograms: dict[str, _Histogram], spacings: list[Spacing]
    ) -> Iterator[Cutoff]:
        audited, selected = self._at_threshold(), SELECTION_RATE.estimate(self.counts.overall)
        others: list[int] = []
        for choices in nearby(self.running, selected.value if selected else 0.5):
            # A cutoff in the same place as the audited one would only repeat it.
            repeats = np.abs(self.running[choices, None] - self.running[audited]) <= 1e-3
            is_repeat = repeats.any(axis=1)
            if not is_repeat[:1].any():
                others += first_allowed(choices[~is_repeat], spacings)
        cuts = np.unique([*others, *audited]).astype(np.int64)
        selection, *errors = (self._curves(attribute, histograms, rate, cuts) for rate in _AMONG)
        figures = {**impact_ratios(selection, self.rules), **error_gaps(errors, self.rules)}
        if TRUE_POSITIVE_RATE.estimate(self.counts.overall):
            positives = self.everyone.positives
            figures["recall"] = self.everyone.reached(positives, cuts) / positives.sum()
        for place, cut in reversed([*enumerate(cuts.tolist())]):
            yield Cutoff(
                attribute=attribute.name,
                threshold=self.threshold
                if cut in audited and self.threshold is not None
                else self._round_cutoff(cut),
                is_audited=cut in audited,
                selection_rate=float(self.running[cut]),
                **{name: float(values[place]) for name, values in figures.items()},
            )

    def _round_cutoff(self, cut: int) -> float:
        """The shortest number that selects the same rows."""
        return roundest(float(self.high[cut + 1]), float(self.low[cut]))

    def _sweep(
        self, attribute: AttributeCounts, histograms: dict[str, _Histogram], spacings: list[Spacing]
    ) -> Iterator[SweepPoint]:
        allowed, everyone = each_allowed(self._cuts(_CURVE_POINTS), spacings), self.everyone
        cuts = np.unique([*allowed, *self._at_threshold()])
        errors = (self._curves(attribute, histograms, r, cuts)[0] for r in EQUALIZED_ODDS.measures)
        spreads = [np.ptp(c, axis=0).tolist() if len(c) > 1 else [None] * len(cuts) for c in errors]
        yes, no = everyone.positives, everyone.negatives
        right = everyone.reached(yes, cuts) + no.sum() - everyone.reached(no, cuts)
        labelled = yes.sum() + no.sum()
        for place in reversed(range(len(cuts))):
            yield SweepPoint(
                attribute=attribute.name,
                threshold=float(self.low[cuts[place]]),
                selection_rate=float(self.running[cuts[place]]),
                accuracy=float(right[place] / labelled) if labelled else None,
                tpr_gap=spreads[0][place],
                fpr_gap=spreads[1][place],
            )

    def _above_median(self) -> tuple[float | None, dict[str, dict[str, int]]]:
        running = self.rows.cumsum()
        middle = np.searchsorted(running, [(running[-1] + 1) // 2, running[-1] // 2 + 1])
        if (self.low < self.high)[middle].any() or (
            self.rules.person and not self.rules.exact_median
        ):
            return None, {}
        median, above = float(self.low[middle].mean()), {}
        recorded = [
            a for a in self.counts.attributes if self.rules.exact_median and not a.information
        ]
        needs = [(*self.rules.roles_of(attribute.parts), BIN) for attribute in recorded]
        for attribute, table in zip(recorded, self.counter.tables(needs), strict=True):
            by = self.rules.roles_of(attribute.parts)
            found = table.banded([nextafter(median, inf)]).margin([*by, "band"]).values()
            heads = [confusion.heads for confusion in found][1::2]
            above[attribute.name] = dict(zip(table.key(by).names, heads, strict=False))
        return median, above
