"""The chart of several audits, which only a report has."""

from collections.abc import Sequence

from faircode.analyses.stored import Measured
from faircode.measures.axis import Axis
from faircode.measures.metrics import Metric
from faircode.present.charts import ACCENT, INK, MUTED, RULE, Chart, Dot, Line, Mark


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
