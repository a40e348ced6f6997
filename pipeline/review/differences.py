"""Where stored results differ from those that the counts give."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from math import isclose
from typing import Any

_NAMING_FIELDS = ("attribute", "group", "rate", "metric", "code")


def differences(
    where: str, stored: Any, computed: Any, unchecked: set[str], *, may_be_undefined: bool = False
) -> Iterator[str]:
    """A sentence for each value that differs, however deep in dataclasses, dicts and lists.

    `where` names the part of the record. Fields whose names are `unchecked` are passed over. With
    `may_be_undefined`, so is a stored value that the counts give none for.
    """

    def within(where: str, stored: Any, computed: Any) -> Iterator[str]:
        if is_dataclass(stored) and is_dataclass(computed):
            yield from within(_with_subjects(where, stored), vars(stored), vars(computed))
        elif isinstance(stored, dict) and isinstance(computed, dict):
            for key in stored | computed:
                if key not in unchecked:
                    yield from within(f"{where} {key}", stored.get(key), computed.get(key))
        elif isinstance(stored, tuple | list) and isinstance(computed, tuple | list):
            if len(stored) != len(computed):
                yield (
                    f"{where}: the record lists {len(stored)}, and the counts give {len(computed)}."
                )
                return
            for stored_item, computed_item in zip(stored, computed, strict=True):
                yield from within(where, stored_item, computed_item)
        elif computed is None and may_be_undefined:
            return
        elif not _is_same(stored, computed):
            yield f"{where}: the record says {stored!r}, and the counts give {computed!r}."

    return within(where, stored, computed)


def _with_subjects(where: str, row: object) -> str:
    subjects = [getattr(row, field, None) for field in _NAMING_FIELDS]
    names = ", ".join(str(subject) for subject in subjects if subject)
    return f"{where} ({names})" if names else where


def _is_same(stored: object, computed: object) -> bool:
    """Another machine may round the last digits otherwise."""
    if isinstance(stored, float) and isinstance(computed, float):
        return isclose(stored, computed, rel_tol=1e-6, abs_tol=1e-9)
    return stored == computed
