"""Where an intersection shows something that its attributes do not.

An intersection, such as race by sex, has *cells* for groups, and its attributes are its *parents*.
A gap by race shows again between many cells. It should be told once, for race.
"""

from collections.abc import Sequence

import numpy as np

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.inference.intervals import ScoreIntervals, difference
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.values import Floats


class OwnGaps:
    """The gaps of a table that no flagged gap of a parent accounts for.

    A single attribute has no parents, so all of its gaps are its own.
    """

    def __init__(self, cells: GroupPairs, parents: Sequence[GroupPairs]) -> None:
        self.cells = cells
        self.parents = parents
        self._known: dict[Measure, Mask] = {}

    def on(self, measure: Measure) -> Mask:
        """The pairs where no parent is flagged, or whose gap clearly exceeds the parents' sum."""
        if measure not in self._known:
            flagged_in_a_parent, expected_gap = self._in_parents(measure)
            own = ~flagged_in_a_parent
            if flagged_in_a_parent.any():
                own |= self._clearly_exceeds(measure, expected_gap)
            self._known[measure] = own
        return self._known[measure]

    def _in_parents(self, measure: Measure) -> tuple[Mask, Floats]:
        """For each pair of cells: whether a parent flags them, and the sum of the parents' gaps."""
        cells = self.cells
        flagged = cells.no_pairs()
        added_gaps = np.zeros(len(cells.group))
        for position, parent in enumerate(self.parents):
            places = parent.places(cells.attribute.members[name][position] for name in cells.names)
            ours, theirs = places[cells.group], places[cells.against]
            flagged |= parent.square(parent.flagged_on(measure))[ours, theirs]
            # A group that the parent does not compare has the last place, and adds no gap.
            values = np.append(parent.array(measure, "value"), np.nan)
            added_gaps += np.nan_to_num(values[ours] - values[theirs])
        return flagged, added_gaps

    def _clearly_exceeds(self, measure: Measure, expected_gap: Floats) -> Mask:
        """Whether the whole corrected interval lies half a tolerance past the expected gap."""
        cells = self.cells
        plain_difference = Metric(measure.name, measure.title, (measure,))
        intervals = ScoreIntervals(cells.judge.corrected_alpha)
        low, high = cells.from_limits(plain_difference, measure, intervals, difference)
        margin = cells.task.tolerated_difference(measure, cells.rules) / 2
        is_above = low > np.maximum(expected_gap, 0) + margin
        is_below = high < np.minimum(expected_gap, 0) - margin
        return np.asarray(is_above | is_below)
