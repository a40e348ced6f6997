"""The audit that `mlflow.models.evaluate` asks for, of static predictions or of a model.

Throughout, `given` is the evaluator's config, as the user wrote it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

import faircode
from faircode.toolkit.basics import InputError, as_list, suggestion
from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.rows import Frame
from pipeline.config.schema import KEY_SECTIONS, Config, Settings
from pipeline.config.spec import as_settings, audit_spec
from pipeline.config.validation import validate
from pipeline.decisions.base import Decisions, model_facts
from pipeline.decisions.choice import decide
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.sources.source import locate
from pipeline.tracking.evaluated import (
    UNNAMED,
    EvaluatedRows,
    adopt_model,
    declared_inputs,
    evaluated_rows,
    explaining_refusal,
    identify_evaluated,
)
from pipeline.tracking.loading import model_uri
from pipeline.workflow.from_files import reading
from pipeline.workflow.in_script import (
    Call,
    CallInputs,
    GivenDecisions,
    call_options,
    identify_decider,
    read_call,
)
from pipeline.workflow.inputs import Inputs, Origin, Version
from pipeline.workflow.release import ReleaseAudit
from pipeline.workflow.steps import carry_out

_CALLER = "mlflow.models.evaluate"
_SECTIONS = ("name", "report", "gate")
_AUDIT_OPTIONS = set(signature(faircode.audit).parameters) - {"y_true", "y_pred", "data", "groups"}
_OTHER_KEYS = ("groups", "model", "min_group_size", "baseline", "out", "replace")
_KEYS = {*_SECTIONS, *_AUDIT_OPTIONS, *_OTHER_KEYS}
_AnySettings = TypeVar("_AnySettings", bound=Settings)


def evaluate_audit(
    model: Any,
    dataset: Any,
    given: Mapping[str, Any],
    output: str | None,
    *,
    caller_logs_metrics: bool,
) -> dict[str, float]:
    """Returns the metrics. `output` is the column of a model's answer that holds its decisions."""
    with TemporaryDirectory() as scratch:
        with explaining_refusal(given):
            _check_keys(given)
            data = evaluated_rows(dataset)
            _check_columns(given, data.frame)
            if model is None:
                inputs = _static_inputs(data, given)
            else:
                inputs = _model_inputs(model, data, given, output, Path(scratch))
        options = call_options(given.get("baseline"), given.get("out"), given.get("replace", False))
        purpose = ReleaseAudit(caller_logs_metrics=caller_logs_metrics)
        return carry_out(inputs, purpose, options).analysed.metrics


def _check_keys(given: Mapping[str, Any]) -> None:
    for key in given:
        if key not in _KEYS:
            raise InputError(
                f"The faircode evaluator has no setting {key!r}. {suggestion(key, sorted(_KEYS))}"
            )
    groups = given.get("groups")
    names_groups = isinstance(groups, str | list | tuple | dict) and bool(as_list(groups))
    names_favourable = "favourable" in given or "order" in given
    if not (names_groups and names_favourable):
        raise InputError(
            'Name the group columns and the favourable decision: evaluator_config={"faircode": '
            '{"groups": ["race"], "favourable": "positive"}}.'
        )


def _check_columns(given: Mapping[str, Any], frame: pd.DataFrame) -> None:
    for key in KEY_SECTIONS:
        if isinstance(given.get(key), Mapping):
            continue
        for name in as_list(given.get(key)):
            if name not in frame:
                raise InputError(
                    f"{key}: MLflow passed on no column {name!r}; with feature_names, it passes "
                    f"on only those. {suggestion(str(name), list(frame.columns))}"
                )


def _static_inputs(data: EvaluatedRows, given: Mapping[str, Any]) -> Inputs:
    """Static predictions are decisions, or with a threshold or a shortlist they are scores."""
    options = _among(given, _AUDIT_OPTIONS)
    decision = data.decision
    if given.keys() & {"threshold", "top", "top_share"} and "score" not in given:
        options["score"] = data.decision
        decision = None
    rows, spec = _read(data, decision, given, options)
    section = _model_section(given)
    idle = sorted(section.keys() - {"uri"})
    if idle:
        raise InputError(
            f"model.{idle[0]} has no effect on static predictions, where `model` only names the "
            "model that made them. Leave it out."
        )
    call = _call(*identify_decider(section.get("uri"), _CALLER))
    config = validate(Settings, _settings(spec, given), _CALLER)
    return GivenDecisions(call, _named_for_version(config, given, call.version), spec, rows)


