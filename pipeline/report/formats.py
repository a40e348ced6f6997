"""Numbers as the report prints them. Templates get these as filters."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from faircode.measures.metrics import Metric, metrics_of
from faircode.present.wording import amount, beside, percent, series, shortened
from faircode.spec import Rules


def _minus(text: str) -> str:
    return text.replace("-", "−")


def number(value: float) -> str:
    return _minus(f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}")


def few(names: Iterable[str], most: int = 3) -> str:
    return series([shortened(name) for name in names], most)


def _cutoff(level: float | None) -> str:
    if level is None:
        return "nobody"
    return "everybody" if level < -1e300 else f"a score of {_minus(f'{level:.6g}')} or more"


def style_of(metric: Metric) -> str:
    """The filter that prints its values."""
    return "ratio" if metric.is_ratio else "deviations" if metric.is_standardised else "points"


def filters(rules: Rules, tolerances: Mapping[str, Any]) -> dict[str, Callable[..., str]]:
    """A figure gets more digits where rounding would hide which side of a limit it is on."""
    is_amount = rules.task == "regression"
    gaps: list[float] = [rules.small_accuracy_gap]
    ratios: list[float] = []
    for metric in metrics_of(rules.task):
        own = metric.under(rules, tolerances)
        (ratios if metric.is_ratio else gaps).extend((*metric.band(rules), *metric.band(own)))
    in_points, ratios = [100 * gap for gap in set(gaps) if gap > 0], list(set(ratios))

    def points(value: float) -> str:
        return amount(value, rules) if is_amount else _minus(beside(value * 100, in_points, 1))

    def signed(style: str) -> Callable[[float], str]:
        return lambda x: "+" * (x > 0 and bool(found[style](x).strip("0."))) + found[style](x)

    def span(row: Any, style: str = "points") -> str:
        ends = (row.ci_low, row.ci_high)
        return " to ".join("no limit" if end is None else found[style](end) for end in ends)

    found: dict[str, Callable[..., str]] = {
        "area": "{:.4f}".format,
        "count": "{:,.0f}".format,
        "cutoff": _cutoff,
        "exact": lambda value: _minus(f"{value:.10g}"),
        "few": few,
        "fine_ratio": lambda value: beside(value, [0.8], 3),
        "moment": lambda timestamp: f"{timestamp[:10]} {timestamp[11:16]} UTC",
        "number": number,
        "p_value": lambda p: (
            "<0.001" if p < min(0.001, rules.alpha) else beside(p, [rules.alpha], 3)
        ),
        "pairs": lambda pairs: series(
            [f"{shortened(a, 30)} against {shortened(b, 30)}" for a, b in pairs], 2
        ),
        "percent": percent,
        "percent_points": lambda value: percent(value)[:-1],
        "percent_setting": lambda value: f"{value * 100:g}%",
        "points": points,
        "points_setting": number if is_amount else lambda value: f"{value * 100:g}",
        "ratio": lambda value: _minus(beside(value, ratios, 2)),
        "shortened": shortened,
        "signed_points": signed("points"),
        "signed_deviations": signed("deviations"),
        "signed_ratio": lambda value: found["ratio"](value),
        "deviations": lambda value: _minus(beside(value, [rules.deviations or 0], 2)),
        "rate": points if is_amount else percent,
        "rate_end": points if is_amount else lambda value: percent(value)[:-1],
        "span": span,
        "styled": lambda value, style: found[style](value),
        "words": lambda name: name.replace("_", " "),
    }
    return found
