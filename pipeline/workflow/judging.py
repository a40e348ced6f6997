"""The `gate` command: hold stored audits against a policy, and a version against its approval."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import Statement
from faircode.toolkit.wording import Line, Summary
from pipeline.config.loading import read_policy
from pipeline.config.sections import Gate
from pipeline.outputs.folder import is_among
from pipeline.outputs.stored import Stored, open_audits
from pipeline.record.schema import WORST_DECISION_FIRST, GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.record.standing import Standing
from pipeline.record.summary import summarise
from pipeline.review.approving import policy_hash, policy_of, unacceptable
from pipeline.review.gate import apply_gate, gate_markdown
from pipeline.sources.source import file_sha256
from pipeline.workflow.republishing import launching_run

if TYPE_CHECKING:
    from pipeline.tracking.session import Run
    from pipeline.tracking.version_state import VersionReader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SignOff:
    """What a registered version has besides its audits."""

    version: tuple[str, str]
    standing: Standing
    terms: tuple[str, ...] = ()  # the entry's reason and conditions
    has_alarm: bool = False


@dataclass(frozen=True)
class Verdict:
    """Each audit's result, the worst first. Only a registered version can have several."""

    audits: list[tuple[Record, GateResult]]
    sign_off: SignOff | None = None
    other_policy: Mapping[str, Any] | None = None  # where it is not the audits' own

    @property
    def audits_pass(self) -> bool:
        return all(result.passed for _, result in self.audits)

    @property
    def passed(self) -> bool:
        """Whether it may ship. An acceptance is of the gaps under the audits' own policy."""
        state = self.sign_off.standing.state if self.sign_off else "none"
        if state == "rejected":
            return False
        is_sound = not any(unacceptable(result) for _, result in self.audits)
        return self.audits_pass or (state == "accepted" and is_sound and not self.other_policy)

    def summary(self, record: Record, result: GateResult) -> Summary:
        """The audit's own decision stays the headline, whatever was approved."""
        summary = summarise(record, result)
        answer, caveats = summary.answer, list(self._remarks())
        if self.passed and not result.passed:
            answer = "It may ship all the same, since an approval accepts its gaps."
        elif self.audits_pass and not self.passed:
            answer = "It may not ship all the same, since it was rejected."
        return replace(summary, answer=answer, caveats=[*caveats, *summary.caveats])

    def _remarks(self) -> list[Line]:
        lines = []
        if self.other_policy:
            digest = policy_hash(self.other_policy)
            text = f"--config differs from the policy of the audit. Its SHA-256 is {digest}."
            lines.append(Line(text, "Another policy:"))
        if not self.sign_off:
            return lines
        standing = self.sign_off.standing
        sentences = [standing.in_words, *self.sign_off.terms]
        if standing.is_in_force and self.other_policy:
            sentences.append("That was under the audit’s policy, so this gate does not rely on it.")
        elif standing.is_in_force and self.passed:
            sentences.append(f"The gate relies on this approval, in run {standing.run_id}.")
        elif standing.state == "rejected":
            sentences.append(f"The rejection is in run {standing.run_id}.")
        else:
            sentences.append("The gate goes by the audits alone.")
        lines.append(Line(" ".join(sentences), "Approval:"))
        if self.sign_off.has_alarm:
            lines.append(Line("An alarm stands. The version’s page links its run.", "Monitoring:"))
        return lines


def run_gate(
    reference: str, config: Path | None, summary: Path | None, announce: Callable[[Verdict], None]
) -> Verdict:
    """The verdict is announced before it is written anywhere, since writing may fail."""
    with launching_run("gate") as run:
        today = datetime.now(UTC).date()  # a waiver or an approval may have expired
        audits, sign_off = _open(reference, today)
        if summary:
            _check_summary_is_no_input(summary, audits, config)
        policy, limits = read_policy(config) if config else (None, {})
        log.debug("Judging the audit")
        verdict = replace(_judge(audits, policy, limits, today), sign_off=sign_off)
        announce(verdict)
        # A record that was read from a folder is no reason to go to a store.
        if verdict.other_policy and not audits[0].read_from:
            _leave_trace(verdict)
        if summary:
            _append_summary(summary, verdict)
        if run:
            _log(run, verdict)
    return verdict


