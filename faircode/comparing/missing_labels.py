"""Where labels are missing so unevenly that a cleared gap in errors may not hold for everyone."""

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.inference.averages import DIGITS
from faircode.measures.base import Measure, Side
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED

_ROUNDING = 10.0**-DIGITS


def could_hide_a_gap(pairs: GroupPairs, metric: Metric, side: Side | None = None) -> Mask:
    """The cleared pairs that their missing labels leave in doubt."""
    if not _lacks_labels(pairs, metric):
        return pairs.no_pairs()
    return are_missing_unevenly(pairs, metric, pairs.cleared(metric, side), side)


def _lacks_labels(pairs: GroupPairs, metric: Metric) -> bool:
    return metric.needs_labels and any(group.unlabelled for group in pairs.groups.values())


def are_missing_unevenly(
    pairs: GroupPairs, metric: Metric, among: Mask, side: Side | None = None
) -> Mask:
    """Those of the chosen pairs whose missing labels could hide a gap.

    Their two groups lack labels to clearly different degrees, and some choice of the missing
    labels would take their gap beyond its tolerance; with `side`, at that end of the band.
    """
    if not _lacks_labels(pairs, metric):
        return pairs.no_pairs()

    at_risk = pairs.no_pairs()
    limit = metric.band(pairs.rules)[1]
    for measure in metric.measures:
        at_risk |= may_be_beyond(pairs, metric, measure, limit, side)
    at_risk &= among

    is_uneven = pairs.no_pairs()
    for share in (LABELLED, *pairs.task.labelled_by_decision):
        is_uneven |= pairs.significant(share, at_risk & (pairs.sizes(share) > 0))
    return is_uneven


def may_be_beyond(
    pairs: GroupPairs, metric: Metric, measure: Measure, limit: float, side: Side | None = None
) -> Mask:
    """With one group's missing labels at one extreme, and the other's at the opposite one.

    With `side`, only a gap in which the group's measure is too far to that side counts.
    """
    at_lowest = measure.at_extreme(highest=False) if measure.needs_labels else measure
    at_highest = measure.at_extreme(highest=True) if measure.needs_labels else measure
    if at_lowest is None or at_highest is None:
        # A missing label could take it anywhere, so only the share that is missing can be judged.
        return pairs.sizes(LABELLED) > pairs.task.share_tolerance(pairs.rules) / 2

    lowest = pairs.array(at_lowest, "value")
    highest = pairs.array(at_highest, "value")
    is_beyond = pairs.no_pairs()
    ways = {"higher": (pairs.group, pairs.against), "lower": (pairs.against, pairs.group)}
    for way, (raised, lowered) in ways.items():
        if side not in (None, way):
            continue
        high, low = highest[raised], lowest[lowered]
        if metric.is_complement(pairs.rules):
            high, low = 1 - low, 1 - high
        if metric.is_ratio:
            is_beyond |= (high > limit * low + _ROUNDING) & (high - low > metric.negligible)
        else:
            is_beyond |= high - low > limit + _ROUNDING
    return is_beyond
