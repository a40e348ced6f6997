"""From the arguments of `faircode.audit` to a table and a spec."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from faircode.counting.engines import (
    Frame,
    column_of,
    declared_order,
    from_own_series,
    from_series,
    is_too_wide,
    lazy,
    with_roles,
)
from faircode.counting.total_rows import refuse_total_rows, unused_columns
from faircode.errors import InputError, suggestion
from faircode.spec import (
    TWO_TOLERANCES,
    Advice,
    Attribute,
    AuditSpec,
    Binary,
    Period,
    Rules,
)
from faircode.tasks import task_of
from faircode.values import as_list, spelling, spellings

_AS_SCORES = (
    "If these are probabilities, pass them as `score=` with a `threshold=`, and y_pred=None."
)
_NUMERIC = ("score", "weight", "count")
_ARGUMENTS = {"label": "y_true", "decision": "y_pred", "person": "person", "period": "period"} | {
    r: r for r in _NUMERIC
}


def read_arguments(given: Mapping[str, Any]) -> tuple[Frame, AuditSpec]:
    given = defaultdict(lambda: None, given)
    data = given["data"]
    named = {
        section: _named_columns(given[section], section, by_column_name=data is not None)
        for section in ("groups", "controls", "slices")
        if section == "groups" or given[section] is not None
    }
    keys = {f"{section}.{name}": v for section, own in named.items() for name, v in own.items()}
    chances: dict[str, Any] = {}
    for name, values in named["groups"].items():
        if own := _probabilities(values):
            del keys[f"groups.{name}"]
            chances |= {f"groups.{name}.{group}": column for group, column in own.items()}
    columns = {role: given[name] for role, name in _ARGUMENTS.items() if given[name] is not None}
    names: dict[str, Any] = {role: _ARGUMENTS[role] for role in columns}
    if data is not None:
        _check_names(
            data, {names[role]: column for role, column in columns.items()} | keys | chances
        )
        names = dict(columns)
    coding = {key: spellings(given[key]) for key in ("positive", "negative")}

    dating = {key: given[key] for key in ("by", "day_first", "labels_take", "as_of", "format")}

    def binary(role: str, **values: Any) -> Binary | None:
        advice = Advice(_ARGUMENTS[role], if_fractions=_AS_SCORES * (role == "decision"))
        return Binary(names[role], **values, advice=advice) if role in names else None

    attributes = list(_attributes(named, given))
    spec = AuditSpec(
        attributes=tuple(a for a in attributes if a.section == "groups"),
        controls=tuple(a for a in attributes if a.section == "controls"),
        slices=tuple(a for a in attributes if a.section == "slices"),
        label=binary("label", **coding),
        decision=binary("decision", **({} if "label" in names else coding)),
        threshold=given["threshold"],
        period=Period(names["period"], **dating) if "period" in names else None,
        **{role: names[role] for role in (*_NUMERIC, "person") if role in names},
        **_rules(given),
    )
    task_of(spec).check_request(spec)
    columns |= {role: keys[attribute.setting] for role, attribute in spec.keys.items()}
    columns |= dict(zip(spec.probabilities, chances.values(), strict=True))
    numeric = [*_NUMERIC, *spec.probabilities, *task_of(spec).rows.number_roles]
    numeric += (role for role, attribute in spec.keys.items() if attribute.bins)
    names |= {role: attribute.setting for role, attribute in spec.keys.items()}
    names |= dict(zip(spec.probabilities, chances, strict=True))
    try:
        if data is not None:
            unused = unused_columns(data, list(columns.values()), spec, task_of(spec).rows)
            frame = with_roles(data, columns | unused, numeric)
            names |= unused
        elif (in_polars := from_own_series(columns)) is not None:
            frame = in_polars
        else:
            frame = from_series(_aligned(columns, names), names, numeric)
        refuse_total_rows(frame, spec, task_of(spec).rows, names)
        return frame, spec
    except UnicodeError as error:
        raise InputError(
            f"A column holds text that is not Unicode ({error}). Read its file again with the "
            "right encoding."
        ) from error


def _rules(given: Mapping[str, Any]) -> dict[str, Any]:
    rules = {f.name: given[f.name] for f in fields(Rules) if given[f.name] is not None}
    if isinstance(words := rules.get("decisions"), Mapping):  # as a config gives them
        rules["decisions"] = tuple(
            words[side] for side in ("positive", "negative") if side in words
        )
    if "tolerance" in rules and "deviations" in rules:
        raise InputError(TWO_TOLERANCES)
    task = task_of(Rules(task=rules.get("task", Rules.task)))
    rules = task.with_defaults(rules)
    return rules | {"order": spellings(given["order"])}


def _probabilities(values: Any) -> dict[str, Any]:
    """Each group's column, where an attribute is given by a mapping or a data frame of them."""
    if isinstance(values, Mapping):
        return {spelling(k): v for k, v in values.get("probabilities", values).items()}
    return (
        {spelling(k): values[k] for k in values.columns}
        if len(getattr(values, "columns", ())) > 1
        else {}
    )


