"""Monitoring: follow a model that is in use, period by period, and raise alarms."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from faircode.counting.row_counter import RowCounter
from faircode.errors import InputError
from faircode.group_counts import GroupCounts
from faircode.monitor_result import MonitorResult
from faircode.monitoring.history import History, history
from faircode.privacy.periods import protect_periods
from faircode.spec import AuditSpec, Period
from faircode.tasks import task_of
from faircode.values import value_key
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import GAPS_FILE, PERIODS_FILE
from pipeline.outputs.stored import Stored, fullest, open_audits
from pipeline.record.monitoring import Monitoring, ReleaseGap
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.record.watch_policy import unused_settings, watch_policy
from pipeline.workflow.inputs import Inputs, Origin
from pipeline.workflow.job import Analysed, Job, Purpose
from pipeline.workflow.options import Options
from pipeline.workflow.provenance import provenance_of

if TYPE_CHECKING:
    from pipeline.tracking.session import Run


@dataclass(frozen=True)
class AnalysedPeriods(Analysed):
    record: Monitoring

    def log(self, run: "Run", job: Job) -> None:
        from pipeline.tracking.monitoring import log_monitoring

        log_monitoring(run, self.record)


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
        if config.mitigation or (config.model and config.model.train):
            raise InputError(
                "monitor follows a model that is in use, so it takes no model.train or mitigation. "
                "Give the model's uri, or the column of its decisions."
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

    def analyse(self, job: Job, decisions: Decisions, origin: Origin) -> AnalysedPeriods:
        config, spec = job.inputs.config, job.spec
        periods, rows = _count_periods(decisions)
        result = MonitorResult(periods, spec, watch_policy(config, periods), decisions.findings)
        provenance = provenance_of(
            job,
            decisions,
            replace(origin, rows_left_out=origin.rows_left_out + periods.undated),
            rows_decided=rows - periods.undated,
            rows_published=periods.rows,
        )
        release = job.baseline.record if job.baseline else None
        record = Monitoring(
            spec=spec,
            settings=job.settings,
            provenance=provenance,
            findings=result.findings,
            notices=[*decisions.notices, *unused_settings(config, periods)],
            branding=job.branding,
            periods=periods,
            alarms=result.judgement.alarms,
            statuses=result.judgement.statuses,
            release=release.provenance if release else None,
            release_gaps=_release_gaps(release, periods, spec) if release else [],
        )
        return AnalysedPeriods(record, sealed_decisions=None, new_model=None)


def _count_periods(decisions: Decisions) -> tuple[History, int]:
    """Each period's counts, with small groups protected, and the number of all rows."""
    counter = RowCounter(decisions.rows, decisions.spec, task_of(decisions.spec).rows)
    counted = counter.table()
    if decisions.check:
        decisions.check(*counted.margin().values())
    return history(counter, protect_periods), int(counted.sums["rows"].sum())


def _release_gaps(release: Record, periods: History, spec: AuditSpec) -> list[ReleaseGap]:
    """The release audit's gaps, against the reference groups that are used here."""
    gaps = []
    for attribute, (reference, *others) in periods.groups.items():
        audited = _counts_in(release, attribute)
        for group, metric in product(others, task_of(spec).metrics):
            if value_key(group) not in audited or value_key(reference) not in audited:
                continue
            both = {name: audited[value_key(name)] for name in (group, reference)}
            parts = metric.estimate(both, spec)
            # A metric of several parts, such as equalized odds, has no one line to draw.
            if not parts or len(parts) > 1:
                continue
            own, theirs = (side.value for side in parts[0])
            value = own / theirs if metric.is_ratio else own - theirs
            gaps.append(
                ReleaseGap(attribute=attribute, group=group, metric=metric.name, value=value)
            )
    return gaps


def _counts_in(release: Record, attribute: str) -> dict[str, GroupCounts]:
    """The counts of an attribute's groups, by keys that ignore how the names are spelt."""
    for audited in release.counts.single:
        if value_key(audited.name) == value_key(attribute):
            return {value_key(group): counts for group, counts in audited.compared.items()}
    return {}
