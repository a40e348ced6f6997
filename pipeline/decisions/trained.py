"""Train a model, or choose one from a grid, and let it decide on the held-out rows."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.config.training_sections import Strategy, Train
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions, NewModel, model_facts
from pipeline.decisions.drivers import sample_splitter
from pipeline.portable.unseen import unseen_shares
from pipeline.sources.table import Table
from pipeline.tasks import model_task
from pipeline.training import features
from pipeline.training.grid import Tried, search
from pipeline.training.identifiers import find_identifiers
from pipeline.training.proxies import SCREENED_ROWS, screen_proxies
from pipeline.training.sample import Sample, capped, split
from pipeline.training.trainer import MITIGATING, Fitted, Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`fitted` is the chosen model. `candidates` are all that were tried, if there were several.

    `test` has the held-out rows, and `rows` counts those of the whole table.
    """

    fitted: Fitted
    candidates: list[Tried]
    trainer: Trainer
    test: Sample
    new_model: NewModel
    rows: int


def train_model(
    table: Table, spec: AuditSpec, config: Config, fingerprint: Callable[[], str | None]
) -> Trained:
    train = config.model.train
    assert train is not None
    trainer, everyone, test = _prepare(table.in_memory(), spec, config, train)

    candidates: list[Tried] = []
    if len(train.candidates) == 1:
        family, strategy = train.candidates[0]
        log.info("Training %s (%s) on %s rows", family, strategy, f"{len(trainer.training):,}")
        fitted = trainer.fit(family, strategy)
    else:
        metric = config.mitigation_settings.named_metric
        fitted, candidates = search(trainer, spec, metric, config.gate.policy())

    note = held_out.training_note(
        everyone, test, fitted.columns, config, fingerprint(), train.test_size, train.seed
    )
    screened = capped(test, SCREENED_ROWS, train.seed).features[fitted.inputs]
    rare = unseen_shares(fitted.plain, screened)
    note.unseen = {name: unseen["values"] for name, unseen in rare.items()}
    if fitted.rule:
        note.mitigation = config.mitigation_settings.model_dump()
    no_rows = everyone.features[fitted.columns].iloc[:0]
    new_model = NewModel(fitted.rule or fitted.plain, no_rows, note)
    return Trained(fitted, candidates, trainer, test, new_model, len(everyone))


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

    training, validation, test = _split_three_ways(everyone, train)
    mitigator = held_out.mitigator(everyone, len(test), table, spec, config) if mitigates else None
    task = model_task(spec.task)
    return Trainer(train, columns, codes, mitigator, training, validation, task), everyone, test


def _without(columns: dict[Strategy, list[str]], unwanted: str) -> dict[Strategy, list[str]]:
    return {
        strategy: [name for name in names if name != unwanted]
        for strategy, names in columns.items()
    }


def _split_three_ways(everyone: Sample, train: Train) -> tuple[Sample, Sample | None, Sample]:
    """The training rows, the validation rows if any are needed, and the test rows."""
    rest, test = split(everyone, train.test_size, train.seed, stratify=train.stratify)
    validation = None
    if train.needs_validation:
        share = train.validation_size / (1 - train.test_size)
        rest, validation = split(rest, share, train.seed, stratify=train.stratify)
    return capped(rest.labelled(), train.max_rows, train.seed), validation, test


def trained_decisions(trained: Trained, spec: AuditSpec, config: Config) -> Decisions:
    fitted = trained.fitted
    trainer = trained.trainer
    test = trained.test
    log.info("Auditing %s held-out rows", f"{len(test):,}")

    def for_comparison(other: Fitted) -> Decisions:
        return held_out.decided(test, other.decide(test), spec.unexplained())

    # A mitigated model has no single cutoff.
    cutoff = None if fitted.rule else trainer.task.cutoff(fitted.plain)
    decisions = held_out.decided(
        test, fitted.decide(test), replace(spec, threshold=cutoff), trainer.scores(fitted, test)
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
    inputs = replace(trainer.training, features=trainer.training.features[fitted.inputs])
    return replace(
        decisions,
        model=model_facts(_describe(fitted), fitted.columns, spec),
        unaudited=_unaudited_rows(trained),
        proxies=screen_proxies(inputs, trainer.codes, spec),
        alternatives=[
            (candidate, for_comparison(other) if other else None)
            for candidate, other in trained.candidates
        ],
        new_model=trained.new_model,
    )


def _describe(fitted: Fitted) -> str:
    is_import_path = "." in fitted.family
    name = fitted.family if is_import_path else fitted.family.replace("_", " ").capitalize()
    return f"{name}, trained for this audit (strategy: {fitted.strategy})"


def _unaudited_rows(trained: Trained) -> dict[str, int]:
    training = len(trained.trainer.training)
    validation = len(trained.trainer.validation or ())
    return {
        "rows_training": training,
        "rows_validation": validation,
        "rows_unused": trained.rows - training - validation - len(trained.test),
    }
