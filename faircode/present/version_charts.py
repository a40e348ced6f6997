"""Charts of several audits or candidate models, which only a report has."""

from collections.abc import Sequence
from itertools import count
from math import ceil, floor

from faircode.analyses.stored import Measured
from faircode.measures.axis import Axis
from faircode.measures.metrics import Metric
from faircode.present.charts import ACCENT, INK, MUTED, RULE, Chart, Dot, Line, Mark, Note, Point

# A candidate's number, its gap, its accuracy, and whether it was chosen.
CandidatePoint = tuple[int, Measured, Measured, bool]
# The directions in which a place for a label is sought.
_AROUND = ((1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1.2), (0, -1.2))


def history_chart(
    metric: Metric, gaps: Sequence[Measured | None], top: float, tolerance: float
) -> Chart:
    """A gap in each audit, up to `top`. The last audit is the present one."""
    title = f"{metric.title} gap"
    numbers = [str(place + 1) for place in range(len(gaps))]
    x = Axis(-0.5, len(gaps) - 0.5, "Audit, oldest first", names=numbers)
    y = metric.measure.unit.gap_size_axis(title, top)
    known = [(place, gap) for place, gap in enumerate(gaps) if gap]
    marks: list[Mark] = [
        Line([(x.low, tolerance), (x.high, tolerance)], MUTED, 0.8, (3, 3)),
        Line([(place, gap.value) for place, gap in known], RULE, 1),
    ]
    for place, gap in known:
        colour = ACCENT if place == len(gaps) - 1 else INK
        marks.append(Line([(place, max(0, gap.ci_low)), (place, gap.ci_high)], colour, 1))
        marks.append(Dot((place, gap.value), colour))
    return Chart(f"{title} in each audit, with intervals", x, y, marks)


def tradeoff_chart(points: Sequence[CandidatePoint], title: str) -> Chart:
    gaps = [gap for _, gap, _, _ in points]
    accuracies = [accuracy for _, _, accuracy, _ in points]
    x = Axis(0, ceil(max(gap.ci_high for gap in gaps) * 20) / 20, f"{title}, points", 100)
    lowest = floor(min(accuracy.ci_low for accuracy in accuracies) * 100) / 100
    highest = ceil(max(accuracy.ci_high for accuracy in accuracies) * 100) / 100
    y = Axis(lowest, highest, "Accuracy, %", 100)

    label_size = (x.high / 50, (y.high - y.low) / 20)
    taken = [(gap.value, accuracy.value) for _, gap, accuracy, _ in points]
    intervals: list[Mark] = []
    on_top: list[Mark] = []
    for number, gap, accuracy, is_chosen in points:
        across, up = gap.value, accuracy.value
        intervals.append(Line([(max(0, gap.ci_low), up), (gap.ci_high, up)], RULE, 0.8))
        intervals.append(Line([(across, accuracy.ci_low), (across, accuracy.ci_high)], RULE, 0.8))
        label = _free_spot((across, up), label_size, taken)
        taken.append(label)
        near_label = ((across + label[0] * 2) / 3, (up + label[1] * 2) / 3)
        colour = ACCENT if is_chosen else INK
        on_top.append(Line([(across, up), near_label], MUTED, 0.5))
        on_top.append(Dot((across, up), colour, "diamond" if is_chosen else "ring"))
        on_top.append(Note(label, str(number), colour))
    description = "Accuracy against the worst gap for each numbered candidate"
    return Chart(description, x, y, intervals + on_top)


def _free_spot(near: Point, size: Point, taken: Sequence[Point]) -> Point:
    """The nearest place where a label of this size covers nothing."""
    width, height = size
    for distance in count(1):
        for right, above in _AROUND:
            across = near[0] + right * width * distance
            up = near[1] + above * height * distance
            if all(abs(across - x) > 0.9 * width or abs(up - y) > 0.8 * height for x, y in taken):
                return across, up
    raise AssertionError("some place is always free")
