"""What the report of a monitoring run shows: where each gap stands, and charts by period."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from faircode.counts import GroupKey
from faircode.findings import Finding
from faircode.measures.metrics import Metric
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.status import Status
from faircode.monitoring.timeline import Timeline
from faircode.monitoring.watched import only_reported
from faircode.present.charts import Chart
from faircode.present.svg import Image, draw
from faircode.present.trend_charts import overall_chart, share_chart, trend_chart, volume_chart
from faircode.spec import Rules
from faircode.tasks import metric_named

_CHART = (212, 128)
_ACROSS = 3  # charts on a page
WatchedPair = tuple[str, str, str]  # an attribute, one of its groups, and the one it is set against
ReleaseGaps = Mapping[tuple[str, str, str], float]  # by attribute, group and metric


class PeriodsView:
    def __init__(
        self,
        timeline: Timeline,
        rules: Rules,
        statuses: Sequence[Status],
        alarms: Sequence[Alarm],
        findings: Sequence[Finding],
    ) -> None:
        self._timeline = timeline
        self._rules = rules
        self._alarms = alarms
        # Each group's statuses, by metric.
        self._statuses: dict[GroupKey, dict[str, Status]] = defaultdict(dict)
        for status in statuses:
            self._statuses[status.attribute, status.group][status.metric] = status
        self.group_total = len(self._statuses)
        self._pairs = self._by_urgency(findings)

    def _by_urgency(self, findings: Sequence[Finding]) -> list[WatchedPair]:
        """The pairs that have had an alarm, then each group and its reference, largest first."""
        trends = self._timeline.trends

        def rank(key: GroupKey) -> int:
            attribute, group = key
            return trends[attribute].places[group]

        pairs = [
            (str(finding.attribute), str(finding.group), str(finding.reference))
            for finding in findings
            if finding.code in ("alarm", "alarm_ended")
        ]
        for attribute, group in sorted(self._statuses, key=rank):
            pairs.append((attribute, group, trends[attribute].names[0]))
        return list(dict.fromkeys(pairs))

    def only_reported(self) -> list[str]:
        """The titles of the metrics that raise no alarm by default."""
        timeline = self._timeline
        metrics = only_reported(timeline.policy, timeline.history, self._rules)
        return [metric.title.lower() for metric in metrics]

    def statuses(self, most: int) -> dict[GroupKey, dict[str, Status]]:
        """Of the most urgent groups, in their own order."""
        ranked = []
        for attribute, group, against in self._pairs:
            ranked += [(attribute, group), (attribute, against)]
        shown = [key for key in dict.fromkeys(ranked) if key in self._statuses][:most]
        return {key: own for key, own in self._statuses.items() if key in shown}

    def trends(self, most: int, release: ReleaseGaps) -> dict[WatchedPair, list[Image]]:
        """The charts of the most urgent pairs that have any data."""
        with_data = [pair for pair in self._pairs if self._has_data(pair)]
        return {pair: self._charts(pair, release) for pair in with_data[:most]}

    def _has_data(self, pair: WatchedPair) -> bool:
        attribute, group, _ = pair
        statuses = self._statuses.get((attribute, group), {})
        return any(status.as_of for status in statuses.values())

    def _charts(self, pair: WatchedPair, release: ReleaseGaps) -> list[Image]:
        attribute, group, against = pair
        trends = self._timeline.trends[attribute]
        # The release audit's gaps are against the reference.
        has_release_gaps = against == trends.names[0]
        images = []
        for metric in self._charted_metrics(pair):
            line = release.get((attribute, group, metric.name)) if has_release_gaps else None
            chart = trend_chart(self._timeline, trends, metric, group, against, line)
            images.append(draw(chart, *_CHART))
        return images

    def _charted_metrics(self, pair: WatchedPair) -> list[Metric]:
        """The primary ones, unless the pair's most urgent alarm would then go undrawn."""
        metrics = [metric for metric in self._timeline.metrics if not metric.is_compound]
        metrics.sort(key=lambda metric: not metric.is_primary)
        alarming = [
            metric_named(alarm.metric)
            for alarm in self._alarms
            if (alarm.attribute, alarm.group, alarm.reference) == pair
        ]
        if alarming and not alarming[0].is_primary:
            metrics = list(dict.fromkeys([alarming[0], *metrics]))
        return metrics[:_ACROSS]

    def data_charts(self, most: int) -> list[tuple[str | None, Image]]:
        """Of the rows, the overall rates and each attribute's groups. A row of them always fits."""
        timeline = self._timeline
        charts: list[tuple[str | None, Chart]] = [
            (None, volume_chart(timeline)),
            (None, overall_chart(timeline)),
            *((name, share_chart(timeline, trends)) for name, trends in timeline.trends.items()),
        ]
        return [(name, draw(chart, *_CHART)) for name, chart in charts[: max(_ACROSS, most)]]
