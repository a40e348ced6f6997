"""Which columns a config needs, and how faircode is to count them."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

import faircode
from faircode.counting.binary import binary_keys
from faircode.errors import InputError
from pipeline.config.schema import Config, YesNo
from pipeline.sources.columns import Wanted
from pipeline.sources.numbers import as_number
from pipeline.sources.table import Table

MAX_UNBINNED_NUMBERS = 20
_KEEP_THE_REST = "list the values of the rows to audit in data.keep"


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
    others = train is not None and train.features is None
    verbatim = bool(train or config.model.uri or config.mitigation)
    return Wanted(settings, others, optional, groups, verbatim)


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
        table = table.with_columns(**{alias: numbers})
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
    label = decision = None
    if config.label:
        label = _binary(
            table, config.label, "label", "list it under label.unknown if it means blank"
        )
    if model.prediction and model.prediction.counts:
        add_number(model.prediction.column, "selected")
        table = _one_row_a_decision(table, model.prediction.column)
        decision = faircode.Binary("decision", "decision", positive=1, negative=0)
    elif model.prediction:
        if config.label and not model.prediction.positive:
            _refuse_ambiguous_zero(config.label)
        decision = replace(
            _binary(table, model.prediction, "model.prediction", _KEEP_THE_REST),
            if_numbers="If it counts the positive decisions among data.count cases, set "
            "model.prediction.counts: true.",
        )
    plan = faircode.Plan(
        attributes=attributes,
        label=label,
        decision=decision,
        score=add_number(score_column(config), "score"),
        threshold=model.score.threshold if model.score else None,
        weight=add_number(data.weight, "weight"),
        person=data.person and table.column(data.person),
        count=count,
        intersections=config.audit.intersections,
        exact_scores=config.report.local_law_144 is not None,
    )
    return table, plan


def _binary(table: Table, section: YesNo, setting: str, otherwise: str) -> faircode.Binary:
    return faircode.Binary(
        table.column(section.column),
        f"{setting} (column {section.column!r})",
        **section.model_dump(include={"positive", "negative", "unknown"}),
        setting=f"{setting}.",
        otherwise=otherwise,
    )


def _one_row_a_decision(table: Table, name: str) -> Table:
    """From a row of applicants and selected, one for the selected and one for the rest."""
    selected, everyone = nw.col("selected"), nw.col("count")
    if replace(table, frame=table.frame.filter(selected > everyone)).row_count(most=1):
        raise InputError(
            f"Column {name!r} of {table.name} holds {table.example(name, selected > everyone)}, "
            "more than data.count there. Check that the two columns are not swapped."
        )
    parts = [
        table.frame.with_columns(count=count.cast(nw.Float64), decision=nw.lit(decision))
        for decision, count in ((1, selected), (0, everyone - selected))
    ]
    return replace(table, frame=nw.concat(parts))


def _refuse_ambiguous_zero(label: YesNo) -> None:
    if "0" in binary_keys(label.positive):
        raise InputError(
            "label.positive makes 0 (or false) the positive label, so a predicted 0 could mean "
            "either. Say which value is the positive decision, in model.prediction.positive."
        )
