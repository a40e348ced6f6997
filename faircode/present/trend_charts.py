"""Monitoring's charts, which have a period at each step of their x axis."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.measures.axis import Axis
from faircode.measures.metrics import Metric
from faircode.measures.rates import BASE_RATE, LABELLED, SELECTION_RATE
from faircode.monitoring.timeline import Timeline
from faircode.monitoring.trends import Trend, Trends
from faircode.monitoring.watched import accepted_ends, watched_end
from faircode.present.charts import (
    ACCENT,
    BAND,
    INK,
    MUTED,
    RULE,
    SERIES,
    Area,
    Box,
    Chart,
    Line,
    Mark,
)
from faircode.values import Floats

_ALARM = "#f6d5d1"
_BASELINE = "#0072b2"
_LONE_HALF_WIDTH = 0.4  # periods


def _axis(timeline: Timeline) -> Axis:
    names = timeline.history.names
    return Axis(-0.5, len(names) - 0.5, names=names, ends_only=True)


def _runs(holds: Sequence[bool] | Mask) -> list[list[int]]:
    """Each stretch of consecutive periods in which it holds, as their places."""
    stretches = groupby(range(len(holds)), key=lambda now: bool(holds[now]))
    return [list(run) for is_so, run in stretches if is_so]


def _steps(run: Sequence[int]) -> list[tuple[float, int]]:
    """Where on the x axis each period is drawn. A lone one gets some width, or would not show."""
    if len(run) > 1:
        return [(now, now) for now in run]
    [now] = run
    return [(now - _LONE_HALF_WIDTH, now), (now + _LONE_HALF_WIDTH, now)]


def _line(
    values: Floats, colour: str = INK, dash: Sequence[float] = (), label: str = ""
) -> Iterator[Mark]:
    """It breaks where a period has no value. Its first mark has no points, and is for the key."""
    yield Line([], colour, 1.1, dash, label)
    for run in _runs(np.isfinite(values)):
        yield Line([(at, float(values[now])) for at, now in _steps(run)], colour, 1.1, dash)


def _shading(holds: Sequence[bool] | Mask, y: Axis, colour: str) -> list[Mark]:
    return [Box((run[0] - 0.5, y.low), (run[-1] + 0.5, y.high), colour) for run in _runs(holds)]


def trend_chart(
    timeline: Timeline,
    trends: Trends,
    metric: Metric,
    group: str,
    against: str,
    baseline: float | None = None,
) -> Chart:
    """One gap in every period, with its tolerance and the `baseline` of a release audit.

    A grey band is the interval, a thin bar the bounds from missing labels, and red an alarm.
    """
    pair = [(trends.places[group], trends.places[against])]
    trend = _of_only_pair(trends.gap(metric, pair))
    bounds = _of_only_pair(trends.gap(metric, pair, bounded=True))
    band = timeline.policy.band(metric, timeline.rules)
    seen = trend.value[np.isfinite(trend.value)]
    if baseline is not None:
        seen = np.append(seen, baseline)
    accepted = accepted_ends(timeline.policy, metric, trends.attribute, group, against)
    seen = np.append(seen, [end for end in accepted if end])
    x = _axis(timeline)
    y = _ratio_axis(metric, seen, band[1]) if metric.is_ratio else _gap_axis(metric, seen, band[1])

    marks = _shading(timeline.alarming(trends, metric, pair)[:, 0], y, _ALARM)
    marks += _interval_band(trend, y)
    for now in np.flatnonzero(bounds.low < bounds.high).tolist():
        if now not in timeline.doubts:
            ends = np.clip([bounds.low[now], bounds.high[now]], y.low, y.high)
            marks.append(Line([(now, end) for end in ends], MUTED, 0.7))
    watched = watched_end(timeline.policy, metric, timeline.rules)
    for side, tolerated, ceiling in zip(("lower", "higher"), band, accepted, strict=True):
        limit = ceiling or tolerated
        if watched in (None, side) and y.low < limit < y.high:
            marks.append(Line([(x.low, limit), (x.high, limit)], ACCENT, 0.7, (3, 2)))
    if baseline is not None:
        level = min(max(baseline, y.low), y.high)
        marks.append(Line([(x.low, level), (x.high, level)], _BASELINE, 1.1))
    marks += _line(np.clip(trend.value, y.low, y.high))
    return Chart(f"{y.title} in each period, against the tolerance", x, y, marks)


def _of_only_pair(trend: Trend) -> Trend:
    return Trend(*(figures[:, 0] for figures in trend))


def _ratio_axis(metric: Metric, seen: Floats, limit: float) -> Axis:
    """A round number of times either way from 1, with room for the values and the limit."""
    ratios = seen.clip(0.05, 20)
    reach = 1.3 * max(limit, np.maximum(ratios, 1 / ratios).max(initial=1))
    times = next((round_number for round_number in (2, 4, 10) if round_number > reach), 40)
    return Axis(1 / times, times, metric.title, is_log=True, ends_only=True)


def _gap_axis(metric: Metric, seen: Floats, limit: float) -> Axis:
    """Whole tens of points either way from 0, with room for the values and twice the limit."""
    needed = max(2 * limit, np.abs(seen).max(initial=0) + 0.03)
    reach = min(1, ceil(needed * 10) / 10)
    return Axis(-reach, reach, f"{metric.title} gap, points", 100)


def _interval_band(trend: Trend, y: Axis) -> Iterator[Mark]:
    low = np.clip(trend.ci_low, y.low, y.high)
    high = np.clip(trend.ci_high, y.low, y.high)
    for run in _runs(np.isfinite(trend.value)):
        top = [(at, high[now]) for at, now in _steps(run)]
        bottom = [(at, low[now]) for at, now in _steps(run)]
        yield Area([*top, *reversed(bottom)], RULE)


def overall_chart(timeline: Timeline) -> Chart:
    """Everyone's rates. The periods whose labels are not used are shaded."""
    overall = timeline.history.overall
    lines = {SELECTION_RATE: "Selection rate"}
    if timeline.history.has_labels:
        lines |= {BASE_RATE: "Base rate", LABELLED: "Has a label"}
    y = Axis(0, 1, "All rows, %", 100)
    marks = _shading([now in timeline.doubts for now in range(len(overall))], y, BAND)
    for (rate, title), (colour, dash) in zip(lines.items(), SERIES, strict=False):
        estimates = [rate.estimate(counts) for counts in overall]
        values = np.array([estimate.value if estimate else np.nan for estimate in estimates])
        marks += _line(values, colour, dash, title)
    description = f"Of all rows in each period: {', '.join(lines.values()).lower()}"
    return Chart(description, _axis(timeline), y, marks)


def volume_chart(timeline: Timeline) -> Chart:
    rows = np.array([counts.rows for counts in timeline.history.overall], float)
    y = Axis(0, max(1, rows.max()) * 1.05, "Rows")
    return Chart("The rows in each period", _axis(timeline), y, list(_line(rows)))


def share_chart(timeline: Timeline, trends: Trends) -> Chart:
    rows = trends.estimates(LABELLED).cases  # Every row is a case of this rate.
    everyone = np.nansum(rows, axis=1)
    shares = rows / np.where(everyone > 0, everyone, np.nan)[:, None]
    marks: list[Mark] = []
    for name, own, (colour, dash) in zip(trends.names, shares.T, SERIES, strict=False):
        marks += _line(own, colour, dash, name)
    return Chart(
        "Each group's share of the rows",
        _axis(timeline),
        Axis(0, 1, "Share of rows, %", 100),
        marks,
    )
