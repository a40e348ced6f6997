"""How gaps are measured, judged and worded, whichever columns they come from."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from faircode.errors import InputError
from faircode.names import ColumnName
from faircode.values import as_list

DEVIATIONS = 0.2  # the default tolerance of a regression

TaskName = Literal["binary", "multiclass", "regression"]
Favourable = Literal["positive", "negative", "higher", "lower"]
IntervalMethod = Literal["score", "bootstrap"]
TWO_TOLERANCES = (
    "`tolerance` is in the outcome's units and `deviations` in standard deviations. Give only one."
)
NOT_STORED = {"exclude": True}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How gaps are measured, judged and worded. Without `favourable`, the words take no side.

    Of several classes, those in `favoured` are good for a person, or they stand in `order`, best
    first. A regression's tolerances are in the outcome's units, and where `deviations` is set they
    follow from the counts.
    """

    task: TaskName = "binary"
    favourable: Favourable | None = None
    favoured: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # all that occur, once the rows are counted
    of_class: str | None = field(default=None, metadata=NOT_STORED)
    deviations: float | None = None
    prediction_tolerance: float = 0.10
    correlation_tolerance: float = 0.2
    meaning: str | None = None
    decisions: tuple[str, str] | None = None  # the user's words for a positive and a negative one
    names: dict[str, ColumnName] = field(default_factory=dict, hash=False)  # by column
    unit: str | None = None  # of a regression's amounts
    confidence: float = 0.95
    tolerance: float = 0.10
    min_ratio: float = 0.8
    max_error_ratio: float = 2.0
    small_accuracy_gap: float = 0.05
    min_denominator: int = 30
    intervals: IntervalMethod = "score"
    resamples: int = 10_000
    seed: int = 42
    intersections: int = 2
    # Whether a gap in rates is cleared by a one-sided limit at each end; see `Judge.intervals_for`.
    one_sided_clearing: bool = True

    def __post_init__(self) -> None:
        checks = {
            "task": (self.task in get_args(TaskName), "binary, multiclass or regression"),
            "prediction_tolerance": (self.prediction_tolerance > 0, "a number above 0"),
            "correlation_tolerance": (0 < self.correlation_tolerance < 2, "a number such as 0.2"),
            "confidence": (0.5 <= self.confidence <= 0.9999, "a share from 0.5 to 0.9999"),
            "min_ratio": (0 < self.min_ratio < 1, "a ratio between 0 and 1, such as 0.8"),
            "max_error_ratio": (1 < self.max_error_ratio < 1e6, "a ratio above 1, such as 2"),
            "min_denominator": (self.min_denominator >= 1, "1 or more"),
            "intervals": (self.intervals in ("score", "bootstrap"), "score or bootstrap"),
            "resamples": (100 <= self.resamples <= 100_000, "100 to 100000"),
            "decisions": (self.decisions is None or len(as_list(self.decisions)) == 2, "two words"),
            "unit": (self.unit is None or 0 < len(self.unit.strip()) <= 30, "1 to 30 characters"),
            "seed": (self.seed >= 0, "0 or more"),
            "intersections": (self.intersections >= 1, "1 for none, 2 for pairs, or more"),
        }
        for name, (holds, wanted) in checks.items():
            self.require(name, holds, wanted)

    def require(self, name: str, holds: bool, wanted: str) -> None:
        """Unless the condition holds, refuse the rule of this name and say what is wanted."""
        if not holds:
            raise InputError(f"{name} is {getattr(self, name)!r}. Use {wanted}.")

    @property
    def alpha(self) -> float:
        return 1 - self.confidence

    @property
    def equal_score_tolerance(self) -> float:
        """For the label. It is half of the other gaps', as base rates do not excuse such a gap."""
        return self.tolerance / 2

    @property
    def ratio_band(self) -> tuple[float, float]:
        return self.min_ratio, round(1 / self.min_ratio, 12)
