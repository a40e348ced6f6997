"""Find the values in a model's inputs that its encoders never saw.

An encoder takes such a value, like a misspelt town, for nothing at all. The model then answers
without complaint, but not as it would in use. To find the encoders, the model is taken apart and
the rows are followed through its steps.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from .categories import known_categories
from .inputs import BLANKS, own_copy

_QUOTABLE_ROWS = 30  # a value that fewer rows hold may point to a person
# Where searches, calibrators and other wrappers keep the model within them.
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "estimator_", "estimator")

# The name of each input that reaches an encoder, with its cells that the encoder never saw.
_Cells = Iterator[tuple[str, "pd.Series[Any]"]]


class Unseen(TypedDict):
    """The shares of rows with an unseen value and with an unseen blank, and the commonest cells."""

    values: float
    blanks: float
    examples: list[str | None]


def unseen_shares(estimator: Any, inputs: pd.DataFrame) -> dict[str, Unseen]:
    """For each input that reaches an encoder."""
    found = {}
    # Not every model can be taken apart, and its steps may raise anything.
    with suppress(Exception):
        for name, cells in _unseen_cells(estimator, inputs):
            is_blank = cells.isna() | cells.isin(BLANKS)
            rows = cells.value_counts(dropna=False)
            commonest = rows[rows >= _QUOTABLE_ROWS].index[:3]
            found[name] = Unseen(
                values=float((~is_blank).sum() / len(inputs)),
                blanks=float(is_blank.sum() / len(inputs)),
                examples=[None if pd.isna(value) else str(value)[:60] for value in commonest],
            )
    return found


def _unseen_cells(step: Any, rows: Any) -> _Cells:
    from sklearn.compose import ColumnTransformer
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.pipeline import FeatureUnion, Pipeline

    if isinstance(step, Pipeline):
        yield from _in_pipeline(step, rows)
    elif hasattr(step, "encoding_model"):  # a mitigated model
        yield from _unseen_cells(step.encoding_model, rows[step.inputs])
    elif isinstance(step, ColumnTransformer):
        yield from _in_column_transformer(step, rows)
    elif isinstance(step, FeatureUnion):
        for _, part in step.transformer_list:
            yield from _unseen_cells(part, rows)
    elif hasattr(step, "named_estimators_"):  # voting or stacking
        for part in step.named_estimators_.values():
            yield from _unseen_cells(part, rows)
    elif isinstance(step, DictVectorizer):
        yield from _in_dict_vectorizer(step, rows)
    elif isinstance(rows, pd.DataFrame):
        yield from _in_single_step(step, rows)


def _in_pipeline(pipeline: Any, rows: Any) -> _Cells:
    _, last = pipeline.steps[-1]
    with_names = rows
    for _, step in pipeline.steps:
        yield from _unseen_cells(step, with_names)
        if step is not last and hasattr(step, "transform"):
            # A step may edit what it is given, which its neighbours also get.
            given = own_copy(rows) if isinstance(rows, pd.DataFrame) else deepcopy(rows)
            rows = step.transform(given)
            with_names = _with_names(rows, step, with_names)


def _with_names(result: Any, step: Any, rows: Any) -> Any:
    """What a step made of the rows, with column names as long as they can be told."""
    if isinstance(result, np.ndarray) and isinstance(rows, pd.DataFrame):
        with suppress(AttributeError, ValueError):
            names = [name.rpartition("__")[2] for name in step.get_feature_names_out(list(rows))]
            return pd.DataFrame(result, rows.index, names)
        if result.shape == rows.shape:
            return pd.DataFrame(result, rows.index, rows.columns)
    return result


def _in_column_transformer(transformer: Any, rows: Any) -> _Cells:
    from sklearn.utils import _safe_indexing

    for _, step, chosen in transformer.transformers_:
        if np.size(chosen):
            columns = [chosen] if isinstance(chosen, str | int) else chosen
            yield from _unseen_cells(step, _safe_indexing(rows, columns, axis=1))


def _in_dict_vectorizer(vectorizer: Any, rows: Any) -> _Cells:
    for name, values in pd.DataFrame(rows).items():
        texts = values[[isinstance(value, str) for value in values]].astype("str")
        as_features = f"{name}{vectorizer.separator}" + texts
        yield str(name), texts[~as_features.isin(vectorizer.feature_names_)]


def _in_single_step(step: Any, rows: pd.DataFrame) -> _Cells:
    if hasattr(step, "categories_"):  # scikit-learn's encoders
        for (name, values), known in zip(rows.items(), step.categories_, strict=True):
            is_known_blank = values.isna() & pd.isna(known).any()
            yield str(name), values[~(values.isin(known) | is_known_blank)]
        return
    # Boosted trees have a place for blanks, whether they saw any or not.
    categories = known_categories(step, rows)
    if categories:
        for column, known in categories.items():
            yield column, rows[column][~rows[column].isin(known)].dropna()
    elif getattr(step, "_preprocessor", None) is not None:  # scikit-learn's histogram boosting
        for column, cells in _unseen_cells(step._preprocessor, rows):
            yield column, cells.dropna()
    else:
        yield from _in_wrapped_model(step, rows)


def _in_wrapped_model(wrapper: Any, rows: pd.DataFrame) -> _Cells:
    for attribute in _WRAPPED:
        inner = getattr(wrapper, attribute, None)
        if inner is not None:
            yield from _unseen_cells(inner[0] if isinstance(inner, list) else inner, rows)
            return
