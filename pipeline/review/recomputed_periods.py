"""Check a monitoring record against the counts of its periods."""

from collections.abc import Iterator

from faircode.comparing.results import METHOD
from faircode.monitor_result import MonitorResult
from faircode.monitoring.judgement import OBSTACLES
from pipeline.record.monitoring import Monitoring
from pipeline.review.differences import differences


def periods_scope(record: Monitoring) -> Iterator[str]:
    """What `verify` recomputes, and what it has to take as stored."""
    if record.method == METHOD:
        yield "Recomputed from each period's counts: rates and gaps; alarms; findings."
    else:
        yield "Recomputed from each period's counts: rates and gaps."
        yield (
            f"Taken as stored (it was made by method {record.method}): alarms, statuses and "
            "findings. They were checked to agree with each other."
        )
    if any(finding.code in OBSTACLES for finding in record.findings):
        yield "Taken as stored: findings about the loaded model, or about rows without a date."
    if record.release:
        yield "Taken as stored: the release audit's gaps."


def recomputed_periods(record: Monitoring) -> Iterator[str]:
    """Each way in which the stored conclusions differ from those that the counts give."""
    if record.method != METHOD:
        yield from _disagreements(record)
        return
    obstacles = [finding for finding in record.findings if finding.code in OBSTACLES]
    result = MonitorResult(record.periods, record.spec, record.settings.gate.policy(), obstacles)
    yield from differences("alarms", record.alarms, result.judgement.alarms, set())
    yield from differences("statuses", record.statuses, result.judgement.statuses, set())
    yield from differences("findings", record.findings, result.findings, {"message"})


def _disagreements(record: Monitoring) -> Iterator[str]:
    """Among the conclusions of an earlier method, which set each group against the reference."""
    standing = {(a.attribute, a.group, a.metric) for a in record.alarms if a.ended is None}
    shown = {(s.attribute, s.group, s.metric) for s in record.statuses if s.state == "alarm"}
    if standing != shown:
        yield "The statuses do not follow from the alarms."
    told = {(f.attribute, f.group) for f in record.findings if f.confirmed}
    if told != {(attribute, group) for attribute, group, _ in standing}:
        yield "The findings do not follow from the alarms."
