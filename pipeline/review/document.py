"""Hold a PDF's pages against those that its record gives."""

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
    def fonts(reader: PdfReader) -> set[object]:
        resources: list[Any] = [page["/Resources"] for page in reader.pages]
        used = (font for found in resources for font in found.get("/Font", {}).values())
        return {
            _digest(font, {}) for font in {id(font.get_object()): font for font in used}.values()
        }

    return fonts(expected) <= fonts(found)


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
    for number, text in enumerate(found.page_texts, 1):
        if _PAGE_NUMBER.findall(text)[-1:] != [(str(number), str(len(found.page_texts)))]:
            yield f"Pages are missing, added or moved: page {number} does not have that number."
            return


def additions(found: PdfReader) -> Iterator[str]:
    """A digital signature is no change, unless it is drawn outside the sign-off."""
    if set(found.attachments) != {RECORD_FILE}:
        yield "It has another attachment."
    for number, page in enumerate(found.pages, 1):
        for note in (note.get_object() for note in page.annotations or ()):
            if "/Sig" in (note.get("/FT"), note.get("/Parent", {}).get("/FT")):
                left, bottom, right, top = map(float, note["/Rect"])
                if left != right and bottom != top and max(bottom, top) > _sign_off(page):
                    yield f"Page {number} has a signature that is drawn outside the sign-off."
            elif note.get("/Subtype") != "/Link" or "/AP" in note or "/A" in note:
                yield f"Page {number} has a comment, stamp or link that was added."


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
    part = part.get_object() if hasattr(part, "get_object") else part
    if id(part) not in known and isinstance(part, DictionaryObject):
        known[id(part)] = None  # resources may refer back to themselves
        keys = sorted(part.keys() - {"/Length", "/Filter", "/DecodeParms"})
        data = part.get_data() if isinstance(part, StreamObject) else b""
        known[id(part)] = hash((data, *((key, _digest(part[key], known)) for key in keys)))
    if isinstance(part, DictionaryObject):
        return known[id(part)]
    if isinstance(part, list):
        return tuple(_digest(item, known) for item in part)
    return round(float(part), 4) if isinstance(part, int | float) else str(part)


def _stream(page: PageObject) -> bytes:
    return b"" if (contents := page.get_contents()) is None else contents.get_data()


def _drawn(page: PageObject) -> object:
    boxes = [[round(float(x), 2) for x in box] for box in (page.mediabox, page.cropbox)]
    return _stream(page).split(), _digest(page["/Resources"], {}), boxes, page.rotation
