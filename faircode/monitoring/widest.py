"""Each period's widest gap between two groups of one attribute."""

import numpy as np
import pandas as pd

from faircode.measures.base import Measure
from faircode.monitoring.timeline import Timeline
from faircode.monitoring.trends import Trends
from faircode.values import Floats


def widest_by_period(timeline: Timeline) -> dict[str, Floats]:
    """For each metric that is a difference, by its name. A period without that gap has NaN.

    The rates are those of the labelled rows. Groups below `min_denominator` count only where their
    attribute has no two larger ones. A release audit also counts one that is flagged, but single
    periods are not tested.
    """
    found = {}
    for metric in timeline.metrics:
        if metric.is_ratio:
            continue
        # A metric of two rates needs both, but one attribute is enough.
        by_attribute = [
            np.max([_spread(trends, rate) for rate in metric.measures], axis=0)
            for trends in timeline.trends.values()
        ]
        found[metric.name] = np.fmax.reduce(by_attribute)
    return found


def _spread(trends: Trends, rate: Measure) -> Floats:
    """The highest group's rate less the lowest, in each period."""
    estimates = trends.estimates(rate).low
    rates = pd.DataFrame(estimates.value[:, : trends.known])
    large = rates.where(estimates.size[:, : trends.known] >= trends.rules.min_denominator)
    has_two_large = large.count(axis=1) >= 2
    compared = large.where(has_two_large, rates, axis=0)
    spread = compared.max(axis=1) - compared.min(axis=1)
    return spread.where(compared.count(axis=1) >= 2).to_numpy(dtype=float)
