"""Evidence that holds however often one looks.

Each period is a bet against a claim about two rates (Waudby-Smith and Ramdas, 2024). Where the
claim is true no stake is expected to grow, so the chance that one ever grows n-fold is under 1/n.
A *return* is the factor by which one period multiplies a stake. Several bets, from cautious to
bold, run side by side. All stakes and returns are kept as logarithms.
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
_BOLDEST = 0.8  # of the largest bet that could never lose more than its stake
_NO_ALARM = -1


class Shares(NamedTuple):
    """By period and then by gap. A period that tells nothing has size 0."""

    value: Floats
    size: Floats


@dataclass(frozen=True)
class _Side:
    """One of a claim's two rates, by period and gap. The second one's `scale` is negative."""

    value: Floats
    size: Floats
    foreseen: Floats
    scale: Any

    @property
    def variance(self) -> Any:
        return self.scale**2 * self.foreseen * (1 - self.foreseen) / self.size

    @property
    def largest_bet(self) -> Any:
        return self.size / abs(self.scale)

    def log_return(self, bets: Floats) -> Any:
        """The bet is spread over the period's rows, each of which is an event or is not."""
        on_each_row = bets * self.scale / self.size
        if_event = np.log1p(on_each_row * (1 - self.foreseen))
        if_not = np.log1p(-on_each_row * self.foreseen)
        of_a_row = self.value * if_event + (1 - self.value) * if_not
        return self.size * of_a_row + bets * self.scale * self.foreseen


def log_returns(ours: Shares, theirs: Shares, scales: tuple[Any, Any], limit: Any) -> Floats:
    """By period, gap and bet, against the claim that ours less theirs is within the limit.

    Each is first multiplied by its scale. The scales and the limit are numbers, or arrays with one
    for each gap.
    """
    has_both = (ours.size > 0) & (theirs.size > 0)

    def side(shares: Shares, scale: Any) -> _Side:
        value = np.where(has_both, shares.value, 0)
        size = np.where(has_both, shares.size, 1)
        return _Side(value, size, _foreseen(shares), scale)

    our_scale, their_scale = scales
    first = side(ours, our_scale)
    second = side(theirs, -their_scale)
    standard_error = np.sqrt(first.variance + second.variance)
    boldest = _BOLDEST * np.minimum(first.largest_bet, second.largest_bet)
    bets = np.minimum(_BETS[:, None, None] / standard_error, boldest) * has_both
    returns = -bets * limit + first.log_return(bets) + second.log_return(bets)
    return np.asarray(np.moveaxis(returns, 0, -1))


def _foreseen(shares: Shares) -> Floats:
    """From earlier periods alone. A poor guess costs power, and never validity."""
    events = np.where(shares.size > 0, shares.value, 0) * shares.size
    return (_sum_of_earlier(events) + 1) / (_sum_of_earlier(shares.size) + 2)


def _sum_of_earlier(values: Floats) -> Floats:
    """For each period, the sum over those that are remembered before it."""
    running = np.pad(values, ((_REMEMBERED + 1, 0), (0, 0))).cumsum(axis=0)
    return np.asarray(running[_REMEMBERED:-1] - running[: -_REMEMBERED - 1])


@dataclass(frozen=True)
class Episode:
    """Positions of periods: the likeliest start of the excess, and its alarm's start and end."""

    gap: int
    since: int
    raised: int
    ended: int | None = None


def episodes(beyond: Floats, within: Floats, risk: float, alpha: float) -> list[Episode]:
    """Every period adds a new stake, so a late change is seen as soon as an early one.

    `beyond` has the returns of betting that a gap is beyond its limit, and `within` those of
    betting that it is back within. A gap that stays within its limit ever raises an alarm with a
    chance of at most `risk`.
    """
    periods, gaps, bets = beyond.shape
    # By gap and bet: the stakes on raising an alarm, and those on ending the one that stands.
    on_raising = np.full((gaps, bets), -np.inf)
    on_ending = np.full(within.shape[1:], -np.inf)
    # The largest return of any run of periods up to now, and where that run starts.
    best_run = np.full((gaps, bets), -np.inf)
    run_start = np.zeros((gaps, bets), int)
    raised_at = np.full(gaps, _NO_ALARM)
    found: dict[tuple[int, int], Episode] = {}

    for now in range(periods):
        starts_anew = (best_run <= 0) & (beyond[now] != 0)
        run_start[starts_anew] = now
        best_run = np.where(starts_anew, 0, best_run) + beyond[now]
        on_raising = np.logaddexp(on_raising, log_stake(now)) + beyond[now]

        is_standing = raised_at != _NO_ALARM
        if is_standing.any():
            on_ending = np.logaddexp(on_ending, log_stake(now - raised_at)[:, None]) + within[now]
            for gap in np.flatnonzero(is_standing & _reaches(on_ending, alpha)).tolist():
                found[gap, raised_at[gap]] = replace(found[gap, raised_at[gap]], ended=now)
                raised_at[gap] = _NO_ALARM
                on_raising[gap] = -np.inf
                best_run[gap] = -np.inf

        for gap in np.flatnonzero((raised_at == _NO_ALARM) & _reaches(on_raising, risk)).tolist():
            since = int(run_start[gap, best_run[gap].argmax()])
            found[gap, now] = Episode(gap, since, raised=now)
            raised_at[gap] = now
            on_ending[gap] = -np.inf
    return list(found.values())


def log_stake(period: Any) -> Any:
    """The logarithm of a period's share of the risk. The shares of all periods add up to 1."""
    return np.log(_HALF_STAKED / ((period + _HALF_STAKED) * (period + _HALF_STAKED + 1)))


def _reaches(stakes: Floats, risk: float) -> NDArray[np.bool_]:
    """For each gap, whether its bets on average have grown to 1 / risk."""
    # An average is slow to take of logarithms, and is never above the largest of them.
    reaches = np.asarray(stakes.max(axis=-1) >= -log(risk))
    total = np.logaddexp.reduce(stakes[reaches], axis=-1)
    reaches[np.flatnonzero(reaches)] = total >= log(stakes.shape[-1] / risk)
    return reaches
