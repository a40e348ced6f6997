"""The `gate` command: hold stored audits against a policy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import Statement
from pipeline.config.loading import read_policy
from pipeline.outputs.folder import is_among
from pipeline.outputs.stored import Stored, open_audits
from pipeline.record.schema import WORST_DECISION_FIRST, GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.gate import apply_gate, gate_markdown
from pipeline.sources.source import file_sha256
from pipeline.workflow.republishing import launching_run


@dataclass(frozen=True)
class Verdict:
    """Each audit's result, the worst first. Only a registered version can have several."""

    audits: list[tuple[Record, GateResult]]

    @property
    def passed(self) -> bool:
        return all(result.passed for _, result in self.audits)


def run_gate(
    reference: str, config: Path | None, summary: Path | None, announce: Callable[[Verdict], None]
) -> Verdict:
    """The verdict is announced before it is written anywhere, since writing may fail."""
    with launching_run("gate") as run:
        audits = open_audits(reference)
        if summary:
            _check_summary_is_no_input(summary, audits, config)
        verdict = _judge(audits, config)
        announce(verdict)
        if summary:
            _append_summary(summary, verdict)
        if run:
            from pipeline.tracking.audits import log_gate
            from pipeline.tracking.session import logging_failure

            with logging_failure():
                log_gate(run, *verdict.audits[0])
    return verdict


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


def _judge(audits: list[Stored[Record]], config: Path | None) -> Verdict:
    """What the config leaves unsaid is taken from each audit's own record."""
    policy, limits = read_policy(config) if config else (None, {})
    judged = []
    for audit in audits:
        record = audit.record
        # A waiver may have expired since the audit.
        today = datetime.now(UTC).date()
        result = apply_gate(
            record, policy or record.settings.gate, replace(record.spec, **limits), today
        )
        judged.append((record, _with_caveats(result, record)))
    judged.sort(key=lambda audit: WORST_DECISION_FIRST.index(audit[1].decision))
    return Verdict(judged)


def _with_caveats(result: GateResult, record: Record) -> GateResult:
    """As notes, they reach the terminal, the summary and the gate's own run."""
    caveats = []
    if terms := audited_terms(record):
        caveats.append(Statement(code="not_as_served", message=serving_caveat(terms)))
    if record.gate and record.gate.summary != result.summary:
        message = f"This is judged anew. The audit's stored decision stays: “{record.gate.summary}”"
        caveats.append(Statement(code="stored_decision", message=message))
    return result.model_copy(update={"notes": [*caveats, *result.notes]})


def _append_summary(summary: Path, verdict: Verdict) -> None:
    try:
        with summary.open("a", encoding="utf-8") as file:
            for record, result in verdict.audits:
                file.write(gate_markdown(result, record))
    except OSError as error:
        raise InputError(f"--summary cannot be written: {error}") from error
