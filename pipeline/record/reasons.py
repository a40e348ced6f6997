"""The gate's reasons in brief, for the report's first page, a run's page and the terminal."""

from collections.abc import Callable, Iterator

from faircode.toolkit.results import UNKNOWN, Statement
from faircode.toolkit.wording import AuditView, kind_title, series, shortened
from pipeline.record.schema import GateResult, Record

CONFLICT = "conflicting_aims"
_ABOUT_BOTH_SIDES = ("masked_error_gap", "flagged", "in_stratum", "past_ceiling", "worse")


def audit_view(record: Record, gate: GateResult) -> AuditView:
    """It tells which of the record's flagged gaps are reasons for this decision."""
    decision = gate.as_decision(record.spec)
    return AuditView(
        record.counts, record.spec, record.results, record.findings, record.metrics, decision
    )


def reasons_by_kind(
    gate: GateResult, most: int, place: Callable[[str | None, str | None], int] = lambda *_: 0
) -> Iterator[tuple[str, str]]:
    """For each kind of reason: its title, and the first few of the groups that it is about.

    `place` gives the order of the groups, from the names of an attribute and a group.
    """
    for kind, total in gate.tally.items():
        reasons = [reason for reason in gate.reasons if _kind(reason) == kind]
        reasons.sort(key=lambda reason: place(reason.attribute, reason.group))
        names = [subject(reason) for reason in reasons if reason.attribute]
        distinct = list(dict.fromkeys(names))
        repeats = len(names) - len(distinct)
        yield kind_title(kind), series(distinct, most, total - repeats) if distinct else ""


def reason_lines(gate: GateResult, most: int) -> list[str]:
    return [
        f"{kind}: {whom}." if whom else f"{kind}." for kind, whom in reasons_by_kind(gate, most)
    ]


def advice(gate: GateResult, most_conflicts: int | None = None) -> list[str]:
    """What ends a failure or an undecided result: any choice of aims, and what to do next."""
    conflicts = [note for note in gate.notes if note.code == CONFLICT]
    return [statement.message for statement in (*conflicts[:most_conflicts], *gate.next_steps)]


def _kind(reason: Statement) -> str:
    """A gap without a value has its own sentence, but is counted as inconclusive."""
    return "inconclusive" if reason.code == "undefined" else reason.code


def subject(about: Statement) -> str:
    """A gap is told by both its sides, since the reference may be the one that is worse off."""
    attribute = shortened(str(about.attribute), 30 if about.group else 70)
    if not about.group:
        return attribute
    if about.of_class:
        attribute += f": {shortened(about.of_class, 24)}"
    if about.group == UNKNOWN:
        return f"rows of unknown {attribute}"
    groups = shortened(about.group, 36)
    if about.reference and about.code in _ABOUT_BOTH_SIDES:
        groups += f" against {shortened(about.reference, 36)}"
    return f"{groups} ({attribute})"
