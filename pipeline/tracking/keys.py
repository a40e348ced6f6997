"""Turn any name, such as a group's, into a part of a key that MLflow accepts."""

import hashlib
import re

_LONGEST = 60
_SYMBOLS = {"<": "lt", ">": "gt", "+": "plus", "×": "x"}


def slug(name: str) -> str:
    """A plain name in lower case, or else a readable stem with a hash.

    Names that differ in more than letter case get different slugs, the same in every run.
    """
    folded = name.casefold()
    if re.fullmatch(rf"[a-z0-9][a-z0-9 _-]{{0,{_LONGEST}}}", folded):
        return folded
    digest = hashlib.sha256(folded.encode()).hexdigest()[:8]
    for symbol, word in _SYMBOLS.items():
        folded = folded.replace(symbol, f" {word} ")
    readable = "_".join(re.findall(r"[a-z0-9-]+", folded))[:_LONGEST] or "group"
    # Plain names have no dot, so none of them can equal one of these.
    return f"{readable}.{digest}"
