"""What other cutoffs would do, each shared by all groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from faircode.analyses.scores.bins import CURVE_POINTS, ERROR_RATES, ScoreBins, ScoredGroup
from faircode.analyses.stored import Cutoff, SweepPoint
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS
from faircode.inference.intervals import Limits, difference, ratio_lows, share_limits
from faircode.measures.base import Measure
from faircode.measures.rates import SELECTION_RATE, TRUE_POSITIVE_RATE
from faircode.privacy.spacing import Spacing, each_allowed, first_allowed
from faircode.spec import Rules
from faircode.values import Codes, Floats

_STEPS = np.array([-2, -1.2, -0.5, 0, 0.5, 1.2, 2])  # from the audited selection rate, in log odds
_MOST_CHOICES = 1_000
_SAME_SHARE = 1e-3  # two cutoffs whose selection rates are this close repeat each other


class _Curves(NamedTuple):
    """`values` has a row for each group and a column for each cutoff. `sizes` are effective."""

    values: Floats
    sizes: Floats


@dataclass(frozen=True)
class OtherCutoffs:
    """For one attribute. Only cutoffs that all the `spacings` allow are shown."""

    bins: ScoreBins
    attribute: str
    groups: Sequence[ScoredGroup]
    spacings: Sequence[Spacing]

    def near_the_audited(self, overall: GroupCounts) -> Iterator[Cutoff]:
        """The audited cutoff and a few on either side of it, from the lowest up."""
        bins, spec = self.bins, self.bins.spec
        cuts = self._nearby_cuts(overall)
        figures = _impact_ratios(self._curves(SELECTION_RATE, cuts), spec)
        figures |= _error_gaps([self._curves(rate, cuts) for rate in ERROR_RATES], spec)
        if TRUE_POSITIVE_RATE.estimate(overall):
            positives = bins.everyone.positives
            figures["recall"] = bins.everyone.reached(positives, cuts) / positives.sum()
        for place in reversed(range(len(cuts))):
            cut = int(cuts[place])
            is_audited = cut in bins.audited_cuts
            if is_audited and spec.threshold is not None:
                threshold = spec.threshold
            else:
                threshold = bins.roundest_cutoff(cut)
            yield Cutoff(
                attribute=self.attribute,
                threshold=threshold,
                is_audited=is_audited,
                selection_rate=float(bins.selected[cut]),
                **{name: float(values[place]) for name, values in figures.items()},
            )

    def _nearby_cuts(self, overall: GroupCounts) -> Codes:
        selected, audited = self.bins.selected, self.bins.audited_cuts
        estimate = SELECTION_RATE.estimate(overall)
        centre = np.clip(estimate.value if estimate else 0.5, 0.005, 0.995)
        usable = np.flatnonzero((selected > 0) & (selected < 1 - 1e-12))
        cuts = list(audited)
        for wanted in expit(logit(centre) + _STEPS):
            closest_first = np.argsort(np.abs(selected[usable] - wanted), kind="stable")
            choices = usable[closest_first[:_MOST_CHOICES]]
            distances = np.abs(selected[choices, None] - selected[audited])
            repeats_audited = (distances <= _SAME_SHARE).any(axis=1)
            if len(choices) and not repeats_audited[0]:
                cuts += first_allowed(choices[~repeats_audited], self.spacings)
        return np.unique(cuts).astype(np.int64)

    def sweep(self) -> Iterator[SweepPoint]:
        """Cutoffs over the whole range of the scores, from the lowest up."""
        bins, everyone = self.bins, self.bins.everyone
        allowed = each_allowed(bins.even_cuts(CURVE_POINTS), self.spacings)
        cuts = np.unique([*allowed, *bins.audited_cuts])
        tpr_gaps, fpr_gaps = (self._widest_gaps(rate, cuts) for rate in ERROR_RATES)
        positives, negatives = everyone.positives, everyone.negatives
        right = (
            everyone.reached(positives, cuts) + negatives.sum() - everyone.reached(negatives, cuts)
        )
        labelled = positives.sum() + negatives.sum()
        for place in reversed(range(len(cuts))):
            yield SweepPoint(
                attribute=self.attribute,
                threshold=float(bins.low[cuts[place]]),
                selection_rate=float(bins.selected[cuts[place]]),
                accuracy=float(right[place] / labelled) if labelled else None,
                tpr_gap=tpr_gaps[place],
                fpr_gap=fpr_gaps[place],
            )

    def _widest_gaps(self, rate: Measure, cuts: Codes) -> Sequence[float | None]:
        values = self._curves(rate, cuts).values
        if len(values) < 2:
            return [None for _ in cuts]
        return [float(gap) for gap in np.ptp(values, axis=0)]

    def _curves(self, rate: Measure, cuts: Codes) -> _Curves:
        """The rate at each cut, in the groups that reach `min_denominator`."""
        curves, sizes = [], []
        for group in self.groups:
            estimate = rate.estimate(group.counts)
            if estimate and estimate.size >= self.bins.spec.min_denominator:
                cases = group.histogram.cases_of(rate)
                curves.append((group.histogram.reached(cases, cuts) / cases.sum()).clip(0, 1))
                sizes.append(estimate.size)
        return _Curves(np.reshape(curves, (len(sizes), len(cuts))), np.array(sizes))


def _ends(curves: _Curves, alpha: float) -> tuple[Limits, Limits]:
    """At each cutoff, the lowest group and the highest, with the limits that any group reaches."""
    values, sizes = curves
    every = share_limits(values, sizes[:, None], alpha / comb(len(sizes), 2))
    columns = np.arange(values.shape[1])

    def side(picked: Codes, low: Floats, high: Floats) -> Limits:
        return Limits(values[picked, columns], low, high, sizes[picked])

    rounded = values.round(DIGITS)  # so that a tie does not turn on the order of the sums
    lowest, highest = rounded.argmin(axis=0), rounded.argmax(axis=0)
    return (
        side(lowest, every.low.min(axis=0), every.high[lowest, columns]),
        side(highest, every.low[highest, columns], every.high.max(axis=0)),
    )


def _impact_ratios(selection: _Curves, rules: Rules) -> dict[str, Floats]:
    """By the fields of `Cutoff`."""
    if len(selection.sizes) < 2:
        return {}
    favoured = 1 - selection.values if rules.favourable == "negative" else selection.values
    least, most = _ends(_Curves(favoured, selection.sizes), rules.alpha)
    low, inverse = ratio_lows(least, most)
    ratio = np.divide(least.value, most.value, out=np.ones_like(low), where=most.value > 0)
    return {
        "impact_ratio": ratio,
        "impact_ratio_low": low,
        "impact_ratio_high": 1 / inverse.clip(1),
    }


def _error_gaps(errors: Sequence[_Curves], rules: Rules) -> dict[str, Floats]:
    """The larger of the two errors' gaps, by the fields of `Cutoff`."""
    if any(len(curves.sizes) < 2 for curves in errors):
        return {}
    parts = []
    for curves in errors:
        least, most = _ends(curves, rules.alpha / len(errors))
        parts.append((most.value - least.value, *difference(most, least)))
    gap, low, high = np.max(parts, axis=0).clip(0, 1)
    return {"error_gap": gap, "error_gap_low": low, "error_gap_high": high}
