"""Everything that the monitoring report shows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from faircode.measures.metrics import METRICS, PRIMARY
from faircode.monitoring.alarms import Status
from faircode.present.sentences import paragraphs
from faircode.present.trend_charts import label_chart, share_chart, trend_chart, volume_chart
from faircode.present.wording import shortened
from pipeline.record.schema import Monitoring
from pipeline.report.drawing import Image, draw
from pipeline.report.room import Room

_CHART = (212, 128)
_ACROSS = 3
Group = tuple[str, str]


def monitoring_context(record: Monitoring, room: Room) -> dict[str, Any]:
    course = record.result.course
    states: dict[Group, dict[str, Status]] = defaultdict(dict)
    for status in record.statuses:
        states[status.attribute, status.group][status.metric] = status
    alarmed = dict.fromkeys((alarm.attribute, alarm.group) for alarm in record.alarms)
    by_size = sorted(states, key=lambda group: record.periods.groups[group[0]].index(group[1]))
    urgent = list(alarmed | dict.fromkeys(by_size))
    drawn = [group for group in urgent if any(status.as_of for status in states[group].values())]
    overall = [volume_chart(course), *[label_chart(course)] * record.periods.has_labels]
    overall += [share_chart(course, trends) for trends in course.trends.values()]
    return {
        "states": {group: own for group, own in states.items() if group in urgent[: room.groups]},
        "groups": len(states),
        "watched": list(dict.fromkeys(status.metric for status in record.statuses)),
        "uncleared": record.uncleared,
        "trends": {group: list(_charts(record, *group)) for group in drawn[: room.trends]},
        "overall": [
            draw(chart, *_CHART) for chart in overall[: max(_ACROSS, room.score_views - 1)]
        ],
        "finding_text": lambda finding: " ".join(paragraphs(finding, record.spec, shortened)),
    }


def _charts(record: Monitoring, attribute: str, group: str) -> Iterator[Image]:
    """The usual three, unless an alarm on another metric would then go undrawn."""
    course = record.result.course
    own = [METRICS[a.metric] for a in record.alarms if (a.attribute, a.group) == (attribute, group)]
    usual = [metric for metric in course.metrics if metric in PRIMARY]
    spare = [metric for metric in course.metrics if not (metric in usual or metric.rates[1:])]
    lines = {(g.attribute, g.group, g.metric): g.value for g in record.release_gaps}
    for metric in list(dict.fromkeys([*own[: not {*own} & {*usual}], *usual, *spare]))[:_ACROSS]:
        line = lines.get((attribute, group, metric.name))
        yield draw(trend_chart(course, course.trends[attribute], metric, group, line), *_CHART)
