"""Fit every candidate of a grid, and choose one on the validation rows.

A candidate is a family of estimator with a strategy.
"""

import logging
from dataclasses import dataclass

from joblib import Parallel, cpu_count, delayed

from faircode.toolkit.auditing import candidate_results, share_of_limit
from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import AuditSpec, Policy
from pipeline.config.training_sections import Strategy
from pipeline.record.schema import Candidate, Headline, headline
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)
_MOST_SKILL_LOST = 0.25  # as a share of the best candidate's
_REASONS_SHOWN = 3
_TOO_WEAK = (
    "It decides alike for nearly all, or hardly better than chance, so its parity means "
    "nothing. Give it better features, or for a rare outcome set model.train.params to "
    "{class_weight: balanced}."
)

# What the record says of a candidate, and its model unless it failed.
Tried = tuple[Candidate, Fitted | None]


@dataclass(frozen=True)
class _Standing:
    """How a candidate did on the validation rows."""

    fitted: Fitted
    gap: float
    accuracy: float
    skill: float


def search(
    trainer: Trainer, spec: AuditSpec, metric: str | None, policy: Policy
) -> tuple[Fitted, list[Tried]]:
    """The one with the smallest gap, within the stated loss of accuracy; and all.

    That is the gap on the metric, or without one the gated gap that takes up most of its limit.
    """
    tried = _fit_all(trainer, spec, None if metric else policy)
    standings = _standings(tried, metric)
    if not standings:
        raise InputError(_why_none_is_usable(tried))
    best = _best(standings, trainer.train.max_accuracy_loss)
    marked = [
        (candidate.model_copy(update={"chosen": fitted is best}), fitted)
        for candidate, fitted in tried
    ]
    return best, marked


def _standings(tried: list[Tried], metric: str | None) -> list[_Standing]:
    """Of the candidates whose accuracy and gap could be measured."""
    standings = []
    for candidate, fitted in tried:
        seen = candidate.validation
        if not (fitted and seen and seen.accuracy):
            continue
        gap = seen.gaps[metric].value if metric in seen.gaps else candidate.share_of_limit
        if gap is not None:
            standings.append(_Standing(fitted, gap, seen.accuracy.value, _skill(seen)))
    return standings


def _skill(seen: Headline) -> float:
    """Recall less the false positive rate, which is 0 for any rule that ignores the case."""
    recall = seen.rates.get("true_positive_rate")
    false_alarms = seen.rates.get("false_positive_rate")
    return recall.value - false_alarms.value if recall and false_alarms else 0.0


def _best(standings: list[_Standing], max_accuracy_loss: float) -> Fitted:
    # For a rare outcome, doing little is the most accurate and has the smallest gap. So candidates
    # with much less skill than the best are dropped first.
    best_skill = max(standing.skill for standing in standings)
    least_skill = best_skill - max(_MOST_SKILL_LOST * best_skill, 2 * max_accuracy_loss)
    skilled = [standing for standing in standings if standing.skill >= least_skill]

    least_accuracy = max(standing.accuracy for standing in skilled) - max_accuracy_loss - 1e-12
    accurate = [standing for standing in skilled if standing.accuracy >= least_accuracy]
    return min(accurate, key=lambda standing: (standing.gap, -standing.accuracy)).fitted


def _why_none_is_usable(tried: list[Tried]) -> str:
    lines = ["No usable candidate."]
    for candidate, _ in tried[:_REASONS_SHOWN]:
        reason = candidate.error or "The rows are too few to measure a gap."
        lines.append(f"{candidate.model} ({candidate.strategy}): {reason}")
    return "\n  ".join(lines)


def _fit_all(trainer: Trainer, spec: AuditSpec, policy: Policy | None) -> list[Tried]:
    """Side by side. The result is in the grid's order."""
    grid = trainer.train.candidates
    log.info("Training %d candidates on %s rows", len(grid), f"{len(trainer.training):,}")
    slowest_first = sorted(grid, key=lambda candidate: candidate[1] != "in_processing")
    jobs = [delayed(_try)(trainer, *candidate, spec, policy) for candidate in slowest_first]
    parallel = Parallel(min(len(grid), cpu_count()), return_as="generator_unordered", batch_size=1)
    done = {}
    for candidate, fitted in parallel(jobs):
        key = (candidate.model, candidate.strategy)
        done[key] = (candidate, fitted)
        state = f"failed: {candidate.error}" if candidate.error else "done"
        log.info("[%d/%d] %s (%s) %s", len(done), len(grid), *key, state)
    return [done[key] for key in grid]


def _try(
    trainer: Trainer, family: str, strategy: Strategy, spec: AuditSpec, policy: Policy | None
) -> Tried:
    assert trainer.validation is not None
    try:
        fitted = trainer.fit(family, strategy)
        decisions = trainer.validation_decisions(fitted)
        rows, rows_spec = trainer.validation.table(decisions, spec.unexplained())
        results = candidate_results(rows, rows_spec)
        share = share_of_limit(rows, rows_spec, policy) if policy else None
    except Exception as error:  # one candidate's failure must not lose the others
        return Candidate(model=family, strategy=strategy, error=str(error)[:400]), None
    if results is None:
        return Candidate(model=family, strategy=strategy, error=_TOO_WEAK), None
    seen = headline(results)
    return Candidate(model=family, strategy=strategy, validation=seen, share_of_limit=share), fitted
