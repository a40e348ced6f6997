"""Fit one family of estimator under one strategy. Nothing here can see the test rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from faircode.toolkit.basics import Codes, Floats, InputError
from pipeline.config.training_sections import Strategy, Train
from pipeline.portable.rule import DecisionRule
from pipeline.tasks.base import ModelTask
from pipeline.training.estimators import make_estimator
from pipeline.training.mitigation import Mitigated, Mitigator
from pipeline.training.preparation import make_preparation
from pipeline.training.sample import Sample

MITIGATING = ("in_processing", "post_processing")
_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """`plain` is the model without mitigation. If it is `mitigated`, that rule decides instead."""

    family: str
    strategy: Strategy
    inputs: list[str]
    plain: Any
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
    """`columns` has each strategy's inputs. The numbers in the columns `codes` name categories."""

    train: Train
    columns: Mapping[Strategy, list[str]]
    codes: list[str]
    mitigator: Mitigator | None
    training: Sample
    validation: Sample | None
    task: ModelTask

    def fit(self, family: str, strategy: Strategy) -> Fitted:
        inputs = self.columns[strategy]
        if not inputs:
            raise InputError(f"model.train leaves {strategy} no columns. List some in `features`.")
        features = self.training.features[inputs]
        targets = self.task.targets(self.training.coded)
        if len(set(targets.tolist())) < 2:
            raise InputError("The training rows do not hold both labels. Check label.positive.")

        with _failures_explained(family):
            plain = self._unfitted(family, features).fit(features, targets)
            if self.mitigator is None or strategy not in MITIGATING:
                return Fitted(family, strategy, inputs, plain)
            if strategy == "in_processing":
                unfitted = self._unfitted(family, features)
                mitigated = self.mitigator.in_process(self.training, inputs, plain, unfitted)
            else:
                assert self.validation is not None
                mitigated = _with_cutoffs(self.mitigator, self.validation, plain, inputs)
        return Fitted(family, strategy, inputs, plain, mitigated)

    def _unfitted(self, family: str, features: pd.DataFrame) -> Any:
        person = self.training.coded.person
        preparation = make_preparation(features, self.codes, self.train.encoding, person)
        estimator = make_estimator(family, self.train, self.task)
        return Pipeline([("prepare", preparation), (self.task.step_name, estimator)])

    def scores(self, fitted: Fitted, rows: Sample) -> Floats | None:
        """The scores behind its decisions. In-processing mixes several models, and has none."""
        if fitted.strategy == "in_processing":
            return None
        return self.task.scores(fitted.plain, rows.features[fitted.inputs])

    def validation_decisions(self, fitted: Fitted) -> Codes:
        """Its decisions on the validation rows, for a fair comparison with other candidates.

        Post-processing chose its cutoffs on these very rows. So each row is decided instead by
        cutoffs that were chosen without it.
        """
        rows = self.validation
        assert rows is not None
        if fitted.strategy != "post_processing" or self.mitigator is None:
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
        raise InputError(f"{family} could not be fitted: {error} Check model.train.") from error
