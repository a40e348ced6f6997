"""Train a model, or a grid of them, and let it decide on rows that chose nothing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from faircode.spec import AuditSpec
from pipeline.config.schema import Config
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions, NewModel, model_facts
from pipeline.decisions.drivers import on_sample
from pipeline.portable.scoring import unseen_shares
from pipeline.sources.table import Table
from pipeline.training import features
from pipeline.training.grid import Tried, search
from pipeline.training.proxies import SCREENED_ROWS, screen_proxies
from pipeline.training.sample import Sample, capped, split
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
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
    table = table.in_memory()
    mitigated = bool({"in_processing", "post_processing"} & set(train.strategy))
    columns = features.strategy_columns(table, config, train)
    used = list(dict.fromkeys(name for strategy in train.strategy for name in columns[strategy]))
    extra = held_out.rule_columns(table, config) if mitigated else []
    frame = features.feature_frame(table, [*used, *extra], config)
    codes = features.code_columns(table, config) + features.zero_padded(table, frame[used])
    everyone = held_out.read_sample(table, spec, frame)

    listed = [*(train.features or ()), *train.proxies, *features.code_columns(table, config)]
    for name in features.identifiers(frame[used], codes, everyone.coded.person, listed):
        log.warning("Left out of the model, as it looks like an ID: %s", name)
        columns = {s: [other for other in names if other != name] for s, names in columns.items()}

    rest, test = split(everyone, train.test_size, train.seed, stratify=train.stratify)
    validation = None
    if train.needs_validation:
        share = train.validation_size / (1 - train.test_size)
        rest, validation = split(rest, share, train.seed, stratify=train.stratify)
    training = capped(rest.labelled(), train.max_rows, train.seed)
    mitigator = held_out.mitigator(everyone, table, config) if mitigated else None
    trainer = Trainer(train, columns, codes, mitigator, training, validation, spec.task)

    candidates: list[Tried] = []
    if len(train.candidates) == 1:
        log.info("Training %s (%s) on %s rows", *train.candidates[0], f"{len(training):,}")
        fitted = trainer.fit(*train.candidates[0])
    else:
        fitted, candidates = search(trainer, spec, config.mitigation_settings.metric)
    note = held_out.training_note(
        everyone, test, fitted.columns, config, fingerprint(), train.test_size, train.seed
    )
    rare = unseen_shares(
        fitted.plain, capped(test, SCREENED_ROWS, train.seed).features[fitted.inputs]
    )
    note.unseen = {name: found["values"] for name, found in rare.items()}
    note.mitigation = config.mitigation_settings.model_dump() if fitted.rule else None
    new_model = NewModel(fitted.rule or fitted.plain, frame[fitted.columns].iloc[:0], note)
    return Trained(fitted, candidates, trainer, test, new_model, len(everyone))


def trained_decisions(trained: Trained, spec: AuditSpec, config: Config) -> Decisions:
    fitted, test, trainer = trained.fitted, trained.test, trained.trainer
    log.info("Auditing %s held-out rows", f"{len(test):,}")
    cutoff = None if fitted.rule else 0.5 if hasattr(fitted.plain, "predict_proba") else 0.0
    is_binary = spec.task == "binary"
    validation = len(trainer.validation or ())
    inputs = replace(trainer.training, features=trainer.training.features[fitted.inputs])
    family = fitted.family if "." in fitted.family else fitted.family.replace("_", " ").capitalize()
    description = f"{family}, trained for this audit (strategy: {fitted.strategy})"

    def of(model: Fitted) -> Decisions:
        return held_out.decided(test, model.decide(test), spec.unexplained())

    return replace(
        held_out.decided(
            test, fitted.decide(test), replace(spec, threshold=cutoff), fitted.scores(test)
        )
        if is_binary
        else held_out.decided(test, fitted.decide(test), spec),
        model=model_facts(description, fitted.columns, spec),
        unaudited={
            "rows_training": len(trainer.training),
            "rows_validation": validation,
            "rows_unused": trained.rows - len(trainer.training) - validation - len(test),
        },
        proxies=screen_proxies(inputs, trainer.codes, spec),
        split=on_sample(test, fitted.columns, fitted.chances)
        if config.model.drivers and is_binary
        else None,
        mitigation=held_out.describe(fitted.rule, fitted.borrowing, test, config)
        if fitted.rule
        else None,
        unmitigated=of(replace(fitted, rule=None)) if fitted.rule else None,
        alternatives=[
            (candidate, of(other) if other else None) for candidate, other in trained.candidates
        ],
        new_model=trained.new_model,
    )
