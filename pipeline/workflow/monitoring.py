"""Monitoring: follow a model that is in use, period by period, and raise alarms."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from faircode.toolkit.auditing import MonitorResult, publishable_history
from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import AuditSpec, Period, task_of
from faircode.toolkit.results import AcceptedGaps
from faircode.toolkit.rows import RowCounter
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import GAPS_FILE, PERIODS_FILE
from pipeline.outputs.stored import Stored, fullest, open_audits
from pipeline.record.monitoring import Monitoring
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.record.watch_policy import unused_settings
from pipeline.workflow.following import following_version
from pipeline.workflow.inputs import Inputs, Origin
from pipeline.workflow.job import Analysed, Job, Purpose
from pipeline.workflow.options import Options
from pipeline.workflow.provenance import provenance_of

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnalysedPeriods(Analysed):
    record: Monitoring

    def log(self, run: "Run", job: Job) -> None:
        from pipeline.tracking.monitoring import link_from, log_monitoring

        log_monitoring(run, self.record)
        followed = job.followed
        if followed.version:
            try:
                link_from(run, followed.version, self.record, other_policy=followed.other_policy)
            except InputError as error:  # whoever may only read the model can still monitor it
                log.warning("Warning: %s", error)


class Monitor(Purpose[AnalysedPeriods]):
    command = "monitor"
    noun = "report"
    tables = (PERIODS_FILE,)
    folder_suffix = "-monitoring"
    gives_verdict = False

    def spec(self, inputs: Inputs, options: Options) -> AuditSpec:
        config = inputs.config
        if not config.data.period:
            raise InputError("monitor needs each decision's date. Set data.period: {column: NAME}.")
        if config.mitigation or config.search or (config.model and config.model.train):
            raise InputError(
                "monitor follows a model that is in use, so it takes no model.train, mitigation "
                "or search. Give the model's uri, or the column of its decisions."
            )
        if options.replace:
            raise InputError("monitor never changes a version's audits. Leave out --replace.")
        period = Period(**config.data.period.model_dump(), setting="data.period.")
        spec = replace(inputs.spec.unexplained(), period=period)
        task_of(spec).check(spec)
        return spec

    def open_baseline(self, reference: str, spec: AuditSpec) -> Stored[Record]:
        """Decisions that have no labels yet can be set against an audit with any label."""
        audits = open_audits(reference)
        if not spec.label:
            spec = replace(spec, label=fullest(audits).record.spec.label)
        return fullest(audits, spec)

    def check_folder(self, folder: Path) -> None:
        if (folder / GAPS_FILE).is_file() and (folder / RECORD_FILE).is_file():
            raise InputError(f"{folder} holds a release audit. Use another --out.")

    def completed(self, job: Job) -> Job:
        return following_version(job)

    def analyse(self, job: Job, decisions: Decisions, origin: Origin) -> AnalysedPeriods:
        config, spec = job.inputs.config, job.spec
        counter, rows = _checked_counter(decisions)
        periods = publishable_history(counter)
        provenance = provenance_of(
            job,
            decisions,
            replace(origin, rows_left_out=origin.rows_left_out + periods.undated),
            rows_decided=rows - periods.undated,
            rows_published=periods.rows,
        )
        followed = job.followed
        settings = followed.applied_to(job.settings)
        policy = replace(settings.gate.policy(), accepted=AcceptedGaps(followed.accepted))
        log.debug("Judging the periods")
        result = MonitorResult(periods, spec, policy, decisions.findings, provenance.day)
        unused = unused_settings(config, periods, provenance.day)
        release = job.baseline.record if job.baseline else None
        record = Monitoring(
            spec=spec,
            metrics=tuple(metric.name for metric in task_of(spec).metrics),
            settings=settings,
            provenance=provenance,
            findings=result.findings,
            notices=[*result.notices, *followed.notices, *decisions.notices, *unused],
            branding=job.branding,
            periods=periods,
            alarms=result.judgement.alarms,
            statuses=result.judgement.statuses,
            release=release.provenance if release else None,
            release_gaps=result.release_gaps(release.counts) if release else [],
            accepted=followed.accepted,
            approval=followed.approval,
        )
        return AnalysedPeriods(record, sealed_decisions=None, new_model=None)


def _checked_counter(decisions: Decisions) -> tuple[RowCounter, int]:
    """A counter of the rows, once their source has checked them, and the number of all rows."""
    counter = RowCounter(decisions.rows, decisions.spec, task_of(decisions.spec).rows)
    counted = counter.table()
    if decisions.check:
        decisions.check(*counted.margin().values())
    return counter, int(counted.sums["rows"].sum())
