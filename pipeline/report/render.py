"""A record as one self-contained HTML page, and as a tagged PDF that carries the record."""

import hashlib
import logging
from collections.abc import Collection
from concurrent.futures import Future
from datetime import datetime
from functools import cache
from itertools import product
from pathlib import Path

import faircode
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
from pipeline.report.typesetter import Typesetter, typesetter
from pipeline.support.background import started
from pipeline.support.resources import TEMPLATES
from pipeline.support.version import __version__

log = logging.getLogger(__name__)
_TAGGED, _ARCHIVAL = "pdf/ua-1", "pdf/a-3a"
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


def render(record: AnyRecord, content: bytes) -> tuple[bytes, Future[bytes]]:
    """The page, and the PDF to come. That embeds `content`, the record as stored, unchanged."""
    record, page = _with_usable_templates(record, content)
    return page.encode(), started(lambda: _pdf(record, content))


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
    with typesetter() as setter:
        setter.lay_out(page, _TAGGED)
        written = setter.write()
        if written.missing:
            setter.lay_out(_with_codes(page, written.missing), _TAGGED)
            written = setter.write()
    return written.pdf


def _with_codes(page: str, spelt: Collection[str]) -> str:
    return page.translate({ord(character): _code(character) for character in spelt})


def _code(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def _keyword(fit: Fit) -> str:
    return "layout {}.{}".format(*fit)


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
    variant = _ARCHIVAL if record.settings.report.archival else _TAGGED
    created = datetime.fromisoformat(record.provenance.created)

    def lay_out(setter: Typesetter, fit: Fit, *, only_summary: bool) -> list[set[str]]:
        capacities = SUMMARY_CAPACITIES[fit[0]], DETAIL_CAPACITIES[fit[1]]
        page = html(record, content, *capacities, spelt=bool(spelt), only_summary=only_summary)
        return setter.lay_out(_with_codes(page, spelt), variant)

    def lay_out_until_it_fits(setter: Typesetter, fit: Fit, *, only_summary: bool) -> Fit:
        """Gives the fit of the last layout, which the typesetter still holds."""
        while True:
            tighter = _tightened(fit, lay_out(setter, fit, only_summary=only_summary), record)
            if tighter == fit:
                return fit
            fit = tighter

    while True:
        with typesetter() as setter:
            if fixed:
                lay_out(setter, fixed, only_summary=False)
            else:
                # The first pages alone are quick to lay out, so they are fitted before the rest.
                fit = lay_out_until_it_fits(setter, fit, only_summary=True)
                fit = lay_out_until_it_fits(setter, fit, only_summary=False)
            pdf, missing = setter.write_with_record(
                RECORD_FILE, content, created, generator(), _keyword(fit)
            )
        if fixed or spelt or not missing:
            return pdf
        spelt = missing
        log.warning(
            "No installed font draws %s, so the PDF spells such characters as [U+...]. Install a "
            "font for them, such as Noto, and run `faircode-audit report`.",
            printable(" ".join(sorted(missing)[:10])),
        )


def _tightened(fit: Fit, pages: list[set[str]], record: AnyRecord) -> Fit:
    """With the next smaller capacity for each part that is too long, as far as there is one."""
    in_summary, in_detail = fit
    last_pages = {"end_of_page_one": 1, "sign_off": SUMMARY_PAGES}
    is_summary_long = any(
        anchor in anchors for anchor, last in last_pages.items() for anchors in pages[last:]
    )
    most_pages = MONITORING_PAGES if isinstance(record, Monitoring) else MOST_PAGES
    if is_summary_long and in_summary + 1 < len(SUMMARY_CAPACITIES):
        in_summary += 1
    if len(pages) > most_pages and in_detail + 1 < len(DETAIL_CAPACITIES):
        in_detail += 1
    return in_summary, in_detail
