"""The state of a registry's served and latest versions, as `status` lists it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime

import pandas as pd

from faircode.toolkit.wording import DECISION_TITLES
from pipeline.record.standing import Standing

_WITHOUT_APPROVAL = {
    "none": "serves without an approval",
    "rejected": "serves although it was rejected",
    "expired": "serves past its approval’s date",
    "lapsed": "serves although its approval has lapsed",
    "unchecked": "serves with an audit that its approval does not cover",
}
_APPROVAL_TITLES = {
    "none": "None",
    "approved": "Approved",
    "accepted": "Gaps accepted",
    "rejected": "Rejected",
    "expired": "Expired",
    "lapsed": "Lapsed",
    "unchecked": "Not confirmed",
}
_COLUMNS = (
    *("model", "version", "aliases", "decision", "audited", "approved_by", "until", "alarm"),
    *("attention", "approval", "worst_harm", "audit_age_days", "monitored_to", "note"),
)


@dataclass(frozen=True, kw_only=True)
class VersionStatus:
    """A version *serves* if it has an alias, or the stage Production, which counts as one."""

    model: str
    version: int
    aliases: tuple[str, ...] = ()
    decision: str | None = None  # as in the version's tag, such as "pass at cutoff 0.2"
    worst_harm: str | None = None
    audited: date | None = None  # the day of its latest standing audit
    standing: Standing = field(default_factory=Standing)
    alarm: str | None = None
    monitored_to: str | None = None
    is_unreadable: bool = False  # someone has edited one of our tags

    @property
    def attention(self) -> str | None:
        """Why it should not be serving, if it serves."""
        if not self.aliases:
            return None
        if self.is_unreadable:
            return "serves with tags that cannot be read"
        if self.decision is None:
            return "serves without an audit"
        return _WITHOUT_APPROVAL.get(self.standing.state)

    @property
    def decision_title(self) -> str:
        if self.decision is None:
            return "Unreadable" if self.is_unreadable else "Not audited"
        decision, _, terms = self.decision.partition(" ")
        return f"{DECISION_TITLES[decision]} {terms}".strip()

    @property
    def approval_title(self) -> str:
        return _APPROVAL_TITLES[self.standing.state]

    @property
    def by(self) -> str | None:
        return self.standing.entry.by if self.standing.entry else None

    @property
    def until(self) -> date | None:
        """The end of an approval that is in force, or that has run out."""
        entry = self.standing.entry
        has_end = self.standing.is_in_force or self.standing.state == "expired"
        return entry.until if entry and has_end else None


class RegistryStatus:
    """Those that need attention come first, then alarms, then the other versions that serve."""

    def __init__(self, versions: Iterable[VersionStatus], made: datetime, registry: str) -> None:
        def urgency(own: VersionStatus) -> tuple[bool, bool, bool, str, int]:
            is_quiet = own.alarm != "standing"
            return not own.attention, not own.aliases, is_quiet, own.model.casefold(), -own.version

        self.versions = sorted(versions, key=urgency)
        self.made = made
        self.registry = registry
        self.serving = [own for own in self.versions if own.aliases]
        self.needing_attention = [own for own in self.serving if own.attention]
        self.in_alarm = [own for own in self.versions if own.alarm == "standing"]

    def age(self, version: VersionStatus) -> int | None:
        """Of its audit, in days."""
        return max(0, (self.made.date() - version.audited).days) if version.audited else None

    @property
    def headline(self) -> str:
        if not self.versions:
            return "The registry has no model versions."
        if not self.serving:
            return "No version has an alias, so none is known to serve."
        if not self.needing_attention:
            return "Every version that serves is audited and approved."
        count = len(self.needing_attention)
        serve = "version serves" if count == 1 else "versions serve"
        return f"{count:,} {serve} without an audit or an approval in force."

    @property
    def totals(self) -> str:
        models = len({own.model for own in self.versions})
        return (
            f"Models: {models:,}. Versions that serve: {len(self.serving):,}. "
            f"Versions with an alarm: {len(self.in_alarm):,}."
        )

    def table(self) -> pd.DataFrame:
        """status.csv. `approved_by` is empty unless the approval is in force."""
        rows = [
            (
                own.model,
                own.version,
                " ".join(own.aliases),
                own.decision,
                own.audited and str(own.audited),
                own.by if own.standing.is_in_force else None,
                own.until and str(own.until),
                own.alarm,
                own.attention,
                own.standing.state,
                own.worst_harm,
                self.age(own),
                own.monitored_to,
                own.standing.in_words if own.standing.entry else None,
            )
            for own in self.versions
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"audit_age_days": "Int64"})
