"""An audit as a terminal or a notebook shows it."""

from html import escape
from textwrap import fill

import pandas as pd

from faircode.analyses.base import Found
from faircode.analyses.stored import against_references
from faircode.comparing.gaps import Gap
from faircode.decision.result import GateDecision
from faircode.frames import as_frame
from faircode.present.naming import Naming
from faircode.present.overview import rates_table
from faircode.present.sentences import (
    warning_line,
)
from faircode.present.summary.of_audit import audit_summary
from faircode.present.view import AuditView
from faircode.present.wording import printable
from faircode.tasks import task_of

_PRINTED_ROWS = 42
_NOTEBOOK_ROWS = 10
_NOTEBOOK_LINES = 2
_ON_LISTS = (
    "The decision and the tables compare people within the same list. The findings are about all "
    "lists together, as .gaps is, so they also show who is on which list."
)


def as_text(found: Found, gate: GateDecision) -> str:
    """The decision, every finding, and each single attribute's gaps."""
    parts = [fill(f"{gate.summary} ({found.counts.overall.rows:,} rows)", 100)]
    if warning := warning_line(found.findings, Naming(found.rules)):
        parts.append(fill(warning, 100))
    within_lists = found.explanation.within_lists
    if within_lists:
        parts.append(fill(_ON_LISTS, 100))
    for finding in found.findings:
        label = f"{finding.code} (confirmed)" if finding.confirmed else finding.code
        parts.append(fill(f"{label}: {finding.message}", 100, subsequent_indent="  "))
    parts += [fill(f"Next: {step}", 100, subsequent_indent="  ") for step in gate.next_steps]

    gaps = as_frame(against_references(within_lists, found.counts) or found.results.gaps, Gap)
    gaps = gaps.drop(columns=["reference", "p_value", "note", "more_cases", "beyond_tolerance"])
    gaps = gaps.set_index(["attribute", "group", "metric"])
    number = task_of(found.rules).output.unit.plain_format.format
    where = ", within lists" if within_lists else ""
    for attribute in found.counts.single:
        if len(attribute.compared) > 1:
            table = gaps.xs(attribute.name).to_string(float_format=number, max_rows=_PRINTED_ROWS)
            parts.append(f"{attribute.name}, against {attribute.reference}{where}:\n{table}")
    return printable("\n\n".join(parts))


def as_html(found: Found, gate: GateDecision) -> str:
    """The summary in brief, and the rates of the most telling groups."""
    metrics = [metric.name for metric in task_of(found.rules).metrics]
    view = AuditView(found.counts, found.rules, found.results, found.findings, metrics, gate)
    summary = audit_summary(view).cut(_NOTEBOOK_LINES)
    parts = [f"<p><b>{escape(summary.headline)}</b> ({found.counts.overall.rows:,} rows)</p>"]
    if summary.warning:
        parts.append(f"<p><b>{escape(summary.warning)}</b></p>")
    parts.append(f"<p>{escape(summary.answer)}</p>")
    for section in summary.sections:
        lines = [*map(str, section.lines), section.rest(".results.harms, .gate() and .findings")]
        items = "".join(f"<li>{escape(line)}</li>" for line in lines if line)
        parts.append(f"<p><b>{section.heading}.</b> {escape(section.intro)}</p><ul>{items}</ul>")

    (header, *rows), left_out = rates_table(
        found.counts, found.results, found.rules, _NOTEBOOK_ROWS
    )
    with pd.option_context("display.max_colwidth", None):
        table = pd.DataFrame(rows, columns=header).to_html(index=False, border=0)
    if left_out:
        table += f"<p>.by_group has the other {left_out:,} groups.</p>"
    # The classes keep MathJax from typesetting a name such as $a_b$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{table}</div>'
