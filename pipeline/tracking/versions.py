"""Put an audit on its registered version, and sum that version up, while others do the same."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from mlflow import MlflowClient

from faircode.toolkit.wording import shortened
from pipeline.record.schema import Record
from pipeline.record.serving import audited_terms
from pipeline.record.standing import Check, Standing
from pipeline.record.summary.worst_harm import worst_harm
from pipeline.review.gate import gate_of
from pipeline.tracking.approval_page import with_approvals, with_states, without_states
from pipeline.tracking.entries import ALARM_TAG, DECISION_TAG, record_verdicts
from pipeline.tracking.run_names import version_audit_name
from pipeline.tracking.session import Run, store_failure
from pipeline.tracking.version_page import STORE_LIMIT, Entry, with_decision, with_entries
from pipeline.tracking.version_state import VersionReader, VersionState
from pipeline.tracking.version_tags import (
    APPROVAL_TAG,
    AUDIT_TAG,
    CHECK_TAG,
    DAY_TAG,
    HARM_TAG,
    LINK_TAG,
    LONGEST_TAG,
    LONGEST_TERMS,
    RUN_TAG,
    VersionAudit,
    audits_of,
    first_release_audit,
    set_tag,
    tag_of,
    worst_verdicts,
)


def audits_so_far(client: MlflowClient, version: tuple[str, str]) -> set[str]:
    """The run ids of the version's audits. `replace` retires these, and none that comes later."""
    with store_failure("The version's audits cannot be read"):
        return {audit.run_id for audit in audits_of(client.get_model_version(*version))}


def mark_version(
    run: Run, version: tuple[str, str], record: Record, *, retired: Collection[str] = ()
) -> None:
    """Add the audit to the version, and retire those whose run ids are in `retired`."""
    client = run.client
    terms = audited_terms(record)
    before = client.get_model_version(*version)
    earlier = [audit for audit in audits_of(before) if audit.run_id != run.id]
    run.rename(version_audit_name(record, len(earlier)))
    client.set_tag(run.id, HARM_TAG, shortened(worst_harm(record, gate_of(record)), LONGEST_TAG))
    if not earlier:
        # The registry lists a version's tags in the order in which they were first set.
        set_version_tag(client, version, DECISION_TAG, "undecided")
    if first := first_release_audit(before):  # its only tags are about to be overwritten
        _store(client, version, first)
    if len(terms) > LONGEST_TERMS:
        terms = f"{terms[: LONGEST_TERMS - 1]}…"
    this_audit = VersionAudit(run_id=run.id, verdicts=record_verdicts(record), terms=terms)
    _store(client, version, this_audit)
    for audit in earlier:
        if audit.run_id in retired and not audit.retired_by:
            _store(client, version, audit.model_copy(update={"retired_by": run.id}))
    sum_up(client, version)


def _store(client: MlflowClient, version: tuple[str, str], audit: VersionAudit) -> None:
    set_version_tag(client, version, AUDIT_TAG + audit.run_id, audit.as_tag())


def sum_up(client: MlflowClient, version: tuple[str, str]) -> None:
    """Write what all of the version's audits and entries come to, in its tags and description.

    The registry has no lock, so this may overwrite a newer summary. It is therefore repeated
    until nothing came or went meanwhile, which makes the last one written the right one.
    """
    reader, summed_up = VersionReader(client, version), None
    while (state := reader.state()) != summed_up:
        _write_summary(reader, state)
        summed_up = state


def _write_summary(reader: VersionReader, state: VersionState) -> None:
    client = reader.client
    entries = [Entry.look_up(client, audit) for audit in state.audits]
    verdicts = worst_verdicts(state.standing_audits)
    standing, tags = _checked_standing(reader, state)
    tags = verdicts | _approval_tags(state, standing) | _audit_tags(state, entries) | tags
    for key, value in tags.items():
        if value != tag_of(state.version, key):
            set_version_tag(client, state.key, key, value)

    def updated(description: str) -> str:
        text = with_decision(description, verdicts.get(DECISION_TAG))
        with_lines = with_states(text, client, state, standing)
        for choice in (with_approvals(with_lines, reader, state), with_lines):
            if len(whole := with_entries(choice, entries)) <= STORE_LIMIT:
                return whole
        return with_entries(without_states(text), entries)  # no line is better than an outdated one

    # Looking up the runs takes a while, and nobody's edit must be lost meanwhile.
    description, new = None, ""
    while (read := client.get_model_version(*state.key).description or "") != description:
        description, new = read, updated(read)
    if new != description:
        client.update_model_version(*state.key, description=new)


def _checked_standing(
    reader: VersionReader, state: VersionState
) -> tuple[Standing, dict[str, str]]:
    """Later audits are held against the approval once, and a tag keeps the result."""
    today = datetime.now(UTC).date()
    standing = state.standing_by_tags(today)
    if standing.state != "unchecked":
        return standing, {}
    standing = reader.standing(state, today)
    if standing.state == "unchecked":
        return standing, {}
    check = Check(of=Check.subject(str(standing.run_id), state.audit_ids), worse=standing.why)
    while len(check.model_dump_json()) > LONGEST_TAG:
        check = Check(of=check.of, worse=f"{check.worse[:-1].rpartition(' ')[0]}…")
    return standing, {CHECK_TAG: check.model_dump_json()}


def _approval_tags(state: VersionState, standing: Standing) -> dict[str, str]:
    tags: dict[str, str] = {}
    if standing.entry:
        tags[APPROVAL_TAG] = standing.state
        if standing.is_in_force and standing.entry.until:
            tags[APPROVAL_TAG] += f" until {standing.entry.until}"
    if state.alarm:
        tags[ALARM_TAG] = state.alarm
    return tags


def _audit_tags(state: VersionState, entries: Sequence[Entry]) -> dict[str, str]:
    """`entries` come worst first. A run that this writer may not see changes no tag."""
    standing = [entry for entry in entries if not entry.audit.retired_by]
    if not standing:
        return {}
    worst, tags = standing[0], {}
    if worst.link or worst.audit.run_id != tag_of(state.version, RUN_TAG):
        tags = {
            RUN_TAG: worst.audit.run_id,
            LINK_TAG: worst.link or "unknown",
            HARM_TAG: worst.harm or "See the audit’s report",
        }
    days = [str(entry.day) for entry in standing if entry.day]
    if days:
        tags[DAY_TAG] = max(*days, tag_of(state.version, DAY_TAG) or "")
    return tags


def set_version_tag(client: MlflowClient, version: tuple[str, str], key: str, value: str) -> None:
    set_tag(lambda spelt: client.set_model_version_tag(*version, spelt, value), key)
