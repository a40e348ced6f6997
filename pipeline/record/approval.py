"""approval.json: one person's decision on a registered version, and the tag that enters it there.

The file is kept in an MLflow run of its own. The tag has all that `status` needs, and the file's
hash, within the 256 characters that Unity Catalog allows.
"""

import json
from collections.abc import Iterable
from datetime import date, datetime
from hashlib import sha256
from typing import Literal

from faircode.toolkit.results import Acceptance, Decision
from pipeline.record.part import Part

APPROVAL_FILE, SIGNED_FILE = "approval.json", "signed.pdf"
LONGEST_NAME = 80
Kind = Literal["approved", "accepted", "rejected"]
_VERBS = {"approved": "Approved", "accepted": "Approved with accepted gaps", "rejected": "Rejected"}


def short_hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def hash_of_names(names: Iterable[str]) -> str:
    """The same for the same names in any order."""
    return short_hash(json.dumps(sorted(names)).encode())


class Signed(Part):
    """Who decided what. `until` is an approval's last day, in UTC."""

    kind: Kind
    by: str
    at: datetime
    until: date | None = None

    @property
    def in_words(self) -> str:
        end = f", until {self.until}" if self.until else ""
        return f"{_VERBS[self.kind]} by {self.by} on {self.at.date()}{end}"


class CoveredAudit(Part):
    """A standing audit, as it was judged on the day of the decision."""

    run_id: str
    sha256: str  # of its audit.json
    policy_sha256: str
    decision: Decision
    summary: str
    terms: str = ""  # such as "at cutoff 0.2"
    acceptance: Acceptance = Acceptance()
    gaps_in_words: tuple[str, ...] = ()


class Approval(Signed):
    """`retired` are the run ids of the version's other audits, which it does not cover."""

    format: Literal[1] = 1
    model: str
    version: str
    conditions: str | None = None
    reason: str | None = None  # for accepting the gaps
    audits: tuple[CoveredAudit, ...]
    retired: tuple[str, ...] = ()
    pdf_sha256: str | None = None

    @property
    def known_audits(self) -> set[str]:
        return {*self.retired, *(audit.run_id for audit in self.audits)}

    @property
    def terms(self) -> tuple[str, ...]:
        """What its writer added, in sentences."""
        grounds = "Grounds" if self.kind == "rejected" else "Conditions"
        given = (("Reason", self.reason), (grounds, self.conditions))
        return tuple(f"{title}: “{text}”." for title, text in given if text)

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


class ApprovalTag(Signed):
    """Clocks differ between machines, so entries are ordered by what their writers had seen."""

    number: int  # one more than the highest on the version at that time
    rejections: int  # how many the version had at that time
    audits: str  # a hash of the run ids of all the version's audits at that time
    file: str  # a hash of approval.json

    def as_tag(self) -> str:
        return self.model_dump_json(exclude_none=True)
