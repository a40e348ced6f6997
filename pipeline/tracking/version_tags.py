"""How a registered version's tags hold its audits and approvals.

Each audit has a tag of its own, so that none replaces another. An audit stands until a later one
retires it. Further tags give the worst verdicts of the audits that stand. Approvals, monitoring
runs and gates by another policy have tags of their own in the same way.
"""

import re
from collections.abc import Callable, Sequence

from mlflow import MlflowException
from mlflow.entities.model_registry import ModelVersion
from pydantic import BaseModel

from faircode.toolkit.wording import OUTCOMES, series
from pipeline.record.schema import WORST_DECISION_FIRST
from pipeline.tracking.entries import DECISION_TAG, GATE_TAG, OUTCOME_TAG, TERMS_TAG, WARNING_TAG
from pipeline.tracking.session import despite_collisions

RUN_TAG = "faircode.audit_run_id"
LINK_TAG = "faircode.audit_link"
AUDIT_TAG = "faircode.audit."  # followed by the audit's run id
HARM_TAG, DAY_TAG = "faircode.worst_harm", "faircode.audit_date"
APPROVAL_TAG, CHECK_TAG = "faircode.approval", "faircode.approval_check"
ENTRY_TAG = "faircode.approval."  # followed by the entry's run id
WATCH_TAG = "faircode.monitoring."  # followed by a hash of what is watched
OTHER_GATE_TAG = "faircode.other_policy."  # followed by "passed" or "failed"
RUN_ID = "[0-9a-f]{32}"
LONGEST_TAG = 256  # in Unity Catalog
LONGEST_TERMS = 38  # what is left of that in an audit's tag
_WORST_FIRST = {
    OUTCOME_TAG: list(OUTCOMES),
    WARNING_TAG: ["confirmed", "unconfirmed", "none"],
    GATE_TAG: ["failed", "passed"],
    DECISION_TAG: list(WORST_DECISION_FIRST),
}
_PASSES = ("passed", "within_tolerance", "pass", "pass_with_limits")
_DECISION_OF_GATE = {"passed": "pass", "failed": "fail"}


class VersionAudit(BaseModel):
    """One audit, as its tag holds it.

    `terms` say how the audited decisions differ from those that the version serves, such as
    "at cutoff 0.2". They are empty if they do not, and None if an earlier release made the audit.
    """

    run_id: str
    verdicts: dict[str, str]
    terms: str | None = None
    retired_by: str | None = None  # the run id of the audit that retired it

    @property
    def all_verdicts(self) -> dict[str, str]:
        """With the decision, which for an audit of release 0.2.0 is its pass or failure."""
        if GATE_TAG not in self.verdicts:  # release 0.1.0 kept no gate
            return self.verdicts
        return {DECISION_TAG: _DECISION_OF_GATE[self.verdicts[GATE_TAG]]} | self.verdicts

    def rank(self) -> tuple[bool, int, int, str]:
        """Sorts the worst first, and the retired ones last."""
        decision = WORST_DECISION_FIRST.index(self.all_verdicts.get(DECISION_TAG, "fail"))
        outcome = list(OUTCOMES).index(self.verdicts[OUTCOME_TAG])
        return bool(self.retired_by), decision, outcome, self.run_id

    def as_tag(self) -> str:
        """Unity Catalog has no room for both a decision and `retired_by`.

        A retired audit's decision counts for nothing, and its run still has it.
        """
        left_out = {"verdicts": {DECISION_TAG}} if self.retired_by else None
        return self.model_dump_json(exclude=left_out, exclude_none=True)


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


def tag_of(version: ModelVersion, key: str) -> str | None:
    """In either spelling of its key."""
    value: str | None = version.tags.get(key) or version.tags.get(_undotted(key))
    return value


def tags_under(version: ModelVersion, prefix: str, pattern: str) -> dict[str, str]:
    """The tags whose keys go on after the prefix as the pattern says, by the rest of their key."""
    wanted = re.compile(f"{_undotted(prefix)}({pattern})")
    matches = ((wanted.fullmatch(_undotted(key)), value) for key, value in version.tags.items())
    return dict(sorted((match[1], value) for match, value in matches if match))


def audits_of(version: ModelVersion) -> list[VersionAudit]:
    """The worst first, and the retired ones last."""
    tags = tags_under(version, AUDIT_TAG, RUN_ID)
    found = [VersionAudit.model_validate_json(value) for value in tags.values()]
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
        verdicts = [audit.all_verdicts[key] for audit in standing if key in audit.all_verdicts]
        if not verdicts:
            continue
        tags[key] = min(verdicts, key=order.index)
        if tags[key] in _PASSES and terms and not is_audited_as_served:
            tags[key] += f" {series(terms)}"
    if is_audited_as_served:
        terms.insert(0, "as served")
    if terms:
        tags[TERMS_TAG] = series(terms)
    return tags
