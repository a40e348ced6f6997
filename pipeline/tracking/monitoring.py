"""Log the results of monitoring to an MLflow run.

Each figure becomes a series of points, whose steps are the periods.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from mlflow.entities import Metric, RunTag
from numpy.typing import NDArray

from faircode.toolkit.basics import value_key
from faircode.toolkit.results import widest_by_period
from pipeline.record.approval import hash_of_names
from pipeline.record.monitoring import Monitoring
from pipeline.record.standing import Watched
from pipeline.tracking.approvals import mark_watched
from pipeline.tracking.entries import ALARM_TAG
from pipeline.tracking.keys import headline_key, headline_metrics, slug, worst_key
from pipeline.tracking.run_names import record_name
from pipeline.tracking.run_page import monitoring_description
from pipeline.tracking.session import Run

_MOST_POINTS = 50_000  # beyond these, only the latest periods are logged
_MOST_ALARM_CHARTS = 12
_LONGEST_KEY = 250
_MOST_DAYS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}
# These rates would mostly repeat others, and use up the points.
_NOT_LOGGED = ("false_negative_rate", "true_negative_rate", "negative_predictive_value")
_SUBJECTS = ["attribute", "group", "reference", "metric"]
_VALUES = ("value", "labelled_value")
_BESIDE_VALUE = ["ci_low", "ci_high", "n_group", "n_reference"]


def log_monitoring(run: Run, record: Monitoring) -> None:
    run.rename(record_name(record))
    tags = [
        RunTag(ALARM_TAG, "standing" if record.in_alarm else "none"),
        RunTag("faircode.name", record.settings.name),
    ]
    run.client.log_batch(run.id, list(_points(record)), tags=tags, synchronous=True)
    run.describe(monitoring_description(record, run.report_link))


def link_from(
    run: Run, version: tuple[str, str], record: Monitoring, *, other_policy: bool
) -> None:
    """Show this run and its alarm on the version. No verdict changes."""
    last = record.periods.periods[record.periods.latest]
    start = pd.Timestamp(last.start).date()
    attributes = record.settings.gate.attributes or record.settings.groups
    watched = Watched(
        run_id=run.id,
        at=datetime.fromisoformat(record.provenance.created),
        alarm=record.in_alarm,
        attributes=hash_of_names(value_key(name) for name in attributes),
        other_policy=other_policy,
        period=last.name,
        start=start,
        end=start + timedelta(days=_MOST_DAYS[record.periods.by] - 1),
    )
    mark_watched(run, version, watched)


def _in_alarm(record: Monitoring) -> NDArray[np.bool_]:
    """Whether an alarm stands in each period. The last agrees with the tag and the exit code."""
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
    periods = record.periods.periods
    steps = {period.name: step for step, period in enumerate(periods)}
    times = [max(0, int(pd.Timestamp(period.start).timestamp() * 1000)) for period in periods]
    for step, figures in enumerate(_overall_figures(record)):
        for key, figure in figures.items():
            yield Metric(key, float(figure), times[step], step)
    for key, points in _series(record):
        for period_name, figure in zip(points["period"], points["figure"], strict=True):
            step = steps[period_name]
            yield Metric(key, float(figure), times[step], step)


def _overall_figures(record: Monitoring) -> Iterator[dict[str, float]]:
    """For each period, the figures that are about no one group."""
    in_alarm = _in_alarm(record)
    widest = widest_by_period(record.timeline)
    for step, period in enumerate(record.periods.periods):
        gaps = {
            worst_key(name): own[step] for name, own in widest.items() if not np.isnan(own[step])
        }
        yield {
            headline_key("alarm"): in_alarm[step],
            **headline_metrics(gaps),
            "_headline/alarm": in_alarm[step],  # the key that users' alerts read
            "rows": period.counts.overall.rows,
        }


def _series(record: Monitoring) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each key of a group, with its points. A gap in alarm comes again among the first charts."""
    alarming = _alarming(record)
    for subject, points in _latest(_figures(record.period_table)).groupby([*_SUBJECTS, "part"]):
        *gap, part = map(str, subject)
        key = _key(record, *map(str, subject))
        yield key, points
        copy = headline_key(f"in alarm/{key}")
        if tuple(gap) in alarming and part in _VALUES and len(copy) <= _LONGEST_KEY:
            yield copy, points


def _alarming(record: Monitoring) -> set[tuple[str, ...]]:
    """The subjects of the widest gaps whose alarms stand."""
    standing = [alarm for alarm in record.alarms if not alarm.ended]
    standing.sort(key=lambda alarm: -abs(alarm.value or 0))
    return {
        (alarm.attribute, alarm.group, alarm.reference, alarm.metric)
        for alarm in standing[:_MOST_ALARM_CHARTS]
    }


def _key(
    record: Monitoring, attribute: str, group: str, reference: str, metric: str, part: str
) -> str:
    """`part` is a column of periods.csv. A rate's `reference` is empty."""
    path = [slug(attribute), slug(group)]
    usual_reference = record.periods.groups[attribute][0]
    if reference and reference != usual_reference:
        path += ["against", slug(reference)]
    key = "/".join([*path, metric])
    if part == "value":
        return key
    if part == "labelled_value":
        return f"{key}.labelled"
    if part == "n_group" and not reference:
        return f"{key}.denominator"
    return f"{key}.{part}"


def _figures(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each number to log, with its period, its subjects and the `part` that it is."""
    table = table[~table["metric"].isin(_NOT_LOGGED)].fillna({"reference": ""})
    # A run's page shows each key's last point, so an interval is logged only beside its value.
    values = _melted(table.dropna(subset="value"), ["value", *_BESIDE_VALUE])
    labelled = _melted(table, ["labelled_value"])
    return pd.concat([values, labelled]).dropna(subset="figure")


def _melted(table: pd.DataFrame, parts: list[str]) -> pd.DataFrame:
    return table.melt(["period", *_SUBJECTS], parts, var_name="part", value_name="figure")


def _latest(figures: pd.DataFrame) -> pd.DataFrame:
    """As many of the latest periods as fit within the limit of points, and at least one."""
    if figures.empty:
        return figures
    from_the_latest = figures["period"].value_counts().sort_index(ascending=False).cumsum()
    kept = max(1, (from_the_latest <= _MOST_POINTS).sum())
    return figures[figures["period"].isin(from_the_latest.index[:kept])]
