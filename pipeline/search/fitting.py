"""Fit candidates side by side, until they are done, time is up, or the user stops the search.

The fits run on threads. The estimators' own code releases Python's lock, and so the rows need no
copy for each core, and a user's model need not be importable by another process.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from faircode.toolkit.basics import Codes
from pipeline.record.search import Stop
from pipeline.record.search_words import change_in_words
from pipeline.search.entries import Entry, Judge, failed
from pipeline.support.background import started
from pipeline.support.interruption import forget_interruption
from pipeline.training.recipe import Recipe
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 2


class Fitter:
    """`entries` has the candidates so far, in the order in which they were asked for.

    `deadline` is by `time.monotonic`. Progress tells how each differs from the `start`, if any.
    """

    def __init__(
        self,
        trainer: Trainer,
        judge: Judge,
        entries: Sequence[Entry],
        deadline: float | None = None,
        start: Entry | None = None,
    ) -> None:
        self._trainer = trainer
        self._judge = judge
        self._deadline = deadline
        self._start = start
        self._entries = dict(enumerate(entries))
        self._last_line = time.monotonic()
        self._pools = ThreadpoolController()
        self.expected = 0  # how many there will be at most, once that is known
        self.stopped: Stop | None = None

    @property
    def entries(self) -> list[Entry]:
        return [self._entries[place] for place in sorted(self._entries)]

    @contextmanager
    def keeping_what_is_done(self) -> Iterator[None]:
        """The first interruption ends only the search. Another ends the command."""
        try:
            yield
        except KeyboardInterrupt:
            forget_interruption()
            self.stopped = "interrupted"
        if self.stopped:
            log.warning("The search was stopped, and keeps its %d models.", len(self._entries))

    def fit(self, recipes: Sequence[Recipe]) -> None:
        """A fit that is still running at the deadline is abandoned."""
        if self.stopped:
            return
        numbered = enumerate(recipes, start=len(self._entries))
        # Fairlearn takes longest, so it starts first.
        waiting = sorted(numbered, key=lambda own: own[1].strategy != "in_processing")
        running: dict[Future[tuple[Fitted, Codes]], tuple[int, Recipe]] = {}
        cores = cpu_count()
        cores_each = max(1, cores // max(1, len(recipes)))

        def start_more() -> None:
            while waiting and len(running) < cores:
                place, recipe = waiting.pop(0)
                running[started(partial(self._fit_one, recipe, cores_each))] = place, recipe

        with self._pools.limit(limits=1, user_api="blas"):
            while waiting or running:
                left = None if self._deadline is None else self._deadline - time.monotonic()
                if left is not None and left <= 0:
                    self.stopped = "time_limit"
                    return
                start_more()
                done, _ = wait(running, left, FIRST_COMPLETED)
                finished = [(*running.pop(future), future) for future in done]
                start_more()  # so that no core idles while these are measured
                for place, recipe, future in finished:
                    self._keep(place, recipe, future)

    def _fit_one(self, recipe: Recipe, cores: int) -> tuple[Fitted, Codes]:
        # OpenMP keeps its limit for each thread, so it ends with this one.
        for pool in self._pools.select(user_api="openmp").lib_controllers:
            pool.set_num_threads(min(cores, pool.num_threads))
        fitted = self._trainer.fit(recipe, beside_others=True)
        return fitted, self._trainer.validation_decisions(fitted)

    def _keep(self, place: int, recipe: Recipe, future: Future[tuple[Fitted, Codes]]) -> None:
        try:
            entry = self._judge.measure(*future.result())
        except Exception as error:  # one candidate's failure must not lose the others
            entry = failed(recipe, str(error))
        self._entries[place] = entry
        is_due = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES
        is_last = len(self._entries) == self.expected
        if self.expected and (is_due or is_last or entry.fitted is None):
            log.info("[%d/%d] %s", len(self._entries), self.expected, self._describe(entry))
            self._last_line = time.monotonic()

    def _describe(self, entry: Entry) -> str:
        facts = entry.facts
        start = self._start.facts if self._start else None
        change = change_in_words(facts, start, self._judge.spec)
        accuracy, share = facts.rate("accuracy"), facts.share_of_limit
        if facts.error or accuracy is None or share is None:
            return f"{change}: {facts.error or 'not measured'}"
        return f"{change}: accuracy {accuracy:.1%}, worst gap {share:.0%} of its tolerance"
