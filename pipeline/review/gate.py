"""Apply the library's gate to a record, and write its result for a terminal or as Markdown."""

from datetime import date

from faircode.toolkit.auditing import Evidence, decide
from faircode.toolkit.requests import Rules
from faircode.toolkit.wording import in_words, warning_line
from pipeline.config.sections import Gate
from pipeline.record.monitoring import AnyRecord
from pipeline.record.reasons import CONFLICT, advice
from pipeline.record.schema import GateResult, Record
from pipeline.support.markdown import markdown_text


def apply_gate(
    record: Record, section: Gate, rules: Rules | None = None, today: date | None = None
) -> GateResult:
    """`rules` replace those of the audit. Without `today`, it is judged on the day it was made."""
    comparison = record.comparison
    audit = Evidence(
        rules=record.spec,
        counts=record.counts,
        findings=record.findings,
        explanation=record.explanation,
        metrics=record.metrics,
        method=record.method,
        changes=comparison.changes if comparison else (),
        vanished=comparison.vanished if comparison else (),
        rows_withheld=record.provenance.data.rows_withheld,
        today=today or record.provenance.day,
    )
    decision = in_words(decide(audit, section.policy(), rules))
    stored = {name: value for name, value in vars(decision).items() if name != "rules"}
    return GateResult(**stored, failures=decision.failures, waivers=section.waive)


def gate_of(record: Record) -> GateResult:
    """The stored result, or else that of its own policy. Format 1 stored none."""
    return record.gate or apply_gate(record, record.settings.gate)


def with_gate(record: Record) -> Record:
    return record.model_copy(update={"gate": gate_of(record)})


def as_shown(record: AnyRecord) -> AnyRecord:
    """As a report shows it: an audit always has its gate's result."""
    return with_gate(record) if isinstance(record, Record) else record


def gate_lines(result: GateResult) -> list[str]:
    """The reasons in full, and the remarks."""
    lines = [reason.message for reason in result.reasons]
    not_shown = result.failures - len(result.reasons)
    if not_shown > 0:
        lines.append(f"There are {not_shown:,} further reasons like these.")
    return lines + gate_remarks(result)


def gate_remarks(result: GateResult) -> list[str]:
    """What was waived, and what is left open. A conflict of aims is told with the advice."""
    waived = [f"Waived: {waiver.scope}, because: {waiver.reason}" for waiver in result.waivers]
    return waived + [note.message for note in result.notes if note.code != CONFLICT]


def gate_markdown(result: GateResult, record: Record) -> str:
    about = f"Fairness gate of {markdown_text(record.settings.name)}."
    if record.provenance.run_id:
        about += f" Run `{markdown_text(record.provenance.run_id)}`."
    paragraphs = [f"## {markdown_text(result.summary)}"]
    if warning := warning_line(record.findings):
        paragraphs.append(f"**{markdown_text(warning)}**")
    paragraphs.append(about)
    if lines := gate_lines(result):
        paragraphs.append(_markdown_list(lines))
    if steps := advice(result):
        paragraphs += ["**What to do next**", _markdown_list(steps)]
    return "\n\n".join(paragraphs) + "\n\n"


def _markdown_list(lines: list[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)
