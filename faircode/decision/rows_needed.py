"""How many rows would let a fair model pass."""

from collections.abc import Mapping
from dataclasses import dataclass

from faircode.decision.case import Case


@dataclass(frozen=True)
class RowsNeeded:
    to_pass: int | None = None
    to_judge_all: int | None = None


def rows_needed(case: Case, tally: Mapping[str, int]) -> RowsNeeded:
    return RowsNeeded()