def _model_inputs(
    model: Any, data: EvaluatedRows, given: Mapping[str, Any], output: str | None, scratch: Path
) -> Inputs:
    for name in _among(given, ("top", "top_share", "within", "ascending")):
        raise InputError(
            f"`{name}` goes with static predictions. Pass the model's scores as `predictions`."
        )
    options = _among(given, _AUDIT_OPTIONS - {"threshold"})
    _, spec = _read(data, data.decision, given, options)
    if "score" in given:
        raise InputError("`score` goes with static predictions. A model gives its own scores.")
    section = _model_section(given)
    idle = sorted(section.keys() & {"endpoint", "env_manager"})
    if idle:
        raise InputError(
            f"model.{idle[0]} has no effect here, since `evaluate` is given the model. Pass "
            "that to `evaluate` itself, as its `model` or its `env_manager`."
        )
    _add_setting(section, "output", output, given_as="predictions")
    _add_setting(section, "threshold", given.get("threshold"), given_as="threshold")
    section["uri"] = model_uri(section["uri"]) if section.get("uri") else UNNAMED
    settings = _settings(spec, given)
    settings["model"] = section
    settings["data"]["path"] = str(scratch / "evaluation.parquet")
    config = validate(Config, settings, _CALLER)
    call = _call(*identify_evaluated(model, section["uri"]))
    config = _named_for_version(config, given, call.version)
    return _GivenModel(call, config, model, data, scratch)


def _among(given: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: given[key] for key in keys if key in given}


def _read(
    data: EvaluatedRows, decision: str | None, given: Mapping[str, Any], options: dict[str, Any]
) -> tuple[Frame, AuditSpec]:
    least = given.get("min_group_size", AuditSpec.min_group_size)
    return read_call(data.label, decision, given["groups"], least, data=data.frame, **options)


def _settings(spec: AuditSpec, given: Mapping[str, Any]) -> dict[str, Any]:
    return as_settings(spec) | {"name": "evaluation"} | _among(given, _SECTIONS)


def _call(model_description: str, version: Version | None) -> Call:
    return Call(f"{_CALLER}(...)", f"the data passed to {_CALLER}", model_description, version)


def _named_for_version(
    config: _AnySettings, given: Mapping[str, Any], version: Version | None
) -> _AnySettings:
    """An audit without a name takes that of its registered model."""
    if version is None or "name" in given:
        return config
    model_name, _ = version
    return config.model_copy(update={"name": model_name})


def _model_section(given: Mapping[str, Any]) -> dict[str, Any]:
    """The key `model` holds a config's section, or only names the model."""
    section = given.get("model")
    if not isinstance(section, Mapping):
        section = {"uri": section}
    return {key: value for key, value in section.items() if value is not None}


def _add_setting(section: dict[str, Any], key: str, value: Any, *, given_as: str) -> None:
    """Put in the model's section what was given outside it."""
    if value is None:
        return
    if key in section and section[key] != value:
        raise InputError(
            f"`{given_as}` is {value!r}, and model.{key} is {section[key]!r}. Give only one."
        )
    section.setdefault(key, value)


class _GivenModel(CallInputs):
    """A model and its rows. They pass through a file, to get every check that a command makes."""

    def __init__(
        self, call: Call, config: Config, model: Any, data: EvaluatedRows, scratch: Path
    ) -> None:
        super().__init__(call, config, audit_spec(config))
        self.file_config = config
        self.evaluated = model
        self.data = data
        self.scratch = scratch

    @contextmanager
    def decisions(self, spec: AuditSpec) -> Iterator[tuple[Decisions, Origin]]:
        config, scratch = self.file_config, self.scratch
        label = config.label.column if config.label else None
        columns = [name for name in self.data.frame.columns if name != label]
        model, answers = adopt_model(
            self.evaluated,
            config.model,
            self.data.features,
            columns,
            scratch,
            self.call.model_description,
        )
        _write(self.data.frame.assign(**answers), spec, model, str(config.data.path))
        with reading(config, spec, locate(config.data, scratch, scratch), model, scratch) as table:
            decisions = decide(table, spec, config, model, lambda: None)
            if answers:
                decisions = self._with_declared_inputs(decisions, model, spec)
            yield decisions, Origin(self.call.data_name)

    def _with_declared_inputs(
        self, decisions: Decisions, model: LoadedModel, spec: AuditSpec
    ) -> Decisions:
        """The model's answers stood in for its inputs, so what was found of those is dropped."""
        facts = model_facts(decisions.model.description, declared_inputs(self.evaluated), spec)
        facts = facts.model_copy(update={"libraries": model.libraries})
        return replace(decisions, model=facts, proxies=(), split=None)


def _write(frame: pd.DataFrame, spec: AuditSpec, model: LoadedModel, path: str) -> None:
    """Write the columns that the audit or the model reads."""
    audited = {
        *(key.name for key in spec.keys.values()),
        *spec.plain_columns.values(),
        spec.label.column if spec.label else None,
        spec.weight,
        spec.person,
        spec.count,
    }
    kept = frame[[name for name in frame if name in audited or name in model.inputs]]
    # Parquet takes no column of mixed types. The model's inputs must keep the types they have.
    as_text = {
        str(name): "str"
        for name, kind in kept.dtypes.items()
        if str(kind) in ("object", "category") and name not in model.inputs
    }
    try:
        kept.astype(as_text).to_parquet(path, index=False)
    except pa.ArrowException as error:
        raise InputError(f"The model's inputs need plain types: {error}") from error
