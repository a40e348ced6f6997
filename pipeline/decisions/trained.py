"""Train a model, or a grid of them, and audit it on rows that chose nothing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from joblib import Parallel, cpu_count, delayed

import faircode
from faircode.errors import InputError
from pipeline.config.schema import Config, Strategy, Train
from pipeline.decisions import held_out
from pipeline.decisions.base import Examination, NewModel, model_facts
from pipeline.portable.scoring import unseen_shares
from pipeline.record.schema import Candidate, headline
from pipeline.sources.table import Table
from pipeline.training import features
from pipeline.training.proxies import SCREENED_ROWS, screen_proxies
from pipeline.training.sample import Sample, capped, split
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    candidates: list[tuple[Candidate, Fitted | None]]
    trainer: Trainer
    test: Sample
    new_model: NewModel
    rows: int


def train_model(
    table: Table, plan: faircode.Plan, config: Config, fingerprint: Callable[[], str | None]
) -> Trained:
    train = config.model.train
    assert train is not None
    table = table.in_memory()
    mitigated = bool({"in_processing", "post_processing"} & set(train.strategy))
    if config.mitigation and not mitigated:
        log.warning("No cutoffs or constraints are fitted: no strategy here reads `mitigation`.")
    columns = features.strategy_columns(table, config, train)
    used = list(dict.fromkeys(name for strategy in train.strategy for name in columns[strategy]))
    extra = held_out.rule_columns(table, config) if mitigated else []
    frame = features.feature_frame(table, [*used, *extra], config)
    codes = features.code_columns(table, config) + features.zero_padded(table, frame[used])
    everyone = held_out.read_sample(table, plan, frame)

    for name in features.identifiers(frame[used], codes, everyone.coded.person, train):
        log.warning("Left out of the model, as it looks like an ID: %s", name)
        columns = {s: [other for other in names if other != name] for s, names in columns.items()}

    rest, test = split(everyone, train.test_size, train.seed, stratify=train.stratify)
    validation = None
    if train.needs_validation:
        share = train.validation_size / (1 - train.test_size)
        rest, validation = split(rest, share, train.seed, stratify=train.stratify)
    training = capped(rest.labelled(), train.max_rows, train.seed)
    mitigator = held_out.mitigator(everyone, table, config) if mitigated else None
    trainer = Trainer(train, columns, codes, mitigator, training, validation)

    if len(train.candidates) == 1:
        log.info("Training %s (%s) on %s rows", *train.candidates[0], f"{len(training):,}")
        fitted, candidates = trainer.fit(*train.candidates[0]), []
    else:
        candidates = _run_grid(trainer, plan, config)
        fitted, candidates = _choose(candidates, train, config)
    note = held_out.training_note(
        everyone, test, fitted.columns, config, fingerprint(), train.test_size, train.seed
    )
    rare = unseen_shares(
        fitted.plain, capped(test, SCREENED_ROWS, train.seed).features[fitted.inputs]
    )
    note.unseen = {name: found["values"] for name, found in rare.items()}
    new_model = NewModel(fitted.rule or fitted.plain, frame[fitted.columns].iloc[:0], note)
    return Trained(fitted, candidates, trainer, test, new_model, len(everyone))


def examine_trained(trained: Trained, plan: faircode.Plan, config: Config) -> Examination:
    fitted, test, trainer = trained.fitted, trained.test, trained.trainer
    log.info("Auditing %s held-out rows", f"{len(test):,}")
    decisions = fitted.decide(test)
    cutoff = None if fitted.rule else 0.5 if hasattr(fitted.plain, "predict_proba") else 0.0
    scored = replace(plan, threshold=cutoff)
    result = test.audit(decisions, scored, config.settings, fitted.scores(test))
    remedy = None
    if fitted.rule:
        before = test.audit(replace(fitted, rule=None).decide(test), plan, config.settings)
        remedy = held_out.describe_remedy(
            fitted.rule, fitted.borrowing, test, before, result, config
        )
    validation = len(trainer.validation or ())
    inputs = replace(trainer.training, features=trainer.training.features[fitted.inputs])
    family = fitted.family if "." in fitted.family else fitted.family.replace("_", " ").capitalize()
    description = f"{family}, trained for this audit (strategy: {fitted.strategy})"
    return Examination(
        result,
        model_facts(description, fitted.columns, config),
        held_out.with_decisions(test, decisions),
        unaudited={
            "rows_training": len(trainer.training),
            "rows_validation": validation,
            "rows_unused": trained.rows - len(trainer.training) - validation - len(test),
        },
        proxies=screen_proxies(inputs, trainer.codes, config),
        remedy=remedy,
        alternatives=[_on_test(c, f, test, plan, config) for c, f in trained.candidates],
        new_model=trained.new_model,
    )


def _try(
    trainer: Trainer, family: str, strategy: Strategy, plan: faircode.Plan, config: Config
) -> tuple[Candidate, Fitted | None]:
    assert trainer.validation is not None
    try:
        fitted = trainer.fit(family, strategy)
        decisions = trainer.validation_decisions(fitted)
        if len(set(decisions.tolist())) == 1:
            raise InputError("It decides alike for all, so its parity means nothing.")
        result = trainer.validation.audit(
            decisions, replace(plan, intersections=1), config.settings
        )
    except Exception as error:  # one candidate's failure must not lose the others
        return Candidate(model=family, strategy=strategy, error=str(error)[:400]), None
    return Candidate(model=family, strategy=strategy, validation=headline(result.results)), fitted


def _run_grid(
    trainer: Trainer, plan: faircode.Plan, config: Config
) -> list[tuple[Candidate, Fitted | None]]:
    grid = trainer.train.candidates
    log.info("Training %d candidates on %s rows", len(grid), f"{len(trainer.training):,}")
    slowest_first = sorted(grid, key=lambda candidate: candidate[1] != "in_processing")
    parallel = Parallel(min(len(grid), cpu_count()), return_as="generator_unordered", batch_size=1)
    done = {}
    for candidate, fitted in parallel(
        delayed(_try)(trainer, *c, plan, config) for c in slowest_first
    ):
        done[candidate.model, candidate.strategy] = candidate, fitted
        state = f"failed: {candidate.error}" if candidate.error else "done"
        log.info(
            "[%d/%d] %s (%s) %s", len(done), len(grid), candidate.model, candidate.strategy, state
        )
    return [done[key] for key in grid]


def _choose(
    candidates: list[tuple[Candidate, Fitted | None]], train: Train, config: Config
) -> tuple[Fitted, list[tuple[Candidate, Fitted | None]]]:
    """The smallest worst gap on validation rows, within the stated loss of accuracy."""
    metric = config.remedy.metric
    standings = [
        (seen.gaps[metric].value, seen.accuracy.value, fitted)
        for candidate, fitted in candidates
        if fitted and (seen := candidate.validation) and seen.accuracy and metric in seen.gaps
    ]
    if not standings:
        reason = candidates[0][0].error or "The validation rows are too few to measure a gap."
        raise InputError(f"No candidate could be compared. {reason}")
    floor = max(accuracy for _, accuracy, _ in standings) - train.max_accuracy_loss - 1e-12
    best = min((s for s in standings if s[1] >= floor), key=lambda s: (s[0], -s[1]))[2]
    return best, [(c.model_copy(update={"chosen": f is best}), f) for c, f in candidates]


def _on_test(
    candidate: Candidate, fitted: Fitted | None, test: Sample, plan: faircode.Plan, config: Config
) -> tuple[Candidate, faircode.AuditResult | None]:
    if fitted is None:
        return candidate, None
    result = test.audit(fitted.decide(test), plan, config.settings)
    seen = {
        "test": headline(result.results),
        "outcome": result.outcome,
        "gaps": result.results.gaps,
    }
    return candidate.model_copy(update=seen), result
