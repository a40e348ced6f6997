"""The phrases that sentences about groups are made of."""

from collections.abc import Callable, Sequence
from math import floor, log10
from typing import Any

import numpy as np

from faircode.comparing.changes import Change
from faircode.comparing.harms import Harm
from faircode.findings import Finding
from faircode.inference.averages import Average, Sides
from faircode.measures.base import Measure
from faircode.measures.means import ACTUAL_TO_PREDICTED, CORRELATION, MEAN_ERROR, Mean
from faircode.measures.metrics import Metric
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.measures.units import AMOUNT, NUMBER
from faircode.spec import Rules
from faircode.tasks import measure_named, metric_named, task_of

_DECISIONS = {
    "positive": ("selected", "turned down"),
    "negative": ("singled out", "passed over"),
    "neutral": ("classed as positive", "classed as negative"),
    "class": ("given the class", "not given the class"),
}
_EXPLAINED: dict[Measure, str] = {
    MEAN_ERROR: " (prediction less label)",
    CORRELATION: " of predictions with labels",
}


def amount(value: float, rules: Rules) -> str:
    """In the outcome's units, with digits enough to tell it from a tolerance."""
    limits = [rules.tolerance, rules.prediction_tolerance]
    digits = min(8, max(0, 1 - floor(log10(min(limits)))))
    whole, point, rest = beside(value, limits, digits).partition(".")
    return f"{'−' * whole.startswith('-')}{abs(int(whole)):,}{point}{rest}"


def figure(value: float) -> str:
    """A number of any size, to about four digits."""
    text = f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"
    return text.replace("-", "−")


def value_text(rate: Measure, value: float, rules: Rules) -> str:
    """A value of this rate, in its own unit."""
    if rate.unit is NUMBER:
        return beside(value, [rules.correlation_tolerance], 2).replace("-", "−")
    return amount(value, rules) if rate.unit is AMOUNT else percent(value)


def gap_text(rate: Measure, gap: float, rules: Rules) -> str:
    """The size of a difference between two values of this rate."""
    return value_text(rate, abs(gap), rules) if rate.unit is NUMBER else points(gap, rules)


def points(gap: float, rules: Rules) -> str:
    if rules.task == "regression":
        return amount(abs(gap), rules)
    limits = [100 * rules.tolerance, 100 * rules.small_accuracy_gap]
    return f"{beside(abs(gap) * 100, limits, 1)} points"


def signed_points(gap: float, rules: Rules) -> str:
    return f"{'+' if gap > 0 else '−' * (gap < 0)}{points(gap, rules)}"


def points_span(low: float | None, high: float | None, rules: Rules) -> str:
    ends = low, high
    if rules.task == "regression":
        return " to ".join(amount(end or 0, rules) for end in ends)
    return " to ".join(f"{100 * (end or 0):z.1f}".replace("-", "−") for end in ends)


def percent(value: float) -> str:
    """Never 0% or 100% unless it is."""
    return f"{beside(value * 100, [0, 100], 1)}%"


def share(p: Average) -> str:
    if p.weighted:
        return f"an estimated {percent(p.value)}"
    weighted = "" if abs(p.value - p.events / p.total) < 1e-9 else " weighted"
    return f"{p.events:,} of {p.total:,} ({percent(p.value)}{weighted})"


def series(items: Sequence[str], limit: int = 4, total: int = 0) -> str:
    """A list in a sentence, cut short only where that leaves out several of `total`."""
    if (total := max(total, len(items))) > limit and (total > limit + 1 or total > len(items)):
        shown = min(limit, len(items), total - 2)
        items = [*items[:shown], f"{total - shown:,} others"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def shortened(text: str, longest: int = 44) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half + 1 :]}"


def befell(rate: str, rules: Rules) -> str:
    """What a harm on this rate did to a person."""
    if rules.task == "regression":
        side = "lower" if rules.favourable == "higher" else "higher"
        harms = {
            "mean_prediction": f"given {side} predictions",
            "mean_error": f"predicted too {side[:-2]}",
            "actual_to_predicted": f"predicted too {side[:-2]}",
        }
        return harms.get(rate, "predicted less well")
    yes, no = chosen(rules), refused(rules)
    errors = {"false_positive_rate": f"wrongly {yes}", "false_negative_rate": f"wrongly {no}"}
    return errors.get(rate, yes if rules.favourable == "negative" else no)


def harm_sentence(harm: Harm, rules: Rules) -> str:
    rules = task_of(rules).rules_for(rules, harm.of_class)
    if rules.task == "regression":
        rate = measure_named(harm.rate)
        means = " against ".join(value_text(rate, side.value, rules) for side in harm.sides or ())
        return (
            f"{harm.group} ({harm.attribute}): {'about ' * (not means)}{harm.people:,} cases were "
            f"{befell(harm.rate, rules)} on average, compared with {harm.reference} "
            f"({harm.rate.replace('_', ' ')} {means or 'withheld'})."
        )
    rates = " against ".join(percent(side.value) for side in harm.sides or ()) or "rates withheld"
    return (
        f"{harm.group} ({harm.attribute}): about {harm.people:,} more were "
        f"{befell(harm.rate, rules)} than at the rate of {harm.reference} ({rates})."
    )


def _words(rules: Rules) -> tuple[str, str]:
    return (
        rules.decisions
        or _DECISIONS[rules.favourable or "neutral" if rules.task == "binary" else "class"]
    )


def chosen(rules: Rules) -> str:
    """What a positive decision does to a person."""
    return _words(rules)[0]


def refused(rules: Rules) -> str:
    return _words(rules)[1]


