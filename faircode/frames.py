"""Rows of results as data frames."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import pandas as pd

_TYPES_WITH_BLANKS: dict[object, str] = {float | None: "float64", int | None: "Int64"}
_COUNTS = ("numerator", "denominator", "n_group", "n_reference")  # blank only where withheld


def as_frame(rows: Sequence[Any], kind: type) -> pd.DataFrame:
    """Rows of the dataclass `kind`. Columns and types do not depend on what is defined."""
    columns = fields(kind)
    names = [column.name for column in columns]
    frame = pd.DataFrame(list(map(attrgetter(*names), rows)), columns=names)
    types = {
        column.name: _TYPES_WITH_BLANKS[column.type]
        for column in columns
        if column.type in _TYPES_WITH_BLANKS
    }
    for name in _COUNTS:
        if name in types and frame[name].notna().all():
            types[name] = "int64"
    frame = frame.astype(types)
    if "of_class" in frame:
        classes = frame.pop("of_class")
        if classes.notna().any():
            frame["class"] = classes
    return frame
