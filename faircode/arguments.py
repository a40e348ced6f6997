"""Turns the arguments of `faircode.audit` into a table and a spec.

A *column* here is whatever the caller gave for one: its values or, with `data`, its name.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, replace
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
from faircode.counting.yes_or_no import with_boxes_joined
from faircode.errors import InputError, suggestion
from faircode.names import read_names
from faircode.shortlist import Shortlist
from faircode.spec import (
    TWO_TOLERANCES,
    Advice,
    Attribute,
    AuditSpec,
    OutcomeColumn,
    Period,
    Rules,
)
from faircode.tasks import task_of
from faircode.values import as_list, spelling, spellings

_AS_SCORES = (
    "If these are probabilities, pass them as `score=` with a `threshold=`, and y_pred=None."
)
_NUMERIC = ("score", "weight", "count")
_ARGUMENT_OF_ROLE = {
    "label": "y_true",
    "decision": "y_pred",
    "person": "person",
    "period": "period",
    "score": "score",
    "weight": "weight",
    "count": "count",
}

_Sections = Mapping[str, Mapping[str, Any]]  # the columns of groups, controls and slices, by name


def read_arguments(arguments: Mapping[str, Any]) -> tuple[Frame, AuditSpec]:
    """The table, with its columns named by their roles, and its spec."""
    given = defaultdict(lambda: None, arguments)
    data = given["data"]
    sections = {
        section: _named_columns(given[section], section, by_column_name=data is not None)
        for section in ("groups", "controls", "slices")
        if section == "groups" or given[section] is not None
    }
    keys, plain = _columns_by_setting(sections)
    lists, outcomes = _lists(given), _outcomes(given)
    plain |= {f"within.{name}": column for name, column in lists.items()}
    plain |= {f"outcomes.{name}": column for name, column in outcomes.items()}
    columns = {
        role: given[argument]
        for role, argument in _ARGUMENT_OF_ROLE.items()
        if given[argument] is not None
    }
    # `names` has what the spec and messages call each role's column.
    if data is None:
        names = {role: _ARGUMENT_OF_ROLE[role] for role in columns}
    else:
        by_argument = {_ARGUMENT_OF_ROLE[role]: column for role, column in columns.items()}
        _check_names(data, by_argument | keys | plain)
        names = dict(columns)

    spec = _spec(given, sections, names, _shortlist(given, lists), tuple(outcomes))
    task_of(spec).check_request(spec)

    for role, attribute in spec.keys.items():
        if not attribute.columns:
            columns[role] = keys[attribute.setting]
            names[role] = attribute.setting
    for role, setting in _settings_of_plain_columns(spec).items():
        columns[role] = plain[setting]
        names[role] = setting
    try:
        return _table(data, columns, names, spec), spec
    except UnicodeError as error:
        raise InputError(
            f"A column holds text that is not Unicode ({error}). Read its file again with the "
            "right encoding."
        ) from error


def _columns_by_setting(sections: _Sections) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that sort the rows, as under `groups.race`, and those that belong to one group."""
    keys = {}
    of_groups = {}
    for section, columns in sections.items():
        for name, column in columns.items():
            of_each_group = (
                (_boxes(column) or _probabilities(column)) if section == "groups" else {}
            )
            for group, of_group in of_each_group.items():
                of_groups[f"groups.{name}.{group}"] = of_group
            if not of_each_group:
                keys[f"{section}.{name}"] = column
    return keys, of_groups


def _settings_of_plain_columns(spec: AuditSpec) -> dict[str, str]:
    """By their roles, whose order is that of these settings."""
    settings = [f"{own.setting}.{name}" for own in spec.attributes for name in own.probabilities]
    settings += [f"{own.setting}.{name}" for own in spec.attributes for name in own.columns]
    settings += [f"within.{name}" for name in spec.list_roles.values()]
    settings += [f"outcomes.{name}" for name in spec.outcomes]
    return dict(zip(spec.plain_columns, settings, strict=True))


