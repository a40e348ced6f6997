"""The counts that several classes would have, from the confusion matrix that a user expects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from faircode.counts import Counts
from faircode.errors import InputError, listing, suggestion
from faircode.group_counts import Confusion, GroupCounts
from faircode.spec import MAX_CLASSES, Rules
from faircode.tasks.multiclass.class_rules import class_sets
from faircode.values import Floats, binary_key, binary_keys, shares_by_name, spelling

EXPECTED_OF_CLASSES = ("confusion", "selection_rate")


def expected_classes(figures: Mapping[str, Any], rules: Rules, rows: int) -> Counts:
    if len(figures) != 1:
        raise InputError(
            "Give confusion, as {true class: {given class: rows or share}}. For an audit without "
            "labels, give selection_rate alone, as {class: share}."
        )
    has_labels = "confusion" in figures
    if has_labels:
        shares = _by_true_and_given(figures["confusion"])
    else:
        given = shares_by_name(figures["selection_rate"], "selection_rate")
        shares = {(name, name): share for name, share in given.items()}

    classes = _in_order(list(dict.fromkeys(name for pair in shares for name in pair)), rules)
    matrix = np.array([[shares.get((true, given), 0) for given in classes] for true in classes])
    matrix = np.round(matrix / matrix.sum() * rows)
    right = int(matrix.trace())
    overall = Confusion(tp=right, fn=int(matrix.sum()) - right)
    totals: dict[str, GroupCounts] = {
        name: _against_the_rest(matrix, [own in members for own in classes])
        for name, members in class_sets(replace(rules, classes=classes)).items()
    }
    if not has_labels:
        overall = overall.without_labels()
        totals = {name: counts.without_labels() for name, counts in totals.items()}
    return Counts(overall, (), classes=classes, class_totals=totals)


def _by_true_and_given(confusion: Any) -> dict[tuple[str, str], float]:
    if not (isinstance(confusion, Mapping) and confusion):
        raise InputError("confusion must read {true class: {given class: rows or share}}.")
    return {
        (spelling(true), given): share
        for true, row in confusion.items()
        for given, share in shares_by_name(row, f"confusion[{true!r}]").items()
    }


def _in_order(classes: list[str], rules: Rules) -> tuple[str, ...]:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"Name 2 to {MAX_CLASSES} classes, not {len(classes):,}.")
    by_key = {binary_key(name): name for name in classes}
    for name in (*rules.favoured, *rules.order):
        if binary_key(name) not in by_key:
            raise InputError(f"There is no class {name!r}. {suggestion(name, classes)}")
    if not rules.order:
        return tuple(classes)
    if left_out := [name for name in classes if binary_key(name) not in binary_keys(rules.order)]:
        raise InputError(f"order lacks {listing(left_out)}. List every class.")
    return tuple(by_key[binary_key(name)] for name in rules.order)


def _against_the_rest(matrix: Floats, is_member: list[bool]) -> Confusion:
    sides = np.array([is_member, np.logical_not(is_member)], dtype=float)
    (tp, fn), (fp, tn) = (sides @ matrix @ sides.T).tolist()
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)
