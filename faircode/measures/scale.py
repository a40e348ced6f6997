"""How much an amount varies within groups."""

from collections.abc import Iterable
from math import sqrt

from faircode.counts import Confusion
from faircode.measures.rates import Rate


def pooled_deviation(mean: Rate, groups: Iterable[Confusion]) -> float:
    """Within groups, so that a gap between them does not widen its own tolerance."""
    amounts = [amount for group in groups if (amount := (group.amounts or {}).get(mean.name))]
    freedom = sum(amount.size - 1 for amount in amounts)
    squares = sum((amount.size - 1) * amount.variance for amount in amounts)
    return sqrt(squares / freedom) if freedom > 0 else 0.0
