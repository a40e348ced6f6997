from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the way out."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cut short where there are many."""
    names = list(names)
    limit += len(names) == limit + 1
    shown = ", ".join(repr(str(name)[:80]) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The way out of a misspelt name: its near match, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Use one of: {listing(known, limit=30)}."
