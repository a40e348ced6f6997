"""The step of a trained model that turns raw columns into numbers for its estimator.

It is made only of scikit-learn's and NumPy's parts, so that the model loads without this project.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from faircode.toolkit.basics import Codes
from pipeline.portable.inputs import BLANKS
from pipeline.training.coarsening import BANDS

MAX_CATEGORIES = 100
EMAIL = r"\S@\S+\.\w"
_LEAST_PEOPLE = 5  # who must share a category before the model may store it
# An encoder needs at least one category. No row has these.
_NO_CODE = -1e30
_NO_TEXT = "\x1f"


def make_preparation(
    features: pd.DataFrame,
    codes: Collection[str],
    encoding: str,
    person: Codes | None = None,
    coarsened: Collection[str] = (),
) -> Any:
    """Fills blanks, scales numbers, and encodes the categories that several people share.

    `codes` are the columns whose numbers name categories. Of those that are `coarsened`, it tells
    apart only the few commonest categories and the rest.
    """
    numeric = list(features.select_dtypes("number"))
    amounts = [name for name in numeric if name not in codes]
    coded = features[[name for name in numeric if name in codes]].astype(float)
    texts = _tidied(features.drop(columns=numeric))
    with_blanks = [name for name in coded if coded[name].hasnans]
    with_blanks += [name for name in texts if texts[name].hasnans]

    for_amounts = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    for_codes = make_pipeline(_as_type(float), _encoder(coded, encoding, person, coarsened))
    for_texts = make_pipeline(*_tidying_steps(), _encoder(texts, encoding, person, coarsened))
    # pandas reads NA and None as blanks or as text, as it is told, so they count as one.
    is_blank = FunctionTransformer(np.isin, kw_args={"test_elements": list(BLANKS)})
    return ColumnTransformer(
        [
            ("numbers", for_amounts, amounts),
            ("codes", for_codes, list(coded)),
            ("texts", for_texts, list(texts)),
            ("blanks", make_pipeline(*_tidying_steps(), is_blank), with_blanks),
        ]
    )


def _tidied(texts: pd.DataFrame) -> pd.DataFrame:
    """As `_tidying_steps` leave them, except that blanks are missing values."""
    tidied: pd.DataFrame = texts.astype("str").apply(lambda values: values.str.strip().str.lower())
    return tidied.where(~tidied.isin(BLANKS))


def _tidying_steps() -> list[Any]:
    return [
        _as_type(object),
        _as_type(str),
        FunctionTransformer(np.strings.strip),
        FunctionTransformer(np.strings.lower),
    ]


def _as_type(dtype: type) -> Any:
    return FunctionTransformer(np.asarray, kw_args={"dtype": dtype})


def _encoder(
    columns: pd.DataFrame, encoding: str, person: Codes | None, coarsened: Collection[str]
) -> Any:
    categories = [
        _shared_values(values, person, BANDS - 1 if name in coarsened else MAX_CATEGORIES)
        for name, values in columns.items()
    ]
    if encoding == "ordinal":
        return OrdinalEncoder(
            categories=categories, handle_unknown="use_encoded_value", unknown_value=-1
        )
    return OneHotEncoder(categories=categories, handle_unknown="ignore", sparse_output=False)


def _shared_values(values: "pd.Series[Any]", person: Codes | None, most: int) -> list[Any]:
    """The commonest values. The model stores these, so none may be a person's own."""
    is_text = values.dtype.kind != "f"
    holders = pd.Series(values.index if person is None else person, values.index)
    people = holders.groupby(values).nunique()
    people = people[people >= _LEAST_PEOPLE]
    if is_text:
        people = people[~people.index.astype("str").str.contains(EMAIL)]
    if people.empty:
        return [_NO_TEXT if is_text else _NO_CODE]
    return sorted(people.nlargest(most).index)
