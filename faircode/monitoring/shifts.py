"""Changes in the data that are no trend in fairness: in the labels, and in who is decided on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np
from scipy.special import logit

from faircode.counts import AttributeCounts
from faircode.findings import Finding
from faircode.inference.averages import Average
from faircode.inference.intervals import Limits, share_limits
from faircode.measures.rates import BASE_RATE, SELECTION_RATE
from faircode.monitoring.history import History
from faircode.spec import Rules
from faircode.values import Floats

# A change counts from so many times the odds.
_LEAP = 3  # of the base rate
_SHIFT = 1.5  # of a group's share
_DECISIONS_SHIFT = 2  # of the selection rate
# Labels are doubted where the rarer is under this share, and its odds have fallen so many times.
_NEARLY_NONE = 0.05
_COLLAPSE = 30
_SETTLED = 6  # periods, after which a rare label that keeps coming is believed
_NEAREST = 3  # periods of a run, against which another period is set
_STRICT = 0.001  # an alpha
_EXPECTED_ROWS = 10  # fewer can be absent by chance


def events_and_cases(share: Average) -> Floats:
    """Effective counts, which can be added over periods."""
    return np.array([share.value * share.size, share.size])


def odds_differ(first: Any, second: Any, times: float, alpha: float) -> Any:
    """Whether the odds of two shares clearly differ by this factor.

    Each share is its events and its cases, as two numbers or as two arrays.
    """

    def exceeds(upper: Limits, lower: Limits) -> Any:
        return upper.low * (1 - lower.high) > times * lower.high * (1 - upper.low)

    ours, theirs = (share_limits(events / cases, cases, alpha) for events, cases in (first, second))
    return exceeds(ours, theirs) | exceeds(theirs, ours)


def odds_ratio(first: Any, second: Any) -> Any:
    """The larger odds of two shares over the smaller."""
    ours, theirs = (logit(np.clip(share, 1e-9, 1 - 1e-9)) for share in (first, second))
    return np.exp(abs(ours - theirs))


def base_rate_leaps(history: History) -> Iterator[Finding]:
    """Stretches of periods whose base rate has leapt away from the usual one, or drifted far.

    Their labels are judged like any others, unless one of the two labels has all but vanished.
    """
    rates = _BaseRates(history)
    runs = rates.runs()
    if len(runs) < 2:
        return
    usual = rates.usual_run(runs)
    for kind, alike in groupby(runs, lambda run: rates.kind_of(run, usual)):
        if kind != "usual":
            periods = [now for run in alike for now in run]
            evidence = {
                "value": rates.of(periods),
                "usual": rates.of(usual),
                "is_judged": kind == "judged",
            }
            yield Finding(code="base_rate_leap", evidence=evidence | _span(history, periods))


class _BaseRates:
    """Of the periods that have labels, and whose labels are due.

    A *run* is the places of consecutive such periods with about the same base rate.
    """

    def __init__(self, history: History) -> None:
        self.counts: dict[int, Floats] = {}
        for now, period in enumerate(history.periods):
            share = BASE_RATE.estimate(period.counts.overall)
            if share and not period.pending:
                self.counts[now] = events_and_cases(share)

    def of(self, periods: Sequence[int]) -> float:
        positives, cases = self._pooled(periods)
        return float(positives / cases)

    def runs(self) -> list[list[int]]:
        runs: list[list[int]] = []
        for now in self.counts:
            if not runs or self._departs([now], runs[-1], nearest=runs[-1][-_NEAREST:]):
                runs.append([])
            runs[-1].append(now)
        return runs

    def usual_run(self, runs: Sequence[list[int]]) -> list[int]:
        """The first with a fair number of both labels, since labels go wrong late more often."""
        rarer = [min(positives, cases - positives) for positives, cases in map(self._pooled, runs)]
        return next(run for run, own in zip(runs, rarer, strict=True) if own >= max(rarer) / 5)

    def kind_of(self, run: list[int], usual: list[int]) -> Literal["usual", "judged", "doubted"]:
        nearest = usual[:_NEAREST] if run[0] < usual[0] else usual[-_NEAREST:]
        if run is usual or not self._departs(run, usual, nearest):
            return "usual"
        rate = self.of(run)
        is_rare = min(rate, 1 - rate) < _NEARLY_NONE
        has_collapsed = is_rare and odds_ratio(rate, self.of(usual)) > _COLLAPSE
        typical = np.median([self.of([now]) for now in run])
        has_settled = len(run) >= _SETTLED and min(typical, 1 - typical) > _NEARLY_NONE / 10
        return "doubted" if has_collapsed and not has_settled else "judged"

    def _pooled(self, periods: Sequence[int]) -> Any:
        return sum(self.counts[now] for now in periods)

    def _departs(self, periods: Sequence[int], run: Sequence[int], nearest: Sequence[int]) -> bool:
        """Whether they leap from the run's nearest periods, or have drifted far from its first."""
        own = self._pooled(periods)
        if odds_differ(own, self._pooled(nearest), _LEAP, _STRICT):
            return True
        return bool(odds_differ(own, self._pooled(run[:_NEAREST]), _LEAP**2, _STRICT))


