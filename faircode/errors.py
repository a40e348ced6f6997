from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the way out."""


def leading(items: Sequence[T], most: int) -> Sequence[T]:
    """The first few, or all of them where that would leave out only one."""
    return items[: most + (len(items) == most + 1)]


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cut short where there are many."""
    names = list(names)
    limit = len(leading(names, limit))
    shown = ", ".join(repr(str(name)[:80]) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The way out of a misspelt name: its near match, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Use one of: {listing(known, limit=30)}."
