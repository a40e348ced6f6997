"""Which columns a strategy gives the model, and the types in which it gets them."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import fetch, in_order
from faircode.counting.numbers import survey
from faircode.errors import InputError
from faircode.values import Codes, value_key
from pipeline.config.schema import Config
from pipeline.config.sections import Strategy, Train
from pipeline.sources.model_inputs import blank_words, read_inputs
from pipeline.sources.table import Table
from pipeline.training.estimators import EMAIL, MAX_CATEGORIES

_PERSONAL = re.compile(r"name\b|e-?mail|phone|(?<![a-z])(id|ssn)\b")


def strategy_columns(table: Table, config: Config, train: Train) -> dict[Strategy, list[str]]:
    def spelt(names: Collection[str]) -> list[str]:
        return list(dict.fromkeys(map(table.spelt, names)))

    data, label = config.data, config.label.column if config.label else ""
    features = train.features
    if features is None:
        roles = [
            label,
            data.person,
            data.weight,
            config.mitigation_settings.id,
            *data.keep,
            *config.groups,
        ]
        taken = {value_key(name) for name in (*roles, *train.proxies)}
        features = [name for name in table.names if value_key(name) not in taken]
    if value_key(label) in map(value_key, [*features, *train.proxies]):
        raise InputError(f"model.train lists the label {label!r} as an input. Take it out.")
    for setting, name in (
        ("data.person", data.person),
        ("mitigation.id", config.mitigation_settings.id),
    ):
        if name and value_key(name) in map(value_key, [*features, *train.proxies]):
            raise InputError(
                f"model.train lists {name!r} as an input, which is like an ID: it is {setting}. "
                "Take it out."
            )
    proxies = spelt(train.proxies)
    columns: dict[Strategy, list[str]] = {
        "unawareness_proxy_removal": [name for name in spelt(features) if name not in proxies],
        "unawareness": spelt([*features, *proxies]),
        "baseline": spelt([*features, *proxies, *config.groups]),
    }
    mitigated = columns[config.mitigation_settings.inputs]
    return columns | {"in_processing": mitigated, "post_processing": mitigated}


def code_columns(table: Table, config: Config) -> list[str]:
    """Columns whose numbers name categories."""
    listed = config.model.train.categorical if config.model.train else []
    groups = [
        name for name, group in config.groups.items() if not (group.bins or group.probabilities)
    ]
    return [table.spelt(name) for name in (*listed, *groups)]


def zero_padded(table: Table, features: pd.DataFrame) -> list[str]:
    """Columns such as postcodes, which pandas reads as numbers."""
    numeric = map(str, features.select_dtypes("number"))
    return [
        n for n in numeric if table.dtype(n) == nw.String and survey(table.cells(n)).zero_padded
    ]


def feature_frame(table: Table, names: Sequence[str], config: Config) -> pd.DataFrame:
    """As pandas reads them, which is how the model will be served, in types that MLflow has."""
    codes = code_columns(table, config)
    read = read_inputs(table, dict.fromkeys(names), config)
    columns = {str(n): _feature(table, values, n in codes, config) for n, values in read.items()}
    return pd.DataFrame(columns, read.index)


def _feature(
    table: Table, values: "pd.Series[Any]", is_code: bool, config: Config
) -> "pd.Series[Any]":
    name = str(values.name)
    dtype = table.dtype(name)
    if dtype.is_temporal() or dtype.is_nested() or values.dtype.kind == "M":
        kind = "dates" if dtype == nw.String else dtype
        raise InputError(f"Column {name!r} holds {kind}. Turn it into a number, or leave it out.")
    if pd.api.types.infer_dtype(values) == "boolean":
        return (
            values.astype(object).where(values.notna(), np.nan)
            if values.hasnans
            else values.astype(bool)
        )
    if values.dtype.kind in "iuf" or dtype.is_numeric():
        return values.astype(
            "int64" if values.dtype.kind == "i" and not values.hasnans else "float64"
        )
    found = survey(table.cells(name), blank_words(table, name, config))
    if is_code or found.zero_padded or not found.mostly_numbers:
        return values.astype("str")
    parsed = found.parsed("Correct it, or list the column under model.train.categorical.")
    return fetch(in_order(table.frame.select(number=parsed)))["number"].astype(float)


def identifiers(
    features: pd.DataFrame, codes: Collection[str], person: Codes | None, listed: Collection[str]
) -> Iterator[str]:
    """Columns to leave out, as each value belongs to a person or two. One asked for is refused."""
    asked = set(map(value_key, listed))
    people = pd.Series(features.index if person is None else person)
    for name, values in features.items():
        numeric = values.dtype.kind in "iuf"
        if numeric and (values.abs() > 1e38).any():
            raise InputError(f"Column {name!r} holds infinite numbers. Correct or blank them.")
        if numeric and name not in codes:
            continue
        holders = people[values.notna()].nunique()
        is_address = (
            not numeric and values.dropna()[:1000].astype("str").str.contains(EMAIL).mean() > 0.5
        )
        if is_address or values.nunique() > max(50, holders / 2):
            if value_key(name) in asked:
                raise InputError(
                    f"Column {name!r} has a different value for most people, like an ID, a name "
                    "or a date. Leave it out of model.train, or turn it into a number."
                )
            yield str(name)
        elif value_key(name) not in asked and _could_name_people(values):
            yield str(name)


def _could_name_people(values: "pd.Series[Any]") -> bool:
    """Where people have several rows each and nothing says who is who."""
    shares = values.value_counts(normalize=True)
    if _PERSONAL.search(value_key(values.name)) and len(shares) > 20:
        return True
    return len(shares) > 0 and bool(shares[:MAX_CATEGORIES].sum() < 0.5)
