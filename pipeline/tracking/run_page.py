"""A run's description, which answers without the PDF."""

from collections.abc import Iterable, Iterator, Sequence

from faircode.present.overview import first, rates_table
from faircode.present.sentences import title, with_attribute
from faircode.present.wording import change_sentence, harm_sentence, series, shortened
from pipeline.record.monitoring import Monitoring
from pipeline.record.reasons import reasons_by_kind
from pipeline.record.schema import GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.gate import gate_remarks
from pipeline.support.markdown import markdown_text

LONGEST = 4_900  # stores take 5,000 characters


def description(record: Record, report: str | None) -> str:
    """Each part is shortened until all of them fit."""
    for most in (4, 3, 2, 1):
        if len(text := "\n\n".join(filter(None, _parts(record, report, most)))) <= LONGEST:
            break
    return text[:LONGEST]


def monitoring_description(record: Monitoring, report: str) -> str:
    names, statuses = record.periods.names, record.statuses
    facts = (
        f"{record.provenance.data.rows_audited:,} rows by {record.periods.by}: step 0 is "
        f"{names[0]}, and step {len(names) - 1} is {names[-1]}. Of {len(statuses):,} gaps, the "
        f"data cannot yet clear {len(record.uncleared):,}."
    )
    findings = first([with_attribute(finding) for finding in record.findings], 8, "findings")
    return _bullets(f"**{record.outcome_title}.** [Open the PDF]({report}). {facts}", findings, 450)


def _bullets(heading: str, lines: Iterable[str], longest: int = 300) -> str:
    items = [f"- {markdown_text(shortened(line, longest))}" for line in lines]
    return "\n".join([f"{heading}\n", *items]) if items else heading


def gate_part(gate: GateResult, most: int) -> str:
    reasons = [f"{kind}{': ' * bool(whom)}{whom}." for kind, whom in reasons_by_kind(gate, most)]
    verdict = "passes" if gate.passed else "fails"
    return _bullets(f"**The gate {verdict}.**", reasons + first(gate_remarks(gate), most, "notes"))


def _parts(record: Record, report: str | None, most: int) -> Iterator[str]:
    data, model = record.provenance.data, record.provenance.model
    if model.group_inputs:
        sees = f"The model sees {series([shortened(name) for name in model.group_inputs])}."
    elif model.inputs:
        sees = "The model sees no group column."
    else:
        sees = "Whether the model sees a group column is not known."
    rows = f"{data.rows_audited:,} {'synthetic ' * data.synthetic}rows of {shortened(data.name)}"
    facts = markdown_text(f"{shortened(model.description, 130)}; {rows}. {sees}")
    yield f"**{record.outcome_title}.** {f'[Open the PDF]({report}). ' * bool(report)}{facts}"
    if terms := audited_terms(record):
        yield f"**{markdown_text(serving_caveat(terms))}**"
    if harms := [harm_sentence(harm, record.spec) for harm in record.results.harms]:
        yield _bullets("**Who is worse off**", first(harms, most, "harms"))
    yield gate_part(record.gate, most) if record.gate else ""
    if record.comparison:
        moved = [change_sentence(change, record.spec) for change in record.moved]
        was = record.comparison.baseline_outcome.replace("_", " ")
        heading = (
            f"**Against the baseline** (outcome: {was}){', no gap clearly moved.' * (not moved)}"
        )
        yield _bullets(heading, first(moved, most, "changes"))
    (header, *groups), more = rates_table(record.counts, record.results, 3 * most)
    if groups:
        yield "\n".join([_row(header), "|:--" * len(header) + "|", *map(_row, groups)])
        others = f" rates.csv has the other {more:,} groups." * bool(more)
        yield f"Each rate has its {record.spec.confidence * 100:g}% interval and its cases.{others}"
    told = dict.fromkeys(
        f"{title(f)} (`{f.code}`{', confirmed' * f.confirmed})" for f in record.findings
    )
    yield f"**Findings:** {'; '.join(told)}." * bool(told)


def _row(cells: Sequence[str]) -> str:
    """MLflow gives cells no padding, so their lines are short and end in a wide space."""
    broken = (
        markdown_text(cell).replace(" (", "<br>(").replace(") of ", ")<br>of ") for cell in cells
    )
    return f"| {'&emsp; | '.join(broken)} |"
