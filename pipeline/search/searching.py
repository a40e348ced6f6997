"""Run a search: fit the starting model and the candidates, choose one, and put it to the test.

A config's lists of families and strategies give the first candidates. With `search`, more are
proposed, and the chosen one must clearly beat the starting model. Without, one of the listed is
always chosen.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from faircode.toolkit.basics import Codes, InputError, suggestion, value_key
from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.config.search_sections import Search
from pipeline.record.schema import Proxy
from pipeline.record.search import SearchFacts
from pipeline.record.search_words import change_in_words
from pipeline.search.choosing import Chooser, choose_listed
from pipeline.search.confirming import confirm
from pipeline.search.entries import Entry, Judge, failed
from pipeline.search.fitting import Fitter
from pipeline.search.leads import find_drivers, find_leads
from pipeline.search.penalties import MOST_PENALISED, STEPS, Penalties
from pipeline.search.proposals import plain_proposals
from pipeline.support.interruption import forget_interruption
from pipeline.training.proxies import GIVES_AWAY, screen_proxies
from pipeline.training.recipe import Recipe
from pipeline.training.sample import Sample
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)
_NEARLY_NONE = 0.01


@dataclass(frozen=True)
class Searched:
    facts: SearchFacts
    entries: list[Entry]

    @property
    def audited(self) -> Fitted:
        """The chosen model, or else the starting one."""
        fitted = next((own for own in self.entries if own.facts.chosen), self.entries[0]).fitted
        assert fitted is not None
        return fitted


def choose_among_listed(
    trainer: Trainer, spec: AuditSpec, config: Config, test_rows: int
) -> Searched:
    listed = trainer.listed
    log.info("Training %d candidates on %s rows", len(listed), f"{len(trainer.training):,}")
    metric = config.mitigation_settings.named_metric
    max_loss = trainer.train.max_accuracy_loss
    facts = SearchFacts(is_listed=True, metric=metric, max_loss=max_loss)
    entries: list[Entry] = []
    # The first that can be fitted settles which gaps all are held to.
    for recipe in listed:
        try:
            start, judge = _start(trainer, trainer.fit(recipe), spec, config, test_rows)
        except InputError as error:
            entries.append(failed(recipe, str(error)))
            continue
        fitter = Fitter(trainer, judge, [*entries, start], None, partial(_progress, spec, None))
        fitter.expected = len(listed)
        with _keeping_what_is_done(fitter):
            fitter.fit(listed[len(entries) + 1 :])
        entries = fitter.entries
        facts = facts.model_copy(update={"stopped": fitter.stopped})
        break
    return Searched(facts, choose_listed(entries, metric, max_loss))


def search(
    trainer: Trainer, spec: AuditSpec, config: Config, test: Sample, as_loaded: Codes | None = None
) -> Searched:
    """`as_loaded` has a loaded model's own decisions on the test rows."""
    settings = config.search
    assert settings is not None
    deadline = time.monotonic() + settings.max_seconds if settings.max_seconds else None
    first, *also_listed = trainer.listed
    _check_kept(settings, trainer.inputs(first), config)
    log.info("Training the starting model on %s rows", f"{len(trainer.training):,}")
    fitted = trainer.fit(first)
    start, judge = _start(trainer, fitted, spec, config, len(test))
    inputs = replace(trainer.training, features=trainer.training.features[fitted.inputs])
    screened = screen_proxies(inputs, trainer.codes, spec)
    groups = _group_inputs(trainer, screened, settings, config)
    chooser = Chooser(judge, settings.max_loss, groups)

    rate = float(np.average(judge.start.decisions, weights=judge.rows.coded.weight))
    at_same_rate = replace(trainer, threshold=None, top_share=rate)
    fitter = Fitter(at_same_rate, judge, [start], deadline, partial(_progress, spec, start))
    is_extreme = not start.is_usable and min(rate, 1 - rate) < _NEARLY_NONE
    if judge.worst and not is_extreme:
        with _keeping_what_is_done(fitter):
            drivers = find_drivers(fitted, judge) if config.model.drivers else []
            base = replace(first, groups_dropped=tuple(n for n in fitted.inputs if n in groups))
            recipes = [base] if base != first else []
            recipes += [own for own in also_listed if _has_kept(settings, trainer.inputs(own))]
            recipes += plain_proposals(trainer, base, find_leads(drivers, screened), settings)
            penalties = (
                None if "penalty" in settings.without else Penalties(judge, chooser, start, base)
            )
            _explore(fitter, recipes, penalties)

    entries = chooser.choose(fitter.entries)
    facts = SearchFacts(
        loss_measure=judge.loss_measure,
        max_loss=settings.max_loss,
        is_rate_too_extreme=is_extreme,
        stopped=fitter.stopped,
    )
    searched = Searched(facts, entries)
    if searched.audited is fitted:
        return searched
    confirmation = confirm(judge, fitted, searched.audited, test, screened, as_loaded)
    return Searched(facts.model_copy(update={"confirmation": confirmation}), entries)


