"""From the counts of each period to everything that monitoring concludes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from faircode.decision.policy import Policy
from faircode.findings import MODEL_FINDINGS, Finding, as_evidence
from faircode.inference.averages import gap_size
from faircode.measures.metrics import Metric
from faircode.measures.rates import SELECTION_RATE
from faircode.monitoring.alarms import Alarm, GapWatch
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
from faircode.monitoring.status import Status, statuses
from faircode.monitoring.trends import Trends
from faircode.monitoring.watched import Watch, accepted_ends, only_reported
from faircode.spec import AuditSpec
from faircode.tasks import metric_named, task_of

# The counts that a record stores cannot show these.
OBSTACLES = (*MODEL_FINDINGS, "undated_harm")
# A *risk* is the chance of a false alarm. The spec's alpha is shared out in these parts.
_RISK_OF_GAPS = 0.8
_RISK_OF_MODEL = 0.1
_RISK_OF_BLIND_SPOTS = 0.1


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
    watch = Watch(history, spec, policy)
    leaps = list(base_rate_leaps(history))
    doubted = doubted_periods(history, leaps)
    trends = {name: Trends(history, name, doubted, spec) for name in history.groups}
    watched = [own for name, own in trends.items() if policy.includes(name)]

    # While a failure stands, no gap that it bears on is cleared.
    failures = model_failures(watch, watched, doubted, spec.alpha * _RISK_OF_MODEL)
    broken = _broken_periods(history, failures)
    alarms = _gap_alarms(watch, watched, watch.metrics, broken)
    failures += [replace(finding, confirmed=True) for finding in obstacles]
    failures += _harm_in_undated_rows(watch)
    failures += lost_present(history, spec)
    blind = list(blind_spots(watch, watched, spec.alpha * _RISK_OF_BLIND_SPOTS))
    gaps = list(_alarm_findings(alarms, watch, trends))
    if not any(finding.confirmed for finding in (*failures, *blind, *gaps)):
        failures += _alarm_before_the_break(watch)

    changes = _other_changes(history, spec, told=[*failures, *blind])
    reported = _gaps_only_reported(watch, watched, broken)
    findings = (*failures, *blind, *gaps, *reported, *leaps, *changes, *gaps_in_the_data(history))
    states = [status for own in watched for status in statuses(watch, own, alarms, failures)]
    return Judgement(alarms, tuple(states), findings, trends)


def _other_changes(history: History, spec: AuditSpec, told: Sequence[Finding]) -> list[Finding]:
    """Changes in the decisions and the groups that raise no alarm, unless they are told already."""
    changes: list[Finding] = []
    if not any(finding.code in ("constant_decision", "decisions_leap") for finding in told):
        changes += shifting_decisions(history, spec)
    subjects = {(finding.code, finding.attribute, finding.group) for finding in told}
    for finding in changing_groups(history, spec):
        if (finding.code, finding.attribute, finding.group) not in subjects:
            changes.append(finding)
    return changes


def _broken_periods(history: History, failures: Sequence[Finding]) -> list[int]:
    """Those in which all got one decision, and those since the model has failed for everyone."""
    starts = [(f.evidence or {})["judged_from"] for f in failures if f.group is None]
    first = min(map(history.names.index, starts), default=len(history.periods))
    broken = []
    for now, counts in enumerate(history.overall):
        selected, rows = SELECTION_RATE.counts(counts)
        if now >= first or selected in (0, rows):
            broken.append(now)
    return broken


def _alarm_before_the_break(watch: Watch) -> list[Finding]:
    """A few rows that are dated well after all others do not end an alarm."""
    earlier = before_the_break(watch.history)
    if not earlier:
        return []
    # The undated rows are judged already, and `as_of` is not about the earlier periods.
    earlier = replace(earlier, undated=0, undated_counts=None)
    findings = judge(earlier, replace(watch.spec, period=None), watch.policy).findings
    if not any(finding.confirmed for finding in findings):
        return []
    evidence = {"period": earlier.names[-1], "last": watch.history.names[-1]}
    return [Finding(code="dates_apart", confirmed=True, evidence=evidence)]


def _harm_in_undated_rows(watch: Watch) -> list[Finding]:
    """They are judged as a period of their own, so that losing its dates hides no harm."""
    history, spec, policy = watch.history, watch.spec, watch.policy
    if not history.undated_counts:
        return []
    period = PeriodCounts("undated", "", history.undated_counts)
    alone = Watch(History(history.by, (period,), history.groups, latest=0), spec, policy)
    watched = [
        Trends(alone.history, name, (), spec) for name in history.groups if policy.includes(name)
    ]
    has_gap = bool(_gap_alarms(alone, watched, alone.metrics))
    fails = bool(model_failures(alone, watched, (), spec.alpha * _RISK_OF_MODEL))
    if has_gap or fails or undated_rows_differ(history, spec.alpha * _RISK_OF_BLIND_SPOTS):
        evidence = {"rows": history.undated, "has_gap": has_gap, "model_fails": fails}
        return [Finding(code="undated_harm", confirmed=True, evidence=evidence)]
    return []


def _gap_alarms(
    watch: Watch,
    attributes: Sequence[Trends],
    metrics: Sequence[Metric],
    broken: Sequence[int] = (),
) -> tuple[Alarm, ...]:
    """The risk is shared equally between attributes, then between each one's directed gaps."""
    history = watch.history
    compared = [trends for trends in attributes if len(trends.names) > 1]
    alarms: list[Alarm] = []
    for trends in compared:
        each_metric = [GapWatch(watch, trends, metric) for metric in metrics]
        directed_gaps = sum(own.gap_count for own in each_metric)
        for own in each_metric:
            risk = watch.spec.alpha * _RISK_OF_GAPS / len(compared) / directed_gaps
            alarms += own.alarms(risk, broken)

    def urgency(alarm: Alarm) -> tuple[bool, bool, bool, float]:
        """Standing ones, then those against the reference, then plain differences by size."""
        metric = metric_named(alarm.metric)
        is_between_others = alarm.reference != history.reference(alarm.attribute)
        size = 0 if metric.is_ratio else abs(alarm.value or 0)
        return bool(alarm.ended), is_between_others, not metric.is_primary, -size

    return tuple(sorted(alarms, key=urgency))


