"""Charts with a period at each step of their x axis."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

import numpy as np

from faircode.comparing.group_pairs import Mask
from faircode.measures.metrics import Metric
from faircode.measures.rates import BASE_RATE, LABELLED, SELECTION_RATE
from faircode.monitoring.timeline import Timeline
from faircode.monitoring.trends import Trend, Trends
from faircode.present.charts import (
    ACCENT,
    BAND,
    INK,
    MUTED,
    RULE,
    SERIES,
    Area,
    Axis,
    Box,
    Chart,
    Line,
    Mark,
)
from faircode.values import Floats

_ALARM, _BASELINE = "#f6d5d1", "#0072b2"


def _axis(timeline: Timeline) -> Axis:
    names = timeline.history.names
    return Axis(-0.5, len(names) - 0.5, names=names, ends_only=True)


def _runs(holds: Sequence[bool] | Mask) -> Iterator[list[int]]:
    return (
        list(run) for is_so, run in groupby(range(len(holds)), lambda n: bool(holds[n])) if is_so
    )


def _line(
    values: Floats, colour: str = INK, dash: Sequence[float] = (), label: str = ""
) -> Iterator[Mark]:
    """It breaks where a period has no value."""
    yield Line([], colour, 1.1, dash, label)
    for run in _runs(np.isfinite(values)):
        points = [(now, float(values[now])) for now in run]
        yield Line(
            points if run[1:] else [(run[0] + d, points[0][1]) for d in (-0.4, 0.4)],
            colour,
            1.1,
            dash,
        )


def trend_chart(
    timeline: Timeline,
    trends: Trends,
    metric: Metric,
    group: str,
    against: str,
    baseline: float | None = None,
) -> Chart:
    """A grey band is the interval, a thin bar bounds from missing labels, and red an alarm."""
    pair = [(trends.places[group], trends.places[against])]
    x, band = _axis(timeline), timeline.policy.band(metric, timeline.rules)
    trend = Trend(*(figures[:, 0] for figures in trends.gap(metric, pair)))
    bounds = trends.gap(metric, pair, bounded=True)
    seen = np.append(trend.value[np.isfinite(trend.value)], [] if baseline is None else baseline)
    if metric.is_ratio:
        reach = max(band[1], *seen.clip(0.05, 20), *1 / seen.clip(0.05, 20), 1) * 1.3
        times = next((n for n in (2, 4, 10) if n > reach), 40)
        y = Axis(1 / times, times, metric.title, is_log=True, ends_only=True)
    else:
        reach = min(1, ceil(max(2 * band[1], np.abs(seen).max(initial=0) + 0.03) * 10) / 10)
        y = Axis(-reach, reach, f"{metric.title} gap, points", 100)
    value, low, high = (
        np.clip(v, y.low, y.high) for v in (trend.value, trend.ci_low, trend.ci_high)
    )
    alarms = timeline.alarming(trends, metric, pair)[:, 0]
    marks: list[Mark] = [
        Box((r[0] - 0.5, y.low), (r[-1] + 0.5, y.high), _ALARM) for r in _runs(alarms)
    ]
    for run in _runs(np.isfinite(value)):
        steps = [(now + side, now) for now in run for side in ((0,) if run[1:] else (-0.4, 0.4))]
        outline = [(at, high[now]) for at, now in steps] + [
            (at, low[now]) for at, now in steps[::-1]
        ]
        marks.append(Area(outline, RULE))
    for now in np.flatnonzero(bounds.low < bounds.high).tolist():
        if now not in timeline.doubts:
            ends = np.clip([bounds.low[now, 0], bounds.high[now, 0]], y.low, y.high)
            marks.append(Line([(now, end) for end in ends], MUTED, 0.7))
    marks += (
        Line([(x.low, end), (x.high, end)], ACCENT, 0.7, (3, 2))
        for end in band
        if y.low < end < y.high
    )
    if baseline is not None:
        level = min(max(baseline, y.low), y.high)
        marks.append(Line([(x.low, level), (x.high, level)], _BASELINE, 1.1))
    return Chart(f"{y.title} in each period, against the tolerance", x, y, [*marks, *_line(value)])


def overall_chart(timeline: Timeline) -> Chart:
    overall = [period.counts.overall for period in timeline.history.periods]
    marks: list[Mark] = []
    lines = {SELECTION_RATE: "Selection rate"}
    if timeline.history.has_labels:
        lines |= {BASE_RATE: "Base rate", LABELLED: "Has a label"}
    for (rate, title), (colour, dash) in zip(lines.items(), SERIES, strict=False):
        values = np.array(
            [p.value if (p := rate.estimate(counts)) else np.nan for counts in overall]
        )
        marks += _line(values, colour, dash, title)
    doubted = _runs([now in timeline.doubts for now in range(len(overall))])
    shaded = [Box((run[0] - 0.5, 0), (run[-1] + 0.5, 1), BAND) for run in doubted]
    return Chart(
        f"Of all rows in each period: {', '.join(lines.values()).lower()}",
        _axis(timeline),
        Axis(0, 1, "All rows, %", 100),
        [*shaded, *marks],
    )


def volume_chart(timeline: Timeline) -> Chart:
    rows = np.array([period.counts.overall.rows for period in timeline.history.periods], float)
    y = Axis(0, max(1, rows.max()) * 1.05, "Rows")
    return Chart("The rows in each period", _axis(timeline), y, list(_line(rows)))


def share_chart(timeline: Timeline, trends: Trends) -> Chart:
    rows, marks = trends.estimates(LABELLED).cases, list[Mark]()
    everyone = np.nansum(rows, axis=1)
    shares = rows / np.where(everyone > 0, everyone, np.nan)[:, None]
    for name, own, (colour, dash) in zip(trends.names, shares.T, SERIES, strict=False):
        marks += _line(own, colour, dash, name)
    return Chart(
        "Each group's share of the rows",
        _axis(timeline),
        Axis(0, 1, "Share of rows, %", 100),
        marks,
    )
