"""Work out which columns a config needs, and prepare a table that has them for the audit.

The audit knows a column by its *role*, such as `label`, `score` or `group0`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

import narwhals as nw

from faircode.toolkit.basics import InputError, binary_keys
from faircode.toolkit.requests import AuditSpec, task_of
from faircode.toolkit.rows import (
    Cells,
    as_number,
    as_outcome,
    can_mark_totals,
    is_measure,
    may_hold_totals,
    numbers_among,
    parse_numbers,
    refuse_total_rows,
    unused_roles,
    with_boxes_joined,
)
from pipeline.config.schema import KEY_SECTIONS, Config
from pipeline.sources.columns import Wanted
from pipeline.sources.stored_periods import with_named_periods
from pipeline.sources.table import Table

_LEAVE_OUT = "Fill them in, delete those rows, or leave them out by another column in data.keep."
_SHORT_FILE_BYTES = 30_000_000


def wanted_columns(
    config: Config, spec: AuditSpec, model_inputs: Sequence[str] = (), optional: Sequence[str] = ()
) -> Wanted:
    """`optional` are those of the model's inputs that the table may lack."""
    data, train = config.data, config.model.train
    needed_inputs = [name for name in model_inputs if name not in optional]
    settings: dict[str, str] = {}
    for setting, names in _columns_by_setting(config, spec, needed_inputs).items():
        settings |= {name: setting for name in names if name}
    # Behind a filter or in a table of counts, the first rows say little about the groups.
    checked_early = []
    if not (data.keep or data.count):
        checked_early = [
            replace(attribute, reference=None, max_numbers=None)
            for attribute in spec.groups.values()
            if not (attribute.bins or attribute.columns)
        ]
    identifiers = (data.person, config.mitigation_settings.id, *spec.list_roles.values())
    return Wanted(
        settings,
        others=train is not None and train.features is None,
        optional=optional,
        groups=checked_early,
        verbatim=bool(train or config.model.is_existing or config.mitigation),
        unused_up_to=_unused_up_to(spec),
        identifiers=[name for name in identifiers if name],
    )


def _columns_by_setting(
    config: Config, spec: AuditSpec, model_inputs: Sequence[str]
) -> dict[str, Sequence[str | None]]:
    data, train, prediction = config.data, config.model.train, config.model.prediction
    columns: dict[str, Sequence[str | None]] = {
        "label.column": [config.label.column] if config.label else []
    }
    keys = [key for key in spec.keys.values() if not key.columns]
    for section in KEY_SECTIONS:
        columns[section] = [key.name for key in keys if key.section == section]
    columns |= {
        "groups' probabilities": list(spec.probabilities.values()),
        "groups' columns": list(spec.boxes.values()),
        "model.score.within": list(spec.list_roles.values()),
        "outcomes": spec.outcomes,
        "data.period.column": [spec.period.column] if spec.period else [],
        "data.keep": list(data.keep),
        "data.person": [data.person],
        "data.weight": [data.weight],
        "data.count": [data.count],
        "model.prediction.column": [prediction.column] if prediction else [],
        "model.score.column": [spec.score],
        "mitigation.id": [config.mitigation_settings.id],
        "The model's inputs (or, without a signature, model.inputs)": model_inputs,
    }
    if train:
        columns["model.train.features"] = train.features or []
        columns["model.train.proxies"] = train.proxies
        columns["model.train.categorical"] = train.categorical
    return columns


def _unused_up_to(spec: AuditSpec) -> float:
    """A table of counts is always searched for totals, and one of cases only if it is short."""
    if spec.count:
        return inf
    return _SHORT_FILE_BYTES if may_hold_totals(spec, task_of(spec).rows) else 0


