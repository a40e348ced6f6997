"""Where stored results differ from those that the counts give."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from math import isclose
from typing import Any

_NAMING = ("attribute", "group", "rate", "metric", "code")


def differences(where: str, stored: Any, computed: Any, unchecked: set[str]) -> Iterator[str]:
    if is_dataclass(stored) and is_dataclass(computed):
        names = ", ".join(str(name) for key in _NAMING if (name := getattr(stored, key, None)))
        where, stored, computed = (
            f"{where} ({names})" if names else where,
            vars(stored),
            vars(computed),
        )
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in (key for key in stored | computed if key not in unchecked):
            yield from differences(f"{where} {key}", stored.get(key), computed.get(key), unchecked)
    elif isinstance(stored, tuple | list) and isinstance(computed, tuple | list):
        if len(stored) != len(computed):
            yield f"{where}: the record lists {len(stored)}, and the counts give {len(computed)}."
        else:
            for pair in zip(stored, computed, strict=True):
                yield from differences(where, *pair, unchecked)
    elif stored != computed and not (computed is None and "verdict" in unchecked):
        numbers = isinstance(stored, float) and isinstance(computed, float)
        if not (numbers and isclose(stored, computed, rel_tol=1e-6, abs_tol=1e-9)):
            yield f"{where}: the record says {stored!r}, and the counts give {computed!r}."
