"""What an audit states: a code, its subjects and its evidence. Sentences are derived from those."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from faircode.inference.averages import Average, Sides
from faircode.measures.base import Measure

# These tell of a gap between groups. No others are ever confirmed.
DISPARITIES = ("masked_error_gap", "recall_parity_hides_fpr_gap", "flagged_gap")
# These follow from scores, controls and slices.
FROM_EXPLANATION = ("differs_at_equal_score", "sign_reverses", "strata_differ", "weak_slice")
# These explain the data without standing in the way of a pass.
EXPLANATIONS = ("base_rates_differ", "similar_group_names", "no_labels", *FROM_EXPLANATION)
# These make parity between groups mean nothing.
WEAK_MODEL = (
    "constant_decision",
    "uninformative_model",
    "worse_than_chance",
    "other_scale",
    "class_never_given",
    "extreme_values",
    "useless_for_group",
)
# These come from the model itself, so the counts cannot show them.
MODEL_FINDINGS = ("unseen_values", "training_rows", "other_library")


@dataclass(frozen=True, kw_only=True)
class Statement:
    """Something that is told to a reader. `code` says what, and the next fields say of whom.

    `evidence` is the plain data from which `message` is worded. Where it is None, the statement
    cannot be worded again, and `message` is all that there is.
    """

    code: str
    attribute: str | None = None
    group: str | None = None
    reference: str | None = None
    metric: str | None = None
    of_class: str | None = None
    evidence: dict[str, Any] | None = field(default_factory=dict, hash=False)
    message: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, kw_only=True)
class Finding(Statement):
    """Something a reviewer must know. Only a significant disparity is ever `confirmed`.

    That shows a gap to be real. `beyond_tolerance` shows it to be larger than is tolerated.
    `related` are further pairs of groups that show the same, and `significant_rates` names the
    measures that confirm it.
    """

    confirmed: bool = False
    beyond_tolerance: bool = False
    related: tuple[tuple[str, str], ...] = ()
    significant_rates: tuple[str, ...] = ()

    def sides(self, measure: Measure) -> Sides | None:
        """The group's and the reference's estimates of a measure, if the evidence has them."""
        if not self.evidence or not self.evidence.get(measure.name):
            return None
        ours, theirs = self.evidence[measure.name]
        return Average(**ours), Average(**theirs)

    def without_evidence(self) -> "Finding":
        """Its code and subjects alone. Its message goes too, since that quotes the evidence."""
        return replace(self, evidence=None, message="")


def as_evidence(estimates: Mapping[Measure, Sides]) -> dict[str, Any]:
    """The estimates as plain data, by the measure's name. `Finding.sides` reads them back."""
    return {
        measure.name: [_as_data(side) for side in sides] for measure, sides in estimates.items()
    }


def _as_data(estimate: Average) -> dict[str, Any]:
    return {name: value for name, value in vars(estimate).items() if value is not None}
