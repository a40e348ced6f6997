"""How a registered version's tags hold its audits.

Each audit has a tag of its own, so that none replaces another. An audit stands until a later one
retires it. Further tags give the worst verdicts of the audits that stand.
"""

import re
from collections.abc import Callable, Sequence

from mlflow import MlflowException
from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from faircode.toolkit.wording import OUTCOMES, series
from pipeline.tracking.entries import GATE_TAG, OUTCOME_TAG, TERMS_TAG, WARNING_TAG
from pipeline.tracking.session import despite_collisions

RUN_TAG = "faircode.audit_run_id"
LINK_TAG = "faircode.audit_link"
AUDIT_TAG = "faircode.audit."  # followed by the audit's run id
LONGEST_TERMS = 38  # what is left of the 256 characters of a tag in Unity Catalog
_WORST_FIRST = {
    OUTCOME_TAG: list(OUTCOMES),
    WARNING_TAG: ["confirmed", "unconfirmed", "none"],
    GATE_TAG: ["failed", "passed"],
}
_PASSES = ("passed", "within_tolerance")


class VersionAudit(BaseModel):
    """One audit, as its tag holds it.

    `terms` say how the audited decisions differ from those that the version serves, such as
    "at cutoff 0.2". They are empty if they do not, and None if an earlier release made the audit.
    """

    run_id: str
    verdicts: dict[str, str]
    terms: str | None = None
    retired_by: str | None = None  # the run id of the audit that retired it

    def rank(self) -> tuple[bool, bool, int, str]:
        """Sorts the worst first, and the retired ones last."""
        outcome = list(OUTCOMES).index(self.verdicts[OUTCOME_TAG])
        return bool(self.retired_by), self.verdicts.get(GATE_TAG) == "passed", outcome, self.run_id


def _undotted(key: str) -> str:
    return key.replace(".", "_")


def set_tag(write: Callable[[str], None], key: str) -> None:
    """Call `write` with the key, in a spelling that the registry accepts."""
    try:
        despite_collisions(lambda: write(key))
    except MlflowException as error:  # Unity Catalog allows no dot in a key
        if error.error_code != "INVALID_PARAMETER_VALUE":
            raise
        despite_collisions(lambda: write(_undotted(key)))


def audits_of(version: ModelVersion) -> list[VersionAudit]:
    """The worst first, and the retired ones last."""
    audit_key = re.compile(rf"{_undotted(AUDIT_TAG)}[0-9a-f]{{32}}")
    found = [
        VersionAudit.model_validate_json(value)
        for key, value in version.tags.items()
        if audit_key.fullmatch(_undotted(key))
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
    """The version's own tags. A pass names its terms, unless an audit judged it as it serves."""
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
