"""Everything that the monitoring report shows."""

from typing import Any

from faircode.toolkit.wording import PeriodsView, accepted_sentence
from pipeline.record.monitoring import Monitoring
from pipeline.record.summary import summarise_monitoring
from pipeline.record.watch_policy import applied_waivers
from pipeline.report.capacity import DetailCapacity, SummaryCapacity, in_capacity


def monitoring_context(
    record: Monitoring, in_summary: SummaryCapacity, most: DetailCapacity
) -> dict[str, Any]:
    view = PeriodsView(
        record.timeline, record.spec, record.statuses, record.alarms, record.findings
    )
    release = {(gap.attribute, gap.group, gap.metric): gap.value for gap in record.release_gaps}
    return {
        "states": view.statuses(most.groups),
        "groups": view.group_total,
        "watched": list(dict.fromkeys(status.metric for status in record.statuses)),
        "summary": in_capacity(summarise_monitoring(record), in_summary),
        "trends": view.trends(most.trends, release),
        "overall": view.data_charts(most.score_views - 1),
        "waivers": applied_waivers(record.settings, record.periods, record.provenance.day),
        "accepted": [accepted_sentence(gap, record.spec) for gap in record.accepted],
        "only_reported": [] if record.earlier_watch else view.only_reported(),
    }
