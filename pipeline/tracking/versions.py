"""A registered version's audits. Each has a tag of its own, so none replaces another."""

from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from faircode.present.sentences import OUTCOMES
from pipeline.record.schema import Record
from pipeline.tracking.entries import GATE_TAG, OUTCOME_TAG, WARNING_TAG, record_verdicts
from pipeline.tracking.session import Run

RUN_TAG, _LINK_TAG, _AUDIT_TAG = "faircode.audit_run_id", "faircode.audit_link", "faircode.audit."
_WORST_FIRST = {
    OUTCOME_TAG: list(OUTCOMES),
    WARNING_TAG: ["confirmed", "unconfirmed", "none"],
    GATE_TAG: ["failed", "passed"],
}


class VersionAudit(BaseModel):
    run_id: str
    link: str
    verdicts: dict[str, str]
    retired_by: str | None = None

    def rank(self) -> tuple[bool, int]:
        return self.verdicts.get(GATE_TAG) == "passed", list(OUTCOMES).index(
            self.verdicts[OUTCOME_TAG]
        )


def audits_of(version: ModelVersion) -> list[VersionAudit]:
    """The worst first, retired ones included."""
    tags = version.tags
    found = [
        VersionAudit.model_validate_json(v) for k, v in tags.items() if k.startswith(_AUDIT_TAG)
    ]
    # Release 0.1.0 kept only the tags of the version as a whole.
    if RUN_TAG in tags and _AUDIT_TAG + tags[RUN_TAG] not in tags:
        verdicts = {key: tags[key] for key in _WORST_FIRST if key in tags}
        found.append(
            VersionAudit(run_id=tags[RUN_TAG], link=tags.get(_LINK_TAG, ""), verdicts=verdicts)
        )
    return sorted(found, key=VersionAudit.rank)


def mark_version(run: Run, version: tuple[str, str], record: Record, *, replace: bool) -> None:
    client = run.client

    def store(audit: VersionAudit) -> None:
        client.set_model_version_tag(*version, _AUDIT_TAG + audit.run_id, audit.model_dump_json())

    earlier = client.get_model_version(*version)
    store(VersionAudit(run_id=run.id, link=run.link, verdicts=record_verdicts(record)))
    for audit in audits_of(earlier):
        if replace and audit.run_id != run.id and not audit.retired_by:
            store(audit.model_copy(update={"retired_by": run.id}))
        elif _AUDIT_TAG + audit.run_id not in earlier.tags:
            store(audit)
    standing = [a for a in audits_of(client.get_model_version(*version)) if not a.retired_by]
    tags = {RUN_TAG: standing[0].run_id, _LINK_TAG: standing[0].link}
    for key, order in _WORST_FIRST.items():
        tags[key] = min((a.verdicts[key] for a in standing if key in a.verdicts), key=order.index)
    for key, value in tags.items():
        client.set_model_version_tag(*version, key, value)
    if run.unnamed:
        client.set_tag(run.id, "mlflow.runName", f"{record.settings.name} v{version[1]}")
