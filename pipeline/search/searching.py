"""Run a search: fit the starting model and the candidates, choose one, and put it to the test."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faircode.toolkit.basics import Codes, InputError, suggestion, value_key
from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.config.search_sections import Search
from pipeline.record.schema import Proxy
from pipeline.record.search import SearchFacts
from pipeline.search.choosing import Chooser
from pipeline.search.confirming import confirm
from pipeline.search.entries import Judge, Searched
from pipeline.search.exploring import Explorer
from pipeline.search.fitting import Fitter
from pipeline.search.leads import find_drivers, find_leads
from pipeline.training.proxies import GIVES_AWAY
from pipeline.training.sample import Sample
from pipeline.training.trainer import Trainer

log = logging.getLogger(__name__)
_NEARLY_NONE = 0.01


def search(
    trainer: Trainer, spec: AuditSpec, config: Config, test: Sample, as_loaded: Codes | None = None
) -> Searched:
    """`as_loaded` has a loaded model's own decision for each row of the whole table."""
    settings, validation = config.search, trainer.validation
    assert settings is not None
    assert validation is not None
    deadline = time.monotonic() + settings.max_seconds if settings.max_seconds else None

    def loaded_on(rows: Sample) -> Codes | None:
        return None if as_loaded is None else as_loaded[rows.features.index]

    first = trainer.listed[0]
    _check_kept(settings, trainer.inputs(first), config)
    log.info("Training the starting model on %s rows", f"{len(trainer.training):,}")
    fitted = trainer.fit(first)
    decisions = trainer.validation_decisions(fitted)
    judge = Judge(trainer, spec, config.gate.policy(), decisions, len(test), loaded_on(validation))
    start = judge.measured_start(fitted)

    screened = trainer.screen.of(fitted.inputs)
    groups = _group_inputs(trainer, screened, settings, config)
    chooser = Chooser(judge, settings.max_loss, groups)

    rate = float(np.average(decisions, weights=validation.coded.weight))
    at_same_rate = replace(trainer, threshold=None, top_share=rate)
    fitter = Fitter(at_same_rate, judge, [start], deadline, start)
    is_extreme = not start.is_usable and min(rate, 1 - rate) < _NEARLY_NONE
    if judge.worst and not is_extreme:
        with fitter.keeping_what_is_done():
            drivers = find_drivers(fitted, judge) if config.model.drivers else []
            explorer = Explorer(fitter, judge, chooser, settings)
            explorer.explore(groups, find_leads(drivers, screened))

    entries = chooser.choose(fitter.entries)
    confirmation = None
    if choice := next((entry for entry in entries if entry.facts.chosen), None):
        confirmation = confirm(judge, fitted, choice, test, screened, loaded_on(test))
    facts = SearchFacts(
        loss_measure=judge.loss_measure,
        max_loss=settings.max_loss,
        is_rate_too_extreme=is_extreme,
        stopped=fitter.stopped,
        confirmation=confirmation,
    )
    return Searched(facts, entries)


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


def _group_inputs(
    trainer: Trainer, screened: Sequence[Proxy], settings: Search, config: Config
) -> list[str]:
    """The groups' own columns, and any input that is as good as one unless it must stay."""
    telltale = {
        value_key(own.feature) for own in screened if own.feature and own.auc.value >= GIVES_AWAY
    }
    keys = {*map(value_key, config.groups), *(telltale - set(map(value_key, settings.keep)))}
    return [name for name in trainer.training.features.columns if value_key(name) in keys]
