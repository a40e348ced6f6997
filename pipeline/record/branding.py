"""Reading the logo and the templates with which a team makes the report its own."""

import base64
import mimetypes
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

from faircode.toolkit.basics import InputError, suggestion
from pipeline.config.sections import Report
from pipeline.record.schema import Branding
from pipeline.support.resources import TEMPLATES

_MAX_LOGO_BYTES = 2_000_000


def read_branding(report: Report, relative_to: Path) -> Branding:
    """The record keeps these, so that it alone can render the same report again."""
    try:
        logo = _logo(relative_to / report.logo) if report.logo else None
        templates = _overrides(relative_to / report.templates) if report.templates else {}
    except (OSError, UnicodeError, SyntaxError) as error:
        raise InputError(f"report.logo or report.templates cannot be read: {error}") from error
    return Branding(logo=logo, templates=templates)


def _logo(file: Path) -> str:
    """As a data URI."""
    kind, _ = mimetypes.guess_type(file)
    if kind not in ("image/png", "image/jpeg", "image/svg+xml"):
        raise InputError("report.logo must be a PNG, JPEG or SVG file.")
    if file.stat().st_size > _MAX_LOGO_BYTES:
        raise InputError(f"report.logo passes the limit of {_MAX_LOGO_BYTES:,} bytes.")
    kind, content = _checked_image(file, kind)
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _overrides(folder: Path) -> dict[str, str]:
    """The text of each file that replaces a standard template, by that template's name."""
    standard = [file for file in TEMPLATES.rglob("*") if file.is_file()]
    known = sorted(file.relative_to(TEMPLATES).as_posix() for file in standard)
    templates = {}
    for file in sorted([*folder.iterdir(), *folder.glob("tasks/*")]):
        name = file.relative_to(folder).as_posix()
        if name in known:
            templates[name] = file.read_text(encoding="utf-8-sig")
        elif file.suffix in (".html", ".css", ".svg"):
            hint = suggestion(name, known)
            raise InputError(f"report.templates: {name} replaces no template. {hint}")
    return templates


def _checked_image(file: Path, kind: str) -> tuple[str, bytes]:
    """WeasyPrint would leave out a damaged image and carry on, and PDF/A refuses CMYK."""
    from PIL import Image

    if kind == "image/svg+xml":
        ElementTree.parse(file)
        return kind, file.read_bytes()
    with Image.open(file) as image:
        image.load()
        if image.mode != "CMYK":
            return kind, file.read_bytes()
        converted = BytesIO()
        image.convert("RGB").save(converted, "JPEG", quality=95)
    return "image/jpeg", converted.getvalue()
