"""What the tables and charts of a regression audit show."""

from collections.abc import Mapping
from typing import ClassVar

from faircode.counts import Counts
from faircode.measures.base import Measure
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_LABEL,
    MEAN_PREDICTION,
)
from faircode.tasks.layout import Column, Layout, Section

_MEANS = (MEAN_LABEL, MEAN_PREDICTION, MEAN_ERROR, MEAN_ABSOLUTE_ERROR)


class RegressionLayout(Layout):
    tables: ClassVar[Mapping[str, tuple[Measure, ...]]] = {
        "everyone": _MEANS,
        "output": (MEAN_PREDICTION,),
        "groups": _MEANS,
        "coefficients": (ACTUAL_TO_PREDICTED, CORRELATION),
        "cells": (MEAN_LABEL, MEAN_ERROR, MEAN_ABSOLUTE_ERROR),
    }
    plotted = (MEAN_PREDICTION, MEAN_ERROR, MEAN_ABSOLUTE_ERROR)
    group_picture = "spread"
    history = ("mean_absolute_error_diff", "mean_error_diff", "mean_prediction_diff")
    headline = ("mean_prediction_diff",)

    def sections(self, *, labelled: bool) -> list[Section]:
        return [("amounts", "Predictions and errors")]

    def overview(self, counts: Counts) -> list[Column]:
        return [(mean, None) for mean in _MEANS]

    def pictured(
        self, subject: Measure | None, *, labelled: bool, one_decision_labelled: bool
    ) -> list[Measure]:
        if not labelled:
            return [MEAN_PREDICTION]
        usual: list[Measure] = [MEAN_ABSOLUTE_ERROR, MEAN_ERROR, MEAN_PREDICTION]
        if subject is None or subject in usual:
            return usual
        return [subject, MEAN_ABSOLUTE_ERROR, MEAN_ERROR]
