"""Find columns that name people, such as IDs and addresses, which a model must not store."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from faircode.toolkit.basics import Codes, InputError, value_key
from pipeline.training.preparation import EMAIL, MAX_CATEGORIES

_PERSONAL_HEADING = re.compile(r"name\b|e-?mail|phone|(?<![a-z])(id|ssn)\b")
_LARGEST_NUMBER = 1e38  # about the most that fits the 32 bits of scikit-learn's trees


def find_identifiers(
    features: pd.DataFrame,
    codes: Collection[str],
    person: Codes | None,
    asked_for: Collection[str],
) -> Iterator[str]:
    """The columns to leave out. One that clearly names people, and is `asked_for`, is refused.

    Columns of numbers are kept, unless they are `codes`, whose numbers name categories.
    """
    asked_keys = {value_key(name) for name in asked_for}
    people = pd.Series(features.index if person is None else person)
    for name, values in features.items():
        if _is_numeric(values):
            if (values.abs() > _LARGEST_NUMBER).any():
                raise InputError(f"Column {name!r} holds infinite numbers. Correct or blank them.")
            if name not in codes:
                continue
        is_asked_for = value_key(name) in asked_keys
        if _differs_for_most_people(values, people) or _holds_email_addresses(values):
            if is_asked_for:
                raise InputError(
                    f"Column {name!r} has a different value for most people, like an ID, a name "
                    "or a date. Leave it out of model.train, or turn it into a number."
                )
            yield str(name)
        elif not is_asked_for and _could_name_people(values):
            yield str(name)


def _is_numeric(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind in "iuf"


def _differs_for_most_people(values: "pd.Series[Any]", people: "pd.Series[Any]") -> bool:
    people_with_a_value = people[values.notna()].nunique()
    return values.nunique() > max(50, people_with_a_value / 2)


def _holds_email_addresses(values: "pd.Series[Any]") -> bool:
    if _is_numeric(values):
        return False
    first = values.dropna()[:1000].astype("str")
    return bool(first.str.contains(EMAIL).mean() > 0.5)


def _could_name_people(values: "pd.Series[Any]") -> bool:
    """For tables where people have several rows each, and nothing says who is who.

    The signs are a heading such as "name", or values so many that the commonest cover few rows.
    """
    shares = values.value_counts(normalize=True)
    if _PERSONAL_HEADING.search(value_key(values.name)) and len(shares) > 20:
        return True
    return len(shares) > 0 and bool(shares[:MAX_CATEGORIES].sum() < 0.5)
