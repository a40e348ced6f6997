"""Whether the dated rows still speak of the present.

They may not if many rows have no date, if decisions have stopped coming, or if the last few dates
are only placeholders.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from faircode.counting.periods import label_delay
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.measures.rates import ACCURACY, SELECTION_RATE
from faircode.monitoring.history import History, pooled
from faircode.monitoring.shifts import events_and_cases, odds_differ
from faircode.spec import AuditSpec
from faircode.values import Codes, Floats

_MOST_UNDATED = 0.25  # of all rows
_FEW_UNDATED = 0.01  # of the dated rows
_UNLIKE = 1.1  # times the odds
_TRICKLE = 0.05  # of a busy period's rows
_SHORTEST_STOP = 28  # days
_TRICKLE_PAUSES = 92  # days
_LONGEST_LULL = 366  # days; a longer lull is no season, so it excuses no later one
_DAYS = {"day": 1, "week": 7, "month": 28, "quarter": 90, "year": 365}  # at least


def lost_present(history: History, spec: AuditSpec) -> Iterator[Finding]:
    """Each of these raises the alarm, and leaves no gap cleared."""
    share = history.undated / max(1, history.undated + history.rows)
    if share > _MOST_UNDATED:
        yield Finding(code="mostly_undated", confirmed=True, evidence={"share": share})
    if history.rows:
        yield from _stop(history, spec)


def _volumes(history: History) -> tuple[Floats, Codes]:
    """The rows of each period, and the places of those that have any, even if withheld."""
    rows = np.array([counts.rows for counts in history.overall], float)
    return rows, np.flatnonzero([period.has_rows for period in history.periods])


def _stop(history: History, spec: AuditSpec) -> Iterator[Finding]:
    """Hardly any decisions have come for a while, and for longer than in any earlier lull."""
    rows, filled = _volumes(history)
    usual = float(np.quantile(rows[filled], 0.75, method="lower"))
    busy = np.flatnonzero(rows > _TRICKLE * usual)
    last = int(busy[-1])
    length = _DAYS[history.by]
    trickle = _trickle_after(last, history, filled)
    # One thin period may only have begun, or hold a mistyped date.
    until = history.days[trickle[-1] if len(trickle) > 1 else last]
    if spec.label and spec.period and spec.period.as_of and spec.period.labels_take:
        # An export may well end with the last decisions whose labels are due, or a little sooner.
        due = pd.Timestamp(spec.period.as_of) - label_delay(spec.period)
        until = max(until, due.toordinal() - length)
    lulls = np.diff(history.days[busy])
    longest_lull = lulls[lulls <= _LONGEST_LULL].max(initial=0)
    silence = until - history.days[last]
    if silence >= max(2 * length, length + _SHORTEST_STOP) and silence > longest_lull:
        evidence = {
            "period": history.names[last],
            "rows_since": int(rows[trickle].sum()),
            "usual": round(usual),
            "until": date.fromordinal(int(until)).isoformat(),
        }
        yield Finding(code="decisions_stop", confirmed=True, evidence=evidence)


def _trickle_after(last_busy: int, history: History, filled: Codes) -> list[int]:
    """The thin periods that follow the last busy one without a long pause."""
    longest_step = _TRICKLE_PAUSES + _DAYS[history.by]
    trickle = []
    previous = last_busy
    for now in filled[filled > last_busy].tolist():
        if history.days[now] - history.days[previous] > longest_step:
            break
        trickle.append(now)
        previous = now
    return trickle


def before_the_break(history: History) -> History | None:
    """The history less its last rows, if those are few and follow an unusual break.

    They may be the first after a pause, or only have a placeholder for a date.
    """
    rows, filled = _volumes(history)
    steps = np.diff(history.days[filled])
    if len(steps) == 0:
        return None
    is_break = (steps > 1.5 * np.median(steps)) & (steps > _SHORTEST_STOP)
    for place in np.flatnonzero(is_break).tolist():
        before, after = filled[: place + 1], filled[place + 1 :]
        if len(after) == 1 or rows[after].sum() < np.median(rows[before]):
            last = int(before[-1])
            periods = history.periods[: last + 1]
            return replace(history, periods=periods, latest=min(history.latest, last))
    return None


def undated_rows_differ(history: History, risk: float) -> bool:
    """Whether they are enough to be the latest periods, and did not lose their dates at random."""
    undated = history.undated_counts
    if not undated or not history.rows:
        return False
    rows, filled = _volumes(history)
    if history.undated < max(np.median(rows[filled]) / 2, _FEW_UNDATED * history.rows):
        return False
    sides: list[tuple[GroupCounts, GroupCounts]] = [(undated.overall, pooled(history.overall))]
    for own in undated.attributes:
        dated = history.pooled_groups(own.name, range(len(rows)), own.groups)
        sides += [(own.groups[name], counts) for name, counts in dated.items()]
    rates = (SELECTION_RATE, ACCURACY)
    for ours, theirs in sides:
        for rate in rates:
            first, second = rate.estimate(ours), rate.estimate(theirs)
            if not (first and second):
                continue
            alpha = risk / len(sides) / len(rates)
            if odds_differ(events_and_cases(first), events_and_cases(second), _UNLIKE, alpha):
                return True
    return False