def _lists(given: Mapping[str, Any]) -> dict[str, Any]:
    """The columns that name a row's list. Bare values are one such column."""
    within, has_data = given["within"], given["data"] is not None
    if within is None:
        return {}
    is_named = has_data or hasattr(within, "columns") or getattr(within, "name", None)
    if is_named or isinstance(within, Mapping):
        return _named_columns(within, "within", by_column_name=has_data)
    return {"list": within}


def _outcomes(given: Mapping[str, Any]) -> dict[str, Any]:
    if given["outcomes"] is None:
        return {}
    return _named_columns(given["outcomes"], "outcomes", by_column_name=given["data"] is not None)


def _shortlist(given: Mapping[str, Any], lists: Mapping[str, Any]) -> Shortlist | None:
    top, share, ascending = given["top"], given["top_share"], bool(given["ascending"])
    if top is None and share is None and not (lists or ascending):
        return None
    return Shortlist(top, share, tuple(lists), ascending)


def _spec(
    given: Mapping[str, Any],
    sections: _Sections,
    names: Mapping[str, str],
    shortlist: Shortlist | None,
    outcomes: tuple[str, ...],
) -> AuditSpec:
    _check_attribute_options(given, sections)
    attributes = {
        section: tuple(_attribute(section, name, column, given) for name, column in columns.items())
        for section, columns in sections.items()
    }
    positive, negative = spellings(given["positive"]), spellings(given["negative"])
    label = decision = period = None
    if "label" in names:
        label = OutcomeColumn(names["label"], positive, negative, advice=Advice("y_true"))
    if "decision" in names:
        decision = OutcomeColumn(
            names["decision"], advice=Advice("y_pred", if_fractions=_AS_SCORES)
        )
        if not label:  # Otherwise the decisions are read like the labels.
            decision = replace(decision, positive=positive, negative=negative)
    if "period" in names:
        dating = {key: given[key] for key in ("by", "day_first", "labels_take", "as_of", "format")}
        period = Period(names["period"], **dating)
    return AuditSpec(
        attributes=attributes["groups"],
        controls=attributes.get("controls", ()),
        slices=attributes.get("slices", ()),
        label=label,
        decision=decision,
        period=period,
        threshold=given["threshold"],
        shortlist=shortlist,
        outcomes=outcomes,
        score=names.get("score"),
        weight=names.get("weight"),
        count=names.get("count"),
        person=names.get("person"),
        **read_rules(given),
    )


