"""Yes-or-no decisions."""

from collections.abc import Iterator

from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.measures.metrics import EQUALIZED_ODDS
from faircode.measures.rates import (
    ACCURACY,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    RATES,
    SELECTION_RATE,
    Rate,
)
from faircode.spec import Rules
from faircode.tasks.base import Task
from faircode.tasks.binary.faults import binary_faults


class BinaryTask(Task):
    units = ("share",)
    similar, hidden_errors = ACCURACY, EQUALIZED_ODDS
    if_inverted = (
        "the decisions may be inverted. Check which value is `positive` for the label and for the "
        "decision."
    )

    def rates(self, of_class: str | None) -> tuple[Rate, ...]:
        return RATES

    def harmful_rates(self, rules: Rules) -> list[Rate]:
        """Where no decision is known to be the favourable one, either error is a harm."""
        if rules.favourable is None:
            return [FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE]
        error = FALSE_NEGATIVE_RATE if rules.favourable == "positive" else FALSE_POSITIVE_RATE
        return [error, SELECTION_RATE]

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return binary_faults(counts, rules, group)
