"""One call for a team's own training script."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import faircode
from faircode.counting.arrays import read_arguments
from faircode.errors import InputError
from faircode.result import AuditResult
from faircode.spec import AuditSpec
from pipeline.config.loading import validate
from pipeline.config.schema import Settings
from pipeline.config.spec import as_settings
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import output_files
from pipeline.outputs.folder import OutputFolder
from pipeline.outputs.stored import open_fullest
from pipeline.record.branding import read_branding
from pipeline.record.schema import ModelFacts
from pipeline.support.prerequisites import PANGO_MISSING, has_pango
from pipeline.tracking import audits
from pipeline.tracking.session import logging_failure, tracked_run
from pipeline.workflow.recording import Origin, audit_decisions, make_record, shareable


def log_audit(
    y_true: Any,
    y_pred: Any,
    groups: Any,
    *,
    name: str,
    favourable: str,
    baseline: str | None = None,
    out: str | Path | None = None,
    report: Mapping[str, Any] | None = None,
    gate: Mapping[str, Any] | None = None,
    min_group_size: int = AuditSpec.min_group_size,
    **options: Any,
) -> AuditResult:
    """Audit arrays, and log the metrics and files, PDF included, to the active MLflow run.

    `options` are those of `faircode.audit`. `report` and `gate` are those sections of a config.
    The files are also written to `out`, or to a new folder under reports/. They withhold groups
    of fewer than `min_group_size` people; the result that is returned shows everything.
    """
    if not has_pango():
        raise InputError(PANGO_MISSING)
    call = signature(faircode.audit).bind(y_true, y_pred, groups, favourable=favourable, **options)
    call.apply_defaults()
    rows, spec = read_arguments(call.arguments)
    spec = replace(spec, min_group_size=min_group_size)
    sections = {"name": name, "report": report or {}, "gate": gate or {}}
    config = validate(Settings, as_settings(spec) | sections, "log_audit")
    audited = audit_decisions(
        Decisions(rows, spec, ModelFacts(description="Decisions passed in by a script"))
    )
    earlier = open_fullest(baseline, spec) if baseline else None
    with tracked_run() as run:
        stored = make_record(
            config,
            audited,
            Origin("pipeline.log_audit(...)", run.id, "arrays passed in by a script"),
            read_branding(config.report, Path()),
            earlier,
            audits.begin(run, shareable(config), shared=True)(),
        )
        files = output_files(stored)
        output = OutputFolder(Path(out) if out else None, earlier.read_from if earlier else ())
        with logging_failure(f"The audit itself is complete, in {output.write(files, name)}"):
            audits.log_settings(run, stored.record.settings, shared=True)
            audits.log_record(run, stored.record, files)
    return audited.audit.result
