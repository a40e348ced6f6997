"""Errors, and the rules by which names and values are spelt and compared."""

from faircode.errors import InputError, listing, suggestion
from faircode.values import (
    BLANK,
    Codes,
    Column,
    Floats,
    as_list,
    binary_key,
    binary_keys,
    separator_among,
    spelling,
    spellings,
    value_key,
)

__all__ = [
    "BLANK",
    "Codes",
    "Column",
    "Floats",
    "InputError",
    "as_list",
    "binary_key",
    "binary_keys",
    "listing",
    "separator_among",
    "spelling",
    "spellings",
    "suggestion",
    "value_key",
]
