"""Audit the decisions of a release, and put all that was found in a record."""

import logging
from dataclasses import dataclass, replace

from faircode.toolkit.auditing import Auditor, Correlations, correlations
from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import metric_named, task_of
from faircode.toolkit.results import AuditResult, Finding
from faircode.toolkit.rows import CodedRows, is_on_cluster
from pipeline.decisions.base import Decisions
from pipeline.outputs.stored import Stored
from pipeline.record.decision_bits import RowKey, row_key
from pipeline.record.local_law import law_tables
from pipeline.record.schema import Candidate, MitigationFacts, Pairing, Record, headline
from pipeline.record.search import MaskedGap
from pipeline.review.compare import with_comparison
from pipeline.review.gate import apply_gate, gate_of, with_gate
from pipeline.workflow.inputs import Origin
from pipeline.workflow.job import Job
from pipeline.workflow.provenance import provenance_of

log = logging.getLogger(__name__)
_MAX_PAIRED_ROWS = 5_000_000


@dataclass(frozen=True)
class Audited:
    """`alternatives` are the candidates of a search, with the audit of each that has one."""

    decisions: Decisions
    auditor: Auditor
    result: AuditResult  # as it is published, with small groups protected
    mitigation: MitigationFacts | None
    alternatives: list[tuple[Candidate, AuditResult | None]]


def audit_decisions(decisions: Decisions) -> Audited:
    auditor = _checked_auditor(decisions)
    log.debug("Comparing the groups")
    result = auditor.publishable.despite(decisions.findings)
    if decisions.split:
        from pipeline.decisions.drivers import drivers

        parts, notices = drivers(
            decisions.split, len(decisions.model.inputs), result, auditor.counter
        )
        result = auditor.with_drivers(result, parts)
        decisions = replace(decisions, notices=[*decisions.notices, *notices])
    mitigation = _before_and_after(decisions, result)
    alternatives = [_audit_candidate(candidate, own) for candidate, own in decisions.alternatives]
    return Audited(decisions, auditor, result, mitigation, alternatives)


def _checked_auditor(decisions: Decisions) -> Auditor:
    auditor = Auditor(decisions.rows, decisions.spec)
    if decisions.check:
        decisions.check(auditor.counts.overall)
    return auditor


def _before_and_after(decisions: Decisions, after: AuditResult) -> MitigationFacts | None:
    """The facts of a mitigation, with the headline figures without it and with it."""
    facts = decisions.mitigation
    if facts is None or decisions.unmitigated is None:
        return facts
    before = _checked_auditor(decisions.unmitigated).publishable
    headlines = {
        "before": headline(before.results, facts.attribute),
        "after": headline(after.results, facts.attribute),
    }
    return facts.model_copy(update=headlines)


def _audit_candidate(
    candidate: Candidate, decisions: Decisions | None
) -> tuple[Candidate, AuditResult | None]:
    if decisions is None:
        return candidate, None
    result = _checked_auditor(decisions).publishable
    found = result.results
    on_test_rows = {
        "test": headline(found),
        "outcome": found.outcome,
        "gaps": found.gaps,
        "masked_gap": _masked_gap(result),
    }
    return candidate.model_copy(update=on_test_rows), result


def _masked_gap(result: AuditResult) -> MaskedGap | None:
    """That of its first confirmed warning, unless the figures behind that are withheld."""
    for finding in result.findings:
        has_figures = finding.evidence and not finding.evidence.get("withheld")
        if finding.confirmed and finding.code == "masked_error_gap" and has_figures:
            return MaskedGap(
                attribute=str(finding.attribute),
                groups=(str(finding.group), str(finding.reference)),
                accuracy=_size_of_gap(finding, "accuracy_equality_diff"),
                equalized_odds=_size_of_gap(finding, "equalized_odds_diff"),
            )
    return None


