"""The phrases that sentences about groups are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from faircode.analysis.findings import Finding
from faircode.inference.proportions import Pair, Proportion
from faircode.measures.metrics import Metric
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.spec import Rules

_DECISIONS = {
    "positive": ("selected", "turned down"),
    "negative": ("flagged", "let pass"),
    None: ("classed as positive", "classed as negative"),
}


def points(gap: float) -> str:
    return f"{abs(gap) * 100:.1f} points"


def share(p: Proportion) -> str:
    weighted = "" if abs(p.value - p.events / p.total) < 1e-9 else " weighted"
    return f"{p.events:,} of {p.total:,} ({p.value:.1%}{weighted})"


def series(items: list[str], limit: int = 4) -> str:
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def chosen(rules: Rules) -> str:
    """What a positive decision does to a person."""
    return _DECISIONS[rules.favourable][0]


def refused(rules: Rules) -> str:
    return _DECISIONS[rules.favourable][1]


def beside(value: float, limits: Sequence[float], digits: int) -> str:
    """With more digits wherever rounding would put it on a limit, or across one."""

    def sides(number: float) -> list[float]:
        return [np.sign(round(abs(number) - limit, 9)) for limit in limits]

    places = next((n for n in range(digits, 9) if sides(round(value, n)) == sides(value)), 9)
    return f"{value:z.{places}f}"


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class Wording:
    """One finding's subjects and evidence, ready for a sentence."""

    def __init__(self, finding: Finding, rules: Rules, name: Callable[[str], str]) -> None:
        self.finding, self.rules, self.name = finding, rules, name
        self.group, self.reference = name(finding.group or ""), name(finding.reference or "")

    def __getitem__(self, key: str) -> Any:
        return (self.finding.evidence or {}).get(key)

    def pair(self, rate: Rate) -> Pair:
        pair = self.finding.pair(rate)
        assert pair, "each kind of finding holds the rates that its sentences need"
        return pair

    def _label_is(self, truth: bool) -> str:
        if self.rules.meaning:
            return f"“{self.rules.meaning}” was {'true' if truth else 'false'}"
        return f"the label was {'positive' if truth else 'negative'}"

    def gap(self, rate: Rate) -> str:
        (a, b), verb = self.pair(rate), chosen(self.rules)
        counts = (
            f"{share(a)} in the {self.group} group and {share(b)} in the {self.reference} group"
        )
        opening = {
            SELECTION_RATE: f"The model {verb}",
            ACCURACY: "The model was right about",
            BASE_RATE: f"Cases where {self._label_is(True)} make up",
            TRUE_POSITIVE_RATE: f"Where {self._label_is(True)}, the model {verb}",
            FALSE_POSITIVE_RATE: f"Where {self._label_is(False)}, the model wrongly {verb}",
            PRECISION: f"Among those {verb}, {self._label_is(True)} for",
        }.get(rate, f"Among {rate.among}, the {rate.title} was")
        article = "an" if rate is ACCURACY else "a"
        sentence = f"{opening} {counts}: {article} {rate.title} gap of {points(a.value - b.value)}"
        if rate is TRUE_POSITIVE_RATE and abs(a.value - b.value) > self.rules.small_accuracy_gap:
            lower = self.group if a.value < b.value else self.reference
            return f"{sentence}, so the {lower} group was wrongly {refused(self.rules)} more often."
        return f"{sentence}."

    def times(self, metric: Metric) -> str:
        """A ratio, with the group that bears more first."""
        rate, yes, no = metric.rates[0], chosen(self.rules), refused(self.rules)
        pair = (metric.oriented(side, self.rules) for side in self.pair(rate))
        sides = sorted(
            zip(pair, (self.group, self.reference), strict=True), key=lambda side: -side[0].value
        )
        (a, more), (b, fewer) = sides
        opening = {
            SELECTION_RATE: f"The model {yes if self.rules.favourable == 'negative' else no}",
            FALSE_POSITIVE_RATE: f"Where {self._label_is(False)}, the model wrongly {yes}",
            FALSE_NEGATIVE_RATE: f"Where {self._label_is(True)}, the model wrongly {no}",
        }.get(rate, f"Among {rate.among}, the {rate.title} was")
        ratio = b.value and beside(a.value / b.value, metric.band(self.rules), 1)
        counts = f"{share(a)} in the {more} group and {share(b)} in the {fewer} group"
        return f"{opening} {counts}{f': {ratio} times as often' if ratio else ''}."
