"""Whether the model still works, by the audit's own test of a weak model.

That test takes the counts as they are seen. Asked every period, of a few periods or a small group,
it would soon object by chance. So it is put to the stretch of periods since the model's behaviour
last changed, and its objection counts only where chance cannot explain it.

A model's *lead* is its true positive rate less its false positive rate. A coin has none.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import ceil, floor, hypot

import numpy as np
from scipy.special import ndtri

from faircode.counts import AttributeCounts, Counts
from faircode.findings import Finding
from faircode.group_counts import Confusion, as_confusion
from faircode.inference.averages import Sides
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.sequential import Shares, log_stake
from faircode.measures.rates import (
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    LABELLED_IF_NOT_SELECTED,
    LABELLED_IF_SELECTED,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.monitoring.history import History, pooled
from faircode.monitoring.leaps import is_old, level_start, unexplained_leap
from faircode.monitoring.trends import Trends
from faircode.monitoring.watched import Watch
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import Floats

_LEAD_KEPT = 0.5  # of the earlier lead; a model that keeps less has stopped working
_ONE_SIDED = 0.1  # where one decision has labels less often than this times the other
_LOOKS = 10  # asking a growing history every period errs about as often as so many separate looks
# The last axis of an array of `hits`: the events and the cases of the two rates that make a lead.
_TRUE_POSITIVES, _POSITIVES, _FALSE_POSITIVES, _NEGATIVES = range(4)


def model_failures(
    watch: Watch, attributes: Sequence[Trends], doubted: Collection[int], risk: float
) -> list[Finding]:
    """A model that fails for everyone is not also said to fail for each group.

    As in the gate, no waiver excuses a model that fails for a group.
    """
    checks = _Checks(watch.history, doubted, watch.spec, risk)
    if for_everyone := checks.by_decisions() or checks.by_labels() or checks.by_outcomes():
        return for_everyone
    groups = sum(trends.known for trends in attributes)
    return [finding for trends in attributes for finding in checks.by_group(trends, groups)]


class _Checks:
    """The ways in which a failing model shows. Each gives the findings that stand now."""

    def __init__(
        self, history: History, doubted: Collection[int], rules: Rules, risk: float
    ) -> None:
        self.history = history
        self.overall = history.overall
        self.rules = rules
        self.risk = risk
        self.labelled = [now for now in range(len(self.overall)) if now not in doubted]
        self.hits = _hits(self._shares(TRUE_POSITIVE_RATE), self._shares(FALSE_POSITIVE_RATE))
        self.hits[list(doubted)] = 0

    def _shares(self, rate: Rate) -> Shares:
        """Everyone's rate in each period."""
        value, size = np.zeros((2, len(self.overall)))
        for now, counts in enumerate(self.overall):
            if estimate := rate.estimate(counts):
                value[now] = estimate.value
                size[now] = estimate.size
        return Shares(value, size)

    def _faults(self, everyone: Confusion) -> list[Finding]:
        """What an audit of these counts would find wrong with the model."""
        return list(task_of(self.rules).weak_model(Counts(everyone, ()), self.rules))

    def _standing(self, finding: Finding, start: int) -> Finding:
        evidence = (finding.evidence or {}) | {"judged_from": self.history.names[start]}
        return replace(finding, confirmed=True, evidence=evidence)

    def _has_enough(self, hits: Floats) -> bool:
        return bool(_fewest_cases(hits.sum(axis=0)) >= self.rules.min_denominator)

    def by_decisions(self) -> list[Finding]:
        """What the decisions show where labels are missing, or not due yet."""
        selected = self._shares(SELECTION_RATE)
        start = level_start(selected, self.risk / _LOOKS)
        chosen, rows = SELECTION_RATE.counts(pooled(self.overall[start:]))
        # Labels are the better judge of a rare decision, also where they are still to come.
        has_judge = self._has_enough(self.hits[start:])
        if start == 0:
            has_judge = bool(self.hits.any()) or self.history.last_due < 0
        if has_judge and 0 < chosen < rows:
            return []
        present = pooled(self.overall[start:]).without_labels()
        found = self._faults(present)
        if found and (start > 0 or self._is_clearly_constant(present, self.rules.alpha)):
            return [self._standing(fault, start) for fault in found]
        # A slow slide ends in one decision for all before the whole stretch shows it.
        now = self.history.current
        latest = as_confusion(self.overall[now]).without_labels()
        if self._is_clearly_constant(latest, self.risk / _LOOKS):
            return [self._standing(fault, now) for fault in self._faults(latest)]
        if leap := unexplained_leap(self.history, selected, start):
            return [self._standing(Finding(code="decisions_leap", evidence=vars(leap)), start)]
        return []

    def _is_clearly_constant(self, decisions: Confusion, alpha: float) -> bool:
        has_enough = decisions.rows >= self.rules.min_denominator
        return has_enough and bool(self._faults(_at_best(decisions, alpha)))

    def by_labels(self) -> list[Finding]:
        """Whether the decisions have followed the labels, since the lead last changed."""
        if not self._has_enough(self.hits):
            return []
        start, has_fallen = _last_change(self.hits, self.rules.min_denominator, self.risk)
        present = pooled([self.overall[now] for now in self.labelled if now >= start])
        hopeful = _at_best(present, self.rules.alpha)
        is_beyond_chance = has_fallen or bool(self._faults(hopeful))
        faults = self._faults(present) if is_beyond_chance else []
        if start > 0 and not faults and not is_old(self.history, start):
            earlier = pooled([self.overall[now] for now in self.labelled if now < start])
            faults = _collapse(earlier, present, hopeful)
        return [self._standing(fault, start) for fault in faults]

    def by_outcomes(self) -> list[Finding]:
        """Where only one decision gets labels, as with loans: whether it is right as often."""
        due = self.overall[: self.history.last_due + 1]
        decision = _only_labelled_decision(pooled(due))
        if decision is None:
            return []
        positive = self._shares(BASE_RATE)
        positive.size[len(due) :] = 0
        start = level_start(positive, self.risk / _LOOKS)
        leap = unexplained_leap(self.history, positive, start)
        if not leap:
            return []
        is_right_more_often = (leap.value > leap.usual) == decision
        if is_right_more_often:
            return []
        evidence = vars(leap) | {"decision": decision}
        return [self._standing(Finding(code="outcomes_worsen", evidence=evidence), start)]

    def by_group(self, trends: Trends, groups: int) -> Iterator[Finding]:
        """`groups` counts those of all attributes, which share the risk."""
        if not self._has_enough(self.hits):
            return
        true_rate = trends.estimates(TRUE_POSITIVE_RATE).low
        false_rate = trends.estimates(FALSE_POSITIVE_RATE).low
        hits = _hits(true_rate, false_rate)
        everyone = hits.sum(axis=1)
        risk = self.risk / groups

        # Each group is judged from the period in which its own lead last changed.
        by_start: dict[int, list[str]] = defaultdict(list)
        clearly_worse = set()
        for place, name in enumerate(trends.names[: trends.known]):
            start, has_fallen = _last_change(hits[:, place], self.rules.min_denominator, risk)
            by_start[start].append(name)
            own = hits[start:, place].sum(axis=0)
            rest = everyone[start:].sum(axis=0) - own
            if has_fallen or _gain(rest, own) < ndtri(risk / _LOOKS):
                clearly_worse.add(name)

        for start, names in by_start.items():
            faults, weak_at_best = self._faults_since(
                start, trends, names, self.rules.alpha / groups
            )
            for fault in faults:
                if fault.group in clearly_worse or fault.group in weak_at_best:
                    yield self._standing(fault, start)

    def _faults_since(
        self, start: int, trends: Trends, names: Sequence[str], alpha: float
    ) -> tuple[list[Finding], set[str | None]]:
        """The faults that an audit finds in these groups, and the groups that have one at best."""
        periods = [now for now in self.labelled if now >= start]
        # Chance alone must not make the whole look weak, or no group would be named.
        overall = _at_best(pooled([self.overall[now] for now in periods]), self.rules.alpha)
        # With the two largest, so that there is always a group to compare with.
        shown = dict.fromkeys([*trends.names[:2], *names])
        seen = self.history.pooled_groups(trends.attribute, periods, shown)
        faults = [fault for fault in self._of_groups(trends, overall, seen) if fault.group in names]
        hopeful = dict(seen)
        for fault in faults:
            hopeful[str(fault.group)] = _at_best(seen[str(fault.group)], alpha)
        return faults, {fault.group for fault in self._of_groups(trends, overall, hopeful)}

    def _of_groups(
        self, trends: Trends, overall: Confusion, groups: dict[str, Confusion]
    ) -> Sequence[Finding]:
        attribute = AttributeCounts(trends.attribute, next(iter(groups), None), groups)
        faults = task_of(self.rules).weak_model(Counts(overall, (attribute,)), self.rules)
        return [fault for fault in faults if fault.group]