def read_rules(given: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Rules`, from a call's arguments."""
    names = [rule.name for rule in fields(Rules)]
    rules = {name: given[name] for name in names if given.get(name) is not None}
    words = rules.get("decisions")
    if isinstance(words, Mapping):  # A config gives them so.
        rules["decisions"] = tuple(
            words[side] for side in ("positive", "negative") if side in words
        )
    rules["names"] = read_names(rules.get("names", {}))
    if "tolerance" in rules and "deviations" in rules:
        raise InputError(TWO_TOLERANCES)
    rules["order"] = spellings(given.get("order"))
    task = task_of(Rules(task=rules.get("task", Rules.task)))
    return task.with_defaults(rules)


def _table(data: Any, columns: dict[str, Any], names: dict[str, str], spec: AuditSpec) -> Frame:
    """The columns under their roles, on their own engine where they have one."""
    task_rows = task_of(spec).rows
    binned = [role for role, attribute in spec.keys.items() if attribute.bins]
    numeric = [
        *_NUMERIC,
        *spec.probabilities,
        *spec.outcome_roles,
        *task_rows.number_roles,
        *binned,
    ]
    if data is not None:
        unused = unused_columns(data, list(columns.values()), spec, task_rows)
        frame = with_roles(data, columns | unused, numeric)
        names = names | unused
    elif (in_polars := from_own_series(columns)) is not None:
        frame = in_polars
    else:
        frame = from_series(_aligned(columns, names), names, numeric)
    frame = with_boxes_joined(frame, spec)
    refuse_total_rows(frame, spec, task_rows, names)
    return frame


def _boxes(values: Any) -> dict[str, Any]:
    """Each group's column of 0 and 1, where an attribute is given as `{"columns": ...}`."""
    if not (isinstance(values, Mapping) and set(values) == {"columns"}):
        return {}
    return _named_columns(values["columns"], "columns", by_column_name=True)


def _probabilities(values: Any) -> dict[str, Any]:
    """Each group's column, where an attribute is given by a mapping or a data frame of them."""
    if _boxes(values):
        return {}
    if isinstance(values, Mapping):
        columns = values.get("probabilities", values)
        return {spelling(group): column for group, column in columns.items()}
    if len(getattr(values, "columns", ())) > 1:
        return {spelling(group): values[group] for group in values.columns}
    return {}


def _named_columns(given: Any, section: str, *, by_column_name: bool) -> dict[str, Any]:
    """From a data frame, a mapping, a named series or, with `data`, names of columns."""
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


def _check_attribute_options(given: Mapping[str, Any], sections: _Sections) -> None:
    """These options are given for each attribute, by its name."""
    for_groups = ("reference", "separator")
    options = {option: given[option] for option in (*for_groups, "bins", "merge", "unknown")}
    options["codes"] = dict.fromkeys(as_list(given["codes"]))
    for option, by_name in options.items():
        if by_name is None:
            continue
        if not isinstance(by_name, Mapping):
            raise InputError(f'{option} is keyed by attribute, as in {option}={{"race": ...}}.')
        allowed = ["groups"] if option in for_groups else list(sections)
        known = [name for section in allowed for name in sections[section]]
        for name in by_name:
            if name not in known:
                raise InputError(
                    f"{option} names {name!r}, which is not in {' or '.join(allowed)}. "
                    f"{suggestion(str(name), known)}"
                )


def _attribute(section: str, name: str, column: Any, given: Mapping[str, Any]) -> Attribute:
    def option(key: str) -> Any:
        return (given[key] or {}).get(name)

    reference, bins, merge = option("reference"), option("bins"), option("merge") or {}
    probabilities = _probabilities(column) if section == "groups" else {}
    boxes = _boxes(column) if section == "groups" else {}
    values = column
    if given["data"] is not None and not (probabilities or boxes):
        values = column_of(given["data"], column)
    return Attribute(
        name,
        reference=None if reference is None else spelling(reference),
        bins=None if bins is None else tuple(map(float, spellings(bins))),
        merge={spelling(target): spellings(sources) for target, sources in merge.items()},
        unknown=spellings(option("unknown")),
        codes=name in as_list(given["codes"]),
        section=section,
        # A column that is given by its values goes by its group's name.
        probabilities={
            group: of_group if isinstance(of_group, str) else group
            for group, of_group in probabilities.items()
        },
        separator=option("separator") if section == "groups" else None,
        columns=tuple(boxes),
        order=() if option("separator") else declared_order(values),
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
        names[role]: values.index
        for role, values in columns.items()
        if isinstance(values, pd.Series | pd.DataFrame)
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
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        if is_too_wide(series.dtype):
            series = series.cast(nw.String)
        if series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Datetime):
            return series.to_pandas()  # NumPy would make Python strings, or drop the time zone.
    # NumPy would turn the NaN in a list of strings into the text "nan".
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        hint = f" Take the positive class's column. {_AS_SCORES}" if name == "y_pred" else ""
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.{hint}")
    if array.dtype.kind == "U":  # Arrow reads fixed-width text without making Python strings.
        return pd.Series(pa.array(array), dtype="str")
    return pd.Series(array, dtype=object if array.dtype.kind in "OS" else None, copy=False)
