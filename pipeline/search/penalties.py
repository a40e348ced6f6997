"""The candidates that are fitted under a fairness penalty, a few at a time.

The first round tries one penalty at several strengths. Each later round goes on from the best so
far: a little weaker, a little stronger, and turned towards the gaps that it left open.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from faircode.toolkit.basics import BLANK
from faircode.toolkit.results import SeenGap
from pipeline.search.choosing import Chooser
from pipeline.search.entries import Entry, Judge
from pipeline.training.estimators import last_step
from pipeline.training.penalty import Penalty
from pipeline.training.recipe import Recipe

# The less the inputs say of the groups, the stronger a penalty must be, so these lie far apart.
_FIRST_STRENGTHS = (0.12, 0.35, 1.0, 2.8)
STEPS = (1.6, 1.25, 1.1)  # the factor by which each later round changes the best one's strength
MOST_PENALISED = len(_FIRST_STRENGTHS) + 4 * len(STEPS)
_ALIKE = 0.04  # two penalties that differ by less than this share count as one
_NEAR_THE_CUTOFF = 0.05  # the share of the rows on either side


class Penalties:
    """Proposes each round's recipes. `base` is the starting model without the groups."""

    def __init__(self, judge: Judge, chooser: Chooser, start: Entry, base: Recipe) -> None:
        self._judge = judge
        self._chooser = chooser
        self._base = base
        self._break_even = _break_even(judge, start)

    def first_round(self, entries: Sequence[Entry]) -> list[Recipe]:
        """On the base, or else on the most accurate candidate that can take weights."""
        able = [entry for entry in entries if self._can_be_penalised(entry)]
        if not able:
            return []
        on_base = [entry for entry in able if entry.recipe == self._base]
        entry = on_base[0] if on_base else max(able, key=self._chooser.quality)
        direction = self._direction(entry)
        if direction is None:
            return []
        return [
            replace(entry.recipe, penalty=direction.at_strength(strength))
            for strength in _FIRST_STRENGTHS
        ]

    def next_round(self, entries: Sequence[Entry], step: float) -> list[Recipe]:
        penalised = [entry for entry in entries if entry.recipe.penalty and entry.is_usable]
        if not penalised:
            return []
        recipes: list[Recipe] = []
        for recipe in self._around(penalised, entries, step):
            tried = [*recipes, *(entry.recipe for entry in entries)]
            if not any(_are_alike(recipe, other) for other in tried):
                recipes.append(recipe)
        return recipes

    def _around(
        self, penalised: Sequence[Entry], entries: Sequence[Entry], step: float
    ) -> Iterator[Recipe]:
        best = self._chooser.most_promising(penalised)
        if best is None:  # even the weakest costs too much
            best = min(penalised, key=lambda entry: entry.facts.edits.penalty or 0)
            step = 2
        penalty = best.recipe.penalty
        assert penalty is not None
        yield replace(best.recipe, penalty=penalty * (1 / step))
        yield replace(best.recipe, penalty=penalty * step)
        if direction := self._direction(best):
            turn = direction.at_strength((step - 1 / step) * penalty.strength)
            yield replace(best.recipe, penalty=penalty * (1 / step) + turn)

        # The same penalty may do more for a model with other inputs, or of another family.
        tried_on = [replace(entry.recipe, penalty=None) for entry in penalised]
        others = [
            entry
            for entry in entries
            if not entry.recipe.penalty
            and entry.recipe not in tried_on
            and self._can_be_penalised(entry)
        ]
        if other := self._chooser.most_promising(others):
            yield replace(other.recipe, penalty=penalty)

    def _can_be_penalised(self, entry: Entry) -> bool:
        if not entry.is_usable or self._chooser.needs_group(entry):
            return False
        _, estimator = last_step(self._judge.trainer.estimator(entry.recipe))
        return bool(has_fit_parameter(estimator, "sample_weight"))

    def _direction(self, entry: Entry) -> Penalty | None:
        """Against each gap that is not yet safe, by as much as it falls short; else the worst."""
        assert entry.against_start is not None
        gaps = entry.against_start.gaps
        # Several tolerances can be about one difference, which must count only once.
        unsafe: dict[Hashable, SeenGap] = {}
        for seen in sorted(gaps, key=lambda seen: -seen.shortfall):
            if seen.shortfall > 0 and seen.difference.value > 0:
                unsafe.setdefault(seen.gap.test, seen)
        direction = Penalty({}, self._break_even)
        for seen in unsafe.values() or gaps[:1]:
            pulls = {(seen.gap.attribute, name): -slope for name, slope in seen.slopes().items()}
            own = Penalty(pulls, self._break_even)
            if own.strength:
                direction += own.at_strength(seen.shortfall if unsafe else 1)
        return direction if direction.strength else None


def _break_even(judge: Judge, start: Entry) -> float:
    """How often the label is 1 near the starting model's cutoff, whatever its scores' scale."""
    assert start.fitted is not None
    scores = start.fitted.validation_scores
    labels = judge.start.rows.labels  # blank for those who are withheld
    if scores is None:
        return 0.5
    ranks = scores.argsort(kind="stable").argsort() / len(scores)
    is_near = np.abs(ranks - (1 - judge.start.decisions.mean())) <= _NEAR_THE_CUTOFF
    near = labels[is_near & (labels != BLANK)]
    return float(np.clip(near.mean(), 0.05, 0.95)) if len(near) else 0.5


def _are_alike(one: Recipe, other: Recipe) -> bool:
    if not (one.penalty and other.penalty):
        return False
    if replace(one, penalty=None) != replace(other, penalty=None):
        return False
    return (one.penalty + other.penalty * -1).strength < _ALIKE * one.penalty.strength
