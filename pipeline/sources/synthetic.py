"""An invented lending table, on which the default example shows the warning."""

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
