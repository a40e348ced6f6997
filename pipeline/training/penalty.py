"""A fairness penalty, as a weight for each training row.

Selecting a case gains its label less the `break_even` chance, at which the model is indifferent.
The penalty adds a *pull* to that gain, by the case's groups and label. An ordinary classifier then
learns whether the gain is above 0, with each row weighted by its size (Agarwal et al., 2018).
The groups shape only the weights, so the model does not need them to decide.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faircode.toolkit.basics import Codes, Floats
from faircode.toolkit.results import UNKNOWN
from faircode.toolkit.rows import CodedRows


@dataclass(frozen=True, eq=False)
class Penalty:
    """`pulls` is by attribute and group. Each has one pull for the label 0, and one for 1."""

    pulls: Mapping[tuple[str, str], Floats]
    break_even: float

    @property
    def strength(self) -> float:
        """The most by which two cases of one label can be pulled apart."""
        spread = np.zeros(2)
        for attribute in dict.fromkeys(attribute for attribute, _ in self.pulls):
            own = [pull for (name, _), pull in self.pulls.items() if name == attribute]
            spread += np.ptp([np.zeros(2), *own], axis=0)
        return float(spread.max())

    def __add__(self, other: Self) -> Self:
        pulls = dict(self.pulls)
        for group, pull in other.pulls.items():
            pulls[group] = pulls.get(group, 0) + pull
        return replace(self, pulls=pulls)

    def __mul__(self, factor: float) -> Self:
        return replace(self, pulls={group: pull * factor for group, pull in self.pulls.items()})

    def at_strength(self, strength: float) -> Self:
        return self * (strength / self.strength)

    def targets(self, rows: CodedRows) -> tuple[Codes, Floats]:
        """What to learn for these labelled rows, and their weights. Without pulls, those are 1."""
        gain = rows.labels - self.break_even
        for grouping in rows.groupings:
            # A blank has the code -1, which picks the last entry.
            groups = [(grouping.attribute, name) for name in (*grouping.names, UNKNOWN)]
            pulls = np.array([self.pulls.get(group, np.zeros(2)) for group in groups])
            gain = gain + pulls[grouping.codes, rows.labels]
        is_gain = gain > 0
        weights = np.abs(gain) / np.where(is_gain, 1 - self.break_even, self.break_even)
        return is_gain.astype(np.int64), weights
