"""A registered version's audits. Each has a tag of its own, so none replaces another."""

import re
from contextlib import suppress

from mlflow import MlflowClient, MlflowException
from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from faircode.present.sentences import OUTCOMES
from faircode.present.wording import series, shortened
from pipeline.record.schema import Record
from pipeline.support.markdown import markdown_text
from pipeline.tracking.entries import GATE_TAG, OUTCOME_TAG, WARNING_TAG, record_verdicts
from pipeline.tracking.run_page import LONGEST
from pipeline.tracking.session import Run

RUN_TAG, _LINK_TAG, _AUDIT_TAG = "faircode.audit_run_id", "faircode.audit_link", "faircode.audit."
_WORST_FIRST = {
    OUTCOME_TAG: list(OUTCOMES),
    WARNING_TAG: ["confirmed", "unconfirmed", "none"],
    GATE_TAG: ["failed", "passed"],
}
_HEADING = "**Fairness audits**"
_OUR_PART = re.compile(rf"{re.escape(_HEADING)}\s*(?:- .*(?:\n|$))*")


class VersionAudit(BaseModel):
    """Short enough for the 256 characters of a tag in Unity Catalog."""

    run_id: str
    verdicts: dict[str, str]
    retired_by: str | None = None

    def rank(self) -> tuple[bool, bool, int]:
        outcome = list(OUTCOMES).index(self.verdicts[OUTCOME_TAG])
        return bool(self.retired_by), self.verdicts.get(GATE_TAG) == "passed", outcome


def _undotted(key: str) -> str:
    return key.replace(".", "_")


def _set_tag(client: MlflowClient, version: tuple[str, str], key: str, value: str) -> None:
    try:
        client.set_model_version_tag(*version, key, value)
    except MlflowException as error:  # Unity Catalog allows no dot in a key
        if error.error_code != "INVALID_PARAMETER_VALUE":
            raise
        client.set_model_version_tag(*version, _undotted(key), value)


def audits_of(version: ModelVersion) -> list[VersionAudit]:
    """The worst first, and the retired ones last."""
    tags = version.tags
    own = re.compile(rf"{_undotted(_AUDIT_TAG)}[0-9a-f]{{32}}")
    found = [VersionAudit.model_validate_json(tags[k]) for k in tags if own.fullmatch(_undotted(k))]
    # Release 0.1.0 kept only the tags of the version as a whole.
    if RUN_TAG in tags and _AUDIT_TAG + tags[RUN_TAG] not in tags:
        verdicts = {key: tags[key] for key in _WORST_FIRST if key in tags}
        found.append(VersionAudit(run_id=tags[RUN_TAG], verdicts=verdicts))
    return sorted(found, key=VersionAudit.rank)


def mark_version(run: Run, version: tuple[str, str], record: Record, *, replace: bool) -> None:
    client = run.client

    def store(audit: VersionAudit) -> None:
        _set_tag(client, version, _AUDIT_TAG + audit.run_id, audit.model_dump_json())

    before = client.get_model_version(*version)
    earlier = [audit for audit in audits_of(before) if audit.run_id != run.id]
    store(VersionAudit(run_id=run.id, verdicts=record_verdicts(record)))
    for audit in earlier:
        if replace and not audit.retired_by:
            store(audit.model_copy(update={"retired_by": run.id}))
        elif audit.run_id == before.tags.get(RUN_TAG):
            store(audit)
    standing = [a for a in audits_of(client.get_model_version(*version)) if not a.retired_by]
    worst = _run(client, standing[0].run_id)
    tags = {RUN_TAG: standing[0].run_id, _LINK_TAG: worst[0].link if worst else "unknown"}
    for key, order in _WORST_FIRST.items():
        tags[key] = min((a.verdicts[key] for a in standing if key in a.verdicts), key=order.index)
    for key, value in tags.items():
        _set_tag(client, version, key, value)
    if run.unnamed:
        groups = series([shortened(name, 20) for name in record.settings.groups], 3)
        again = f", audit {len(earlier) + 1} by {groups}" * bool(earlier)
        client.set_tag(run.id, "mlflow.runName", f"{record.settings.name} v{version[1]}{again}")
    describe_version(client, version)


def describe_version(client: MlflowClient, version: tuple[str, str]) -> None:
    """A link in the description can be clicked, and one in a tag cannot. Other text there stays."""
    found = client.get_model_version(*version)
    text = f"{_OUR_PART.sub('', found.description or '').strip()}\n\n{_HEADING}\n".lstrip()
    for line in (_line(client, audit) for audit in audits_of(found)):
        if len(text + line) > LONGEST:
            break
        text += line
    if len(text) <= LONGEST:
        client.update_model_version(*version, description=text)


def _run(client: MlflowClient, run_id: str) -> tuple[Run, str] | None:
    """With its name. An earlier audit's run may be gone, or in another store."""
    with suppress(MlflowException):
        info = client.get_run(run_id).info
        return Run(client, run_id, info.experiment_id), info.run_name or run_id
    return None


def _line(client: MlflowClient, audit: VersionAudit) -> str:
    verdicts = audit.verdicts[OUTCOME_TAG].replace("_", " ")
    verdicts += f", gate {audit.verdicts[GATE_TAG]}" if GATE_TAG in audit.verdicts else ""
    verdicts += " (retired)" * bool(audit.retired_by)
    if not (found := _run(client, audit.run_id)):
        return f"\n- Run {audit.run_id}: {verdicts}"
    run, name = found
    report = f". [PDF]({run.report_link})" * run.has_report()
    return f"\n- [{markdown_text(shortened(name, 80))}]({run.link}): {verdicts}{report}"
