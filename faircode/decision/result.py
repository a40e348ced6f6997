"""What the gate concludes, as data. `faircode.present.gate_sentences` puts it into words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from faircode.findings import Statement
from faircode.spec import Rules

SUBJECTS = ("attribute", "group", "reference", "metric", "of_class")


@dataclass(frozen=True)
class Reason:
    """One thing that stands in the way of a pass.

    Many groups can give thousands of reasons, and measuring a gap is slow. So every reason is
    counted by its `kind`, and `describe` is called only for those that are shown.
    """

    kind: str
    describe: Callable[[], Statement]


@dataclass(frozen=True)
class GateDecision:
    """`tally` counts the reasons of each kind, and `reasons` are the first few of each.

    `notes` say what the decision leaves open, and `rules` are those that it went by.
    """

    tally: dict[str, int]
    reasons: list[Statement]
    notes: list[Statement]
    rules: Rules

    @property
    def failures(self) -> int:
        return sum(self.tally.values())

    @property
    def passed(self) -> bool:
        return not self.failures


def statement(code: str, **facts: Any) -> Statement:
    """The facts that say whom it is about are its subjects. The others are its evidence."""
    subjects = {name: facts.pop(name) for name in SUBJECTS if name in facts}
    return Statement(code=code, evidence=facts, **subjects)


def reason(kind: str, **facts: Any) -> Reason:
    return Reason(kind, partial(statement, kind, **facts))
