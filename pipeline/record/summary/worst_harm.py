"""An audit's worst harm in one line, for a list of many versions."""

from faircode.toolkit.auditing import NEVER_ACCEPTED
from faircode.toolkit.wording import WorseOff
from pipeline.record.schema import GateResult, Record
from pipeline.record.summary import summarise


def worst_harm(record: Record, gate: GateResult) -> str:
    """The first that the summary names, among those that count against the model."""
    cause = gate.summary.partition(": ")[2].removesuffix(".")
    cause = cause[:1].upper() + cause[1:]
    if next(iter(gate.tally), None) in NEVER_ACCEPTED:
        return cause
    section = summarise(record, gate).section("worse_off")
    for line in section.lines if section else ():
        if isinstance(line, WorseOff) and line.harms[0].counts:
            harm = line.harms[0]
            whom = f"{line.group} ({line.attribute}): {harm.what[:1].lower()}{harm.what[1:]}"
            gap = f"a gap of {harm.gap} to {harm.reference}, " if harm.gap else ""
            return f"{whom}, {gap}for {harm.people}"
    if gate.passed:
        return "None that the policy counts"
    return cause
