"""Charts as small SVG images. They hold no user's text: names stay in HTML, where they can wrap."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from math import log

from faircode.measures.axis import Axis
from faircode.present.charts import BAND, INK, MUTED, Area, Box, Chart, Line, Mark, Note, Point

FONTS = "'Noto Sans', 'Liberation Sans', 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
_MARGIN = 12  # on either side of a bare chart


@dataclass(frozen=True)
class Image:
    uri: str
    alt: str
    legend: Sequence[Line] = ()


Scale = Callable[[float], float]  # from the data's units to pixels


def draw(chart: Chart, width: int, height: int) -> Image:
    """With both axes. Sizes are in CSS pixels."""
    longest_label = max(len(label) for _, label in chart.y.ticks())
    left = max(30, 6 + 5.5 * longest_label)
    right = width - 10
    bottom = height - 28
    x = _scale(chart.x, left, right)
    y = _scale(chart.y, bottom, 20)
    parts = []
    for tick, label in chart.y.ticks():
        parts.append(_line([(left, y(tick)), (right, y(tick))], BAND, 0.8))
        parts.append(_text(left - 4, y(tick) + 3, label, "end"))
    for tick, label in chart.x.ticks():
        # A date at the right end would not fit if it were centred on its tick.
        parts.append(_text(min(x(tick), width - 2.8 * len(label)), bottom + 12, label))
    parts.append(_text((left + right) / 2, height - 3, chart.x.title, colour=INK))
    parts.append(_text(0, 10, chart.y.title, "start", INK))
    parts += [_mark(mark, x, y) for mark in chart.marks]
    return Image(_uri(parts, width, height), chart.description, chart.legend)


def draw_bare(chart: Chart, width: int, height: int) -> Image:
    """Only its marks, for a table's cell."""
    x = _scale(chart.x, _MARGIN, width - _MARGIN)
    y = _scale(chart.y, height, 0)
    parts = [_mark(mark, x, y) for mark in chart.marks]
    return Image(_uri(parts, width, height), chart.description, chart.legend)


def draw_scale(description: str, axis: Axis, width: int, height: int) -> Image:
    """The ticks that head a column of bare charts."""
    x = _scale(axis, _MARGIN, width - _MARGIN)
    is_about_parity = axis.is_log or axis.low == -axis.high
    ticks = replace(axis, ends_only=width < 300 and is_about_parity).ticks()
    parts = [_text(x(tick), height - 2, label) for tick, label in ticks]
    return Image(_uri(parts, width, height), description)


def swatch(line: Line) -> Image:
    """A short piece of a line, for a legend. It reaches into the margins."""
    axis = Axis(0, 1)
    piece = replace(line, points=[(-0.6, 0.5), (1.6, 0.5)])
    return draw_bare(Chart("Key", axis, axis, [piece]), 34, 6)


def _uri(parts: Sequence[str], width: int, height: int) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(parts)}</svg>'
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"


def _scale(axis: Axis, start: float, end: float) -> Scale:
    place = log if axis.is_log else float
    low = place(axis.low)
    length = place(axis.high) - low or 1
    return lambda value: start + (place(value) - low) / length * (end - start)


def _mark(mark: Mark, x_scale: Scale, y_scale: Scale) -> str:
    def pixels(points: Sequence[Point]) -> list[Point]:
        return [(x_scale(across), y_scale(up)) for across, up in points]

    if isinstance(mark, Line):
        return _line(pixels(mark.points), mark.colour, mark.width, mark.dash)
    if isinstance(mark, Box):
        (x1, y1), (x2, y2) = pixels([mark.corner, mark.opposite])
        return _shape([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], mark.colour)
    if isinstance(mark, Area):
        return _shape(pixels(mark.outline), mark.colour)
    x, y = pixels([mark.at])[0]
    if isinstance(mark, Note):
        return _text(x, y + 3, mark.text, colour=mark.colour)
    if mark.shape == "diamond":
        return _shape([(x - 4.5, y), (x, y - 4.5), (x + 4.5, y), (x, y + 4.5)], mark.colour)
    fill = "#fff" if mark.shape == "ring" else mark.colour
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.6" fill="{fill}" stroke="{mark.colour}"/>'


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _shape(points: Sequence[Point], colour: str) -> str:
    return f'<polygon points="{_path(points)}" fill="{colour}"/>'


def _line(points: Sequence[Point], colour: str, width: float, dash: Sequence[float] = ()) -> str:
    dashes = f' stroke-dasharray="{" ".join(map(str, dash))}"' if dash else ""
    style = f'fill="none" stroke="{colour}" stroke-width="{width}"{dashes}'
    return f'<polyline points="{_path(points)}" {style}/>' if points else ""


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = MUTED) -> str:
    style = f'font-size="9.5" font-family="{FONTS}" text-anchor="{anchor}" fill="{colour}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'
