"""The rules of approval: what may be approved, for how long, and what makes an approval lapse."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any

from faircode.toolkit.auditing import (
    NEVER_ACCEPTED,
    acceptance_of,
    differing_settings,
    first_not_accepted,
)
from faircode.toolkit.basics import InputError, value_key
from faircode.toolkit.requests import AuditSpec, Policy
from faircode.toolkit.results import Acceptance, Statement
from faircode.toolkit.wording import accepted_sentence, worded_reason
from pipeline.config.sections import Audit, Gate
from pipeline.record.approval import Approval, CoveredAudit
from pipeline.record.migration import parse_record
from pipeline.record.schema import WORST_DECISION_FIRST, GateResult, Record
from pipeline.record.serving import audited_terms
from pipeline.review.gate import apply_gate, evidence_of

# The settings under `audit` that say how counts are judged, and not what is counted.
LIMITS = tuple(
    name for name in Audit.model_fields if name not in ("intersections", "min_group_size")
)


@dataclass(frozen=True)
class RegisteredAudit:
    """An audit of a version, with its audit.json as its run holds it."""

    run_id: str
    content: bytes

    @cached_property
    def record(self) -> Record:
        return parse_record(self.content, f"Run {self.run_id}")

    @property
    def sha256(self) -> str:
        return sha256(self.content).hexdigest()

    def judged_on(self, day: date) -> GateResult:
        return apply_gate(self.record, self.record.settings.gate, today=day)


def policy_of(
    record: Record, gate: Gate | None = None, limits: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The audit's own policy as plain settings, or what a file for `gate --config` makes of it."""
    return {
        "gate": (gate or record.settings.gate).model_dump(mode="json"),
        "audit": record.settings.audit.model_dump(mode="json", include=set(LIMITS))
        | dict(limits or {}),
    }


def policy_hash(policy: Mapping[str, Any]) -> str:
    return sha256(json.dumps(policy, sort_keys=True).encode()).hexdigest()


def unacceptable(result: GateResult) -> list[Statement]:
    """The reasons that nobody can accept."""
    return [reason for reason in result.reasons if reason.code in NEVER_ACCEPTED]


def refusal(results: Sequence[GateResult], *, accepts_gaps: bool) -> list[str]:
    """Why a version with these audits cannot be approved, in sentences. Empty if it can."""
    if not results:
        return ["It has not been audited."]
    reasons = [reason.message for result in results for reason in unacceptable(result)]
    if reasons:
        return ["A broken model, or an audit that cannot be trusted, is never accepted.", *reasons]
    summaries = [result.summary for result in results if not result.passed]
    if summaries and not accepts_gaps:
        way_out = "To accept its gaps at their present size, add --accept REASON and --until DATE."
        return [*dict.fromkeys(summaries), way_out]
    return []


def covered(
    audit: RegisteredAudit, result: GateResult, today: date, *, is_rejected: bool = False
) -> CoveredAudit:
    record, acceptance = audit.record, Acceptance()
    if not is_rejected:
        acceptance = acceptance_of(evidence_of(record, today), record.settings.gate.policy())
    judged_gaps = acceptance.controlled_gaps if record.settings.gate.controlled else acceptance.gaps
    return CoveredAudit(
        run_id=audit.run_id,
        sha256=audit.sha256,
        policy_sha256=policy_hash(policy_of(record)),
        decision=result.decision,
        summary=result.summary,
        terms=audited_terms(record),
        acceptance=acceptance,
        gaps_in_words=tuple(
            accepted_sentence(gap, record.spec) for gap in judged_gaps if not gap.is_tolerated
        ),
    )


def last_day(
    record: Record, acceptance: Acceptance, today: date, until: date | None
) -> date | None:
    """An approval does not outlast a waiver that it rests on."""
    policy = record.settings.gate.policy()
    ends = sorted({date.fromisoformat(waiver.until) for waiver in policy.waivers if waiver.until})
    for end in ends:
        if today <= end < (until or date.max):
            day_after = evidence_of(record, end + timedelta(days=1))
            if first_not_accepted(day_after, policy, acceptance):
                return end
    return until


def accepted_for(
    spec: AuditSpec, approval: Approval, audits: Mapping[str, RegisteredAudit]
) -> Acceptance:
    """What the approval accepts, of the covered audits whose gaps mean the same as this spec's."""
    acceptance = Acceptance()
    for own in approval.audits:
        if is_comparable(audits[own.run_id].record, spec):
            acceptance += own.acceptance
    return acceptance


def is_comparable(record: Record, spec: AuditSpec) -> bool:
    """Decisions without labels can be set against an audit with any label."""
    if not spec.label:
        spec = replace(spec, label=record.spec.label)
    return not differing_settings(record.spec, spec)


def why_lapsed(approval: Approval, audits: Mapping[str, RegisteredAudit]) -> str | None:
    """`audits` has the covered ones and all later ones, so that retiring one revives nothing."""
    for own in approval.audits:
        if own.run_id not in audits or audits[own.run_id].sha256 != own.sha256:
            return f"The audit that it covers, in run {own.run_id}, was changed or removed."
    for run_id in sorted(audits.keys() - approval.known_audits):
        for finding in _what_is_worse(audits[run_id], approval, audits):
            record = audits[run_id].record
            waivers = [own.waiver() for own in record.settings.gate.waive]
            ends_sooner = any(own.has_expired(approval.until or date.max) for own in waivers)
            when = " once its waivers end" if ends_sooner else ""
            return f"The audit of {record.provenance.day} is worse{when}. {finding}"
    return None


def _what_is_worse(
    later: RegisteredAudit, approval: Approval, audits: Mapping[str, RegisteredAudit]
) -> Iterator[str]:
    """It is judged as on the approval's last day, so its waivers count only if they last."""
    day, record = approval.until or date.max, later.record
    result = later.judged_on(day)
    rank = WORST_DECISION_FIRST.index
    if rank(result.decision) < min(rank(own.decision) for own in approval.audits):
        yield result.summary
    evidence = evidence_of(record, day)
    acceptance = accepted_for(record.spec, approval, audits)
    if reason := first_not_accepted(evidence, record.settings.gate.policy(), acceptance):
        yield worded_reason(reason, record.spec).message

    # A milder policy of its own must not hide a harm that the approved policy would count.
    for own in approval.audits:
        approved = audits[own.run_id].record
        policy = _policy_for(record, approved)
        if policy is None or policy_of(approved) == policy_of(record):
            continue
        limits = replace(record.spec, **limits_of(approved))
        if reason := first_not_accepted(evidence, policy, acceptance, limits, only_failures=True):
            yield f"By the approved policy: {worded_reason(reason, limits).message}"


def limits_of(record: Record) -> dict[str, Any]:
    return {name: getattr(record.spec, name) for name in LIMITS}


def _policy_for(later: Record, approved: Record) -> Policy | None:
    """As much of the approved policy as applies to the later audit, if any does."""
    policy = approved.settings.gate.policy()
    names = [attribute.name for attribute in later.counts.single]
    gated = {value_key(name) for name in policy.attributes or names}
    attributes = [name for name in names if value_key(name) in gated]
    if later.spec.task != approved.spec.task or not attributes:
        return None
    waivers = []
    for waiver in policy.waivers:
        try:
            waivers.append(waiver.in_audit(later.counts, ()))
        except InputError:  # it is about a group that this audit lacks
            continue
    has_controls = bool(later.spec.controls) and later.spec.alpha == approved.spec.alpha
    return replace(
        policy,
        attributes=attributes,
        waivers=waivers,
        controlled=policy.controlled and has_controls,
        no_regression=False,
    )
