"""Write a monitoring run: each period is a step. It touches no registered version."""

from collections.abc import Iterator, Mapping

import pandas as pd
from mlflow.entities import Metric, RunTag

from pipeline.record.schema import Monitoring
from pipeline.tracking.audits import log_files, log_settings
from pipeline.tracking.entries import ALARM_TAG
from pipeline.tracking.keys import slug
from pipeline.tracking.run_page import monitoring_description
from pipeline.tracking.session import NOTE_TAG, Run

_MOST_POINTS = 50_000  # beyond these, only the latest periods are logged
_REPEATED = ("false_negative_rate", "true_negative_rate", "negative_predictive_value")
_PARTS = {
    "value": "",
    **{part: f".{part}" for part in ("ci_low", "ci_high", "n_group", "n_reference")},
}


def log_monitoring(run: Run, record: Monitoring, files: Mapping[str, bytes]) -> None:
    log_settings(run, record.settings)
    log_files(run, files)
    tags = {
        ALARM_TAG: "standing" if record.in_alarm else "none",
        "faircode.name": record.settings.name,
        NOTE_TAG: run.note() or monitoring_description(record, run.report_link),
    }
    if run.unnamed:
        tags["mlflow.runName"] = f"{record.settings.name}, monitored to {record.periods.names[-1]}"
    run.client.log_batch(
        run.id, list(_points(record)), tags=[RunTag(*tag) for tag in tags.items()], synchronous=True
    )


def _points(record: Monitoring) -> Iterator[Metric]:
    """A point's time is its period's start, so that a chart can show dates."""
    periods, table = record.periods.periods, record.result.periods
    steps = {period.name: step for step, period in enumerate(periods)}
    times = [max(0, int(pd.Timestamp(period.start).timestamp() * 1000)) for period in periods]
    alarms = table.groupby("period")["alarm"].any()
    for step, period in enumerate(periods):
        yield Metric("_headline/alarm", float(alarms.get(period.name, 0)), times[step], step)
        yield Metric("rows", period.counts.overall.rows, times[step], step)
    # A run's page shows each key's last point, so an interval is logged only beside its value.
    table = table[~table["metric"].isin(_REPEATED)].dropna(subset="value")
    points = table.melt(
        ["period", "attribute", "group", "reference", "metric"], list(_PARTS), "part", "figure"
    )
    points = points.dropna(subset="figure")
    later = points["period"].value_counts().sort_index(ascending=False).cumsum()
    points = (
        points[points["period"] >= later.index[max(0, (later <= _MOST_POINTS).sum() - 1)]]
        if len(points)
        else points
    )
    for (attribute, group, metric, part), own in points.groupby(
        ["attribute", "group", "metric", "part"]
    ):
        suffix = (
            ".denominator" if part == "n_group" and own["reference"].hasnans else _PARTS[str(part)]
        )
        key = f"{slug(str(attribute))}/{slug(str(group))}/{metric}{suffix}"
        for name, figure in zip(own["period"], own["figure"], strict=True):
            yield Metric(key, float(figure), times[steps[name]], steps[name])
