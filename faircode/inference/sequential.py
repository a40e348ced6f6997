"""Evidence that holds however often one looks.

Each period is a bet against a claim about two rates (Waudby-Smith and Ramdas, 2024). Where the
claim is true no stake is expected to grow, so the chance that one ever grows n-fold is under 1/n.
"""

from dataclasses import dataclass, replace
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faircode.values import Floats

_BETS = np.array([0.15, 0.35, 0.8, 1.6, 2.5, 4])  # each suits an excess of so many SEs
_HALF_STAKED = 50  # half of all that can ever be staked is staked within so many periods
_REMEMBERED = 6  # periods, from which the next one's rates are foreseen


class Shares(NamedTuple):
    """By period and then by gap. A period that tells nothing has size 0."""

    value: Floats
    size: Floats


def log_returns(x: Shares, y: Shares, scales: tuple[Any, Any], limit: Any) -> Floats:
    """By period, gap and bet, against the claim that scaled x less scaled y is within the limit.

    The scales and the limit are numbers, or arrays with one for each gap.
    """
    is_open = (x.size > 0) & (y.size > 0)
    sides = [
        (np.where(is_open, s.value, 0), np.where(is_open, s.size, 1), _foreseen(s), scale)
        for s, scale in ((x, scales[0]), (y, -scales[1]))
    ]
    error = np.sqrt(sum(scale**2 * usual * (1 - usual) / size for _, size, usual, scale in sides))
    most = 0.8 * np.minimum(*(size / abs(scale) for _, size, _, scale in sides))
    bets = np.minimum(_BETS[:, None, None] / error, most) * is_open
    returns = -bets * limit
    for value, size, usual, scale in sides:
        each = bets * scale / size
        rows = value * np.log1p(each * (1 - usual)) + (1 - value) * np.log1p(-each * usual)
        returns += size * rows + bets * scale * usual
    return np.asarray(np.moveaxis(returns, 0, -1))


def _foreseen(shares: Shares) -> Floats:
    """From earlier periods alone. A poor guess costs power, and never validity."""

    def before(values: Floats) -> Floats:
        running = np.pad(values, ((_REMEMBERED + 1, 0), (0, 0))).cumsum(axis=0)
        return np.asarray(running[_REMEMBERED:-1] - running[: -_REMEMBERED - 1])

    events = np.where(shares.size > 0, shares.value, 0) * shares.size
    return (before(events) + 1) / (before(shares.size) + 2)


@dataclass(frozen=True)
class Episode:
    """Positions of periods: the likeliest start of the excess, and its alarm's start and end."""

    gap: int
    since: int
    raised: int
    ended: int | None = None


def episodes(beyond: Floats, within: Floats, risk: float, alpha: float) -> list[Episode]:
    """Every period adds a new stake, so a late change is seen as soon as an early one.

    A gap that stays within its limit ever raises an alarm with a chance of at most `risk`.
    """
    periods, gaps, bets = beyond.shape
    stakes, best = np.full((2, gaps, bets), -np.inf)
    against = np.full(within.shape[1:], -np.inf)
    starts, raised = np.zeros((gaps, bets), int), np.full(gaps, -1)
    found: dict[tuple[int, int], Episode] = {}
    for now in range(periods):
        is_new = (best <= 0) & (beyond[now] != 0)
        starts[is_new], best = now, np.where(is_new, 0, best) + beyond[now]
        stakes = np.logaddexp(stakes, log_stake(now)) + beyond[now]
        if (standing := raised >= 0).any():
            against = np.logaddexp(against, log_stake(now - raised)[:, None]) + within[now]
            for gap in np.flatnonzero(standing & _reaches(against, alpha)).tolist():
                found[gap, raised[gap]] = replace(found[gap, raised[gap]], ended=now)
                raised[gap], stakes[gap], best[gap] = -1, -np.inf, -np.inf
        for gap in np.flatnonzero((raised < 0) & _reaches(stakes, risk)).tolist():
            found[gap, now] = Episode(gap, int(starts[gap, best[gap].argmax()]), now)
            raised[gap], against[gap] = now, -np.inf
    return list(found.values())


def log_stake(period: Any) -> Any:
    """The logarithm of a period's share of the risk. The shares of all periods add up to 1."""
    return np.log(_HALF_STAKED / ((period + _HALF_STAKED) * (period + _HALF_STAKED + 1)))


def _reaches(stakes: Floats, risk: float) -> NDArray[np.bool_]:
    return np.asarray(np.logaddexp.reduce(stakes, axis=-1) >= log(stakes.shape[-1] / risk))
