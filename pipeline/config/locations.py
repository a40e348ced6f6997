"""The rules for the settings that say where the cases and their labels are."""

import re

from faircode.toolkit.basics import InputError, value_key
from pipeline.config.sections import Data, Label

DATABASES = ("postgresql", "sqlite", "duckdb", "snowflake", "bigquery", "databricks")
_SCHEME = re.compile(r"(\w+)(?:\+\w+)?://")  # SQLAlchemy's addresses name a driver after the +


def database_kind(address: str) -> str | None:
    """Which of the DATABASES an address leads to."""
    found = _SCHEME.match(address)
    scheme = found[1].lower() if found else None
    if scheme == "postgres":
        return "postgresql"
    return scheme if scheme in DATABASES else None


def is_connection(location: str) -> bool:
    """Whether it is a database's address, or a variable that stands for a whole one."""
    return bool(database_kind(location) or re.fullmatch(r"\$\{\w+\}", location))


def unknown_connection() -> InputError:
    """The address is not repeated, since a password could stand anywhere in it."""
    return InputError(
        "data.connection must be an address such as postgresql://user:${PASSWORD}@host/database "
        f"or sqlite:///decisions.db. It can start with {', '.join(DATABASES)}."
    )


def check_locations(data: Data, label: Label | None) -> None:
    """What depends on the kind of a file is checked when the file is found."""
    _check_data(data)
    if label:
        _check_label(label, data)


def _check_data(data: Data) -> None:
    if data.engine == "spark":
        for setting in ("connection", "query", "version"):
            if getattr(data, setting) is not None:
                raise InputError(f"data: `{setting}` does not go with `engine: spark`")
        if (data.path is None) == (data.table is None):
            raise InputError("data: on Spark, give either `path` or a catalog `table`")
    elif data.path is None and data.connection is None:
        if data.table:
            raise InputError(
                "data: `table` needs a database's `connection`, or for a Spark catalog table "
                "`engine: spark`"
            )
        raise InputError("data: give `path`, the file to read, or a database's `connection`")
    if data.path and data.connection:
        raise InputError("data: give either `path` or `connection`")
    if data.table and data.query:
        raise InputError("data: give either `table` or `query`")
    if data.connection and not (database_kind(data.connection) or data.connection[:2] == "${"):
        raise unknown_connection()


def _check_label(label: Label, data: Data) -> None:
    is_apart = bool(label.path or label.table)
    if label.key and not is_apart:
        raise InputError("label.key needs the table that has the labels, in label.path")
    if not is_apart:
        return
    if not label.key:
        raise InputError(
            "labels from a second table need label.key, the column that names a case in both"
        )
    if value_key(label.column) in map(value_key, label.key):
        raise InputError("label.key names a case, so it cannot be label.column too")
    if data.count:
        raise InputError("labels from a second table need a row for each case, so drop data.count")
