"""Any figure of two models that decided on the same rows, with its standard error.

Rows with the same groups, label and two decisions are of one *kind*. A figure's *influence* says
how far a unit of weight of each kind moves it. Influences add up as their figures do, so the error
of any difference allows for the shared rows, for weights, and for people with several rows.
"""

from dataclasses import dataclass
from math import hypot, sqrt
from typing import Literal

import numpy as np

from faircode.count_table import CELL
from faircode.counting.coded import CodedRows
from faircode.counting.decided_rows import take_rows
from faircode.counts import UNKNOWN, GroupKey
from faircode.measures.rates import Rate
from faircode.values import BLANK, Codes, Floats

Version = Literal["old", "new"]


@dataclass(frozen=True)
class Figure:
    """`step` is the most by which one ordinary row's decision can move it."""

    value: float
    influence: Floats
    step: float

    def __add__(self, other: "Figure") -> "Figure":
        step = max(self.step, other.step)
        return Figure(self.value + other.value, self.influence + other.influence, step)

    def __mul__(self, factor: float) -> "Figure":
        return Figure(self.value * factor, self.influence * factor, self.step * abs(factor))

    def __sub__(self, other: "Figure") -> "Figure":
        return self + other * -1

    def over(self, other: "Figure") -> "Figure":
        ratio = self.value / other.value
        influence = (self.influence - ratio * other.influence) / other.value
        return Figure(ratio, influence, max(self.step, abs(ratio) * other.step) / abs(other.value))


class TwoVersions:
    """`old` and `new` are the two models' decisions on the `rows`."""

    def __init__(self, rows: CodedRows, old: Codes, new: Codes) -> None:
        from scipy import sparse  # slow to import

        if rows.weight is not None:
            # Withheld rows have no weight, and must not move even a figure's last digit.
            counted = np.flatnonzero(rows.weight)
            rows, old, new = take_rows(rows, counted), old[counted], new[counted]
        kind_of_row = (rows.labels + 1) * 4 + old * 2 + new
        for grouping in rows.groupings:
            # Numbered afresh each time, so that many attributes cannot overflow it.
            crossed = kind_of_row * (len(grouping.names) + 1) + grouping.codes + 1
            _, first_rows, kind_of_row = np.unique(crossed, return_index=True, return_inverse=True)
        weight = np.ones(len(old)) if rows.weight is None else rows.weight
        person = np.arange(len(old)) if rows.person is None else rows.person
        by_person = sparse.csr_array((weight, (person, kind_of_row)))
        self._products = by_person.T @ by_person
        self._weights = np.bincount(kind_of_row, weight)
        self._squared_weights = np.bincount(kind_of_row, weight**2)
        labels = rows.labels[first_rows]
        self._cells = {"old": CELL[labels, old[first_rows]], "new": CELL[labels, new[first_rows]]}
        self._groups = {
            grouping.attribute: (grouping.names, grouping.codes[first_rows])
            for grouping in rows.groupings
        }

    def rate(self, version: Version, rate: Rate, group: GroupKey | None = None) -> Figure | None:
        """In one group, or in everyone. None where it has no cases."""
        is_event, is_case = rate.indicators[:, self._cells[version]]
        if group:
            attribute, name = group
            names, codes = self._groups[attribute]
            is_member = codes == (BLANK if name == UNKNOWN else names.index(name))
            is_event, is_case = is_event * is_member, is_case * is_member
        cases = float(self._weights @ is_case)
        if not cases:
            return None
        value = float(self._weights @ is_event) / cases
        step = float(self._squared_weights @ is_case) / cases**2
        return Figure(value, (is_event - value * is_case) / cases, step)

    def error(self, figure: Figure) -> float:
        """Its standard error.

        One more row is taken to change each way (Bonett and Price, 2012), so that a few changes,
        or none, never read as certainty.
        """
        variance = float(figure.influence @ (self._products @ figure.influence))
        return hypot(sqrt(max(variance, 0)), sqrt(2) * figure.step)
