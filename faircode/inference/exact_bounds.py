"""Bounds on the two-sided p-values of Fisher's exact test, for many tables at once.

They spare most of half a million pairs of groups the test itself. With the totals fixed, the
chances of tables rise to one peak and then fall ever faster. So those that are no likelier than
the observed one form two *tails*, and each tail lies between two geometric series.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from faircode.values import Codes, Floats

_ROUNDING = 0.01  # allowed for in a logarithm
_FEW_TABLES = 50  # Up to so many, the test itself is quicker than close bounds.


class Tables(NamedTuple):
    """Each position has one table: the events and trials of a group a, and of a group b."""

    events_a: Floats
    trials_a: Floats
    events_b: Floats
    trials_b: Floats

    def log_chance(self) -> Floats:
        ways = _log_choose(self.trials_a, self.events_a) + _log_choose(self.trials_b, self.events_b)
        return ways - self.log_ways_of_totals()

    def log_ways_of_totals(self) -> Floats:
        return _log_choose(self.trials_a + self.trials_b, self.events_a + self.events_b)

    def only(self, chosen: NDArray[np.bool_]) -> "Tables":
        return Tables(*(field[chosen] for field in self))

    def swapped(self) -> "Tables":
        return Tables(self.events_b, self.trials_b, self.events_a, self.trials_a)

    def moved(self, events: Floats) -> "Tables":
        """With so many events moved from b to a."""
        return self._replace(events_a=self.events_a + events, events_b=self.events_b - events)

    @property
    def room(self) -> Floats:
        """The most events that can be moved."""
        return np.minimum(self.events_b, self.trials_a - self.events_a)

    @property
    def excess(self) -> Floats:
        """The events in a, less those that equal rates would give it."""
        cross = self.events_a * self.trials_b - self.events_b * self.trials_a
        return cross / (self.trials_a + self.trials_b)

    @property
    def to_next(self) -> Floats:
        """The factor by which moving one event changes the chance."""
        others_a, others_b = self.trials_a - self.events_a, self.trials_b - self.events_b
        return self.events_b * others_a / ((self.events_a + 1) * (others_b + 1))


def tables_of_pairs(
    events: Floats, trials: Floats, first: Codes, second: Codes
) -> tuple[Tables, Floats]:
    """Of the groups `first[i]` and `second[i]`, with each table's `log_chance`."""
    tables = Tables(events[first], trials[first], events[second], trials[second])
    ways = _log_choose(trials, events)  # once for each group, and not for each of its pairs
    return tables, ways[first] + ways[second] - tables.log_ways_of_totals()


def log_bounds(tables: Tables, log_chance: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The least and the most that each log p-value can be. They are close where it is near alpha.

    `log_chance` is that of the tables.
    """
    # A p-value lies between its own table's chance, and that times the number of tables.
    least = log_chance - _ROUNDING
    most = log_chance + np.log(np.minimum(tables.trials_a, tables.trials_b) + 2) + _ROUNDING
    in_doubt = (least < log(alpha)) & (most >= log(alpha))
    in_doubt &= (tables.trials_a > 0) & (tables.trials_b > 0)
    if np.count_nonzero(in_doubt) > _FEW_TABLES:
        least[in_doubt], most[in_doubt] = _close_bounds(tables.only(in_doubt))
    return least, most


def _close_bounds(tables: Tables) -> tuple[Floats, Floats]:
    near = Tables(*np.where(tables.excess >= 0, tables, tables.swapped()))
    observed = near.log_chance()
    least, most = _tail(near)

    far, exists = _start_of_other_tail(near, observed + _ROUNDING)
    far_chance = far.log_chance()
    far_least, far_most = np.exp(far_chance - observed) * _tail(far)
    # Rounding may have let in a table that is slightly likelier than the observed one.
    is_sure = far_chance < observed - _ROUNDING
    least[exists & is_sure] += far_least[exists & is_sure]
    most[exists] += far_most[exists]
    return observed + np.log(least) - _ROUNDING, observed + np.log(most) + _ROUNDING


def _tail(start: Tables) -> Floats:
    """Two rows: the least and the most chance of a table and all beyond it, in units of its own."""
    first_factor = start.to_next
    # The series of the first factor is too large. That of a later one, up to there, is too small.
    steps = np.minimum(start.room, np.ceil(2 / (1 - first_factor)))
    last_factor = start.moved(np.maximum(steps - 1, 0)).to_next
    least = (1 - last_factor ** (steps + 1)) / (1 - last_factor)
    return np.array([least, 1 / (1 - first_factor)])


def _start_of_other_tail(near: Tables, log_chance: Floats) -> tuple[Tables, NDArray[np.bool_]]:
    """By bisection, the first table past the peak that is no likelier, and whether there is one."""
    back = near.swapped()
    low = np.minimum(np.maximum(1, np.ceil(near.excess)), back.room)
    high = back.room
    while (low < high).any():
        middle = (low + high) // 2
        is_in_tail = back.moved(middle).log_chance() <= log_chance
        low = np.where(is_in_tail, low, np.minimum(middle + 1, high))
        high = np.where(is_in_tail, middle, high)
    far = back.moved(high)
    return far, (high > 0) & (far.log_chance() <= log_chance)


def _log_choose(n: Floats, k: Floats) -> Floats:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


def _log_factorial(n: Floats) -> Floats:
    """Of whole numbers. Where they must repeat, each is worked out once."""
    largest = n.max(initial=0)
    if largest >= n.size:
        return np.asarray(gammaln(n + 1))
    return np.asarray(gammaln(np.arange(largest + 1) + 1)[n.astype(np.intp)])
