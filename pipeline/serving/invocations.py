"""The JSON of MLflow's `/invocations`: rows going out, and a table of answers coming back."""

from base64 import b64encode
from collections.abc import Sequence
from decimal import Decimal
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import from_json, to_json

from pipeline.portable.inputs import ModelError
from pipeline.portable.results import as_table

Row = tuple[Any, ...]


def rows_of(inputs: pd.DataFrame) -> list[Row]:
    """As plain Python values, which JSON holds without loss."""
    return list(zip(*(cells_of(values) for _, values in inputs.items()), strict=True))


def cells_of(values: "pd.Series[Any]") -> list[Any]:
    """Every blank becomes NaN, as in a table that pandas has read.

    JSON's null would reach a model under pandas 2 as None, which its imputer does not take for a
    blank. MLflow's own client sends NaN too.
    """
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return values.tolist()
    if values.dtype.kind == "M":
        cells = _times_as_text(values)
    else:
        cells = values.to_numpy(object, copy=True)
    cells[values.isna().to_numpy()] = nan
    if isinstance(values.dtype, pd.StringDtype):
        return list(cells)
    return [_plain(cell) for cell in cells]


def _times_as_text(times: "pd.Series[Any]") -> Any:
    """All with the same digits, since pandas reads a whole column in the format of its first."""
    if times.dt.tz is None:
        return np.datetime_as_string(times.to_numpy()).astype(object)
    in_utc = times.dt.tz_convert(None).to_numpy()
    return np.datetime_as_string(in_utc, timezone="UTC").astype(object)


def _plain(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        return float(cell)
    if isinstance(cell, bytes):
        return b64encode(cell).decode()
    return cell


def request_body(
    columns: Sequence[str], rows: Sequence[Row], *, with_nulls: bool = False, **more: Any
) -> bytes:
    """One line. `with_nulls` is for a server that takes only strict JSON, which has no NaN."""
    request = {"dataframe_split": {"columns": columns, "data": rows}, **more}
    return to_json(
        request,
        inf_nan_mode="null" if with_nulls else "constants",
        fallback=lambda array: array.tolist(),  # NumPy's arrays and numbers within a cell
    )


def parsed_reply(body: bytes) -> dict[str, Any]:
    """No error quotes the reply, which may hold rows."""
    try:
        reply = from_json(body)
    except ValueError:
        raise ModelError("its reply is not JSON, or was cut short.") from None
    if not isinstance(reply, dict):
        raise ModelError("its reply has no `predictions`, as that of MLflow's /invocations has.")
    return reply


def answers_in(reply: dict[str, Any], rows: int) -> pd.DataFrame:
    """The table that the model's result would have given here, with a line for each row sent."""
    predictions = reply.get("predictions")
    if not isinstance(predictions, list | dict):
        raise ModelError("its reply has no `predictions`, as that of MLflow's /invocations has.")
    try:
        if isinstance(predictions, dict):
            predictions = {name: _as_array(values) for name, values in predictions.items()}
        return as_table(predictions, pd.RangeIndex(rows))
    except ModelError:
        raise
    except (ValueError, TypeError, AttributeError):
        raise ModelError("its `predictions` do not have the same form for each row.") from None


def _as_array(values: Any) -> Any:
    """JSON writes a matrix as a list of lists."""
    is_matrix = isinstance(values, list) and values and isinstance(values[0], list)
    return np.array(values) if is_matrix else values
