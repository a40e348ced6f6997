"""`log_audit`: one call that audits and logs the decisions in a team's own training script."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

import faircode
from faircode.toolkit.requests import AuditSpec, read_arguments
from faircode.toolkit.results import AuditResult
from faircode.toolkit.rows import Frame
from pipeline.config.schema import Settings
from pipeline.config.spec import as_settings
from pipeline.config.validation import validate
from pipeline.decisions.base import Decisions
from pipeline.record.schema import ModelFacts
from pipeline.tracking.loading import identify, model_uri
from pipeline.workflow.inputs import Inputs, Origin, Version
from pipeline.workflow.options import Options
from pipeline.workflow.release import ReleaseAudit
from pipeline.workflow.steps import carry_out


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
    description, version = identify_decider(model, "a script")
    call = Call("pipeline.log_audit(...)", "arrays passed in by a script", description, version)
    inputs = GivenDecisions(call, config, spec, rows)
    finished = carry_out(inputs, ReleaseAudit(), call_options(baseline, out, replace))
    record = finished.analysed.record
    logged = record.gate.as_decision(record.spec) if record.gate else None
    return dataclasses.replace(finished.analysed.audited.auditor.result, logged_gate=logged)


def read_call(
    y_true: Any, y_pred: Any, groups: Any, min_group_size: int, **options: Any
) -> tuple[Frame, AuditSpec]:
    """The rows and the spec that `faircode.audit` would make of these arguments."""
    call = signature(faircode.audit).bind(y_true, y_pred, groups, **options)
    call.apply_defaults()
    rows, spec = read_arguments(call.arguments)
    return rows, dataclasses.replace(spec, min_group_size=min_group_size)


def call_options(baseline: str | None, out: str | Path | None, replace: bool) -> Options:
    return Options(baseline, Path(out) if out else None, replace=replace, shared_run=True)


def identify_decider(model: Any, caller: str) -> tuple[str, Version | None]:
    """The description and the version of the model that a caller names, or leaves unnamed."""
    if model is None:
        return f"Decisions passed in by {caller}", None
    return identify(model_uri(model))


@dataclasses.dataclass(frozen=True)
class Call:
    """What a record says of a call from Python, of its data and of its model."""

    command: str
    data_name: str
    model_description: str
    version: Version | None


class CallInputs(Inputs):
    """The inputs of a call from Python, which has its settings and its data at hand."""

    def __init__(self, call: Call, config: Settings, spec: AuditSpec) -> None:
        self.call = call
        self._config = config
        self._spec = spec

    @property
    def config(self) -> Settings:
        return self._config

    @property
    def spec(self) -> AuditSpec:
        return self._spec

    @property
    def version(self) -> Version | None:
        return self.call.version

    def command(self, name: str, shareable: Settings) -> str:
        return self.call.command


class GivenDecisions(CallInputs):
    """Rows that hold their decisions already."""

    def __init__(self, call: Call, config: Settings, spec: AuditSpec, rows: Frame) -> None:
        super().__init__(call, config, spec)
        self.rows = rows

    @contextmanager
    def decisions(self, spec: AuditSpec) -> Iterator[tuple[Decisions, Origin]]:
        facts = ModelFacts(description=self.call.model_description)
        yield Decisions(self.rows, spec, facts), Origin(self.call.data_name)
