"""Whether the dated rows still speak of the present."""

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
from faircode.monitoring.shifts import odds_differ
from faircode.spec import AuditSpec
from faircode.values import Codes, Floats

_MOST_UNDATED, _FEW_UNDATED = 0.25, 0.01  # of all rows
_UNLIKE = 1.1  # times the odds
_TRICKLE = 0.05  # of a busy period's rows
# In days. A lull of over a year is no season, so it excuses no later one.
_SHORTEST_STOP, _TRICKLE_PAUSES, _LONGEST_LULL = 28, 92, 366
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
    counts = [period.counts for period in history.periods]
    filled = [bool(own.overall.rows or own.attributes[0].too_small) for own in counts]
    return np.array([own.overall.rows for own in counts], float), np.flatnonzero(filled)


def _stop(history: History, spec: AuditSpec) -> Iterator[Finding]:
    """Hardly any decisions have come for a while, and for longer than in any earlier lull."""
    rows, filled = _volumes(history)
    usual = float(np.quantile(rows[filled], 0.75, method="lower"))
    busy = np.flatnonzero(rows > _TRICKLE * usual)
    last, length = int(busy[-1]), _DAYS[history.by]
    trickle = [last]
    for now in filled[filled > last].tolist():
        if history.days[now] - history.days[trickle[-1]] > _TRICKLE_PAUSES + length:
            break
        trickle.append(now)
    # One thin period may only have begun, or hold a mistyped date.
    until = history.days[trickle[-1] if len(trickle) > 2 else last]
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
            "rows_since": int(rows[last + 1 : trickle[-1] + 1].sum()),
            "usual": round(usual),
            "until": date.fromordinal(int(until)).isoformat(),
        }
        yield Finding(code="decisions_stop", confirmed=True, evidence=evidence)


def before_the_break(history: History) -> History | None:
    """The history less its last rows, if those are few and follow an unusual break.

    They may be the first after a pause, or only have a placeholder for a date.
    """
    rows, filled = _volumes(history)
    steps = np.diff(history.days[filled])
    if not len(steps):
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
    sides: list[tuple[GroupCounts, GroupCounts]] = [
        (undated.overall, pooled([period.counts.overall for period in history.periods]))
    ]
    for own in undated.attributes:
        dated = history.pooled_groups(own.name, range(len(rows)), own.groups)
        sides += [(own.groups[name], counts) for name, counts in dated.items()]
    rates = (SELECTION_RATE, ACCURACY)
    for ours, theirs in sides:
        for rate in rates:
            a, b = rate.estimate(ours), rate.estimate(theirs)
            if not (a and b):
                continue
            shares = [(side.value * side.size, side.size) for side in (a, b)]
            if odds_differ(shares[0], shares[1], _UNLIKE, risk / len(sides) / len(rates)):
                return True
    return False
