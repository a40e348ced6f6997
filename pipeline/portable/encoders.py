"""What a fitted model's encoders know about each input's values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# How a blank is written, or comes out where pandas reads a file with its defaults.
BLANKS = ("", "#n/a", "#n/a n/a", "#na", "-1.#ind", "-1.#qnan", "-nan", "1.#ind", "1.#qnan",
          "<na>", "n/a", "na", "nan", "none", "null")  # fmt: skip
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "estimator_", "estimator")


def booster_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, list[Any]]:
    """The inputs that LightGBM or XGBoost was given as categories, with those categories."""
    booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
    if hasattr(booster, "get_categories") and "c" in (booster.feature_types or ()):
        known = booster.get_categories(export_to_arrow=True)
        # Older releases kept only the codes, so only the file's own categories can serve.
        pairs = zip(inputs, [] if known.empty() else known.to_arrow(), strict=False)
        return {str(name): _legible(values) for name, (_, values) in pairs if values is not None}
    booster = getattr(estimator, "booster_", estimator)
    if not (lists := getattr(booster, "pandas_categorical", None)):
        return {}
    # LightGBM keeps the lists in the order of their columns, without the columns' names.
    listed = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    places = [place for place in listed or () if isinstance(place, int)]
    names = [
        str(name)
        for place, (name, values) in enumerate(inputs.items())
        if place in places or not pd.api.types.is_numeric_dtype(values)
    ]
    return dict(zip(names, lists, strict=True)) if len(names) == len(lists) else {}


def _legible(categories: pa.Array) -> list[Any]:
    """XGBoost cuts text into categories at the wrong places where a letter takes two bytes."""
    is_text = pa.types.is_string(categories.type)
    if is_text and not b"".join(categories.view(pa.binary()).to_pylist()).isascii():
        return []
    return list(categories.to_pylist())


def unseen_values(step: Any, rows: Any) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    """For each input that reaches an encoder, its values that the encoder never saw."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import FeatureUnion, Pipeline
    from sklearn.utils import _safe_indexing

    if isinstance(step, Pipeline):
        named = rows
        for _, part in step.steps:
            yield from unseen_values(part, named)
            if part is not step.steps[-1][1] and hasattr(part, "transform"):
                rows = part.transform(rows)
                named = _with_names(rows, part, named)
    elif hasattr(step, "encoding_model"):  # a mitigated model
        yield from unseen_values(step.encoding_model, rows[step.inputs])
    elif isinstance(step, ColumnTransformer):
        for _, part, chosen in step.transformers_:
            if np.size(chosen):
                columns = [chosen] if isinstance(chosen, str | int) else chosen
                yield from unseen_values(part, _safe_indexing(rows, columns, axis=1))
    elif isinstance(step, FeatureUnion) or hasattr(step, "named_estimators_"):
        for _, part in getattr(step, "transformer_list", None) or step.named_estimators_.items():
            yield from unseen_values(part, rows)
    elif not isinstance(rows, pd.DataFrame):
        return
    elif hasattr(step, "categories_"):
        for (name, values), known in zip(rows.items(), step.categories_, strict=True):
            seen = values.isin(known) | values.isna() & pd.isna(known).any()
            yield str(name), values[~seen]
    elif categories := booster_categories(step, rows):
        for name, known in categories.items():
            if known:
                yield name, rows[name][~rows[name].isin(known)].dropna()
    elif (encoder := getattr(step, "_preprocessor", None)) is not None:  # histogram boosting
        yield from ((name, values.dropna()) for name, values in unseen_values(encoder, rows))
    elif inner := [
        getattr(step, name) for name in _WRAPPED if getattr(step, name, None) is not None
    ]:
        yield from unseen_values(inner[0][0] if isinstance(inner[0], list) else inner[0], rows)


def _with_names(result: Any, step: Any, rows: Any) -> Any:
    """What a step made of the rows, with column names as long as they can be told."""
    if isinstance(result, np.ndarray) and isinstance(rows, pd.DataFrame):
        with suppress(AttributeError, ValueError):
            names = [name.rpartition("__")[2] for name in step.get_feature_names_out(list(rows))]
            return pd.DataFrame(result, rows.index, names)
        if result.shape == rows.shape:
            return pd.DataFrame(result, rows.index, rows.columns)
    return result
