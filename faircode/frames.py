"""Rows of results as data frames."""

from collections.abc import Sequence
from dataclasses import Field, fields
from operator import attrgetter
from typing import Any

import pandas as pd

_TYPES_WITH_BLANKS: dict[object, str] = {float | None: "float64", int | None: "Int64"}
_COUNTS = ("numerator", "denominator", "n_group", "n_reference")  # blank only where withheld


def as_frame(rows: Sequence[Any], kind: type) -> pd.DataFrame:
    """Rows of the dataclass `kind`. Columns and types do not depend on what is defined."""
    frame = pd.DataFrame({field.name: _column(rows, field) for field in fields(kind)})
    if "of_class" in frame:
        classes = frame.pop("of_class")
        if classes.notna().any():
            frame["class"] = classes
    return frame


def _column(rows: Sequence[Any], field: Field[Any]) -> "pd.Series[Any]":
    values = list(map(attrgetter(field.name), rows))
    dtype = _TYPES_WITH_BLANKS.get(field.type)
    if dtype and field.name in _COUNTS and None not in values:
        dtype = "int64"
    return pd.Series(values, dtype=dtype)
