"""Train a model, or search for one, and let it decide on the held-out rows."""

import logging
from dataclasses import dataclass, replace

from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import AuditSpec
from pipeline.config.idle import is_searching, needs_validation
from pipeline.config.schema import Config
from pipeline.config.training_sections import Strategy, Train
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions, NewModel, model_facts
from pipeline.decisions.drivers import sample_splitter
from pipeline.portable.unseen import unseen_shares
from pipeline.record.search import LOADED
from pipeline.record.search_words import family_in_words, model_in_words
from pipeline.search.entries import Searched, gate_spec
from pipeline.search.listed import choose_among_listed
from pipeline.search.searching import search
from pipeline.sources.table import Table
from pipeline.tasks import model_task
from pipeline.training import features
from pipeline.training.identifiers import find_identifiers
from pipeline.training.proxies import SCREENED_ROWS, ProxyScreen
from pipeline.training.sample import Sample, capped, split
from pipeline.training.trainer import MITIGATING, Fitted, Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`fitted` is the model to audit, and `searched` says how it was chosen if there were several.

    `everyone` has the whole table's rows, and `test` the held-out ones.
    """

    fitted: Fitted
    searched: Searched | None
    trainer: Trainer
    everyone: Sample
    test: Sample


def train_model(table: Table, spec: AuditSpec, config: Config) -> Trained:
    train = config.model.train
    assert train is not None
    trainer, everyone, test = _prepare(table.in_memory(), spec, config, train)
    if is_searching(config):
        searched = search(trainer, spec, config, test)
    elif len(trainer.listed) > 1:
        searched = choose_among_listed(trainer, spec, config, len(test))
    else:
        [recipe] = trainer.listed
        model = model_in_words(recipe.family, recipe.strategy)
        log.info("Training on %s rows: %s", f"{len(trainer.training):,}", model)
        return Trained(trainer.fit(recipe), None, trainer, everyone, test)
    return Trained(searched.audited, searched, trainer, everyone, test)


def new_model(trained: Trained, config: Config, sha256: str | None) -> NewModel | None:
    """What is to be registered. A search that found nothing better has nothing."""
    if trained.searched and not trained.searched.facts.found:
        return None
    fitted, everyone, test = trained.fitted, trained.everyone, trained.test
    train = trained.trainer.train
    note = held_out.training_note(
        everyone, test, fitted.columns, config, sha256, train.test_size, train.seed
    )
    screened = capped(test, SCREENED_ROWS, train.seed).features[fitted.inputs]
    rare = unseen_shares(fitted.plain, screened)
    note.unseen = {name: unseen["values"] for name, unseen in rare.items()}
    if fitted.rule:
        note.mitigation = config.mitigation_settings.model_dump()
    no_rows = everyone.features[fitted.columns].iloc[:0]
    is_refitted = fitted.recipe.family == LOADED
    return NewModel(fitted.rule or fitted.plain, no_rows, note, is_refitted)


def _prepare(
    table: Table, spec: AuditSpec, config: Config, train: Train
) -> tuple[Trainer, Sample, Sample]:
    """Read the features and split the rows. Gives the trainer, all rows, and the held-out ones."""
    mitigates = any(strategy in MITIGATING for strategy in train.strategy)
    columns = features.strategy_columns(table, config, train)
    used = list(dict.fromkeys(name for strategy in train.strategy for name in columns[strategy]))
    for_rule = held_out.rule_columns(table, config) if mitigates else []
    frame = features.feature_frame(table, [*used, *for_rule], config)
    listed_codes = features.code_columns(table, config)
    codes = listed_codes + features.zero_padded(table, frame[used])
    everyone = held_out.read_sample(table, spec, frame)

    asked_for = [*(train.features or ()), *train.proxies, *listed_codes]
    for name in find_identifiers(frame[used], codes, everyone.coded.person, asked_for):
        log.warning("Left out of the model, as it looks like an ID: %s", name)
        columns = _without(columns, name)

    training, validation, test = split_three_ways(everyone, train, needs_validation(config, train))
    mitigator = held_out.mitigator(everyone, len(test), table, spec, config) if mitigates else None
    trainer = Trainer(
        train,
        columns,
        codes,
        mitigator,
        training,
        validation,
        model_task(spec.task),
        ProxyScreen(training, codes, spec),
        threshold=config.model.threshold,
        top_share=config.model.top_share,
    )
    return trainer, everyone, test


def _without(columns: dict[Strategy, list[str]], unwanted: str) -> dict[Strategy, list[str]]:
    return {
        strategy: [name for name in names if name != unwanted]
        for strategy, names in columns.items()
    }


def split_three_ways(
    everyone: Sample, train: Train, with_validation: bool
) -> tuple[Sample, Sample | None, Sample]:
    """The training rows, the validation rows, and the test rows."""
    rest, test = split(everyone, train.test_size, train.seed, stratify=train.stratify)
    validation = None
    if with_validation:
        if train.test_size + train.validation_size >= 1:
            raise InputError(
                "model.train: test_size and validation_size leave no rows to train on."
            )
        share = train.validation_size / (1 - train.test_size)
        rest, validation = split(rest, share, train.seed, stratify=train.stratify)
    return capped(rest.labelled(), train.max_rows, train.seed), validation, test


def trained_decisions(
    trained: Trained, spec: AuditSpec, config: Config, sha256: str | None
) -> Decisions:
    fitted = trained.fitted
    trainer = trained.trainer
    test = trained.test
    log.info("Auditing %s held-out rows", f"{len(test):,}")
    decisions = held_out.decided(
        test,
        fitted.decide(test),
        replace(spec, threshold=trainer.cutoff(fitted)),
        trainer.scores(fitted, test),
    )
    if trainer.task.can_split_gaps and config.model.drivers:
        decisions = replace(decisions, split=sample_splitter(test, fitted.columns, fitted.chances))
    if fitted.mitigated:
        before = replace(fitted, mitigated=None).decide(test)
        decisions = replace(
            decisions,
            mitigation=held_out.mitigation_facts(fitted.mitigated, before, test, config),
            unmitigated=held_out.decided(test, before, spec.unexplained()),
        )
    return replace(
        with_search(decisions, trained, spec, config),
        model=model_facts(_describe(trained), fitted.columns, spec),
        unaudited=_unaudited_rows(trained),
        proxies=trainer.screen.of(fitted.inputs),
        new_model=new_model(trained, config, sha256),
    )


def with_search(
    decisions: Decisions, trained: Trained, spec: AuditSpec, config: Config
) -> Decisions:
    """The test rows are kept from all candidates but the starting, the chosen and the listed."""
    searched, test = trained.searched, trained.test
    if searched is None:
        return decisions
    spec = gate_spec(spec, config.gate.policy())
    alternatives = []
    for place, entry in enumerate(searched.entries):
        is_listed = searched.facts.is_listed and entry.is_usable
        is_compared = not searched.facts.is_listed and (place == 0 or entry.facts.chosen)
        own = None
        if entry.fitted and (is_listed or is_compared):
            own = held_out.decided(test, entry.fitted.decide(test), spec)
        alternatives.append((entry.facts, own))
    return replace(decisions, search=searched.facts, alternatives=alternatives)


def _describe(trained: Trained) -> str:
    fitted, searched = trained.fitted, trained.searched
    description = family_in_words(fitted.recipe.family)
    if fitted.rule:
        description = model_in_words(fitted.recipe.family, fitted.recipe.strategy)
    was_chosen = searched and searched.facts.confirmation
    description += ", chosen by a search" if was_chosen else ", trained for this audit"
    if fitted.threshold is not None and not fitted.rule:
        description += f", positive at a score of {fitted.threshold:.4g} or more"
    return description


def _unaudited_rows(trained: Trained) -> dict[str, int]:
    training = len(trained.trainer.training)
    validation = len(trained.trainer.validation or ())
    return {
        "rows_training": training,
        "rows_validation": validation,
        "rows_unused": len(trained.everyone) - training - validation - len(trained.test),
    }
