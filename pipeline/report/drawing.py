"""Small SVG drawings. They hold no user's text: names stay in HTML, where they can wrap."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log, log10
from xml.etree import ElementTree

INK, MUTED, RULE, BAND, ACCENT = "#1c2127", "#59636e", "#c4cad1", "#e6e9ed", "#a32219"
FONTS = "'Noto Sans', 'Liberation Sans', 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"


@dataclass(frozen=True)
class Image:
    uri: str
    alt: str


@dataclass(frozen=True)
class Scale:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        ends = (min(max(value, self.low), self.high), self.low, self.high)
        at, low, high = map(log, ends) if self.logarithmic else ends
        return self.start + (at - low) / ((high - low) or 1) * (self.end - self.start)

    def ticks(self, most: int = 5) -> list[float]:
        rough = (self.high - self.low) / (most - 1) or 1
        unit = 10.0 ** floor(log10(rough))
        step = next(unit * m for m in (1, 2, 2.5, 5, 10) if unit * m >= rough * (1 - 1e-9))
        first, last = ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9)
        return [index * step for index in range(first, last + 1)]


class Canvas:
    """Sizes are in CSS pixels."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._root.attrib |= {
            "width": str(width),
            "height": str(height),
            "viewBox": f"0 0 {width} {height}",
        }

    def _add(self, tag: str, **attributes: float | str) -> ElementTree.Element:
        values = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, values)

    def line(
        self, *points: tuple[float, float], colour: str = INK, width: float = 1, dash: str = "none"
    ) -> None:
        self._add(
            "polyline",
            points=_path(points),
            fill="none",
            stroke=colour,
            stroke_width=width,
            stroke_dasharray=dash,
        )

    def box(self, left: float, right: float, top: float, bottom: float, colour: str) -> None:
        self._add("rect", x=left, y=top, width=right - left, height=bottom - top, fill=colour)

    def dot(
        self, x: float, y: float, colour: str = INK, *, hollow: bool = False, r: float = 3
    ) -> None:
        fill = "#fff" if hollow else colour
        self._add("circle", cx=x, cy=y, r=r, fill=fill, stroke=colour, stroke_width=1.1)

    def shape(self, points: Iterable[tuple[float, float]], colour: str) -> None:
        self._add("polygon", points=_path(points), fill=colour)

    def text(
        self, x: float, y: float, text: str, anchor: str = "middle", colour: str = MUTED
    ) -> None:
        style = {"font_size": "9.5", "font_family": FONTS, "text_anchor": anchor, "fill": colour}
        self._add("text", x=x, y=y, **style).text = text

    def image(self, alt: str) -> Image:
        encoded = base64.b64encode(ElementTree.tostring(self._root)).decode()
        return Image(f"data:image/svg+xml;base64,{encoded}", alt)


def _path(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
