"""How often a monitored gap at its tolerance raises an alarm, and how soon a real one does."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import faircode
from benchmarks.results import Figure
from benchmarks.verdicts import highest

MONTHS = pd.period_range("2016-01", periods=120, freq="M").astype(str).to_numpy()
SEASON = 0.08 * np.sin(np.arange(120) * np.pi / 6)


def simulated(random: Any, sizes: tuple[int, int], gaps: Any, level: float = 0.5) -> pd.DataFrame:
    """As counts. `gaps` is added to B's rate of positive decisions: by month, and then by label."""
    keys = pd.MultiIndex.from_product(
        [MONTHS, ["B", "A"], [0, 1], [0, 1]], names=["month", "group", "label", "decision"]
    )
    rates = (
        level
        + SEASON[:, None, None]
        + [-0.15, 0.15]
        + np.broadcast_to(gaps, (120, 2))[:, None] * [[1], [0]]
    )
    chances = np.stack([1 - rates, rates], axis=-1).reshape(120, 2, 4) / 2
    return keys.to_frame(index=False).assign(count=random.multinomial(sizes, chances).ravel())


def monitored(table: pd.DataFrame, **options: Any) -> faircode.MonitorResult:
    options = {"count": "count", "reference": {"group": "A"}} | options
    return faircode.monitor("label", "decision", ["group"], "month", data=table, **options)


def false_alarms(sizes: tuple[int, int], gap: float, draws: int = 400) -> float:
    """The selection rate, TPR and FPR gaps are all at the tolerance; ratios are inside theirs."""
    random = np.random.default_rng(sizes)
    tables = (simulated(random, sizes, gap, level=0.55) for _ in range(draws))
    return float(np.mean([bool(monitored(t, min_ratio=0.75).course.alarms) for t in tables]))


def delay(
    jump: tuple[float, float], sizes: tuple[int, int] = (300, 1_000), draws: int = 200
) -> float:
    """The median number of periods, counting the first, until the alarm."""
    random, gaps = np.random.default_rng(1), (np.arange(120) >= 80)[:, None] * np.array(jump)
    raised = (
        min(
            (a.raised for a in monitored(simulated(random, sizes, gaps)).course.alarms),
            default="9",
        )
        for _ in range(draws)
    )
    return float(np.median([np.searchsorted(MONTHS, month) - 79 for month in raised]))


def figures() -> Iterator[Figure]:
    designs = product([(15, 15), (30, 30), (300, 1_000), (50_000, 50_000)], (0.1, -0.1))
    yield highest("A history at its tolerance ever alarms", false_alarms, list(designs))
    seen = "Periods until a jump of 20 points is seen"
    yield Figure(f"{seen}, in 300 against 1,000 rows", delay((0.2, 0.2)), ".0f", at_most=5)
    alone = f"{seen} in the FPR alone, in"
    yield Figure(
        f"{alone} 300 against 1,000 negatives", delay((0.2, 0), (600, 2_000)), ".0f", at_most=5
    )
    yield Figure(f"{alone} 150 against 500 negatives", delay((0.2, 0)), ".0f")
