"""Where an intersection shows something that its attributes do not."""

from collections.abc import Sequence

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.inference.intervals import ScoreIntervals, difference
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.tasks import task_of


def adds(cells: GroupPairs, parts: Sequence[GroupPairs], rate: Measure) -> Mask:
    """The pairs whose gap no flagged gap of an attribute accounts for.

    That is where none is flagged, or the gap clearly exceeds those of the attributes together.
    """
    explained, together = np.zeros(len(cells.group), dtype=bool), np.zeros(len(cells.group))
    for position, part in enumerate(parts):
        places = part.places(cells.attribute.members[name][position] for name in cells.names)
        a, b = places[cells.group], places[cells.against]
        explained |= part.square(part.flagged_on(rate))[a, b]
        values = np.append(part.array(rate, "value"), np.nan)
        together += np.nan_to_num(values[a] - values[b])
    if not explained.any():
        return ~explained
    corrected = ScoreIntervals(cells.rules.alpha / max(1, cells.judge.correction))
    low, high = difference(*cells.limits(Metric("", "", (rate,)), rate, corrected))
    margin = task_of(cells.rules).tolerated_difference(rate, cells.rules) / 2
    larger: Mask = (low > np.maximum(together, 0) + margin) | (
        high < np.minimum(together, 0) - margin
    )
    return ~explained | larger
