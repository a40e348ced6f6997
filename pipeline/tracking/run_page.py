"""The description on a run's page in MLflow: the main results in Markdown, without the PDF."""

from collections.abc import Callable, Iterable, Sequence

from faircode.toolkit.wording import (
    change_sentence,
    first,
    harm_sentence,
    rates_table,
    series,
    shortened,
    title,
    warning_line,
    with_attribute,
)
from pipeline.record.monitoring import Monitoring
from pipeline.record.reasons import advice, reason_lines
from pipeline.record.schema import GateResult, Record
from pipeline.record.serving import audited_terms, serving_caveat
from pipeline.review.gate import gate_of, gate_remarks
from pipeline.support.markdown import markdown_text

LONGEST = 4_900  # stores take 5,000 characters


def description(record: Record, report_link: str | None) -> str:
    return _fitted(lambda most: _paragraphs(record, report_link, most))


def gate_description(record: Record, gate: GateResult) -> str:
    """For a run of the `gate` command."""
    return _fitted(
        lambda most: [*_headline(record, gate), *_reasons(gate, most + 2), *_advice(gate)]
    )


def _fitted(paragraphs: Callable[[int], list[str]]) -> str:
    """The lists are shortened until the whole fits."""
    for most in (4, 3, 2, 1):
        text = "\n\n".join(paragraphs(most))
        if len(text) <= LONGEST:
            break
    return text[:LONGEST]


def monitoring_description(record: Monitoring, report_link: str) -> str:
    names = record.periods.names
    heading = (
        f"**{record.outcome_title}.** [Open the PDF]({report_link}). "
        f"{record.provenance.data.rows_audited:,} rows by {record.periods.by}: step 0 is "
        f"{names[0]}, and step {len(names) - 1} is {names[-1]}. Of {len(record.statuses):,} gaps, "
        f"the data cannot yet clear {len(record.uncleared):,}."
    )
    findings = first([with_attribute(finding) for finding in record.findings], 8, "findings")
    return _bullets(heading, findings, longest=450)


def _headline(record: Record, gate: GateResult) -> list[str]:
    lines = [gate.summary, warning_line(record.findings)]
    return [f"**{markdown_text(line)}**" for line in lines if line]


def _reasons(gate: GateResult, most: int) -> list[str]:
    """With at most `most` subjects for each kind of reason, and as many notes."""
    lines = reason_lines(gate, most) + first(gate_remarks(gate), most, "notes")
    heading = "**What the pass leaves open**" if gate.passed else "**Why**"
    return [_bullets(heading, lines)] if lines else []


def _advice(gate: GateResult) -> list[str]:
    lines = advice(gate, most_conflicts=1)
    return [_bullets("**What to do next**", lines, longest=700)] if lines else []


def _paragraphs(record: Record, report_link: str | None, most: int) -> list[str]:
    """`most` is the greatest length of a list."""
    gate = gate_of(record)
    paragraphs = [*_headline(record, gate), _opening(record, report_link)]
    if terms := audited_terms(record):
        paragraphs.append(f"**{markdown_text(serving_caveat(terms))}**")
    if record.results.harms:
        heading = "**Who is worse off**"
        if gate.decision != "fail":
            heading += " (reported only, and no reason for the decision)"
        harms = [harm_sentence(harm, record.spec) for harm in record.results.harms]
        paragraphs.append(_bullets(heading, first(harms, most, "harms")))
    paragraphs += _reasons(gate, most) + _advice(gate)
    if record.comparison:
        paragraphs.append(_changes(record, most))
    paragraphs.extend(_rates(record, most_groups=3 * most))
    if record.findings:
        paragraphs.append(_findings(record))
    return paragraphs


def _opening(record: Record, report_link: str | None) -> str:
    data = record.provenance.data
    model = record.provenance.model
    if model.group_inputs:
        sees = f"The model sees {series([shortened(name) for name in model.group_inputs])}."
    elif model.inputs:
        sees = "The model sees no group column."
    else:
        sees = "Whether the model sees a group column is not known."
    rows = "synthetic rows" if data.synthetic else "rows"
    audited = f"{data.rows_audited:,} {rows} of {shortened(data.name)}"
    sentences = []
    if report_link:
        sentences.append(f"[Open the PDF]({report_link}).")
    sentences.append(markdown_text(f"{shortened(model.description, 130)}; {audited}. {sees}"))
    return " ".join(sentences)


def _changes(record: Record, most: int) -> str:
    moved = [change_sentence(change, record.spec) for change in record.moved]
    heading = "**Against the baseline**"
    if not moved:
        heading += ", no gap clearly moved."
    return _bullets(heading, first(moved, most, "changes"))


def _rates(record: Record, most_groups: int) -> list[str]:
    """The table of the groups' rates and its caption, or nothing where no group is shown."""
    (header, *groups), left_out = rates_table(
        record.counts, record.results, record.spec, most_groups
    )
    if not groups:
        return []
    alignment = "|:--" * len(header) + "|"
    table = "\n".join([_row(header), alignment, *map(_row, groups)])
    caption = f"Each rate has its {record.spec.confidence * 100:g}% interval and its cases."
    if left_out:
        caption += f" rates.csv has the other {left_out:,} groups."
    return [table, caption]


def _findings(record: Record) -> str:
    """Each kind of finding is named once."""
    kinds = []
    for finding in record.findings:
        confirmed = ", confirmed" if finding.confirmed else ""
        kinds.append(f"{title(finding)} (`{finding.code}`{confirmed})")
    return f"**Findings:** {'; '.join(dict.fromkeys(kinds))}."


def _bullets(heading: str, lines: Iterable[str], longest: int = 300) -> str:
    items = [f"- {markdown_text(shortened(line, longest))}" for line in lines]
    if not items:
        return heading
    return "\n".join([heading, "", *items])


def _row(cells: Sequence[str]) -> str:
    """MLflow gives cells no padding, so their lines are short and end in a wide space."""
    broken = (
        markdown_text(cell).replace(" (", "<br>(").replace(") of ", ")<br>of ") for cell in cells
    )
    return f"| {'&emsp; | '.join(broken)} |"
