"""Check a report against the record inside it.

The record is held against its own counts. The pages are checked as closely as their origin allows:

- Laid out as they would be here: everything that is drawn must be the same.
- Laid out with other fonts or libraries: the text, the figures and their order must be the same.
- Laid out by another release: page one must print the record's main facts.
"""

import logging
import re
from hashlib import sha256
from io import BytesIO
from itertools import chain, islice
from pathlib import Path

from pypdf import PdfReader

from faircode.toolkit.basics import InputError
from faircode.toolkit.wording import OUTCOMES, series
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import Record
from pipeline.report.embedded import read_report
from pipeline.report.render import generator, render_like
from pipeline.report.typesetter import prepare_typesetter
from pipeline.review import earlier_releases
from pipeline.review.content import Content, changed_content, content_of, covered
from pipeline.review.document import additions, changed_pages, has_same_fonts, missing_pages
from pipeline.review.gate import as_shown
from pipeline.review.recomputation import recomputed, record_scope
from pipeline.sources.source import Source

log = logging.getLogger(__name__)
_LIMITS = (
    "This shows consistency, not authorship: whoever can edit the report could replace its counts "
    "as well."
)
_RELEASE = re.compile(r"faircode-audit \S+\+[0-9a-f]{12}")
_MOST_PROBLEMS = 20
_LIBRARY = re.compile(r"(?:Pango|pydyf) [\w.]+")


def verify_report(pdf: Path, data: Source | None) -> tuple[list[str], list[str]]:
    """What does not agree, and what was checked."""
    log.debug("Checking the pages of %s", pdf.name)
    prepare_typesetter()
    content, document = read_report(pdf)
    record = parse_any(content, pdf.name)
    page_problems, page_scope = _pages(record, content, document)
    log.debug("Working out every figure again")
    all_problems = chain(recomputed(record), page_problems, additions(document))
    problems = list(islice(all_problems, _MOST_PROBLEMS))
    if data:
        problems.extend(_other_data(record, data))
    return problems, [*record_scope(record), page_scope, _LIMITS]


def _other_data(record: AnyRecord, data: Source) -> list[str]:
    stored = record.provenance.data.sha256
    if not stored:
        raise InputError("This report has no fingerprint of its data to check --data against.")
    log.debug("Reading %s", data.name)
    found = data.as_of(record.provenance.data.version).fingerprint()
    if found == stored:
        return []
    return [f"{data.name} has SHA-256 {found}; the audited data had {stored}."]


def _pages(record: AnyRecord, content: bytes, found: PdfReader) -> tuple[list[str], str]:
    """What does not agree, by the closest check that the PDF's origin allows, and its scope."""
    seen = _read(found)
    made_by = _detail(found, "/Creator")
    if _is_of_another_release(record, made_by):
        return _pages_of_another_release(record, content, made_by, seen)

    rendered = render_like(as_shown(record), content, _detail(found, "/Keywords"), seen.text)
    expected = PdfReader(BytesIO(rendered))
    problems = list(changed_pages(found, expected))
    scope = "Checked: everything that is drawn on every page."
    if not problems:
        return problems, scope

    if reason := _why_laid_out_otherwise(record, found, expected):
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
    """One of the PDF's own details, or "" if it lacks that."""
    details = document.metadata
    return str(details[key]) if details and key in details else ""


def _is_of_another_release(record: AnyRecord, made_by: str) -> bool:
    """Anyone can edit a PDF's details, so the record must bear out the release that they name."""
    if made_by == earlier_releases.FIRST_RELEASE:
        return earlier_releases.could_be_of_first_release(record)
    if made_by == generator() or not _RELEASE.fullmatch(made_by):
        return False
    if not earlier_releases.is_of_todays_method(record):
        return True
    audited_by = f"faircode-audit {record.provenance.versions.get('faircode-audit')}+"
    return not generator().startswith(audited_by)


def _why_laid_out_otherwise(record: AnyRecord, found: PdfReader, expected: PdfReader) -> str | None:
    # A program that signs a PDF may put its own name in place of WeasyPrint's.
    named = re.search(r"WeasyPrint [\w.]+", _detail(found, "/Producer"))
    producer = named[0] if named else f"WeasyPrint {record.provenance.versions.get('weasyprint')}"
    theirs = [producer, *_LIBRARY.findall(_detail(found, "/Keywords"))]
    ours = [_detail(expected, "/Producer"), *_LIBRARY.findall(_detail(expected, "/Keywords"))]
    for library, installed in zip(theirs, ours, strict=False):
        if library != installed:
            return f"It was laid out with {library}, and {installed} is installed here."
    if not has_same_fonts(found, expected):
        return "Its fonts are not those installed here."
    return None


def _start_of_outcome(record: AnyRecord) -> str:
    title = OUTCOMES[record.results.outcome] if isinstance(record, Record) else record.outcome_title
    return str(re.findall(r"[^:.]+[:.]", title)[0])


def _pages_of_another_release(
    record: AnyRecord, content: bytes, made_by: str, seen: Content
) -> tuple[list[str], str]:
    """This release cannot lay them out again, so it looks for what each release has printed."""
    texts = [f"{record.provenance.data.rows_audited:,} rows"]
    checked = ["the number of rows"]
    is_headed_by_outcome = earlier_releases.is_headed_by_outcome(record, made_by)
    if is_headed_by_outcome or not isinstance(record, Record):
        texts.insert(0, _start_of_outcome(record))
        checked.insert(0, "the outcome")
    problems = [*missing_pages(seen), *covered(seen)]

    if isinstance(record, Record) and made_by == earlier_releases.FIRST_RELEASE:
        if figures := earlier_releases.first_release_figures(record):
            texts.extend(figures)
            checked.append("the leading finding's names and figures")
    elif not record.branding.templates:  # A team's own templates may leave these out.
        if isinstance(record, Record) and record.gate:
            if is_headed_by_outcome:
                texts.append(f"The release gate {'passes' if record.gate.passed else 'fails'}")
            else:
                texts.append(earlier_releases.latin_start(record.gate.summary))
            checked.append("the gate's decision")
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
