"""Fit the model of one recipe. Nothing here can see the test rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from faircode.toolkit.basics import Codes, Floats, InputError
from pipeline.config.training_sections import Strategy, Train
from pipeline.portable.rule import DecisionRule
from pipeline.record.search import LOADED
from pipeline.tasks.base import ModelTask
from pipeline.training.coarsening import make_coarsening
from pipeline.training.estimators import last_step, make_estimator, on_one_core, seeded
from pipeline.training.mitigation import Mitigated, Mitigator
from pipeline.training.preparation import make_preparation
from pipeline.training.proxies import ProxyScreen
from pipeline.training.recipe import Recipe
from pipeline.training.refitting import Original
from pipeline.training.sample import Sample, capped
from pipeline.training.thresholds import threshold_for_share, with_threshold

MITIGATING = ("in_processing", "post_processing")
_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """`plain` is the model without mitigation. If it is `mitigated`, that rule decides instead.

    It has a `threshold` where it was given another than its estimator's own.
    """

    recipe: Recipe
    inputs: list[str]
    plain: Any
    threshold: float | None = None
    validation_scores: Floats | None = None
    mitigated: Mitigated | None = None

    @property
    def rule(self) -> DecisionRule | None:
        return self.mitigated.rule if self.mitigated else None

    @property
    def columns(self) -> list[str]:
        """All that it needs to decide. A rule may add the group and an ID to the inputs."""
        return self.rule.columns if self.rule else self.inputs

    def decide(self, rows: Sample) -> Codes:
        model = self.rule or self.plain
        return np.asarray(model.predict(rows.features[self.columns]))

    def chances(self, inputs: pd.DataFrame) -> Floats:
        """Each row's chance of a positive decision, before any draw."""
        return self.rule.chances(inputs) if self.rule else self.plain.predict(inputs).astype(float)


