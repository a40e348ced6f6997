"""A benchmark's figures as a Markdown table, with each one held against its target."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    style: str = ".3f"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def holds(self) -> bool:
        is_high_enough = self.at_least is None or self.value >= self.at_least
        is_low_enough = self.at_most is None or self.value <= self.at_most
        return is_high_enough and is_low_enough

    def row(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(
            f"{words} {bound:{self.style}}" for words, bound in bounds.items() if bound is not None
        )
        missed = "" if self.holds else " **missed**"
        return f"| {self.what} | {self.value:{self.style}}{missed} | {target} | {self.detail} |"


def publish(figures: Iterable[Figure]) -> int:
    """Print each figure as it arrives. Returns 1 if any target is missed."""
    print("| What | Measured | Target | Detail |\n|---|---|---|---|")
    missed = False
    for figure in figures:
        print(figure.row(), flush=True)
        missed |= not figure.holds
    return int(missed)
