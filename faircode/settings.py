from dataclasses import dataclass
from typing import Literal

from faircode.errors import InputError
from faircode.measures.rates import Proportion


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How gaps are measured, judged and worded."""

    favourable: Literal["positive", "negative"] = "positive"
    meaning: str | None = None
    confidence: float = 0.95
    tolerance: float = 0.10
    min_ratio: float = 0.8
    small_accuracy_gap: float = 0.05
    min_denominator: int = 30
    intervals: Literal["score", "bootstrap"] = "score"
    resamples: int = 10_000
    seed: int = 42

    def __post_init__(self) -> None:
        rules = {
            "favourable": (self.favourable in ("positive", "negative"), "positive or negative"),
            "confidence": (0.5 <= self.confidence <= 0.9999, "a share from 0.5 to 0.9999"),
            "tolerance": (0 < self.tolerance < 1, "a share between 0 and 1, such as 0.10"),
            "min_ratio": (0 < self.min_ratio < 1, "a ratio between 0 and 1, such as 0.8"),
            "small_accuracy_gap": (0 <= self.small_accuracy_gap < 1, "a share such as 0.05"),
            "min_denominator": (self.min_denominator >= 1, "1 or more"),
            "intervals": (self.intervals in ("score", "bootstrap"), "score or bootstrap"),
            "resamples": (100 <= self.resamples <= 100_000, "100 to 100000"),
            "seed": (self.seed >= 0, "0 or more"),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise InputError(f"{name} is {getattr(self, name)!r}. Use {wanted}.")

    @property
    def alpha(self) -> float:
        return 1 - self.confidence

    @property
    def ratio_band(self) -> tuple[float, float]:
        return self.min_ratio, round(1 / self.min_ratio, 12)

    def favoured(self, selected: Proportion) -> Proportion:
        """The rate of the decision that is good for the person."""
        return selected if self.favourable == "positive" else selected.complement()
