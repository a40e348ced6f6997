"""From the counts of each period to everything that monitoring concludes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from faircode.decision.policy import Policy
from faircode.findings import MODEL_FINDINGS, Finding, as_evidence
from faircode.inference.averages import gap_size
from faircode.measures.rates import ACCURACY, SELECTION_RATE
from faircode.monitoring.alarms import Alarm, GapWatch, pair_count
from faircode.monitoring.blind_spots import blind_spots
from faircode.monitoring.feed import before_the_break, lost_present, undated_rows_differ
from faircode.monitoring.history import History, PeriodCounts
from faircode.monitoring.model_checks import model_failures
from faircode.monitoring.shifts import (
    base_rate_leaps,
    changing_groups,
    doubted_periods,
    gaps_in_the_data,
    shifting_decisions,
)
from faircode.monitoring.status import Present, Status, statuses
from faircode.monitoring.trends import Trends
from faircode.monitoring.watched import group_limits, watched_metrics
from faircode.spec import AuditSpec
from faircode.tasks import metric_named
from faircode.tasks.binary.metrics import EQUALIZED_ODDS

# The counts that a record stores cannot show these.
OBSTACLES = (*MODEL_FINDINGS, "undated_harm")
# How the chance of a false alarm is shared out.
_RISK_OF_GAPS, _RISK_OF_MODEL, _RISK_OF_BLIND_SPOTS = 0.8, 0.1, 0.1


@dataclass(frozen=True)
class Judgement:
    """A finding is `confirmed` if it raises the alarm: by a gap, the model or a blind spot."""

    alarms: tuple[Alarm, ...]
    statuses: tuple[Status, ...]
    findings: tuple[Finding, ...]
    trends: Mapping[str, Trends]


def judge(
    history: History, spec: AuditSpec, policy: Policy, obstacles: Sequence[Finding] = ()
) -> Judgement:
    """`obstacles` are findings that the periods' counts cannot show. Each raises the alarm."""
    leaps = list(base_rate_leaps(history))
    doubts = doubted_periods(history, leaps)
    trends = {name: Trends(history, name, doubts, spec) for name in history.groups}
    watched = [own for name, own in trends.items() if policy.includes(name)]

    failures = model_failures(history, trends, doubts, spec, policy, spec.alpha * _RISK_OF_MODEL)
    alarms = _gap_alarms(history, watched, spec, policy, _broken_periods(history, failures))
    failures += [replace(finding, confirmed=True) for finding in obstacles]
    failures += _harm_in_undated_rows(history, spec, policy)
    failures += lost_present(history, spec)
    blind = list(blind_spots(history, watched, spec, policy, spec.alpha * _RISK_OF_BLIND_SPOTS))

    told = {(finding.code, finding.attribute, finding.group) for finding in blind}
    changes = [
        finding
        for finding in changing_groups(history, spec)
        if (finding.code, finding.attribute, finding.group) not in told
    ]
    gaps = list(_alarm_findings(alarms, history, trends))
    if not any(finding.confirmed for finding in (*failures, *blind, *gaps)):
        failures += _alarm_before_the_break(history, spec, policy)
    if not any(finding.code in ("constant_decision", "decisions_leap") for finding in failures):
        changes = [*shifting_decisions(history, spec), *changes]
    findings = [*failures, *blind, *gaps, *leaps, *changes, *gaps_in_the_data(history)]
    states = [
        status
        for own in watched
        for status in _statuses(history, own, spec, policy, alarms, failures)
    ]
    return Judgement(alarms, tuple(states), tuple(findings), trends)


def _broken_periods(history: History, failures: Sequence[Finding]) -> list[int]:
    """Those in which all got one decision, and those since the model has failed for everyone."""
    starts = [(f.evidence or {})["judged_from"] for f in failures if f.group is None]
    first = min(map(history.names.index, starts), default=len(history.periods))
    broken = []
    for now, period in enumerate(history.periods):
        chosen, rows = SELECTION_RATE.counts(period.counts.overall)
        if now >= first or chosen in (0, rows):
            broken.append(now)
    return broken


def _alarm_before_the_break(history: History, spec: AuditSpec, policy: Policy) -> list[Finding]:
    """A few rows that are dated well after all others do not end an alarm."""
    earlier = before_the_break(history)
    if not earlier:
        return []
    # The undated rows are judged already, and `as_of` is not about the earlier periods.
    earlier = replace(earlier, undated=0, undated_counts=None)
    findings = judge(earlier, replace(spec, period=None), policy).findings
    if not any(finding.confirmed for finding in findings):
        return []
    evidence = {"period": earlier.names[-1], "last": history.names[-1]}
    return [Finding(code="dates_apart", confirmed=True, evidence=evidence)]


def _harm_in_undated_rows(history: History, spec: AuditSpec, policy: Policy) -> list[Finding]:
    """They are judged as a period of their own, so that losing its dates hides no harm."""
    if not history.undated_counts:
        return []
    period = PeriodCounts("undated", "", history.undated_counts)
    alone = History(history.by, (period,), history.groups, latest=0)
    trends = {name: Trends(alone, name, (), spec) for name in history.groups}
    watched = [own for name, own in trends.items() if policy.includes(name)]
    has_gap = bool(_gap_alarms(alone, watched, spec, policy))
    fails = bool(model_failures(alone, trends, (), spec, policy, spec.alpha * _RISK_OF_MODEL))
    if has_gap or fails or undated_rows_differ(history, spec.alpha * _RISK_OF_BLIND_SPOTS):
        evidence = {"rows": history.undated, "has_gap": has_gap, "model_fails": fails}
        return [Finding(code="undated_harm", confirmed=True, evidence=evidence)]
    return []


