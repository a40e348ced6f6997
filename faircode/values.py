"""One spelling for values that people, spreadsheets and data frames write in several ways.

A value's *spelling* is how it is shown. Its *key* is how it is matched: `Female ` and `FEMALE` are
two spellings with one key. A *code* is a value's position in a list of names.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.errors import InputError

Codes = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
BLANK = -1  # the code of a missing value

# A column of codes with a blank is saved as floats: 1 becomes 1.0. "1.000" may be a thousand.
WHOLE_NUMBER = r"-?(?:0|[1-9]\d*)[.,]00?"
# Characters that take no room, for use inside [] of any engine's regular expressions: soft
# hyphens, zero-width spaces and joiners, marks of direction, variation selectors and the BOM.
INVISIBLE = "\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
SPACES = " \t\r\n\u00a0\u2000-\u200a\u202f\u205f\u3000"
DASHES = "\u2010-\u2015\u2212"
FULL_WIDTH = "\uff01-\uffee"  # and Japanese half-width; NFKC for all would make m2 of m²
# What does not belong in a name, unlike the joiners that shape Persian, Indic scripts and emoji.
_STRAY = re.compile(
    f"(?![\u200c\u200d\ufe00-\ufe0f])[{INVISIBLE}]"
    f"|(?<![^ -\u024f])[{INVISIBLE}]"  # even those, at the start or after a Latin letter
    "|[\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]"  # full-width digits and letters
)


def spelling(value: Any) -> str:
    """The value as text, without stray spaces or a float's tail. Empty where it is missing."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, np.datetime64 | datetime):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if re.fullmatch(WHOLE_NUMBER, text):
        return text.rstrip("0").rstrip(".,")
    return text


def value_key(value: Any) -> str:
    """Equal for values that differ only in how they were typed or stored.

    That covers their type, letter case, spacing, `plain_characters` and a full stop after a word.
    """
    text = spelling(value)
    if not text.isascii():
        text = spelling(plain_characters(text))
    if text.endswith(".") and text[-2:-1].isalpha():
        text = text[:-1]
    return text.casefold()


def plain_characters(text: str) -> str:
    """Without what is invisible, and with ordinary widths, dashes and apostrophes."""
    text = re.sub(f"[{INVISIBLE}]", "", text)
    text = re.sub(f"[{FULL_WIDTH}]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    return unicodedata.normalize("NFC", re.sub(f"[{DASHES}]", "-", text).replace("’", "'"))


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [values]


def spellings(values: Any) -> tuple[str, ...]:
    return tuple(map(spelling, as_list(values)))


@dataclass(frozen=True)
class Column:
    """Rows as codes into a short list of names, so that text is handled once per value."""

    codes: Codes
    names: tuple[str, ...]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    def code(self, name: str) -> int:
        return self._positions.get(name, BLANK)

    def members(self) -> dict[str, Codes]:
        """Each value's positions, in rising order."""
        order = np.argsort(self.codes, kind="stable")
        starts = np.searchsorted(self.codes[order], np.arange(len(self.names) + 1))
        return dict(zip(self.names, np.split(order, starts)[1:-1], strict=True))

    def recode(self, new_codes: Iterable[int]) -> Codes:
        """Each row's new code, given a new code for each name."""
        # BLANK indexes the last entry, and so stays BLANK.
        return np.array([*new_codes, BLANK], dtype=np.int64)[self.codes]


def distinct_values(values: "pd.Series[Any]", rows: Floats | None = None) -> Column:
    """Join the spellings of each value under its most frequent clean one.

    The names come in that order too. `rows` says how many rows each entry stands for.
    """
    codes, uniques = pd.factorize(values)
    raw = Column(codes.astype(np.int64), tuple(spelling(value) for value in np.asarray(uniques)))
    frequency = np.bincount(raw.codes + 1, rows, minlength=len(raw.names) + 1)[1:]
    keys = [value_key(text) for text in raw.names]
    has_strays = [not text.isascii() and bool(_STRAY.search(text)) for text in raw.names]
    best_first = sorted(zip(has_strays, (-frequency).tolist(), raw.names, keys, strict=True))
    by_key: dict[str, str] = {}
    for _, _, text, key in best_first:
        if key:
            by_key.setdefault(key, text)
    position = {key: code for code, key in enumerate(by_key)}
    joined = raw.recode(position.get(key, BLANK) for key in keys)
    return Column(joined, tuple(by_key.values()))


def binary_key(value: Any) -> str:
    """The form in which labels and decisions are matched, where true is 1 and false is 0."""
    key = value_key(value)
    return {"true": "1", "false": "0"}.get(key, key)


def binary_keys(values: Any) -> set[str]:
    return set(map(binary_key, as_list(values)))


def separator_among(values: Iterable[str]) -> str | None:
    """The sign in a value such as `Black; White`, where two of its parts are also values."""
    keys = set(map(value_key, values))
    for sign in ";|,/+&":
        for key in keys:
            parts = {value_key(part) for part in key.split(sign)} if sign in key else set()
            # Numbers such as 1,2 or 1/2 are seldom lists.
            is_a_number = sign in ",/" and all(part.isdecimal() for part in parts)
            if len(parts & keys) >= 2 and not is_a_number:
                return sign
    return None


def roundest(above: float, up_to: float) -> float:
    """The number with the fewest digits in this range."""
    if above < 0 <= up_to:
        return 0.0
    top = Decimal(str(up_to))
    for power in range(top.adjusted(), top.adjusted() - 17, -1):
        rounded = float(top.quantize(Decimal(1).scaleb(power), ROUND_FLOOR))
        if rounded > above:
            return rounded
    return float(up_to)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def shares_by_name(given: Any, setting: str) -> dict[str, float]:
    """The shares, or numbers of rows, that a user gave as a mapping or a pandas series."""
    if not hasattr(given, "items"):
        raise InputError(f'{setting} must give each name its share, as in {{"a": 0.7, "b": 0.3}}.')
    shares = {}
    for name, share in given.items():
        if not (is_number(share) and 0 <= share < np.inf):
            raise InputError(f"{setting} gives {name!r} {share!r}. Use a number, 0 or more.")
        if spelling(name) in shares:
            raise InputError(f"{setting} names {name!r} twice.")
        shares[spelling(name)] = float(share)
    if not any(shares.values()):
        raise InputError(f"{setting} has no share above 0.")
    return shares
