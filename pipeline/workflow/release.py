"""A release audit: the verdict on one model, from one table of its decisions."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from faircode.toolkit.requests import AuditSpec
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import GAPS_FILE, RATES_FILE
from pipeline.outputs.stored import Stored, open_fullest
from pipeline.record.schema import Record
from pipeline.workflow.inputs import Inputs, Origin
from pipeline.workflow.job import Analysed, Job, Purpose
from pipeline.workflow.options import Options
from pipeline.workflow.recording import Audited, audit_decisions, make_record

if TYPE_CHECKING:
    from pipeline.tracking.session import Run


@dataclass(frozen=True)
class AnalysedRelease(Analysed):
    record: Record
    audited: Audited
    caller_logs_metrics: bool

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The figures, by their keys in MLflow."""
        from pipeline.tracking.entries import record_metrics

        return record_metrics(self.record)

    def log_figures(self, run: "Run") -> None:
        from pipeline.tracking import audits, search

        audits.log_tables(run, self.record.result)
        # A caller logs only to its own run, and not to one that was made beneath it.
        if run.is_nested or not self.caller_logs_metrics:
            audits.log_entries(run, metrics=self.metrics)
        search.log_candidates(run, self.record, [own for _, own in self.audited.alternatives])

    def log(self, run: "Run", job: Job) -> None:
        from pipeline.tracking import audits, versions

        audits.log_verdict(run, self.record, with_report=job.options.with_report)
        if version := self.record.provenance.model.registered:
            versions.mark_version(run, version, self.record, retired=job.audits_to_retire)


class ReleaseAudit(Purpose[AnalysedRelease]):
    command = "run"
    noun = "audit"
    tables = (RATES_FILE, GAPS_FILE)
    gives_verdict = True

    def __init__(self, *, caller_logs_metrics: bool = False) -> None:
        self.caller_logs_metrics = caller_logs_metrics

    def spec(self, inputs: Inputs, options: Options) -> AuditSpec:
        return inputs.spec

    def open_baseline(self, reference: str, spec: AuditSpec) -> Stored[Record]:
        return open_fullest(reference, spec)

    def check_folder(self, folder: Path) -> None:
        """A release audit may replace any earlier result."""

    def analyse(self, job: Job, decisions: Decisions, origin: Origin) -> AnalysedRelease:
        audited = audit_decisions(decisions)
        record, sealed_decisions = make_record(job, audited, origin)
        return AnalysedRelease(
            record, sealed_decisions, decisions.new_model, audited, self.caller_logs_metrics
        )
