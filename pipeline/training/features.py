"""Which columns each strategy gives the model, and the types in which it gets them.

A strategy is a way to train: with the groups among the inputs (baseline), without them
(unawareness), without their proxies too, or with mitigation.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.toolkit.basics import InputError, value_key
from faircode.toolkit.rows import fetch, in_order, survey
from pipeline.config.schema import Config
from pipeline.config.training_sections import Strategy, Train
from pipeline.sources.model_inputs import blank_words, read_inputs
from pipeline.sources.table import Table


def strategy_columns(table: Table, config: Config, train: Train) -> dict[Strategy, list[str]]:
    """Each strategy's inputs, spelt as the file spells them."""

    def spelt(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(table.spelt(name) for name in names))

    features = train.features
    if features is None:
        features = _columns_without_a_role(table, config, train)
    _refuse_label_and_ids([*features, *train.proxies], config)
    proxies = spelt(train.proxies)
    columns: dict[Strategy, list[str]] = {
        "unawareness_proxy_removal": [name for name in spelt(features) if name not in proxies],
        "unawareness": spelt([*features, *proxies]),
        "baseline": spelt([*features, *proxies, *config.group_columns]),
    }
    mitigated = columns[config.mitigation_settings.inputs]
    return columns | {"in_processing": mitigated, "post_processing": mitigated}


def _label_column(config: Config) -> str:
    return config.label.column if config.label else ""


def _columns_without_a_role(table: Table, config: Config, train: Train) -> list[str]:
    with_a_role = [
        _label_column(config),
        config.data.person,
        config.data.weight,
        config.mitigation_settings.id,
        *config.data.keep,
        *config.group_columns,
        *config.outcomes,
        *train.proxies,
    ]
    taken = {value_key(name) for name in with_a_role}
    return [name for name in table.names if value_key(name) not in taken]


def _refuse_label_and_ids(inputs: Sequence[str], config: Config) -> None:
    keys = {value_key(name) for name in inputs}
    label = _label_column(config)
    if value_key(label) in keys:
        raise InputError(f"model.train lists the label {label!r} as an input. Take it out.")
    ids = {"data.person": config.data.person, "mitigation.id": config.mitigation_settings.id}
    for setting, name in ids.items():
        if name and value_key(name) in keys:
            raise InputError(
                f"model.train lists {name!r} as an input, which is like an ID: it is {setting}. "
                "Take it out."
            )


def code_columns(table: Table, config: Config) -> list[str]:
    """The columns whose numbers name categories, going by the config."""
    listed = config.model.train.categorical if config.model.train else []
    groups = [
        name
        for name, group in config.groups.items()
        if not (group.bins or group.probabilities or group.columns)
    ]
    return [table.spelt(name) for name in (*listed, *groups)]


def zero_padded(table: Table, features: pd.DataFrame) -> list[str]:
    """Columns such as postcodes. pandas reads them as numbers, but they name categories too."""
    numeric = [str(name) for name in features.select_dtypes("number")]
    written_as_text = [name for name in numeric if table.dtype(name) == nw.String]
    return [name for name in written_as_text if survey(table.cells(name)).zero_padded]


def feature_frame(table: Table, names: Sequence[str], config: Config) -> pd.DataFrame:
    """The columns as pandas reads them for a served model, in types that MLflow has."""
    codes = code_columns(table, config)
    read = read_inputs(table, dict.fromkeys(names), config)
    columns = {}
    for name, values in read.items():
        columns[str(name)] = _feature(table, values, config, is_code=name in codes)
    return pd.DataFrame(columns, read.index)


def _feature(
    table: Table, values: "pd.Series[Any]", config: Config, *, is_code: bool
) -> "pd.Series[Any]":
    name = str(values.name)
    stored = table.dtype(name)
    if stored.is_temporal() or stored.is_nested() or values.dtype.kind == "M":
        kind = "dates" if stored == nw.String else stored
        raise InputError(f"Column {name!r} holds {kind}. Turn it into a number, or leave it out.")
    if pd.api.types.infer_dtype(values) == "boolean":
        if values.hasnans:
            return values.astype(object).where(values.notna(), np.nan)
        return values.astype(bool)
    if values.dtype.kind == "i" and not values.hasnans:
        return values.astype("int64")
    if values.dtype.kind in "iuf" or stored.is_numeric():
        return values.astype("float64")

    # pandas sees text. It may still be numbers, written with a decimal comma or a currency.
    cells = survey(table.cells(name), blank_words(table, name, config))
    if is_code or cells.zero_padded or not cells.mostly_numbers:
        return values.astype("str")
    parsed = cells.parsed("Correct it, or list the column under model.train.categorical.")
    return fetch(in_order(table.frame.select(number=parsed)))["number"].astype(float)
