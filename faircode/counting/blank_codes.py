"""Find numbers that stand for a blank in a column of measurements, such as -999 or 9999."""

import re

import pandas as pd

_NINES = re.compile(r"-?9+[6-9]")
_FEWEST_ROWS, _NOTICEABLE = 5, 0.005
_APART = 0.1  # a code lies at least this share of the other values' range away from them


def blank_codes(histogram: pd.DataFrame) -> list[str]:
    """The codes at either end. Each line has `rows` from `low` to `high`, in ascending order."""
    if histogram.empty:
        return []
    lows, highs, rows = (histogram[name].to_numpy() for name in ("low", "high", "rows"))
    # The lines from `first` to `last` hold real measurements.
    first = 0
    last = len(rows) - 1
    while first < last and _is_low_code(lows[first]) and _is_low_code(highs[first]):
        first += 1
    while first < last and _is_nines(lows[last]) and _is_nines(highs[last]):
        last -= 1
    least_apart = _APART * (highs[last] - lows[first])
    ends = []
    if first > 0 and (lows[first] >= 0 or lows[first] - highs[first - 1] > least_apart):
        ends.append(slice(first))
    if last < len(rows) - 1 and lows[last + 1] - highs[last] > least_apart:
        ends.append(slice(last + 1, None))

    codes: list[int] = []
    for end in ends:
        if rows[end].sum() >= max(_FEWEST_ROWS, _NOTICEABLE * rows.sum()):
            for low, high in zip(lows[end], highs[end], strict=True):
                codes += _codes_between(int(low), int(high))
    return [str(code) for code in codes]


def _is_nines(value: float) -> bool:
    return float(value).is_integer() and bool(_NINES.fullmatch(str(int(value))))


def _is_low_code(value: float) -> bool:
    return value < 0 and (_is_nines(value) or value in (-1, -7, -8, -9))


def _codes_between(low: int, high: int) -> list[int]:
    """One line can hold neighbours such as 9998 and 9999."""
    return list(range(low, min(high, low + 3) + 1))
