"""The phrases that sentences about groups are made of."""

from collections.abc import Callable
from typing import Any

from faircode.analysis.findings import Finding
from faircode.inference.proportions import Pair, Proportion
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.spec import Rules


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
    return "selected" if rules.favourable == "positive" else "flagged"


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
            missed = "wrongly turned down" if self.rules.favourable == "positive" else "missed"
            return f"{sentence}, so the {lower} group was {missed} more often."
        return f"{sentence}."
