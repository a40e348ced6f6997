"""Where a version stands, from what its tags hold: its entries, its alarms and other gates."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from faircode.toolkit.results import Decision
from pipeline.record.approval import ApprovalTag, hash_of_names
from pipeline.record.part import Part

State = Literal["none", "approved", "accepted", "rejected", "expired", "lapsed", "unchecked"]
Entries = Mapping[str, ApprovalTag]  # by the id of each one's run


class Lapse(Part):
    """What came of holding the version's later audits against an approval."""

    state: Literal["lapsed", "unchecked"]
    why: str


@dataclass(frozen=True)
class Standing:
    """The entry that governs a version, and what has become of it."""

    state: State = "none"
    run_id: str | None = None
    entry: ApprovalTag | None = None
    why: str = ""

    @property
    def is_in_force(self) -> bool:
        return self.state in ("approved", "accepted")

    @property
    def in_words(self) -> str:
        if self.entry is None:
            return "No approval is recorded."
        signed = self.entry.in_words
        as_clause = signed[0].lower() + signed[1:]
        if self.state == "expired":
            return f"Lapsed at its date: it was {as_clause}."
        if self.state == "lapsed":
            return f"Lapsed: it was {as_clause}. {self.why}"
        if self.state == "unchecked":
            return f"Not confirmed: it was {as_clause}. {self.why}"
        return f"{signed}."


def in_order(entries: Entries) -> list[str]:
    """Their run ids, the oldest first."""
    return sorted(entries, key=lambda run_id: (entries[run_id].number, entries[run_id].at, run_id))


def rejections(entries: Entries) -> list[str]:
    return [run_id for run_id in in_order(entries) if entries[run_id].kind == "rejected"]


def governing(entries: Entries) -> str | None:
    """The latest entry. But a rejection yields only to an approval whose writer had seen it."""
    rejected = rejections(entries)
    approvals = [
        run_id
        for run_id in in_order(entries)
        if run_id not in rejected and entries[run_id].rejections >= len(rejected)
    ]
    latest = approvals or rejected
    return latest[-1] if latest else None


def standing_of(
    entries: Entries, today: date, find_lapse: Callable[[str], Lapse | None]
) -> Standing:
    """`find_lapse` is asked about the governing approval, by its run id."""
    run_id = governing(entries)
    if run_id is None:
        return Standing()
    entry = entries[run_id]
    if entry.kind == "rejected":
        return Standing("rejected", run_id, entry)
    if entry.until and entry.until < today:
        return Standing("expired", run_id, entry)
    if lapse := find_lapse(run_id):
        return Standing(lapse.state, run_id, entry, lapse.why)
    return Standing(entry.kind, run_id, entry)


class Check(Part):
    """The last finding on later audits, kept so that `status` need not read their records.

    It names the approval and the audits that it is about, so an outdated one is never believed.
    """

    of: str
    worse: str = ""  # why the approval has lapsed, if it has

    @staticmethod
    def subject(run_id: str, audits: Collection[str]) -> str:
        return hash_of_names([run_id, *audits])


def lapse_by_tags(
    run_id: str, entry: ApprovalTag, audits: Collection[str], check: Check | None
) -> Lapse | None:
    """`audits` are the run ids of all the version's audits now."""
    if check and check.of == Check.subject(run_id, audits):
        return Lapse(state="lapsed", why=check.worse) if check.worse else None
    if entry.audits == hash_of_names(audits):
        return None
    why = "A later audit has not been held against it. Approve the version again."
    return Lapse(state="unchecked", why=why)


class Watched(Part):
    """The latest monitoring run of a version, for one set of attributes and one kind of policy."""

    run_id: str
    at: datetime
    alarm: bool
    attributes: str  # a hash of their names
    other_policy: bool  # it went by another than the version's, or lacked the labels for that
    period: str  # the name of the last
    start: date  # of that period
    end: date

    @property
    def slot(self) -> str:
        return self.attributes + ("_other" if self.other_policy else "")

    def replaces(self, earlier: "Watched") -> bool:
        """An alarm is not ended by a run on an older history, or by one under another policy."""
        if earlier.attributes != self.attributes or (
            self.other_policy and not earlier.other_policy
        ):
            return False
        ends_alarm = earlier.alarm and not self.alarm
        is_newer = self.at > earlier.at or (self.at == earlier.at and self.slot == earlier.slot)
        return is_newer and not (ends_alarm and self.end < earlier.start)


def current_watches(watches: Collection[Watched]) -> list[Watched]:
    """Those that no other has replaced, alarms first."""
    current = [
        own for own in watches if not any(other != own and other.replaces(own) for other in watches)
    ]
    return sorted(current, key=lambda own: (not own.alarm, own.slot))


class OtherGate(Part):
    """A run of `gate` that judged the version by another policy than its audits'."""

    run_id: str
    at: datetime
    decision: Decision
    policy: str  # a hash
