"""The units that measures are in. Each writes its own values and gaps, and gives its own axes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil, floor, inf, log10
from typing import ClassVar, Literal

from faircode.inference.intervals import Interval
from faircode.measures.axis import Axis
from faircode.measures.digits import beside, figure, percent, with_minus
from faircode.spec import Rules
from faircode.values import roundest


class Unit(ABC):
    """A *value* is one group's figure, and a *gap* is the difference between two of them."""

    # The name of the format in which the report's tables print a gap.
    gap_format: ClassVar[str] = "points"
    # How a data frame prints a figure.
    plain_format: ClassVar[str]
    # No two values can differ by this much.
    largest_gap: ClassVar[float] = inf
    # What stands for a value in a chart.
    mark: ClassVar[Literal["bar", "dot"]]

    @abstractmethod
    def gap_suffix(self, rules: Rules) -> str:
        """What follows the figure of a gap."""

    @abstractmethod
    def gaps_in(self, rules: Rules) -> str:
        """Completes "Gaps ..."."""

    def in_a_heading(self, rules: Rules) -> str:
        """What follows a measure's title, to give the unit of the values beneath it."""
        suffix = self.gap_suffix(rules)
        return f",{suffix}" if suffix else ""

    def named_value(self, value: float, rules: Rules) -> str:
        """A value for a sentence, where no heading gives its unit."""
        return self.value(value, rules)

    @abstractmethod
    def value(self, value: float, rules: Rules) -> str:
        """With digits enough to tell it from a limit."""

    def rounded(self, value: float, rules: Rules) -> str:
        """A value of which only the rough size matters."""
        return self.value(value, rules)

    def interval_end(self, value: float, rules: Rules) -> str:
        """A value that stands beside another, which shows the unit."""
        return self.value(value, rules)

    @abstractmethod
    def with_interval(self, value: float, low: float, high: float) -> str:
        """A value and its interval, in brief."""

    @abstractmethod
    def gap_figure(self, gap: float, rules: Rules, limits: Sequence[float]) -> str:
        """A gap without its suffix, with digits enough to tell it from the limits."""

    def gap(self, gap: float, rules: Rules) -> str:
        """The size of a gap, for a sentence."""
        limits = [rules.tolerance, rules.small_accuracy_gap]
        return self.gap_figure(abs(gap), rules, limits) + self.gap_suffix(rules)

    def signed_gap(self, gap: float, rules: Rules) -> str:
        if gap == 0:
            return self.gap(gap, rules)
        sign = "+" if gap > 0 else "−"
        return sign + self.gap(gap, rules)

    @abstractmethod
    def gap_interval(self, low: float, high: float, rules: Rules) -> str:
        """The interval of a gap, for a sentence."""

    @abstractmethod
    def limit(self, limit: float) -> str:
        """A tolerance as it was set, without its suffix."""

    @abstractmethod
    def value_axis(self, title: str, values: Sequence[float]) -> Axis:
        """An axis that holds these values."""

    @abstractmethod
    def pair_axis(self, ends: Sequence[float], least_width: float) -> Axis:
        """An axis for two groups' intervals. Charts that should share a scale share the width."""

    @abstractmethod
    def gap_axis(self, title: str, intervals: Sequence[Interval], limit: float) -> Axis:
        """An axis about zero, for gaps with these intervals and this tolerance."""

    @abstractmethod
    def gap_size_axis(self, title: str, largest: float) -> Axis:
        """An axis from zero, for the sizes of gaps."""


