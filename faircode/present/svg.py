"""Charts as small SVG images. They hold no user's text: names stay in HTML, where they can wrap."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from math import log
from typing import Literal

from faircode.present.charts import (
    BAND,
    INK,
    MUTED,
    Area,
    Axis,
    Box,
    Chart,
    Line,
    Mark,
    Note,
    Point,
)

FONTS = "'Noto Sans', 'Liberation Sans', 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
_PAD = 6


@dataclass(frozen=True)
class Image:
    uri: str
    alt: str
    legend: Sequence[Line] = ()


def draw(chart: Chart, width: int, height: int, axes: Literal["xy", "x", ""] = "xy") -> Image:
    """Sizes are in CSS pixels. With "x", it draws the scale for a column of bare charts."""
    margin = (
        max(30, 6 + 5.5 * max(len(label) for _, label in chart.y.ticks())) if axes == "xy" else 0
    )
    left, right, top, bottom = (
        (margin, width - 10, 20, height - 28)
        if axes == "xy"
        else (_PAD * 2, width - _PAD * 2, 0, height)
    )
    x, y = _scale(chart.x, left, right), _scale(chart.y, bottom, top)
    parts = []
    if axes == "xy":
        for tick, label in chart.y.ticks():
            parts += [
                _line([(left, y(tick)), (right, y(tick))], BAND, 0.8),
                _text(left - 4, y(tick) + 3, label, "end"),
            ]
        # A date at either end would not fit if it were centred on its tick.
        parts += [
            _text(min(x(tick), width - 2.8 * len(label)), bottom + 12, label)
            for tick, label in chart.x.ticks()
        ]
        parts += [
            _text((left + right) / 2, height - 3, chart.x.title, colour=INK),
            _text(0, 10, chart.y.title, "start", INK),
        ]
    if axes == "x":
        parts += [
            _text(x(tick), height - 2, label)
            for tick, label in replace(chart.x, ends_only=width < 300).ticks()
        ]
    parts += [_mark(mark, x, y) for mark in chart.marks]
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(parts)}</svg>'
    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return Image(uri, chart.description, chart.legend)


def swatch(line: Line) -> Image:
    unit = Axis(0, 1)
    return draw(
        Chart("Key", unit, unit, [replace(line, points=[(-0.6, 0.5), (1.6, 0.5)])]), 34, 6, ""
    )


def _scale(axis: Axis, start: float, end: float) -> Callable[[float], float]:
    place = log if axis.is_log else float
    low, reach = place(axis.low), place(axis.high) - place(axis.low) or 1
    return lambda value: start + (place(value) - low) / reach * (end - start)


def _mark(mark: Mark, x: Callable[[float], float], y: Callable[[float], float]) -> str:
    if isinstance(mark, Line):
        return _line([(x(a), y(b)) for a, b in mark.points], mark.colour, mark.width, mark.dash)
    if isinstance(mark, Box):
        (a, b), (c, d) = ((x(across), y(up)) for across, up in (mark.corner, mark.opposite))
        return _shape([(a, b), (c, b), (c, d), (a, d)], mark.colour)
    if isinstance(mark, Area):
        return _shape([(x(a), y(b)) for a, b in mark.outline], mark.colour)
    a, b = x(mark.at[0]), y(mark.at[1])
    if isinstance(mark, Note):
        return _text(a, b + 3, mark.text, colour=mark.colour)
    if mark.shape == "diamond":
        return _shape([(a - 4.5, b), (a, b - 4.5), (a + 4.5, b), (a, b + 4.5)], mark.colour)
    fill = "#fff" if mark.shape == "ring" else mark.colour
    return f'<circle cx="{a:.1f}" cy="{b:.1f}" r="2.6" fill="{fill}" stroke="{mark.colour}"/>'


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in points)


def _shape(points: Sequence[Point], colour: str) -> str:
    return f'<polygon points="{_path(points)}" fill="{colour}"/>'


def _line(points: Sequence[Point], colour: str, width: float, dash: Sequence[float] = ()) -> str:
    dashes = f' stroke-dasharray="{" ".join(map(str, dash))}"' if dash else ""
    style = f'fill="none" stroke="{colour}" stroke-width="{width}"{dashes}'
    return f'<polyline points="{_path(points)}" {style}/>' if points else ""


def _text(a: float, b: float, text: str, anchor: str = "middle", colour: str = MUTED) -> str:
    style = f'font-size="9.5" font-family="{FONTS}" text-anchor="{anchor}" fill="{colour}"'
    return f'<text x="{a:.1f}" y="{b:.1f}" {style}>{escape(text)}</text>'
