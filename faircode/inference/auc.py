"""The area under the ROC curve, from the weight of positives and negatives at each score."""

from math import sqrt

import numpy as np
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
    yes, no = positives / positives.sum(), negatives / negatives.sum()
    beats = 1 - no.cumsum() + no / 2
    beaten_by = yes.cumsum() - yes / 2
    auc = round(float(yes @ beats), 12) + 0.0
    m, n = sizes
    delong = float(yes @ (beats - auc) ** 2) / m + float(no @ (beaten_by - auc) ** 2) / n

    def assumed(area: float) -> float:
        pairs = (1 - area) / (2 - area) + area / (1 + area)
        return area * (1 - area) * (1 + ((m + n) / 2 - 1) * pairs) / (m * n)

    reach = -float(ndtri(alpha / 2)) * sqrt(max(1.0, delong / (assumed(auc) or np.inf)))

    def excess(area: float) -> float:
        return abs(area - auc) - reach * sqrt(assumed(area))

    def limit(end: float) -> float:
        from scipy.optimize import brentq  # slow to import, and needed only with scores

        # An AUC of 0 or 1 is a root itself, so the search starts just beside it.
        start = auc + (end - auc) * 1e-12
        return float(brentq(excess, start, end, xtol=1e-14)) if excess(start) < 0 else auc

    return auc, (limit(0.0), limit(1.0))
