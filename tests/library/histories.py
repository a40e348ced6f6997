"""Histories to monitor, and ways to read the result, for the tests of monitoring."""

import numpy as np
import pandas as pd

import faircode
from benchmarks.monitoring import (
    MONTHS,
    Design,
)
from faircode.decision.policy import Policy

TPR = "equal_opportunity_diff"


def drawn(seed=0, **figures):
    return Design(**figures).draw(np.random.default_rng(seed))


def reasons(result):
    return {(f.code, f.group) for f in result.findings if f.confirmed}


def under(result, **policy):
    return faircode.MonitorResult(result.counts, result.rules, Policy(**policy))


def exact(rates, rows, months=1, attributes=1):
    """Without labels or chance: each group has this many rows a month, and this share selected."""
    lines = [
        (month, group, decision, round(rows * (rate if decision else 1 - rate)))
        for month in MONTHS[:months]
        for group, rate in zip("ABCDEFGH", rates, strict=False)
        for decision in (0, 1)
    ]
    table = pd.DataFrame(lines, columns=["month", "group", "decision", "count"])
    groups = {f"group{n}": table.group for n in range(attributes)}
    options = {"count": table["count"], "reference": dict.fromkeys(groups, "A")}
    return faircode.monitor(None, table.decision, groups, table.month, **options)
