"""Changes in the data that are no trend in fairness: in the labels, and in who is decided on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import logit

from faircode.findings import Finding
from faircode.inference.intervals import share_limits
from faircode.measures.rates import BASE_RATE, SELECTION_RATE
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats

_LEAP = 3  # times the odds
_SHIFT = 1.5  # likewise, for a group's share
_DECISIONS_SHIFT = 2  # likewise, for the selection rate
# Labels are doubted where the rarer is under this share, and its odds have fallen so many times.
_NEARLY_NONE, _COLLAPSE = 0.05, 30
_SETTLED = 6  # periods, after which a rare label that keeps coming is believed
_STRICT = 0.001
_EXPECTED_ROWS = 10  # fewer can be absent by chance


def odds_differ(a: Any, b: Any, times: float, alpha: float) -> Any:
    """Whether the odds of two shares, as events and cases, clearly differ by this factor."""
    x, y = (share_limits(events / cases, cases, alpha) for events, cases in (a, b))
    return (x.low * (1 - y.high) > times * y.high * (1 - x.low)) | (
        y.low * (1 - x.high) > times * x.high * (1 - y.low)
    )


def odds_ratio(a: Any, b: Any) -> Any:
    """The larger odds of two shares over the smaller."""
    return np.exp(abs(logit(np.clip(a, 1e-9, 1 - 1e-9)) - logit(np.clip(b, 1e-9, 1 - 1e-9))))


def base_rate_leaps(history: History) -> Iterator[Finding]:
    """Stretches of periods whose base rate has leapt away from the usual one, or drifted far.

    Their labels are judged like any others, unless one of the two labels has all but vanished.
    """
    counts = _base_rates(history)

    def pooled(periods: Sequence[int]) -> Any:
        return sum(counts[now] for now in periods)

    def departs(own: Any, run: Sequence[int], nearest: Sequence[int]) -> bool:
        is_leap = odds_differ(own, pooled(nearest), _LEAP, _STRICT)
        return bool(is_leap or odds_differ(own, pooled(run[:3]), _LEAP**2, _STRICT))

    runs: list[list[int]] = []
    for now in counts:
        if not runs or departs(counts[now], runs[-1], runs[-1][-3:]):
            runs.append([])
        runs[-1].append(now)
    if len(runs) < 2:
        return

    def base_rate(periods: Sequence[int]) -> float:
        events, cases = pooled(periods)
        return float(events / cases)

    # Labels go wrong late more often than early, and a run of one label says nothing.
    rarer = [min(events, cases - events) for events, cases in map(pooled, runs)]
    usual = next(run for run, own in zip(runs, rarer, strict=True) if own >= max(rarer) / 5)
    usual_rate = base_rate(usual)

    def kind_of(run: list[int]) -> str:
        nearest = usual[:3] if run[0] < usual[0] else usual[-3:]
        if run is usual or not departs(pooled(run), usual, nearest):
            return "usual"
        rate = base_rate(run)
        has_collapsed = min(rate, 1 - rate) < _NEARLY_NONE and (
            odds_ratio(rate, usual_rate) > _COLLAPSE
        )
        typical = np.median([base_rate([now]) for now in run])
        has_settled = len(run) >= _SETTLED and min(typical, 1 - typical) > _NEARLY_NONE / 10
        return "doubted" if has_collapsed and not has_settled else "judged"

    for kind, alike in groupby(runs, kind_of):
        if kind != "usual":
            periods = [now for run in alike for now in run]
            evidence = {"value": base_rate(periods), "usual": usual_rate}
            evidence |= {"is_judged": kind == "judged"}
            yield Finding(code="base_rate_leap", evidence=evidence | _span(history, periods))


def _base_rates(history: History) -> dict[int, Floats]:
    """The positives and the cases of each period that has labels, and whose labels are due."""
    counts = {}
    for now, period in enumerate(history.periods):
        share = BASE_RATE.estimate(period.counts.overall)
        if share and not period.pending:
            counts[now] = np.array([share.value * share.size, share.size])
    return counts


def doubted_periods(history: History, findings: Iterable[Finding]) -> dict[int, str]:
    """The periods whose labels are not used, and why. It follows from the findings as stored."""
    doubts, with_labels = {}, _base_rates(history)
    for finding in findings:
        evidence = finding.evidence or {}
        if finding.code == "base_rate_leap" and not evidence.get("is_judged"):
            first, last = (history.names.index(evidence[end]) for end in ("first", "last"))
            for now in range(first, last + 1):
                if now in with_labels:
                    doubts[now] = "the base rate has leapt"
    for now, period in enumerate(history.periods):
        if period.pending:
            doubts[now] = "labels are not due"
    return doubts


def _span(history: History, periods: Sequence[int]) -> dict[str, Any]:
    first, last = (history.periods[periods[end]].name for end in (0, -1))
    return {"first": first, "last": last, "periods": len(periods)}


def gaps_in_the_data(history: History) -> Iterator[Finding]:
    periods = [period.counts for period in history.periods]
    pending = [period.pending for period in history.periods]
    has_labels = history.has_labels
    kinds = {
        "labels_pending": [has_labels and waits for waits in pending],
        "labels_missing": [
            has_labels and not waits and bool(counts.overall.unlabelled)
            for counts, waits in zip(periods, pending, strict=True)
        ],
        "empty_periods": [not (c.overall.rows or c.attributes[0].too_small) for c in periods],
    }
    for code, found in kinds.items():
        if any(found):
            yield Finding(code=code, evidence=_span(history, np.flatnonzero(found).tolist()))
    if not has_labels and history.rows:
        yield Finding(code="no_labels", evidence={"rows": history.rows})
    if history.undated:
        yield Finding(code="undated_rows", evidence={"rows": history.undated})
    for attribute in history.groups:
        if hidden := Counter(name for own in history.of(attribute) for name in own.too_small):
            yield Finding(
                code="withheld_periods", attribute=attribute, evidence={"groups": dict(hidden)}
            )


def shifting_decisions(history: History, rules: Rules) -> Iterator[Finding]:
    """A large change in the selection rate, whether or not the model still works."""
    estimates = (SELECTION_RATE.estimate(period.counts.overall) for period in history.periods)
    shares = {now: share for now, share in enumerate(estimates) if share}
    chosen = np.array([share.value * share.size for share in shares.values()])
    rows = np.array([share.size for share in shares.values()])
    if shift := _shift(chosen, rows, _DECISIONS_SHIFT, rules.alpha):
        place, before, after = shift
        evidence = {"period": history.names[list(shares)[place]], "before": before, "after": after}
        yield Finding(code="decisions_shift", evidence=evidence)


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
            if shift := _shift(rows[known], everyone[known], _SHIFT, rules.alpha / groups):
                place, before, after = shift
                evidence = {"period": history.names[known[place]], "before": before, "after": after}
                found.append(about(code="share_shifts", evidence=evidence))
        # With two groups, one's shift is the other's.
        yield from (
            f for f in found if f.code != "share_shifts" or names[2:] or f.group != names[0]
        )


def _shift(
    rows: Floats, everyone: Floats, times: float, alpha: float
) -> tuple[int, float, float] | None:
    """The period that best parts a share into a before and an after, if they differ."""
    if len(rows) < 2:
        return None
    before = rows.cumsum()[:-1], everyone.cumsum()[:-1]
    after = rows.sum() - before[0], everyone.sum() - before[1]
    a, b = before[0] / before[1], after[0] / after[1]
    is_clear = odds_differ(before, after, 1, alpha / len(rows)) & (odds_ratio(a, b) >= times)
    if not is_clear.any():
        return None
    place = int(np.argmax(is_clear * abs(a - b) * np.sqrt(before[1] * after[1])))
    return place + 1, float(a[place]), float(b[place])