def prepare(table: Table, config: Config, spec: AuditSpec) -> Table:
    """Filter the rows, and add a column for each of the spec's roles."""
    table = with_named_periods(table)
    if spec.count and config.data.keep:  # to tell how many people the filter leaves out
        table = table.with_columns(count=numbers_among(table.cells(spec.count)))
    table = table.keep(config.data.keep)
    if spec.period:
        table = _with_local_times(table, spec.period.column)
    named = _named_roles(spec)
    table = table.with_columns(**{role: nw.col(table.column(name)) for role, name in named.items()})
    prediction = config.model.prediction
    counts_decisions = bool(prediction and prediction.counts)
    if numbers := _numeric_roles(table, spec, counts_decisions=counts_decisions):
        table = table.with_columns(**numbers)
    table = replace(table, frame=with_boxes_joined(table.frame, spec))
    _refuse_totals(table, spec, named, counts_decisions=counts_decisions)
    if prediction and prediction.counts:
        return _one_row_a_decision(table, prediction.column)
    is_zero_positive = spec.label is not None and "0" in binary_keys(spec.label.positive)
    if is_zero_positive and prediction and not prediction.positive:
        raise InputError(
            "label.positive makes 0 (or false) the positive label, so a predicted 0 could mean "
            "either. Say which value is the positive decision, in model.prediction.positive."
        )
    return table


def _with_local_times(table: Table, name: str) -> Table:
    """A time counts in the zone that its file names."""
    zone = table.zone(name)
    if not zone:
        return table
    return replace(table, frame=table.engine.clock_time(table.frame, table.column(name), zone))


def _named_roles(spec: AuditSpec) -> dict[str, str]:
    """The name of the column that has each role."""
    named = {role: key.name for role, key in spec.keys.items() if not key.columns}
    for role in ("label", "decision", "period"):
        if part := getattr(spec, role):
            named[role] = part.column
    for role in ("person", "score", "weight", "count"):
        if name := getattr(spec, role):
            named[role] = name
    return named | spec.plain_columns


def _numeric_roles(table: Table, spec: AuditSpec, *, counts_decisions: bool) -> dict[str, nw.Expr]:
    """They are parsed here, where the file's decimal mark and row numbers are known."""
    named = _named_roles(spec)
    amounts = task_of(spec).rows.number_roles

    def cells(role: str) -> Cells:
        return replace(table.cells(named[role]), column=role)

    numbers = {}
    for role, key in spec.keys.items():
        is_text_factor = role in spec.factors and table.dtype(key.name) == nw.String
        if key.bins or (is_text_factor and is_measure(cells(role), key)):
            numbers[role] = parse_numbers(cells(role), key.unknown)
    for role in spec.probabilities:
        numbers[role] = parse_numbers(cells(role))
    for role in spec.outcome_roles:
        numbers[role] = as_outcome(cells(role))
    if spec.label and "label" in amounts:
        numbers["label"] = parse_numbers(cells("label"), spec.label.unknown)
    never_blank = ["score", "weight", "count"]
    if "decision" in amounts or counts_decisions:
        never_blank.append("decision")
    for role in never_blank:
        if role in named:
            numbers[role] = parse_numbers(cells(role), if_blank=_LEAVE_OUT)
    return numbers


def _refuse_totals(
    table: Table, spec: AuditSpec, named: Mapping[str, str], *, counts_decisions: bool
) -> None:
    used = {table.spelt(name) for name in named.values()}
    schema = table.frame.collect_schema()
    others = [
        name
        for name in table.names
        if name not in used and can_mark_totals(schema[table.column(name)])
    ]
    unused = unused_roles(others)
    if unused:
        columns = {role: nw.col(table.column(name)) for role, name in unused.items()}
        table = table.with_columns(**columns)
    refuse_total_rows(
        table.frame,
        spec,
        task_of(spec).rows,
        {**named, **unused},
        counts_decisions=counts_decisions,
    )


def _one_row_a_decision(table: Table, name: str) -> Table:
    """From a row of applicants and selected, one for the selected and one for the rest."""
    selected = as_number(Cells(table.frame, "decision", name)).cast(nw.Float64)
    everyone = as_number(Cells(table.frame, "count", "data.count")).cast(nw.Float64)
    cells = table.cells(name)
    if value := cells.example(selected > everyone):
        raise InputError(
            f"{cells.name} holds {value}, more than data.count there. Check that the two columns "
            "are not swapped."
        )
    positives = table.frame.with_columns(count=selected).with_columns(decision=nw.lit(1))
    others = table.frame.with_columns(count=everyone - selected).with_columns(decision=nw.lit(0))
    return replace(table, frame=nw.concat([positives, others]))
