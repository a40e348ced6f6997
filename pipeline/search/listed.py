"""The search of a config that only lists families and strategies.

The candidates are fitted and measured like any others. But there is no model to beat, so the best
of them is always chosen.
"""

import logging
from collections.abc import Sequence

from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.record.schema import Candidate
from pipeline.record.search import SearchFacts
from pipeline.record.search_words import model_in_words
from pipeline.search.entries import Entry, Judge, Searched, failed
from pipeline.search.fitting import Fitter
from pipeline.training.trainer import Trainer

log = logging.getLogger(__name__)
_MOST_SKILL_LOST = 0.25  # as a share of the best candidate's
_REASONS_SHOWN = 3


def choose_among_listed(
    trainer: Trainer, spec: AuditSpec, config: Config, test_rows: int
) -> Searched:
    listed = trainer.listed
    log.info("Training %d candidates on %s rows", len(listed), f"{len(trainer.training):,}")
    entries: list[Entry] = []
    stopped = None
    # The first that can be fitted settles which gaps all are held to.
    for recipe in listed:
        try:
            fitted = trainer.fit(recipe)
            decisions = trainer.validation_decisions(fitted)
            judge = Judge(trainer, spec, config.gate.policy(), decisions, test_rows)
        except InputError as error:
            entries.append(failed(recipe, str(error)))
            continue
        fitter = Fitter(trainer, judge, [*entries, judge.measured_start(fitted)])
        fitter.expected = len(listed)
        with fitter.keeping_what_is_done():
            fitter.fit(listed[len(entries) + 1 :])
        entries, stopped = fitter.entries, fitter.stopped
        break
    metric = config.mitigation_settings.named_metric
    max_loss = trainer.train.max_accuracy_loss
    facts = SearchFacts(is_listed=True, metric=metric, max_loss=max_loss, stopped=stopped)
    return Searched(facts, _choose(entries, metric, max_loss))


def _choose(entries: Sequence[Entry], metric: str | None, max_loss: float) -> list[Entry]:
    """Marks the one with the smallest gap, among the most accurate.

    That is the gap on the metric, or without one the gated gap that takes up most of its tolerance.
    """
    usable = [
        entry.facts
        for entry in entries
        if entry.is_usable and entry.facts.gap(metric) is not None and _accuracy(entry.facts)
    ]
    if not usable:
        raise InputError(_why_none_is_usable(entries))
    # Each has its own cutoff, and for a rare outcome doing little is the most accurate and has the
    # smallest gap. So candidates with much less skill than the best are dropped first.
    best_skill = max(map(_skill, usable))
    least_skill = best_skill - max(_MOST_SKILL_LOST * best_skill, 2 * max_loss)
    skilled = [own for own in usable if _skill(own) >= least_skill]
    least_accuracy = max(map(_accuracy, skilled)) - max_loss - 1e-12
    accurate = [own for own in skilled if _accuracy(own) >= least_accuracy]
    best = min(accurate, key=lambda own: (own.gap(metric), -_accuracy(own)))
    return [
        entry.noting(
            chosen=entry.facts is best,
            obstacle="too_costly"
            if entry.facts in usable and entry.facts not in accurate
            else None,
        )
        for entry in entries
    ]


def _accuracy(candidate: Candidate) -> float:
    return candidate.rate("accuracy") or 0


def _skill(candidate: Candidate) -> float:
    """Recall less the false positive rate, which is 0 for any rule that ignores the case."""
    return 2 * (candidate.balanced_accuracy or 0.5) - 1


def _why_none_is_usable(entries: Sequence[Entry]) -> str:
    lines = ["No usable candidate."]
    for entry in entries[:_REASONS_SHOWN]:
        reason = entry.facts.error or "The rows are too few to measure a gap."
        lines.append(f"{model_in_words(entry.recipe.family, entry.recipe.strategy)}: {reason}")
    if any(entry.fitted and not entry.is_usable for entry in entries):
        lines.append(
            "Give the model better features. For a rare outcome, set model.top_share, or set "
            "model.train.params to {class_weight: balanced}."
        )
    return "\n  ".join(lines)
