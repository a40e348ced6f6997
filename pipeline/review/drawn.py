"""What a PDF page draws, whichever operators its writer chose for that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from pypdf import PageObject, Transformation
from pypdf.generic import ContentStream

Point = tuple[float, float]
_COLOUR_OPERATORS = ("g", "rg", "k", "sc", "scn")
_FILLS = ("f", "F", "f*", "B", "B*", "b", "b*")
_STROKES = ("S", "s", "B", "B*", "b", "b*")
_GLYPH_TEXT = re.compile(rb"<([0-9a-fA-F]{4})> *<((?:[0-9a-fA-F]{4})*)>")
_DEEPEST_FORM = 8


class Box(NamedTuple):
    """In points, with heights measured up from the page's foot."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: Sequence[Point], border: float = 0) -> Self:
        across, up = zip(*points, strict=True)
        return cls(min(across) - border, min(up) - border, max(across) + border, max(up) + border)

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    @property
    def corners(self) -> tuple[Point, Point]:
        """The lower left one, and the upper right."""
        return (self.left, self.bottom), (self.right, self.top)

    @property
    def is_empty(self) -> bool:
        return self.left >= self.right or self.bottom >= self.top

    def within(self, other: "Box") -> "Box":
        """The part of it that lies in the other."""
        return Box(
            max(self.left, other.left),
            max(self.bottom, other.bottom),
            min(self.right, other.right),
            min(self.top, other.top),
        )


@dataclass(frozen=True)
class Text:
    """A stretch of one line. Its box is as high as a small letter."""

    text: str  # without spaces
    box: Box
    colour: tuple[float, ...]
    size: float


@dataclass(frozen=True)
class Shape:
    """A filled or stroked path, or an image. `box` is the part that can be seen."""

    kind: str
    colour: tuple[float, ...]
    points: Sequence[Point]
    box: Box
    image: bytes = b""


@dataclass(frozen=True)
class Figure:
    """A chart or a logo: all that is drawn within one section that is tagged as a figure."""

    shapes: list[Shape] = field(default_factory=list)
    labels: list[Text] = field(default_factory=list)

    @cached_property
    def box(self) -> Box:
        boxes = [part.box for part in self.shapes] or [part.box for part in self.labels]
        corners = [point for box in boxes for point in box.corners]
        return Box.around(corners or [(0, 0)])


Mark = Text | Shape | Figure


def marks_on(page: PageObject) -> list[Mark]:
    """In the order of drawing. What is clipped away, transparent or turned over is left out."""
    painter = _Painter(page)
    if not page.rotation:
        painter.follow(page.get_contents(), page.get("/Resources"), depth=0)
    return painter.marks


class _Font:
    """One as WeasyPrint embeds it, with two bytes for each glyph. Others read as unknown signs."""

    def __init__(self, font: Any) -> None:
        self.texts: dict[int, str] = {}
        self.widths: dict[int, float] = {}
        if "/ToUnicode" not in font or "/DescendantFonts" not in font:
            return
        table = font["/ToUnicode"].get_data().partition(b"endcodespacerange")[2]
        for glyph, text in _GLYPH_TEXT.findall(table):
            self.texts[int(glyph, 16)] = bytes.fromhex(text.decode()).decode("utf-16-be", "replace")
        runs = font["/DescendantFonts"][0].get_object()["/W"]
        for first, widths in zip(runs[::2], runs[1::2], strict=True):
            self.widths |= dict(enumerate(map(float, widths.get_object()), first))

    def read(self, parts: Sequence[Any]) -> tuple[str, float]:
        """The text of strings and the gaps between them, and its width at size 1."""
        text, width = "", 0.0
        for part in parts:
            if isinstance(part, int | float):
                width -= part
                continue
            codes = part.original_bytes
            for at in range(0, len(codes), 2):
                glyph = int.from_bytes(codes[at : at + 2])
                text += self.texts.get(glyph, "\ufffd")
                width += self.widths.get(glyph, 500)
        return "".join(text.split()), width / 1000


@dataclass
class _State:
    """The part of PDF's graphics state that decides what a reader sees."""

    clip: Box
    placing: Transformation = field(default_factory=Transformation)
    fill: tuple[float, ...] = (0, 0, 0)
    stroke: tuple[float, ...] = (0, 0, 0)
    line_width: float = 1
    opacity: float = 1
    font: _Font = field(default_factory=lambda: _Font({}))
    size: float = 0
    text_mode: int = 0