def _gap_alarms(
    history: History,
    attributes: Sequence[Trends],
    spec: AuditSpec,
    policy: Policy,
    broken: Sequence[int] = (),
) -> tuple[Alarm, ...]:
    """The risk is shared equally between attributes, then between each one's directed gaps."""
    compared = [trends for trends in attributes if pair_count(trends)]
    metrics = watched_metrics(policy, history, spec)
    alarms: list[Alarm] = []
    for trends in compared:
        for metric in metrics:
            gaps = len(metrics) * 2 * pair_count(trends)
            risk = spec.alpha * _RISK_OF_GAPS / len(compared) / gaps
            limits = group_limits(policy, history, trends.attribute, metric, spec)
            alarms += GapWatch(trends, metric, limits, history.names).alarms(risk, broken)

    def urgency(alarm: Alarm) -> tuple[bool, bool, bool, float]:
        """Standing ones, then those against the reference, then plain differences by size."""
        metric = metric_named(alarm.metric)
        is_between_others = alarm.reference != history.groups[alarm.attribute][0]
        size = 0 if metric.is_ratio else abs(alarm.value or 0)
        return bool(alarm.ended), is_between_others, not metric.is_primary, -size

    return tuple(sorted(alarms, key=urgency))


def _alarm_findings(
    alarms: Sequence[Alarm], history: History, trends: Mapping[str, Trends]
) -> Iterator[Finding]:
    """One for each pair of groups, unless it only repeats that a group stands out."""
    by_pair: dict[tuple[str, str, str, bool], list[Alarm]] = defaultdict(list)
    for alarm in alarms:
        by_pair[alarm.attribute, alarm.group, alarm.reference, bool(alarm.ended)].append(alarm)
    apart_from_reference: set[tuple[str, str, bool]] = set()
    named: set[tuple[str, str, bool]] = set()
    for (attribute, group, reference, has_ended), own in by_pair.items():
        sides = {(attribute, name, has_ended) for name in (group, reference)}
        if reference == history.groups[attribute][0]:
            apart_from_reference.add((attribute, group, has_ended))
        elif sides & apart_from_reference or sides <= named:
            continue
        named |= sides
        yield _alarm_finding(own, history, trends[attribute])


def _alarm_finding(alarms: Sequence[Alarm], history: History, trends: Trends) -> Finding:
    lead = alarms[0]
    shares = [alarm.labelled_share for alarm in alarms if alarm.labelled_share is not None]
    evidence = vars(lead) | {
        "also": sorted({alarm.metric for alarm in alarms} - {lead.metric}),
        "labelled_share": min(shares, default=None),
    }
    if not lead.ended:
        evidence |= _rates_during(lead, history, trends)
    return Finding(
        code="alarm_ended" if lead.ended else "alarm",
        attribute=lead.attribute,
        group=lead.group,
        reference=lead.reference,
        metric=lead.metric,
        confirmed=not lead.ended,
        evidence=evidence,
    )


def _rates_during(alarm: Alarm, history: History, trends: Trends) -> dict[str, Any]:
    """The two groups' rates since the excess began, and whether accuracy would hide their gap."""
    rate, sides = metric_named(alarm.metric).measure, [alarm.group, alarm.reference]
    sizes = trends.estimates(rate).low.size[:, [trends.places[name] for name in sides]]
    telling = np.flatnonzero((sizes > 0).all(axis=1))
    periods = telling[telling >= history.names.index(alarm.since)].tolist()
    ours, theirs = history.pooled_groups(alarm.attribute, periods, sides).values()
    a, b = rate.estimate(ours), rate.estimate(theirs)
    evidence = as_evidence({rate: (a, b)}) if a and b else {}
    a, b = ACCURACY.estimate(ours), ACCURACY.estimate(theirs)
    if a and b and metric_named(alarm.metric).part_of is EQUALIZED_ODDS:
        evidence["is_masked"] = gap_size((a, b)) <= trends.rules.small_accuracy_gap
    return evidence


def _statuses(
    history: History,
    trends: Trends,
    spec: AuditSpec,
    policy: Policy,
    alarms: Sequence[Alarm],
    failures: Sequence[Finding],
) -> Iterator[Status]:
    alarms = [alarm for alarm in alarms if alarm.attribute == trends.attribute]
    groups = trends.listed({alarm.group for alarm in alarms})
    # Parity means nothing where the model does not work, or the present is not seen.
    works = np.ones(len(trends.names), dtype=bool)
    for failure in failures:
        if failure.group is None:
            works[:] = False
        elif failure.attribute == trends.attribute:
            works[trends.places[failure.group]] = False
    present = {labels: Present(history, trends, spec, labels=labels) for labels in (False, True)}
    for metric in watched_metrics(policy, history, spec):
        limits = group_limits(policy, history, trends.attribute, metric, spec)
        yield from statuses(
            trends,
            metric,
            groups,
            alarms=[alarm for alarm in alarms if alarm.metric == metric.name],
            cleared=present[metric.needs_labels].cleared(metric, limits) & np.outer(works, works),
            waived=np.isinf(limits),
            periods=history.names,
        )
