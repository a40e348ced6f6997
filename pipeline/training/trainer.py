"""Fit one family under one strategy. Nothing here can see the test rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline

from faircode.errors import InputError
from faircode.spec import TaskName
from faircode.values import Codes, Floats
from pipeline.config.sections import Strategy, Train
from pipeline.portable.predictor import estimator_scores
from pipeline.portable.rule import DecisionRule
from pipeline.training.estimators import make_estimator, make_preparation
from pipeline.training.mitigation import Mitigator
from pipeline.training.sample import Sample


@dataclass(frozen=True)
class Fitted:
    """`plain` is the model without mitigation; `rule`, where there is one, decides instead."""

    family: str
    strategy: Strategy
    inputs: list[str]
    plain: Any
    rule: DecisionRule | None = None
    borrowing: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return self.rule.columns if self.rule else self.inputs

    def decide(self, rows: Sample) -> Codes:
        return np.asarray((self.rule or self.plain).predict(rows.features[self.columns]))

    def chances(self, inputs: pd.DataFrame) -> Floats:
        """Of a positive decision, before any draw."""
        return self.rule.chances(inputs) if self.rule else self.plain.predict(inputs).astype(float)

    def scores(self, rows: Sample) -> Floats | None:
        if self.strategy == "in_processing":
            return None
        return estimator_scores(self.plain, rows.features[self.inputs])


@dataclass(frozen=True)
class Trainer:
    train: Train
    columns: Mapping[Strategy, list[str]]
    codes: list[str]
    mitigator: Mitigator | None
    training: Sample
    validation: Sample | None
    task: TaskName

    def fit(self, family: str, strategy: Strategy) -> Fitted:
        mitigator = self.mitigator if strategy in ("in_processing", "post_processing") else None
        inputs = self.columns[strategy]
        if not inputs:
            raise InputError(f"model.train leaves {strategy} no columns. List some in `features`.")
        features, labels = self.training.features[inputs], self.training.targets(self.task)
        if len(set(labels.tolist())) < 2:
            raise InputError("The training rows do not hold both labels. Check label.positive.")

        def parts() -> tuple[Any, Any]:
            preparation = make_preparation(
                features, self.codes, self.train.encoding, self.training.coded.person
            )
            return preparation, make_estimator(family, self.train, self.task)

        with _explained(family):
            plain = Pipeline(
                list(
                    zip(
                        ("prepare", "regress" if self.task == "regression" else "classify"),
                        parts(),
                        strict=True,
                    )
                )
            )
            plain.fit(features, labels)
            if mitigator is None:
                return Fitted(family, strategy, inputs, plain)
            if strategy == "in_processing":
                rule = mitigator.in_process(
                    self.training, inputs, *parts(), plain.predict(features)
                )
            else:
                assert self.validation is not None
                rule = _cut(mitigator, self.validation, plain, inputs)
            return Fitted(family, strategy, inputs, plain, *rule)

    def validation_decisions(self, fitted: Fitted) -> Codes:
        """Decisions by cutoffs that never saw the row, so that tuning earns no head start."""
        rows = self.validation
        assert rows is not None
        if fitted.strategy != "post_processing" or self.mitigator is None:
            return fitted.decide(rows)
        decisions = np.zeros(len(rows), dtype=np.int64)
        for seen, unseen in KFold(5, shuffle=True, random_state=self.train.seed).split(decisions):
            rule, _ = _cut(self.mitigator, rows.take(seen), fitted.plain, fitted.inputs)
            decisions[unseen] = rule.predict(rows.take(unseen).features)
        return decisions


def _cut(
    mitigator: Mitigator, rows: Sample, plain: Any, inputs: list[str]
) -> tuple[DecisionRule, list[str]]:
    return mitigator.post_process(
        rows, plain.predict(rows.features[inputs]), model=plain, inputs=inputs
    )


@contextmanager
def _explained(family: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the estimator is the user's choice, and may raise anything
        raise InputError(f"{family} could not be fitted: {error} Check model.train.") from error
