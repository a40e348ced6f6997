"""What each chart shows, in the data's own units. The report and `plot()` both draw these.

A chart is two axes and a list of *marks*: lines, boxes, areas, dots and notes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, fsum
from typing import Literal

from faircode.analyses.stored import Driver, GroupScores, Scores
from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate
from faircode.measures.axis import Axis as Axis
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.measures.units import SHARE
from faircode.present.gap_wording import is_favoured
from faircode.spec import DEVIATIONS, Rules

INK, MUTED, RULE, BAND, ACCENT = "#1c2127", "#59636e", "#c4cad1", "#e6e9ed", "#a32219"
FAVOURED = "#0b5c9c"  # for a group that a gap favours, as ACCENT is for one that it harms
# Told apart without colour vision, and by their dashes in black and white.
SERIES = [
    (INK, ()), ("#d55e00", (5, 2)), ("#0072b2", (1.5, 1.5)),
    ("#009e73", (7, 2, 1.5, 2)), ("#b0579b", (3, 3)), ("#9a7400", (9, 3)),
]  # fmt: skip
Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    colour: str = INK
    width: float = 1.3
    dash: Sequence[float] = ()
    label: str = ""


@dataclass(frozen=True)
class Box:
    corner: Point
    opposite: Point
    colour: str


@dataclass(frozen=True)
class Dot:
    at: Point
    colour: str = INK
    shape: Literal["dot", "ring", "diamond"] = "dot"


@dataclass(frozen=True)
class Note:
    at: Point
    text: str
    colour: str = INK


@dataclass(frozen=True)
class Area:
    outline: Sequence[Point]
    colour: str


Mark = Line | Box | Area | Dot | Note


@dataclass(frozen=True)
class Chart:
    description: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]

    @property
    def legend(self) -> list[Line]:
        return [mark for mark in self.marks if isinstance(mark, Line) and mark.label]


_DIAGONAL = Line([(0, 0), (1, 1)], RULE, 0.8)


def _rows(names: Sequence[str]) -> Axis:
    """An upright axis with a row for each name, the first at the top."""
    return Axis(len(names) - 0.5, -0.5, names=names)


def estimate_chart(
    measure: Measure, estimates: Sequence[Estimate], x: Axis, colour: str = MUTED
) -> Chart:
    """Each group's value of a measure, with its interval."""
    marks_of = {"bar": _bar, "dot": _dot}[measure.unit.mark]
    marks: list[Mark] = []
    for row, estimate in enumerate(estimates):
        if measure.unit.mark == "dot":
            marks.append(Line([(x.low, row), (x.high, row)], BAND, 1))
        marks += marks_of(estimate, row, colour)
    y = _rows([estimate.group for estimate in estimates])
    return Chart(f"{measure.title.capitalize()}, with its interval", x, y, marks)


def _bar(estimate: Estimate, row: int, colour: str) -> list[Mark]:
    track = Box((0, row - 0.4), (1, row + 0.4), BAND)
    if estimate.value is None or estimate.ci_low is None or estimate.ci_high is None:
        return [track]
    bar = Box((0, row - 0.4), (estimate.value, row + 0.4), colour)
    interval = [(estimate.ci_low, row), (estimate.ci_high, row)]
    return [track, bar, Line(interval, "#fff", 4), Line(interval, INK, 2)]


def _dot(estimate: Estimate, row: int, colour: str) -> list[Mark]:
    if estimate.value is None or estimate.ci_low is None or estimate.ci_high is None:
        return []
    interval = Line([(estimate.ci_low, row), (estimate.ci_high, row)], colour)
    return [interval, Dot((estimate.value, row), colour)]


