"""Numbers as text, with digits enough that rounding never misleads."""

from collections.abc import Sequence

import numpy as np

from faircode.inference.averages import Average

_MOST_PLACES = 9


def with_minus(text: str) -> str:
    """With a true minus sign in place of each hyphen."""
    return text.replace("-", "−")


def beside(value: float, limits: Sequence[float], digits: int) -> str:
    """With more digits wherever rounding would put its size on a limit, or across one."""

    def sides(number: float) -> list[float]:
        return [np.sign(round(abs(number) - limit, _MOST_PLACES)) for limit in limits]

    places = digits
    while places < _MOST_PLACES and sides(round(value, places)) != sides(value):
        places += 1
    return f"{value:z.{places}f}"


def percent(value: float) -> str:
    """Never 0% or 100% unless it is."""
    return f"{beside(value * 100, [0, 100], 1)}%"


def share(rate: Average) -> str:
    """Such as "3 of 12 (25.0%)"."""
    if rate.weighted:
        return f"an estimated {percent(rate.value)}"
    is_weighted = abs(rate.value - rate.events / rate.total) >= 1e-9
    remark = " weighted" if is_weighted else ""
    return f"{rate.events:,} of {rate.total:,} ({percent(rate.value)}{remark})"


def figure(value: float) -> str:
    """A number of any size, to about four digits."""
    if 1e4 <= abs(value) < 1e9:
        return with_minus(f"{value:,.0f}")
    return with_minus(f"{value:z.4g}")