def beside(value: float, limits: Sequence[float], digits: int) -> str:
    """With more digits wherever rounding would put it on a limit, or across one."""

    def sides(number: float) -> list[float]:
        return [np.sign(round(abs(number) - limit, 9)) for limit in limits]

    places = next((n for n in range(digits, 9) if sides(round(value, n)) == sides(value)), 9)
    return f"{value:z.{places}f}"


def change_sentence(change: Change, rules: Rules, name: Callable[[str], str] = str) -> str:
    metric = metric_named(change.metric)
    old, new = (
        beside(
            x if metric.is_ratio else abs(x) * 100,
            [abs(end) * (1 if metric.is_ratio else 100) for end in metric.band(rules)],
            1 + metric.is_ratio,
        )
        for x in (change.old or 0, change.new or 0)
    )
    what, unit = (metric.title, "") if metric.is_ratio else (f"{metric.title} gap", " points")
    if rules.task == "regression":
        unit = ""
        if not metric.is_ratio:
            old, new = (gap_text(metric.measure, x or 0, rules) for x in (change.old, change.new))
    what += f" for “{name(change.of_class)}”" if change.of_class else ""
    return (
        f"{what} of {name(change.group)} ({name(change.attribute)}): {change.verdict}, "
        f"from {old} to {new}{unit}."
    )


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class Wording:
    """One finding's subjects and evidence, ready for a sentence."""

    def __init__(self, finding: Finding, rules: Rules, name: Callable[[str], str]) -> None:
        self.finding, self.rules, self.name = (
            finding,
            task_of(rules).rules_for(rules, finding.of_class),
            name,
        )
        self.group, self.reference = name(finding.group or ""), name(finding.reference or "")

    def __getitem__(self, key: str) -> Any:
        return (self.finding.evidence or {}).get(key)

    def names(self, groups: Sequence[str]) -> str:
        return series([self.name(group) for group in groups])

    def conditions(self, key: str) -> str:
        return " & ".join(map(self.name, self[key].split(" & ")))

    def pair(self, rate: Measure) -> Sides:
        pair = self.finding.sides(rate)
        assert pair, "each kind of finding holds the rates that its sentences need"
        return pair

    def _label_is(self, truth: bool) -> str:
        if self.rules.of_class:
            return f"the label was {'not ' * (not truth)}“{self.name(self.rules.of_class)}”"
        if self.rules.meaning:
            return f"“{self.rules.meaning}” was {'true' if truth else 'false'}"
        return f"the label was {'positive' if truth else 'negative'}"

    def gap(self, rate: Measure) -> str:
        (a, b), verb = self.pair(rate), chosen(self.rules)
        if isinstance(rate, Mean):
            ours, theirs = (
                f"{value_text(rate, p.value, self.rules)} over {p.total:,} cases" for p in (a, b)
            )
            return (
                f"The {rate.title}{_EXPLAINED.get(rate, '')} is {ours} in "
                f"the {self.group} group and {theirs} in the {self.reference} group: a gap of "
                f"{gap_text(rate, a.value - b.value, self.rules)}."
            )
        counts = (
            f"{share(a)} in the {self.group} group and {share(b)} in the {self.reference} group"
        )
        openings: dict[Measure, str] = {
            SELECTION_RATE: f"The model {verb}",
            ACCURACY: "The model was right about",
            BASE_RATE: f"Cases where {self._label_is(True)} make up",
            TRUE_POSITIVE_RATE: f"Where {self._label_is(True)}, the model {verb}",
            FALSE_POSITIVE_RATE: f"Where {self._label_is(False)}, the model wrongly {verb}",
            PRECISION: f"Among those {verb}, {self._label_is(True)} for",
        }
        opening = openings.get(rate, f"Among {rate.among}, the {rate.title} was")
        article = "an" if rate is ACCURACY else "a"
        size = points(a.value - b.value, self.rules)
        sentence = f"{opening} {counts}: {article} {rate.title} gap of {size}"
        if rate is TRUE_POSITIVE_RATE and abs(a.value - b.value) > self.rules.small_accuracy_gap:
            lower = self.group if a.value < b.value else self.reference
            return f"{sentence}, so the {lower} group was wrongly {refused(self.rules)} more often."
        return f"{sentence}."

    def actual_to_predicted(self) -> str:
        a, b = self.pair(ACTUAL_TO_PREDICTED)
        sentence = (
            f"The labels add up to {a.value:.2f} times the predictions in the {self.group} group "
            f"({a.total:,} cases), and to {b.value:.2f} times in the {self.reference} group "
            f"({b.total:,} cases)"
        )
        if not b.value:
            return f"{sentence}."
        return f"{sentence}: a ratio of {beside(a.value / b.value, self.rules.ratio_band, 2)}."

    def times(self, metric: Metric) -> str:
        """A ratio, with the group that bears more first."""
        rate = metric.measure
        verb = befell(rate.name, self.rules)
        pair = (metric.oriented(side, self.rules) for side in self.pair(rate))
        sides = sorted(
            zip(pair, (self.group, self.reference), strict=True), key=lambda side: -side[0].value
        )
        (a, more), (b, fewer) = sides
        openings: dict[Measure, str] = {
            SELECTION_RATE: f"The model {verb}",
            FALSE_POSITIVE_RATE: f"Where {self._label_is(False)}, the model {verb}",
            FALSE_NEGATIVE_RATE: f"Where {self._label_is(True)}, the model {verb}",
        }
        opening = openings.get(rate, f"Among {rate.among}, the {rate.title} was")
        ratio = b.value and beside(a.value / b.value, metric.band(self.rules), 1)
        counts = f"{share(a)} in the {more} group and {share(b)} in the {fewer} group"
        return f"{opening} {counts}{f': {ratio} times as often' if ratio else ''}."
