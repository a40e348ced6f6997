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
from pipeline.record.schema import GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.gate import apply_gate, gate_markdown
from pipeline.sources.source import file_sha256
from pipeline.workflow.republishing import launching_run


@dataclass(frozen=True)
class Verdict:
    """The gate's result for each audit. Only a registered version can have several."""

    audits: list[tuple[Record, GateResult]]

    @property
    def passed(self) -> bool:
        return all(result.passed for _, result in self.audits)

    @property
    def terms(self) -> list[str]:
        """Such as "at cutoff 0.2". There are none if any audit judged the model as it serves."""
        terms = {audited_terms(record) for record, _ in self.audits}
        return [] if "" in terms else sorted(terms)


def run_gate(
    reference: str, config: Path | None, summary: Path | None, announce: Callable[[Verdict], None]
) -> Verdict:
    """The verdict is announced before it is written anywhere, since writing may fail."""
    with launching_run() as run:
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
                log_gate(run, [result for _, result in verdict.audits])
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
        judged.append((record, _with_caveat(result, record)))
    return Verdict(judged)


def _with_caveat(result: GateResult, record: Record) -> GateResult:
    """As a note, the caveat reaches the terminal, the summary and the gate's own run."""
    terms = audited_terms(record)
    if not terms:
        return result
    caveat = Statement(code="not_as_served", message=serving_caveat(terms))
    return result.model_copy(update={"notes": [caveat, *result.notes]})


def _append_summary(summary: Path, verdict: Verdict) -> None:
    try:
        with summary.open("a", encoding="utf-8") as file:
            for record, result in verdict.audits:
                file.write(gate_markdown(result, record))
    except OSError as error:
        raise InputError(f"--summary cannot be written: {error}") from error
