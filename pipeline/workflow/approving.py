"""The `approve` command: enter one person's decision on a registered version."""

import json
import logging
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from faircode.toolkit.basics import InputError
from pipeline.record.approval import LONGEST_NAME, Approval, Kind
from pipeline.record.schema import WORST_DECISION_FIRST, GateResult
from pipeline.record.standing import Standing
from pipeline.review.approving import RegisteredAudit, covered, last_day, refusal
from pipeline.support.markdown import markdown_text
from pipeline.workflow.republishing import launching_run

if TYPE_CHECKING:
    from pipeline.tracking.session import Run
    from pipeline.tracking.version_state import VersionReader, VersionState

log = logging.getLogger(__name__)
_LONGEST_TEXT = 10_000
_Judged = list[tuple[RegisteredAudit, GateResult]]


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    version: str
    by: str
    conditions: str | None = None
    accept: str | None = None  # the reason
    until: date | None = None
    reject: bool = False
    alias: str | None = None
    pdf: Path | None = None

    def check(self, today: date) -> None:
        if not self.by or not self.by.isprintable():
            raise InputError("--by needs the name of whoever decides, in printable characters.")
        # As its tag holds it, where a quotation mark takes two characters.
        if len(json.dumps(self.by, ensure_ascii=False)[1:-1]) > LONGEST_NAME:
            raise InputError(f"--by takes a name of at most {LONGEST_NAME} characters.")
        for option, text in (("--accept", self.accept), ("--conditions", self.conditions)):
            if text and len(text) > _LONGEST_TEXT:
                raise InputError(f"{option} takes at most {_LONGEST_TEXT:,} characters.")
            if text and text != text.encode(errors="replace").decode():
                raise InputError(f"{option} has a character that is not UTF-8. Type it again.")
        if self.reject and (self.accept or self.until or self.alias):
            raise InputError(
                "--reject goes with none of --accept, --until and --alias. It holds until someone "
                "approves the version, and its grounds go in --conditions."
            )
        if self.accept and not self.until:
            raise InputError("--accept needs --until DATE, the last day of the acceptance.")
        if self.until and self.until < today:
            raise InputError(f"--until is {self.until}, which is past. Today is {today} in UTC.")


@dataclass(frozen=True)
class Outcome:
    """Without an `approval`, nothing was entered. `problems` make the command exit 3."""

    uri: str
    approval: Approval | None = None
    run: "Run | None" = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_approval(request: ApprovalRequest) -> Outcome:
    from pipeline.tracking.approvals import check_alias, find_version

    with launching_run("approve") as launcher:
        now = datetime.now(UTC).replace(microsecond=0)
        request.check(now.date())
        if request.alias:
            check_alias(request.alias)
        reader = find_version(request.version)
        if reader is None:
            raise InputError("approve needs a registered version, such as models:/name/3.")
        outcome = _decide(request, reader, now)
        if launcher:
            _describe(launcher, outcome)
    return outcome


def _decide(request: ApprovalRequest, reader: "VersionReader", now: datetime) -> Outcome:
    """All that can refuse the decision comes before the first write."""
    from pipeline.tracking.approvals import entering

    log.debug("Judging the audits of %s", request.version)
    state, today = reader.state(), now.date()
    judged = _judged(reader, state, today, must_read_all=not request.reject)
    results = [result for _, result in judged]
    if not request.reject and (problems := refusal(results, accepts_gaps=bool(request.accept))):
        return Outcome(state.uri, problems=problems)
    pdf = request.pdf.read_bytes() if request.pdf else None
    if pdf is not None and (problems := _pdf_problems(pdf, judged, state.uri)):
        return Outcome(state.uri, problems=["The PDF does not pass `verify`.", *problems])

    log.debug("Recording the decision")
    approval = _approval(request, state, judged, now, pdf)
    notes = _notes(request, approval, state, state.standing_by_tags(today))
    problems = []
    with entering(approval, state, pdf) as run:
        if not request.reject:
            problems = _overtaken(reader)
        if request.alias and not problems:
            problems = _move_alias(reader, request.alias, notes)
    if request.reject and (aliases := sorted(reader.state().version.aliases)):
        notes.append(f"It still serves as {', '.join(aliases)}. Move that to another version.")
    return Outcome(state.uri, approval, run, problems, notes)


