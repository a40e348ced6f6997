"""What `approve` and `status` print."""

from collections.abc import Sequence
from pathlib import Path

from faircode.toolkit.wording import printable, shortened
from pipeline.cli.results import print_run
from pipeline.cli.terminal import bullet, paragraph, say
from pipeline.outputs.files import STATUS_FILE, STATUS_REPORT_FILE
from pipeline.record.approval import Approval
from pipeline.record.serving import serving_caveat
from pipeline.record.status import RegistryStatus, VersionStatus
from pipeline.workflow.approving import Outcome

_MOST_GAPS = 8
_HEADINGS = (
    "Model",
    "Version",
    "Aliases",
    "Decision",
    "Audited",
    "Approval",
    "Alarm",
    "Worst harm",
)


def print_outcome(outcome: Outcome) -> None:
    if outcome.approval is None:
        say(f"Refused: nothing has changed on {outcome.uri}.")
    else:
        say(f"{outcome.approval.in_words}: {outcome.uri}")
        _print_terms(outcome.approval)
    for line in (*outcome.problems, *outcome.notes):
        paragraph(line)
    if outcome.run:
        print_run(outcome.run)


def _print_terms(approval: Approval) -> None:
    for audit in approval.audits:
        caveat = f" {serving_caveat(audit.terms)}" if audit.terms else ""
        paragraph(f"Audit {audit.run_id}: {audit.summary}{caveat}")
        for gap in audit.gaps_in_words[:_MOST_GAPS]:
            bullet(gap)
        if len(audit.gaps_in_words) > _MOST_GAPS:
            bullet(f"approval.json has all {len(audit.gaps_in_words):,} accepted gaps.")
        if approval.reason and audit.decision == "undecided" and not audit.gaps_in_words:
            bullet("No gap is flagged, so this accepts the doubt, and no harm that shows later.")
    for sentence in approval.terms:
        paragraph(sentence)


def print_status(status: RegistryStatus) -> None:
    say(status.headline)
    if not status.versions:
        return
    say(f"{status.totals}\n")
    rows = [("", *_HEADINGS), *(_row(status, own) for own in status.versions)]
    say("\n".join(_aligned(rows)))
    if status.needing_attention:
        say("\n! It serves without an audit or an approval in force.")


def print_status_files(folder: Path) -> None:
    say(f"\nTable:  {folder / STATUS_FILE}\nReport: {folder / STATUS_REPORT_FILE}")


def _row(status: RegistryStatus, own: VersionStatus) -> tuple[str, ...]:
    age, approval = status.age(own), own.approval_title
    if own.standing.is_in_force or own.standing.state == "rejected":
        approval += f" by {shortened(own.by or '', 24)}"
    if own.until:
        approval += f" {'until' if own.standing.is_in_force else 'after'} {own.until}"
    return (
        "!" if own.attention else "",
        shortened(own.model, 50),
        str(own.version),
        shortened(" ".join(own.aliases), 30),
        own.decision_title,
        "" if age is None else f"{age:,} d ago",
        approval,
        own.alarm or "",
        own.worst_harm or "",
    )


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """No name can start a line of its own."""
    cells = [[printable(" ".join(cell.split())) or "-" for cell in row[1:]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        f"{row[0]:1} {'  '.join(map(str.ljust, own, widths))}".rstrip()
        for row, own in zip(rows, cells, strict=True)
    ]
