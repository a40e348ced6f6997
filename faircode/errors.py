"""The error for input that cannot be audited, and phrases that its messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the way out."""


def leading(items: Sequence[T], most: int) -> Sequence[T]:
    """The first few, or all of them where that would leave out only one."""
    if len(items) == most + 1:
        return items
    return items[:most]


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cut short where there are many."""
    names = list(names)
    shown = leading(names, limit)
    text = ", ".join(repr(str(name)[:80]) for name in shown)
    if len(shown) < len(names):
        text += f" and {len(names) - len(shown):,} more"
    return text


def suggestion(name: str, known: Sequence[str]) -> str:
    """The way out of a misspelt name: its near match, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Use one of: {listing(known, limit=30)}."
