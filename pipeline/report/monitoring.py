"""Everything that the monitoring report shows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from faircode.findings import Finding
from faircode.monitoring.status import Status
from faircode.present.svg import Image, draw
from faircode.present.trend_charts import overall_chart, share_chart, trend_chart, volume_chart
from faircode.present.trend_sentences import finding_text
from faircode.present.wording import shortened
from faircode.tasks import metric_named
from pipeline.record.monitoring import Monitoring
from pipeline.record.watch_policy import applied_waivers
from pipeline.report.capacity import DetailCapacity

_CHART = (212, 128)
_ACROSS = 3
Group = tuple[str, str]  # an attribute, and one of its groups
GroupPair = tuple[str, str, str]  # the same, and the group that it is set against


def monitoring_context(record: Monitoring, most: DetailCapacity) -> dict[str, Any]:
    timeline = record.timeline
    states: dict[Group, dict[str, Status]] = defaultdict(dict)
    for status in record.statuses:
        states[status.attribute, status.group][status.metric] = status
    pairs = _by_urgency(record, states)
    groups = [(attribute, name) for attribute, *names in pairs for name in names]
    shown = [group for group in dict.fromkeys(groups) if group in states][: most.groups]
    drawn = [pair for pair in pairs if any(own.as_of for own in states[pair[:2]].values())]
    overall = [volume_chart(timeline), overall_chart(timeline)]
    overall += [share_chart(timeline, trends) for trends in timeline.trends.values()]

    def text(finding: Finding) -> str:
        if record.earlier_watch:
            return finding.message
        return finding_text(finding, record.spec, shortened)

    return {
        "states": {group: own for group, own in states.items() if group in shown},
        "groups": len(states),
        "watched": list(dict.fromkeys(status.metric for status in record.statuses)),
        "uncleared": record.uncleared,
        "trends": {pair: list(_charts(record, *pair)) for pair in drawn[: most.trends]},
        "overall": [
            draw(chart, *_CHART) for chart in overall[: max(_ACROSS, most.score_views - 1)]
        ],
        "waivers": applied_waivers(record.settings, record.periods),
        "finding_text": text,
    }


def _by_urgency(record: Monitoring, groups: Iterable[Group]) -> list[GroupPair]:
    """The pairs that have had an alarm, then each group against its reference, largest first."""
    trends = record.timeline.trends
    pairs = [
        (str(finding.attribute), str(finding.group), str(finding.reference))
        for finding in record.findings
        if finding.code in ("alarm", "alarm_ended")
    ]
    for attribute, group in sorted(groups, key=lambda own: trends[own[0]].places[own[1]]):
        pairs.append((attribute, group, trends[attribute].names[0]))
    return list(dict.fromkeys(pairs))


def _charts(record: Monitoring, attribute: str, group: str, against: str) -> Iterator[Image]:
    """The usual three, unless the most urgent alarm would then go undrawn."""
    timeline, trends = record.timeline, record.timeline.trends[attribute]
    alarming = [
        metric_named(alarm.metric)
        for alarm in record.alarms
        if (alarm.attribute, alarm.group, alarm.reference) == (attribute, group, against)
    ]
    single = [metric for metric in timeline.metrics if len(metric.measures) == 1]
    metrics = sorted(single, key=lambda metric: not metric.is_primary)
    if alarming and not alarming[0].is_primary:
        metrics = list(dict.fromkeys([alarming[0], *metrics]))
    # The release audit's gaps are against the reference.
    released = record.release_gaps if against == trends.names[0] else []
    lines = {(gap.attribute, gap.group, gap.metric): gap.value for gap in released}
    for metric in metrics[:_ACROSS]:
        line = lines.get((attribute, group, metric.name))
        yield draw(trend_chart(timeline, trends, metric, group, against, line), *_CHART)
