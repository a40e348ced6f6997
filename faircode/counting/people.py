"""Tell which rows belong to one person, however that person's name or number is spelt."""

import re

import narwhals as nw

from faircode.counting.engines import Frame, fetch
from faircode.values import DASHES, FULL_WIDTH, INVISIBLE, SPACES, WHOLE_NUMBER, plain_characters

_ACCENTS = "\u0300-\u036f\u3099\u309a\uff9e\uff9f"  # that follow their letter
_ODD = f"[{INVISIBLE}{FULL_WIDTH}{DASHES}’{_ACCENTS}]"


def person_key(frame: Frame, values: nw.Expr) -> nw.Expr:
    """Much as `value_key`, but as a query, since people are too many to bring into memory."""
    text = values.cast(nw.String)
    for written, plain in _odd_characters(frame, text):
        text = text.str.replace_all(written, plain, literal=True)
    text = text.str.replace_all(f"[{SPACES}]+", " ").str.strip_chars()
    whole = text.str.contains(f"^{WHOLE_NUMBER}$")
    key = nw.when(whole).then(text.str.replace_all("[.,]00?$", "")).otherwise(text)
    return nw.when(~values.is_null() & (text != "")).then(key.str.to_lowercase())


def _odd_characters(frame: Frame, text: nw.Expr) -> list[tuple[str, str]]:
    """Those that occur, each with its plain form. Engines share no way to normalise text."""
    odd = frame.filter(text.str.contains(_ODD) & ~text.is_null())
    # Without their digits, a million IDs leave a few different texts.
    shapes = odd.select(shape=text.str.replace_all("[0-9]+", "0")).group_by("shape").agg(nw.len())
    found = set(re.findall(f".[{_ACCENTS}]+|{_ODD}", "\n".join(fetch(shapes)["shape"])))
    longest_first = sorted(found, key=lambda piece: (-len(piece), piece))
    pairs = [(piece, plain_characters(piece)) for piece in longest_first]
    return [(written, plain) for written, plain in pairs if written != plain]
