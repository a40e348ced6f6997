"""Which columns a strategy gives the model, and the types in which it gets them."""

from collections.abc import Collection, Sequence
from typing import Any

import narwhals as nw
import pandas as pd

from faircode import InputError, fetch, value_key
from pipeline.config.schema import Config, Strategy, Train
from pipeline.data.numbers import survey
from pipeline.data.table import Table


def strategy_columns(table: Table, config: Config, train: Train) -> dict[Strategy, list[str]]:
    def spelt(names: Collection[str]) -> list[str]:
        return list(dict.fromkeys(map(table.spelt, names)))

    data, label = config.data, config.label.column if config.label else ""
    features = train.features
    if features is None:
        roles = [label, data.person, data.weight, config.remedy.id, *data.keep, *config.groups]
        taken = {value_key(name) for name in (*roles, *train.proxies)}
        features = [name for name in table.names if value_key(name) not in taken]
    if value_key(label) in map(value_key, [*features, *train.proxies]):
        raise InputError(f"model.train lists the label {label!r} as an input. Take it out.")
    proxies = spelt(train.proxies)
    columns: dict[Strategy, list[str]] = {
        "unawareness_proxy_removal": [name for name in spelt(features) if name not in proxies],
        "unawareness": spelt([*features, *proxies]),
        "baseline": spelt([*features, *proxies, *config.groups]),
    }
    mitigated = columns[config.remedy.inputs]
    return columns | {"in_processing": mitigated, "post_processing": mitigated}


def code_columns(table: Table, config: Config) -> list[str]:
    """Columns whose numbers name categories."""
    listed = config.model.train.categorical if config.model.train else []
    groups = [name for name, group in config.groups.items() if not group.bins]
    return [table.spelt(name) for name in (*listed, *groups)]


def feature_frame(table: Table, names: Sequence[str], config: Config) -> pd.DataFrame:
    """Types are those that pandas gives a clean file, so the logged model takes it as read."""
    codes = code_columns(table, config)
    unknown = {table.spelt(name): group.unknown for name, group in config.groups.items()}
    columns = {
        name: _feature(table, name, name in codes, unknown.get(name, ()))
        for name in dict.fromkeys(names)
    }
    return pd.DataFrame(columns, index=None if columns else range(table.row_count()))


def _feature(table: Table, name: str, is_code: bool, unknown: Sequence[str]) -> "pd.Series[Any]":
    dtype = table.dtype(name)
    values = fetch(table.frame.select(table.column(name))).iloc[:, 0]
    if dtype.is_temporal() or dtype.is_nested():
        raise InputError(f"Column {name!r} holds {dtype}. Turn it into a number, or leave it out.")
    if dtype.is_numeric():
        return values.astype("int64" if dtype.is_integer() and not values.hasnans else "float64")
    if dtype == nw.Boolean and not values.hasnans:
        return values.astype(bool)
    values = values.astype("str")
    if values.str.lower().isin(["true", "false"]).all():
        return values.str.lower() == "true"
    found = survey(table, name, unknown)
    if is_code:
        is_number = not found.misfits["."] and found.filled == values.count() > 0
    else:
        is_number = found.mostly_numbers
    if found.zero_padded or not is_number:
        return values
    parsed = found.parsed("Correct it, or list the column under model.train.categorical.")
    numbers = fetch(table.frame.select(number=parsed))["number"].astype(float)
    whole = values.str.fullmatch(r"[+-]?\d{1,15}", na=False).all()
    return numbers.astype("int64") if whole and not numbers.hasnans else numbers


def refuse_unlearnable(features: pd.DataFrame, codes: Collection[str]) -> None:
    for name, values in features.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        if numeric and (values.abs() > 1e38).any():
            raise InputError(f"Column {name!r} holds infinite numbers. Correct or blank them.")
        # The model would store each such value, which is useless and may name people.
        if (not numeric or name in codes) and values.nunique() > max(50, values.count() / 2):
            raise InputError(
                f"Column {name!r} has a different value in most rows, like an ID, a name or a "
                "date. Leave it out of model.train.features, or turn it into a number."
            )
