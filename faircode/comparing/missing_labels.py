"""Where labels are missing so unevenly that a cleared gap in errors may not hold for everyone."""

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED


def could_hide_a_gap(pairs: GroupPairs, metric: Metric) -> Mask:
    """The cleared pairs that their missing labels leave in doubt.

    Their two groups lack labels to clearly different degrees, and some choice of the missing
    labels would take their gap beyond its tolerance.
    """
    lacks_labels = any(group.unlabelled for group in pairs.groups.values())
    if not (metric.needs_labels and lacks_labels):
        return pairs.no_pairs()

    at_risk = pairs.no_pairs()
    for measure in metric.measures:
        at_risk |= _may_be_beyond(pairs, metric, measure)
    at_risk &= pairs.cleared(metric)

    is_uneven = pairs.no_pairs()
    for share in (LABELLED, *pairs.task.labelled_by_decision):
        is_uneven |= pairs.significant(share, at_risk & (pairs.sizes(share) > 0))
    return is_uneven


def _may_be_beyond(pairs: GroupPairs, metric: Metric, measure: Measure) -> Mask:
    """With one group's missing labels at one extreme, and the other's at the opposite one."""
    at_lowest = measure.at_extreme(highest=False)
    at_highest = measure.at_extreme(highest=True)
    if at_lowest is None or at_highest is None:
        # A missing label could take it anywhere, so only the share that is missing can be judged.
        return pairs.sizes(LABELLED) > pairs.task.share_tolerance(pairs.rules) / 2

    lowest = pairs.array(at_lowest, "value")
    highest = pairs.array(at_highest, "value")
    limit = metric.band(pairs.rules)[1]
    is_beyond = pairs.no_pairs()
    for raised, lowered in ((pairs.group, pairs.against), (pairs.against, pairs.group)):
        high, low = highest[raised], lowest[lowered]
        if metric.is_ratio:
            is_beyond |= (high > limit * low) & (high - low > metric.negligible)
        else:
            is_beyond |= high - low > limit
    return is_beyond
