"""What our runs are called. A name that a person gave a run is never replaced."""

import re

from mlflow.utils.name_utils import _GENERATOR_NOUNS, _GENERATOR_PREDICATES

from faircode.toolkit.wording import series, shortened
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Provenance, Record
from pipeline.record.serving import audited_terms

_PROGRAM = "faircode-audit"


def provisional_name(command: str) -> str:
    """For a run that failed before it was named. A second try in the same run replaces it."""
    return f"{_PROGRAM} {command}"


def is_made_up(name: str | None) -> bool:
    """Whether it is one of MLflow's random names, such as "bold-crab-27", or a provisional one."""
    if not name or re.fullmatch(rf"{_PROGRAM} [a-z]+", name):
        return True
    words = re.fullmatch(r"([a-z]+)-([a-z]+)-\d+", name)
    return words is not None and words[1] in _GENERATOR_PREDICATES and words[2] in _GENERATOR_NOUNS


def record_name(record: AnyRecord) -> str:
    """Such as "loans v3 at cutoff 0.2", or "loans, monitored to 2026-12"."""
    name = record.settings.name
    if isinstance(record, Monitoring):
        return f"{name}, monitored to {record.periods.names[-1]}"
    if version := record.provenance.model.registered:
        _, number = version
        return f"{name} v{number} {audited_terms(record)}".strip()
    return name


def version_audit_name(record: Record, earlier_audits: int) -> str:
    """Such as "loans v3, audit 2 by sex"."""
    if not earlier_audits:
        return record_name(record)
    groups = series([shortened(group, 20) for group in record.settings.groups], 3)
    return f"{record_name(record)}, audit {earlier_audits + 1} by {groups}"


def report_name(record: AnyRecord) -> str:
    return f"Report of {record_name(record)}"


def gate_name(record: Record) -> str:
    return f"Gate of {record_name(record)}"


def comparison_name(record: AnyRecord) -> str:
    """Such as "loans v3 against v2"."""
    assert isinstance(record, Record) and record.comparison, "compare made it"  # noqa: PT018
    return f"{record_name(record)} against {_baseline_name(record.comparison.baseline, record)}"


def _baseline_name(baseline: Provenance, record: Record) -> str:
    if not baseline.model.registered:
        return f"the audit of {baseline.day}"
    model, number = baseline.model.registered
    return f"v{number}" if model == record.settings.name else f"{model} v{number}"
