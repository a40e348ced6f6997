"""Labels and decisions as 1, 0 or BLANK."""

from dataclasses import replace
from typing import Any

from faircode.errors import InputError, listing
from faircode.spec import Binary
from faircode.values import BLANK, Codes, Column, as_list, value_key

_TRUTH = {"true": "1", "false": "0"}
_ZERO_ONE = {"0", "1"}


def _key(value: Any) -> str:
    key = value_key(value)
    return _TRUTH.get(key, key)


def binary_keys(values: Any) -> set[str]:
    """Values in the form in which they are matched, where true is 1 and false is 0."""
    return {_key(value) for value in as_list(values)}


def encode_binary(column: Column, coding: Binary) -> Codes:
    """`positive` may be left out for 0/1 and true/false, and `negative` for one other value."""
    positives, negatives, unknowns = map(
        binary_keys, (coding.positive, coding.negative, coding.unknown)
    )
    found = {_key(text): text for text in column.names if _key(text) not in unknowns}
    hint = f" {coding.if_numbers}".rstrip() if all(map(str.isdigit, found)) else ""
    if not positives:
        if found and not found.keys() & _ZERO_ONE:
            raise InputError(
                f"{coding.name} holds {listing(found.values())}. "
                f"Say which values mean yes, in `{coding.setting}positive`.{hint}"
            )
        positives, negatives = {"1"}, negatives or {"0"}
    if both := positives & negatives:
        raise InputError(f"{coding.name}: {listing(both)} is both positive and negative. Drop one.")
    others = [text for key, text in found.items() if key not in positives | negatives]
    if len(others) > (0 if negatives else 1):
        raise InputError(
            f"{coding.name} holds {listing(others)}, besides the positive "
            f"{listing(sorted(positives))}. List each value under `{coding.setting}positive` or "
            f"`{coding.setting}negative`, or {coding.otherwise}.{hint}"
        )
    keys = map(_key, column.names)
    return column.recode(BLANK if key in unknowns else int(key in positives) for key in keys)


def like_label(decisions: Column, coding: Binary, labels: Column, label: Binary) -> Binary:
    """Decisions with no `positive` of their own are written like the labels, or as 0/1."""
    positives = binary_keys(label.positive)
    if as_list(coding.positive) or not positives:
        return coding
    negatives = binary_keys(label.negative) or (
        binary_keys(labels.names) - positives - binary_keys(label.unknown)
    )
    found = binary_keys(decisions.names)
    if found <= _ZERO_ONE and not found <= positives | negatives and "0" not in positives:
        return coding
    negatives |= binary_keys(coding.negative)
    return replace(coding, positive=positives, negative=negatives)
