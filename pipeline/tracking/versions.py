"""Put an audit on its registered version, while other audits may be doing the same."""

from collections.abc import Collection

from mlflow import MlflowClient

from pipeline.record.schema import Record
from pipeline.record.serving import audited_terms
from pipeline.tracking.entries import DECISION_TAG, record_verdicts
from pipeline.tracking.run_names import version_audit_name
from pipeline.tracking.session import Run, store_failure
from pipeline.tracking.version_page import Entry, with_decision, with_entries
from pipeline.tracking.version_tags import (
    AUDIT_TAG,
    LINK_TAG,
    LONGEST_TERMS,
    RUN_TAG,
    VersionAudit,
    audits_of,
    first_release_audit,
    set_tag,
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
    if not earlier:
        # The registry lists a version's tags in the order in which they were first set.
        _set_tag(client, version, DECISION_TAG, "undecided")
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
    _set_tag(client, version, AUDIT_TAG + audit.run_id, audit.as_tag())


def sum_up(client: MlflowClient, version: tuple[str, str]) -> None:
    """Write what all of the version's audits come to, in its tags and its description.

    The registry has no lock, so this may overwrite a newer summary. It is therefore repeated
    until no audit came or went meanwhile, which makes the last one written the right one.
    """
    summed_up: list[VersionAudit] = []
    while True:
        audits = audits_of(client.get_model_version(*version))
        if audits == summed_up:
            return
        _write_summary(client, version, audits)
        summed_up = audits


def _write_summary(
    client: MlflowClient, version: tuple[str, str], audits: list[VersionAudit]
) -> None:
    """`audits` come worst first."""
    entries = [Entry.look_up(client, audit) for audit in audits]
    standing = [audit for audit in audits if not audit.retired_by]
    verdicts = worst_verdicts(standing)
    if standing:
        worst = {RUN_TAG: standing[0].run_id, LINK_TAG: entries[0].link or "unknown"}
        for key, value in (verdicts | worst).items():
            _set_tag(client, version, key, value)
    # The description is read last, so that nobody's edit is lost while the runs are looked up.
    description = client.get_model_version(*version).description or ""
    updated = with_entries(with_decision(description, verdicts.get(DECISION_TAG)), entries)
    if updated != description:
        client.update_model_version(*version, description=updated)


def _set_tag(client: MlflowClient, version: tuple[str, str], key: str, value: str) -> None:
    set_tag(lambda spelt: client.set_model_version_tag(*version, spelt, value), key)
