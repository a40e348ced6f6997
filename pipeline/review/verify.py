"""Check a report against the record inside it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

from pypdf import PdfReader

from faircode.analysis.findings import DISPARITIES, WEAK_MODEL
from faircode.errors import InputError
from faircode.measures.metrics import EQUALIZED_ODDS, METRICS
from faircode.present.wording import shortened
from pipeline.record.migration import parse_any
from pipeline.record.schema import AnyRecord, Record
from pipeline.report.embedded import read_report
from pipeline.report.render import generator, render_like
from pipeline.review.document import (
    additions,
    changed_content,
    changed_pages,
    has_same_layout,
    missing_pages,
)
from pipeline.review.gate import as_shown
from pipeline.review.recomputation import recomputed, record_scope
from pipeline.sources.source import Source

_LIMITS = (
    "This shows consistency, not authorship: whoever can edit the report could replace its counts "
    "as well."
)
_RELEASE = re.compile(r"faircode-audit \S+\+[0-9a-f]{12}")


def verify_report(pdf: Path, data: Source | None) -> tuple[list[str], list[str]]:
    """What does not agree, and what was checked."""
    content, document = read_report(pdf)
    record = parse_any(content, pdf.name)
    pages, scope = _pages(record, content, document)
    problems = list(islice(chain(recomputed(record), pages, additions(document)), 20))
    if data:
        if not (stored := record.provenance.data.sha256):
            raise InputError("This report has no fingerprint of its data to check --data against.")
        if (found := data.fingerprint()) != stored:
            problems.append(f"{data.name} has SHA-256 {found}; the audited data had {stored}.")
    return problems, [*record_scope(record), scope, _LIMITS]


def _pages(record: AnyRecord, content: bytes, found: PdfReader) -> tuple[Iterable[str], str]:
    made_by = str(found.metadata and found.metadata.creator)
    # Anything but the name of another release counts as this one, so erasing it gains nothing.
    is_earlier = _RELEASE.fullmatch(made_by) or (record.method == 1 and made_by == "faircode-audit")
    if is_earlier and made_by != generator():
        figures = (
            _first_release_figures(record)
            if isinstance(record, Record) and made_by == "faircode-audit"
            else []
        )
        lead = ", and the leading finding's names and figures" * bool(figures)
        return chain(missing_pages(found), _printed(record, figures, found)), (
            "Another release laid out these pages. Checked on them: that none is missing, and on "
            f"page one the outcome and the number of rows{lead}. "
            "Their other text and figures were not checked; `report` renders them from the record."
        )
    keywords = str(found.metadata and found.metadata.keywords)
    expected = PdfReader(BytesIO(render_like(as_shown(record), content, keywords)))
    if has_same_layout(found, expected):
        return changed_pages(found, expected), "Checked: everything that is drawn on every page."
    return changed_content(found, expected), (
        "Its fonts are not those installed here. Checked: all text and every figure, in order, but "
        "not their place on the page, the running lines, or shapes laid over them."
    )


def _first_release_figures(record: Record) -> list[str]:
    """The rows of the picture that release 0.1.0 drew on page one."""
    findings = [f for f in record.findings if f.code in DISPARITIES]
    if not findings or (
        not findings[0].confirmed and any(f.code in WEAK_MODEL for f in record.findings)
    ):
        return []
    lead, own = findings[0], METRICS[str(findings[0].metric)].rates[0]
    names = [
        own.name if own.name in ("selection_rate", "precision") else "accuracy",
        *(r.name for r in EQUALIZED_ODDS.rates),
    ]
    groups = [
        record.counts.attribute(lead.attribute).groups[str(g)] for g in (lead.group, lead.reference)
    ]
    if any(confusion.never_labelled for confusion in groups):
        names = ["selection_rate", "precision"]
    rates = {(r.group, r.rate): r for r in record.results.rates if r.attribute == lead.attribute}
    rows = []
    for group in (str(lead.group), str(lead.reference)):
        cells = (rates[group, name] for name in names[: 3 if record.counts.overall.labelled else 1])
        printed = (
            f"{c.value:.1%} {c.numerator:,} of {c.denominator:,}"
            if c.value is not None
            else "undefined"
            for c in cells
        )
        # Other scripts may come out of a PDF reordered, or spelt as codes.
        rows.append(" ".join([shortened(group) * (max(group) < "\u0250"), *printed]))
    return rows


def _printed(record: AnyRecord, figures: Sequence[str], found: PdfReader) -> Iterator[str]:
    page = "".join(found.pages[0].extract_text().split())
    outcome = re.findall(r"[^:.]+[:.]", record.outcome_title)[0]
    for text in (outcome, f"{record.provenance.data.rows_audited:,} rows", *figures):
        if "".join(text.split()) not in page:
            yield f"Page one does not print “{text}”, which its record gives."
