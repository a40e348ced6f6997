"""How well the scores rank one group: AUC, the ROC curve, and errors at a recall that all share."""

from collections.abc import Sequence
from dataclasses import replace
from math import copysign, exp, hypot, log, sqrt

import numpy as np
from scipy.special import ndtri

from faircode.analyses.scores.bins import CURVE_POINTS, Histogram, ScoreBins, ScoredGroup
from faircode.analyses.stored import CalibrationBin, GroupScores, Measured
from faircode.inference.auc import auc_with_interval
from faircode.inference.averages import Average
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.privacy.spacing import each_allowed


def group_scores(
    bins: ScoreBins,
    subject: tuple[str, str],
    group: ScoredGroup,
    recall: float,
    calibration: Sequence[CalibrationBin],
) -> GroupScores:
    """`subject` names the attribute and the group."""
    counts, histogram, spec = group.counts, group.histogram, bins.spec
    scores = GroupScores(
        attribute=subject[0],
        group=subject[1],
        positives=TRUE_POSITIVE_RATE.cases(counts),
        negatives=FALSE_POSITIVE_RATE.cases(counts),
    )
    tpr = TRUE_POSITIVE_RATE.estimate(counts)
    if not tpr:
        return replace(scores, note=tpr.reason)
    fpr = FALSE_POSITIVE_RATE.estimate(counts)
    if not fpr:
        return replace(scores, note=fpr.reason)

    area, interval = auc_with_interval(
        histogram.positives, histogram.negatives, (tpr.size, fpr.size), spec.alpha
    )
    matched_fpr, matched_precision = _at_recall(histogram, recall, tpr, fpr, spec.alpha)
    scores = replace(
        scores,
        auc=Measured(area, *interval, counts.labelled),
        matched_fpr=matched_fpr,
        matched_precision=matched_precision,
    )
    if group.spacing is None or min(tpr.size, fpr.size) < spec.min_denominator:
        return replace(scores, note="too few cases for curves")

    cuts = each_allowed(bins.even_cuts(CURVE_POINTS), [group.spacing])
    across = histogram.reached(histogram.negatives, cuts) / histogram.negatives.sum()
    up = histogram.reached(histogram.positives, cuts) / histogram.positives.sum()
    points = zip(across.round(4).tolist(), up.round(4).tolist(), strict=True)
    return replace(scores, roc=((0.0, 0.0), *points), calibration=tuple(calibration))


def _at_recall(
    histogram: Histogram, recall: float, tpr: Average, fpr: Average, alpha: float
) -> tuple[Measured, Measured]:
    """The false positive rate and the precision at this recall, splitting ties evenly.

    `tpr` and `fpr` are those of the audited decisions, and give the numbers of cases.
    """
    caught = np.concatenate([[0.0], histogram.positives.cumsum()])
    wrong = np.concatenate([[0.0], histogram.negatives.cumsum()])

    def fpr_at(share: float) -> float:
        hits = max(share, 1e-9) * caught[-1] * (1 - 1e-12)
        step = int(np.searchsorted(caught, hits))
        around = slice(step - 1, step + 1)
        return float(np.interp(hits, caught[around], wrong[around]) / wrong[-1])

    intervals = ScoreIntervals(alpha)
    value = fpr_at(recall)
    low, high = intervals.rate(replace(fpr, value=value))
    # The cutoff that reaches this recall is itself estimated, which adds to the doubt.
    least, most = map(fpr_at, intervals.rate(replace(tpr, value=recall)))
    low = max(0.0, value - hypot(value - low, value - least))
    high = min(1.0, value + hypot(high - value, most - value))
    doubt_of_mix = float(ndtri(alpha / 2)) * sqrt(1 / tpr.size + 1 / fpr.size)

    def precision_at(rate: float) -> float:
        """At this false positive rate, and as much further off as the mix of labels may be."""
        if rate and value and rate != value:
            rate = value * exp(copysign(hypot(log(rate / value), doubt_of_mix), rate - value))
        return float(1 / (1 + rate * wrong[-1] / (recall * caught[-1])))

    selected = round(recall * tpr.total + value * fpr.total)
    precision = Measured(precision_at(value), precision_at(high), precision_at(low), selected)
    return Measured(value, low, high, fpr.total), precision
