"""Which columns a config needs, and those columns under their roles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import UNUSED, first_values, period_names
from faircode.counting.numbers import Cells, as_number, numbers_among
from faircode.counting.quantiles import is_measure
from faircode.counting.total_rows import (
    MOST_UNUSED,
    can_mark_totals,
    may_hold_totals,
    refuse_total_rows,
)
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import binary_keys
from pipeline.config.schema import KEY_SECTIONS, Config
from pipeline.sources.columns import Wanted
from pipeline.sources.table import Table

_LEAVE_OUT = "Fill them in, delete those rows, or leave them out by another column in data.keep."
_SHORT_FILE_BYTES = 30_000_000
_MOST_PERIODS = 100_000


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
    return Wanted(settings, others, optional, groups, verbatim, unused_up_to=_unused_up_to(spec))


def _unused_up_to(spec: AuditSpec) -> float:
    """A table of counts is always searched for totals, and one of cases only if it is short."""
    if spec.count:
        return inf
    return _SHORT_FILE_BYTES if may_hold_totals(spec) else 0


def prepare(table: Table, config: Config, spec: AuditSpec) -> Table:
    """Filter the rows, and add a column for each of the spec's roles."""
    table = _with_named_periods(table)
    if spec.count and config.data.keep:  # to tell how many people the filter leaves out
        table = table.with_columns(count=numbers_among(table.cells(spec.count)))
    table = table.keep(config.data.keep)
    if spec.period and (zone := table.zone(spec.period.column)):
        clock = table.engine.clock_time(table.frame, table.column(spec.period.column), zone)
        table = replace(table, frame=clock)
    named = _named_roles(spec)
    table = table.with_columns(**{role: nw.col(table.column(name)) for role, name in named.items()})
    prediction = config.model.prediction
    counts_decisions = bool(prediction and prediction.counts)
    if numbers := _numeric_roles(table, spec, counts_decisions=counts_decisions):
        table = table.with_columns(**numbers)
    _refuse_totals(table, spec, named, counts_decisions=counts_decisions)
    if prediction and counts_decisions:
        return _one_row_a_decision(table, prediction.column)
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
    return table


def _named_roles(spec: AuditSpec) -> dict[str, str]:
    """The name of the column that has each role."""
    named = {role: attribute.name for role, attribute in spec.keys.items()}
    for role in ("label", "decision", "period"):
        if part := getattr(spec, role):
            named[role] = part.column
    for role in ("person", "score", "weight", "count"):
        if name := getattr(spec, role):
            named[role] = name
    return named | spec.probabilities


def _numeric_roles(table: Table, spec: AuditSpec, *, counts_decisions: bool) -> dict[str, nw.Expr]:
    named, roles = _named_roles(spec), {}

    def cells(role: str) -> Cells:
        return replace(table.cells(named[role]), column=role)

    def is_float(role: str) -> bool:
        """The audit checks such a column itself, and checking twice is slow."""
        return table.dtype(named[role]).is_float()

    for role, key in spec.keys.items():
        is_text_factor = role in spec.factors and table.dtype(key.name) == nw.String
        if key.bins or (is_text_factor and is_measure(cells(role), key)):
            roles[role] = as_number(cells(role), key.unknown)
    for role in spec.probabilities:
        roles[role] = as_number(cells(role))
    is_regression = spec.task == "regression"
    if is_regression and spec.label and not is_float("label"):
        roles["label"] = as_number(cells("label"), spec.label.unknown)
    amounts = ("score", "weight", "decision") if is_regression else ("score", "weight")
    never_blank = [role for role in amounts if role in named and not is_float(role)]
    if spec.count:
        never_blank.append("count")
    if counts_decisions:
        never_blank.append("decision")
    for role in never_blank:
        roles[role] = as_number(cells(role), if_blank=_LEAVE_OUT)
    return roles


def _with_named_periods(table: Table) -> Table:
    """pandas stores a month, or any other period, as its number since 1970."""
    schema = table.storage.schema
    notes = schema.pandas_metadata if schema else None
    for stored in notes["columns"] if notes else ():
        name, dtype = stored["field_name"], str(stored["numpy_type"])
        if not (dtype.startswith("period[") and name in table.names):
            continue
        column = table.column(name)
        numbers = first_values(table.frame.select(column), _MOST_PERIODS)[column].dropna()
        if len(numbers) == _MOST_PERIODS:
            raise InputError(f"{table.cells(name).name} holds too many periods. Save it as dates.")
        ordinals = numbers.to_numpy(np.int64)
        texts = period_names(
            pd.PeriodIndex.from_ordinals(ordinals, freq=pd.PeriodDtype(dtype).freq)
        )
        named = nw.col(column).replace_strict(
            ordinals.tolist(), texts.tolist(), default=None, return_dtype=nw.String
        )
        table = table.with_columns(**{column: named})
    return table


def _refuse_totals(
    table: Table, spec: AuditSpec, named: Mapping[str, str], *, counts_decisions: bool
) -> None:
    used, schema = {table.spelt(name) for name in named.values()}, table.frame.collect_schema()
    others = [
        name
        for name in table.names
        if name not in used and can_mark_totals(schema[table.column(name)])
    ]
    unused = {f"{UNUSED}{place}": name for place, name in enumerate(others[:MOST_UNUSED])}
    if unused:
        table = table.with_columns(**{role: nw.col(table.column(n)) for role, n in unused.items()})
    refuse_total_rows(table.frame, spec, {**named, **unused}, counts_decisions=counts_decisions)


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
