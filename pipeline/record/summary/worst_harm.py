"""An audit's worst harm in one line, for a list of many versions."""

from faircode.toolkit.auditing import NEVER_ACCEPTED
from faircode.toolkit.wording import WorseOff
from pipeline.record.schema import GateResult, Record
from pipeline.record.summary import summarise


def worst_harm(record: Record, gate: GateResult) -> str:
    """The first that the summary names, among those that count, or else among the others."""
    cause = gate.summary.partition(": ")[2].removesuffix(".")
    cause = cause[:1].upper() + cause[1:]
    if next(iter(gate.tally), None) in NEVER_ACCEPTED:
        return cause
    section = summarise(record, gate).section("worse_off")
    groups = [line for line in section.lines if isinstance(line, WorseOff)] if section else []
    for group in groups:
        if group.harms[0].counts:
            return _in_words(group)
    counted = "None that the policy counts" if gate.passed else cause
    return f"{counted}. Reported only: {_in_words(groups[0])}" if groups else counted


def _in_words(group: WorseOff) -> str:
    harm = group.harms[0]
    whom = f"{group.group} ({group.attribute}): {harm.what[:1].lower()}{harm.what[1:]}"
    gap = f"a gap of {harm.gap} to {harm.reference}, " if harm.gap else ""
    return f"{whom}, {gap}for {harm.people}"