def _explore(fitter: Fitter, recipes: Sequence[Recipe], penalties: Penalties | None) -> None:
    fitter.expected += len(recipes) + (MOST_PENALISED if penalties else 0)
    log.info(
        "Searching among up to %d models. Ctrl-C ends the search, and keeps what it has.",
        fitter.expected,
    )
    fitter.fit(recipes)
    if penalties:
        fitter.fit(penalties.first_round(fitter.entries))
        for step in STEPS:
            fitter.fit(penalties.next_round(fitter.entries, step))


def _start(
    trainer: Trainer, fitted: Fitted, spec: AuditSpec, config: Config, test_rows: int
) -> tuple[Entry, Judge]:
    judge = Judge(
        trainer, spec, config.gate.policy(), trainer.validation_decisions(fitted), test_rows
    )
    return judge.measure(fitted, judge.start.decisions), judge


@contextmanager
def _keeping_what_is_done(fitter: Fitter) -> Iterator[None]:
    """The first interruption ends only the search. Another ends the command."""
    try:
        yield
    except KeyboardInterrupt:
        forget_interruption()
        fitter.stopped = "interrupted"
    if fitter.stopped:
        log.warning("The search was stopped, and goes on with its %d models.", len(fitter.entries))


def _check_kept(settings: Search, inputs: Sequence[str], config: Config) -> None:
    for name in settings.keep:
        if value_key(name) in map(value_key, config.groups):
            raise InputError(
                f"search.keep names {name!r}, which is a group. No candidate may need a group to "
                "decide, so take it out."
            )
        if value_key(name) not in map(value_key, inputs):
            hint = suggestion(name, list(inputs))
            raise InputError(f"search.keep names {name!r}, which the model does not get. {hint}")


def _has_kept(settings: Search, inputs: Sequence[str]) -> bool:
    return set(map(value_key, settings.keep)) <= set(map(value_key, inputs))


def _group_inputs(
    trainer: Trainer, screened: Sequence[Proxy], settings: Search, config: Config
) -> list[str]:
    """The groups' own columns, and any input that is as good as one unless it must stay."""
    telltale = {
        value_key(own.feature) for own in screened if own.feature and own.auc.value >= GIVES_AWAY
    }
    keys = {*map(value_key, config.groups), *(telltale - set(map(value_key, settings.keep)))}
    return [name for name in trainer.training.features.columns if value_key(name) in keys]


def _progress(spec: AuditSpec, start: Entry | None, entry: Entry) -> str:
    facts = entry.facts
    change = change_in_words(facts, start.facts if start else None, spec)
    accuracy, share = facts.rate("accuracy"), facts.share_of_limit
    if facts.error or accuracy is None or share is None:
        return f"{change}: {facts.error or 'not measured'}"
    return f"{change}: accuracy {accuracy:.1%}, worst gap {share:.0%} of its tolerance"
