"""The gaps on which yes-or-no decisions are judged."""

from functools import partial

from faircode.measures.metrics import Metric
from faircode.measures.rates import (
    ACCURACY,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)

DEMOGRAPHIC_PARITY = Metric(
    "demographic_parity_diff", "Selection rate", (SELECTION_RATE,), is_primary=True
)
IMPACT_RATIO = Metric(
    "disparate_impact_ratio",
    "Impact ratio",
    (SELECTION_RATE,),
    is_ratio=True,
    limit="min_ratio",
    of="favourable",
    part_of=DEMOGRAPHIC_PARITY,
    required=True,
)
EQUALIZED_ODDS = Metric(
    "equalized_odds_diff",
    "Equalized odds",
    (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE),
    required=True,
)
_part_of_odds = partial(Metric, part_of=EQUALIZED_ODDS, is_primary=True)
FALSE_POSITIVE_GAP = _part_of_odds(
    "false_positive_rate_diff", "False positive rate", (FALSE_POSITIVE_RATE,)
)
# A rare harm can be many times as common in one group, and still differ by few points.
_rare_harm = partial(Metric, is_ratio=True, limit="max_error_ratio", negligible=0.01, required=True)

DECISION_METRICS = (
    DEMOGRAPHIC_PARITY,
    IMPACT_RATIO,
    _part_of_odds("equal_opportunity_diff", "True positive rate", (TRUE_POSITIVE_RATE,)),
    FALSE_POSITIVE_GAP,
    EQUALIZED_ODDS,
    # Where base rates differ, these two cannot be equal if the errors are.
    Metric("predictive_parity_diff", "Precision", (PRECISION,), is_gated=False),
    Metric("accuracy_equality_diff", "Accuracy", (ACCURACY,), is_gated=False),
    _rare_harm(
        "false_positive_rate_ratio",
        "False positive ratio",
        (FALSE_POSITIVE_RATE,),
        events="false positives",
    ),
    _rare_harm(
        "false_negative_rate_ratio",
        "False negative ratio",
        (FALSE_NEGATIVE_RATE,),
        events="false negatives",
    ),
    _rare_harm("adverse_rate_ratio", "Adverse decision ratio", (SELECTION_RATE,), of="adverse"),
)
