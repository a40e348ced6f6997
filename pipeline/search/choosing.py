"""Choose among the candidates, by the validation rows alone."""

from collections.abc import Collection, Sequence

from faircode.toolkit.basics import InputError
from pipeline.record.schema import Candidate
from pipeline.record.search import Obstacle
from pipeline.record.search_words import model_in_words
from pipeline.search.entries import Entry, Judge

# By how much a selection rate may miss the starting model's, as a share of the rarer decision's.
_RATE_SLACK = 0.05
# Candidates whose chance of a pass is within this of the best count as equally likely to pass.
_CHANCE_SLACK = 0.05
_MOST_SKILL_LOST = 0.25  # as a share of the best listed candidate's
_REASONS_SHOWN = 3


class Chooser:
    """For a search that must beat its starting model. `groups` are inputs that none may have."""

    def __init__(self, judge: Judge, max_loss: float, groups: Collection[str]) -> None:
        self._judge = judge
        self._max_loss = max_loss
        self._groups = set(groups)

    def choose(self, entries: Sequence[Entry]) -> list[Entry]:
        """The same entries, with the chosen one marked if there is one, and each obstacle."""
        start, *others = entries
        tries = max(1, len(others)) * len({gap.test for gap in self._judge.gaps})
        others = [entry.noting(obstacle=self._obstacle(entry, tries)) for entry in others]
        best = self._best([own for own in others if own.is_usable and not own.facts.obstacle])
        return [start, *(entry.noting(chosen=entry is best) for entry in others)]

    def most_promising(self, entries: Sequence[Entry]) -> Entry | None:
        """The one to go on from, whether or not its gain is clear yet."""
        affordable = [
            own
            for own in entries
            if own.is_usable and not (self._ruled_out(own) or self._costs_too_much(own))
        ]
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

    def _costs_too_much(self, entry: Entry) -> bool:
        assert entry.against_start is not None
        quality = entry.against_start.rate(self._judge.loss_measure)
        if quality is None:
            return True
        # The margin is for chance, but must leave a small table something to spend.
        margin = min(quality.error, self._max_loss / 2)
        return margin - quality.change > self._max_loss + 1e-12

    def _obstacle(self, entry: Entry, tries: int) -> Obstacle | None:
        if not entry.is_usable:
            return None
        assert entry.against_start is not None
        if obstacle := self._ruled_out(entry):
            return obstacle
        worst = self._judge.worst
        if worst is None or not entry.against_start.narrows(worst, tries):
            return "no_clear_gain"
        if entry.against_start.widens_a_gap:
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


def choose_listed(entries: Sequence[Entry], metric: str | None, max_loss: float) -> list[Entry]:
    """For a config that only lists candidates: the smallest gap, among the most accurate.

    That is the gap on the metric, or without one the gated gap that takes up most of its tolerance.
    """
    usable = [
        entry.facts
        for entry in entries
        if entry.is_usable and entry.facts.gap(metric) is not None and _accuracy(entry.facts)
    ]
    if not usable:
        raise InputError(_why_none_is_usable(entries))
    # Each has its own cutoff, and for a rare outcome doing little is the most accurate and has the
    # smallest gap. So candidates with much less skill than the best are dropped first.
    best_skill = max(map(_skill, usable))
    least_skill = best_skill - max(_MOST_SKILL_LOST * best_skill, 2 * max_loss)
    skilled = [own for own in usable if _skill(own) >= least_skill]
    least_accuracy = max(map(_accuracy, skilled)) - max_loss - 1e-12
    accurate = [own for own in skilled if _accuracy(own) >= least_accuracy]
    best = min(accurate, key=lambda own: (own.gap(metric), -_accuracy(own)))
    return [
        entry.noting(
            chosen=entry.facts is best,
            obstacle="too_costly"
            if entry.facts in usable and entry.facts not in accurate
            else None,
        )
        for entry in entries
    ]


def _accuracy(candidate: Candidate) -> float:
    return candidate.rate("accuracy") or 0


def _skill(candidate: Candidate) -> float:
    """Recall less the false positive rate, which is 0 for any rule that ignores the case."""
    return 2 * (candidate.balanced_accuracy or 0.5) - 1


def _why_none_is_usable(entries: Sequence[Entry]) -> str:
    lines = ["No usable candidate."]
    for entry in entries[:_REASONS_SHOWN]:
        reason = entry.facts.error or "The rows are too few to measure a gap."
        lines.append(f"{model_in_words(entry.recipe.family, entry.recipe.strategy)}: {reason}")
    if any(entry.fitted and not entry.is_usable for entry in entries):
        lines.append(
            "Give the model better features. For a rare outcome, set model.top_share, or set "
            "model.train.params to {class_weight: balanced}."
        )
    return "\n  ".join(lines)