def _size_of_gap(finding: Finding, metric: str) -> float:
    """The largest difference between the finding's two groups, among the metric's rates."""
    pairs = [finding.sides(rate) for rate in metric_named(metric).measures]
    return max(abs(ours.value - theirs.value) for ours, theirs in filter(None, pairs))


def make_record(job: Job, audited: Audited, origin: Origin) -> tuple[Record, bytes | None]:
    """With the sealed decisions, by which the next audit of these rows can be paired with this."""
    rows = _pairable_rows(audited)
    key = row_key(rows, origin.sha256(), origin.secret) if rows else None
    pairing, sealed = None, None
    if rows and key:
        pairing, sealed = key.seal(rows.decisions)
    record = _record(job, audited, origin, pairing)
    if job.baseline:
        paired = _correlations(audited, job.baseline, rows, key) if rows and key else None
        record = with_comparison(job.baseline.record, record, paired)
    record = with_gate(record)
    candidates = [_with_decision(own, result, record) for own, result in audited.alternatives]
    return record.model_copy(update={"alternatives": candidates}), sealed


def _with_decision(candidate: Candidate, result: AuditResult | None, record: Record) -> Candidate:
    """Only the chosen candidate is judged against the baseline."""
    if candidate.chosen:
        return candidate.model_copy(update={"decision": gate_of(record).decision})
    if result is None:
        return candidate
    own = {
        "counts": result.counts,
        "findings": result.findings,
        "explanation": result.explanation,
        "comparison": None,
    }
    try:
        gate = apply_gate(record.model_copy(update=own), record.settings.gate)
    except InputError:  # a waiver names a group that only the baseline had
        return candidate
    return candidate.model_copy(update={"decision": gate.decision})


def _pairable_rows(audited: Audited) -> CodedRows | None:
    """The rows one by one. They never leave a cluster, and too many are not fetched."""
    decisions = audited.decisions
    if decisions.coded:
        return decisions.coded
    if is_on_cluster(decisions.rows) or not task_of(decisions.spec).can_pair(decisions.spec):
        return None
    if audited.auditor.counts.overall.rows > _MAX_PAIRED_ROWS:
        return None
    return audited.auditor.counter.coded_rows()


def _correlations(
    audited: Audited, baseline: Stored[Record], rows: CodedRows, key: RowKey
) -> Correlations | None:
    """How the baseline's decisions go with these, if both were made on the same rows."""
    row_count = audited.auditor.counts.overall.rows
    old_decisions = key.open(baseline.decisions, baseline.record.provenance.pairing, row_count)
    if old_decisions is None:
        return None
    protected_counter, _ = audited.auditor.protected
    result = audited.result
    counted = protected_counter.as_counted(rows)
    return correlations(counted, old_decisions, result.counts, result.rules)


def _record(job: Job, audited: Audited, origin: Origin, pairing: Pairing | None) -> Record:
    config = job.inputs.config
    decisions, auditor, result = audited.decisions, audited.auditor, audited.result
    task = task_of(job.spec)
    provenance = provenance_of(
        job,
        decisions,
        origin,
        rows_decided=auditor.counts.overall.rows,
        rows_published=result.counts.overall.rows,
        pairing=pairing,
    )
    local_law = None
    if config.report.local_law_144:
        local_law = law_tables(config, auditor.counts, auditor.every_score)
    return Record(
        spec=task.completed(job.spec, result.counts),
        metrics=tuple(metric.name for metric in task.metrics),
        settings=job.settings,
        provenance=provenance,
        counts=result.counts,
        results=result.results,
        findings=result.findings,
        notices=list(decisions.notices),
        explanation=result.explanation,
        scores=result.scores,
        proxies=list(decisions.proxies),
        mitigation=audited.mitigation,
        alternatives=[candidate for candidate, _ in audited.alternatives],
        search=decisions.search,
        history=job.beginning.earlier_audits() if job.beginning else [],
        branding=job.branding,
        local_law=local_law,
    )
