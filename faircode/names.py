"""The names that a user gives to columns and their groups. They change words, and never a key."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from faircode.errors import InputError, suggestion
from faircode.values import spelling, value_key

LONGEST_NAME = 100  # characters


@dataclass(frozen=True)
class ColumnName:
    """What readers should see for a column, and for each of its `groups`."""

    name: str | None = None
    groups: dict[str, str] = field(default_factory=dict)


def read_names(given: Mapping[Any, Any]) -> dict[str, ColumnName]:
    """For each column, a name alone or a mapping with `name` and `groups`."""
    if not isinstance(given, Mapping):
        raise InputError('`names` gives each column its name, such as {"ltv": "loan-to-value"}.')
    names = {spelling(column): _column_name(spelling(column), own) for column, own in given.items()}
    if len({value_key(column) for column in names}) < len(given):
        raise InputError("names lists one column twice.")
    _refuse_repeats([own.name for own in names.values() if own.name], "names", "columns")
    return names


def check_named_columns(names: Iterable[str], columns: Sequence[str]) -> None:
    """Refuse a name for a column that is not among these."""
    known = {value_key(column) for column in columns}
    for column in names:
        if value_key(column) not in known:
            raise InputError(f"names.{column} would have no effect. {suggestion(column, columns)}")


def check_named_groups(names: Mapping[str, ColumnName], sorting: Sequence[str]) -> None:
    """Only the columns that sort the rows have groups."""
    check_named_columns((column for column, own in names.items() if own.groups), sorting)


def _column_name(column: str, given: Any) -> ColumnName:
    setting = f"names.{column}"
    if isinstance(given, ColumnName):
        return given
    if not isinstance(given, Mapping):
        return ColumnName(_checked(given, setting))
    for key in given:
        if key not in ("name", "groups"):
            hint = suggestion(str(key), ["name", "groups"])
            raise InputError(f"{setting} has no setting {key!r}. {hint}")
    groups = given.get("groups") or {}
    if not isinstance(groups, Mapping):
        raise InputError(f"{setting}.groups gives each group its name, such as {{2: Women}}.")
    named = {spelling(group): _checked(own, f"{setting}.groups") for group, own in groups.items()}
    _refuse_repeats(list(named.values()), f"{setting}.groups", "groups")
    name = given.get("name")
    return ColumnName(None if name is None else _checked(name, setting), named)


def _checked(name: Any, setting: str) -> str:
    if not isinstance(name, str | int | float) or not 0 < len(spelling(name)) <= LONGEST_NAME:
        raise InputError(f"{setting}: a name is a text of 1 to {LONGEST_NAME} characters.")
    return spelling(name)


def _refuse_repeats(names: list[str], setting: str, things: str) -> None:
    keys = [value_key(name) for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1:
            way_out = "To count them as one, use `merge`." if things == "groups" else "Rename one."
            raise InputError(f"{setting} calls two {things} {name!r}. {way_out}")