def doubted_periods(history: History, findings: Iterable[Finding]) -> dict[int, str]:
    """The periods whose labels are not used, and why. It follows from the findings as stored."""
    doubts = {}
    with_labels = _BaseRates(history).counts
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
    first, last = history.names[periods[0]], history.names[periods[-1]]
    return {"first": first, "last": last, "periods": len(periods)}


def gaps_in_the_data(history: History) -> Iterator[Finding]:
    """The labels, dates and groups that are missing. These findings raise no alarm."""
    has_labels = history.has_labels
    places: dict[str, list[int]] = {"labels_pending": [], "labels_missing": [], "empty_periods": []}
    for now, period in enumerate(history.periods):
        if has_labels and period.pending:
            places["labels_pending"].append(now)
        elif has_labels and period.counts.overall.unlabelled:
            places["labels_missing"].append(now)
        if not period.has_rows:
            places["empty_periods"].append(now)
    for code, periods in places.items():
        if periods:
            yield Finding(code=code, evidence=_span(history, periods))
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
    estimates = [SELECTION_RATE.estimate(counts) for counts in history.overall]
    shares = {name: own for name, own in zip(history.names, estimates, strict=True) if own}
    selected = np.array([share.value * share.size for share in shares.values()])
    rows = np.array([share.size for share in shares.values()])
    if evidence := _shift(list(shares), selected, rows, _DECISIONS_SHIFT, rules.alpha):
        yield Finding(code="decisions_shift", evidence=evidence)


def changing_groups(history: History, rules: Rules) -> Iterator[Finding]:
    """The groups that appear, vanish, or get a clearly different share of the rows."""
    alpha = rules.alpha / max(1, sum(len(names) for names in history.groups.values()))
    everyone = np.array([counts.rows for counts in history.overall], float)
    for attribute, names in history.groups.items():
        periods = history.of(attribute)
        for name in names:
            # With two groups, one's shift is the other's.
            repeats_the_other = len(names) <= 2 and name == history.reference(attribute)
            for code, evidence in _changes_of_group(name, periods, everyone, history.names, alpha):
                if not (code == "share_shifts" and repeats_the_other):
                    yield Finding(code=code, attribute=attribute, group=name, evidence=evidence)


def _changes_of_group(
    group: str,
    periods: Sequence[AttributeCounts],
    everyone: Floats,
    period_names: Sequence[str],
    alpha: float,
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The code and the evidence of each. `everyone` has the rows of each period."""
    rows = np.array([own.groups[group].rows if group in own.groups else 0 for own in periods])
    is_withheld = np.array([group in own.too_small for own in periods])
    present = np.flatnonzero((rows > 0) | is_withheld)
    first, last = present[0], present[-1]
    share = float(rows.sum() / max(1, everyone[first : last + 1].sum()))
    if share * everyone[:first].sum() >= _EXPECTED_ROWS:
        yield "group_appears", {"period": period_names[first], "share": share}
    if share * everyone[last + 1 :].sum() >= _EXPECTED_ROWS:
        yield "group_vanishes", {"period": period_names[last], "share": share}
    known = [now for now in range(first, last + 1) if everyone[now] and not is_withheld[now]]
    names = [period_names[now] for now in known]
    if evidence := _shift(names, rows[known], everyone[known], _SHIFT, alpha):
        yield "share_shifts", evidence


def _shift(
    periods: Sequence[str], events: Floats, cases: Floats, times: float, alpha: float
) -> dict[str, Any] | None:
    """The period that best parts a share into a before and an after, if their odds differ."""
    if len(periods) < 2:
        return None
    # Entry i is for a cut after period i.
    events_before, cases_before = events.cumsum()[:-1], cases.cumsum()[:-1]
    events_after, cases_after = events.sum() - events_before, cases.sum() - cases_before
    before, after = events_before / cases_before, events_after / cases_after
    is_clear = odds_differ(
        (events_before, cases_before), (events_after, cases_after), 1, alpha / len(periods)
    )
    is_clear &= odds_ratio(before, after) >= times
    if not is_clear.any():
        return None
    cut = int(np.argmax(is_clear * abs(before - after) * np.sqrt(cases_before * cases_after)))
    return {"period": periods[cut + 1], "before": float(before[cut]), "after": float(after[cut])}
