"""Labels and decisions of several classes, and each class against the rest."""

from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from faircode.counting.groups import natural_order
from faircode.counts import CountTable
from faircode.errors import InputError, listing, suggestion
from faircode.spec import MAX_CLASSES, AuditSpec
from faircode.values import BLANK, Column, binary_key, binary_keys

_YES_NO = ("0", "1")


def encode_classes(labels: Column, decisions: Column, spec: AuditSpec) -> tuple[Column, Column]:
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
    if (
        true
        and given
        and (
            len(given.keys() & true.keys()) < min(len(given), len(true), 2)
            or _is_shifted(true, given)
        )
    ):
        raise InputError(
            f"The decisions hold {listing(sorted(given.values()))}, and the labels "
            f"{listing(sorted(true.values()))}. Write the classes alike in both."
        )
    for name in (name for name in spec.favoured if found and binary_key(name) not in found):
        hint = suggestion(name, sorted(found.values()))
        raise InputError(f"favourable names {name!r}, which never occurs. {hint}")
    if spec.order and (others := found.keys() - binary_keys(spec.order)):
        raise InputError(
            f"order lacks {listing(sorted(found[key] for key in others))}. List every class."
        )
    for name in (name for name in spec.order if found and binary_key(name) not in found):
        raise InputError(f"order names {name!r}, which never occurs. Leave it out.")
    keys = list(map(binary_key, spec.order)) or sorted(found, key=natural_order)
    names, codes = tuple(found.get(key, key) for key in keys), {k: n for n, k in enumerate(keys)}
    a, b = (
        Column(c.recode(codes[k] if k in own else BLANK for k in map(binary_key, c.names)), names)
        for c, own in ((labels, true), (decisions, given))
    )
    return a, b


def _is_shifted(true: Collection[str], given: Collection[str]) -> bool:
    """As where a model counts its classes from 0, and the labels count from 1."""
    if not all(key.isdigit() for key in (*true, *given)):
        return False
    return "0" in given and "0" not in true and {str(int(key) + 1) for key in given} <= {*true}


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


def occurring(table: CountTable, spec: AuditSpec) -> tuple[str, ...]:
    """A class that only withheld rows had would give those rows away."""
    codes = np.union1d(table.keys["label"].codes, table.keys["decision"].codes)
    return tuple(
        n for code, n in enumerate(table.keys["label"].names) if spec.order or code in codes
    )


def matrices(
    table: CountTable, classes: Sequence[str], role: str
) -> Iterator[tuple[str, tuple[tuple[float, ...], ...]]]:
    """Each group's labelled rows, by true and then by given class."""
    by = (role, "label", "decision")
    rows = np.bincount(table.places(by), table.sums["rows"], prod(table.shape(by)))
    places = [table.keys["label"].code(name) + 1 for name in classes]
    each = rows.reshape(table.shape(by))[1:, places][:, :, places]
    for name, own in zip(table.keys[role].names, each, strict=True):
        if own.any():
            yield name, tuple(map(tuple, own.tolist()))
