"""Fit every candidate, and choose one on the validation rows."""

import logging
from dataclasses import replace

from joblib import Parallel, cpu_count, delayed

from faircode.errors import InputError
from faircode.result import TableAudit
from faircode.spec import AuditSpec
from pipeline.config.sections import Strategy
from pipeline.record.schema import Candidate, Headline, headline
from pipeline.training.trainer import Fitted, Trainer

log = logging.getLogger(__name__)
_SKILL_LOSS = 0.25
Tried = tuple[Candidate, Fitted | None]


def search(trainer: Trainer, spec: AuditSpec, metric: str) -> tuple[Fitted, list[Tried]]:
    """The smallest gap on the metric, within the stated loss of accuracy."""
    tried = _fit_all(trainer, replace(spec.unexplained(), intersections=1))
    standings = [
        (seen.gaps[metric].value, seen.accuracy.value, fitted, _skill(seen))
        for candidate, fitted in tried
        if fitted and (seen := candidate.validation) and seen.accuracy and metric in seen.gaps
    ]
    if not standings:
        reason = tried[0][0].error or "The validation rows are too few to measure a gap."
        raise InputError(f"No candidate could be compared. {reason}")
    # For a rare outcome, doing nothing is the most accurate and has no gap.
    skill, loss = max(s[3] for s in standings), trainer.train.max_accuracy_loss
    standings = [s for s in standings if s[3] >= skill - max(_SKILL_LOSS * skill, 2 * loss)]
    floor = max(s[1] for s in standings) - loss - 1e-12
    best = min((s for s in standings if s[1] >= floor), key=lambda s: (s[0], -s[1]))[2]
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
        if len(set(decisions.tolist())) == 1:
            raise InputError("It decides alike for all, so its parity means nothing.")
        result = TableAudit(*trainer.validation.table(decisions, spec)).publishable
    except Exception as error:  # one candidate's failure must not lose the others
        return Candidate(model=family, strategy=strategy, error=str(error)[:400]), None
    return Candidate(model=family, strategy=strategy, validation=headline(result.results)), fitted
