"""The audit that `mlflow.models.evaluate` asks for."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa

import faircode
from faircode.errors import InputError, suggestion
from faircode.spec import AuditSpec
from faircode.values import as_list
from pipeline.config.schema import KEY_SECTIONS, Config, Settings
from pipeline.config.spec import as_settings, audit_spec
from pipeline.config.validation import validate
from pipeline.decisions.base import Decisions, model_facts
from pipeline.decisions.choice import decide
from pipeline.sources.source import locate
from pipeline.tracking.entries import record_metrics
from pipeline.tracking.evaluated import UNNAMED, adopt_model, declared_inputs, evaluated_rows
from pipeline.tracking.loading import model_uri
from pipeline.tracking.rights import check_may_tag
from pipeline.workflow.in_script import named_model, publish, read_call
from pipeline.workflow.recording import Origin, audit_decisions
from pipeline.workflow.steps import reading

_CALLER = "mlflow.models.evaluate"
_PUBLISHING, _SECTIONS = ("baseline", "out", "replace"), ("name", "report", "gate")
_AUDITING = signature(faircode.audit).parameters.keys() - {"y_true", "y_pred", "data", "groups"}
_KEYS = {*_PUBLISHING, *_SECTIONS, *_AUDITING, "groups", "model", "min_group_size"}


def evaluate_audit(
    model: Any, dataset: Any, given: Mapping[str, Any], output: str | None, *, with_metrics: bool
) -> dict[str, float]:
    """`given` is the evaluator's config, and `output` the column that holds a model's decisions."""
    _check(given)

    def chosen(keys: Any) -> dict[str, Any]:
        return {key: given[key] for key in keys if key in given}

    frame, label, decision = evaluated_rows(dataset)
    _check_columns(given, frame)
    options, least = chosen(_AUDITING), given.get("min_group_size", AuditSpec.min_group_size)
    if model is None and "threshold" in given and "score" not in given:
        options["score"], decision = decision, None
    threshold = options.pop("threshold", None) if model is not None else None
    rows, spec = read_call(label, decision, given["groups"], least, data=frame, **options)
    settings = as_settings(spec) | {"name": "evaluation"} | chosen(_SECTIONS)
    origin = Origin(f"{_CALLER}(...)", None, f"the data passed to {_CALLER}")

    def finish(config: Settings, decisions: Decisions) -> dict[str, float]:
        if (version := decisions.model.registered) and "name" not in given:
            config = config.model_copy(update={"name": version[0]})
        audited = audit_decisions(decisions)
        record = publish(config, audited, origin, with_metrics=with_metrics, **chosen(_PUBLISHING))
        return record_metrics(record)

    section = _model_section(given.get("model"))
    if model is None:
        for key in sorted(section.keys() - {"uri"}):
            raise InputError(
                f"model.{key} has no effect on static predictions, where `model` only names the "
                "model that made them. Leave it out."
            )
        facts = named_model(section.get("uri"), _CALLER)
        return finish(validate(Settings, settings, _CALLER), Decisions(rows, spec, facts))
    if "score" in given:
        raise InputError("`score` goes with static predictions. A model gives its own scores.")
    said_outside = [("output", "predictions", output), ("threshold", "threshold", threshold)]
    for key, other, value in said_outside:
        if value is not None and section.setdefault(key, value) != value:
            raise InputError(
                f"`{other}` is {value!r}, and model.{key} is {section[key]!r}. Give only one."
            )
    uri = model_uri(section["uri"]) if section.get("uri") else UNNAMED
    settings["model"] = section | {"uri": uri}
    with _decided(model, dataset.features_data, frame, settings) as (config, decisions):
        return finish(config, decisions)


def _model_section(given: Any) -> dict[str, Any]:
    """`model` is a config's section, or only names the model."""
    section = given if isinstance(given, Mapping) else {"uri": given}
    return {key: value for key, value in section.items() if value is not None}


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


def _check(given: Mapping[str, Any]) -> None:
    for key in given.keys() - _KEYS:
        raise InputError(
            f"The faircode evaluator has no setting {key!r}. {suggestion(key, sorted(_KEYS))}"
        )
    names = given.get("groups")
    if (
        not given.keys() & {"favourable", "order"}
        or not isinstance(names, str | list | tuple | dict)
        or not as_list(names)
    ):
        raise InputError(
            'Name the group columns and the favourable decision: evaluator_config={"faircode": '
            '{"groups": ["race"], "favourable": "positive"}}.'
        )


@contextmanager
def _decided(
    model: Any, features: Any, frame: pd.DataFrame, settings: dict[str, Any]
) -> Iterator[tuple[Config, Decisions]]:
    """Through a file, so that the model gets every check that the command makes."""
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        data = settings["data"] | {"path": str(scratch / "evaluation.parquet")}
        config = validate(Config, settings | {"data": data}, _CALLER)
        spec, label = audit_spec(config), config.label and config.label.column
        columns = [name for name in frame.columns if name != label]
        loaded, outputs = adopt_model(model, config.model, features, columns, scratch)
        if loaded.version:
            check_may_tag(loaded.version)
        roles = {
            *(key.name for key in spec.keys.values()),
            *spec.probabilities.values(),
            label,
            spec.weight,
            spec.person,
            spec.count,
        }
        _write(frame.assign(**outputs), roles, loaded.inputs, data["path"])
        with reading(config, spec, locate(config.data, scratch, scratch), loaded, scratch) as table:
            decisions = decide(table, spec, config, loaded, lambda: None)
            if outputs:
                facts = model_facts(decisions.model.description, declared_inputs(model), spec)
                facts = facts.model_copy(update={"libraries": loaded.libraries})
                decisions = replace(decisions, model=facts, proxies=(), split=None)
            facts = decisions.model.model_copy(update={"registered": loaded.version})
            yield config, replace(decisions, model=facts)


def _write(frame: pd.DataFrame, roles: Collection[Any], inputs: Collection[str], path: str) -> None:
    kept = frame[[name for name in frame if name in roles or name in inputs]]
    types = {str(name): str(kind) for name, kind in kept.dtypes.items()}
    loose = [n for n, kind in types.items() if kind in ("object", "category") and n not in inputs]
    try:
        kept.astype(dict.fromkeys(loose, "str")).to_parquet(path, index=False)
    except pa.ArrowException as error:
        raise InputError(f"The model's inputs need plain types: {error}") from error