def _named_columns(given: Any, section: str, *, by_column_name: bool) -> dict[str, Any]:
    if hasattr(given, "columns"):
        return {str(name): given[name] for name in given.columns}
    if isinstance(given, Mapping):
        return {str(name): values for name, values in given.items()}
    if getattr(given, "name", None) not in (None, ""):
        return {str(given.name): given}
    if by_column_name and all(isinstance(name, str) for name in as_list(given)):
        return {name: name for name in as_list(given)}
    example = "race" if section == "groups" else "grade"
    raise InputError(
        f'{section} must name each attribute, as in {section}={{"{example}": {example}}}.'
    )


def _attributes(
    named: Mapping[str, Mapping[str, Any]], given: Mapping[str, Any]
) -> Iterator[Attribute]:
    options = {key: given[key] for key in ("reference", "bins", "merge", "unknown")}
    codes = dict.fromkeys(as_list(given["codes"]))
    for option, values in (options | {"codes": codes}).items():
        if values is not None and not isinstance(values, Mapping):
            raise InputError(f'{option} is keyed by attribute, as in {option}={{"race": ...}}.')
        sections = ["groups"] if option == "reference" else list(named)
        known = [name for section in sections for name in named[section]]
        for name in (name for name in values or {} if name not in known):
            raise InputError(
                f"{option} names {name!r}, which is not in {' or '.join(sections)}. "
                f"{suggestion(str(name), known)}"
            )
    for section, name, column in ((s, *item) for s in named for item in named[s].items()):
        reference, bins, merge, unknown = ((values or {}).get(name) for values in options.values())
        chances = _probabilities(column) if section == "groups" else {}
        yield Attribute(
            name,
            None if reference is None else spelling(reference),
            None if bins is None else tuple(map(float, spellings(bins))),
            {spelling(target): spellings(sources) for target, sources in (merge or {}).items()},
            spellings(unknown),
            name in codes,
            section,
            {group: own if isinstance(own, str) else group for group, own in chances.items()},
            order=declared_order(
                column if given["data"] is None or chances else column_of(given["data"], column)
            ),
        )


def _check_names(data: Any, columns: Mapping[str, Any]) -> None:
    known = lazy(data).collect_schema().names()
    for role, column in columns.items():
        if not isinstance(column, str):
            raise InputError(f"With `data`, {role} must be the name of one of its columns.")
        if column not in known:
            raise InputError(f"{role}: there is no column {column!r}. {suggestion(column, known)}")


def _aligned(columns: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, "pd.Series[Any]"]:
    """The columns as series, refused where their rows might not match."""
    series = {role: _as_series(values, names[role]) for role, values in columns.items()}
    if len({len(values) for values in series.values()}) > 1:
        sizes = ", ".join(f"{names[role]} has {len(values):,}" for role, values in series.items())
        raise InputError(f"The columns differ in length: {sizes}.")
    indexed = {
        names[r]: v.index for r, v in columns.items() if isinstance(v, pd.Series | pd.DataFrame)
    }
    for (first, index), (second, other) in pairwise(indexed.items()):
        if not index.equals(other):
            raise InputError(
                f"{first} and {second} have different indexes, so their rows may not match. "
                "Align them with reindex, or pass .to_numpy() to pair them by position."
            )
    return series


def _as_series(values: Any, name: str) -> "pd.Series[Any]":
    if isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        return pd.Series(values, copy=False)
    if isinstance(own := nw.from_native(values, series_only=True, pass_through=True), nw.Series):
        own = own.cast(nw.String) if is_too_wide(own.dtype) else own
        if own.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Datetime):
            return own.to_pandas()  # NumPy would make Python strings, or drop the zone
    # NumPy would turn the NaN in a list of strings into the text "nan".
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        hint = f" Take the positive class's column. {_AS_SCORES}" * (name == "y_pred")
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.{hint}")
    if array.dtype.kind == "U":  # Arrow reads fixed-width text without making Python strings
        return pd.Series(pa.array(array), dtype="str")
    return pd.Series(array, dtype=object if array.dtype.kind in "OS" else None, copy=False)
