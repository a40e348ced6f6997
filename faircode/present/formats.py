"""Numbers as the report prints them. Its templates get these formats as filters."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from faircode.measures.digits import beside, figure, percent, with_minus
from faircode.measures.metrics import Metric
from faircode.measures.units import NUMBER, SHARE, Unit
from faircode.names import LONGEST_NAME
from faircode.present.naming import Naming
from faircode.present.wording import series, shortened
from faircode.spec import Rules
from faircode.tasks import measure_named, metric_named, task_of

_FOUR_FIFTHS = 0.8


def few(names: Iterable[str], most: int = 3) -> str:
    """Some of the names, shortened, and the number of the others."""
    return series([shortened(name, LONGEST_NAME) for name in names], most)


def format_of(metric: Metric) -> str:
    """The name of the format that prints its values."""
    if metric.is_ratio:
        return "ratio"
    if metric.is_standardised:
        return "deviations"
    return metric.measure.unit.gap_format


class Formats:
    """A figure gets more digits where rounding would hide which side of a limit it is on.

    `tolerances` are the limits that a gate sets for single metrics. A figure that comes without
    the name of its measure is in the unit of the model's output.
    """

    def __init__(self, rules: Rules, tolerances: Mapping[str, float]) -> None:
        task = task_of(rules)
        self._rules = rules
        self._unit = task.output.unit
        # A metric may rest on a measure that is not reported itself.
        self._units = {m.name: m.unit for metric in task.metrics for m in metric.measures}
        self._gap_limits = [rules.small_accuracy_gap] if rules.small_accuracy_gap else []
        self._ratio_limits: list[float] = []
        for metric in task.metrics:
            ends = {*metric.band(rules), *metric.band(metric.under(rules, tolerances))}
            if metric.is_ratio:
                self._ratio_limits += ends.difference(self._ratio_limits)
            else:
                self._gap_limits += [end for end in ends.difference(self._gap_limits) if end > 0]
        self.by_name = self._every_format()

    def _every_format(self) -> dict[str, Callable[..., str]]:
        rules = self._rules
        return {
            "area": "{:.3f}".format,
            "coefficient": lambda value: NUMBER.value(value, rules),
            "count": "{:,.0f}".format,
            "cutoff": _cutoff,
            "deviations": lambda value: with_minus(beside(value, [rules.deviations or 0], 2)),
            "exact": lambda value: with_minus(f"{value:.10g}"),
            "few": few,
            "fine_ratio": lambda value: beside(value, [_FOUR_FIFTHS], 3),
            "gap": self.gap,
            "moment": lambda timestamp: f"{timestamp[:10]} {timestamp[11:16]} UTC",
            "number": figure,
            "p_value": self.p_value,
            "pairs": self.pairs,
            "percent": percent,
            "percent_points": lambda value: SHARE.interval_end(value, rules),
            "percent_setting": lambda value: f"{value * 100:g}%",
            "points": self.points,
            "points_setting": self._unit.limit,
            "rate": self.rate,
            "rate_end": lambda value: self._unit.interval_end(value, rules),
            "rate_of": lambda metric: metric_named(metric).measure.name,
            "rate_span": self.rate_span,
            "ratio": self.ratio,
            "shortened": shortened,
            "signed_coefficient": partial(self.signed, style="coefficient"),
            "signed_deviations": partial(self.signed, style="deviations"),
            "signed_points": partial(self.signed, style="points"),
            "signed_ratio": self.ratio,
            "span": self.span,
            "styled": self.styled,
            "words": lambda name: name.replace("_", " "),
        }

    def _unit_of(self, measure: str | None) -> Unit:
        if not measure:
            return self._unit
        return self._units.get(measure) or measure_named(measure).unit

    def rate(self, value: float, measure: str | None = None) -> str:
        return self._unit_of(measure).value(value, self._rules)

    def rate_span(self, estimate: Any) -> str:
        unit = self._unit_of(estimate.rate)
        ends = (estimate.ci_low, estimate.ci_high)
        return " to ".join(unit.interval_end(end, self._rules) for end in ends)

    def points(self, gap: float) -> str:
        """A gap, without the name of its unit."""
        return self._unit.gap_figure(gap, self._rules, self._gap_limits)

    def gap(self, gap: float, measure: str | None = None) -> str:
        """A gap, with the name of its unit."""
        unit = self._unit_of(measure)
        return unit.gap_figure(gap, self._rules, self._gap_limits) + unit.gap_suffix(self._rules)

    def ratio(self, value: float) -> str:
        return with_minus(beside(value, self._ratio_limits, 2))

    def pairs(self, pairs: Iterable[tuple[str, str]], attribute: str | None = None) -> str:
        name = partial(Naming(self._rules).group, attribute)
        return series([f"{name(group)} against {name(other)}" for group, other in pairs], 2)

    def p_value(self, value: float) -> str:
        alpha = self._rules.alpha
        return "<0.001" if value < min(0.001, alpha) else beside(value, [alpha], 3)

    def styled(self, value: float, style: str) -> str:
        """In the format of this name."""
        return self.by_name[style](value)

    def signed(self, value: float, style: str) -> str:
        """With a plus sign, unless it is negative or prints as zero."""
        text = self.styled(value, style)
        prints_as_zero = not text.strip("0.")
        return f"+{text}" if value > 0 and not prints_as_zero else text

    def span(self, row: Any, style: str = "points") -> str:
        """The interval of any row of results."""
        ends = (row.ci_low, row.ci_high)
        return " to ".join("no limit" if end is None else self.styled(end, style) for end in ends)


def _cutoff(level: float | None) -> str:
    if level is None:
        return "nobody"
    if level < -1e300:  # the record holds no infinity
        return "everybody"
    return with_minus(f"a score of {level:.6g} or more")
