"""The one place where decisions are audited, and put in a record with their provenance."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from faircode.auditor import Auditor
from faircode.comparing.same_rows import correlations
from faircode.counting.engines import is_on_cluster
from faircode.result import AuditResult
from faircode.tasks import TASKS, task_of
from pipeline.config.schema import LOCATIONS, Settings
from pipeline.config.spec import audit_spec
from pipeline.decisions.base import Decisions
from pipeline.outputs.stored import Stored
from pipeline.record import decision_bits
from pipeline.record.local_law import law_tables
from pipeline.record.schema import (
    Branding,
    Candidate,
    DataFacts,
    Earlier,
    MitigationFacts,
    Pairing,
    Provenance,
    Record,
    headline,
)
from pipeline.review.compare import with_comparison
from pipeline.review.gate import with_gate
from pipeline.sources.synthetic import SYNTHETIC
from pipeline.support.redaction import public_name, without_secrets
from pipeline.support.version import __version__

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "duckdb", "mlflow", "weasyprint")
_MAX_PAIRED_ROWS = 5_000_000


@dataclass(frozen=True)
class Origin:
    command: str
    run_id: str | None
    data_name: str
    sha256: str | None = None
    rows_left_out: int = 0
    data_secret: Callable[[], bytes | None] = lambda: None


@dataclass(frozen=True)
class Audited:
    decisions: Decisions
    audit: Auditor
    result: AuditResult  # as it is published
    mitigation: MitigationFacts | None
    alternatives: list[tuple[Candidate, AuditResult | None]]


def audit_decisions(decisions: Decisions) -> Audited:
    def run(source: Decisions) -> Auditor:
        audit = Auditor(source.rows, source.spec)
        if source.check:
            source.check(audit.counts.overall)
        return audit

    def on_test(candidate: Candidate, source: Decisions | None) -> tuple[Candidate, Any]:
        if source is None:
            return candidate, None
        found = (result := run(source).publishable).results
        seen = {"test": headline(found), "outcome": found.outcome, "gaps": found.gaps}
        return candidate.model_copy(update=seen), result

    audit, facts = run(decisions), decisions.mitigation
    result = audit.publishable.despite(decisions.findings)
    if decisions.split:
        from pipeline.decisions.drivers import drivers

        parts, notices = drivers(
            decisions.split, len(decisions.model.inputs), result, audit.counter
        )
        result = audit.with_drivers(result, parts)
        decisions = replace(decisions, notices=[*decisions.notices, *notices])
    if facts and decisions.unmitigated:
        sides = {"before": run(decisions.unmitigated).publishable, "after": result}
        seen = {when: headline(side.results, facts.attribute) for when, side in sides.items()}
        facts = facts.model_copy(update=seen)
    return Audited(
        decisions, audit, result, facts, [on_test(*pair) for pair in decisions.alternatives]
    )


def shareable(config: Settings) -> Settings:
    """The config without passwords or tokens, and without home folders in its locations."""
    settings = config.model_dump()
    for section, key in (location.split(".") for location in LOCATIONS):
        if value := (settings[section] or {}).get(key):
            settings[section][key] = public_name(value)
    return Settings.model_validate(without_secrets(settings))


def provenance_of(
    config: Settings,
    decisions: Decisions,
    origin: Origin,
    decided: int,
    published: int,
    marks: Pairing | None = None,
) -> Provenance:
    versions = {"faircode-audit": __version__, "python": platform.python_version()}
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=origin.command,
        run_id=origin.run_id,
        versions=versions | {name: version(name) for name in _LIBRARIES},
        data=DataFacts(
            name=origin.data_name,
            sha256=origin.sha256,
            synthetic=config.data.synthetic or config.data.path in SYNTHETIC,
            rows_left_out=origin.rows_left_out,
            rows_withheld=decided - published,
            rows_audited=published,
            **decisions.unaudited,
        ),
        model=decisions.model,
        pairing=marks,
    )


def make_record(
    config: Settings,
    audited: Audited,
    origin: Origin,
    branding: Branding,
    baseline: Stored[Record] | None,
    history: Sequence[Earlier],
) -> Stored[Record]:
    decisions, result, rows = audited.decisions, audited.result, audited.decisions.coded
    whole = audited.audit.counts
    # Rows never leave a cluster.
    apart = is_on_cluster(decisions.rows) or not task_of(decisions.spec).can_pair(decisions.spec)
    if not (rows or apart) and whole.overall.rows <= _MAX_PAIRED_ROWS:
        rows = audited.audit.counter.coded_rows()
    key = decision_bits.row_key(rows, origin.sha256, origin.data_secret) if rows else None
    marks, bits = key.seal(rows.decisions) if key and rows else (None, None)
    provenance = provenance_of(
        config, decisions, origin, whole.overall.rows, result.counts.overall.rows, marks
    )
    task, spec = TASKS[config.task], audit_spec(config) if config.model else decisions.spec
    record = Record(
        spec=task.completed(spec, result.counts),
        metrics=tuple(metric.name for metric in task.metrics),
        settings=shareable(config),
        provenance=provenance,
        counts=result.counts,
        results=result.results,
        findings=result.findings,
        notices=list(decisions.notices),
        explanation=result.explanation,
        scores=result.scores,
        proxies=list(decisions.proxies),
        mitigation=audited.mitigation,
        alternatives=[candidate for candidate, _ in audited.alternatives],
        history=list(history),
        branding=branding,
        local_law=law_tables(config, whole, audited.audit.every_score)
        if config.report.local_law_144
        else None,
    )
    if baseline:
        before = baseline.record.provenance.pairing
        old = key.open(baseline.decisions, before, whole.overall.rows) if key else None
        paired = None
        if rows and old is not None:
            published, _ = audited.audit.protected
            paired = correlations(published.as_counted(rows), old, result.counts, result.rules)
        record = with_comparison(baseline.record, record, paired)
    record = with_gate(record)
    return Stored(record, record.to_json(), bits)
