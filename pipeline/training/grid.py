"""Fit every candidate, and choose one on the validation rows."""

import logging
from dataclasses import dataclass, replace

from joblib import Parallel, cpu_count, delayed

from faircode.auditor import Auditor
from faircode.errors import InputError
from faircode.findings import WEAK_MODEL
from faircode.result import AuditResult
from faircode.spec import AuditSpec
from pipeline.config.sections import Strategy
from pipeline.record.schema import Candidate, Headline, headline
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)
_SKILL_LOSS = 0.25
_REASONS_SHOWN = 3
Tried = tuple[Candidate, Fitted | None]


@dataclass(frozen=True)
class _Standing:
    """A candidate on the validation rows."""

    fitted: Fitted
    gap: float
    accuracy: float
    skill: float


def search(trainer: Trainer, spec: AuditSpec, metric: str) -> tuple[Fitted, list[Tried]]:
    """The smallest gap on the metric, within the stated loss of accuracy."""
    tried = _fit_all(trainer, replace(spec.unexplained(), intersections=1))
    standings = []
    for candidate, fitted in tried:
        seen = candidate.validation
        if fitted and seen and seen.accuracy and metric in seen.gaps:
            gap, accuracy = seen.gaps[metric].value, seen.accuracy.value
            standings.append(_Standing(fitted, gap, accuracy, _skill(seen)))
    if not standings:
        reasons = [
            f"{c.model} ({c.strategy}): {c.error or 'The rows are too few to measure a gap.'}"
            for c, _ in tried[:_REASONS_SHOWN]
        ]
        raise InputError("\n  ".join(["No usable candidate.", *reasons]))
    # For a rare outcome, doing little is the most accurate and has the smallest gap.
    skill, loss = max(s.skill for s in standings), trainer.train.max_accuracy_loss
    standings = [s for s in standings if s.skill >= skill - max(_SKILL_LOSS * skill, 2 * loss)]
    floor = max(s.accuracy for s in standings) - loss - 1e-12
    accurate = [s for s in standings if s.accuracy >= floor]
    best = min(accurate, key=lambda s: (s.gap, -s.accuracy)).fitted
    return best, [(c.model_copy(update={"chosen": f is best}), f) for c, f in tried]


def _skill(seen: Headline) -> float:
    """Recall less the false positive rate, which is 0 for any rule that ignores the case."""
    hits, false = (seen.rates.get(f"{kind}_positive_rate") for kind in ("true", "false"))
    return hits.value - false.value if hits and false else 0.0


def _fit_all(trainer: Trainer, spec: AuditSpec) -> list[Tried]:
    grid = trainer.train.candidates
    log.info("Training %d candidates on %s rows", len(grid), f"{len(trainer.training):,}")
    slowest_first = sorted(grid, key=lambda candidate: candidate[1] != "in_processing")
    parallel = Parallel(min(len(grid), cpu_count()), return_as="generator_unordered", batch_size=1)
    done = {}
    for c, fitted in parallel(delayed(_try)(trainer, *key, spec) for key in slowest_first):
        done[c.model, c.strategy] = c, fitted
        state = f"failed: {c.error}" if c.error else "done"
        log.info("[%d/%d] %s (%s) %s", len(done), len(grid), c.model, c.strategy, state)
    return [done[key] for key in grid]


def _try(trainer: Trainer, family: str, strategy: Strategy, spec: AuditSpec) -> Tried:
    assert trainer.validation is not None
    try:
        fitted = trainer.fit(family, strategy)
        decisions = trainer.validation_decisions(fitted)
        result = Auditor(*trainer.validation.table(decisions, spec)).publishable
        _refuse_weak(result)
    except Exception as error:  # one candidate's failure must not lose the others
        return Candidate(model=family, strategy=strategy, error=str(error)[:400]), None
    return Candidate(model=family, strategy=strategy, validation=headline(result.results)), fitted


def _refuse_weak(result: AuditResult) -> None:
    """It must not win by treating all alike. Failing one group is a gap, and compared as one."""
    if not any(f.code in WEAK_MODEL and f.group is None for f in result.findings):
        return
    raise InputError(
        "It decides alike for nearly all, or hardly better than chance, so its parity means "
        "nothing. Give it better features, or for a rare outcome set model.train.params to "
        "{class_weight: balanced}."
    )
