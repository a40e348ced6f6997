"""Check a monitoring record against the counts of its periods."""

from collections.abc import Iterator

from faircode.toolkit.auditing import OBSTACLES, MonitorResult
from pipeline.record.monitoring import Monitoring
from pipeline.review.differences import differences
from pipeline.review.earlier_releases import is_of_todays_method, monitoring_disagreements


def periods_scope(record: Monitoring) -> Iterator[str]:
    """What `verify` recomputes, and what it has to take as stored."""
    if is_of_todays_method(record):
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
    if record.accepted:
        yield "Taken as stored: the gaps that the version's approval accepts."


def recomputed_periods(record: Monitoring) -> Iterator[str]:
    """Each way in which the stored conclusions differ from those that the counts give."""
    if not is_of_todays_method(record):
        yield from monitoring_disagreements(record)
        return
    obstacles = [finding for finding in record.findings if finding.code in OBSTACLES]
    policy = record.policy
    result = MonitorResult(record.periods, record.spec, policy, obstacles, record.provenance.day)
    yield from differences("alarms", record.alarms, result.judgement.alarms, set())
    yield from differences("statuses", record.statuses, result.judgement.statuses, set())
    yield from differences("findings", record.findings, result.findings, {"message"})
