"""Forest plots drawn a table row at a time, so that they break across pages like any table."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Any

from pipeline.report import formats
from pipeline.report.drawing import ACCENT, BAND, INK, MUTED, RULE, Canvas, Image, Scale

_WIDTH, _ROW, _MARGIN = 190, 18, 13


@dataclass(frozen=True)
class Forest:
    scale: Scale
    band: tuple[float, float] | None

    @classmethod
    def of_differences(cls, rows: Iterable[Any], tolerance: float | None) -> "Forest":
        # The wide intervals of tiny groups end in arrows instead of squeezing all the others.
        known = [(r.ci_low, r.ci_high) for r in rows if None not in (r.ci_low, r.ci_high)]
        narrow = [(low, high) for low, high in known if high - low < 0.3] or known
        widest = min(1.0, max([1.5 * (tolerance or 0), *(max(-low, high) for low, high in narrow)]))
        reach = next(size for size in (0.1, 0.2, 0.4, 0.5, 1.0) if size >= widest)
        band = (-tolerance, tolerance) if tolerance else None
        return cls(Scale(-reach, reach, _MARGIN, _WIDTH - _MARGIN), band)

    @classmethod
    def of_ratios(cls, band: tuple[float, float]) -> "Forest":
        return cls(Scale(0.25, 4, _MARGIN, _WIDTH - _MARGIN, logarithmic=True), band)

    @property
    def axis(self) -> Image:
        canvas, is_ratio = Canvas(_WIDTH, 16), self.scale.logarithmic
        for tick in (0.25, 0.5, 1, 2, 4) if is_ratio else self.scale.ticks():
            canvas.line((self.scale(tick), 12), (self.scale(tick), 16), colour=MUTED)
            canvas.text(self.scale(tick), 9, formats.number(tick if is_ratio else tick * 100))
        return canvas.image("Scale of ratios" if is_ratio else "Scale in percentage points")

    def row(self, value: float | None, interval: Any) -> Image:
        """A diamond marks a flag or a worsening, a solid dot a clear result, a ring a doubt."""
        canvas, x, middle = Canvas(_WIDTH, _ROW), self.scale, _ROW / 2
        if self.band:
            canvas.box(x(self.band[0]), x(self.band[1]), 0, _ROW, BAND)
        parity = x(1 if x.logarithmic else 0)
        canvas.line((parity, 0), (parity, _ROW), colour=MUTED if self.band else RULE, width=0.6)
        if value is None:
            return canvas.image("No value")
        alarming = interval.verdict in ("flagged", "worse")
        colour = ACCENT if alarming else INK
        low = -inf if interval.ci_low is None else interval.ci_low
        high = inf if interval.ci_high is None else interval.ci_high
        canvas.line((x(low), middle), (x(high), middle), colour=colour, width=1.3)
        for beyond, edge, way in ((low < x.low, x.start, -1), (high > x.high, x.end, 1)):
            if beyond:
                canvas.shape(
                    [(edge + 6 * way, middle), (edge, middle - 3), (edge, middle + 3)], colour
                )
        at = x(value)
        if alarming:
            corners = [
                (at - 4.5, middle),
                (at, middle - 4.5),
                (at + 4.5, middle),
                (at, middle + 4.5),
            ]
            canvas.shape(corners, colour)
        elif x.low <= value <= x.high:
            canvas.dot(at, middle, hollow=interval.verdict in ("inconclusive", "no_clear_change"))
        return canvas.image(f"Estimate and interval: {formats.words(interval.verdict)}")
