"""What each chart shows, in the data's own units. The report and `plot()` both draw these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, fsum, log10
from typing import Literal

from faircode.analyses.stored import Driver, GroupScores, Scores
from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate
from faircode.measures.metrics import Metric
from faircode.spec import DEVIATIONS, Rules
from faircode.values import roundest

INK, MUTED, RULE, BAND, ACCENT = "#1c2127", "#59636e", "#c4cad1", "#e6e9ed", "#a32219"
# Told apart without colour vision, and by their dashes in black and white.
SERIES = [
    (INK, ()), ("#d55e00", (5, 2)), ("#0072b2", (1.5, 1.5)),
    ("#009e73", (7, 2, 1.5, 2)), ("#b0579b", (3, 3)), ("#9a7400", (9, 3)),
]  # fmt: skip
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """Ticks show values times `unit`. `names` label the whole numbers from 0 instead."""

    low: float
    high: float
    title: str = ""
    unit: float = 1
    is_log: bool = False
    names: Sequence[str] = ()
    ends_only: bool = False

    def ticks(self) -> list[tuple[float, str]]:
        if self.names:
            every: list[tuple[float, str]] = list(enumerate(self.names))
            return [every[0], every[len(every) // 2], every[-1]] if self.ends_only else every
        if self.ends_only:
            return [self._tick(at) for at in (self.low, int(self.is_log), self.high)]
        rough = (self.high - self.low) / 4 or 1
        power = 10.0 ** floor(log10(rough))
        step = next(power * m for m in (1, 2, 2.5, 5, 10) if power * m >= rough * (1 - 1e-9))
        ticks = (
            n * step
            for n in range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
        )
        return list(map(self._tick, ticks))

    def _tick(self, at: float) -> tuple[float, str]:
        value = at * self.unit
        size, short = next(
            ((n, s) for n, s in ((1e6, "m"), (1e3, "k")) if abs(value) >= 10 * n), (1, "")
        )
        return at, f"{value / size:z.6g}{short}".replace("-", "−")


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


def _rows(names: Sequence[str]) -> Axis:
    return Axis(len(names) - 0.5, -0.5, names=names)


def _share(title: str) -> Axis:
    return Axis(0, 1, f"{title}, %", 100)


def rate_chart(rates: Sequence[Estimate], colour: str = MUTED) -> Chart:
    """A bar for each group, with its interval."""
    marks: list[Mark] = []
    for row, rate in enumerate(rates):
        marks.append(Box((0, row - 0.4), (1, row + 0.4), BAND))
        if rate.value is not None and rate.ci_low is not None and rate.ci_high is not None:
            ends = [(rate.ci_low, row), (rate.ci_high, row)]
            marks += [
                Box((0, row - 0.4), (rate.value, row + 0.4), colour),
                Line(ends, "#fff", 4),
                Line(ends, INK, 2),
            ]
    title = rates[0].rate.replace("_", " ").capitalize()
    return Chart(
        f"{title}, with its interval", _share(title), _rows([r.group for r in rates]), marks
    )


def mean_chart(means: Sequence[Estimate]) -> Chart:
    marks: list[Mark] = []
    for row, mean in enumerate(means):
        if mean.value is not None and mean.ci_low is not None and mean.ci_high is not None:
            marks += [Line([(mean.ci_low, row), (mean.ci_high, row)]), Dot((mean.value, row))]
    title = means[0].rate.replace("_", " ").capitalize()
    x = amount_axis([end for m in means for end in (m.ci_low, m.ci_high) if end is not None], title)
    return Chart(f"{title}, with its interval", x, _rows([mean.group for mean in means]), marks)


def amount_axis(values: Sequence[float], title: str) -> Axis:
    low, high = min(values), max(values)
    room = (high - low) / 10 or 1
    return Axis(roundest(low - 2 * room, low), -roundest(-high - 2 * room, -high), title)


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
    for true, given in enumerate(rows):
        total = fsum(given)
        for place, share in enumerate(cases / (total or 1) for cases in given):
            grey = round(244 - 200 * share)
            marks.append(
                Box(
                    (place - 0.48, true - 0.48),
                    (place + 0.48, true + 0.48),
                    f"#{f'{grey:02x}' * 3}",
                )
            )
            if len(classes) <= 8 and total:
                marks.append(
                    Note((place, true), f"{100 * share:.0f}", "#fff" if share > 0.55 else INK)
                )
    x = Axis(-0.5, len(classes) - 0.5, "Given class", names=classes)
    return Chart(
        "The share of each true class that is given each class",
        x,
        replace(_rows(classes), title="True class, %"),
        marks,
    )


def gap_axis(rows: Iterable[Gap | Change], metric: Metric, rules: Rules) -> Axis:
    if metric.is_ratio:
        sizes = [max(r.value, 1 / r.value) for r in rows if isinstance(r, Gap) and r.value]
        times = next((n for n in (4, 10, 25) if n > max(sizes, default=1)), 100)
        return Axis(1 / times, times, metric.title, is_log=True, ends_only=True)
    if rules.task == "regression":
        ends = [abs(end) for r in rows for end in (r.ci_low, r.ci_high) if end is not None]
        limit = DEVIATIONS if metric.is_standardised else metric.band(rules)[1]
        reach = roundest(most := min(max([1.5 * limit, *ends]), 20 * limit), 1.5 * most)
        return Axis(-reach, reach, f"{metric.title} gap")
    # The wide intervals of tiny groups run off the edge instead of squeezing all the others.
    known = [(r.ci_low, r.ci_high) for r in rows if r.ci_low is not None and r.ci_high is not None]
    narrow = [(low, high) for low, high in known if high - low < 0.3] or known
    widest = min(1.0, max([1.5 * rules.tolerance, *(max(-low, high) for low, high in narrow)]))
    reach = next(size for size in (0.1, 0.2, 0.4, 0.5, 1.0) if size >= widest)
    return Axis(-reach, reach, f"{metric.title} gap, points", 100)


def gap_chart(rows: Sequence[Gap | Change], x: Axis, band: Point | None) -> Chart:
    """A diamond marks a flag or a worsening, a solid dot a clear result, and a ring a doubt."""
    y, parity = _rows([row.group for row in rows]), int(x.is_log)
    marks: list[Mark] = [Box((band[0], y.low), (band[1], y.high), BAND)] if band else []
    marks.append(Line([(parity, y.low), (parity, y.high)], MUTED, 0.6))
    for place, row in enumerate(rows):
        if (value := row.value if isinstance(row, Gap) else row.change) is not None:
            alarming = row.verdict in ("flagged", "worse")
            doubtful = row.verdict in ("inconclusive", "no_clear_change")
            ends = (
                x.low if row.ci_low is None else row.ci_low,
                x.high if row.ci_high is None else row.ci_high,
            )
            low, at, high = (min(max(end, x.low), x.high) for end in (ends[0], value, ends[1]))
            colour = ACCENT if alarming else INK
            marks.append(Line([(low, place), (high, place)], colour))
            marks.append(
                Dot((at, place), colour, "diamond" if alarming else "ring" if doubtful else "dot")
                if at == value
                else Note((at, place), "«" if value < at else "»", colour)
            )
    return Chart("The gap with its interval, against the tolerance", x, y, marks)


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
    curves = (
        Line(g.roc, colour, 1.2, dash, g.group)
        for g, (colour, dash) in zip(groups, SERIES, strict=False)
    )
    axes = _share("False positive rate"), _share("True positive rate")
    return Chart("The ROC curve of each group", *axes, [Line([(0, 0), (1, 1)], RULE, 0.8), *curves])


def calibration_chart(groups: Sequence[GroupScores], scores: Scores) -> Chart:
    is_chance = scores.lowest >= 0 and scores.highest <= 1
    marks: list[Mark] = [Line([(0, 0), (1, 1)], RULE, 0.8)] if is_chance else []
    for group, (colour, dash) in zip(groups, SERIES, strict=False):
        bands = [(band.mean_score, band.observed) for band in group.calibration]
        marks += (Line([(at, m.ci_low), (at, m.ci_high)], colour, 0.4) for at, m in bands)
        marks.append(Line([(at, m.value) for at, m in bands], colour, 1.2, dash, group.group))
    x = Axis(0, 1, "Score") if is_chance else Axis(scores.lowest, scores.highest, "Score")
    return Chart("How often the label was true at each score", x, _share("Label true"), marks)


def sweep_chart(scores: Scores, attribute: str) -> Chart | None:
    points = [point for point in scores.sweep if point.attribute == attribute]
    if len(points) < 2 or points[0].tpr_gap is None:
        return None
    lines = {
        "accuracy": Line((), INK, label="Accuracy"),
        "selection_rate": Line((), MUTED, dash=(1.5, 2.5), label="Selection rate"),
        "tpr_gap": Line((), ACCENT, label="TPR gap"),
        "fpr_gap": Line((), ACCENT, dash=(6, 3), label="FPR gap"),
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
    x, y = Axis(min(cutoffs), max(cutoffs), "One cutoff for all"), Axis(0, 1, "%, or points", 100)
    return Chart("Accuracy, selection rate and error gaps as a shared cutoff moves", x, y, marks)


def score_charts(scores: Scores, attribute: str) -> list[Chart]:
    drawn = drawn_groups(scores, attribute)
    curves = [roc_chart(drawn), calibration_chart(drawn, scores)] if drawn else []
    return [chart for chart in (*curves, sweep_chart(scores, attribute)) if chart]
