"""How often the gate passes real models, once their groups are shuffled and so treated alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import faircode
from benchmarks.grids import in_parallel
from benchmarks.results import Figure
from benchmarks.samples import decision, evidence_of
from benchmarks.timing import DATA
from faircode.decision.case import Evidence


@dataclass(frozen=True)
class RealTable:
    """`read` gives its `label`, its `decision` and its attributes. `rows` takes a sample."""

    read: Callable[[], pd.DataFrame]
    attributes: Sequence[str]
    rules: Mapping[str, Any] = field(default_factory=dict)
    rows: int | None = None
    target: float | None = None


@cache
def _hmda() -> pd.DataFrame:
    table = pd.read_parquet(DATA / "hmda-scored.parquet")
    return table.assign(label=table.high_priced, decision=table.score_boosted >= 0.18)


@cache
def _acs() -> pd.DataFrame:
    table = pd.read_parquet(DATA / "acs-employment-ma-by-year.parquet").query("year == 2015")
    return table.rename(columns={"employed": "label", "prediction": "decision"})


@cache
def _compas() -> pd.DataFrame:
    table = pd.read_csv(DATA / "compas-two-years.csv")
    return table.assign(label=table.two_year_recid, decision=table.decile_score >= 5)


@cache
def _lsac() -> pd.DataFrame:
    table = pd.read_csv(DATA / "lsac.csv")
    return table.rename(columns={"decile1": "label", "decile1_hat": "decision"})


@cache
def _drugs() -> pd.DataFrame:
    table = pd.read_csv(DATA / "drug-multiclass.csv")
    return table.rename(columns={"use": "label", "predicted_use": "decision"})


_BAD = {"favourable": "negative"}
TABLES = {
    "HMDA": RealTable(_hmda, ["race", "ethnicity", "sex"], _BAD, target=0.9),
    "ACS employment": RealTable(
        _acs, ["RAC1P", "SEX", "DIS"], {"favourable": "positive"}, rows=20_000, target=0.9
    ),
    "COMPAS": RealTable(_compas, ["race", "sex", "age_cat"], _BAD, target=0.75),
    "LSAC": RealTable(_lsac, ["race", "gender", "cluster"], {"task": "regression"}),
    "The drug survey": RealTable(_drugs, ["race", "gender", "age"], {"task": "multiclass"}),
    # Its second race has 63 people, too few to judge. Its genders are of one size.
    "The same survey": RealTable(_drugs, ["gender"], {"task": "multiclass"}),
}


def shuffled_audit(random: Any, name: str, attributes: int, rows: int | None = None) -> Evidence:
    """By the table's first so many attributes, which keep their ties to one another.

    With `rows`, so many are drawn with replacement, as if from the table's population.
    """
    real = TABLES[name]
    table = real.read()
    size = rows or real.rows or len(table)

    def drawn(columns: Sequence[str]) -> pd.DataFrame:
        chosen = random.choice(len(table), size, replace=bool(rows))
        return table[list(columns)].take(chosen).reset_index(drop=True)

    outcomes, groups = drawn(["label", "decision"]), drawn(real.attributes[:attributes])
    return evidence_of(faircode.audit(outcomes.label, outcomes.decision, groups, **real.rules))


def decisions(name: str, attributes: int) -> pd.Series:
    """The shares that pass, with limits or without, that fail, and that show signs of harm."""
    random = np.random.default_rng(26)
    draws = 400 if attributes == 1 else 100
    gates = [decision(shuffled_audit(random, name, attributes)) for _ in range(draws)]
    found = [(own.passed, own.decision == "fail", "signs_of_harm" in own.tally) for own in gates]
    return pd.DataFrame(found, columns=["passes", "fails", "signs"]).mean()


def figures() -> Iterator[Figure]:
    cells = [
        (name, attributes)
        for name, real in TABLES.items()
        for attributes in sorted({1, len(real.attributes)})
    ]
    for (name, attributes), shares in zip(cells, in_parallel(decisions, cells), strict=True):
        real = TABLES[name]
        yield Figure(
            f"{name} passes, shuffled by {', '.join(real.attributes[:attributes])}",
            shares.passes,
            ".1%",
            at_least=real.target if attributes == 1 else None,
            detail=f"{shares.fails:.1%} fail; {shares.signs:.1%} show signs of harm",
        )
