"""Numbers that stand for a blank in a column of measurements, such as -999 or 9999."""

import re

import pandas as pd

_NINES = re.compile(r"-?9+[6-9]")
_FEWEST_ROWS, _NOTICEABLE = 5, 0.005
_APART = 0.1  # of the other values' range, between them and a code of nines


def blank_codes(histogram: pd.DataFrame) -> list[str]:
    """The codes at either end. Each line has `rows` from `low` to `high`, in ascending order."""
    if histogram.empty:
        return []
    lows, highs, rows = (histogram[name].to_numpy() for name in ("low", "high", "rows"))
    first, last = 0, len(rows) - 1
    while first < last and all(map(_is_low_code, (lows[first], highs[first]))):
        first += 1
    while first < last and all(map(_is_nines, (lows[last], highs[last]))):
        last -= 1
    least_apart = _APART * (highs[last] - lows[first])
    ends = []
    if first:
        code, lowest = highs[first - 1], lows[first]
        if lowest >= 0 or lowest - code > least_apart:
            ends.append(slice(first))
    if last < len(rows) - 1 and lows[last + 1] - highs[last] > least_apart:
        ends.append(slice(last + 1, None))
    return [
        str(code)
        for end in ends
        if rows[end].sum() >= max(_FEWEST_ROWS, _NOTICEABLE * rows.sum())
        for low, high in zip(lows[end], highs[end], strict=True)
        for code in _codes_between(int(low), int(high))
    ]


def _is_nines(value: float) -> bool:
    return float(value).is_integer() and bool(_NINES.fullmatch(str(int(value))))


def _is_low_code(value: float) -> bool:
    return value < 0 and (_is_nines(value) or value in (-1, -7, -8, -9))


def _codes_between(low: int, high: int) -> list[int]:
    """One line can hold neighbours such as 9998 and 9999."""
    return list(range(low, min(high, low + 3) + 1))
