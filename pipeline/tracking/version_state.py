"""All that a registered version's tags say, read at one moment, and the files that they name."""

from dataclasses import dataclass, field
from datetime import date
from typing import Self

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from faircode.toolkit.basics import InputError
from pipeline.record.approval import APPROVAL_FILE, Approval, ApprovalTag, short_hash
from pipeline.record.schema import RECORD_FILE
from pipeline.record.standing import (
    Check,
    Lapse,
    OtherGate,
    Standing,
    Watched,
    current_watches,
    lapse_by_tags,
    standing_of,
)
from pipeline.review.approving import RegisteredAudit, why_lapsed
from pipeline.tracking.artifacts import download
from pipeline.tracking.session import store_failure
from pipeline.tracking.version_tags import (
    CHECK_TAG,
    ENTRY_TAG,
    OTHER_GATE_TAG,
    RUN_ID,
    WATCH_TAG,
    VersionAudit,
    audits_of,
    tag_of,
    tags_under,
)


@dataclass(frozen=True)
class VersionState:
    """Two states are equal unless something was entered. What is only derived does not count."""

    key: tuple[str, str]
    audits: list[VersionAudit]  # the worst first, and the retired ones last
    entries: dict[str, ApprovalTag]
    watches: list[Watched]
    other_gates: list[OtherGate]
    check: Check | None = field(compare=False)
    version: ModelVersion = field(compare=False)

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        entries = tags_under(version, ENTRY_TAG, RUN_ID)
        watches = tags_under(version, WATCH_TAG, "[0-9a-f]{16}(_other)?")
        gates = tags_under(version, OTHER_GATE_TAG, "passed|failed")
        check = tag_of(version, CHECK_TAG)
        return cls(
            key=(version.name, str(version.version)),
            audits=audits_of(version),
            entries={run: ApprovalTag.model_validate_json(tag) for run, tag in entries.items()},
            watches=[Watched.model_validate_json(tag) for tag in watches.values()],
            other_gates=[OtherGate.model_validate_json(tag) for tag in gates.values()],
            check=Check.model_validate_json(check) if check else None,
            version=version,
        )

    @property
    def uri(self) -> str:
        return "models:/{}/{}".format(*self.key)

    @property
    def audit_ids(self) -> list[str]:
        return [audit.run_id for audit in self.audits]

    @property
    def standing_audits(self) -> list[VersionAudit]:
        return [audit for audit in self.audits if not audit.retired_by]

    @property
    def alarm(self) -> str | None:
        """As on a monitoring run. None if the version was never monitored."""
        if not self.watches:
            return None
        return "standing" if current_watches(self.watches)[0].alarm else "none"

    def standing_by_tags(self, today: date) -> Standing:
        """This reads no file. Where the tags leave a doubt, the approval is not in force."""

        def find_lapse(run_id: str) -> Lapse | None:
            return lapse_by_tags(run_id, self.entries[run_id], self.audit_ids, self.check)

        return standing_of(self.entries, today, find_lapse)


class VersionReader:
    """Reads a version's state anew each time, and each of its files once."""

    def __init__(self, client: MlflowClient, key: tuple[str, str]) -> None:
        self.client = client
        self.key = key
        self._audits: dict[str, RegisteredAudit] = {}
        self._approvals: dict[str, Approval] = {}
        self._lapses: dict[str, Lapse | None] = {}

    def state(self) -> VersionState:
        with store_failure("The tags of models:/{}/{} cannot be read".format(*self.key)):
            return VersionState.of(self.client.get_model_version(*self.key))

    def audit(self, run_id: str) -> RegisteredAudit:
        if run_id not in self._audits:
            content = download(self.client, run_id, [RECORD_FILE])[RECORD_FILE]
            self._audits[run_id] = RegisteredAudit(run_id, content)
        return self._audits[run_id]

    def approval(self, run_id: str, entry: ApprovalTag) -> Approval:
        if run_id not in self._approvals:
            content = download(self.client, run_id, [APPROVAL_FILE])[APPROVAL_FILE]
            if short_hash(content) != entry.file:
                raise InputError(f"The {APPROVAL_FILE} of run {run_id} was changed.")
            with store_failure(f"The {APPROVAL_FILE} of run {run_id} cannot be read"):
                self._approvals[run_id] = Approval.model_validate_json(content)
        return self._approvals[run_id]

    def terms(self, standing: Standing) -> tuple[str, ...]:
        """The entry's reason and conditions. A rejection holds even where they cannot be read."""
        if standing.run_id is None or standing.entry is None:
            return ()
        try:
            return self.approval(standing.run_id, standing.entry).terms
        except InputError:
            return ()

    def standing(self, state: VersionState, today: date) -> Standing:
        """By the approval's own file and the audits' records."""
        return standing_of(state.entries, today, lambda run_id: self.lapse(state, run_id))

    def lapse(self, state: VersionState, run_id: str) -> Lapse | None:
        subject = Check.subject(run_id, state.audit_ids)
        if subject not in self._lapses:
            try:
                approval = self.approval(run_id, state.entries[run_id])
                relevant = set(state.audit_ids) - set(approval.retired)
                why = why_lapsed(approval, {own: self.audit(own) for own in relevant})
            except InputError as error:
                return Lapse(state="unchecked", why=str(error).partition("\n")[0])
            self._lapses[subject] = Lapse(state="lapsed", why=why) if why else None
        return self._lapses[subject]
