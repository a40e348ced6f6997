"""How a registered version's tags hold its audits. Each has its own, so none replaces another."""

import re
from collections.abc import Callable, Sequence

from mlflow import MlflowException
from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from faircode.present.sentences import OUTCOMES
from faircode.present.wording import series
from pipeline.tracking.entries import GATE_TAG, OUTCOME_TAG, TERMS_TAG, WARNING_TAG
from pipeline.tracking.session import despite_collisions

RUN_TAG, LINK_TAG, AUDIT_TAG = "faircode.audit_run_id", "faircode.audit_link", "faircode.audit."
LONGEST_TERMS = 38  # what is left of the 256 characters of a tag in Unity Catalog
_WORST_FIRST = {
    OUTCOME_TAG: list(OUTCOMES),
    WARNING_TAG: ["confirmed", "unconfirmed", "none"],
    GATE_TAG: ["failed", "passed"],
}
_PASSES = ("passed", "within_tolerance")


class VersionAudit(BaseModel):
    """`terms` are empty for the version as it serves, and None where a release kept none."""

    run_id: str
    verdicts: dict[str, str]
    terms: str | None = None
    retired_by: str | None = None

    def rank(self) -> tuple[bool, bool, int, str]:
        outcome = list(OUTCOMES).index(self.verdicts[OUTCOME_TAG])
        return bool(self.retired_by), self.verdicts.get(GATE_TAG) == "passed", outcome, self.run_id


def _undotted(key: str) -> str:
    return key.replace(".", "_")


def set_tag(write: Callable[[str], None], key: str) -> None:
    """`write` sets the tag of the key that it is given."""
    try:
        despite_collisions(lambda: write(key))
    except MlflowException as error:  # Unity Catalog allows no dot in a key
        if error.error_code != "INVALID_PARAMETER_VALUE":
            raise
        despite_collisions(lambda: write(_undotted(key)))


def audits_of(version: ModelVersion) -> list[VersionAudit]:
    """The worst first, and the retired ones last."""
    own = re.compile(rf"{_undotted(AUDIT_TAG)}[0-9a-f]{{32}}")
    found = [
        VersionAudit.model_validate_json(value)
        for key, value in version.tags.items()
        if own.fullmatch(_undotted(key))
    ]
    if first := first_release_audit(version):
        found.append(first)
    return sorted(found, key=VersionAudit.rank)


def first_release_audit(version: ModelVersion) -> VersionAudit | None:
    """Release 0.1.0 kept only the tags of the version as a whole."""
    tags = version.tags
    if RUN_TAG not in tags or AUDIT_TAG + tags[RUN_TAG] in tags:
        return None
    verdicts = {key: tags[key] for key in _WORST_FIRST if key in tags}
    return VersionAudit(run_id=tags[RUN_TAG], verdicts=verdicts)


def worst_verdicts(standing: Sequence[VersionAudit]) -> dict[str, str]:
    """A pass names its terms, unless the version was also audited as it serves."""
    terms = sorted({audit.terms for audit in standing if audit.terms})
    is_audited_as_served = any(audit.terms == "" for audit in standing)
    tags = {}
    for key, order in _WORST_FIRST.items():
        verdicts = [audit.verdicts[key] for audit in standing if key in audit.verdicts]
        if not verdicts:  # release 0.1.0 kept no gate
            continue
        tags[key] = min(verdicts, key=order.index)
        if tags[key] in _PASSES and terms and not is_audited_as_served:
            tags[key] += f" {series(terms)}"
    if is_audited_as_served:
        terms.insert(0, "as served")
    if terms:
        tags[TERMS_TAG] = series(terms)
    return tags
