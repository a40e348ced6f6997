"""The area under the ROC curve, from the weight of positives and negatives at each score."""

from math import sqrt

from scipy.special import ndtri

from faircode.inference.intervals import Interval
from faircode.values import Floats


def auc_with_interval(
    positives: Floats, negatives: Floats, sizes: tuple[float, float], alpha: float
) -> tuple[float, Interval]:
    """Scores fall along the arrays; ties count half. `sizes` are the two effective sample sizes.

    The interval is Newcombe's (2006, method 5), which needs no variance estimate and so holds on
    few cases, widened where DeLong's variance is larger than the one it assumes.
    """
    positive_shares = positives / positives.sum()
    negative_shares = negatives / negatives.sum()
    # At each score: the share of negatives that it beats, and that of positives that beat it.
    beats = 1 - negative_shares.cumsum() + negative_shares / 2
    beaten_by = positive_shares.cumsum() - positive_shares / 2
    auc = round(float(positive_shares @ beats), 12) + 0.0  # adding 0 turns -0.0 into 0.0

    positive_size, negative_size = sizes
    delong_variance = (
        float(positive_shares @ (beats - auc) ** 2) / positive_size
        + float(negative_shares @ (beaten_by - auc) ** 2) / negative_size
    )
    assumed_variance = _newcombe_variance(auc, sizes)
    widening = max(1.0, delong_variance / assumed_variance) if assumed_variance else 1.0
    standard_errors = -float(ndtri(alpha / 2)) * sqrt(widening)

    def excess(area: float) -> float:
        """Below 0 for a true area that could have given the one that was seen."""
        return abs(area - auc) - standard_errors * sqrt(_newcombe_variance(area, sizes))

    def limit_towards(end: float) -> float:
        from scipy.optimize import brentq  # slow to import, and needed only with scores

        # An AUC of 0 or 1 is a root itself, so the search starts just beside it.
        start = auc + (end - auc) * 1e-12
        return float(brentq(excess, start, end, xtol=1e-14)) if excess(start) < 0 else auc

    return auc, (limit_towards(0.0), limit_towards(1.0))


def _newcombe_variance(area: float, sizes: tuple[float, float]) -> float:
    positives, negatives = sizes
    mean_size = (positives + negatives) / 2
    dependence = (1 - area) / (2 - area) + area / (1 + area)
    return area * (1 - area) * (1 + (mean_size - 1) * dependence) / (positives * negatives)
