"""A record as one self-contained HTML page, and as a tagged PDF that carries the record."""

import hashlib
import io
import logging
import re
from datetime import datetime

import jinja2
import weasyprint
from jinja2.sandbox import ImmutableSandboxedEnvironment
from weasyprint.urls import FatalURLFetchingError, URLFetcher

from faircode.errors import InputError
from faircode.present.wording import printable
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.report.context import template_context
from pipeline.report.formats import FILTERS
from pipeline.support.environment import environment
from pipeline.support.resources import TEMPLATES

log = logging.getLogger(__name__)


def render(record: Record, content: bytes) -> tuple[bytes, bytes]:
    """`content` is the record as stored, which the PDF embeds unchanged."""
    page = render_html(record, content)
    pdf, missing = _render_pdf(page, record, content)
    if missing:
        log.warning(
            "No installed font draws %s, so the PDF spells such characters as [U+...]. Install a "
            "font for them, such as Noto, and run `faircode-audit report`.",
            printable(" ".join(sorted(missing)[:10])),
        )
        spelt = render_html(record, content, characters_spelt=True).translate(
            {ord(character): f"[U+{ord(character):04X}]" for character in missing}
        )
        pdf, _ = _render_pdf(spelt, record, content)
    return page.encode(), pdf


def render_html(record: Record, content: bytes, *, characters_spelt: bool = False) -> str:
    # A record may come from someone else, and it carries its overridden templates.
    jinja = ImmutableSandboxedEnvironment(
        loader=jinja2.ChoiceLoader(
            [jinja2.DictLoader(_overrides(record)), jinja2.FileSystemLoader(TEMPLATES)]
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= FILTERS
    jinja.globals |= template_context(record) | {
        "characters_spelt": characters_spelt,
        "record_sha256": hashlib.sha256(content).hexdigest(),
    }
    try:
        return jinja.get_template("report.html").render()
    except Exception as error:  # a team's own template may raise anything
        if not record.branding.templates:
            raise
        names = ", ".join(record.branding.templates)
        raise InputError(f"A template in report.templates ({names}) failed: {error}") from error


def _overrides(record: Record) -> dict[str, str]:
    """Teams' templates, and records that carry them, know the mitigation by its stored key."""
    return {
        name: text.replace("record.remedy", "record.mitigation").replace(
            "config.remedy", "config.mitigation_settings"
        )
        for name, text in record.branding.templates.items()
    }


class _MissingGlyphs(logging.Handler):
    """WeasyPrint only logs a character that no font has, and prints a box for it."""

    def __init__(self) -> None:
        super().__init__()
        self.characters: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if ".notdef" in (message := record.getMessage()):
            self.characters |= {chr(int(code, 16)) for code in re.findall(r"U\+(\w+)", message)}


def _render_pdf(page: str, record: Record, content: bytes) -> tuple[bytes, set[str]]:
    created = datetime.fromisoformat(record.provenance.created)
    attachment = weasyprint.Attachment(
        file_obj=io.BytesIO(content),
        name=RECORD_FILE,
        description="The counts and results behind this report",
        created=created,
        modified=created,
        relationship="Source",
    )
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    glyphs, logger = _MissingGlyphs(), logging.getLogger("weasyprint")
    logger.addHandler(glyphs)
    try:
        # Embedded fonts are stamped with the time, unless this fixes it.
        with environment(SOURCE_DATE_EPOCH=str(int(created.timestamp()))):
            pdf = weasyprint.HTML(string=page, url_fetcher=fetcher).write_pdf(
                attachments=[attachment],
                pdf_variant="pdf/a-3a" if record.settings.report.archival else "pdf/ua-1",
                pdf_identifier=hashlib.sha256(content).hexdigest()[:32].encode(),
            )
    except FatalURLFetchingError as error:
        raise InputError(
            f"The logo or a template refers to a file or address, and rendering fetches none: "
            f"{str(error)[:200]}. Embed it as a data: URI."
        ) from error
    finally:
        logger.removeHandler(glyphs)
    return pdf, glyphs.characters