@dataclass(frozen=True)
class Trainer:
    """`columns` has each strategy's inputs. The numbers in the columns `codes` name categories.

    A model's cutoff is the `threshold`, or selects the `top_share` of the validation rows.
    `original` is the loaded model, where the search starts from one.
    """

    train: Train
    columns: Mapping[Strategy, list[str]]
    codes: list[str]
    mitigator: Mitigator | None
    training: Sample
    validation: Sample | None
    task: ModelTask
    screen: ProxyScreen  # of the training rows
    threshold: float | None = None
    top_share: float | None = None
    original: Original | None = None

    @property
    def listed(self) -> list[Recipe]:
        """What the config asks for. The first is the starting model."""
        if self.original:
            return [Recipe(LOADED, "baseline")]
        return [Recipe(family, strategy) for family, strategy in self.train.candidates]

    def inputs(self, recipe: Recipe) -> list[str]:
        left_out = (*recipe.groups_dropped, *recipe.dropped)
        return [name for name in self.columns[recipe.strategy] if name not in left_out]

    def is_amount(self, name: str) -> bool:
        is_category = name in self.codes or (self.original and name in self.original.categorical)
        return self.training.features[name].dtype.kind in "iuf" and not is_category

    def estimator(self, recipe: Recipe) -> Any:
        """Unfitted, and without the steps that prepare its inputs."""
        if self.original and recipe.family == LOADED:
            estimator = clone(self.original.estimator)
        else:
            params = self.train.params if recipe.family in self.train.families else {}
            estimator = make_estimator(recipe.family, params, self.task)
        _, last = last_step(estimator)
        last.set_params(**recipe.params)
        return seeded(estimator, self.train.seed)

    def fit(self, recipe: Recipe, *, beside_others: bool = False) -> Fitted:
        """`beside_others` says that the other cores are busy with other models."""
        inputs = self.inputs(recipe)
        if not inputs:
            raise InputError(
                f"model.train leaves {recipe.strategy} no columns. List some in `features`."
            )
        training = capped(self.training, recipe.draft_rows, self.train.seed)
        targets = self.task.targets(training.coded)
        if len(set(targets.tolist())) < 2:
            raise InputError("The training rows do not hold both labels. Check label.positive.")

        with _failures_explained(recipe.family):
            pipeline = self._unfitted(recipe, inputs, training)
            path, last = last_step(pipeline)
            weights = {}
            if recipe.penalty:
                targets, weights[f"{path}sample_weight"] = recipe.penalty.targets(training.coded)
            with on_one_core(last, when=beside_others):
                pipeline.fit(training.features[inputs], targets, **weights)
                fitted = self._with_cutoff(Fitted(recipe, inputs, pipeline))
            return replace(fitted, mitigated=self._mitigated(fitted))

    def _unfitted(self, recipe: Recipe, inputs: list[str], training: Sample) -> Any:
        steps = []
        if amounts := [name for name in recipe.coarsened if self.is_amount(name)]:
            steps.append(("coarsen", make_coarsening(training.features[amounts])))
        if self.original and recipe.family == LOADED:
            steps += self.original.steps(training.features, inputs)
        else:
            preparation = make_preparation(
                training.features[inputs],
                self.codes,
                self.train.encoding,
                training.coded.person,
                coarsened=recipe.coarsened,
            )
            steps.append(("prepare", preparation))
        return Pipeline([*steps, (self.task.step_name, self.estimator(recipe))])

    def _with_cutoff(self, fitted: Fitted) -> Fitted:
        """Also with its scores on the validation rows, so that they are worked out only once."""
        rows = self.validation
        scores = self.task.scores(fitted.plain, rows.features[fitted.inputs]) if rows else None
        fitted = replace(fitted, validation_scores=scores)
        threshold = self.threshold
        if threshold is None and self.top_share is None:
            return fitted
        family = fitted.recipe.family
        is_probability = hasattr(fitted.plain, "predict_proba")
        if not (is_probability or hasattr(fitted.plain, "decision_function")):
            raise InputError(f"{family} gives no scores, so its cutoff cannot be set.")
        if threshold is None:
            assert rows and scores is not None and self.top_share is not None  # noqa: PT018
            threshold = threshold_for_share(scores, rows.coded.weight, self.top_share)
        elif is_probability and not 0 < threshold < 1:
            raise InputError(
                f"model.threshold is {threshold:g}, and {family} gives probabilities. Use a "
                "number between 0 and 1."
            )
        return replace(fitted, plain=with_threshold(fitted.plain, threshold), threshold=threshold)

    def _mitigated(self, fitted: Fitted) -> Mitigated | None:
        strategy = fitted.recipe.strategy
        if self.mitigator is None or strategy not in MITIGATING:
            return None
        if strategy == "in_processing":
            unfitted = self._unfitted(fitted.recipe, fitted.inputs, self.training)
            return self.mitigator.in_process(self.training, fitted.inputs, fitted.plain, unfitted)
        assert self.validation is not None
        return _with_cutoffs(self.mitigator, self.validation, fitted.plain, fitted.inputs)

    def cutoff(self, fitted: Fitted) -> float | None:
        """The score at which its answer changes. A mitigated model has no single one."""
        if fitted.rule:
            return None
        return self.task.cutoff(fitted.plain) if fitted.threshold is None else fitted.threshold

    def scores(self, fitted: Fitted, rows: Sample) -> Floats | None:
        """The scores behind its decisions. In-processing mixes several models, and has none."""
        if fitted.recipe.strategy == "in_processing":
            return None
        if rows is self.validation:
            return fitted.validation_scores
        return self.task.scores(fitted.plain, rows.features[fitted.inputs])

    def validation_decisions(self, fitted: Fitted) -> Codes:
        """Its decisions on the validation rows, for a fair comparison with other candidates.

        Post-processing chose its cutoffs on these very rows. So each row is decided instead by
        cutoffs that were chosen without it.
        """
        rows = self.validation
        assert rows is not None
        scores = fitted.validation_scores
        if not fitted.rule and fitted.threshold is not None and scores is not None:
            return (scores >= fitted.threshold).astype(np.int64)
        if fitted.recipe.strategy != "post_processing" or self.mitigator is None:
            return fitted.decide(rows)
        decisions = np.zeros(len(rows), dtype=np.int64)
        folds = KFold(_FOLDS, shuffle=True, random_state=self.train.seed)
        for seen, unseen in folds.split(decisions):
            rule = _with_cutoffs(self.mitigator, rows.take(seen), fitted.plain, fitted.inputs).rule
            decisions[unseen] = rule.predict(rows.take(unseen).features)
        return decisions


def _with_cutoffs(mitigator: Mitigator, rows: Sample, plain: Any, inputs: list[str]) -> Mitigated:
    before = plain.predict(rows.features[inputs])
    return mitigator.post_process(rows, before, inputs=inputs, model=plain)


@contextmanager
def _failures_explained(family: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the estimator is the user's choice, and may raise anything
        if family == LOADED:
            raise InputError(f"The loaded model could not be fitted again: {error}") from error
        raise InputError(f"{family} could not be fitted: {error} Check model.train.") from error
