"""What the tables and charts of a binary audit show."""

from collections.abc import Mapping
from typing import ClassVar

from faircode.counts import Counts
from faircode.measures.base import Measure
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    NEGATIVE_PREDICTIVE_VALUE,
    PRECISION,
    SELECTION_RATE,
    TRUE_NEGATIVE_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.tasks.layout import Column, Layout, Section

ERROR_RATES = (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)


class BinaryLayout(Layout):
    tables: ClassVar[Mapping[str, tuple[Measure, ...]]] = {
        "everyone": (BASE_RATE, SELECTION_RATE, ACCURACY, *ERROR_RATES, PRECISION),
        "output": (SELECTION_RATE,),
        "groups": (BASE_RATE, ACCURACY, *ERROR_RATES, PRECISION),
        "complements": (FALSE_NEGATIVE_RATE, TRUE_NEGATIVE_RATE, NEGATIVE_PREDICTIVE_VALUE),
        "cells": (BASE_RATE, ACCURACY, *ERROR_RATES, PRECISION),
    }
    plotted = (SELECTION_RATE, *ERROR_RATES)
    history = ("accuracy_equality_diff", "equalized_odds_diff", "demographic_parity_diff")
    headline = ("equalized_odds_diff", "demographic_parity_diff")

    # The section on all rows together.
    overall_section: ClassVar[Section] = ("performance", "Overall performance")

    def sections(self, *, labelled: bool) -> list[Section]:
        selection = ("selection", "Selection rates")
        if not labelled:
            return [selection]
        return [self.overall_section, selection, ("errors", "Error rates")]

    def overview(self, counts: Counts) -> list[Column]:
        return [(rate, None) for rate in (SELECTION_RATE, *ERROR_RATES, ACCURACY)]

    def pictured(
        self, subject: Measure | None, *, labelled: bool, one_decision_labelled: bool
    ) -> list[Measure]:
        if one_decision_labelled:
            return [SELECTION_RATE, PRECISION]
        usual: list[Measure] = [ACCURACY, *ERROR_RATES] if labelled else [SELECTION_RATE]
        if subject is None or subject in usual:
            return usual
        if subject is FALSE_NEGATIVE_RATE:
            # The true positive rate would only repeat it.
            return [subject, FALSE_POSITIVE_RATE]
        return [subject, *ERROR_RATES]
