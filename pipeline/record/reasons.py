"""The gate's reasons in brief, for the report's first page and for a run's."""

from collections.abc import Callable, Iterator

from faircode.counts import UNKNOWN
from faircode.findings import Statement
from faircode.present.sentences import TITLES
from faircode.present.wording import series, shortened
from pipeline.record.schema import GateResult

_REASONS = {
    "masked_error_gap": "Similar accuracy hides unequal errors",
    "flagged": "A gap is flagged",
    "in_stratum": "The average over strata hides a gap",
    "past_ceiling": "A gap has passed its waiver’s ceiling",
    "inconclusive": "Harm is not ruled out",
    "estimated": "Estimated groups are never cleared",
    "unjudged": "A withheld gap may be past the policy’s limit",
    "too_small": "Too few people to show",
    "no_rows": "No audited rows",
    "mostly_unknown": "The group is unknown for most rows",
    "not_audited": "Too many combinations to audit",
    "vanished": "In the baseline, but not here",
    "worse": "Worse than the baseline",
    "missing_labels": "Missing labels could hide a gap",
}
_ABOUT_BOTH_SIDES = ("masked_error_gap", "flagged", "in_stratum", "past_ceiling", "worse")


def reasons_by_kind(
    gate: GateResult, most: int, place: Callable[[str | None, str | None], int] = lambda *_: 0
) -> Iterator[tuple[str, str]]:
    """Each kind, and whom it is about, by the `place` of their attribute and group."""
    for kind, total in gate.tally.items():
        own = [r for r in gate.reasons if r.code.replace("undefined", "inconclusive") == kind]
        own.sort(key=lambda reason: place(reason.attribute, reason.group))
        names = [subject(reason) for reason in own if reason.attribute]
        total -= len(names) - len(names := list(dict.fromkeys(names)))
        yield _REASONS.get(kind) or TITLES[kind], series(names, most, total) if names else ""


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
