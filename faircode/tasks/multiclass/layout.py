"""What the tables and charts of a multiclass audit show: those of a binary one, for each class."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from faircode.counts import AttributeCounts, Counts
from faircode.measures.base import Measure
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.tasks.binary.layout import ERROR_RATES, BinaryLayout
from faircode.tasks.layout import Column

_CLASSES_IN_OVERVIEW = 3


class MulticlassLayout(BinaryLayout):
    tables: ClassVar[Mapping[str, tuple[Measure, ...]]] = {
        **BinaryLayout.tables,
        "everyone": (BASE_RATE, SELECTION_RATE, *ERROR_RATES, PRECISION),
        "groups": (BASE_RATE, *ERROR_RATES, PRECISION),
    }
    undivided = (ACCURACY,)
    group_picture = "confusion"
    overall_section = ("classes", "All classes together")

    def detailed(self, counts: Counts) -> Sequence[AttributeCounts]:
        return counts.by_class

    def overview(self, counts: Counts) -> list[Column]:
        rate = TRUE_POSITIVE_RATE if counts.overall.labelled else SELECTION_RATE
        by_class = [(rate, name) for name in counts.classes[:_CLASSES_IN_OVERVIEW]]
        return [(ACCURACY, None), *by_class]
