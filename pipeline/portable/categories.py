"""The categorical inputs of XGBoost and LightGBM models.

Both take categories in pandas' own type, which no MLflow signature can hold. So the columns must
be converted, going by the categories that the model stores.
"""

from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa

from .inputs import ModelError


def with_categories(estimator: Any, inputs: pd.DataFrame) -> pd.DataFrame | None:
    """The inputs with their categorical columns converted. None for a model that has none."""
    of_xgboost = _xgboost_categories(estimator, inputs)
    names = list(of_xgboost or _lightgbm_categories(estimator, inputs))
    if not names:
        return None
    typed = inputs.astype(dict.fromkeys(names, "category"))
    for name, known in of_xgboost.items():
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
    return any(_is_garbled(known) for known in _xgboost_categories(estimator, inputs).values())


def known_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, list[Any]]:
    """By input, those that it was trained on. `with_categories` checks any that XGBoost garbled."""
    stored = _xgboost_categories(estimator, inputs)
    legible = {name: known.to_pylist() for name, known in stored.items() if not _is_garbled(known)}
    return legible or _lightgbm_categories(estimator, inputs)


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
    """XGBoost joins the names as bytes, and then cuts them apart by their lengths in letters.

    That goes wrong from the first letter outside ASCII, which takes more than one byte.
    """
    return pa.types.is_string(known.type) and not b"".join(_as_bytes(known)).isascii()


def _is_misread(known: pa.Array, given: pd.Index) -> bool:
    """Whether XGBoost would take one of the given categories for another."""
    if not pa.types.is_string(known.type):
        return False
    names = [str(name) for name in given]
    joined = "".join(names).encode()
    if joined.isascii() and not _is_garbled(known):
        return False
    ends = accumulate(map(len, names), initial=0)
    as_cut = [joined[start:end] for start, end in pairwise(ends)]
    if as_cut == _as_bytes(known):  # garbled just as in training
        return False
    # A long letter in the last name shifts no other name.
    is_unshifted = "".join(names[:-1]).isascii() and set(as_cut) <= set(_as_bytes(known))
    return not is_unshifted


def _lightgbm_categories(estimator: Any, inputs: pd.DataFrame) -> dict[str, list[Any]]:
    booster = getattr(estimator, "booster_", estimator)
    lists = getattr(booster, "pandas_categorical", None)
    if not lists:
        return {}
    # LightGBM keeps the lists in the order of their columns, without the columns' names.
    listed = booster.params.get("categorical_column") or booster.params.get("categorical_feature")
    places = [place for place in listed or () if isinstance(place, int)]
    names = [
        str(name)
        for place, (name, values) in enumerate(inputs.items())
        if place in places or not pd.api.types.is_numeric_dtype(values)
    ]
    if len(names) != len(lists):
        return {}
    return dict(zip(names, lists, strict=True))
