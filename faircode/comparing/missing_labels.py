"""Where labels are missing so unevenly that a cleared gap in errors may not hold for everyone."""

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED, LABELLED_IF_NOT_SELECTED, LABELLED_IF_SELECTED
from faircode.tasks import task_of


def could_hide_a_gap(pairs: GroupPairs, metric: Metric) -> Mask:
    """The cleared pairs whose groups lack labels to clearly different degrees, and whose gap
    some choice of the missing labels would take beyond its tolerance.
    """
    found = np.zeros(len(pairs.group), dtype=bool)
    if not metric.needs_labels or not any(own.unlabelled for own in pairs.groups.values()):
        return found
    for rate in metric.measures:
        found |= _may_be_beyond(pairs, metric, rate)
    found &= pairs.cleared(metric)
    shares = (LABELLED, LABELLED_IF_SELECTED, LABELLED_IF_NOT_SELECTED)
    is_uneven = [pairs.significant(share, found & (pairs.sizes(share) > 0)) for share in shares]
    return np.asarray(np.logical_or.reduce(is_uneven))


def _may_be_beyond(pairs: GroupPairs, metric: Metric, rate: Measure) -> Mask:
    least, most = rate.at_extreme(highest=False), rate.at_extreme(highest=True)
    if least is None or most is None:
        # A missing amount could be anything, so only the share that is missing can be judged.
        return pairs.sizes(LABELLED) > task_of(pairs.rules).share_tolerance(pairs.rules) / 2
    lowest, highest = pairs.array(least, "value"), pairs.array(most, "value")
    limit = metric.band(pairs.rules)[1]
    is_beyond = np.zeros(len(pairs.group), dtype=bool)
    for upper, lower in ((pairs.group, pairs.against), (pairs.against, pairs.group)):
        high, low = highest[upper], lowest[lower]
        if metric.is_ratio:
            is_beyond |= (high > limit * low) & (high - low > metric.negligible)
        else:
            is_beyond |= high - low > limit
    return is_beyond
