"""Numbers as the report prints them. Templates get these as filters."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from faircode.measures.means import CORRELATION
from faircode.measures.metrics import Metric
from faircode.measures.units import NUMBER
from faircode.present.wording import amount, beside, figure, percent, series, shortened, value_text
from faircode.spec import Rules
from faircode.tasks import measure_named, metric_named, task_of


def _minus(text: str) -> str:
    return text.replace("-", "−")


def few(names: Iterable[str], most: int = 3) -> str:
    return series([shortened(name) for name in names], most)


def _cutoff(level: float | None) -> str:
    if level is None:
        return "nobody"
    return "everybody" if level < -1e300 else f"a score of {_minus(f'{level:.6g}')} or more"


def style_of(metric: Metric) -> str:
    """The filter that prints its values."""
    if metric.is_ratio:
        return "ratio"
    if metric.measure.unit is NUMBER:
        return "coefficient"
    return "deviations" if metric.is_standardised else "points"


def filters(rules: Rules, tolerances: Mapping[str, Any]) -> dict[str, Callable[..., str]]:
    """A figure gets more digits where rounding would hide which side of a limit it is on."""
    is_amount = rules.task == "regression"
    gaps: list[float] = [rules.small_accuracy_gap]
    ratios: list[float] = []
    for metric in task_of(rules).metrics:
        own = metric.under(rules, tolerances)
        (ratios if metric.is_ratio else gaps).extend((*metric.band(rules), *metric.band(own)))
    in_points, ratios = [100 * gap for gap in set(gaps) if gap > 0], list(set(ratios))

    def points(value: float) -> str:
        return amount(value, rules) if is_amount else _minus(beside(value * 100, in_points, 1))

    def rate(value: float, name: str | None = None) -> str:
        """Without the rate's name, it is taken for one in the task's usual unit."""
        if name:
            return value_text(measure_named(name), value, rules)
        return points(value) if is_amount else percent(value)

    def rate_span(row: Any) -> str:
        ends = (rate(end, row.rate).removesuffix("%") for end in (row.ci_low, row.ci_high))
        return " to ".join(ends)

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
        "number": figure,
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
        "points_setting": figure if is_amount else lambda value: f"{value * 100:g}",
        "ratio": lambda value: _minus(beside(value, ratios, 2)),
        "shortened": shortened,
        "signed_points": signed("points"),
        "signed_deviations": signed("deviations"),
        "signed_ratio": lambda value: found["ratio"](value),
        "deviations": lambda value: _minus(beside(value, [rules.deviations or 0], 2)),
        "coefficient": lambda value: value_text(CORRELATION, value, rules),
        "signed_coefficient": signed("coefficient"),
        "rate": rate,
        "rate_end": lambda value: rate(value).removesuffix("%"),
        "rate_of": lambda metric: metric_named(metric).measure.name,
        "rate_span": rate_span,
        "span": span,
        "styled": lambda value, style: found[style](value),
        "words": lambda name: name.replace("_", " "),
    }
    return found