def spread_chart(quantiles: Mapping[str, Sequence[float]], x: Axis) -> Chart:
    """A box holds the middle half of a group's predictions, and its line the middle 80%."""
    marks: list[Mark] = []
    for row, (least, low, median, high, most) in enumerate(quantiles.values()):
        marks += [
            Line([(least, row), (most, row)], MUTED, 1),
            Box((low, row - 0.35), (high, row + 0.35), RULE),
            Line([(median, row - 0.35), (median, row + 0.35)], INK, 1.8),
        ]
    return Chart("How the predictions are spread", x, _rows(list(quantiles)), marks)


def confusion_chart(classes: Sequence[str], rows: Sequence[Sequence[float]]) -> Chart:
    """A row for each true class. The darker a cell, the more of that row is given its class."""
    marks: list[Mark] = []
    for row, given in enumerate(rows):
        total = fsum(given)
        for column, cases in enumerate(given):
            share = cases / total if total else 0
            level = round(244 - 200 * share)
            grey = f"#{level:02x}{level:02x}{level:02x}"
            marks.append(Box((column - 0.48, row - 0.48), (column + 0.48, row + 0.48), grey))
            if total and len(classes) <= 8:
                colour = "#fff" if share > 0.55 else INK
                marks.append(Note((column, row), f"{100 * share:.0f}", colour))
    x = Axis(-0.5, len(classes) - 0.5, "Given class", names=classes)
    y = replace(_rows(classes), title="True class, %")
    return Chart("The share of each true class that is given each class", x, y, marks)


def gap_axis(rows: Iterable[Gap | Change], metric: Metric, rules: Rules) -> Axis:
    if metric.is_ratio:
        ratios = [row.value for row in rows if isinstance(row, Gap) and row.value]
        furthest = max((max(ratio, 1 / ratio) for ratio in ratios), default=1)
        reach = next((times for times in (4, 10, 25) if times > furthest), 100)
        return Axis(1 / reach, reach, metric.title, is_log=True, ends_only=True)
    intervals = [
        (row.ci_low, row.ci_high)
        for row in rows
        if row.ci_low is not None and row.ci_high is not None
    ]
    limit = DEVIATIONS if metric.is_standardised else metric.band(rules)[1]
    return metric.measure.unit.gap_axis(f"{metric.title} gap", intervals, limit)


def gap_chart(rows: Sequence[Gap | Change], x: Axis, band: Point | None, rules: Rules) -> Chart:
    """Each gap with its interval. `band` holds the tolerated values."""
    y = _rows([row.group for row in rows])
    marks: list[Mark] = []
    if band:
        marks.append(Box((band[0], y.low), (band[1], y.high), BAND))
    marks.append(Line([(x.parity, y.low), (x.parity, y.high)], MUTED, 0.6))
    for row, gap in enumerate(rows):
        marks += _gap_marks(gap, row, x, rules)
    return Chart("The gap with its interval, against the tolerance", x, y, marks)


def _gap_marks(gap: Gap | Change, row: int, x: Axis, rules: Rules) -> list[Mark]:
    """A diamond marks a flag or a worsening, a solid dot a clear result, and a ring a doubt."""
    value = gap.value if isinstance(gap, Gap) else gap.change
    if value is None:
        return []

    def clipped(place: float) -> Point:
        return min(max(place, x.low), x.high), row

    is_alarming = gap.verdict in ("flagged", "worse")
    colour = ACCENT if is_alarming else INK
    if is_alarming and isinstance(gap, Gap) and is_favoured(gap, rules):
        colour = FAVOURED
    low = x.low if gap.ci_low is None else gap.ci_low
    high = x.high if gap.ci_high is None else gap.ci_high
    interval = Line([clipped(low), clipped(high)], colour)
    if not x.low <= value <= x.high:
        return [interval, Note(clipped(value), "«" if value < x.low else "»", colour)]
    if is_alarming:
        return [interval, Dot((value, row), colour, "diamond")]
    if gap.verdict in ("inconclusive", "no_clear_change"):
        return [interval, Dot((value, row), colour, "ring")]
    return [interval, Dot((value, row), colour)]


