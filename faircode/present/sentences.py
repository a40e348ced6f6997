"""Plain sentences about a pair of groups, with their counts."""

from dataclasses import dataclass

from faircode.inference.intervals import Pair
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Proportion,
    Rate,
)
from faircode.settings import Settings


def points(gap: float) -> str:
    return f"{abs(gap) * 100:.1f} points"


def share(p: Proportion) -> str:
    weighted = "" if abs(p.value - p.events / p.total) < 1e-9 else " weighted"
    return f"{p.events:,} of {p.total:,} ({p.value:.1%}{weighted})"


def series(items: list[str], limit: int = 4) -> str:
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


@dataclass(frozen=True)
class Wording:
    settings: Settings

    @property
    def chosen(self) -> str:
        """What a positive decision does to a person."""
        return "selected" if self.settings.favourable == "positive" else "flagged"

    def _label_is(self, truth: bool) -> str:
        if self.settings.meaning:
            return f"“{self.settings.meaning}” was {'true' if truth else 'false'}"
        return f"the label was {'positive' if truth else 'negative'}"

    def gap(self, rate: Rate, names: tuple[str, str], pair: Pair) -> str:
        a, b = pair
        counts = f"{share(a)} in the {names[0]} group and {share(b)} in the {names[1]} group"
        lower = names[0] if a.value < b.value else names[1]
        missed = "wrongly turned down" if self.settings.favourable == "positive" else "missed"
        opening = {
            SELECTION_RATE: f"The model {self.chosen}",
            ACCURACY: "The model was right about",
            BASE_RATE: f"Cases where {self._label_is(True)} make up",
            TRUE_POSITIVE_RATE: f"Where {self._label_is(True)}, the model {self.chosen}",
            FALSE_POSITIVE_RATE: f"Where {self._label_is(False)}, the model wrongly {self.chosen}",
            PRECISION: f"Among those {self.chosen}, {self._label_is(True)} for",
        }[rate]
        article = "an" if rate is ACCURACY else "a"
        sentence = f"{opening} {counts}: {article} {rate.title} gap of {points(a.value - b.value)}"
        if rate is TRUE_POSITIVE_RATE and abs(a.value - b.value) > self.settings.small_accuracy_gap:
            return f"{sentence}, so the {lower} group was {missed} more often."
        return f"{sentence}."

    def impact(self, names: tuple[str, str], pair: Pair) -> str:
        favoured = map(self.settings.favoured, pair)
        (low, worse), (high, better) = sorted(zip((p.value for p in favoured), names, strict=True))
        return f"{worse} got the favourable decision {low / high:.2f} times as often as {better}."