class Share(Unit):
    """A part of some rows. Values are written in percent, and gaps in percentage points."""

    mark = "bar"
    plain_format = "{:.3f}"
    largest_gap = 1

    def gap_suffix(self, rules: Rules) -> str:
        return " points"

    def gaps_in(self, rules: Rules) -> str:
        return "in points"

    def in_a_heading(self, rules: Rules) -> str:
        return ", %"

    def value(self, value: float, rules: Rules) -> str:
        return percent(value)

    def rounded(self, value: float, rules: Rules) -> str:
        return f"{value:.1%}"

    def interval_end(self, value: float, rules: Rules) -> str:
        return percent(value).removesuffix("%")

    def with_interval(self, value: float, low: float, high: float) -> str:
        ends = "–".join(percent(end).removesuffix("%") for end in (low, high))
        return f"{percent(value)} ({ends})"

    def gap_figure(self, gap: float, rules: Rules, limits: Sequence[float]) -> str:
        return with_minus(beside(gap * 100, [100 * limit for limit in limits], 1))

    def gap_interval(self, low: float, high: float, rules: Rules) -> str:
        return with_minus(f"{100 * low:z.1f} to {100 * high:z.1f}")

    def limit(self, limit: float) -> str:
        return f"{limit * 100:g}"

    def value_axis(self, title: str, values: Sequence[float] = ()) -> Axis:
        return Axis(0, 1, f"{title}, %", 100)

    def pair_axis(self, ends: Sequence[float], least_width: float) -> Axis:
        return Axis(0, 1, scale=100)

    def gap_axis(self, title: str, intervals: Sequence[Interval], limit: float) -> Axis:
        # The wide intervals of tiny groups run off the edge instead of squeezing all the others.
        narrow = [(low, high) for low, high in intervals if high - low < 0.3] or intervals
        sizes = [max(-low, high) for low, high in narrow]
        widest = max([1.5 * limit, *sizes])
        reach = next((size for size in (0.1, 0.2, 0.4, 0.5) if size >= widest), 1.0)
        return Axis(-reach, reach, f"{title}, points", 100)

    def gap_size_axis(self, title: str, largest: float) -> Axis:
        return Axis(0, ceil(largest * 10) / 10, f"{title}, points", 100)


class Amount(Unit):
    """In the outcome's own units, such as dollars. A gap is written like a value."""

    mark = "dot"
    plain_format = "{:.4g}"

    def gap_suffix(self, rules: Rules) -> str:
        return f" {rules.unit}" if rules.unit else ""

    def gaps_in(self, rules: Rules) -> str:
        return f"in {rules.unit or 'the label’s units'}"

    def named_value(self, value: float, rules: Rules) -> str:
        return self.value(value, rules) + self.gap_suffix(rules)

    def value(self, value: float, rules: Rules) -> str:
        limits = [rules.tolerance, rules.prediction_tolerance]
        digits = min(8, max(0, 1 - floor(log10(min(limits)))))
        whole, point, decimals = beside(value, limits, digits).partition(".")
        sign = "−" if whole.startswith("-") else ""
        return f"{sign}{abs(int(whole)):,}{point}{decimals}"

    def with_interval(self, value: float, low: float, high: float) -> str:
        return f"{value:.4g} ({low:.4g} to {high:.4g})"

    def gap_figure(self, gap: float, rules: Rules, limits: Sequence[float]) -> str:
        """The digits of a value already follow from the tolerances."""
        return self.value(gap, rules)

    def gap_interval(self, low: float, high: float, rules: Rules) -> str:
        return f"{self.value(low, rules)} to {self.value(high, rules)}"

    def limit(self, limit: float) -> str:
        return figure(limit)

    def value_axis(self, title: str, values: Sequence[float]) -> Axis:
        low, high = min(values), max(values)
        margin = 2 * ((high - low) / 10 or 1)
        return Axis(roundest(low - margin, low), -roundest(-high - margin, -high), title)

    def pair_axis(self, ends: Sequence[float], least_width: float) -> Axis:
        middle = (min(ends) + max(ends)) / 2
        reach = 0.55 * least_width
        return Axis(middle - reach, middle + reach)

    def gap_axis(self, title: str, intervals: Sequence[Interval], limit: float) -> Axis:
        sizes = [abs(end) for interval in intervals for end in interval]
        # A gap of over twenty tolerances runs off the edge instead of squeezing all the others.
        widest = min(max([1.5 * limit, *sizes]), 20 * limit)
        reach = roundest(widest, 1.5 * widest)
        return Axis(-reach, reach, title)

    def gap_size_axis(self, title: str, largest: float) -> Axis:
        return Axis(0, largest, title)


class Number(Amount):
    """A number of about 1 without a unit, such as a correlation."""

    gap_format = "coefficient"

    def gap_suffix(self, rules: Rules) -> str:
        return ""

    def value(self, value: float, rules: Rules) -> str:
        return with_minus(beside(value, [rules.correlation_tolerance], 2))

    def pair_axis(self, ends: Sequence[float], least_width: float) -> Axis:
        """It cannot share a scale with amounts, so its axis shows 0 and 1."""
        return Axis(min(0, *ends), max(1, *ends) * 1.05)


SHARE = Share()
AMOUNT = Amount()
NUMBER = Number()
