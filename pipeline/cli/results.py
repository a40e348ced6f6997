"""What each command prints when its work is done."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from faircode.toolkit.wording import Summary
from pipeline.cli.terminal import bullet, paragraph, say
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import REPORT_FILE
from pipeline.record.summary import summarise, summarise_monitoring
from pipeline.review.gate import gate_of
from pipeline.workflow.inputs import Version
from pipeline.workflow.job import Analysed
from pipeline.workflow.judging import Verdict
from pipeline.workflow.republishing import Republished
from pipeline.workflow.steps import Finished

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

_MOST_LINES = 2
_MOST_OF_SECTION = {"worse_off": 3, "changes": 4, "search": 4, "behind": 1}


def print_finished(finished: Finished[Analysed]) -> None:
    record = finished.analysed.record
    has_report = finished.file.name == REPORT_FILE
    _print_in_brief(record, "report.html" if has_report else finished.file.name)
    kind = "Report" if has_report else "Record"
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
    _print_in_brief(republished.record, "report.html")
    say(f"Report: {republished.file}")


def print_verdict(verdict: Verdict) -> None:
    has_several = len(verdict.audits) > 1
    for place, (record, result) in enumerate(verdict.audits):
        if place:
            say()
        audit = f", audit {record.provenance.run_id}" if has_several else ""
        summary = verdict.summary(record, result).whole()
        _print_summary(summary, f"Gate of {record.settings.name}{audit}", "audit.json")
    if has_several and not (verdict.passed or verdict.audits_pass):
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
        paragraph(line)


def _print_in_brief(record: AnyRecord, rest_in: str) -> None:
    if isinstance(record, Monitoring):
        summary = summarise_monitoring(record)
    else:
        summary = summarise(record, gate_of(record))
    data = record.provenance.data
    rows = "synthetic rows" if data.synthetic else "rows"
    say()
    subject = f"{record.settings.name}: {data.rows_audited:,} {rows} audited"
    _print_summary(summary.cut(_MOST_LINES, _MOST_OF_SECTION), subject, rest_in)
    say()


def _print_summary(summary: Summary, subject: str, rest_in: str) -> None:
    say(summary.headline)  # not wrapped, so that a search of a log finds it
    if summary.warning:
        say(summary.warning)
    say(subject)
    paragraph(summary.answer)
    for caveat in summary.caveats:
        paragraph(str(caveat))
    for section in summary.sections:
        say(f"\n{section.heading}:")
        paragraph(section.intro)
        for line in section.lines:
            bullet(f"{line.lead} {line.text}".strip())
            for detail in line.details:
                bullet(detail, indent="  ")
        paragraph(section.rest(rest_in))
