"""What an audit states: a code, its subjects and its evidence. Sentences are derived from those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from faircode.inference.averages import Average, Sides
from faircode.measures.base import Measure

DISPARITIES = ("masked_error_gap", "recall_parity_hides_fpr_gap", "flagged_gap")
# These follow from controls and slices.
FROM_EXPLANATION = ("sign_reverses", "strata_differ", "weak_slice")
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
    """`evidence` is plain data; it is None in a record of format 1, which kept only `message`."""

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
    """

    confirmed: bool = False
    beyond_tolerance: bool = False
    related: tuple[tuple[str, str], ...] = ()
    significant_rates: tuple[str, ...] = ()

    def sides(self, rate: Measure) -> Sides | None:
        """The two sides' values of a rate, if the evidence has them."""
        sides = (self.evidence or {}).get(rate.name)
        return (Average(**sides[0]), Average(**sides[1])) if sides else None


def as_evidence(pairs: Mapping[Measure, Sides]) -> dict[str, Any]:
    return {
        rate.name: [{k: v for k, v in vars(side).items() if v is not None} for side in pair]
        for rate, pair in pairs.items()
    }