class _Painter:
    """Follows a content stream. The operators are those of ISO 32000, sections 8 and 9."""

    def __init__(self, page: PageObject) -> None:
        self.pdf = page.pdf
        self.marks: list[Mark] = []
        paper = Box(*map(float, page.mediabox))
        self.state = _State(clip=Box(*map(float, page.cropbox)).within(paper))
        self.saved: list[_State] = []
        self.path: list[Point] = []
        self.is_clipping = False
        self.line = Transformation()
        self.advance = 0.0  # how far the text has come along its line
        self.sections: list[Figure | None] = []  # the marked content that is open
        self.fonts: dict[int, _Font] = {}

    def follow(self, stream: Any, resources: Any, depth: int) -> None:
        if stream is None:
            return
        resources = resources.get_object()
        for operands, name in ContentStream(stream, self.pdf, "bytes").operations:
            operator = name.decode("latin-1")
            if operator == "Do":
                self._place(resources["/XObject"][operands[0]], resources, depth)
            elif operator == "sh":
                clip = self.state.clip
                self._add(Shape("shading", (), [(clip.left, clip.bottom)], clip))
            elif operator == "INLINE IMAGE":
                self._image(operands["data"])
            else:
                self._set_state(operator, operands, resources)
                self._trace(operator, operands)
                self._write(operator, operands)

    def _set_state(self, operator: str, operands: Any, resources: Any) -> None:
        state = self.state
        if operator == "q":
            self.saved.append(replace(state))
        elif operator == "Q" and self.saved:
            self.state = self.saved.pop()
        elif operator == "cm":
            state.placing = _matrix(operands).transform(state.placing)
        elif operator in _COLOUR_OPERATORS:
            state.fill = _colour(operands)
        elif operator.lower() in _COLOUR_OPERATORS:
            state.stroke = _colour(operands)
        elif operator == "w":
            state.line_width = float(operands[0])
        elif operator == "gs":
            state.opacity = float(resources["/ExtGState"][operands[0]].get("/ca", state.opacity))
        elif operator == "Tr":
            state.text_mode = int(operands[0])
        elif operator == "Tf":
            font = resources["/Font"][operands[0]]
            if id(font) not in self.fonts:
                self.fonts[id(font)] = _Font(font)
            state.font = self.fonts[id(font)]
            state.size = float(operands[1])
        elif operator in ("BDC", "BMC"):
            figure = Figure() if operands[0] == "/Figure" else None
            self.sections.append(figure)
            if figure:
                self.marks.append(figure)
        elif operator == "EMC" and self.sections:
            self.sections.pop()

    def _trace(self, operator: str, operands: Any) -> None:
        """Follow the operators that build and paint a path."""
        if operator in ("m", "l", "c", "v", "y"):
            self.path += self._on_page(list(zip(operands[::2], operands[1::2], strict=True)))
        elif operator == "re":
            x, y, width, height = operands
            corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
            self.path += self._on_page(corners)
        elif operator in ("W", "W*"):
            self.is_clipping = True
        elif operator in (*_FILLS, *_STROKES, "n") and self.path:
            self._paint(operator)

    def _paint(self, operator: str) -> None:
        state, path = self.state, self.path
        if operator in _FILLS and state.opacity > 0:
            self._add(Shape("fill", state.fill, path, Box.around(path).within(state.clip)))
        if operator in _STROKES:
            border = max(state.line_width * _scale(state.placing) / 2, 0.01)
            self._add(
                Shape("line", state.stroke, path, Box.around(path, border).within(state.clip))
            )
        if self.is_clipping:
            state.clip = state.clip.within(Box.around(path))
        self.path = []
        self.is_clipping = False

    def _write(self, operator: str, operands: Any) -> None:
        """Follow the operators that place and show text."""
        if operator == "BT":
            self._start_line(Transformation())
        elif operator == "Tm":
            self._start_line(_matrix(operands))
        elif operator in ("Td", "TD"):
            self._start_line(_matrix([1, 0, 0, 1, *operands]).transform(self.line))
        elif operator == "TJ":
            self._show(operands[0])
        elif operator in ("Tj", "'", '"'):
            self._show(operands[-1:])

    def _start_line(self, placing: Transformation) -> None:
        self.line = placing
        self.advance = 0

    def _show(self, parts: Sequence[Any]) -> None:
        state = self.state
        start = self.advance
        text, width = state.font.read(parts)
        self.advance += width * state.size
        placing = self.line.transform(state.placing)
        foot = placing.apply_on((start, 0.0))
        head = placing.apply_on((self.advance, state.size / 2))
        box = Box.around([foot, head])
        seen = box.within(state.clip)
        is_upright = foot[0] <= head[0] and foot[1] < head[1]
        is_whole = seen.bottom < seen.top and seen.right - seen.left > box.right - box.left - 1
        is_solid = state.opacity == 1 and state.text_mode == 0
        if text and is_upright and is_whole and is_solid:
            self._add(Text(text, box, state.fill, state.size * _scale(placing)))

    def _place(self, part: Any, resources: Any, depth: int) -> None:
        """Draw an image, or a form: a content stream of its own."""
        if part["/Subtype"] == "/Image":
            self._image(part.get_data())
            return
        if depth == _DEEPEST_FORM:
            raise ValueError("its forms are nested without end")
        outer = self.state
        placing = _matrix(part.get("/Matrix", [1, 0, 0, 1, 0, 0])).transform(outer.placing)
        self.state = replace(outer, placing=placing)
        self.follow(part, part.get("/Resources", resources), depth + 1)
        self.state = outer

    def _image(self, data: bytes) -> None:
        corners = self._on_page([(0, 0), (1, 0), (1, 1), (0, 1)])
        self._add(Shape("image", (), corners, Box.around(corners).within(self.state.clip), data))

    def _on_page(self, points: Sequence[Point]) -> list[Point]:
        return [self.state.placing.apply_on((float(x), float(y))) for x, y in points]

    def _add(self, mark: Text | Shape) -> None:
        if isinstance(mark, Shape) and mark.box.is_empty:
            return
        figure = next((section for section in self.sections if section is not None), None)
        if figure is None:
            self.marks.append(mark)
        elif isinstance(mark, Shape):
            figure.shapes.append(mark)
        else:
            figure.labels.append(mark)


def _matrix(numbers: Sequence[Any]) -> Transformation:
    a, b, c, d, e, f = map(float, numbers)
    return Transformation((a, b, c, d, e, f))


def _scale(placing: Transformation) -> float:
    """By how much it enlarges a length, on average."""
    a, b, c, d, _, _ = placing.ctm
    return float(abs(a * d - b * c) ** 0.5)


def _colour(operands: Sequence[Any]) -> tuple[float, ...]:
    return tuple(round(float(part), 2) for part in operands if isinstance(part, int | float))
