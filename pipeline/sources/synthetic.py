"""Invented tables, on which the examples run offline."""

from collections.abc import Callable

import numpy as np
import pandas as pd

ROWS = 30_000


def lending_table(seed: int = 7) -> pd.DataFrame:
    """Both communities repay alike, but the credit score runs low for one of them."""
    random = np.random.default_rng(seed)
    riverside = random.random(ROWS) < 0.4
    ability = random.normal(size=ROWS)
    repaid = random.random(ROWS) < 1 / (1 + np.exp(-2.2 * ability))
    seen = ability + random.normal(0, 0.55, ROWS) - 0.65 * riverside
    income = np.exp(10.7 + 0.15 * ability + random.normal(0, 0.35, ROWS)).round(-2)
    in_south = random.random(ROWS) < np.where(riverside, 0.55, 0.35)
    return pd.DataFrame(
        {
            "community": np.where(riverside, "Riverside", "Hillside"),
            "sex": random.choice(["Female", "Male"], ROWS),
            "credit_score": (680 + 55 * seen).clip(300, 850).astype(int),
            "income": np.where(random.random(ROWS) < 0.03, np.nan, income),
            "years_employed": random.poisson(np.exp(1.6 + 0.1 * ability)),
            "purpose": random.choice(["car", "home", "study", "other"], ROWS),
            "branch": np.where(in_south, "south", "north"),
            "repaid": repaid.astype(int),
        }
    )


def production_table(seed: int = 11) -> pd.DataFrame:
    """Three years of decisions. From July 2025 the score runs low for Riverside.

    The loans of the last three months have no outcome yet.
    """
    random, rows = np.random.default_rng(seed), 2 * ROWS
    day = pd.Series(np.datetime64("2024-01-01") + random.integers(0, 1096, rows))
    riverside = random.random(rows) < 0.3
    ability = random.normal(0.25 * np.cos(day.dt.month * np.pi / 6) + 0.2)
    repaid = random.random(rows) < 1 / (1 + np.exp(-2.2 * ability))
    seen = ability + random.normal(0, 0.55, rows) - 0.6 * riverside * (day >= "2025-07-01")
    return pd.DataFrame(
        {
            "decided_on": day,
            "community": np.where(riverside, "Riverside", "Hillside"),
            "sex": random.choice(["Female", "Male"], rows),
            "approved": (seen > 0).astype(int),
            "repaid": pd.Series(repaid, dtype="Int8").mask(day >= "2026-10-01"),
        }
    )


SYNTHETIC: dict[str, Callable[[], pd.DataFrame]] = {
    "synthetic:lending": lending_table,
    "synthetic:production": production_table,
}
