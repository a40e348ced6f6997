"""What the gate concludes, as data. `faircode.present.gate_sentences` puts it into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from faircode.comparing.group_pairs import GroupPairs
from faircode.findings import WEAK_MODEL, Statement
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.values import Codes

Decision = Literal["pass", "pass_with_limits", "undecided", "fail"]
SUBJECTS = ("attribute", "group", "reference", "metric", "of_class")
# The kinds of reason that show a harm or a broken model. Any other leaves the gate undecided.
FAILURES = (
    "masked_error_gap",
    "flagged",
    "past_ceiling",
    "in_stratum",
    "unequal_at_equal_score",
    "worse",
    *WEAK_MODEL,
)


@dataclass(frozen=True)
class Reason:
    """One thing that stands in the way of a pass.

    Many groups can give thousands of reasons, and measuring a gap is slow. So every reason is
    counted by its `kind`, and `describe` is called only for those that are shown.
    """

    kind: str
    describe: Callable[[], Statement]
    # Where it is about a group's gaps: each metric, with the indexes of its failing pairs.
    gaps: Sequence[tuple[Metric, GroupPairs, Codes]] = ()


@dataclass(frozen=True)
class NotJudged:
    """A group with too few data to rule out a harm, and without a gap that fails the model.

    `share` is its part of the people whose group is known. Withheld groups divide the most
    that they can have together. With `waived`, a waiver excuses its lack of data.
    """

    attribute: str
    group: str
    share: float
    waived: bool = False


@dataclass(frozen=True, kw_only=True)
class GateDecision:
    """The one decision of an audit.

    `tally` counts the reasons against a pass by their kind, and `reasons` are the first few of
    each. `limits` say why a pass is not a full one, and `notes` what else it leaves open.

    Where it is undecided, `rows_needed` rows in all would give a fair model with this mix of
    groups a 90% chance to pass, and `rows_to_judge_all` the same chance of a full pass.
    """

    decision: Decision
    tally: dict[str, int]
    reasons: list[Statement]
    not_judged: list[NotJudged]
    limits: list[Statement]
    notes: list[Statement]
    next_steps: list[Statement]
    rows_needed: int | None = None
    rows_to_judge_all: int | None = None
    # The rules that it went by, and what the policy asks.
    rules: Rules = field(repr=False)
    policy: list[Statement] = field(repr=False)
    # The decision in one sentence, which is the same wherever it is shown.
    summary: str = ""

    @property
    def failures(self) -> int:
        return sum(self.tally.values())

    @property
    def passed(self) -> bool:
        """Whether it passes, with limits or without."""
        return self.decision in ("pass", "pass_with_limits")

    def __bool__(self) -> bool:
        """So that `if result.gate():` does not let every model through."""
        return self.passed

    def __str__(self) -> str:
        lines = [*self.reasons, *self.notes, *self.next_steps]
        return "\n".join([self.summary, *(f"- {line}" for line in lines)])


def statement(code: str, **facts: Any) -> Statement:
    """The facts that say whom it is about are its subjects. The others are its evidence."""
    subjects = {name: facts.pop(name) for name in SUBJECTS if name in facts}
    return Statement(code=code, evidence=facts, **subjects)


def reason(kind: str, **facts: Any) -> Reason:
    return Reason(kind, partial(statement, kind, **facts))
