"""One call for a team's own training script."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import faircode
from faircode.errors import InputError
from pipeline.config.loading import validate
from pipeline.config.schema import Audit, Config
from pipeline.decisions.base import examine_columns
from pipeline.outputs.files import open_audit, output_files
from pipeline.outputs.folder import OutputFolder
from pipeline.record.schema import ModelFacts
from pipeline.support.prerequisites import PANGO_MISSING, has_pango
from pipeline.tracking import audits
from pipeline.tracking.session import logging_failure, tracked_run
from pipeline.workflow.recording import Origin, make_record, read_branding, shareable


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
    **options: Any,
) -> faircode.AuditResult:
    """Audit arrays, and log the metrics and files, PDF included, to the active MLflow run.

    `options` are those of `faircode.audit`. `report` and `gate` are those sections of a config.
    The files are also written to `out`, or to a new folder under reports/.
    """
    if not has_pango():
        raise InputError(PANGO_MISSING)
    table, plan, settings = faircode.plan_arrays(
        y_true, y_pred, groups, favourable=favourable, **options
    )
    model = ModelFacts(description="Decisions passed in by a script")
    examined = examine_columns(table, plan, settings, model)
    result = examined.result
    sections = {"name": name, "report": report or {}, "gate": gate or {}}
    config = validate(Config, _settings(result, plan, options) | sections, "log_audit")
    earlier = open_audit(baseline) if baseline else None
    with tracked_run() as run:
        stored = make_record(
            config,
            examined,
            Origin("pipeline.log_audit(...)", run.id, "arrays passed in by a script"),
            read_branding(config, Path()),
            earlier,
            audits.begin(run, shareable(config), shared=True)(),
        )
        files = output_files(stored)
        output = OutputFolder(Path(out) if out else None, earlier.read_from if earlier else ())
        with logging_failure(f"The audit itself is complete, in {output.write(files, name)}"):
            audits.log_settings(run, stored.record.settings, shared=True)
            audits.log_record(run, stored.record, files)
    return result


def _settings(result: faircode.AuditResult, plan: faircode.Plan, options: Mapping[str, Any]) -> Any:
    """The config that describes the call."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {faircode.spelling(key): plain(inner) for key, inner in value.items()}
        many = hasattr(value, "__iter__") and not isinstance(value, str)
        return [plain(inner) for inner in value] if many else faircode.spelling(value)

    def given(*keys: str) -> dict[str, Any]:
        return {key: plain(options[key]) for key in keys if options.get(key) is not None}

    by_attribute = given("reference", "bins", "merge", "unknown")
    roles = [role for role in ("weight", "person", "count") if options.get(role) is not None]
    label = {"column": "y_true", **given("positive", "negative", "meaning")}
    by_score = {"score": {"column": "score", "threshold": plan.threshold}}
    return {
        "data": {"path": "arrays", **{role: role for role in roles}},
        "label": label if plan.label else None,
        "favourable": result.settings.favourable,
        "groups": {
            a.name: {
                key: values[a.name] for key, values in by_attribute.items() if a.name in values
            }
            for a in result.counts.attributes
            if not a.intersection_of
        },
        "model": {"prediction": {"column": "y_pred"}} if plan.decision else by_score,
        "audit": {key: options[key] for key in Audit.model_fields if key in options},
    }
