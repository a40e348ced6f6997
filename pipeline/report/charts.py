"""The report's bars, curves and scatter plots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor

from faircode.analysis.results import Estimate
from faircode.analysis.scores import GroupScores, Measured, Scores, SweepPoint
from pipeline.report import formats
from pipeline.report.drawing import ACCENT, BAND, INK, MUTED, RULE, Canvas, Image, Scale

Label = Callable[[float], str]
_percent: Label = formats.percent_setting


def _points(value: float) -> str:
    return formats.number(round(value * 100, 6))


@dataclass(frozen=True)
class _Plot:
    canvas: Canvas
    x: Scale
    y: Scale

    def curve(
        self,
        points: Sequence[tuple[float, float]],
        colour: str,
        width: float = 1.4,
        dash: str = "none",
    ) -> None:
        placed = ((self.x(a), self.y(b)) for a, b in points)
        self.canvas.line(*placed, colour=colour, width=width, dash=dash)

    def estimate(self, at: float, measured: Measured, colour: str = INK, r: float = 2) -> None:
        self.curve([(at, measured.ci_low), (at, measured.ci_high)], colour, 1)
        self.canvas.dot(self.x(at), self.y(measured.value), colour, r=r)


def _plot(
    size: tuple[int, int],
    across: tuple[float, float, str, Label | None],
    up: tuple[float, float, str, Label],
    ticks: int = 5,
    right: int = 16,
) -> _Plot:
    canvas = Canvas(*size)
    x = Scale(across[0], across[1], 36, canvas.width - right)
    y = Scale(up[0], up[1], canvas.height - 30, 22)
    for tick in y.ticks(ticks):
        canvas.line((x.start, y(tick)), (x.end, y(tick)), colour=BAND, width=0.8)
        canvas.text(x.start - 4, y(tick) + 3, up[3](round(tick, 12)), "end")
    if label := across[3]:
        for tick in x.ticks(ticks):
            canvas.line((x(tick), y.start), (x(tick), y.start + 3), colour=RULE)
            canvas.text(x(tick), y.start + 13, label(round(tick, 12)))
    canvas.line((x.start, y.start), (x.end, y.start), colour=RULE)
    canvas.text((x.start + x.end) / 2, canvas.height - 3, across[2], colour=INK)
    canvas.text(0, 10, up[2], "start", INK)
    return _Plot(canvas, x, y)


def rate_bar(rate: Estimate, *, stressed: bool) -> Image:
    canvas, x = Canvas(160, 14), Scale(0, 1, 0, 159)
    canvas.box(x(0), x(1), 0, 14, BAND)
    if rate.value is not None and rate.ci_low is not None and rate.ci_high is not None:
        canvas.box(x(0), x(rate.value), 0, 14, ACCENT if stressed else MUTED)
        canvas.box(x(rate.ci_low), x(rate.ci_high), 5, 9, "#fff")
        canvas.line((x(rate.ci_low), 7), (x(rate.ci_high), 7), width=2)
    return canvas.image(f"Bar of {rate.numerator:,} out of {rate.denominator:,}, with its interval")


def roc(group: GroupScores, others: Sequence[GroupScores]) -> Image:
    plot = _plot(
        (158, 140),
        (0, 1, "False positive rate", _percent),
        (0, 1, "True positive rate", _percent),
        3,
    )
    plot.curve([(0, 0), (1, 1)], RULE, 0.8, "3 3")
    for other in others:
        plot.curve(other.roc, RULE, 1)
    plot.curve(group.roc, INK)
    return plot.canvas.image("ROC curve of this group in black, over the other groups in grey")


def calibration(group: GroupScores, others: Sequence[GroupScores], scores: Scores) -> Image:
    is_chance = scores.lowest >= 0 and scores.highest <= 1
    low, high = (0, 1) if is_chance else (scores.lowest, scores.highest)
    plot = _plot(
        (158, 140),
        (low, high, "Score", formats.number),
        (0, 1, "Share with a positive label", _percent),
        3,
    )
    if is_chance:
        plot.curve([(0, 0), (1, 1)], RULE, 0.8, "3 3")
    for curve, colour in (*((other, RULE) for other in others), (group, INK)):
        if curve.calibration:
            plot.curve([(b.mean_score, b.observed.value) for b in curve.calibration], colour, 1)
    for band in group.calibration:
        plot.estimate(band.mean_score, band.observed, r=1.3)
    return plot.canvas.image(
        "Observed rate by score, with intervals, over the other groups in grey"
    )


def sweep(points: Sequence[SweepPoint], threshold: float | None) -> Image:
    cutoffs = [point.threshold for point in points] + ([] if threshold is None else [threshold])
    across = (min(cutoffs), max(cutoffs), "Cutoff shared by all groups", formats.number)
    plot = _plot((640, 190), across, (0, 1, "Rate, or gap in points", _points), 6, right=170)
    lines = [
        ("accuracy", "Accuracy", INK, "none"),
        ("selection_rate", "Selection rate", MUTED, "1.5 2.5"),
        ("tpr_gap", "True positive rate gap", ACCENT, "none"),
        ("fpr_gap", "False positive rate gap", ACCENT, "6 3"),
    ]
    key = plot.x.end + 14
    drawn = [line for line in lines if getattr(points[0], line[0]) is not None]
    for place, (field, title, colour, dash) in enumerate(drawn):
        plot.curve([(p.threshold, getattr(p, field)) for p in points], colour, dash=dash)
        height = 32 + 17 * place
        plot.canvas.line((key, height), (key + 24, height), colour=colour, width=1.4, dash=dash)
        plot.canvas.text(key + 29, height + 3, title, "start", INK)
    if threshold is not None:
        plot.curve([(threshold, 0), (threshold, 1)], INK, 0.8)
        plot.canvas.text(plot.x(threshold), 20, f"current: {formats.number(threshold)}", colour=INK)
    return plot.canvas.image("Accuracy, selection rate and error gaps as the shared cutoff moves")


def history(title: str, gaps: Sequence[Measured | None], top: float, tolerance: float) -> Image:
    across = (0.5, len(gaps) + 0.5, "Audit, oldest first", None)
    plot = _plot((212, 150), across, (0, ceil(top * 10) / 10, f"{title}, points", _points))
    plot.curve([(0.5, tolerance), (len(gaps) + 0.5, tolerance)], MUTED, 0.8, "3 3")
    plot.curve([(place, gap.value) for place, gap in enumerate(gaps, 1) if gap], RULE, 1)
    for place, gap in enumerate(gaps, start=1):
        plot.canvas.text(plot.x(place), plot.y.start + 13, str(place))
        if gap:
            plot.estimate(place, gap, ACCENT if place == len(gaps) else INK)
    return plot.canvas.image(f"{title} in each audit, with intervals")


def tradeoff(points: Sequence[tuple[int, Measured, Measured, bool]], title: str) -> Image:
    """Each point is a candidate's number, gap and accuracy, and whether it was chosen."""
    widest = ceil(max(gap.ci_high for _, gap, _, _ in points) * 20) / 20
    low = floor(min(accuracy.ci_low for _, _, accuracy, _ in points) * 100) / 100
    high = ceil(max(accuracy.ci_high for _, _, accuracy, _ in points) * 100) / 100
    plot = _plot(
        (640, 250), (0, widest, f"{title}, points", _points), (low, high, "Accuracy", _percent), 7
    )
    for _, gap, accuracy, _ in points:
        plot.curve([(gap.ci_low, accuracy.value), (gap.ci_high, accuracy.value)], RULE, 0.8)
        plot.curve([(gap.value, accuracy.ci_low), (gap.value, accuracy.ci_high)], RULE, 0.8)
    taken = [(plot.x(gap.value), plot.y(accuracy.value)) for _, gap, accuracy, _ in points]
    for (number, _, _, chosen), (x, y) in zip(points, list(taken), strict=True):
        spots = ((x + dx * far, y + dy * far) for far in range(1, 9) for dx, dy in _AROUND)
        spot = next(
            s for s in spots if all(abs(s[0] - a) > 11 or abs(s[1] - b) > 8 for a, b in taken)
        )
        taken.append(spot)
        colour = ACCENT if chosen else INK
        plot.canvas.line(
            (x, y), ((x + spot[0] * 2) / 3, (y + spot[1] * 2) / 3), colour=MUTED, width=0.5
        )
        plot.canvas.dot(x, y, colour, hollow=not chosen, r=4 if chosen else 2.5)
        plot.canvas.text(spot[0], spot[1] + 3, str(number), colour=colour)
    return plot.canvas.image("Accuracy against the worst gap for each numbered candidate")


_AROUND = ((12, -10), (-12, -10), (12, 10), (-12, 10), (0, -12), (0, 12))
