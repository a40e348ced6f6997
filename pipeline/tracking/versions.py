"""Put an audit on its registered version, while other audits may be doing the same."""

from collections.abc import Collection

from mlflow import MlflowClient

from faircode.present.wording import series, shortened
from pipeline.record.schema import Record
from pipeline.record.serving import audited_terms
from pipeline.tracking.entries import record_verdicts
from pipeline.tracking.session import Run, store_failure
from pipeline.tracking.version_page import Entry, with_entries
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
    """Their run ids. `replace` retires these, and none that arrives while it is at work."""
    with store_failure("The version's audits cannot be read"):
        return {audit.run_id for audit in audits_of(client.get_model_version(*version))}


def mark_version(
    run: Run, version: tuple[str, str], record: Record, *, retired: Collection[str] = ()
) -> None:
    client, terms = run.client, audited_terms(record)

    def store(audit: VersionAudit) -> None:
        _set_tag(client, version, AUDIT_TAG + audit.run_id, audit.model_dump_json())

    before = client.get_model_version(*version)
    earlier = [audit for audit in audits_of(before) if audit.run_id != run.id]
    if run.unnamed:
        name = f"{record.settings.name} v{version[1]} {terms}".strip()
        if earlier:
            groups = series([shortened(group, 20) for group in record.settings.groups], 3)
            name += f", audit {len(earlier) + 1} by {groups}"
        client.set_tag(run.id, "mlflow.runName", name)
    if first := first_release_audit(before):  # its only tags are about to be overwritten
        store(first)
    if len(terms) > LONGEST_TERMS:
        terms = f"{terms[: LONGEST_TERMS - 1]}…"
    store(VersionAudit(run_id=run.id, verdicts=record_verdicts(record), terms=terms))
    for audit in earlier:
        if audit.run_id in retired and not audit.retired_by:
            store(audit.model_copy(update={"retired_by": run.id}))
    sum_up(client, version)


def sum_up(client: MlflowClient, version: tuple[str, str]) -> None:
    """Write what all of the version's audits come to, in its tags and its description.

    The registry has no lock, so this may overwrite a newer summary. It is therefore repeated
    until no audit came or went meanwhile, which makes the last one written the right one.
    """
    summed_up: list[VersionAudit] = []
    while (audits := audits_of(client.get_model_version(*version))) != summed_up:
        entries = [Entry.look_up(client, audit) for audit in audits]
        if standing := [audit for audit in audits if not audit.retired_by]:
            worst = {RUN_TAG: standing[0].run_id, LINK_TAG: entries[0].link or "unknown"}
            for key, value in (worst_verdicts(standing) | worst).items():
                _set_tag(client, version, key, value)
        # Read last, so that nobody's edit is lost while the runs are looked up.
        description = client.get_model_version(*version).description or ""
        if (updated := with_entries(description, entries)) != description:
            client.update_model_version(*version, description=updated)
        summed_up = audits


def _set_tag(client: MlflowClient, version: tuple[str, str], key: str, value: str) -> None:
    set_tag(lambda spelt: client.set_model_version_tag(*version, spelt, value), key)
