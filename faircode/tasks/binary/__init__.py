"""Yes-or-no decisions."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from faircode.counting.task_rows import TaskRows
from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.measures.base import Measure, Side
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    LABELLED_IF_NOT_SELECTED,
    LABELLED_IF_SELECTED,
    PRECISION,
    RATES,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.spec import Rules, TaskName
from faircode.tasks.base import Burden, Option, Task
from faircode.tasks.binary.expected import EXPECTED_RATES, expected_confusion
from faircode.tasks.binary.faults import binary_faults
from faircode.tasks.binary.metrics import DECISION_METRICS, EQUALIZED_ODDS, FALSE_POSITIVE_GAP
from faircode.tasks.binary.rows import BinaryRows
from faircode.tasks.binary.words import BINARY_WORDS


class BinaryTask(Task):
    name: ClassVar[TaskName] = "binary"
    rows: ClassVar[TaskRows] = BinaryRows()
    metrics = DECISION_METRICS
    analyses: ClassVar[tuple[str, ...]] = (
        "gaps",
        "scores",
        "shortlist",
        "at_equal_score",
        "controls",
        "slices",
        "labels",
        "drivers",
        "periods",
    )
    options: ClassVar[tuple[Option, ...]] = (
        "yes_or_no",
        "probabilities",
        "bootstrap",
        "mitigation",
        "grid",
        "pairing",
        "local_law_144",
    )
    favourable_sides = ("positive", "negative")
    output = SELECTION_RATE
    labels = BASE_RATE
    similar = ACCURACY
    hidden_errors = EQUALIZED_ODDS
    is_higher_better = True
    hidden_by_recall = ((TRUE_POSITIVE_RATE, FALSE_POSITIVE_GAP),)
    labelled_by_decision = (LABELLED_IF_SELECTED, LABELLED_IF_NOT_SELECTED)
    cells_by_label = (("tp", "fn"), ("fp", "tn"))
    expected_figures: ClassVar[tuple[str, ...]] = EXPECTED_RATES
    words = BINARY_WORDS

    def _check_tolerances(self, rules: Rules) -> None:
        rules.require(
            "deviations", rules.deviations is None, "a number above 0, with task: regression"
        )
        rules.require("tolerance", 0 < rules.tolerance < 1, "a share between 0 and 1, such as 0.10")
        rules.require(
            "small_accuracy_gap", 0 <= rules.small_accuracy_gap < 1, "a share such as 0.05"
        )

    def measures(self, of_class: str | None) -> tuple[Measure, ...]:
        return RATES

    def burdens(self, rules: Rules) -> list[Burden]:
        """Where no decision is known to be the favourable one, either error is a harm."""
        wrongly_selected = Burden(FALSE_POSITIVE_RATE, "higher")
        wrongly_refused = Burden(FALSE_NEGATIVE_RATE, "higher")
        if rules.favourable is None:
            return [wrongly_selected, wrongly_refused]
        if rules.favourable == "positive":
            return [wrongly_refused, Burden(SELECTION_RATE, "lower", 1, counts_the_rest=True)]
        return [wrongly_selected, Burden(SELECTION_RATE, "higher")]

    def worse_side(self, measure: Measure, rules: Rules) -> Side | None:
        """A group is at a disadvantage where it gets the favourable decision less readily."""
        if measure is ACCURACY:
            return "lower"
        if rules.favourable is None:
            return "lower" if measure is TRUE_POSITIVE_RATE else super().worse_side(measure, rules)
        # A higher bar for a positive decision lowers the other rates, and raises these two.
        rises_with_the_bar = measure in (FALSE_NEGATIVE_RATE, PRECISION)
        return "higher" if rises_with_the_bar == (rules.favourable == "positive") else "lower"

    def output_at_equal_errors(self, labels: float, overall: GroupCounts) -> float | None:
        tpr, fpr = TRUE_POSITIVE_RATE.estimate(overall), FALSE_POSITIVE_RATE.estimate(overall)
        if not (tpr and fpr):
            return None
        return labels * tpr.value + (1 - labels) * fpr.value

    def expected_counts(self, figures: Mapping[str, Any], rules: Rules, rows: int) -> Counts:
        return Counts(expected_confusion(figures, rows), ())

    def share_tolerance(self, rules: Rules) -> float:
        return rules.tolerance

    def faults(self, counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
        return binary_faults(counts, rules, group)
