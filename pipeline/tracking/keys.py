"""MLflow keys for names that MLflow would refuse."""

import hashlib
import re

_LONGEST = 60


def slug(name: str) -> str:
    """Distinct for distinct names, whatever else is in the run, and blind to letter case."""
    folded = name.casefold()
    if re.fullmatch(rf"[a-z0-9][a-z0-9 _-]{{0,{_LONGEST}}}", folded):
        return folded
    for symbol, word in (("<", "lt"), (">", "gt"), ("+", "plus"), ("×", "x")):
        folded = folded.replace(symbol, f" {word} ")
    readable = "_".join(re.findall(r"[a-z0-9-]+", folded))[:_LONGEST] or "group"
    # Plain names have no dot, so none of them can equal one of these.
    return f"{readable}.{hashlib.sha256(name.casefold().encode()).hexdigest()[:8]}"
