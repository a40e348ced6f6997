"""A record as one self-contained HTML page, and as a tagged PDF that carries the record."""

import hashlib
import io
import logging
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import weasyprint
from weasyprint.text.ffi import pango
from weasyprint.urls import FatalURLFetchingError, URLFetcher

import faircode
from faircode.toolkit.basics import InputError
from faircode.toolkit.wording import printable
from pipeline.record import summary
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import RECORD_FILE
from pipeline.record.statements import stated
from pipeline.report.capacity import (
    DETAIL_CAPACITIES,
    MONITORING_PAGES,
    MOST_PAGES,
    ON_SCREEN,
    SUMMARY_CAPACITIES,
    SUMMARY_ON_SCREEN,
    SUMMARY_PAGES,
)
from pipeline.report.page import TemplateFailure, html
from pipeline.support.environment import environment
from pipeline.support.resources import TEMPLATES
from pipeline.support.version import __version__

_FETCHER = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
log = logging.getLogger(__name__)
# Which capacities a PDF uses: a place in SUMMARY_CAPACITIES, and one in DETAIL_CAPACITIES.
Fit = tuple[int, int]
# The library's modules that decide how results are worded and drawn.
_PRESENTING = (
    "present/**/*.py",
    "measures/axis.py",
    "measures/digits.py",
    "measures/units.py",
    "tasks/**/layout.py",
    "tasks/**/words.py",
)


@cache
def generator() -> str:
    """Names this release by all that decides a report's text and figures."""
    files = [*TEMPLATES.rglob("*.html"), *TEMPLATES.glob("*.css")]
    files += Path(__file__).parent.glob("*.py")
    files += Path(summary.__file__).parent.glob("*.py")
    for pattern in _PRESENTING:
        files += Path(faircode.__file__).parent.glob(pattern)
    # The order must not depend on where the project is installed.
    texts = sorted(file.read_text("utf-8") for file in files)
    digest = hashlib.sha256("".join(texts).encode())
    return f"faircode-audit {__version__}+{digest.hexdigest()[:12]}"


def render(record: AnyRecord, content: bytes) -> tuple[bytes, bytes]:
    """The page and the PDF. `content` is the record as stored, which the PDF embeds unchanged."""
    record, page = _with_usable_templates(record, content)
    return page.encode(), _pdf(record, content)


def render_like(record: AnyRecord, content: bytes, keywords: str, text: str) -> bytes:
    """The PDF again, with the choices that another one's fonts led to, whatever the fonts here.

    Its `keywords` name how much it shows, and its `text` the characters that it had to spell.
    """
    fits = product(range(len(SUMMARY_CAPACITIES)), range(len(DETAIL_CAPACITIES)))
    fit = next((fit for fit in fits if _keyword(fit) in keywords), None)
    record, page = _with_usable_templates(record, content)
    # Plain letters are never spelt, so a name that holds their code changes nothing.
    unusual = {sign for sign in set(page) if not (sign.isascii() and sign.isprintable())}
    spelt = {sign for sign in unusual if _code(sign) in text}
    return _pdf(record, content, fit, spelt)


def plain_pdf(page: str) -> bytes:
    """A tagged PDF of a page that has no record. Characters that no font draws are spelt."""

    def written(text: str) -> bytes:
        document = weasyprint.HTML(string=text, url_fetcher=_FETCHER)
        pdf: bytes = document.write_pdf(pdf_variant="pdf/ua-1")
        return pdf

    with _MissingGlyphs() as missing:
        pdf = written(page)
    if not missing:
        return pdf
    return written(page.translate({ord(character): _code(character) for character in missing}))


