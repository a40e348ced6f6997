"""Fisher's exact test, two-sided: the chance of a table no likelier than the one observed."""

from functools import lru_cache
from math import sqrt

import numpy as np

_ROUNDING = 1e-7  # by which the logarithms of two equal chances may differ


def exact_p_value(
    events_a: int, trials_a: int, events_b: int, trials_b: int, *, greater: bool = False
) -> float:
    """With `greater` it is one-sided: the chance of as many events in a, or more."""
    if not greater and 2 * (events_a + events_b) > trials_a + trials_b:
        # A rate and its complement have the same p-value, which is so worked out once.
        events_a, events_b = trials_a - events_a, trials_b - events_b
    return _p_value(events_a, trials_a, events_b, trials_b, greater)


@lru_cache(maxsize=2**18)
def _p_value(events_a: int, trials_a: int, events_b: int, trials_b: int, greater: bool) -> float:
    events = events_a + events_b
    trials = trials_a + trials_b
    # With the totals fixed, a table is known by its events in a. Those further from the mean than
    # `reach` are too unlikely to count: beside the observed one, or beside the smallest float.
    mean = events * trials_a / trials
    deviation = sqrt(mean * (1 - events / trials) * trials_b / trials)
    reach = min(2 * abs(events_a - mean) + 10 * deviation + 30, 40 * deviation + 200)
    first = max(0, events - trials_b, int(mean - reach))
    last = min(events, trials_a, int(mean + reach))
    if events_a < first:
        return 1.0 if greater else 0.0
    if events_a > last:
        return 0.0

    # Ratios of neighbouring tables stay exact where factorials of large counts lose digits.
    in_a = np.arange(first, last, dtype=float)
    to_next = (events - in_a) * (trials_a - in_a) / ((in_a + 1) * (in_a + (trials_b - events + 1)))
    log_chance = np.zeros(last - first + 1)
    np.log(to_next).cumsum(out=log_chance[1:])
    chance = np.exp(log_chance - log_chance[int(mean) - first])  # near the peak, so none overflows
    if greater:
        as_extreme = np.arange(first, last + 1) >= events_a
    else:
        as_extreme = log_chance <= log_chance[events_a - first] + _ROUNDING
    return min(1.0, float(chance[as_extreme].sum() / chance.sum()))
