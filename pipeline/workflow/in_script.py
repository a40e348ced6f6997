"""One call for a team's own training script."""

from collections.abc import Mapping
from dataclasses import replace as changed
from inspect import signature
from pathlib import Path
from typing import Any

import faircode
from faircode.arguments import read_arguments
from faircode.counting.engines import Frame
from faircode.errors import InputError
from faircode.result import AuditResult
from faircode.spec import AuditSpec
from pipeline.config.schema import Settings
from pipeline.config.spec import as_settings
from pipeline.config.validation import validate
from pipeline.decisions.base import Decisions
from pipeline.outputs.files import FILE_NAMES, output_files
from pipeline.outputs.folder import OutputFolder
from pipeline.outputs.stored import open_fullest
from pipeline.record.branding import read_branding
from pipeline.record.schema import ModelFacts, Record
from pipeline.support.prerequisites import PANGO_MISSING, has_pango
from pipeline.tracking import audits, versions
from pipeline.tracking.loading import identify, model_uri
from pipeline.tracking.rights import check_may_tag
from pipeline.tracking.session import logging_failure
from pipeline.workflow.recording import Audited, Origin, audit_decisions, make_record, shareable


def log_audit(
    y_true: Any,
    y_pred: Any,
    groups: Any,
    *,
    name: str,
    favourable: Any = None,
    model: Any = None,
    replace: bool = False,
    baseline: str | None = None,
    out: str | Path | None = None,
    report: Mapping[str, Any] | None = None,
    gate: Mapping[str, Any] | None = None,
    min_group_size: int = AuditSpec.min_group_size,
    **options: Any,
) -> AuditResult:
    """Audit arrays, and log the metrics and files, PDF included, to the active MLflow run.

    `options` are those of `faircode.audit`. `report` and `gate` are those sections of a config.
    `model` names the model that decided: a URI, or what `log_model` or `register_model` returned.
    The audit then stands for that version, and with `replace` retires its earlier ones.
    The files are also written to `out`, or to a new folder under reports/. They withhold groups
    of fewer than `min_group_size` people; the result that is returned shows everything.
    """
    rows, spec = read_call(y_true, y_pred, groups, min_group_size, favourable=favourable, **options)
    sections = {"name": name, "report": report or {}, "gate": gate or {}}
    config = validate(Settings, as_settings(spec) | sections, "log_audit")
    audited = audit_decisions(Decisions(rows, spec, named_model(model, "a script")))
    origin = Origin("pipeline.log_audit(...)", None, "arrays passed in by a script")
    publish(config, audited, origin, baseline=baseline, out=out, replace=replace)
    return audited.audit.result


def read_call(
    y_true: Any, y_pred: Any, groups: Any, min_group_size: int, **options: Any
) -> tuple[Frame, AuditSpec]:
    if not has_pango():
        raise InputError(PANGO_MISSING)
    call = signature(faircode.audit).bind(y_true, y_pred, groups, **options)
    call.apply_defaults()
    rows, spec = read_arguments(call.arguments)
    return rows, changed(spec, min_group_size=min_group_size)


def named_model(model: Any, caller: str) -> ModelFacts:
    if model is None:
        return ModelFacts(description=f"Decisions passed in by {caller}")
    description, version = identify(model_uri(model))
    if version:
        check_may_tag(version)
    return ModelFacts(description=description, registered=version)


def publish(
    config: Settings,
    audited: Audited,
    origin: Origin,
    *,
    baseline: str | None = None,
    out: str | Path | None = None,
    replace: bool = False,
    with_metrics: bool = True,
) -> Record:
    """To a folder, and then to the caller's run."""
    version = audited.decisions.model.registered
    if replace and not version:
        raise InputError("replace retires a registered version's audits. Name one in `model`.")
    earlier = open_fullest(baseline, audited.decisions.spec) if baseline else None
    with audits.audit_run(FILE_NAMES) as run:
        retired = versions.audits_so_far(run.client, version) if version and replace else set()
        history = audits.begin(run, shareable(config), shared=True)()
        branding = read_branding(config.report, Path())
        stored = make_record(
            config, audited, changed(origin, run_id=run.id), branding, earlier, history
        )
        files, record = output_files(stored), stored.record
        output = OutputFolder(Path(out) if out else None, earlier.read_from if earlier else ())
        folder = output.write(files, config.name)
        with logging_failure(f"The audit itself is complete, in {folder}"):
            audits.log_settings(run, record.settings, shared=True)
            audits.log_record(run, record, files, with_metrics=with_metrics)
            if version:
                versions.mark_version(run, version, record, retired=retired)
    return record
