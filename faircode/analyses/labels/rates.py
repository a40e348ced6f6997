"""The rates whose labels can be put in doubt."""

from faircode.counts import AttributeCounts
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    PRECISION,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.spec import Rules
from faircode.tasks import task_of

LABELLED_RATES = (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, PRECISION, ACCURACY)


def labelled_rates(table: AttributeCounts, rules: Rules) -> list[Rate]:
    """There are some only where a label is yes or no, so that a wrong one has one correction."""
    reported = task_of(rules).measures(table.of_class)
    if TRUE_POSITIVE_RATE not in reported:
        return []
    return [rate for rate in LABELLED_RATES if rate in reported]
