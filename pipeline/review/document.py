"""Hold a PDF's pages against those that its record gives."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import inf
from typing import Any
from unicodedata import normalize

from pypdf import PageObject, PdfReader
from pypdf.generic import ContentStream, DictionaryObject, NameObject, StreamObject

from pipeline.record.schema import RECORD_FILE

_FIGURE = re.compile(rb"/Figure\s*<<[^>]*>>\s*BDC(.*?)EMC", re.DOTALL)
_TEXT = re.compile(rb"BT\n.*?\nET", re.DOTALL)
_PLACING = re.compile(rb"\S+ \S+ cm")
_PAGE_NUMBER = re.compile(r"Page(\d+)of(\d+)")
_MARGIN = 40  # points from the top or bottom edge, where the running lines stand


def has_same_layout(found: PdfReader, expected: PdfReader) -> bool:
    """Other fonts, or another WeasyPrint, break the same text into other lines and pages."""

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
            difference = _first_difference(
                *(" ".join(p.extract_text().split()) for p in (page, wanted))
            )
            yield f"Page {number} {difference or 'is not drawn as its record gives it'}."


def changed_content(found: PdfReader, expected: PdfReader) -> Iterator[str]:
    """Whatever the layout: the words in order, and each figure."""
    (*texts, figures), (*wanted, drawn) = _content(found), _content(expected)
    for difference in filter(None, map(_first_difference, texts, wanted)):
        yield f"It {difference}."
    if figures != drawn:
        yield "Its figures are not those that its record gives."
    yield from missing_pages(found)


def missing_pages(found: PdfReader) -> Iterator[str]:
    for number, page in enumerate(found.pages, 1):
        printed = _PAGE_NUMBER.findall("".join(page.extract_text().split()))
        if printed[-1:] != [(str(number), str(len(found.pages)))]:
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


def _first_difference(found: str, wanted: str) -> str | None:
    if found == wanted:
        return None
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, found, wanted)))
    start = max(0, same - 20)
    return (
        f"reads “{found[start : start + 70]}” where its record gives “{wanted[start : start + 70]}”"
    )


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


def _content(reader: PdfReader) -> tuple[str, str, list[object]]:
    """The body's text, the figures' text, and their shapes and images."""
    body, labels, shapes = [], [], []
    for page in reader.pages:
        stream = _stream(page)
        figures = _FIGURE.findall(stream)
        body.append(_text(page, _FIGURE.sub(b"", stream), margin=_MARGIN))
        labels.append(_text(page, b"\n".join(figures), margin=-inf))
        shapes += [_PLACING.sub(b"cm", _TEXT.sub(b"", figure)).split() for figure in figures]
    resources: Any = reader.pages[0]["/Resources"]
    images = sorted(
        str(_digest(image, {}))
        for image in resources.get("/XObject", {}).values()
        if image.get_object()["/Subtype"] == "/Image"
    )
    return "".join(body), "".join(labels), [shapes, images]


def _text(page: PageObject, stream: bytes, margin: float) -> str:
    part, pieces, height = PageObject(page.pdf), [], float(page.mediabox.height)
    part.update(page)
    (contents := ContentStream(None, page.pdf, "bytes")).set_data(stream)
    part[NameObject("/Contents")] = contents

    def visit(text: str, placing: Sequence[float], line: Sequence[float], *_: object) -> None:
        if margin < line[5] * placing[3] + placing[5] < height - margin:
            pieces.append(text)

    part.extract_text(visitor_text=visit)
    return "".join("".join(pieces).split())
