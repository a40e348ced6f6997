"""The order in which a search tries its candidates.

First come those that differ from the starting model in one way, and then rounds of penalties. On a
large table these are *drafts*, fitted on a part of the training rows, and only the most promising
are fitted again on all.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from faircode.toolkit.basics import value_key
from pipeline.config.search_sections import Search
from pipeline.search.choosing import Chooser
from pipeline.search.entries import Entry, Judge
from pipeline.search.fitting import Fitter
from pipeline.search.penalties import MOST_PENALISED, STEPS, Penalties
from pipeline.search.proposals import plain_proposals
from pipeline.training.recipe import Recipe

log = logging.getLogger(__name__)
# A draft gets this many training rows or this share, whichever is more, if that is at most half.
_DRAFT_ROWS = 40_000
_DRAFT_SHARE = 0.2
_FINALISTS = 2


class Explorer:
    """Has the `fitter` fit the candidates. Its first entry is the starting model."""

    def __init__(self, fitter: Fitter, judge: Judge, chooser: Chooser, settings: Search) -> None:
        self._fitter = fitter
        self._judge = judge
        self._chooser = chooser
        self._settings = settings
        self._trainer = judge.trainer
        self._start = fitter.entries[0]

    def explore(self, groups: Collection[str], leads: Sequence[str]) -> None:
        """`groups` are the inputs that no candidate gets, and `leads` those worth changing."""
        fitter, start = self._fitter, self._start
        first = self._draft_of_start() or start.recipe
        dropped = tuple(name for name in self._trainer.inputs(first) if name in groups)
        base = replace(first, groups_dropped=dropped)
        recipes = [base] if dropped else []
        recipes += [own for own in self._trainer.listed[1:] if self._has_kept_inputs(own)]
        recipes += plain_proposals(self._trainer, base, leads, self._settings)
        penalties = None
        if "penalty" not in self._settings.without:
            penalties = Penalties(self._judge, self._chooser, start, base)

        fitter.expected = len(fitter.entries) + len(recipes)
        fitter.expected += MOST_PENALISED if penalties else 0
        fitter.expected += _FINALISTS if base.draft_rows else 0
        log.info(
            "Searching among up to %d models. Ctrl-C ends the search, and keeps what it has.",
            fitter.expected,
        )
        fitter.fit(recipes)
        *early_steps, last_step = STEPS
        if penalties:
            fitter.fit(penalties.first_round(fitter.entries))
            for step in early_steps:
                fitter.fit(penalties.next_round(fitter.entries, step))
        if base.draft_rows:
            fitter.fit(self._finalists())
        if penalties:
            on_all_rows = [own for own in fitter.entries if not own.recipe.draft_rows]
            recipes = penalties.next_round(on_all_rows, last_step)
            fitter.fit(recipes[:_FINALISTS] if base.draft_rows else recipes)

    def _has_kept_inputs(self, recipe: Recipe) -> bool:
        inputs = set(map(value_key, self._trainer.inputs(recipe)))
        return set(map(value_key, self._settings.keep)) <= inputs

    def _draft_of_start(self) -> Recipe | None:
        """Fits it, to learn what being a draft costs. None where drafts are of no use."""
        training_rows = len(self._trainer.training)
        rows = max(_DRAFT_ROWS, round(_DRAFT_SHARE * training_rows))
        if 2 * rows > training_rows:
            return None
        recipe = replace(self._start.recipe, draft_rows=rows)
        self._fitter.fit([recipe])
        draft = self._fitter.entries[-1]
        if draft is self._start or not draft.is_usable:
            return None
        quality = self._chooser.quality
        self._chooser.draft_handicap = max(0, quality(self._start) - quality(draft))
        return recipe

    def _finalists(self) -> list[Recipe]:
        """The most promising drafts, as they would be on all the training rows."""

        def on_all_rows(entry: Entry) -> Recipe:
            return replace(entry.recipe, draft_rows=None)

        drafts = [
            own
            for own in self._fitter.entries
            if own.recipe.draft_rows and on_all_rows(own) != self._start.recipe
        ]
        finalists: list[Recipe] = []
        while len(finalists) < _FINALISTS and (best := self._chooser.most_promising(drafts)):
            finalists.append(on_all_rows(best))
            drafts = [own for own in drafts if own is not best]
        return finalists
