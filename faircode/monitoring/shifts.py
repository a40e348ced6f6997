"""Changes in the data that are no trend in fairness: in the labels, and in who is decided on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import logit

from faircode.analysis.findings import Finding
from faircode.inference.intervals import share_limits
from faircode.margins import UNKNOWN
from faircode.measures.rates import BASE_RATE
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats

_LEAP = 3  # times the odds
_SHIFT = 1.5  # likewise, for a group's share
_STRICT = 0.001
_EXPECTED_ROWS = 10  # fewer can be absent by chance


def _differ(a: Any, b: Any, times: float, alpha: float) -> Any:
    """Whether the odds of two shares, as events and cases, clearly differ by this factor."""
    x, y = (share_limits(events / cases, cases, alpha) for events, cases in (a, b))
    return (x.low * (1 - y.high) > times * y.high * (1 - x.low)) | (
        y.low * (1 - x.high) > times * x.high * (1 - y.low)
    )


def leaps(history: History) -> Iterator[tuple[list[int], Finding]]:
    """Runs of periods whose base rate has leapt away from the usual one, or drifted far from it."""
    counts = {
        now: np.array([p.value * p.size, p.size])
        for now, period in enumerate(history.periods)
        if not period.pending and (p := BASE_RATE.estimate(period.counts.overall))
    }

    def pooled(periods: Sequence[int]) -> Any:
        return sum(counts[now] for now in periods)

    def departs(own: Any, run: Sequence[int], nearest: Sequence[int]) -> bool:
        is_leap = _differ(own, pooled(nearest), _LEAP, _STRICT)
        return bool(is_leap or _differ(own, pooled(run[:3]), _LEAP**2, _STRICT))

    runs: list[list[int]] = []
    for now in counts:
        if not runs or departs(counts[now], runs[-1], runs[-1][-3:]):
            runs.append([])
        runs[-1].append(now)
    # Labels go wrong late more often than early, and a run of one label says nothing.
    rarer = [min(events, cases - events) for events, cases in map(pooled, runs)]
    usual = next((run for run, own in zip(runs, rarer, strict=True) if own >= max(rarer) / 5), [])

    def is_odd(run: list[int]) -> bool:
        nearest = usual[:3] if run[0] < usual[0] else usual[-3:]
        return run is not usual and departs(pooled(run), usual, nearest)

    for odd, alike in groupby(runs, is_odd):
        if odd:
            periods = [now for run in alike for now in run]
            shares = {"value": pooled(periods), "usual": pooled(usual)}
            evidence = {name: float(events / cases) for name, (events, cases) in shares.items()}
            yield (
                periods,
                Finding(code="base_rate_leap", evidence=evidence | _span(history, periods)),
            )


def _span(history: History, periods: Sequence[int]) -> dict[str, Any]:
    first, last = (history.periods[periods[end]].name for end in (0, -1))
    return {"first": first, "last": last, "periods": len(periods)}


def gaps_in_the_data(history: History) -> Iterator[Finding]:
    periods = [period.counts for period in history.periods]
    pending = [period.pending for period in history.periods]
    kinds = {
        "labels_pending": [history.has_labels and waits for waits in pending],
        "labels_missing": [
            history.has_labels and not waits and bool(counts.overall.unlabelled)
            for counts, waits in zip(periods, pending, strict=True)
        ],
        "empty_periods": [not (c.overall.rows or c.attributes[0].too_small) for c in periods],
    }
    for code, found in kinds.items():
        if any(found):
            yield Finding(code=code, evidence=_span(history, np.flatnonzero(found).tolist()))
    if not history.has_labels and history.rows:
        yield Finding(code="no_labels", evidence={"rows": history.rows})
    if history.undated:
        yield Finding(code="undated_rows", evidence={"rows": history.undated})
    for attribute, names in history.groups.items():
        if hidden := Counter(name for own in history.of(attribute) for name in own.too_small):
            yield Finding(
                code="withheld_periods", attribute=attribute, evidence={"groups": dict(hidden)}
            )
        if len(known := [name for name in names if name != UNKNOWN]) < 2:
            yield Finding(code="not_compared", attribute=attribute, evidence={"groups": known})


def changing_groups(history: History, rules: Rules) -> Iterator[Finding]:
    groups = sum(map(len, history.groups.values()))
    everyone = np.array([period.counts.overall.rows for period in history.periods], float)
    for attribute, names in history.groups.items():
        periods, found = history.of(attribute), []
        for name in names:
            rows = np.array([own.groups[name].rows if name in own.groups else 0 for own in periods])
            present = np.flatnonzero(rows + [name in own.too_small for own in periods])
            about = partial(Finding, attribute=attribute, group=name)
            first, last = present[0], present[-1] + 1
            share = rows.sum() / max(1, everyone[first:last].sum())
            if share * everyone[:first].sum() >= _EXPECTED_ROWS:
                found.append(
                    about(
                        code="group_appears",
                        evidence={"period": history.names[first], "share": float(share)},
                    )
                )
            if share * everyone[last:].sum() >= _EXPECTED_ROWS:
                found.append(
                    about(
                        code="group_vanishes",
                        evidence={"period": history.names[last - 1], "share": float(share)},
                    )
                )
            known = [
                now
                for now in range(first, last)
                if everyone[now] and name not in periods[now].too_small
            ]
            if shift := _shift(rows[known], everyone[known], rules.alpha / groups):
                place, before, after = shift
                evidence = {"period": history.names[known[place]], "before": before, "after": after}
                found.append(about(code="share_shifts", evidence=evidence))
        # With two groups, one's shift is the other's.
        yield from (
            f for f in found if f.code != "share_shifts" or names[2:] or f.group != names[0]
        )


def _shift(rows: Floats, everyone: Floats, alpha: float) -> tuple[int, float, float] | None:
    """The period that best parts the group's share into a before and an after, if they differ."""
    if len(rows) < 2:
        return None
    before = rows.cumsum()[:-1], everyone.cumsum()[:-1]
    after = rows.sum() - before[0], everyone.sum() - before[1]
    a, b = before[0] / before[1], after[0] / after[1]
    is_clear = _differ(before, after, 1, alpha / len(rows)) & (
        abs(logit(a.clip(1e-9, 1 - 1e-9)) - logit(b.clip(1e-9, 1 - 1e-9))) >= np.log(_SHIFT)
    )
    if not is_clear.any():
        return None
    place = int(np.argmax(is_clear * abs(a - b) * np.sqrt(before[1] * after[1])))
    return place + 1, float(a[place]), float(b[place])