def _open(reference: str, today: date) -> tuple[list[Stored[Record]], SignOff | None]:
    if reference.startswith("models:"):
        from pipeline.tracking.approvals import find_version

        if reader := find_version(reference):
            return _open_version(reader, reference, today)
    return open_audits(reference), None


def _open_version(
    reader: "VersionReader", reference: str, today: date
) -> tuple[list[Stored[Record]], SignOff]:
    """Its tags are read once, so that the approval is held against the audits that are judged."""
    state = reader.state()
    audits = [reader.audit(audit.run_id) for audit in state.standing_audits]
    if not audits:
        raise InputError(f"{reference} has not been audited. Run with --model {reference}.")
    standing = reader.standing(state, today)
    terms = reader.terms(standing) if standing.is_in_force or standing.state == "rejected" else ()
    sign_off = SignOff(state.key, standing, terms, has_alarm=state.alarm == "standing")
    return [Stored(audit.record, audit.content) for audit in audits], sign_off


def _check_summary_is_no_input(
    summary: Path, audits: list[Stored[Record]], config: Path | None
) -> None:
    if not summary.is_file():
        return
    files_read = list(audits[0].read_from)
    if config:
        files_read.append(config)
    data_hashes = {audit.record.provenance.data.sha256 for audit in audits}
    if is_among(summary, files_read) or file_sha256(summary) in data_hashes:
        raise InputError("--summary names one of the audit's inputs. Name another file.")


def _judge(
    audits: list[Stored[Record]], policy: Gate | None, limits: dict[str, Any], today: date
) -> Verdict:
    """What the config leaves unsaid is taken from each audit's own record."""
    judged, other_policy = [], None
    for audit in audits:
        record = audit.record
        result = apply_gate(
            record, policy or record.settings.gate, replace(record.spec, **limits), today
        )
        judged.append((record, _with_caveats(result, record)))
        applied = policy_of(record, policy, limits)
        if applied != policy_of(record):
            other_policy = other_policy or applied
    judged.sort(key=lambda audit: WORST_DECISION_FIRST.index(audit[1].decision))
    return Verdict(judged, other_policy=other_policy)


def _with_caveats(result: GateResult, record: Record) -> GateResult:
    """As notes, they reach the terminal, the summary and the gate's own run."""
    caveats = []
    if terms := audited_terms(record):
        caveats.append(Statement(code="not_as_served", message=serving_caveat(terms)))
    if record.gate and record.gate.summary != result.summary:
        message = f"This is judged anew. The audit's stored decision stays: “{record.gate.summary}”"
        caveats.append(Statement(code="stored_decision", message=message))
    return result.model_copy(update={"notes": [*caveats, *result.notes]})


def _leave_trace(verdict: Verdict) -> None:
    """Whoever may only read the registry can still run the gate, and is told what was not noted."""
    from pipeline.tracking.gates import trace_gate

    record, result = verdict.audits[0]
    version = verdict.sign_off.version if verdict.sign_off else record.provenance.model.registered
    if not (version and verdict.other_policy):
        return
    try:
        trace_gate(version, result, verdict.other_policy, verdict.summary(record, result))
    except InputError as error:
        log.warning("Warning: %s", error)


def _append_summary(summary: Path, verdict: Verdict) -> None:
    try:
        with summary.open("a", encoding="utf-8") as file:
            for record, result in verdict.audits:
                file.write(gate_markdown(verdict.summary(record, result), record))
    except OSError as error:
        raise InputError(f"--summary cannot be written: {error}") from error


def _log(run: "Run", verdict: Verdict) -> None:
    from pipeline.tracking.gates import log_gate
    from pipeline.tracking.session import logging_failure

    record, result = verdict.audits[0]
    with logging_failure():
        log_gate(run, record, result, verdict.summary(record, result), may_ship=verdict.passed)
