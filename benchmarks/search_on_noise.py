"""How often a search claims a gain where there is none to be had.

A claim is any choice of a model, whether or not the test rows then confirm it.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.results import Figure
from benchmarks.searches import run_search
from benchmarks.timing import DATA

SEARCHES = 50
ROWS = 3_000
INCOME = DATA / "acs-income.parquet"
Draw = Callable[[np.random.Generator], pd.DataFrame]


def _pure_noise(random: np.random.Generator) -> pd.DataFrame:
    """No input says anything of the label or of the groups."""
    table = pd.DataFrame(random.normal(size=(ROWS, 5)), columns=list("abcde"))
    return table.assign(label=random.integers(0, 2, ROWS), group=random.choice(["A", "B"], ROWS))


def _shuffled_groups(random: np.random.Generator) -> pd.DataFrame:
    """Real inputs and labels, so the models have skill. Every gap of every model is chance."""
    columns = ["AGEP", "SCHL", "OCCP", "WKHP", "RELP", "PINCP"]
    table = pd.read_parquet(INCOME, columns=columns).sample(ROWS, random_state=random)
    group = random.choice(["A", "B", "C"], ROWS, p=[0.6, 0.25, 0.15])
    return table.rename(columns={"PINCP": "label"}).assign(group=group).reset_index(drop=True)


def _claims(what: str, draw: Draw) -> Figure:
    """The allowed loss is generous, so that only the margin for chance stands in the way."""
    claimed = confirmed = 0
    with TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(SEARCHES):
            draw(np.random.default_rng(seed)).to_parquet(file := folder / "noise.parquet")
            seen = run_search(
                file,
                folder,
                label={"column": "label"},
                groups=["group"],
                model={"train": {}},
                search={"max_loss": 0.1},
            ).confirmation
            claimed += seen is not None
            confirmed += bool(seen and seen.is_confirmed)
    detail = f"{claimed} of {SEARCHES}, of which the test rows confirmed {confirmed}"
    return Figure(
        f"Searches that claim a gain: {what}", claimed / SEARCHES, ".1%", None, 0.05, detail
    )


def figures() -> Iterator[Figure]:
    yield _claims("pure noise", _pure_noise)
    if INCOME.exists():
        yield _claims("ACS income with random groups", _shuffled_groups)
    else:
        print(f"No search is measured on {INCOME.name}: it is missing.", file=sys.stderr)
