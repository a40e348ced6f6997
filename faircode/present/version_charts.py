"""Charts of several audits or candidates, which only a report has."""

from collections.abc import Sequence
from itertools import count
from math import ceil, floor

from faircode.analyses.stored import Measured
from faircode.measures.metrics import Metric
from faircode.measures.units import SHARE
from faircode.present.charts import ACCENT, INK, MUTED, RULE, Axis, Chart, Dot, Line, Mark, Note

_AROUND = ((1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.2), (0, -1.2))


def history_chart(
    metric: Metric, gaps: Sequence[Measured | None], top: float, tolerance: float
) -> Chart:
    x = Axis(
        -0.5, len(gaps) - 0.5, "Audit, oldest first", names=[str(n + 1) for n in range(len(gaps))]
    )
    known = [(place, gap) for place, gap in enumerate(gaps) if gap]
    marks: list[Mark] = [
        Line([(x.low, tolerance), (x.high, tolerance)], MUTED, 0.8, (3, 3)),
        Line([(place, gap.value) for place, gap in known], RULE, 1),
    ]
    for place, gap in known:
        colour = ACCENT if place == len(gaps) - 1 else INK
        marks += [
            Line([(place, max(0, gap.ci_low)), (place, gap.ci_high)], colour, 1),
            Dot((place, gap.value), colour),
        ]
    title = f"{metric.title} gap"
    y = (
        Axis(0, top, title)
        if metric.measure.unit is not SHARE
        else Axis(0, ceil(top * 10) / 10, f"{title}, points", 100)
    )
    return Chart(f"{title} in each audit, with intervals", x, y, marks)


def tradeoff_chart(points: Sequence[tuple[int, Measured, Measured, bool]], title: str) -> Chart:
    """Each point is a candidate's number, gap and accuracy, and whether it was chosen."""
    x = Axis(
        0, ceil(max(gap.ci_high for _, gap, _, _ in points) * 20) / 20, f"{title}, points", 100
    )
    low = floor(min(accuracy.ci_low for _, _, accuracy, _ in points) * 100) / 100
    y = Axis(
        low,
        ceil(max(accuracy.ci_high for _, _, accuracy, _ in points) * 100) / 100,
        "Accuracy, %",
        100,
    )
    across, up = x.high / 50, (y.high - y.low) / 20  # about the room of one label
    taken = [(gap.value, accuracy.value) for _, gap, accuracy, _ in points]
    intervals: list[Mark] = []
    labelled: list[Mark] = []
    for (number, gap, accuracy, chosen), (a, b) in zip(points, list(taken), strict=True):
        intervals.append(Line([(max(0, gap.ci_low), b), (gap.ci_high, b)], RULE, 0.8))
        intervals.append(Line([(a, accuracy.ci_low), (a, accuracy.ci_high)], RULE, 0.8))
        spots = (
            (a + dx * across * far, b + dy * up * far) for far in count(1) for dx, dy in _AROUND
        )
        spot = next(
            s
            for s in spots
            if all(abs(s[0] - c) > 0.9 * across or abs(s[1] - d) > 0.8 * up for c, d in taken)
        )
        taken.append(spot)
        colour = ACCENT if chosen else INK
        labelled.append(Line([(a, b), ((a + spot[0] * 2) / 3, (b + spot[1] * 2) / 3)], MUTED, 0.5))
        labelled += [
            Dot((a, b), colour, "diamond" if chosen else "ring"),
            Note(spot, str(number), colour),
        ]
    return Chart(
        "Accuracy against the worst gap for each numbered candidate", x, y, intervals + labelled
    )
