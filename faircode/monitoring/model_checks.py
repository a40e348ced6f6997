"""Whether the model still works, by the audit's own test of a weak model.

That test takes the counts as they are seen. Asked every period, of a few periods or a small group,
it would soon object by chance. So it is put to the stretch of periods since the model's behaviour
last changed, and its objection counts only where chance cannot explain it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil, floor, hypot

import numpy as np
from scipy.special import ndtri

from faircode.counts import AttributeCounts, Counts
from faircode.decision.policy import Policy
from faircode.findings import Finding
from faircode.group_counts import Confusion, GroupCounts
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.sequential import Shares, log_stake
from faircode.measures.rates import (
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.monitoring.history import History, pooled
from faircode.monitoring.leaps import is_old, level_start, unexplained_leap
from faircode.monitoring.trends import Trends
from faircode.monitoring.watched import watches_group
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import Floats

_LEAD_KEPT = 0.5  # of the earlier lead; a model that keeps less has stopped working
_ONE_SIDED = 0.1  # where one decision has labels less often than this times the other
_LOOKS = 10  # asking a growing history every period errs about as often as so many separate looks


def model_failures(
    history: History,
    trends: Mapping[str, Trends],
    doubted: Collection[int],
    rules: Rules,
    policy: Policy,
    risk: float,
) -> list[Finding]:
    """A model that fails for everyone is not also said to fail for each group."""
    checks = _Checks(history, doubted, rules, risk)
    found = checks.by_decisions() or checks.by_labels() or checks.by_outcomes()
    if not found:
        watched = [own for name, own in trends.items() if policy.includes(name)]
        groups = sum(own.known for own in watched)
        found = [finding for own in watched for finding in checks.by_group(own, groups)]
    return [
        finding
        for finding in found
        if not finding.group
        or watches_group(policy, history, str(finding.attribute), finding.group)
    ]


class _Checks:
    """A model's lead is its true positive rate less its false positive rate.

    Arrays of `hits` are by period, and have the events and the cases of those two rates.
    """

    def __init__(self, history: History, doubted: Collection[int], rules: Rules, risk: float):
        self.history, self.rules, self.risk = history, rules, risk
        self.overall = [period.counts.overall for period in history.periods]
        self.labelled = [now for now in range(len(self.overall)) if now not in doubted]
        self.hits = _hits(self._shares(TRUE_POSITIVE_RATE), self._shares(FALSE_POSITIVE_RATE))
        self.hits[list(doubted)] = 0

    def _shares(self, rate: Rate) -> Shares:
        estimates = [rate.estimate(counts) for counts in self.overall]
        return Shares(*np.array([(p.value, p.size) if p else (0.0, 0.0) for p in estimates]).T)

    def _faults(self, everyone: Confusion) -> list[Finding]:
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
        if not start:
            has_judge = bool(self.hits.any()) or self.history.last_due < 0
        if has_judge and 0 < chosen < rows:
            return []
        present = _without_labels(pooled(self.overall[start:]))
        found = self._faults(present)
        if found and (start or self._is_clearly_constant(present, self.rules.alpha)):
            return [self._standing(fault, start) for fault in found]
        # A slow slide ends in one decision for all before the whole stretch shows it.
        now = self.history.current
        latest = _without_labels(self.overall[now])
        if self._is_clearly_constant(latest, self.risk / _LOOKS):
            return [self._standing(fault, now) for fault in self._faults(latest)]
        if leap := unexplained_leap(self.history, selected, start):
            return [self._standing(Finding(code="decisions_leap", evidence=vars(leap)), start)]
        return []

    def _is_clearly_constant(self, decisions: Confusion, alpha: float) -> bool:
        has_enough = decisions.rows >= self.rules.min_denominator
        return has_enough and bool(self._faults(_at_best(decisions, alpha)))

    def by_labels(self) -> list[Finding]:
        if not self._has_enough(self.hits):
            return []
        start, has_fallen = _last_change(self.hits, self.rules.min_denominator, self.risk)
        present = pooled([self.overall[now] for now in self.labelled if now >= start])
        hopeful = _at_best(present, self.rules.alpha)
        faults = self._faults(present) if has_fallen or self._faults(hopeful) else []
        if start and not faults and not is_old(self.history, start):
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
        if not leap or (leap.value > leap.usual) == decision:
            return []
        evidence = vars(leap) | {"decision": decision}
        return [self._standing(Finding(code="outcomes_worsen", evidence=evidence), start)]

    def by_group(self, trends: Trends, groups: int) -> Iterator[Finding]:
        """`groups` counts those of all attributes, which share the risk."""
        if not self._has_enough(self.hits):
            return
        rates = (trends.estimates(rate).low for rate in (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE))
        hits, risk = _hits(*rates), self.risk / groups
        everyone = hits.sum(axis=1)
        starting: dict[int, list[str]] = defaultdict(list)
        clearly_worse = set()
        for place, name in enumerate(trends.names[: trends.known]):
            start, has_fallen = _last_change(hits[:, place], self.rules.min_denominator, risk)
            own = hits[start:, place].sum(axis=0)
            rest = everyone[start:].sum(axis=0) - own
            if has_fallen or _gain(rest, own) < ndtri(risk / _LOOKS):
                clearly_worse.add(name)
            starting[start].append(name)
        for start, names in starting.items():
            periods = [now for now in self.labelled if now >= start]
            # Chance alone must not make the whole look weak, or no group would be named.
            overall = _at_best(pooled([self.overall[now] for now in periods]), self.rules.alpha)
            # With the two largest, so that there is always a group to compare with.
            shown = dict.fromkeys([*trends.names[:2], *names])
            seen = self.history.pooled_groups(trends.attribute, periods, shown)
            found = [f for f in self._of_groups(trends, overall, seen) if f.group in names]
            hopeful = seen | {
                str(f.group): _at_best(seen[str(f.group)], self.rules.alpha / groups) for f in found
            }
            weak_at_best = {finding.group for finding in self._of_groups(trends, overall, hopeful)}
            for finding in found:
                if finding.group in clearly_worse or finding.group in weak_at_best:
                    yield self._standing(finding, start)

    def _of_groups(
        self, trends: Trends, overall: Confusion, groups: dict[str, Confusion]
    ) -> Sequence[Finding]:
        attribute = AttributeCounts(trends.attribute, next(iter(groups), None), groups)
        faults = task_of(self.rules).weak_model(Counts(overall, (attribute,)), self.rules)
        return [fault for fault in faults if fault.group]


def _hits(true_rate: Shares, false_rate: Shares) -> Floats:
    parts = []
    for rate in (true_rate, false_rate):
        parts += [np.nan_to_num(rate.value) * rate.size, rate.size]
    return np.stack(parts, axis=-1)


def _fewest_cases(hits: Floats) -> Floats:
    return np.asarray(np.minimum(hits[..., 1], hits[..., 3]))


def _gain(before: Floats, after: Floats) -> Floats:
    """By how many standard errors the lead is larger `after` (Agresti and Caffo, 2000)."""
    hits = np.stack([before, after])
    cases = hits[..., 1::2] + 2
    rates = (hits[..., 0::2] + 1) / cases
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


def _without_labels(counts: GroupCounts) -> Confusion:
    chosen, rows = SELECTION_RATE.counts(counts)
    return Confusion(unlabelled_selected=chosen, unlabelled_not_selected=rows - chosen)


def _only_labelled_decision(counts: Confusion) -> bool | None:
    """True if hardly any but the positive decisions have labels, and False if the negative."""
    chosen, rows = SELECTION_RATE.counts(counts)
    if not 0 < chosen < rows:
        return None
    of_positive = (counts.tp + counts.fp) / chosen
    of_negative = (counts.tn + counts.fn) / (rows - chosen)
    if min(of_positive, of_negative) >= _ONE_SIDED * max(of_positive, of_negative):
        return None
    return of_positive > of_negative


def _rates(counts: Confusion) -> list[float]:
    """The true and the false positive rate, if there are both."""
    yes, no = TRUE_POSITIVE_RATE.estimate(counts), FALSE_POSITIVE_RATE.estimate(counts)
    return [yes.value, no.value] if yes and no else []


def _collapse(earlier: Confusion, present: Confusion, hopeful: Confusion) -> list[Finding]:
    """A model that is still better than chance, but even at best has lost most of its lead."""
    before, now, best = _rates(earlier), _rates(present), _rates(hopeful)
    if not (before and now and best) or best[0] - best[1] >= _LEAD_KEPT * (before[0] - before[1]):
        return []
    return [Finding(code="model_collapses", evidence={"before": before, "now": now})]


def _at_best(counts: Confusion, alpha: float) -> Confusion:
    """The counts of the best model that could have given these by chance."""
    intervals = ScoreIntervals(2 * alpha)  # only one end is used
    yes, no = TRUE_POSITIVE_RATE.estimate(counts), FALSE_POSITIVE_RATE.estimate(counts)
    if yes and no:
        up, down = intervals.rate(yes)[1] - yes.value, no.value - intervals.rate(no)[0]
        reach = hypot(up, down) or 1  # that of the lead's interval, which the two rates share
        positives, negatives = yes.effective_counts[1], no.effective_counts[1]
        tp = min(positives, ceil((yes.value + up * up / reach) * positives))
        fp = max(0, floor((no.value - down * down / reach) * negatives))
        return Confusion(tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp)
    # Without labels, the best model is the one that is furthest from deciding alike for all.
    share = SELECTION_RATE.estimate(counts)
    if not share:
        return counts
    low, high = intervals.rate(share)
    selected = round(min(max(0.5, low), high) * counts.rows)
    return Confusion(unlabelled_selected=selected, unlabelled_not_selected=counts.rows - selected)
