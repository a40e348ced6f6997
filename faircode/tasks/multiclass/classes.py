"""Codes labels and decisions of several classes, and turns each class into a yes or a no."""

from collections.abc import Collection, Mapping, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from faircode.count_table import CountTable
from faircode.counting.groups import natural_order
from faircode.counting.stray_classes import refuse_stray_classes
from faircode.counts import Picture
from faircode.errors import InputError, listing, suggestion
from faircode.spec import MAX_CLASSES, AuditSpec
from faircode.tasks.binary.rows import NO_AND_YES
from faircode.values import BLANK, Column, Floats, binary_key, binary_keys


def encode_classes(
    labels: Column, decisions: Column, sizes: Floats | None, spec: AuditSpec
) -> tuple[Column, Column]:
    """Both by one list of classes: in the spec's order, or else by name.

    Classes are matched by their `binary_key`, and are spelt as the labels spell them.
    """
    unknown = binary_keys(spec.label.unknown if spec.label else ())
    of_labels = {binary_key(name): name for name in labels.names if binary_key(name) not in unknown}
    names = {binary_key(name): name for name in decisions.names} | of_labels
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"The labels and decisions hold {len(names):,} different values; the limit is "
            f"{MAX_CLASSES} classes. For amounts, use task: regression."
        )
    by_name = _coded(labels, decisions, sorted(names, key=natural_order), of_labels, names)
    refuse_stray_classes(*by_name, sizes, binary_keys([*spec.order, *spec.favoured]))
    if names:
        _check_named_classes(spec, names)
    if not spec.order:
        return by_name
    return _coded(labels, decisions, [binary_key(name) for name in spec.order], of_labels, names)


def _check_named_classes(spec: AuditSpec, names: Mapping[str, str]) -> None:
    """Those that the user named must occur, and an order must have all that occur."""
    for name in spec.favoured:
        if binary_key(name) not in names:
            hint = suggestion(name, sorted(names.values()))
            raise InputError(f"favourable names {name!r}, which never occurs. {hint}")
    left_out = sorted(name for key, name in names.items() if key not in binary_keys(spec.order))
    if spec.order and left_out:
        raise InputError(f"order lacks {listing(left_out)}. List every class.")
    for name in spec.order:
        if binary_key(name) not in names:
            raise InputError(f"order names {name!r}, which never occurs. Leave it out.")


def _coded(
    labels: Column,
    decisions: Column,
    keys: Sequence[str],
    of_labels: Collection[str],
    spelt: Mapping[str, str],
) -> tuple[Column, Column]:
    """By their places among `keys`. A label that is not one of `of_labels` is blank."""
    names = tuple(spelt.get(key, key) for key in keys)
    places = {key: place for place, key in enumerate(keys)}
    label_keys = map(binary_key, labels.names)
    true = labels.recode(places[key] if key in of_labels else BLANK for key in label_keys)
    given = decisions.recode(places[binary_key(name)] for name in decisions.names)
    return Column(true, names), Column(given, names)


def right_or_wrong(table: CountTable) -> CountTable:
    """The table with a right decision as a true positive, and a wrong one as a false negative."""
    labels, decisions = table.keys["label"].codes, table.keys["decision"].codes
    return _as_yes_or_no(table, np.ones(len(labels), bool), labels == decisions)


def against_the_rest(table: CountTable, classes: Sequence[str]) -> CountTable:
    """The table with these classes as positive, and all others as negative."""
    labels, decisions = table.keys["label"], table.keys["decision"]
    codes = [labels.code(name) for name in classes]
    return _as_yes_or_no(table, np.isin(labels.codes, codes), np.isin(decisions.codes, codes))


def _as_yes_or_no(
    table: CountTable, is_true: NDArray[np.bool_], is_given: NDArray[np.bool_]
) -> CountTable:
    labels = np.where(table.keys["label"].codes == BLANK, BLANK, is_true).astype(np.int64)
    decisions = is_given.astype(np.int64)
    table = table.keyed("decision", ("label", "decision"), Column(decisions, NO_AND_YES))
    return table.keyed("label", ("label",), Column(labels, NO_AND_YES))


def occurring_classes(table: CountTable, spec: AuditSpec) -> tuple[str, ...]:
    """Without a class that only withheld rows had, which would give those rows away."""
    names = table.keys["label"].names
    if spec.order:
        return names
    codes = np.union1d(table.keys["label"].codes, table.keys["decision"].codes)
    return tuple(name for code, name in enumerate(names) if code in codes)


def confusion_matrices(table: CountTable, classes: Sequence[str], role: str) -> dict[str, Picture]:
    """Each group's labelled rows, by true and then by given class."""
    by = (role, "label", "decision")
    rows = np.bincount(table.places(by), table.sums["rows"], prod(table.shape(by)))
    # Along each key, place 0 is that of the blanks.
    places = [table.keys["label"].code(name) + 1 for name in classes]
    matrices = rows.reshape(table.shape(by))[1:, places][:, :, places]
    return {
        name: tuple(map(tuple, matrix.tolist()))
        for name, matrix in zip(table.keys[role].names, matrices, strict=True)
        if matrix.any()
    }
