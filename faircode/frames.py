"""Rows of results as data frames."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

_COUNTS = ("numerator", "denominator", "n_group", "n_reference")  # blank only where withheld


def as_frame(rows: Sequence[Any], kind: type) -> pd.DataFrame:
    """Result rows as a table whose columns and types do not depend on what is defined."""
    frame = pd.DataFrame([vars(row) for row in rows], columns=[f.name for f in fields(kind)])
    optional: dict[object, str] = {float | None: "float64", int | None: "Int64"}
    types = {f.name: optional[f.type] for f in fields(kind) if f.type in optional}
    whole = (name for name in _COUNTS if name in types and frame[name].notna().all())
    frame = frame.astype(types | dict.fromkeys(whole, "int64"))
    if "of_class" in frame and (classes := frame.pop("of_class")).notna().any():
        frame["class"] = classes
    return frame