def parts_axis(parts: Sequence[Driver]) -> Axis:
    widest = max(max(-part.ci_low, part.ci_high) for part in parts)
    reach = max(1, ceil(widest * 20)) / 20
    return Axis(-reach, reach, "Part of the gap, points", 100)


def parts_chart(parts: Sequence[Driver], x: Axis) -> Chart:
    y = _rows([part.feature for part in parts])
    marks: list[Mark] = [Line([(0, y.low), (0, y.high)], MUTED, 0.6)]
    for row, part in enumerate(parts):
        marks.append(Box((0, row - 0.35), (part.contribution, row + 0.35), RULE))
        marks.append(Line([(part.ci_low, row), (part.ci_high, row)], INK, 1.5))
    return Chart("An input's part of the gap, with its interval", x, y, marks)


def drawn_groups(scores: Scores, attribute: str) -> list[GroupScores]:
    """The largest groups that have curves."""
    groups = (group for group in scores.groups if group.attribute == attribute and group.roc)
    return sorted(groups, key=lambda group: -(group.positives + group.negatives))[: len(SERIES)]


def roc_chart(groups: Sequence[GroupScores]) -> Chart:
    marks = [_DIAGONAL]
    for group, (colour, dash) in zip(groups, SERIES, strict=False):
        marks.append(Line(group.roc, colour, 1.2, dash, group.group))
    x = SHARE.value_axis("False positive rate")
    y = SHARE.value_axis("True positive rate")
    return Chart("The ROC curve of each group", x, y, marks)


def calibration_chart(groups: Sequence[GroupScores], scores: Scores) -> Chart:
    marks: list[Mark] = []
    x = Axis(scores.lowest, scores.highest, "Score")
    if scores.lowest >= 0 and scores.highest <= 1:  # they may be probabilities
        x = Axis(0, 1, "Score")
        marks.append(_DIAGONAL)
    for group, (colour, dash) in zip(groups, SERIES, strict=False):
        curve = []
        for band in group.calibration:
            score, observed = band.mean_score, band.observed
            marks.append(Line([(score, observed.ci_low), (score, observed.ci_high)], colour, 0.4))
            curve.append((score, observed.value))
        marks.append(Line(curve, colour, 1.2, dash, group.group))
    y = SHARE.value_axis("Label yes")
    return Chart("How often the label was yes at each score", x, y, marks)


def sweep_chart(scores: Scores, attribute: str) -> Chart | None:
    points = [point for point in scores.sweep if point.attribute == attribute]
    if len(points) < 2 or points[0].tpr_gap is None:
        return None
    lines = {
        "accuracy": Line((), INK, label="Accuracy"),
        "selection_rate": Line((), MUTED, dash=(1.5, 2.5), label="Selection rate"),
        "tpr_gap": Line((), ACCENT, label="True positive rate gap"),
        "fpr_gap": Line((), ACCENT, dash=(6, 3), label="False positive rate gap"),
    }
    marks: list[Mark] = [
        replace(line, points=[(p.threshold, getattr(p, name)) for p in points])
        for name, line in lines.items()
        if getattr(points[0], name) is not None
    ]
    cutoffs = [point.threshold for point in points]
    if scores.threshold is not None:
        cutoffs.append(scores.threshold)
        marks.append(Line([(scores.threshold, 0), (scores.threshold, 1)], INK, 0.6))
    x = Axis(min(cutoffs), max(cutoffs), "One cutoff for all")
    y = Axis(0, 1, "%, or points", 100)
    return Chart("Accuracy, selection rate and error gaps as a shared cutoff moves", x, y, marks)


def score_charts(scores: Scores, attribute: str) -> list[Chart]:
    drawn = drawn_groups(scores, attribute)
    charts = []
    if drawn:
        charts += [roc_chart(drawn), calibration_chart(drawn, scores)]
    if sweep := sweep_chart(scores, attribute):
        charts.append(sweep)
    return charts
