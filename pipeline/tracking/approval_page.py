"""Approvals, alarms and other gates in words, for a version's description and an entry's run."""

import re
from collections.abc import Sequence
from functools import cache

from mlflow import MlflowClient, MlflowException

from faircode.toolkit.basics import InputError
from faircode.toolkit.wording import DECISION_TITLES, shortened
from pipeline.record.approval import APPROVAL_FILE, SIGNED_FILE, Approval
from pipeline.record.serving import serving_caveat
from pipeline.record.standing import Standing, Watched, current_watches, in_order
from pipeline.support.markdown import markdown_text
from pipeline.tracking.run_page import LONGEST
from pipeline.tracking.session import Run
from pipeline.tracking.version_page import StateLine, with_line
from pipeline.tracking.version_state import VersionReader, VersionState

_APPROVAL_LINE = StateLine(r"(?:Approved|Rejected|Lapsed|Not confirmed)[^\n]*?", "approval")
_ALARM_LINE = StateLine(r"(?:An|No) alarm stands: [^\n]*?", "monitoring")
_GATE_LINE = StateLine(r"Judged by another policy: [^\n]*?", "gate")
_HEADING = "**Fairness approvals**"
_ROOM_FOR_ENTRIES = 2_400  # the rest of a description is left to the audits and to people
_MOST_WATCHES = 3
_MOST_GAPS = 20


def _text(text: str, longest: int) -> str:
    """Escaped, and at most so long even then. It cannot pass for the end of one of our lines."""
    kept = longest
    while True:
        escaped = markdown_text(shortened(text, kept)).replace("(fairness", "&#40;fairness")
        if len(escaped) <= longest:
            return escaped
        kept = kept * 9 // 10


def _run(client: MlflowClient, run_id: str) -> Run | None:
    """None where it is gone, hidden, or in another store."""
    try:
        return Run(client, run_id, client.get_run(run_id).info.experiment_id)
    except MlflowException:
        return None


def _linked(client: MlflowClient, run_id: str, words: str) -> str:
    run = _run(client, run_id)
    return f"[{words}]({run.link})" if run else f"{words} (run {run_id})"


def with_states(
    description: str, client: MlflowClient, state: VersionState, standing: Standing
) -> str:
    """A line each for the approval, the monitoring and other gates, where there is any."""
    gates = [
        _linked(
            client, gate.run_id, f"{DECISION_TITLES[gate.decision].lower()} on {gate.at.date()}"
        )
        for gate in sorted(state.other_gates, key=lambda gate: gate.at)
    ]
    watches = [_watch(client, own) for own in current_watches(state.watches)[:_MOST_WATCHES]]
    if standing.entry:
        approval = _text(standing.in_words.removesuffix("."), 600)
        description = _APPROVAL_LINE.put(description, approval)
    if watches:
        description = _ALARM_LINE.put(description, ". ".join(watches))
    if gates:
        description = _GATE_LINE.put(description, f"Judged by another policy: {'; '.join(gates)}")
    return description


def without_states(description: str) -> str:
    for line in (_APPROVAL_LINE, _ALARM_LINE, _GATE_LINE):
        description = line.removed_from(description)
    return description


def _watch(client: MlflowClient, watched: Watched) -> str:
    link = _linked(client, watched.run_id, f"monitored to {_text(watched.period, 40)}")
    policy = ", not by the version’s whole policy" if watched.other_policy else ""
    return f"{'An alarm stands' if watched.alarm else 'No alarm stands'}: {link}{policy}"


def with_approvals(description: str, reader: VersionReader, state: VersionState) -> str:
    """A line that is there is never edited. Where room runs out, the oldest are left out."""

    @cache
    def line_of(run_id: str) -> str:
        return _entry_line(reader, state, run_id)

    def place_of(run_id: str) -> re.Match[str] | None:
        return re.search(rf"\r?\n- [^\r\n]*{run_id}[^\r\n]*", description)

    listed: list[str] = []
    room = _ROOM_FOR_ENTRIES
    for run_id in reversed(in_order(state.entries)):
        written = place_of(run_id)
        if room > 0:
            room -= len(written[0] if written else line_of(run_id))
        if room > 0 or not listed:
            listed.insert(0, run_id)
        elif written and written[0].strip() == line_of(run_id):  # or someone has added to it
            description = description.replace(written[0], "", 1)
    for run_id in listed:
        if not place_of(run_id):
            description = with_line(description, line_of(run_id), _HEADING)
    return description


def _entry_line(reader: VersionReader, state: VersionState, run_id: str) -> str:
    entry, run = state.entries[run_id], _run(reader.client, run_id)
    parts = [f"- **{_text(entry.in_words, 400)}.**"]
    try:
        approval = reader.approval(run_id, entry)
    except InputError:
        return f"{parts[0]} Run {run_id} cannot be read."
    parts += [_text(term, 500) for term in approval.terms]
    if approval.audits:
        parts.append(f"The audit’s decision: {_text(approval.audits[0].summary, 200)}")
    parts.append(f"[Record]({run.link})" if run else f"Run {run_id}")
    if run and approval.pdf_sha256:
        parts.append(f"· [Signed PDF]({run.file_link(SIGNED_FILE)})")
    return " ".join(parts)


def run_description(approval: Approval, run: Run) -> str:
    subject = f"Version {approval.version} of {_text(approval.model, 300)}."
    if approval.pdf_sha256:
        subject += f" [Open the signed PDF]({run.file_link(SIGNED_FILE)})."
    head = [
        f"**{_text(approval.in_words, 400)}.**",
        subject,
        *(_text(term, 1_000) for term in approval.terms),
    ]
    tail = f"{APPROVAL_FILE} has all of it. The name is as it was given, and was not authenticated."
    audits, gaps = [], []
    for audit in approval.audits:
        caveat = f" {serving_caveat(audit.terms)}" if audit.terms else ""
        audits.append(
            f"- {_linked(run.client, audit.run_id, 'Audit')}: {_text(audit.summary + caveat, 400)} "
            f"SHA-256 of its record `{audit.sha256}`, and of its policy `{audit.policy_sha256}`."
        )
        gaps += [f"- {_text(gap, 300)}" for gap in audit.gaps_in_words]
    for most in range(_MOST_GAPS, -1, -1):
        lists = [*_listed("The audits", audits, most), *_listed("Accepted gaps", gaps, most)]
        text = "\n\n".join([*head, *lists, tail])
        if len(text) <= LONGEST:
            break
    return text


def _listed(heading: str, lines: Sequence[str], most: int) -> list[str]:
    if not lines:
        return []
    rest = [f"- {len(lines) - most:,} more"] if len(lines) > most else []
    return [f"**{heading}**", "\n".join([*lines[:most], *rest])]
