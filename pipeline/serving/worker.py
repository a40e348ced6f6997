"""Run in a model's own environment: load it through pyfunc, and answer each line of input.

A request is the JSON of `/invocations`, with each column's type beside it. This file runs on
Python 3.8 and MLflow 2, where the project is not installed. Its argument is the model's folder.
"""

from __future__ import annotations

import json
import os
import sys
import warnings
from base64 import b64decode
from contextlib import suppress
from datetime import date
from importlib import import_module
from importlib.metadata import distributions
from math import nan
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

# Where MLflow's flavours kept their estimator before `get_raw_model`, which came with 2.16.
_ESTIMATOR_ATTRIBUTES = ("sklearn_model", "lgb_model", "xgb_model", "cb_model")


class Worker:
    def __init__(self, folder: str) -> None:
        import mlflow.pyfunc

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.model = mlflow.pyfunc.load_model(folder, suppress_warnings=True)
        self.unpickled = {}
        for warning in caught:
            if hasattr(warning.message, "original_sklearn_version"):
                self.unpickled["scikit-learn"] = warning.message.original_sklearn_version
        self.estimator = _estimator(self.model)
        self.blank: float | None = nan
        with suppress(RecursionError):
            if _expects_none(self.model._model_impl, set()):
                self.blank = None
        self.categories = _portable("categories")
        self.unseen = _portable("unseen")

    def description(self) -> dict[str, Any]:
        names = _portable("feature_names")
        return {
            "classes": getattr(self.estimator, "classes_", []),
            "feature_names": names.feature_names(self.estimator) if names else [],
            "installed": {found.metadata["Name"]: found.version for found in distributions()},
            "unpickled": self.unpickled,
            "finds_unseen": self.unseen is not None,
        }

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        inputs = _frame(request["dataframe_split"], request["types"], self.blank)
        if request["question"] == "unseen":
            assert self.unseen
            return {"unseen": self.unseen.unseen_shares(self.estimator, inputs)}
        categorical = self.categories and self.categories.with_categories(self.estimator, inputs)
        if categorical is not None:
            inputs = categorical
            if self.model.metadata.signature:  # it cannot hold categories, and would refuse them
                self.model.metadata.signature.inputs = None
        result = _in_order(self.model.predict(inputs), len(inputs))
        return {"predictions": result, "float32": _float32_columns(result)}


def _estimator(model: Any) -> Any:
    with suppress(AttributeError, NotImplementedError):
        return model.get_raw_model()
    inner = model._model_impl
    for attribute in _ESTIMATOR_ATTRIBUTES:
        if hasattr(inner, attribute):
            return getattr(inner, attribute)
    return inner if hasattr(inner, "get_params") else None


def _expects_none(part: Any, seen: set[int]) -> bool:
    """Whether this part of a model, or one within it, was fitted on None for blank text.

    pandas 2 reads a blank as NaN from a CSV file, and as None from Parquet or a database.
    scikit-learn's encoders and imputers take only the one that they know for a blank.
    """
    if id(part) in seen or isinstance(part, (type, ModuleType)):
        return False
    seen.add(id(part))
    if isinstance(part, (list, tuple)):
        return any(_expects_none(inner, seen) for inner in part)
    fields = part if isinstance(part, dict) else getattr(part, "__dict__", {})
    if type(part).__module__.startswith("sklearn."):
        categories = [value for known in fields.get("categories_", ()) for value in known]
        if fields.get("missing_values", nan) is None or any(value is None for value in categories):
            return True
    return any(_expects_none(inner, seen) for inner in fields.values())


def _portable(name: str) -> Any:
    """A module of `pipeline.portable`. Most need Python 3.10 and pyarrow, and are None without.

    The package gets another name, since the model's own code may have a `pipeline`.
    """
    package = ModuleType("faircode_portable")
    package.__path__ = [str(Path(__file__).parent.parent / "portable")]
    sys.modules.setdefault(package.__name__, package)
    try:
        return import_module(f"{package.__name__}.{name}")
    except (ImportError, TypeError, SyntaxError):
        return None


def _frame(split: dict[str, Any], types: list[dict[str, Any]], blank: float | None) -> Any:
    """`blank` is what a blank becomes in a column of text or other objects."""
    import pandas as pd

    columns = {}
    for place, name in enumerate(split["columns"]):
        values = _column([row[place] for row in split["data"]], **types[place])
        if blank is None and types[place]["dtype"] in ("text", "object"):
            values = values.astype(object)
            values[values.isna()] = None
        columns[name] = values
    return pd.DataFrame(columns)


def _column(cells: list[Any], dtype: str, categories: Any = None, ordered: bool = False) -> Any:
    """The column that this environment's pandas would have read."""
    import pandas as pd

    if dtype == "text":
        return pd.Series(cells, dtype=pd.Series(["text"]).dtype)
    if dtype == "category":
        return pd.Series(pd.Categorical(cells, categories, ordered))
    values = pd.Series(cells, dtype=object)
    if dtype == "bytes":
        return values.map(b64decode, na_action="ignore")
    if dtype == "date":
        return values.map(date.fromisoformat, na_action="ignore")
    if dtype.startswith("datetime64"):
        times = pd.to_datetime(values, utc=True)
        return times.dt.tz_convert(dtype.partition(", ")[2].rstrip("]") or None)
    return values.astype(pd.api.types.pandas_dtype(dtype))


def _in_order(result: Any, rows: int) -> Any:
    """JSON drops the index, by which a model may return its results in another order."""
    import pandas as pd

    if isinstance(result, dict):
        return {name: _in_order(values, rows) for name, values in result.items()}
    if not isinstance(result, (pd.Series, pd.DataFrame)):
        return result
    if result.index.name is None and set(result.index) == set(range(rows)):
        result = result.sort_index()
    return result.to_numpy() if isinstance(result, pd.Series) else result


def _float32_columns(result: Any) -> list[str]:
    """They meet a cutoff in their own precision, which JSON would hide."""
    if hasattr(result, "items"):
        return [str(name) for name, values in result.items() if _float32_columns_of(values)]
    return _float32_columns_of(result)


def _float32_columns_of(array: Any) -> list[str]:
    if str(getattr(array, "dtype", "")) != "float32":
        return []
    return [str(place) for place in range(array.shape[1] if array.ndim == 2 else 1)]


def _plain(value: Any) -> Any:
    """For what JSON cannot write by itself."""
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        return {str(name): values.tolist() for name, values in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return None if pd.isna(value) is True else str(value)


def _take_pipes() -> tuple[TextIO, TextIO]:
    """The model's code may print or read, so it gets other streams than the audit's."""
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    return requests, replies


def _failure(error: Exception) -> str:
    return json.dumps({"error": str(error) or type(error).__name__})


def main(folder: str) -> None:
    requests, replies = _take_pipes()
    try:
        worker = Worker(folder)
        print(json.dumps(worker.description(), default=_plain), file=replies, flush=True)
    except Exception as error:  # the model's code is the user's, and may raise anything
        print(_failure(error), file=replies, flush=True)
        return
    for line in requests:
        try:
            reply = json.dumps(worker.answer(json.loads(line)), default=_plain)
        except Exception as error:
            reply = _failure(error)
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
