"""Which columns a config needs, and those columns under their roles."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import narwhals as nw

from faircode.counting.engines import fetch
from faircode.counting.numbers import as_number
from faircode.counting.quantiles import is_measure
from faircode.counting.totals import refuse_named_totals
from faircode.errors import InputError
from faircode.spec import MAX_GROUPS, Attribute, AuditSpec
from faircode.values import binary_keys, spellings
from pipeline.config.schema import KEY_SECTIONS, Config
from pipeline.sources.columns import Wanted
from pipeline.sources.table import Table

_LEAVE_OUT = "Fill them in, delete those rows, or leave them out by another column in data.keep."


def wanted_columns(
    config: Config, spec: AuditSpec, model_inputs: Sequence[str] = (), optional: Sequence[str] = ()
) -> Wanted:
    data, train, prediction = config.data, config.model.train, config.model.prediction
    by_setting: dict[str, Sequence[str | None]] = {
        "label.column": [config.label.column] if config.label else [],
        **{
            section: [a.name for a in spec.keys.values() if a.section == section]
            for section in KEY_SECTIONS
        },
        "groups' probabilities": list(spec.probabilities.values()),
        "data.period.column": [spec.period.column] if spec.period else [],
        "data.keep": list(data.keep),
        "data.person": [data.person],
        "data.weight": [data.weight],
        "data.count": [data.count],
        "model.prediction.column": [prediction.column] if prediction else [],
        "model.score.column": [spec.score],
        "mitigation.id": [config.mitigation_settings.id],
        "The model's inputs (or, without a signature, model.inputs)": [
            name for name in model_inputs if name not in optional
        ],
    }
    for key in ("features", "proxies", "categorical"):
        by_setting[f"model.train.{key}"] = getattr(train, key, None) or []
    settings = {name: setting for setting, names in by_setting.items() for name in names if name}
    early = (a for a in spec.groups.values() if not (a.bins or data.keep or data.count))
    groups = [replace(attribute, reference=None, max_numbers=None) for attribute in early]
    others = train is not None and train.features is None
    verbatim = bool(train or config.model.uri or config.mitigation)
    return Wanted(settings, others, optional, groups, verbatim)


def prepare(table: Table, config: Config, spec: AuditSpec) -> Table:
    """Filter the rows, and add a column for each of the spec's roles."""

    def number(name: str) -> nw.Expr:
        return as_number(table.cells(name), if_blank=_LEAVE_OUT)

    def amount(name: str) -> nw.Expr:
        """The audit checks a column of numbers itself, and checking twice is slow."""
        return nw.col(table.column(name)) if table.dtype(name).is_float() else number(name)

    def is_text_measure(factor: Attribute) -> bool:
        return table.dtype(factor.name) == nw.String and is_measure(
            table.cells(factor.name), factor
        )

    table = table.with_columns(count=number(spec.count)) if spec.count else table
    table = table.keep(config.data.keep)
    named = {role: attribute.name for role, attribute in spec.keys.items()}
    named |= {role: part.column for role in ("label", "decision") if (part := getattr(spec, role))}
    named |= {"person": spec.person} if spec.person else {}
    named |= {"period": spec.period.column} if spec.period else {}
    if spec.count and table.storage.separator:
        _refuse_totals(table, {*table.names} - {*map(table.spelt, named.values())})
    roles = {role: nw.col(table.column(name)) for role, name in named.items()}
    roles |= {
        role: as_number(table.cells(a.name), a.unknown)
        for role, a in spec.keys.items()
        if a.bins or (role in spec.factors and is_text_measure(a))
    }
    roles |= {role: amount(name) for role in ("score", "weight") if (name := getattr(spec, role))}
    roles |= {role: as_number(table.cells(name)) for role, name in spec.probabilities.items()}
    if spec.task == "regression" and spec.label and not table.dtype(spec.label.column).is_float():
        roles["label"] = as_number(table.cells(spec.label.column), spec.label.unknown)
    if spec.task == "regression" and spec.decision:
        roles["decision"] = amount(spec.decision.column)
    if spec.period and (zone := table.zone(spec.period.column)):
        table = replace(
            table,
            frame=table.engine.clock_time(table.frame, table.column(spec.period.column), zone),
        )
    if (prediction := config.model.prediction) and prediction.counts:
        roles["decision"] = number(prediction.column)
        return _one_row_a_decision(table.with_columns(**roles), prediction.column)
    if (
        prediction
        and not prediction.positive
        and spec.label
        and "0" in binary_keys(spec.label.positive)
    ):
        raise InputError(
            "label.positive makes 0 (or false) the positive label, so a predicted 0 could mean "
            "either. Say which value is the positive decision, in model.prediction.positive."
        )
    return table.with_columns(**roles)


def _refuse_totals(table: Table, unaudited: Collection[str]) -> None:
    for name in unaudited:
        column = table.column(name)
        sizes = fetch(table.frame.group_by(column).agg(nw.col("count").sum()).head(MAX_GROUPS))
        refuse_named_totals(name, dict(zip(spellings(sizes[column]), sizes["count"], strict=True)))


def _one_row_a_decision(table: Table, name: str) -> Table:
    """From a row of applicants and selected, one for the selected and one for the rest."""
    selected, everyone, cells = nw.col("decision"), nw.col("count"), table.cells(name)
    if value := cells.example(selected > everyone):
        raise InputError(
            f"{cells.name} holds {value}, more than data.count there. Check that the two columns "
            "are not swapped."
        )
    parts = [
        table.frame.with_columns(count=count.cast(nw.Float64)).with_columns(
            decision=nw.lit(decision)
        )
        for decision, count in ((1, selected), (0, everyone - selected))
    ]
    return replace(table, frame=nw.concat(parts))
