"""Measure each candidate on the validation rows, against the starting model."""

from dataclasses import dataclass, replace

from faircode.toolkit.auditing import HeadToHead, Trial
from faircode.toolkit.basics import Codes
from faircode.toolkit.requests import AuditSpec, Policy
from faircode.toolkit.results import GatedGap
from pipeline.record.schema import Candidate, headline
from pipeline.record.search import Edits, LossMeasure, SearchFacts
from pipeline.training.recipe import Recipe
from pipeline.training.sample import Sample
from pipeline.training.trainer import Fitted, Trainer

# Where the rarer label is below this share, deciding alike for all is about as accurate as a model.
_RARE = 0.2
_TOO_WEAK = "It decides alike for nearly all, or hardly better than chance."


@dataclass(frozen=True)
class Entry:
    """A candidate, with what the record says of it. One that failed has only those `facts`."""

    recipe: Recipe
    facts: Candidate
    fitted: Fitted | None = None
    against_start: HeadToHead | None = None
    against_loaded: HeadToHead | None = None

    @property
    def is_usable(self) -> bool:
        return self.facts.error is None

    def noting(self, **facts: object) -> "Entry":
        return replace(self, facts=self.facts.model_copy(update=facts))


@dataclass(frozen=True)
class Searched:
    """The first of the `entries` is the starting model."""

    facts: SearchFacts
    entries: list[Entry]

    @property
    def audited(self) -> Fitted:
        """The chosen model, or else the starting one."""
        fitted = next((own for own in self.entries if own.facts.chosen), self.entries[0]).fitted
        assert fitted is not None
        return fitted


def failed(recipe: Recipe, reason: str) -> Entry:
    return Entry(recipe, _described(recipe)).noting(error=reason[:400])


def _described(recipe: Recipe) -> Candidate:
    edits = Edits(
        groups_dropped=list(recipe.groups_dropped),
        dropped=list(recipe.dropped),
        coarsened=list(recipe.coarsened),
        params=dict(recipe.params),
        penalty=round(recipe.penalty.strength, 3) if recipe.penalty else None,
        draft_rows=recipe.draft_rows,
    )
    return Candidate(model=recipe.family, strategy=recipe.strategy, edits=edits)


def gate_spec(spec: AuditSpec, policy: Policy) -> AuditSpec:
    """Without the analyses that the gate does not look at."""
    return replace(spec, slices=()) if policy.controlled else spec.unexplained()


def trial(rows: Sample, decisions: Codes, spec: AuditSpec, policy: Policy) -> Trial:
    return Trial(rows.coded, decisions, *rows.table(decisions, gate_spec(spec, policy)))


class Judge:
    """`start` has the starting model's decisions on the validation rows.

    A starting model that was refitted may have wider gaps than the loaded one, whose decisions on
    those rows are `as_loaded`. Of the test rows the judge knows only how many they are.
    """

    def __init__(
        self,
        trainer: Trainer,
        spec: AuditSpec,
        policy: Policy,
        start: Codes,
        test_rows: int,
        as_loaded: Codes | None = None,
    ) -> None:
        assert trainer.validation is not None
        self.trainer = trainer
        self.rows = trainer.validation
        self.spec = spec
        self.policy = policy
        self.start = trial(self.rows, start, spec, policy)
        self.gaps = self.start.gated_gaps(policy, scale=test_rows / len(self.rows))
        self.of_start = HeadToHead(self.start, self.start, self.gaps)
        self.loaded = None if as_loaded is None else trial(self.rows, as_loaded, spec, policy)

    @property
    def worst(self) -> GatedGap | None:
        """The starting model's worst gap."""
        return self.of_start.old_worst

    @property
    def loss_measure(self) -> LossMeasure:
        base_rate = self.of_start.rate("base_rate")
        is_rare = base_rate is not None and min(base_rate.old, 1 - base_rate.old) < _RARE
        return "balanced_accuracy" if is_rare else "accuracy"

    def measured_start(self, fitted: Fitted) -> Entry:
        return self.measure(fitted, self.start.decisions)

    def measure(self, fitted: Fitted, decisions: Codes) -> Entry:
        is_start = decisions is self.start.decisions
        own = self.start if is_start else trial(self.rows, decisions, self.spec, self.policy)
        against_start = HeadToHead(self.start, own, self.gaps)
        balanced = against_start.rate("balanced_accuracy")
        against_loaded = HeadToHead(self.loaded, own, self.gaps) if self.loaded else None
        recipe = fitted.recipe
        entry = Entry(recipe, _described(recipe), fitted, against_start, against_loaded)
        return entry.noting(
            error=_TOO_WEAK if own.is_weak else None,
            validation=headline(own.result.results),
            share_of_limit=against_start.worst_share,
            balanced_accuracy=balanced.new if balanced else None,
            auc=own.auc(self.trainer.scores(fitted, self.rows)),
            validation_decision=own.decision(self.policy),
        )