def _code(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def _keyword(fit: Fit) -> str:
    return "layout {}.{}".format(*fit)


def _typesetting_libraries() -> list[str]:
    """Beside WeasyPrint, which names itself, these decide how each page is written."""
    return [f"Pango {pango.pango_version()}", f"pydyf {version('pydyf')}"]


def _with_usable_templates(record: AnyRecord, content: bytes) -> tuple[AnyRecord, str]:
    try:
        return record, html(record, content, SUMMARY_ON_SCREEN, ON_SCREEN)
    except TemplateFailure:
        if record.provenance.versions["faircode-audit"] == __version__:
            raise
    # What was stored must open, also where its templates were made for an earlier release.
    branding = record.branding.model_copy(update={"templates": {}})
    notices = [*record.notices, stated("templates_unused")]
    return _with_usable_templates(
        record.model_copy(update={"branding": branding, "notices": notices}), content
    )


def _pdf(
    record: AnyRecord,
    content: bytes,
    fixed: Fit | None = None,
    spelt: Collection[str] = (),
) -> bytes:
    """Laid out again with less in it while it is too long, and with codes for missing glyphs."""
    fit = fixed or (0, 0)

    def laid_out(fit: Fit, options: dict[str, Any], *, only_summary: bool = False) -> Any:
        capacities = SUMMARY_CAPACITIES[fit[0]], DETAIL_CAPACITIES[fit[1]]
        page = html(record, content, *capacities, spelt=bool(spelt), only_summary=only_summary)
        page = page.translate({ord(character): _code(character) for character in spelt})
        return weasyprint.HTML(string=page, url_fetcher=_FETCHER).render(**options)

    while True:
        with _MissingGlyphs() as missing, _rendering(record, content) as options:
            document = laid_out(fit, options)
            if not fixed and (tighter := _tightened(fit, document.pages, record)) != fit:
                # The first pages alone are quick to lay out, so they are fitted before the rest.
                while tighter[0] != fit[0]:
                    fit = tighter
                    tighter = _tightened(
                        fit, laid_out(fit, options, only_summary=True).pages, record
                    )
                fit = tighter
                continue
            document.metadata.generator = generator()
            document.metadata.keywords = [_keyword(fit), *_typesetting_libraries()]
            pdf: bytes = document.write_pdf(finisher=_pack_record, **options)
        if fixed or spelt or not missing:
            return pdf
        spelt = missing
        log.warning(
            "No installed font draws %s, so the PDF spells such characters as [U+...]. Install a "
            "font for them, such as Noto, and run `faircode-audit report`.",
            printable(" ".join(sorted(missing)[:10])),
        )


def _tightened(fit: Fit, pages: list[Any], record: AnyRecord) -> Fit:
    """With the next smaller capacity for each part that is too long, as far as there is one."""
    in_summary, in_detail = fit
    last_pages = {"end_of_page_one": 1, "sign_off": SUMMARY_PAGES}
    is_summary_long = any(
        anchor in page.anchors for anchor, last in last_pages.items() for page in pages[last:]
    )
    most_pages = MONITORING_PAGES if isinstance(record, Monitoring) else MOST_PAGES
    if is_summary_long and in_summary + 1 < len(SUMMARY_CAPACITIES):
        in_summary += 1
    if len(pages) > most_pages and in_detail + 1 < len(DETAIL_CAPACITIES):
        in_detail += 1
    return in_summary, in_detail


def _pack_record(_: object, pdf: Any) -> None:
    """The writer would compress it twice at the highest level, which outlasts the layout."""
    for part in pdf.objects:
        if getattr(part, "extra", {}).get("Type") == "/EmbeddedFile":
            part.stream = [zlib.compress(b"\n".join(part.stream), 4)]
            part.compress = False
            part.extra["Filter"] = "/FlateDecode"


class _MissingGlyphs(logging.Handler):
    """WeasyPrint only logs a character that no font has, and prints a box for it."""

    def __init__(self) -> None:
        super().__init__()
        self.characters: set[str] = set()

    def __enter__(self) -> set[str]:
        logging.getLogger("weasyprint").addHandler(self)
        return self.characters

    def __exit__(self, *_: object) -> None:
        logging.getLogger("weasyprint").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if ".notdef" in message:
            self.characters |= {chr(int(code, 16)) for code in re.findall(r"U\+(\w+)", message)}


@contextmanager
def _rendering(record: AnyRecord, content: bytes) -> Iterator[dict[str, Any]]:
    """WeasyPrint's options, and what else it needs to give the same bytes each time."""
    created = datetime.fromisoformat(record.provenance.created)
    attachment = weasyprint.Attachment(
        file_obj=io.BytesIO(content),
        name=RECORD_FILE,
        description="The counts and results behind this report",
        created=created,
        modified=created,
        relationship="Source",
    )
    try:
        # Embedded fonts are stamped with the time, unless this fixes it.
        with environment(SOURCE_DATE_EPOCH=str(int(created.timestamp()))):
            yield {
                "attachments": [attachment],
                "pdf_variant": "pdf/a-3a" if record.settings.report.archival else "pdf/ua-1",
                "pdf_identifier": hashlib.sha256(content).hexdigest()[:32].encode(),
            }
    except FatalURLFetchingError as error:
        raise InputError(
            f"The logo or a template refers to a file or address, and rendering fetches none: "
            f"{str(error)[:200]}. Embed it as a data: URI."
        ) from error
