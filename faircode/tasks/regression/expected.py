"""The counts that a regression would have, from the figures that a user expects.

Its labels and predictions are taken to be normal, and its mean error to be 0.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import inf, pi, sqrt
from typing import Any

from faircode.counts import Counts
from faircode.errors import InputError
from faircode.group_counts import Amount, GroupAmounts
from faircode.measures.means import MEAN_ABSOLUTE_ERROR, MEAN_ERROR, MEAN_LABEL, MEAN_PREDICTION
from faircode.tasks.regression.from_means import completed_from_means
from faircode.values import is_number

EXPECTED_AMOUNTS = ("label_deviation", "prediction_deviation", "correlation", "mean_label")


def expected_amounts(figures: Mapping[str, Any], rows: int) -> Counts:
    _check(figures)

    def amount(mean: float, variance: float) -> Amount:
        return Amount(mean, variance, sqrt(variance / max(1, rows)), rows)

    if "label_deviation" not in figures:
        amounts = {MEAN_PREDICTION.name: amount(0, figures["prediction_deviation"] ** 2)}
        return Counts(GroupAmounts(labelled=0, unlabelled=rows, amounts=amounts), ())

    mean, correlation = figures.get("mean_label", 0), figures["correlation"]
    of_labels = figures["label_deviation"]
    # The default is that of a calibrated model.
    of_predictions = figures.get("prediction_deviation", correlation * of_labels)
    error_variance = of_labels**2 + of_predictions**2 - 2 * correlation * of_labels * of_predictions
    amounts = {
        MEAN_LABEL.name: amount(mean, of_labels**2),
        MEAN_PREDICTION.name: amount(mean, of_predictions**2),
        MEAN_ERROR.name: amount(0, error_variance),
        MEAN_ABSOLUTE_ERROR.name: amount(
            sqrt(error_variance * 2 / pi), error_variance * (1 - 2 / pi)
        ),
    }
    overall = GroupAmounts(labelled=rows, unlabelled=0, amounts=amounts)
    counts = completed_from_means(Counts(overall, ()))
    assert counts.shape, "completed_from_means gives one"
    return replace(counts, shape=replace(counts.shape, is_signed="mean_label" not in figures))


def _check(figures: Mapping[str, Any]) -> None:
    has_labels = {"label_deviation", "correlation"} <= set(figures)
    if not has_labels and set(figures) != {"prediction_deviation"}:
        raise InputError(
            "Give label_deviation and correlation, and mean_label if the labels cannot be "
            "negative. For an audit without labels, give prediction_deviation alone."
        )
    for name, figure in figures.items():
        if name == "correlation" and not (is_number(figure) and 0 < figure < 1):
            raise InputError(f"correlation is {figure!r}. Use a number between 0 and 1.")
        if not (is_number(figure) and 0 < figure < inf):
            raise InputError(f"{name} is {figure!r}. Use a number above 0.")
