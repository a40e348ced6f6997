"""Turn yes-or-no labels and decisions, however they are written, into 1, 0 or BLANK."""

import re
from dataclasses import replace

from faircode.errors import InputError, listing
from faircode.spec import Advice, OutcomeColumn
from faircode.values import BLANK, Codes, Column, binary_key, binary_keys

_ZERO_ONE = {"0", "1"}
_LEAST_TOTAL = 10
_FRACTION = re.compile(r"-?\d*\.\d+(e-\d+)?")


def encode_binary(column: Column, coding: OutcomeColumn) -> Codes:
    """`positive` may be left out for 0/1 and true/false, and `negative` for one other value."""
    positives = binary_keys(coding.positive)
    negatives = binary_keys(coding.negative)
    unknowns = binary_keys(coding.unknown)
    advice = coding.advice
    found = {binary_key(text): text for text in column.names if binary_key(text) not in unknowns}
    _refuse_fractions(set(found), positives | negatives, advice)
    hint = ""
    if advice.if_numbers and all(key.isdigit() for key in found):
        hint = f" {advice.if_numbers}"
    if not positives:
        if found and not found.keys() & _ZERO_ONE:
            raise InputError(
                f"{advice.name} holds {listing(found.values())}. "
                f"Say which values mean yes, in `{advice.setting}positive`.{hint}"
            )
        positives = {"1"}
        negatives = negatives or {"0"}
    if both := positives & negatives:
        raise InputError(f"{advice.name}: {listing(both)} is both positive and negative. Drop one.")
    others = [text for key, text in found.items() if key not in positives | negatives]
    most_others = 0 if negatives else 1
    if len(others) > most_others:
        if any(text.isdecimal() and float(text) >= _LEAST_TOTAL for text in others):
            hint += " If it is the column's sum, delete the row of totals."
        raise InputError(
            f"{advice.name} holds {listing(others)}, besides the positive "
            f"{listing(sorted(positives))}. List each value under `{advice.setting}positive` or "
            f"`{advice.setting}negative`, or {advice.otherwise}.{hint}"
        )
    keys = map(binary_key, column.names)
    return column.recode(BLANK if key in unknowns else int(key in positives) for key in keys)


def _refuse_fractions(found: set[str], named: set[str], advice: Advice) -> None:
    """Scores that were given as decisions. Two values may be fractions if a setting names one."""
    if not advice.if_fractions or (len(found) <= 2 and found & named):
        return
    if any(_FRACTION.fullmatch(key) for key in found - named):
        raise InputError(f"{advice.name} holds fractions, not decisions. {advice.if_fractions}")


def like_label(
    decisions: Column, coding: OutcomeColumn, labels: Column, label: OutcomeColumn
) -> OutcomeColumn:
    """Decisions with no `positive` of their own are written like the labels, or as 0/1."""
    positives = binary_keys(label.positive)
    if coding.positive or not positives:
        return coding
    negatives = binary_keys(label.negative) or (
        binary_keys(labels.names) - positives - binary_keys(label.unknown)
    )
    found = binary_keys(decisions.names)
    are_like_labels = found <= positives | negatives
    if found <= _ZERO_ONE and not are_like_labels and "0" not in positives:
        return coding
    negatives |= binary_keys(coding.negative)
    return replace(coding, positive=sorted(positives), negative=sorted(negatives))