def _hits(true_rate: Shares, false_rate: Shares) -> Floats:
    """Effective counts, which can be added over periods and groups."""
    parts = []
    for rate in (true_rate, false_rate):
        parts += [np.nan_to_num(rate.value) * rate.size, rate.size]
    return np.stack(parts, axis=-1)


def _fewest_cases(hits: Floats) -> Floats:
    return np.asarray(np.minimum(hits[..., _POSITIVES], hits[..., _NEGATIVES]))


def _gain(before: Floats, after: Floats) -> Floats:
    """By how many standard errors the lead is larger `after` (Agresti and Caffo, 2000)."""
    hits = np.stack([before, after])
    cases = hits[..., [_POSITIVES, _NEGATIVES]] + 2
    rates = (hits[..., [_TRUE_POSITIVES, _FALSE_POSITIVES]] + 1) / cases
    leads = rates[..., 0] - rates[..., 1]
    variance = (rates * (1 - rates) / cases).sum(axis=(0, -1))
    return np.asarray((leads[1] - leads[0]) / np.sqrt(variance))


def _last_change(hits: Floats, min_cases: int, risk: float) -> tuple[int, bool]:
    """The period from which the lead has been as it is now, and whether it fell to that."""
    start, has_fallen = 0, False
    while start < len(hits) - 1:
        running = hits[start:].cumsum(axis=0)
        before, after = running[:-1], running[-1] - running[:-1]
        places = np.arange(start + 1, len(hits))
        gain = _gain(before, after)
        is_clear = abs(gain) > -ndtri(risk * np.exp(log_stake(places)))
        is_clear &= (_fewest_cases(after) >= min_cases) & (_fewest_cases(before) > 0)
        is_clear &= hits[places].any(axis=1)
        if not is_clear.any():
            break
        best = np.argmax(abs(gain) * is_clear)
        start, has_fallen = int(places[best]), bool(gain[best] < 0)
    return start, has_fallen


