"""Check a report against the record inside it."""

import re
from collections.abc import Iterable
from hashlib import sha256
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

from pypdf import PdfReader

from faircode.comparing.results import METHOD
from faircode.errors import InputError
from faircode.findings import DISPARITIES, WEAK_MODEL
from faircode.present.wording import series, shortened
from faircode.tasks import metric_named
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import Record
from pipeline.report.embedded import read_report
from pipeline.report.render import generator, render_like
from pipeline.review.content import Content, changed_content, content_of, covered
from pipeline.review.document import additions, changed_pages, has_same_fonts, missing_pages
from pipeline.review.gate import as_shown
from pipeline.review.recomputation import recomputed, record_scope
from pipeline.sources.source import Source

_LIMITS = (
    "This shows consistency, not authorship: whoever can edit the report could replace its counts "
    "as well."
)
_RELEASE = re.compile(r"faircode-audit \S+\+[0-9a-f]{12}")
_FIRST_RELEASE = "faircode-audit"  # as 0.1.0 named itself
_LIBRARY = re.compile(r"(?:Pango|pydyf) [\w.]+")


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
    """What does not agree, by the closest check that the PDF's origin allows, and its scope."""
    seen, made_by = _read(found), _detail(found, "/Creator")
    if _is_of_another_release(record, made_by):
        return _pages_of_another_release(record, content, found, seen)
    rendered = render_like(as_shown(record), content, _detail(found, "/Keywords"), seen.text)
    expected = PdfReader(BytesIO(rendered))
    problems = list(changed_pages(found, expected))
    scope = "Checked: everything that is drawn on every page."
    if problems and (reason := _why_laid_out_otherwise(record, found, expected)):
        problems = [*changed_content(seen, content_of(expected)), *missing_pages(seen)]
        scope = (
            f"{reason} Checked: all text with its colour and size, every figure, their order on "
            "the page, and that nothing covers them. Not checked: their exact place, rules, "
            "backgrounds, and the shapes of the letters."
        )
    if problems and made_by != generator() and _RELEASE.fullmatch(made_by):
        scope += f" The PDF names {made_by} as its maker. If that is so, verify it with that one."
    return problems, scope


def _read(found: PdfReader) -> Content:
    try:
        return content_of(found)
    except Exception as error:  # a damaged PDF fails in many ways
        raise InputError(f"The report's pages cannot be read: {error!r}") from error


def _detail(document: PdfReader, key: str) -> str:
    return str(document.metadata[key]) if document.metadata and key in document.metadata else ""


def _is_of_another_release(record: AnyRecord, made_by: str) -> bool:
    """Anyone can edit a PDF's details, so the record must bear out the release that they name."""
    if made_by == _FIRST_RELEASE:
        return record.method == 1
    if made_by == generator() or not _RELEASE.fullmatch(made_by):
        return False
    audited_by = f"faircode-audit {record.provenance.versions.get('faircode-audit')}+"
    return record.method < METHOD or not generator().startswith(audited_by)


def _why_laid_out_otherwise(record: AnyRecord, found: PdfReader, expected: PdfReader) -> str | None:
    producer = _detail(found, "/Producer")
    if named := re.search(r"WeasyPrint [\w.]+", producer):
        producer = named[0]
    else:  # a program that signs a PDF may put its own name there
        producer = f"WeasyPrint {record.provenance.versions.get('weasyprint')}"
    theirs = [producer, *_LIBRARY.findall(_detail(found, "/Keywords"))]
    ours = [_detail(expected, "/Producer"), *_LIBRARY.findall(_detail(expected, "/Keywords"))]
    for library, installed in zip(theirs, ours, strict=False):
        if library != installed:
            return f"It was laid out with {library}, and {installed} is installed here."
    if not has_same_fonts(found, expected):
        return "Its fonts are not those installed here."
    return None


def _pages_of_another_release(
    record: AnyRecord, content: bytes, found: PdfReader, seen: Content
) -> tuple[Iterable[str], str]:
    """This release cannot lay them out again, so it looks for what each release has printed."""
    outcome = re.findall(r"[^:.]+[:.]", record.outcome_title)[0]
    texts = [outcome, f"{record.provenance.data.rows_audited:,} rows"]
    checked = ["the outcome", "the number of rows"]
    problems = [*missing_pages(seen), *covered(seen)]
    if isinstance(record, Record) and _detail(found, "/Creator") == _FIRST_RELEASE:
        if figures := _first_release_figures(record):
            texts += figures
            checked.append("the leading finding's names and figures")
    elif not record.branding.templates:  # a team's own may leave these out
        if isinstance(record, Record) and record.gate:
            texts.append(f"The release gate {'passes' if record.gate.passed else 'fails'}")
            checked.append("the gate's verdict")
        if sha256(content).hexdigest() not in seen.text:
            problems.append("Its pages were made from another record than the one that it holds.")
    for text in texts:
        if "".join(text.split()) not in seen.page_texts[0]:
            problems.append(f"Page one does not print “{text}”, which its record gives.")
    return problems, (
        "Another release laid out these pages. Checked on them: that none is missing or drawn "
        f"over, and on page one {series(checked)}. Their other text and figures were not checked; "
        "`report` renders them from the record."
    )


def _first_release_figures(record: Record) -> list[str]:
    """The rows of the picture that release 0.1.0 drew on page one."""
    findings = [f for f in record.findings if f.code in DISPARITIES]
    if not findings or (
        not findings[0].confirmed and any(f.code in WEAK_MODEL for f in record.findings)
    ):
        return []
    lead, own = findings[0], metric_named(str(findings[0].metric)).measure
    names = [
        own.name if own.name in ("selection_rate", "precision") else "accuracy",
        *(r.name for r in EQUALIZED_ODDS.measures),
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
