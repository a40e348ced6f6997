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
    """A column with the scores behind the decisions. It adds AUC, calibration and other cutoffs."""
    counts: bool = False
    """Says that the column counts the positive decisions among a row's `data.count` cases."""


class Score(Section):
    column: Name
    """The name of the column."""
    threshold: float | None = None
    """The decision is positive where the score is at least this."""
    top: int | None = None
    """Selects this many of the best scores, instead of `threshold`."""
    top_share: float | None = None
    """Selects this share of the best scores, such as 0.2, instead of `threshold`."""
    within: Names = []
    """The column or columns that name a list, such as a requisition. The best of each list are
    selected."""
    ascending: bool = False
    """Says that the lowest score is the best, as with ranks."""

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
    """Trains a model on the table, and audits it on rows that were held out."""
    uri: Name | None = None
    """An MLflow model, such as `models:/loans/3`. Beside `endpoint`, it only gives the names and
    types of the inputs."""
    env_manager: Annotated[Literal["local", "uv"] | None, AnyCase] = None
    """`uv` runs the model of `uri` in the environment that was logged with it. By default it is
    loaded in this one."""
    endpoint: Name | None = None
    """The address of a server that speaks MLflow's `/invocations`. It needs `inputs` or `uri`."""
    prediction: Prediction | None = None
    """A column of decisions, written like the label or as 0/1. For the other tasks it holds classes
    or amounts."""
    score: Score | None = None
    """A column of scores, and how they are cut into decisions."""
    inputs: Names = []
    """The columns that a loaded or served model takes, where it does not name them itself."""
    output: Name | None = None
    """Which of a loaded or served model's output columns to read."""
    threshold: float | None = None
    """A trained, loaded or served model decides positively where its score is at least this."""
    top_share: Share | None = None
    """Gives a trained model the cutoff that selects this share of the cases, such as 0.2."""
    positive: Texts = []
    """The outputs of a loaded or served model that mean yes."""
    negative: Texts = []
    """The outputs of a loaded or served model that mean no."""
    drivers: bool = True
    """Splits each flagged gap over the model's inputs, which calls the model on up to 800,000
    further rows."""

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
