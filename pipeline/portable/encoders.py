"""What a fitted model's encoders know about each input's values."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .inputs import ModelError, own_copy

# How a blank is written, or comes out where pandas reads a file with its defaults.
BLANKS = ("", "#n/a", "#n/a n/a", "#na", "-1.#ind", "-1.#qnan", "-nan", "1.#ind", "1.#qnan",
          "<na>", "n/a", "na", "nan", "none", "null")  # fmt: skip
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "estimator_", "estimator")


def with_categories(estimator: Any, inputs: pd.DataFrame) -> pd.DataFrame | None:
    """LightGBM and XGBoost take categories in pandas' own type, which no signature can hold.

    None for a model that has no such input.
    """
    stored = _xgboost_categories(estimator, inputs)
    names = stored or _lightgbm_categories(estimator, inputs)
    if not names:
        return None
    typed = inputs.astype(dict.fromkeys(names, "category"))
    for name, known in stored.items():
        if not _is_misread(known, typed[name].cat.categories):
            continue
        # A file may list its categories in another order, or with unused ones.
        typed[name] = typed[name].astype(object).astype("category")
        if _is_misread(known, typed[name].cat.categories):
            raise ModelError(
                f"XGBoost mixes up the categories of {name!r}, as some have letters outside ASCII "
                "and they are not exactly those that it was trained on. Train it on codes, or "
                "audit a column of its decisions."
            )
    return typed


def needs_every_category(estimator: Any, inputs: pd.DataFrame) -> bool:
    """Whether a batch that lacks one of the table's categories would be misread."""
    return any(map(_is_garbled, _xgboost_categories(estimator, inputs).values()))


def _xgboost_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, pa.Array]:
    booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
    if not hasattr(booster, "get_categories") or "c" not in (booster.feature_types or ()):
        return {}
    known = booster.get_categories(export_to_arrow=True)
    if known.empty():  # older releases kept only the codes
        return {}
    pairs = zip(inputs, known.to_arrow(), strict=False)
    return {str(name): values for name, (_, values) in pairs if values is not None}


def _as_bytes(names: pa.Array) -> list[bytes]:
    return list(names.view(pa.binary()).to_pylist())


def _is_garbled(known: pa.Array) -> bool:
    """XGBoost joins the names as bytes, and then cuts them apart by their lengths in letters."""
    return pa.types.is_string(known.type) and not b"".join(_as_bytes(known)).isascii()


def _is_misread(known: pa.Array, given: pd.Index) -> bool:
    if not pa.types.is_string(known.type):
        return False
    names = [str(name) for name in given]
    joined = "".join(names).encode()
    if joined.isascii() and not _is_garbled(known):
        return False
    ends = accumulate(map(len, names), initial=0)
    as_cut = [joined[start:end] for start, end in pairwise(ends)]
    is_unshifted = "".join(names[:-1]).isascii() and set(as_cut) <= set(_as_bytes(known))
    return as_cut != _as_bytes(known) and not is_unshifted


def _booster_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, list[Any]]:
    """Without those that XGBoost garbled, which `with_categories` checks."""
    stored = _xgboost_categories(estimator, inputs)
    legible = {name: known.to_pylist() for name, known in stored.items() if not _is_garbled(known)}
    return legible or _lightgbm_categories(estimator, inputs)


def _lightgbm_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, list[Any]]:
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


def unseen_values(step: Any, rows: Any) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    """For each input that reaches an encoder, its values that the encoder never saw."""
    from sklearn.compose import ColumnTransformer
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.pipeline import FeatureUnion, Pipeline
    from sklearn.utils import _safe_indexing

    if isinstance(step, Pipeline):
        named = rows
        for _, part in step.steps:
            yield from unseen_values(part, named)
            if part is not step.steps[-1][1] and hasattr(part, "transform"):
                # A step may edit what it is given, which its neighbours also get.
                given = own_copy(rows) if isinstance(rows, pd.DataFrame) else deepcopy(rows)
                rows = part.transform(given)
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
    elif isinstance(step, DictVectorizer):
        for name, values in pd.DataFrame(rows).items():
            texts = values[[isinstance(value, str) for value in values]].astype("str")
            yield str(name), texts[~(f"{name}{step.separator}" + texts).isin(step.feature_names_)]
    elif not isinstance(rows, pd.DataFrame):
        return
    elif hasattr(step, "categories_"):
        for (name, values), known in zip(rows.items(), step.categories_, strict=True):
            seen = values.isin(known) | values.isna() & pd.isna(known).any()
            yield str(name), values[~seen]
    elif categories := _booster_categories(step, rows):
        for name, known in categories.items():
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
