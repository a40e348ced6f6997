"""Choose among the candidates, by the validation rows alone."""

from collections.abc import Collection, Sequence

from pipeline.record.search import Obstacle
from pipeline.search.entries import Entry, Judge

# By how much a selection rate may miss the starting model's, as a share of the rarer decision's.
_RATE_SLACK = 0.05
# Candidates whose chance of a pass is within this of the best count as equally likely to pass.
_CHANCE_SLACK = 0.05


class Chooser:
    """For a search that must beat its starting model. `groups` are inputs that none may have.

    `draft_handicap` is what a model loses by being a draft. It counts in a draft's favour while
    the search is steered, and never when a model is chosen.
    """

    def __init__(self, judge: Judge, max_loss: float, groups: Collection[str]) -> None:
        self._judge = judge
        self._max_loss = max_loss
        self._groups = set(groups)
        self.draft_handicap = 0.0

    def choose(self, entries: Sequence[Entry]) -> list[Entry]:
        """The same entries, with the chosen one marked if there is one, and each obstacle."""
        start, *others = entries
        tries = max(1, len(others)) * len({gap.test for gap in self._judge.gaps})
        others = [entry.noting(obstacle=self._obstacle(entry, tries)) for entry in others]
        best = self._best([own for own in others if own.is_usable and not own.facts.obstacle])
        return [start, *(entry.noting(chosen=entry is best) for entry in others)]

    def most_promising(self, entries: Sequence[Entry]) -> Entry | None:
        """The one to go on from, whether or not its gain is clear yet."""
        affordable = []
        for own in entries:
            allowance = self.draft_handicap if own.recipe.draft_rows else 0
            if own.is_usable and not (self._ruled_out(own) or self._costs_too_much(own, allowance)):
                affordable.append(own)
        harmless = [
            own for own in affordable if own.against_start and not own.against_start.widens_a_gap
        ]
        return self._best(harmless or affordable)

    def quality(self, entry: Entry) -> float:
        return entry.facts.rate(self._judge.loss_measure) or 0

    def needs_group(self, entry: Entry) -> bool:
        return entry.fitted is not None and not self._groups.isdisjoint(entry.fitted.columns)

    def _ruled_out(self, entry: Entry) -> Obstacle | None:
        """Whatever it gains or costs."""
        assert entry.against_start is not None
        if self.needs_group(entry):
            return "needs_group"
        selected = entry.against_start.rate("selection_rate")
        if selected and abs(selected.change) > _RATE_SLACK * min(selected.old, 1 - selected.old):
            return "other_rate"
        return None

    def _costs_too_much(self, entry: Entry, allowance: float = 0) -> bool:
        assert entry.against_start is not None
        quality = entry.against_start.rate(self._judge.loss_measure)
        if quality is None:
            return True
        # The margin is for chance, but must leave a small table something to spend.
        margin = min(quality.error, self._max_loss / 2)
        return margin - quality.change > self._max_loss + allowance + 1e-12

    def _obstacle(self, entry: Entry, tries: int) -> Obstacle | None:
        if not entry.is_usable:
            return None
        assert entry.against_start is not None
        if obstacle := self._ruled_out(entry):
            return obstacle
        for both in filter(None, (entry.against_start, entry.against_loaded)):
            if both.old_worst is None or not both.narrows(both.old_worst, tries):
                return "no_clear_gain"
            if both.widens_a_gap:
                return "widens_a_gap"
        return "too_costly" if self._costs_too_much(entry) else None

    def _best(self, entries: Sequence[Entry]) -> Entry | None:
        """The most accurate of those likeliest to pass. If none passes, the smallest worst gap."""
        passing = [
            (entry, entry.against_start.chance)
            for entry in entries
            if entry.against_start
            and entry.facts.validation_decision in ("pass", "pass_with_limits")
        ]
        if not passing:
            return min(entries, key=lambda entry: entry.facts.share_of_limit or 0, default=None)
        least = max(chance for _, chance in passing) - _CHANCE_SLACK
        return max((entry for entry, chance in passing if chance >= least), key=self.quality)
