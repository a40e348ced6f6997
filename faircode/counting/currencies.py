"""The signs and codes with which people write amounts of money, in lower case."""

import re
from collections.abc import Iterable

# Each sign, with the codes and other signs that may stand for the same money.
_ALIKE = {
    "$": "usd us$ cad c$ ca$ aud a$ au$ nzd nz$ hkd hk$ sgd s$ twd nt$ mxn mx$ brl r$ ars clp cop",
    "€": "eur euro euros",
    "£": "gbp egp",
    "¥": "jpy cny rmb cn¥ jp¥ ￥ 円 元",
    "₹": "inr pkr rs rs. ₨",
    "₩": "krw ￦ 원",
    "kr": "kr. sek nok dkk isk",
    "fr.": "chf sfr sfr.",
    "zł": "pln",
    "kč": "czk",
    "₽": "rub",
    "₴": "uah",
    "₺": "try",
    "₪": "ils",
    "₦": "ngn",
    "₱": "php",
    "₫": "vnd",
    "฿": "thb",
}
_WITHOUT_A_SIGN = ("aed", "bgn", "huf", "idr", "kes", "myr", "ron", "sar", "zar")
_SIGNS = {name: sign for sign, names in _ALIKE.items() for name in (sign, *names.split())}
_SIGNS |= {code: code for code in _WITHOUT_A_SIGN}


def any_of(currencies: Iterable[str]) -> str:
    """A pattern, which has the longest first so that us$ is not taken for $."""
    return "|".join(map(re.escape, sorted(currencies, key=len, reverse=True)))


CURRENCY = any_of(_SIGNS)


def currencies_in(texts: Iterable[str]) -> list[str]:
    return sorted({name for text in texts for name in re.findall(CURRENCY, text)})


def can_be_the_same(one: str, other: str) -> bool:
    """As $ and USD can, but not USD and CAD."""
    codes = [name for name in (one, other) if re.fullmatch("[a-z]{3}", name)]
    return _SIGNS[one] == _SIGNS[other] and len(codes) < 2
