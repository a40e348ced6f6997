"""Hold what a reader sees in a PDF against another that may be laid out differently.

Other fonts, or another WeasyPrint, break the same text into other lines and pages. What stays is
the order in which text and figures are read, and what each looks like.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import dist, isclose
from typing import Any

from pypdf import PdfReader

from pipeline.review.drawn import Box, Figure, Mark, Shape, Text, marks_on

_MARGIN = 40  # points from the top or bottom edge, where the running lines stand
_PAGE_NUMBER = re.compile(r"Page\d+of\d+")
_FIGURE = "▣"  # stands for one among the text
_PRECISION = 0.1  # points
_MOST_CORNERS = 8  # of a rule, a frame or a background


@dataclass
class Content:
    """`flow` is drawn in the order in which it is read. `aside` is drawn above or to the left of
    what came before: list markers, and whatever was moved out of its place.
    """

    flow: list[Text | Figure] = field(default_factory=list)
    aside: list[Text | Figure] = field(default_factory=list)
    running_lines: list[Text] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    covered_pages: list[int] = field(default_factory=list)
    drawings: int = 0  # images and outlines outside any figure
    page_texts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.page_texts)


def content_of(document: PdfReader) -> Content:
    content = Content(headings=list(_headings(document.outline)))
    for number, page in enumerate(document.pages, 1):
        marks = marks_on(page)
        height = float(page.mediabox.height)
        if _covers_any(marks):
            content.covered_pages.append(number)
        flow: list[Text | Figure] = []
        for mark in marks:
            if isinstance(mark, Shape):
                if mark.image or len(mark.points) > _MOST_CORNERS:
                    content.drawings += 1
            elif isinstance(mark, Text) and not _MARGIN < mark.box.bottom < height - _MARGIN:
                content.running_lines.append(mark)
            elif any(_steps_back(mark, earlier) for earlier in flow):
                content.aside.append(mark)
            else:
                flow.append(mark)
        content.flow += flow
        content.page_texts.append(_text([mark for mark in marks if isinstance(mark, Text)]))
    return content


def changed_content(found: Content, wanted: Content) -> Iterator[str]:
    """A sentence for each way in which the PDF shows something other than its record gives."""
    for marks, wanted_marks in ((found.flow, wanted.flow), (found.aside, wanted.aside)):
        if difference := first_difference(_text(marks), _text(wanted_marks)):
            yield f"It {difference}."
            return
        yield from _changed_looks(marks, wanted_marks)
    # Which heading runs above a page depends on where the pages break.
    known = [_text(wanted.running_lines), *wanted.headings]
    for line in found.running_lines:
        if not _PAGE_NUMBER.fullmatch(line.text) and not any(line.text in own for own in known):
            yield f"It has “{line.text}” in a margin, which its record does not give."
    if found.drawings > wanted.drawings:
        yield "It has an image or a drawing that its record does not give."
    if len(found.covered_pages) > len(wanted.covered_pages):  # a team's template may overlay
        yield from covered(found)


def covered(found: Content) -> Iterator[str]:
    for number in found.covered_pages:
        yield f"Page {number} has something drawn over its text or figures."


def first_difference(found: str, wanted: str) -> str | None:
    """The end of a sentence that quotes both texts where they part, if they do."""
    if found == wanted:
        return None
    same = 0
    while found[same : same + 1] == wanted[same : same + 1]:
        same += 1
    start = max(0, same - 20)
    end = start + 70
    return f"reads “{found[start:end]}” where its record gives “{wanted[start:end]}”"


def _text(marks: Sequence[Text | Figure]) -> str:
    return "".join(mark.text if isinstance(mark, Text) else _FIGURE for mark in marks)


def _headings(outline: Sequence[Any]) -> Iterator[str]:
    for entry in outline:
        if isinstance(entry, list):
            yield from _headings(entry)
        else:
            yield "".join(entry.title.split())


def _steps_back(mark: Text | Figure, earlier: Text | Figure) -> bool:
    """Whether a reader meets it before the earlier one: above it, or to its left on one line."""
    if isinstance(earlier, Figure) and isinstance(mark, Text):
        return False  # text flows around a logo
    across, up = mark.box.centre
    box = earlier.box
    if up > box.top:
        return across < box.right
    return up > box.bottom and across < box.left


def _covers_any(marks: Sequence[Mark]) -> bool:
    """Backgrounds and rules are drawn before what stands on them."""
    beneath: list[Box] = []
    for mark in marks:
        if isinstance(mark, Shape):
            over = [mark.box]
        elif isinstance(mark, Figure):
            over = [shape.box for shape in mark.shapes]
        else:
            over = []
        if any(not box.within(under).is_empty for box in over for under in beneath):
            return True
        if not isinstance(mark, Shape):
            left, bottom, right, top = mark.box
            beneath.append(Box(left + 1, bottom + 1, right - 1, top - 1))  # touching is no cover
    return False


def _changed_looks(
    found: Sequence[Text | Figure], wanted: Sequence[Text | Figure]
) -> Iterator[str]:
    """Their text is the same, so the two can be followed side by side."""
    for mark, expected in zip(_by_character(found), _by_character(wanted), strict=True):
        if isinstance(mark, Text) and isinstance(expected, Text):
            has_same_size = isclose(mark.size, expected.size, rel_tol=0.05)
            if mark.colour != expected.colour or not has_same_size:
                yield f"“{mark.text[:70]}” does not have the colour and size that its record gives."
                return
        elif not _is_same_figure(mark, expected):
            yield "Its figures are not those that its record gives."
            return


def _by_character(marks: Sequence[Text | Figure]) -> Iterator[Text | Figure]:
    """Each mark once for each of its characters, since lines may break at other places."""
    for mark in marks:
        for _ in _text([mark]):
            yield mark


def _is_same_figure(figure: Text | Figure, expected: Text | Figure) -> bool:
    if not (isinstance(figure, Figure) and isinstance(expected, Figure)):
        return False
    if _text(figure.labels) != _text(expected.labels):
        return False
    if len(figure.shapes) != len(expected.shapes):
        return False
    for shape, wanted in zip(figure.shapes, expected.shapes, strict=True):
        if (shape.kind, shape.colour, shape.image) != (wanted.kind, wanted.colour, wanted.image):
            return False
    points, wanted_points = _outline(figure), _outline(expected)
    if len(points) != len(wanted_points):
        return False
    return all(dist(a, b) < _PRECISION for a, b in zip(points, wanted_points, strict=True))


def _outline(figure: Figure) -> list[tuple[float, float]]:
    """Its shapes' points and how far each can be seen, measured from its own corner."""
    left, bottom, _, _ = figure.box
    points = []
    for shape in figure.shapes:
        points += [*shape.points, *shape.box.corners]
    return [(across - left, up - bottom) for across, up in points]
