"""Write a monitoring run: each period is a step. It touches no registered version."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from mlflow.entities import Metric, RunTag

from faircode.comparing.group_pairs import Mask
from pipeline.record.monitoring import Monitoring
from pipeline.tracking.entries import ALARM_TAG
from pipeline.tracking.keys import slug
from pipeline.tracking.run_page import monitoring_description
from pipeline.tracking.session import NOTE_TAG, Run

_MOST_POINTS = 50_000  # beyond these, only the latest periods are logged
_REPEATED = ("false_negative_rate", "true_negative_rate", "negative_predictive_value")
_SUBJECTS = ["attribute", "group", "reference", "metric"]
_PARTS = {
    "value": "",
    "labelled_value": ".labelled",
    **{part: f".{part}" for part in ("ci_low", "ci_high", "n_group", "n_reference")},
}


def log_monitoring(run: Run, record: Monitoring) -> None:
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


def _in_alarm(record: Monitoring) -> Mask:
    """By period. The last one says what the tag and the exit code say."""
    names = record.periods.names
    found = np.zeros(len(names), dtype=bool)
    for alarm in record.alarms:
        found[record.timeline.standing(alarm)] = True
    for finding in record.findings:
        if finding.confirmed and finding.code != "alarm":
            evidence = finding.evidence or {}
            start = evidence.get("judged_from") or evidence.get("since") or names[-1]
            found[names.index(start) :] = True
    return found


def _points(record: Monitoring) -> Iterator[Metric]:
    """A point's time is its period's start, so that a chart can show dates."""
    periods, in_alarm = record.periods.periods, _in_alarm(record)
    steps = {period.name: step for step, period in enumerate(periods)}
    times = [max(0, int(pd.Timestamp(period.start).timestamp() * 1000)) for period in periods]
    for step, period in enumerate(periods):
        yield Metric("_headline/alarm", float(in_alarm[step]), times[step], step)
        yield Metric("rows", period.counts.overall.rows, times[step], step)
    series = _figures(record.period_table).groupby([*_SUBJECTS, "part"])
    for (attribute, group, reference, metric, part), own in series:
        path = [slug(str(attribute)), slug(str(group))]
        if reference and reference != record.periods.groups[str(attribute)][0]:
            path += ["against", slug(str(reference))]
        suffix = ".denominator" if part == "n_group" and not reference else _PARTS[str(part)]
        key = f"{'/'.join(path)}/{metric}{suffix}"
        for name, figure in zip(own["period"], own["figure"], strict=True):
            yield Metric(key, float(figure), times[steps[name]], steps[name])


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each figure to log. A rate's reference is empty."""
    table = table[~table["metric"].isin(_REPEATED)].fillna({"reference": ""})
    # A run's page shows each key's last point, so an interval is logged only beside its value.
    parts = {"value": [part for part in _PARTS if part != "labelled_value"]}
    parts["labelled_value"] = ["labelled_value"]
    figures: pd.DataFrame = pd.concat(
        table.dropna(subset=value).melt(["period", *_SUBJECTS], own, "part", "figure")
        for value, own in parts.items()
    ).dropna(subset="figure")
    if figures.empty:
        return figures
    from_the_latest = figures["period"].value_counts().sort_index(ascending=False).cumsum()
    kept = max(1, (from_the_latest <= _MOST_POINTS).sum())
    return figures[figures["period"].isin(from_the_latest.index[:kept])]
