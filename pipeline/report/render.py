"""A record as one self-contained HTML page, and as a tagged PDF that carries the record."""

import hashlib
import io
import logging
import re
from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2
import weasyprint
from jinja2.sandbox import ImmutableSandboxedEnvironment
from weasyprint.urls import FatalURLFetchingError, URLFetcher

from faircode.errors import InputError
from faircode.present import sentences
from faircode.present.wording import printable
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.record.statements import stated
from pipeline.report.context import template_context
from pipeline.report.formats import filters
from pipeline.support.environment import environment
from pipeline.support.resources import TEMPLATES
from pipeline.support.version import __version__

log = logging.getLogger(__name__)


class _Compiled(dict[str, bytes]):
    """Lets the page and the PDF compile each template once."""

    set = dict.__setitem__


_COMPILED = jinja2.MemcachedBytecodeCache(_Compiled())  # type: ignore[arg-type]


class TemplateFailure(InputError):
    """A team's own template does not fit this report."""


@cache
def generator() -> str:
    """Names this release by all that decides a report's text and figures."""
    folders = (TEMPLATES, Path(__file__).parent, Path(sentences.__file__).parent)
    files = sorted(
        f for folder in folders for f in folder.iterdir() if f.suffix in (".html", ".css", ".py")
    )
    digest = hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode())
    return f"faircode-audit {__version__}+{digest.hexdigest()[:12]}"


def render(record: Record, content: bytes) -> tuple[bytes, bytes]:
    """The page and the PDF. `content` is the record as stored, which the PDF embeds unchanged."""
    try:
        return _html(record, content, on_screen=True).encode(), _printed(record, content)
    except TemplateFailure:
        if record.provenance.versions["faircode-audit"] == __version__:
            raise
    # What was stored must open, also where its templates were made for an earlier release.
    branding = record.branding.model_copy(update={"templates": {}})
    notices = [*record.notices, stated("templates_unused")]
    return render(record.model_copy(update={"branding": branding, "notices": notices}), content)


def _printed(record: Record, content: bytes) -> bytes:
    pdf, missing = _render_pdf(_html(record, content), record, content)
    if not missing:
        return pdf
    log.warning(
        "No installed font draws %s, so the PDF spells such characters as [U+...]. Install a "
        "font for them, such as Noto, and run `faircode-audit report`.",
        printable(" ".join(sorted(missing)[:10])),
    )
    codes = {ord(character): f"[U+{ord(character):04X}]" for character in missing}
    return _render_pdf(_html(record, content, spelt=True).translate(codes), record, content)[0]


def _html(record: Record, content: bytes, *, on_screen: bool = False, spelt: bool = False) -> str:
    own = dict(record.branding.templates)
    own["own.css"] = own.pop("print.css", "")  # it follows ours, so new parts keep their style
    # A record may come from someone else, and it carries its overridden templates.
    jinja = ImmutableSandboxedEnvironment(
        loader=jinja2.ChoiceLoader([jinja2.DictLoader(own), jinja2.FileSystemLoader(TEMPLATES)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_COMPILED,
    )
    jinja.filters |= filters(record.spec, record.settings.gate.tolerances)
    jinja.globals |= template_context(record, on_screen=on_screen) | {
        "characters_spelt": spelt,
        "record_sha256": hashlib.sha256(content).hexdigest(),
    }
    try:
        return jinja.get_template("report.html").render()
    except Exception as error:  # a team's own template may raise anything
        if not record.branding.templates:
            raise
        raise TemplateFailure(
            f"A template in report.templates ({', '.join(record.branding.templates)}) failed: "
            f"{error}. If it is from an earlier release, copy today's file from {TEMPLATES} and "
            "make your changes there."
        ) from error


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
            options = {
                "attachments": [attachment],
                "pdf_variant": "pdf/a-3a" if record.settings.report.archival else "pdf/ua-1",
                "pdf_identifier": hashlib.sha256(content).hexdigest()[:32].encode(),
            }
            document = weasyprint.HTML(string=page, url_fetcher=fetcher).render(**options)
            document.metadata.generator = generator()
            pdf = document.write_pdf(**options)
    except FatalURLFetchingError as error:
        raise InputError(
            f"The logo or a template refers to a file or address, and rendering fetches none: "
            f"{str(error)[:200]}. Embed it as a data: URI."
        ) from error
    finally:
        logger.removeHandler(glyphs)
    return pdf, glyphs.characters
