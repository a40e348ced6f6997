"""What each command prints when its work is done."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from faircode.toolkit.basics import leading
from faircode.toolkit.wording import change_sentence, harm_sentence, series, with_attribute
from pipeline.cli.terminal import WIDTH, bullet, say
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import REPORT_FILE, Comparison, Record
from pipeline.review.gate import gate_lines
from pipeline.workflow.inputs import Version
from pipeline.workflow.job import Analysed
from pipeline.workflow.judging import Verdict
from pipeline.workflow.republishing import Republished
from pipeline.workflow.steps import Finished

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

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
    outcome = "passed" if verdict.passed else "failed"
    if verdict.terms:
        outcome += f" {series(verdict.terms)}"
    worst_audit, _ = verdict.audits[0]
    say(f"Gate {outcome}: {worst_audit.settings.name}")
    has_several = len(verdict.audits) > 1
    for record, result in verdict.audits:
        if has_several:
            say(f"\nAudit {record.provenance.run_id} {'passes' if result.passed else 'fails'}.")
        for line in gate_lines(result):
            bullet(line)
    if has_several and not verdict.passed:
        say("\nA version fails while any of its audits does. `run --replace` retires earlier ones.")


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
    data = record.provenance.data
    rows = "synthetic rows" if data.synthetic else "rows"
    say(f"\n{record.outcome_title}")
    say(f"{record.settings.name}: {data.rows_audited:,} {rows} audited")
    if isinstance(record, Monitoring):
        _print_monitoring(record)
    else:
        _print_audit(record)


def _print_monitoring(record: Monitoring) -> None:
    _print_findings(record, _MOST_MONITORING_FINDINGS)
    uncleared = len(record.uncleared)
    bullet(f"Gaps that the data cannot yet clear: {uncleared:,} of {len(record.statuses):,}.")
    for notice in record.notices:
        bullet(notice.message)


def _print_audit(record: Record) -> None:
    for harm in record.results.harms[:_MOST_HARMS]:
        bullet(harm_sentence(harm, record.spec))
    _print_findings(record, _MOST_FINDINGS)
    _, unsettled = record.comparisons
    if unsettled:
        bullet(f"Gaps with too little data to flag or clear: {len(unsettled):,}.")
    if record.comparison:
        _print_comparison(record, record.comparison)
    if record.gate:
        say(f"Gate:   {'passes' if record.gate.passed else 'fails'}")


def _print_findings(record: AnyRecord, most: int) -> None:
    shown = leading(record.findings, most)
    for finding in shown:
        bullet(with_attribute(finding))
    further = len(record.findings) - len(shown)
    if further:
        bullet(f"The report has {further} further findings.")


def _print_comparison(record: Record, comparison: Comparison) -> None:
    verdicts = [change.verdict for change in comparison.changes]
    rows = "the same rows" if comparison.correlations else "independent samples"
    better, worse = verdicts.count("better"), verdicts.count("worse")
    say(f"Against the baseline ({rows}): {better} of {len(verdicts)} gaps better, {worse} worse")
    for change in record.moved[:_MOST_CHANGES]:
        bullet(change_sentence(change, record.spec))
