"""What each command prints when its work is done."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from faircode.toolkit.basics import leading
from faircode.toolkit.wording import (
    chance_line,
    change_sentence,
    could_be_chance,
    harm_sentence,
    warning_line,
    with_attribute,
)
from pipeline.cli.terminal import WIDTH, bullet, say
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.reasons import advice, audit_view, reason_lines
from pipeline.record.schema import REPORT_FILE, Comparison, GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.gate import gate_lines, gate_of
from pipeline.workflow.inputs import Version
from pipeline.workflow.job import Analysed
from pipeline.workflow.judging import Verdict
from pipeline.workflow.republishing import Republished
from pipeline.workflow.steps import Finished

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

_REPORTED_ONLY = "Reported only, and no reason for the decision. "
_MOST_NAMES = 3
_MOST_HARMS = 2
_MOST_FINDINGS = 3
_MOST_CHANGES = 3
_MOST_MONITORING_FINDINGS = 8


def print_finished(finished: Finished[Analysed]) -> None:
    record = finished.analysed.record
    _print_summary(record)
    kind = "Report" if finished.file.name == REPORT_FILE else "Record"
    say(f"{kind}: {finished.file}")
    if version := record.provenance.model.registered:
        print_version(version)
    if finished.run:
        print_run(finished.run)


def print_version(version: Version) -> None:
    name, number = version
    say(f"Model:  models:/{name}/{number}")


def print_run(run: "Run") -> None:
    say(f"Run:    {run.id}\nMLflow: {run.how_to_open}")


def print_republished(republished: Republished) -> None:
    if republished.warning:
        bullet(republished.warning)
    _print_summary(republished.record)
    say(f"Report: {republished.file}")


def print_verdict(verdict: Verdict) -> None:
    has_several = len(verdict.audits) > 1
    for place, (record, result) in enumerate(verdict.audits):
        if place:
            say()
        _print_headline(record, result)
        audit = f", audit {record.provenance.run_id}" if has_several else ""
        say(f"Gate of {record.settings.name}{audit}")
        for line in gate_lines(result):
            bullet(line)
        _print_advice(advice(result))
    if has_several and not verdict.passed:
        say("\nA version passes only if all its audits do. `run --replace` retires earlier ones.")


def print_verification(problems: Sequence[str], scope: Sequence[str], *, with_data: bool) -> None:
    """`scope` says what was checked, and what could not be."""
    if problems:
        say("Verification failed:")
    elif with_data:
        say("Verified: the report, its counts and the data agree.")
    else:
        say("Verified: the report and its counts agree.")
    for problem in problems:
        bullet(problem)
    for line in scope:
        say(fill(line, WIDTH))


def _print_summary(record: AnyRecord) -> None:
    say()
    if isinstance(record, Monitoring):
        _print_monitoring(record)
    else:
        _print_audit(record)


def _print_rows(record: AnyRecord) -> None:
    data = record.provenance.data
    rows = "synthetic rows" if data.synthetic else "rows"
    say(f"{record.settings.name}: {data.rows_audited:,} {rows} audited")


def _print_monitoring(record: Monitoring) -> None:
    say(record.outcome_title)
    _print_rows(record)
    _print_findings([with_attribute(own) for own in record.findings], _MOST_MONITORING_FINDINGS)
    uncleared = len(record.uncleared)
    bullet(f"Gaps that the data cannot yet clear: {uncleared:,} of {len(record.statuses):,}.")
    for notice in record.notices:
        bullet(notice.message)


def _print_audit(record: Record) -> None:
    gate = gate_of(record)
    _print_headline(record, gate)
    _print_rows(record)
    if terms := audited_terms(record):
        bullet(serving_caveat(terms))
    for line in reason_lines(gate, _MOST_NAMES):
        bullet(line)
    for note in gate.notes:
        if note.code in ("judged_again", "waiver_expired"):
            bullet(note.message)
    _print_harms_and_findings(record, gate)
    if record.comparison:
        _print_comparison(record, record.comparison)
    _print_advice(advice(gate, most_conflicts=1))


def _print_headline(record: Record, gate: GateResult) -> None:
    """The summary is not wrapped, so that a search of a log finds it."""
    say(gate.summary)
    if warning := warning_line(record.findings):
        say(warning)


def _print_harms_and_findings(record: Record, gate: GateResult) -> None:
    reported_only = audit_view(record, gate).reported_only
    for harm in record.results.harms[:_MOST_HARMS]:
        prefix = _REPORTED_ONLY if reported_only.is_everything else ""
        bullet(prefix + harm_sentence(harm, record.spec))
    findings = []
    for finding in record.findings:
        if not could_be_chance(finding):
            prefix = _REPORTED_ONLY if reported_only.finding(finding) else ""
            findings.append(prefix + with_attribute(finding))
    _print_findings(findings, _MOST_FINDINGS)
    if line := chance_line(record.findings):
        bullet(line)


def _print_findings(findings: Sequence[str], most: int) -> None:
    shown = leading(findings, most)
    for finding in shown:
        bullet(finding)
    further = len(findings) - len(shown)
    if further:
        bullet(f"The report has {further} further findings.")


def _print_advice(lines: Sequence[str]) -> None:
    if lines:
        say("What to do next:")
    for line in lines:
        bullet(line)


def _print_comparison(record: Record, comparison: Comparison) -> None:
    verdicts = [change.verdict for change in comparison.changes]
    rows = "the same rows" if comparison.correlations else "independent samples"
    better, worse = verdicts.count("better"), verdicts.count("worse")
    say(f"Against the baseline ({rows}): {better} of {len(verdicts)} gaps better, {worse} worse")
    for change in record.moved[:_MOST_CHANGES]:
        bullet(change_sentence(change, record.spec))
