"""Which columns a config needs, and how faircode is to count them."""

from collections.abc import Sequence
from dataclasses import replace

import faircode
from faircode import InputError, binary_keys
from pipeline.config.schema import Config, YesNo
from pipeline.data.columns import Wanted
from pipeline.data.numbers import as_number
from pipeline.data.table import Table

MAX_UNBINNED_NUMBERS = 20


def score_column(config: Config) -> str | None:
    model = config.model
    if model.prediction:
        return model.prediction.score
    return model.score.column if model.score else None


def wanted_columns(
    config: Config, model_inputs: Sequence[str] = (), optional: Sequence[str] = ()
) -> Wanted:
    data, train, prediction = config.data, config.model.train, config.model.prediction
    by_setting: dict[str, Sequence[str | None]] = {
        "label.column": [config.label.column] if config.label else [],
        "groups": list(config.groups),
        "data.keep": list(data.keep),
        "data.person": [data.person],
        "data.weight": [data.weight],
        "data.count": [data.count],
        "model.prediction.column": [prediction.column] if prediction else [],
        "model.score.column": [score_column(config)],
        "mitigation.id": [config.remedy.id],
        "The model's inputs": [name for name in model_inputs if name not in optional],
    }
    for key in ("features", "proxies", "categorical"):
        by_setting[f"model.train.{key}"] = getattr(train, key, None) or []
    settings = {name: setting for setting, names in by_setting.items() for name in names if name}
    groups = [
        faircode.Attribute(name, name, merge=group.merge, unknown=group.unknown)
        for name, group in config.groups.items()
        if not (group.bins or data.keep or data.count)
    ]
    return Wanted(settings, train is not None and train.features is None, optional, groups)


def prepare(table: Table, config: Config) -> tuple[Table, faircode.Plan]:
    """Filter the rows, and add a numeric column for each one that the plan computes with."""
    data, model = config.data, config.model

    def add_number(
        name: str | None, alias: str, unknown: Sequence[str] | None = None
    ) -> str | None:
        nonlocal table
        if name is None:
            return None
        numbers = as_number(table, name, unknown or (), required=unknown is None)
        frame = table.frame.with_columns(numbers.alias(alias))
        table = replace(table, frame=frame)
        return alias

    count = add_number(data.count, "count")
    table = table.keep(data.keep, count)
    attributes = tuple(
        faircode.Attribute(
            (group.bins and add_number(name, f"binned{index}", group.unknown))
            or table.column(name),
            name,
            **group.model_dump(exclude={"codes"}),
            max_numbers=None if group.codes else MAX_UNBINNED_NUMBERS,
        )
        for index, (name, group) in enumerate(config.groups.items())
    )
    if model.prediction and config.label and not model.prediction.positive:
        _refuse_ambiguous_zero(config.label)
    plan = faircode.Plan(
        attributes=attributes,
        label=_binary(table, config.label, "label"),
        decision=_binary(table, model.prediction, "model.prediction"),
        score=add_number(score_column(config), "score"),
        threshold=model.score.threshold if model.score else None,
        weight=add_number(data.weight, "weight"),
        person=data.person and table.column(data.person),
        count=count,
        intersections=config.audit.intersections,
        exact_scores=config.report.local_law_144 is not None,
    )
    return table, plan


def _binary(table: Table, section: YesNo | None, setting: str) -> faircode.Binary | None:
    if section is None:
        return None
    name = f"{setting} (column {section.column!r})"
    column = table.column(section.column)
    return faircode.Binary(column, name, section.positive, section.negative, section.unknown)


def _refuse_ambiguous_zero(label: YesNo) -> None:
    if "0" in binary_keys(label.positive):
        raise InputError(
            "label.positive makes 0 (or false) the positive label, so a predicted 0 could mean "
            "either. Say which value is the positive decision, in model.prediction.positive."
        )