def _only_labelled_decision(counts: Confusion) -> bool | None:
    """True if hardly any but the positive decisions have labels, and False if the negative."""
    selected, rows = SELECTION_RATE.counts(counts)
    if not 0 < selected < rows:
        return None
    of_positive = LABELLED_IF_SELECTED.numerator(counts) / selected
    of_negative = LABELLED_IF_NOT_SELECTED.numerator(counts) / (rows - selected)
    if min(of_positive, of_negative) >= _ONE_SIDED * max(of_positive, of_negative):
        return None
    return of_positive > of_negative


def _error_rates(counts: Confusion) -> Sides | None:
    """The true and the false positive rate, if there are both."""
    true_rate = TRUE_POSITIVE_RATE.estimate(counts)
    false_rate = FALSE_POSITIVE_RATE.estimate(counts)
    return (true_rate, false_rate) if true_rate and false_rate else None


def _lead(rates: Sides) -> float:
    true_rate, false_rate = rates
    return true_rate.value - false_rate.value


def _collapse(earlier: Confusion, present: Confusion, hopeful: Confusion) -> list[Finding]:
    """A model that is still better than chance, but even at best has lost most of its lead."""
    before, now, best = _error_rates(earlier), _error_rates(present), _error_rates(hopeful)
    if not (before and now and best) or _lead(best) >= _LEAD_KEPT * _lead(before):
        return []
    evidence = {"before": [rate.value for rate in before], "now": [rate.value for rate in now]}
    return [Finding(code="model_collapses", evidence=evidence)]


def _at_best(counts: Confusion, alpha: float) -> Confusion:
    """The counts of the best model that could have given these by chance."""
    intervals = ScoreIntervals(2 * alpha)  # Only one end is used.
    if rates := _error_rates(counts):
        return _with_largest_lead(rates, intervals)
    # Without labels, the best model is the one that is furthest from deciding alike for all.
    share = SELECTION_RATE.estimate(counts)
    if not share:
        return counts
    low, high = intervals.rate(share)
    nearest_to_half = min(max(0.5, low), high)
    selected = round(nearest_to_half * counts.rows)
    return Confusion(unlabelled_selected=selected, unlabelled_not_selected=counts.rows - selected)


def _with_largest_lead(rates: Sides, intervals: ScoreIntervals) -> Confusion:
    """Counts whose lead is at the upper end of its interval. Each rate moves by its part."""
    true_rate, false_rate = rates
    up = intervals.rate(true_rate)[1] - true_rate.value
    down = false_rate.value - intervals.rate(false_rate)[0]
    reach = hypot(up, down) or 1
    _, positives = true_rate.effective_counts
    _, negatives = false_rate.effective_counts
    tp = min(positives, ceil((true_rate.value + up * up / reach) * positives))
    fp = max(0, floor((false_rate.value - down * down / reach) * negatives))
    return Confusion(tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp)