def _gaps_only_reported(
    watch: Watch, attributes: Sequence[Trends], broken: Sequence[int]
) -> list[Finding]:
    """For each attribute and each metric that raises no alarm, the first gap that would."""
    metrics = only_reported(watch.policy, watch.history, watch.spec)
    first: dict[tuple[str, str], Alarm] = {}
    for gap in _gap_alarms(watch, attributes, metrics, broken):
        if not gap.ended:
            first.setdefault((gap.attribute, gap.metric), gap)
    return [
        Finding(
            code="gap_only_reported",
            attribute=gap.attribute,
            group=gap.group,
            reference=gap.reference,
            metric=gap.metric,
            confirmed=False,
            evidence={"metric": gap.metric, "value": gap.value, "since": gap.since},
        )
        for gap in first.values()
    ]


def _alarm_findings(
    alarms: Sequence[Alarm], watch: Watch, trends: Mapping[str, Trends]
) -> Iterator[Finding]:
    """One for each pair of groups, unless it only repeats that a group stands out."""
    by_pair: dict[tuple[str, str, str, bool], list[Alarm]] = defaultdict(list)
    for alarm in alarms:
        by_pair[alarm.attribute, alarm.group, alarm.reference, bool(alarm.ended)].append(alarm)
    apart_from_reference: set[tuple[str, str, bool]] = set()
    named: set[tuple[str, str, bool]] = set()
    for (attribute, group, reference, has_ended), own in by_pair.items():
        sides = {(attribute, name, has_ended) for name in (group, reference)}
        if reference == watch.history.reference(attribute):
            apart_from_reference.add((attribute, group, has_ended))
        elif sides & apart_from_reference or sides <= named:
            continue
        named |= sides
        yield _alarm_finding(own, watch, trends[attribute])


def _alarm_finding(alarms: Sequence[Alarm], watch: Watch, trends: Trends) -> Finding:
    lead = alarms[0]
    shares = [alarm.labelled_share for alarm in alarms if alarm.labelled_share is not None]
    evidence = vars(lead) | {
        "also": sorted({alarm.metric for alarm in alarms} - {lead.metric}),
        "labelled_share": min(shares, default=None),
    }
    if not lead.ended:
        evidence |= _rates_during(lead, watch.history, trends)
    if accepted := _accepted(lead, watch.policy):
        evidence["accepted"] = accepted
    return Finding(
        code="alarm_ended" if lead.ended else "alarm",
        attribute=lead.attribute,
        group=lead.group,
        reference=lead.reference,
        metric=lead.metric,
        confirmed=not lead.ended,
        evidence=evidence,
    )


def _accepted(alarm: Alarm, policy: Policy) -> float | None:
    """The ceiling that the gap has passed, the same way round as its value, if it had one."""
    metric = metric_named(alarm.metric)
    is_higher = alarm.value is None or alarm.value > (1 if metric.is_ratio else 0)
    lowest, highest = accepted_ends(policy, metric, alarm.attribute, alarm.group, alarm.reference)
    return highest if is_higher else lowest


def _rates_during(alarm: Alarm, history: History, trends: Trends) -> dict[str, Any]:
    """The two groups' rates since the excess began, and whether accuracy would hide their gap."""
    task, metric = task_of(trends.rules), metric_named(alarm.metric)
    names = [alarm.group, alarm.reference]
    telling = trends.periods_with_cases(metric.measure, [trends.places[name] for name in names])
    periods = telling[telling >= history.names.index(alarm.since)].tolist()
    groups = history.pooled_groups(alarm.attribute, periods, names).values()

    evidence: dict[str, Any] = {}
    ours, theirs = (metric.measure.estimate(counts) for counts in groups)
    if ours and theirs:
        evidence |= as_evidence({metric.measure: (ours, theirs)})
    ours, theirs = (task.similar.estimate(counts) for counts in groups)
    if ours and theirs and metric.part_of is task.hidden_errors:
        evidence["is_masked"] = gap_size((ours, theirs)) <= trends.rules.small_accuracy_gap
    return evidence
