"""Check a monitoring record against the counts of its periods."""

from collections.abc import Iterator

from faircode.analysis.findings import MODEL_FINDINGS
from pipeline.record.schema import Monitoring
from pipeline.review.differences import differences


def periods_scope(record: Monitoring) -> Iterator[str]:
    yield "Recomputed from each period's counts: rates and gaps; alarms; findings."
    if record.release:
        yield "Taken as stored: the release audit's gaps."


def recomputed_periods(record: Monitoring) -> Iterator[str]:
    result, own = record.result, [f for f in record.findings if f.code not in MODEL_FINDINGS]
    yield from differences("alarms", record.alarms, result.course.alarms, set())
    yield from differences("statuses", record.statuses, result.course.statuses, set())
    yield from differences("findings", own, result.findings, {"message"})
