"""Invented tables, on which the examples run offline."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

ROWS = 30_000


def lending_table(seed: int = 7) -> pd.DataFrame:
    """Both communities repay alike, but the credit score runs low for one of them.

    The monthly cash flow says less than the score, and says it alike for both.
    """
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
            "cash_flow": (400 + 250 * (ability + random.normal(0, 0.85, ROWS))).round(-1),
            "branch": np.where(in_south, "south", "north"),
            "repaid": repaid.astype(int),
        }
    )


def later_lending_table(seed: int = 8) -> pd.DataFrame:
    """A year of further applicants. From July, Riverside's cash flow is recorded too low."""
    table = lending_table(seed)
    days = np.random.default_rng(seed + 1).integers(0, 365, ROWS)
    table.insert(0, "decided_on", np.datetime64("2026-01-01") + days)
    is_too_low = (table["community"] == "Riverside") & (table["decided_on"] >= "2026-07-01")
    table.loc[is_too_low, "cash_flow"] -= 200
    return table


def production_table(seed: int = 11) -> pd.DataFrame:
    """Three years of decisions. From July 2025 the score runs low for Riverside.

    The loans of the last three months have no outcome yet.
    """
    random = np.random.default_rng(seed)
    rows = 2 * ROWS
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


def offers_table(seed: int = 5) -> pd.DataFrame:
    """Prices and three-way decisions, for a community that is recorded and also estimated.

    The errors are as large in both communities, but Riverside's price runs high, and its sound
    applications are more often only referred.
    """
    random = np.random.default_rng(seed)
    chance = random.beta(0.5, 0.9, ROWS).round(2)
    riverside = random.random(ROWS) < chance
    risk = random.normal(size=ROWS)
    fair_rate = 7 + 1.5 * risk
    error = random.normal(np.where(riverside, 0.6, 0), np.where(riverside, 0.7, 0.95))
    seen = risk + random.normal(0, 0.45, ROWS) + 0.4 * riverside * (risk < 0.3)

    def tier(level: Any) -> Any:
        return np.array(["approve", "refer", "decline"])[np.digitize(level, [-0.2, 0.9])]

    return pd.DataFrame(
        {
            "community": np.where(riverside, "Riverside", "Hillside"),
            "p_riverside": chance,
            "p_hillside": (1 - chance).round(2),
            "grade": np.array(["A", "B", "C", "D"])[
                np.digitize(risk + random.normal(0, 0.6, ROWS), [-1, 0, 1])
            ],
            "fair_rate": fair_rate.round(2),
            "offered_rate": (fair_rate + error).round(2),
            "reviewed_as": tier(risk),
            "decision": tier(seen),
        }
    )


def hiring_table(seed: int = 3) -> pd.DataFrame:
    """Twenty applicants for each job. The score runs low for women, and is alike for every race.

    Some applicants ticked two races.
    """
    random = np.random.default_rng(seed)
    is_woman = random.random(ROWS) < 0.5
    races = ["White", "Black", "Asian", "Black; White", "Asian; White"]
    ability = random.normal(size=ROWS)
    seen = ability + random.normal(0, 0.6, ROWS) - 0.3 * is_woman
    return pd.DataFrame(
        {
            "requisition": np.arange(ROWS) // 20 + 1,
            "race": random.choice(races, ROWS, p=[0.5, 0.2, 0.15, 0.1, 0.05]),
            "sex": np.where(is_woman, "Female", "Male"),
            "fit": (50 + 10 * seen).round(2),
        }
    )


SYNTHETIC: dict[str, Callable[[], pd.DataFrame]] = {
    "synthetic:hiring": hiring_table,
    "synthetic:lending": lending_table,
    "synthetic:lending-later": later_lending_table,
    "synthetic:offers": offers_table,
    "synthetic:production": production_table,
}
