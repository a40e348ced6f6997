"""Numbers as the report prints them. Templates get these as filters."""

from collections.abc import Callable
from typing import Any

from faircode.present.wording import beside


def _minus(text: str) -> str:
    return text.replace("-", "−")


def count(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float) -> str:
    return f"{value:.1%}"


def percent_setting(value: float) -> str:
    return f"{value * 100:g}%"


def points(value: float) -> str:
    return _minus(f"{value * 100:z.1f}")


def signed_points(value: float) -> str:
    return points(value) if round(value * 100, 1) <= 0 else f"+{points(value)}"


def points_setting(value: float) -> str:
    return f"{value * 100:g}"


def ratio(value: float) -> str:
    return _minus(f"{value:z.2f}")


def fine_ratio(value: float) -> str:
    return beside(value, [0.8], 3)


def number(value: float) -> str:
    return _minus(f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}")


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def span(row: Any, style: str = "points") -> str:
    ends = ("no limit" if end is None else styled(end, style) for end in (row.ci_low, row.ci_high))
    return " to ".join(ends)


def words(name: str) -> str:
    return name.replace("_", " ")


def moment(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"


def shortened(text: str, longest: int = 44) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half + 1 :]}"


def few(names: list[str], most: int = 3) -> str:
    shown = ", ".join(shortened(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def area(value: float) -> str:
    return f"{value:.4f}"


def cutoff(level: float | None) -> str:
    if level is None:
        return "nobody"
    return "everybody" if level < -1e300 else f"a score of {_minus(f'{level:.6g}')} or more"


def styled(value: float, style: str) -> str:
    return FILTERS[style](value)


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function
    for function in (
        area, count, cutoff, few, fine_ratio, moment, number, p_value, percent, percent_setting,
        points, points_setting, ratio, shortened, signed_points, span, styled, words,
    )
}  # fmt: skip
