"""Checks on a PDF as a file: that its pages are exactly as expected, and nothing was added."""

import re
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any
from unicodedata import normalize

from pypdf import PageObject, PdfReader
from pypdf.generic import DictionaryObject, StreamObject

from pipeline.record.schema import RECORD_FILE
from pipeline.review.content import Content, first_difference

_PAGE_NUMBER = re.compile(r"Page(\d+)of(\d+)")


def has_same_fonts(found: PdfReader, expected: PdfReader) -> bool:
    return _fonts(expected) <= _fonts(found)


def _fonts(document: PdfReader) -> set[object]:
    """The digest of each font. Pages share their fonts, so each is read once."""
    fonts = {}
    for page in document.pages:
        resources: Any = page["/Resources"]
        for font in resources.get("/Font", {}).values():
            fonts[id(font.get_object())] = font
    return {_digest(font, {}) for font in fonts.values()}


def changed_pages(found: PdfReader, expected: PdfReader) -> Iterator[str]:
    """Where the layout is the same, so is everything that is drawn."""
    if len(found.pages) != len(expected.pages):
        yield f"It has {len(found.pages)} pages, and its record gives {len(expected.pages)}."
    for number, (page, wanted) in enumerate(zip(found.pages, expected.pages, strict=False), 1):
        if _drawn(page) != _drawn(wanted):
            texts = [" ".join(side.extract_text().split()) for side in (page, wanted)]
            difference = first_difference(*texts)
            yield f"Page {number} {difference or 'is not drawn as its record gives it'}."


def missing_pages(found: Content) -> Iterator[str]:
    pages = len(found.page_texts)
    for number, text in enumerate(found.page_texts, 1):
        printed = _PAGE_NUMBER.findall(text)
        if not printed or printed[-1] != (str(number), str(pages)):
            yield f"Pages are missing, added or moved: page {number} does not have that number."
            return


def additions(found: PdfReader) -> Iterator[str]:
    """A digital signature is no change, unless it is drawn outside the sign-off."""
    if set(found.attachments) != {RECORD_FILE}:
        yield "It has another attachment."
    for number, page in enumerate(found.pages, 1):
        for reference in page.annotations or ():
            note = reference.get_object()
            if _is_signature(note):
                if _is_drawn_outside_sign_off(note, page):
                    yield f"Page {number} has a signature that is drawn outside the sign-off."
            elif not _is_inner_link(note):
                yield f"Page {number} has a comment, stamp or link that was added."


def _is_signature(note: Any) -> bool:
    return "/Sig" in (note.get("/FT"), note.get("/Parent", {}).get("/FT"))


def _is_drawn_outside_sign_off(signature: Any, page: PageObject) -> bool:
    left, bottom, right, top = map(float, signature["/Rect"])
    is_visible = left != right and bottom != top
    return is_visible and max(bottom, top) > _sign_off(page)


def _is_inner_link(note: Any) -> bool:
    """The report's own links have no appearance (/AP) and no action (/A)."""
    return note.get("/Subtype") == "/Link" and "/AP" not in note and "/A" not in note


def _sign_off(page: PageObject) -> float:
    """The height of that heading, which is the last on its page."""
    heights = []

    def visit(text: str, placing: Sequence[float], line: Sequence[float], *_: object) -> None:
        if normalize("NFKC", text).strip() == "Sign-off":
            heights.append(line[5] * placing[3] + placing[5])

    page.extract_text(visitor_text=visit)
    return min(heights, default=-inf)


def _digest(part: Any, known: dict[int, object]) -> object:
    """Equal for equal content, however a program has numbered and compressed it."""
    if hasattr(part, "get_object"):
        part = part.get_object()
    if isinstance(part, DictionaryObject):
        if id(part) not in known:
            known[id(part)] = None  # Resources may refer back to themselves.
            keys = sorted(part.keys() - {"/Length", "/Filter", "/DecodeParms"})
            data = part.get_data() if isinstance(part, StreamObject) else b""
            entries = [(key, _digest(part[key], known)) for key in keys]
            known[id(part)] = hash((data, *entries))
        return known[id(part)]
    if isinstance(part, list):
        return tuple(_digest(item, known) for item in part)
    if isinstance(part, int | float):
        return round(float(part), 4)
    return str(part)


def _drawn(page: PageObject) -> object:
    """All that decides what the page looks like, in a form that can be compared."""
    contents = page.get_contents()
    operations = [] if contents is None else contents.get_data().split()
    boxes = [[round(float(edge), 2) for edge in box] for box in (page.mediabox, page.cropbox)]
    return operations, _digest(page["/Resources"], {}), boxes, page.rotation
