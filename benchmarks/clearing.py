"""The exact chance that two groups' rates are cleared, where their true gap is just past its limit.

No pass leaves a harmed group unnamed unless that happens, so this bounds the gate's error.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.stats import binom

from benchmarks.grids import highest
from benchmarks.results import Figure
from faircode.comparing.gaps import Judge
from faircode.inference.intervals import Limits
from faircode.spec import Rules
from faircode.tasks import metric_named
from faircode.values import Floats

JUST_PAST = 1.02  # times the limit
# For each metric: the lower rates to try, and the rate that is just too far above one.
HARMS = {
    "equal_opportunity_diff": (
        (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45),
        lambda rate: rate + 0.1 * JUST_PAST,
    ),
    "disparate_impact_ratio": (
        (0.01, 0.05, 0.2, 0.4, 0.6, 0.7, 0.77),
        lambda rate: rate / 0.8 * JUST_PAST,
    ),
    "false_positive_rate_ratio": (
        (0.001, 0.005, 0.01, 0.03, 0.1, 0.25, 0.45),
        lambda rate: max(2 * rate, rate + 0.01) * JUST_PAST,
    ),
}
CASES = (30, 45, 70, 100, 150, 250, 400, 700, 1_500, 5_000, 50_000)


def chance_to_clear(name: str, rate: float, of_lower: int, of_higher: int) -> float:
    """Where the two groups have so many cases."""
    metric, judge = metric_named(name), Judge(Rules(favourable="positive"), correction=1)
    intervals = judge.intervals_for(metric)

    def outcomes(cases: int, truth: float) -> tuple[Limits, Floats]:
        fewest, most = binom.interval(1 - 1e-7, cases, truth)
        events = np.arange(fewest, most + 1)
        limits = intervals.share_limits(
            events / cases, np.full(len(events), cases), intervals.alpha
        )
        return limits, binom.pmf(events, cases, truth)

    lower, chances_of_lower = outcomes(of_lower, rate)
    higher, chances_of_higher = outcomes(of_higher, HARMS[name][1](rate))
    down_the_rows = Limits(*(field[:, None] for field in lower))
    is_cleared = judge.clears(metric, down_the_rows, higher)
    return float(chances_of_lower @ is_cleared @ chances_of_higher)


def figures() -> Iterator[Figure]:
    for name, (rates, _) in HARMS.items():
        cells = product([name], rates, CASES, CASES)
        yield highest(f"{name} is cleared just past its limit", chance_to_clear, cells, 0.055)
