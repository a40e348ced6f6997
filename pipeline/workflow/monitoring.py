"""dated rows -> decisions -> counts by period -> alarms -> record -> report -> MLflow"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from faircode.counting.row_counter import RowCounter
from faircode.errors import InputError
from faircode.group_counts import Confusion
from faircode.monitor_result import MonitorResult
from faircode.monitoring.history import History, history
from faircode.privacy.periods import protect_periods
from faircode.spec import AuditSpec, Period
from faircode.tasks import task_of
from faircode.values import value_key
from pipeline.config.schema import Config
from pipeline.config.spec import audit_spec
from pipeline.decisions.choice import decide
from pipeline.outputs.files import GAPS_FILE, PAGE_FILE, PERIODS_FILE, output_files
from pipeline.outputs.folder import OutputFolder
from pipeline.outputs.stored import Stored, open_fullest
from pipeline.record.branding import read_branding
from pipeline.record.monitoring import Monitoring, ReleaseGap
from pipeline.record.schema import RECORD_FILE, REPORT_FILE, Record
from pipeline.record.watch_policy import unused_settings, watch_policy
from pipeline.sources.source import locate
from pipeline.workflow.recording import Origin, provenance_of, shareable
from pipeline.workflow.request import Request
from pipeline.workflow.steps import (
    Finished,
    configure,
    fingerprinting,
    load_configured,
    reading,
    tracking,
)

log = logging.getLogger(__name__)


def run_monitoring(request: Request) -> Finished:
    with tracking(request.tracked, audit=request) as run, TemporaryDirectory() as temporary:
        scratch, config = Path(temporary), configure(request)
        spec = _spec(config, request)
        branding = read_branding(config.report, request.config.parent)
        release = _release(request.baseline, spec) if request.baseline else None
        source = locate(config.data, request.folder_of("data", "path"), scratch)
        inputs = [request.config, *source.files, *(release.read_from if release else ())]
        output = OutputFolder(request.out, inputs)
        output.check([RECORD_FILE, PERIODS_FILE, PAGE_FILE, REPORT_FILE])
        _refuse_audit_in(request.out)
        model = load_configured(config, request, scratch)
        fingerprint = fingerprinting(source, with_report=True)
        with reading(config, spec, source, model, scratch) as table:
            decisions = decide(table, spec, config, model, fingerprint)
            counted = (
                counter := RowCounter(decisions.rows, decisions.spec, task_of(decisions.spec).rows)
            ).table()
            if decisions.check:
                decisions.check(*counted.margin().values())
            periods = history(counter, protect_periods)
        command = request.command(config, shareable(config), "monitor")
        origin = Origin(
            command,
            run.id if run else None,
            table.name,
            fingerprint(),
            table.rows_left_out + periods.undated,
        )
        decided = int(counted.sums["rows"].sum()) - periods.undated
        result = MonitorResult(periods, spec, watch_policy(config, periods), decisions.findings)
        record = Monitoring(
            spec=spec,
            settings=shareable(config),
            provenance=provenance_of(config, decisions, origin, decided, periods.rows),
            findings=result.findings,
            notices=[*decisions.notices, *unused_settings(config, periods)],
            branding=branding,
            periods=periods,
            alarms=result.judgement.alarms,
            statuses=result.judgement.statuses,
            release=release.record.provenance if release else None,
            release_gaps=list(_release_gaps(release.record, periods, spec)) if release else [],
        )
        log.info("Writing the report")
        files = output_files(Stored(record, record.to_json()))
        file = output.write(files, f"{config.name}-monitoring") / REPORT_FILE
        if run:
            from pipeline.tracking.monitoring import log_monitoring
            from pipeline.tracking.session import logging_failure

            log.info("Wrote %s; logging to MLflow", file)
            with logging_failure(f"The report itself is complete, in {file}"):
                log_monitoring(run, record, files)
        return Finished(record, file, run)


def _spec(config: Config, request: Request) -> AuditSpec:
    if not config.data.period:
        raise InputError("monitor needs each decision's date. Set data.period: {column: NAME}.")
    if config.model.train or config.mitigation:
        raise InputError(
            "monitor follows a model that is in use, so it takes no model.train or mitigation. "
            "Give the model's uri, or the column of its decisions."
        )
    if request.replace:
        raise InputError("monitor never changes a version's audits. Leave out --replace.")
    period = Period(**config.data.period.model_dump(), setting="data.period.")
    spec = replace(audit_spec(config).unexplained(), period=period)
    task_of(spec).check(spec)
    return spec


def _refuse_audit_in(folder: Path | None) -> None:
    """Replacing it would lose a release verdict."""
    if folder and (folder / GAPS_FILE).is_file() and (folder / RECORD_FILE).is_file():
        raise InputError(f"{folder} holds a release audit. Use another --out.")


def _release(reference: str, spec: AuditSpec) -> Stored[Record]:
    """Without labels here, its label is no obstacle."""
    return open_fullest(
        reference,
        spec if spec.label else replace(spec, label=open_fullest(reference).record.spec.label),
    )


def _release_gaps(release: Record, periods: History, spec: AuditSpec) -> Iterator[ReleaseGap]:
    """Against the references used here, whatever its own were."""
    audited = {
        (value_key(a.name), value_key(name)): counts
        for a in release.counts.single
        for name, counts in a.compared.items()
    }
    for attribute, names in periods.groups.items():
        found = {n: audited.get((value_key(attribute), value_key(n)), Confusion()) for n in names}
        for group, metric in product(names[1:], task_of(spec).metrics):
            pairs = metric.estimate({name: found[name] for name in (group, names[0])}, spec)
            if pairs and not pairs[1:]:
                a, b = (side.value for side in pairs[0])
                value = a / b if metric.is_ratio else a - b
                yield ReleaseGap(attribute=attribute, group=group, metric=metric.name, value=value)
