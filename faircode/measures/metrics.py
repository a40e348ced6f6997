"""Each metric, declared once, for the statistics, the MLflow keys and the report."""

from dataclasses import dataclass
from typing import Literal

from faircode.counts import Counts
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)


@dataclass(frozen=True)
class Metric:
    """A group minus, or over, its reference. With two rates it is the larger of their gaps."""

    name: str
    title: str
    rates: tuple[Rate, ...]
    kind: Literal["difference", "ratio"] = "difference"


DEMOGRAPHIC_PARITY = Metric("demographic_parity_diff", "Selection rate", (SELECTION_RATE,))
DISPARATE_IMPACT = Metric("disparate_impact_ratio", "Impact ratio", (SELECTION_RATE,), "ratio")
EQUAL_OPPORTUNITY = Metric("equal_opportunity_diff", "True positive rate", (TRUE_POSITIVE_RATE,))
FALSE_POSITIVE_GAP = Metric(
    "false_positive_rate_diff", "False positive rate", (FALSE_POSITIVE_RATE,)
)
EQUALIZED_ODDS = Metric(
    "equalized_odds_diff", "Equalized odds", (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE)
)
PREDICTIVE_PARITY = Metric("predictive_parity_diff", "Precision", (PRECISION,))
ACCURACY_EQUALITY = Metric("accuracy_equality_diff", "Accuracy", (ACCURACY,))

METRICS = (
    DEMOGRAPHIC_PARITY,
    DISPARATE_IMPACT,
    EQUAL_OPPORTUNITY,
    FALSE_POSITIVE_GAP,
    EQUALIZED_ODDS,
    PREDICTIVE_PARITY,
    ACCURACY_EQUALITY,
)
TESTED_RATES = tuple(dict.fromkeys(rate for metric in METRICS for rate in metric.rates))


def checked_metrics(counts: Counts) -> set[str]:
    """The names of the metrics that apply. Without labels, those are on selection alone."""
    return {m.name for m in METRICS if counts.overall.labelled or m.rates == (SELECTION_RATE,)}
