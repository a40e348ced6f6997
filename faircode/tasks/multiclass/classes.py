"""Labels and decisions of several classes, and each class against the rest."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from faircode.count_table import CountTable
from faircode.counting.groups import natural_order
from faircode.counting.stray_classes import refuse_stray_classes
from faircode.counts import Picture
from faircode.errors import InputError, listing, suggestion
from faircode.spec import MAX_CLASSES, AuditSpec
from faircode.values import BLANK, Column, Floats, binary_key, binary_keys

_YES_NO = ("0", "1")


def encode_classes(
    labels: Column, decisions: Column, rows: Floats | None, spec: AuditSpec
) -> tuple[Column, Column]:
    """Both by one list of classes: in the spec's order, or else by name."""
    unknown = binary_keys(spec.label.unknown if spec.label else ())
    true, given = ({binary_key(name): name for name in c.names} for c in (labels, decisions))
    true = {key: name for key, name in true.items() if key not in unknown}
    found = given | true
    if len(found) > MAX_CLASSES:
        raise InputError(
            f"The labels and decisions hold {len(found):,} different values; the limit is "
            f"{MAX_CLASSES} classes. For amounts, use task: regression."
        )
    keys = sorted(found, key=natural_order)
    declared = binary_keys([*spec.order, *spec.favoured])
    refuse_stray_classes(*_coded(labels, decisions, keys, true, found), rows, declared)
    for name in (name for name in spec.favoured if found and binary_key(name) not in found):
        hint = suggestion(name, sorted(found.values()))
        raise InputError(f"favourable names {name!r}, which never occurs. {hint}")
    if spec.order and (others := found.keys() - binary_keys(spec.order)):
        raise InputError(
            f"order lacks {listing(sorted(found[key] for key in others))}. List every class."
        )
    for name in (name for name in spec.order if found and binary_key(name) not in found):
        raise InputError(f"order names {name!r}, which never occurs. Leave it out.")
    return _coded(labels, decisions, list(map(binary_key, spec.order)) or keys, true, found)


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
    labels, decisions = table.keys["label"].codes, table.keys["decision"].codes
    return _as_binary(table, np.ones_like(labels), labels == decisions)


def against_the_rest(table: CountTable, classes: Sequence[str]) -> CountTable:
    codes = [table.keys["label"].code(name) for name in classes]
    return _as_binary(table, *(np.isin(table.keys[r].codes, codes) for r in ("label", "decision")))


def _as_binary(table: CountTable, is_true: Any, is_given: Any) -> CountTable:
    labels = np.where(table.keys["label"].codes == BLANK, BLANK, is_true).astype(np.int64)
    given = table.keyed(
        "decision", ("label", "decision"), Column(is_given.astype(np.int64), _YES_NO)
    )
    return given.keyed("label", ("label",), Column(labels, _YES_NO))


def occurring_classes(table: CountTable, spec: AuditSpec) -> tuple[str, ...]:
    """A class that only withheld rows had would give those rows away."""
    codes = np.union1d(table.keys["label"].codes, table.keys["decision"].codes)
    return tuple(
        n for code, n in enumerate(table.keys["label"].names) if spec.order or code in codes
    )


def confusion_matrices(table: CountTable, classes: Sequence[str], role: str) -> dict[str, Picture]:
    """Each group's labelled rows, by true and then by given class."""
    by = (role, "label", "decision")
    rows = np.bincount(table.places(by), table.sums["rows"], prod(table.shape(by)))
    places = [table.keys["label"].code(name) + 1 for name in classes]
    each = rows.reshape(table.shape(by))[1:, places][:, :, places]
    return {
        name: tuple(map(tuple, matrix.tolist()))
        for name, matrix in zip(table.keys[role].names, each, strict=True)
        if matrix.any()
    }
