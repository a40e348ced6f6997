"""The section `model`: where the decisions come from.

Records store these settings, so a change needs a migration.
"""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from typing import Annotated, Literal, Self

from pydantic import model_validator

from faircode.toolkit.basics import InputError, binary_keys
from faircode.toolkit.requests import Shortlist
from pipeline.config.fields import AnyCase, Name, Names, Section, Share, Texts
from pipeline.config.sections import YesNo
from pipeline.config.training_sections import Train


class Prediction(YesNo):
    score: Name | None = None
    counts: bool = False


class Score(Section):
    column: Name
    threshold: float | None = None
    top: int | None = None
    top_share: float | None = None
    within: Names = []
    ascending: bool = False

    @property
    def shortlist(self) -> Shortlist | None:
        if self.top is None and self.top_share is None and not (self.within or self.ascending):
            return None
        return Shortlist(self.top, self.top_share, tuple(self.within), self.ascending)

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if (self.threshold is None) == (self.shortlist is None):
            raise InputError("give exactly one of `threshold`, `top` and `top_share`")
        return self


class Model(Section):
    train: Train | None = None
    uri: Name | None = None
    env_manager: Annotated[Literal["local", "uv"] | None, AnyCase] = None
    # With an endpoint, `uri` only gives the signature.
    endpoint: Name | None = None
    prediction: Prediction | None = None
    score: Score | None = None
    inputs: Names = []
    output: Name | None = None
    threshold: float | None = None
    top_share: Share | None = None  # a trained model's cutoff selects this share of the cases
    positive: Texts = []
    negative: Texts = []
    drivers: bool = True

    @property
    def is_existing(self) -> bool:
        """Whether it names a model that is there already, and that will score the table."""
        return bool(self.uri or self.endpoint)

    @property
    def is_served(self) -> bool:
        """Whether that model runs in another process, where it can only be asked for answers."""
        return bool(self.endpoint) or self.env_manager == "uv"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = (self.train, self.uri or self.endpoint, self.prediction, self.score)
        if sum(source is not None for source in sources) != 1:
            raise InputError(
                "give exactly one of `train`, `uri`, `prediction` and `score`, or an `endpoint`"
            )
        loading = self.inputs or self.output or self.positive or self.negative
        if loading and not self.is_existing:
            raise InputError(
                "`inputs`, `output`, `positive` and `negative` go with `uri` or `endpoint`"
            )
        if self.threshold is not None and not (self.is_existing or self.train):
            raise InputError("`threshold` goes with `train`, `uri` or `endpoint`")
        if self.top_share and not self.train:
            raise InputError("`top_share` goes with `train`. For a loaded model, give `threshold`")
        if self.top_share and self.threshold is not None:
            raise InputError("give only one of `threshold` and `top_share`")
        if "1" in binary_keys(self.negative) and not self.positive:
            raise InputError("1 is negative, so name the value that is positive in `positive`")
        return self

    @model_validator(mode="after")
    def _one_place_to_run(self) -> Self:
        if self.env_manager and self.endpoint:
            raise InputError("an `endpoint` has its own environment, so leave out `env_manager`")
        if self.env_manager and not self.uri:
            raise InputError("`env_manager` goes with `uri`")
        if self.endpoint and not (self.inputs or self.uri):
            raise InputError(
                "an `endpoint` is sent only the model's inputs. List those columns in `inputs`, "
                "or name the model in `uri`, whose signature lists them"
            )
        return self
