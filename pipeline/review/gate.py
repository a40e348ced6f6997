"""Apply the library's gate to a record, and write its result as Markdown."""

from datetime import date

from faircode.toolkit.auditing import Evidence, decide
from faircode.toolkit.requests import Rules
from faircode.toolkit.wording import Summary, in_words
from pipeline.config.sections import Gate
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import GateResult, Record
from pipeline.record.summary.markdown import as_markdown
from pipeline.support.markdown import markdown_text


def apply_gate(
    record: Record, section: Gate, rules: Rules | None = None, today: date | None = None
) -> GateResult:
    """`rules` replace those of the audit. Without `today`, it is judged on the day it was made."""
    decision = in_words(decide(evidence_of(record, today), section.policy(), rules))
    stored = {name: value for name, value in vars(decision).items() if name != "rules"}
    return GateResult(**stored, failures=decision.failures, waivers=section.waive)


def evidence_of(record: Record, today: date | None = None) -> Evidence:
    comparison = record.comparison
    return Evidence(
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


def gate_of(record: Record) -> GateResult:
    """The stored result, or else that of its own policy. Format 1 stored none."""
    return record.gate or apply_gate(record, record.settings.gate)


def with_gate(record: Record) -> Record:
    return record.model_copy(update={"gate": gate_of(record)})


def as_shown(record: AnyRecord) -> AnyRecord:
    """As a report shows it: an audit always has its gate's result."""
    return with_gate(record) if isinstance(record, Record) else record


def gate_markdown(summary: Summary, record: Record) -> str:
    """The whole summary, for CI."""
    about = f"Fairness gate of {markdown_text(record.settings.name)}."
    if record.provenance.run_id:
        about += f" Run {markdown_text(record.provenance.run_id)}."
    return as_markdown(summary.whole(), "audit.json", about, stress="## {}") + "\n\n"
