"""When a share of all rows left its usual level, and whether the seasons explain that."""

from dataclasses import dataclass

import numpy as np

from faircode.inference.sequential import Shares
from faircode.monitoring.history import History
from faircode.monitoring.shifts import odds_differ, odds_ratio

# Each of these is so many times the odds.
_LEAP = 2.5
_ABRUPT = 2  # from one period to the next; seasons come more slowly
_SLIDE = 6  # so far from the usual that it counts however slowly it came
_ALIKE = 1.5

_YEAR = 365  # days
_SEASON_MOVES = 16  # days; holidays do not keep their dates
_STRICT = 0.001  # an alpha


@dataclass(frozen=True)
class Leap:
    """A share as it is now, and as it usually was."""

    value: float
    usual: float


def level_start(shares: Shares, risk: float) -> int:
    """The period from which the share has been about as it is now."""
    periods = np.flatnonzero(shares.size > 0)
    counts = np.stack([shares.value * shares.size, shares.size])
    start = 0
    while len(periods) > 1:
        # For each way to cut these periods in two: the events and the cases on either side.
        running = counts[:, periods].cumsum(axis=1)
        before, after = running[:, :-1], running[:, -1:] - running[:, :-1]
        is_clear = odds_differ(before, after, _LEAP, risk)
        if not is_clear.any():
            break
        # The clearest change is taken, and then what follows it is searched again.
        change = abs(before[0] / before[1] - after[0] / after[1]) * np.sqrt(before[1] * after[1])
        periods = periods[np.argmax(change * is_clear) + 1 :]
        start = int(periods[0])
    return start


def unexplained_leap(history: History, shares: Shares, start: int) -> Leap | None:
    """The level since `start`, if it is far from the usual, and neither old nor seasonal."""
    earlier = shares.value[:start][shares.size[:start] > 0]
    if not len(earlier):
        return None
    now = float(np.average(shares.value[start:], weights=shares.size[start:]))
    leap = Leap(now, usual=float(np.median(earlier)))
    is_abrupt = odds_ratio(shares.value[start], earlier[-1]) >= _ABRUPT
    if odds_ratio(leap.value, leap.usual) < (_LEAP if is_abrupt else _SLIDE):
        return None
    if is_old(history, start) or _was_so_a_year_ago(history, shares, start, leap):
        return None
    return leap


def is_old(history: History, start: int) -> bool:
    """A change becomes the usual after a year, unless labels are still to come and judge it."""
    age = history.days[history.current] - history.days[start]
    return bool(age > _YEAR) and not history.periods[start].pending


def _was_so_a_year_ago(history: History, shares: Shares, start: int, leap: Leap) -> bool:
    """Whether the same season of last year stood out too, and to about the same level."""
    last = np.flatnonzero(shares.size > 0)[-1]
    ages = history.days[last] - history.days[:start]
    then = np.flatnonzero((abs(ages - _YEAR) <= _SEASON_MOVES) & (shares.size[:start] > 0))
    values, sizes = shares.value[then], shares.size[then]
    everyone = shares.size[:start].sum()
    usual = leap.usual * everyone, everyone
    stood_out = odds_differ((values * sizes, sizes), usual, 1, _STRICT)
    return bool((stood_out & (odds_ratio(values, leap.value) <= _ALIKE)).any())
