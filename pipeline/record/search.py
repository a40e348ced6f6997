"""What a record stores of a search. Its candidates are the record's `alternatives`."""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from typing import Any, Literal

from faircode.toolkit.auditing import Paired
from pipeline.record.part import Part

# In place of a family's name: the estimator of a loaded model.
LOADED = "loaded"
# Why a candidate that was fitted and measured could not be chosen: the first that applies.
Obstacle = Literal["needs_group", "other_rate", "no_clear_gain", "widens_a_gap", "too_costly"]
LossMeasure = Literal["accuracy", "balanced_accuracy"]
Stop = Literal["time_limit", "interrupted"]


class Edits(Part):
    """What the search changed in a candidate, besides its family. `penalty` is a strength.

    A draft was fitted on only `draft_rows` of the training rows.
    """

    groups_dropped: list[str] = []
    dropped: list[str] = []
    coarsened: list[str] = []
    params: dict[str, Any] = {}
    penalty: float | None = None
    draft_rows: int | None = None


class MaskedGap(Part):
    """Two groups whose similar accuracy hides unequal errors, with the size of both gaps."""

    attribute: str
    groups: tuple[str, str]
    accuracy: float
    equalized_odds: float


class WorstGap(Part):
    """The starting model's worst gap on the validation rows, as the test rows show it.

    The `difference` is the first group's rate less the second's.
    """

    attribute: str
    groups: tuple[str, str]
    rate: str
    difference: Paired


class GroupEffect(Part):
    """A group's rates under the starting and the chosen model."""

    attribute: str
    group: str
    rows: int
    selected: Paired
    recall: Paired | None
    false_positive_rate: Paired | None


class Leaning(Part):
    """How far the two models lean on an input that tells the attribute's groups with this `auc`.

    That is the share of their decisions that change when the input is shuffled.
    """

    input: str
    attribute: str
    auc: float
    old: float
    new: float
    is_harder: bool


class Confirmation(Part):
    """The chosen model against the starting one, on the test rows.

    It `is_confirmed` where it clearly narrows the starting model's worst gap, has none as wide as
    that was, and clearly widens none beyond its tolerance. The same must hold against a loaded
    model's own decisions.
    """

    is_confirmed: bool
    worst_gap: WorstGap | None
    shares_of_limit: tuple[float, float] | None  # of each one's worst gap
    rates: dict[str, Paired]
    aucs: tuple[float, float] | None
    groups: list[GroupEffect]
    leaning: list[Leaning] | None  # None where it could not be measured
    # The loss measure of the model as it was loaded, and then of the chosen one.
    against_loaded: Paired | None = None
    loaded_share_of_limit: float | None = None


class SearchFacts(Part):
    """With `is_listed`, the config only listed candidates, and the best of them had to be chosen.

    `metric` is the one by which that was done, where the config named one.
    """

    is_listed: bool = False
    metric: str | None = None
    loss_measure: LossMeasure = "accuracy"
    max_loss: float
    is_rate_too_extreme: bool = False  # the starting model decides alike for nearly all
    stopped: Stop | None = None
    confirmation: Confirmation | None = None

    @property
    def found(self) -> bool:
        return self.is_listed or self.confirmation is not None
