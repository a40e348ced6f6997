"""The gaps on which predicted amounts are judged."""

from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_PREDICTION,
)
from faircode.measures.metrics import Metric

PREDICTION_GAP = Metric(
    "mean_prediction_diff",
    "Mean prediction",
    (MEAN_PREDICTION,),
    limit="prediction_tolerance",
    required=True,
    is_primary=True,
)
ERROR_GAP = Metric("mean_error_diff", "Mean error", (MEAN_ERROR,), required=True, is_primary=True)

AMOUNT_METRICS = (
    PREDICTION_GAP,
    Metric(
        "standardized_mean_diff",
        "Standardised prediction",
        (MEAN_PREDICTION,),
        limit="prediction_tolerance",
        part_of=PREDICTION_GAP,
        standardised_by=MEAN_PREDICTION.pooled_deviation,
    ),
    ERROR_GAP,
    Metric(
        "mean_absolute_error_diff", "Mean absolute error", (MEAN_ABSOLUTE_ERROR,), required=True
    ),
    Metric(
        "actual_to_predicted_ratio",
        "Actual to predicted ratio",
        (ACTUAL_TO_PREDICTED,),
        is_ratio=True,
        limit="min_ratio",
        events="labels above 0",
        required=True,
    ),
    Metric(
        "correlation_diff",
        "Correlation",
        (CORRELATION,),
        limit="correlation_tolerance",
        required=True,
    ),
)
