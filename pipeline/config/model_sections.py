"""The section `model`: where the decisions come from.

Records store these settings, so a change needs a migration.
"""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from typing import Self

from pydantic import model_validator

from faircode.toolkit.basics import InputError, binary_keys
from pipeline.config.fields import Name, Names, Section, Texts
from pipeline.config.sections import YesNo
from pipeline.config.training_sections import Train


class Prediction(YesNo):
    score: Name | None = None
    counts: bool = False


class Score(Section):
    column: Name
    threshold: float


class Model(Section):
    train: Train | None = None
    uri: Name | None = None
    prediction: Prediction | None = None
    score: Score | None = None
    inputs: Names = []
    output: Name | None = None
    threshold: float | None = None
    positive: Texts = []
    negative: Texts = []
    drivers: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = (self.train, self.uri, self.prediction, self.score)
        if sum(source is not None for source in sources) != 1:
            raise InputError("give exactly one of `train`, `uri`, `prediction` and `score`")
        loading = self.inputs or self.output or self.positive or self.negative
        if not self.uri and (loading or self.threshold is not None):
            raise InputError(
                "`inputs`, `output`, `positive`, `negative` and `threshold` go with `uri`"
            )
        if "1" in binary_keys(self.negative) and not self.positive:
            raise InputError("1 is negative, so name the value that is positive in `positive`")
        return self