def _judged(
    reader: "VersionReader", state: "VersionState", today: date, *, must_read_all: bool
) -> _Judged:
    """The standing audits by today's rules, the worst first. A rejection needs none of them."""
    judged = []
    for standing in state.standing_audits:
        try:
            audit = reader.audit(standing.run_id)
            judged.append((audit, audit.judged_on(today)))
        except InputError:
            if must_read_all:
                raise
    return sorted(judged, key=lambda own: WORST_DECISION_FIRST.index(own[1].decision))


def _pdf_problems(pdf: bytes, judged: _Judged, uri: str) -> list[str]:
    """A copy is checked, so that what is attached is what was verified."""
    from pipeline.report.embedded import read_report
    from pipeline.review.verify import verify_report

    with TemporaryDirectory() as folder:
        copy = Path(folder, "the signed file")
        copy.write_bytes(pdf)
        try:
            content, _ = read_report(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), copy.name)) from None
        if not any(audit.content == content for audit, _ in judged):
            raise InputError(f"--pdf is not the report of a standing audit of {uri}.")
        return verify_report(copy, None)[0]


def _approval(
    request: ApprovalRequest,
    state: "VersionState",
    judged: _Judged,
    now: datetime,
    pdf: bytes | None,
) -> Approval:
    kind: Kind = "approved" if all(result.passed for _, result in judged) else "accepted"
    until, audits = request.until, []
    for audit, result in judged:
        audits.append(covered(audit, result, now.date(), is_rejected=request.reject))
        if not request.reject:
            until = last_day(audit.record, audits[-1].acceptance, now.date(), until)
    model, version = state.key
    return Approval(
        kind="rejected" if request.reject else kind,
        by=request.by,
        at=now,
        until=until,
        model=model,
        version=version,
        conditions=request.conditions,
        reason=request.accept,
        audits=tuple(audits),
        retired=tuple(audit.run_id for audit in state.audits if audit.retired_by),
        pdf_sha256=sha256(pdf).hexdigest() if pdf else None,
    )


def _notes(
    request: ApprovalRequest, approval: Approval, state: "VersionState", before: Standing
) -> list[str]:
    notes = []
    if approval.until != request.until:
        notes.append(f"It ends on {approval.until}, with a waiver that it rests on.")
    if request.accept and approval.kind == "approved":
        notes.append("The version passes, so there was no gap to accept.")
    if before.entry:
        notes.append(f"It takes the place of this entry, which stays on record. {before.in_words}")
    if state.alarm == "standing":
        notes.append("An alarm of its monitoring stands.")
    return notes


def _overtaken(reader: "VersionReader") -> list[str]:
    """A rejection or a worse audit may have come while the approval was being written."""
    standing = reader.standing(reader.state(), datetime.now(UTC).date())
    if standing.is_in_force:
        return []
    return [f"The entry is recorded, but the version may not ship. {standing.in_words}"]


def _move_alias(reader: "VersionReader", alias: str, notes: list[str]) -> list[str]:
    """The version is read once more afterwards, since nothing can lock it meanwhile."""
    from pipeline.tracking.approvals import alias_target, point_alias
    from pipeline.tracking.session import store_failure

    client, (name, number) = reader.client, reader.key
    with store_failure(f"The approval is entered, but the alias {alias} could not be moved"):
        before = alias_target(client, name, alias)
        point_alias(client, name, alias, number)
    problems = _overtaken(reader)
    if not problems:
        moved = f"has moved here from version {before}" if before else "now names it"
        notes.insert(0, f"The alias {alias} {'stays' if before == number else moved}.")
    elif before != number and alias_target(client, name, alias) == number:
        with store_failure(f"{problems[0]} The alias {alias} names it, and could not be put back"):
            point_alias(client, name, alias, before)
    return problems


def _describe(launcher: "Run", outcome: Outcome) -> None:
    """The entry has a run of its own, beneath the one that `mlflow run` made."""
    from pipeline.tracking.session import logging_failure

    sentences = [f"{outcome.approval.in_words}."] if outcome.approval else ["Not approved."]
    with logging_failure():
        launcher.rename(f"Decision on {outcome.uri.removeprefix('models:/').replace('/', ' v')}")
        launcher.describe(markdown_text(" ".join([*sentences, *outcome.problems])[:900]))
