"""Coverage within lists, between overlapping groups, and at equal score."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import faircode
from benchmarks.grids import highest, lowest
from benchmarks.results import Figure

_PARITY = "demographic_parity_diff"


def requisitions(random: Any, lists: int, bias: float, people: int | None) -> pd.DataFrame:
    """Lists of 20, whose mixes differ. With `people`, so many apply, and bring their own merit.

    The lists with more of group B have stronger candidates, which no gap within a list shows.
    """
    mix = random.beta(2, 3, lists).repeat(20)
    is_b = random.random(len(mix)) < mix
    person = np.arange(len(mix))
    merit = random.normal(size=len(mix))
    if people:
        person = 2 * random.integers(0, people // 2, len(mix)) + is_b
        merit = 0.8 * random.normal(size=people)[person] + 0.6 * merit
    return pd.DataFrame(
        {
            "list": np.arange(lists).repeat(20),
            "group": np.where(is_b, "B", "A"),
            "person": person,
            "score": merit + 3 * mix - bias * is_b,
        }
    )


def gap_within_lists(table: pd.DataFrame, *, with_people: bool) -> Any:
    person = "person" if with_people else None
    result = faircode.audit(
        None, None, ["group"], data=table, score="score", top=4, within="list", person=person,
        reference={"group": "A"},
    )  # fmt: skip
    return next(gap for gap in result.explanation.within_lists if gap.metric == _PARITY)


def list_coverage(bias: float, people: int | None, draws: int = 300) -> float:
    random = np.random.default_rng(people or 1)
    truth = 0.0
    if bias:
        truth = gap_within_lists(requisitions(random, 50_000, bias, None), with_people=False).value
    tables = (requisitions(random, 400, bias, people) for _ in range(draws))
    gaps = (gap_within_lists(table, with_people=bool(people)) for table in tables)
    return float(np.mean([gap.ci_low <= truth <= gap.ci_high for gap in gaps]))


def overlap_coverage(shared: float, rate: float, rows: int, draws: int = 500) -> float:
    """So many of all people are in both groups. Those in B alone are selected half as often."""
    random = np.random.default_rng(rows)
    alone = (1 - shared) / 2
    truth = -alone * rate / 2 / (alone + shared)
    covered = []
    for _ in range(draws):
        kind = random.choice(3, rows, p=[alone, alone, shared])
        selected = random.random(rows) < np.array([rate, rate / 2, rate])[kind]
        groups = {"race": np.array(["A", "B", "A; B"])[kind]}
        result = faircode.audit(
            None, selected, groups, separator={"race": ";"}, reference={"race": "A"}
        )
        gap = next(gap for gap in result.results.gaps if gap.metric == _PARITY)
        covered.append((gap.ci_low or 0) <= truth <= (gap.ci_high or 0))
    return float(np.mean(covered))


def gap_at_equal_score(random: Any, kind: str, shift: float, rows: int, gap: float) -> Any:
    """B has so many rows, and its scores lie `shift` deviations above those of A's 5,000."""
    is_b = np.arange(5_000 + rows) >= 5_000
    risk = random.normal(shift * is_b)
    groups = {"group": np.where(is_b, "B", "A")}
    options: dict[str, Any] = {"reference": {"group": "A"}}
    if kind == "costs":
        label = np.sqrt(np.exp(risk)) + gap * is_b + random.normal(size=len(risk))
        result = faircode.audit(label, np.exp(1.5 * risk), groups, task="regression", **options)
    else:
        score = np.floor(2 * risk) if kind == "bands" else risk
        label = random.random(len(risk)) < 0.05 + 0.8 * expit(3 * score - 2) + gap * is_b
        result = faircode.audit(label, None, groups, score=score, threshold=1, **options)
    return result.explanation.at_equal_score[0]


def equal_score_coverage(kind: str, shift: float, rows: int, draws: int = 300) -> float:
    random = np.random.default_rng(rows)
    gaps = [gap_at_equal_score(random, kind, shift, rows, 0.1) for _ in range(draws)]
    return float(np.mean([gap.ci_low <= 0.1 <= gap.ci_high for gap in gaps if gap.ci_low]))


def equal_score_flagged(kind: str, shift: float, rows: int, draws: int = 300) -> float:
    random = np.random.default_rng(rows)
    gaps = [gap_at_equal_score(random, kind, shift, rows, 0) for _ in range(draws)]
    return float(np.mean([gap.verdict == "flagged" for gap in gaps]))


def figures() -> Iterator[Figure]:
    yield lowest("Gap within lists", list_coverage, product((0, 0.5), (None, 2_000, 400)))
    overlaps = product((0.2, 0.8), (0.05, 0.5), (300, 3_000))
    yield lowest("Gap between overlapping groups", overlap_coverage, overlaps)
    kinds = ("scores", "bands", "costs")
    yield lowest("Gap at equal score", equal_score_coverage, product(kinds, (1, 2), (200, 5_000)))
    fair = product(kinds, [1.5], [5_000])
    yield highest("A score that means the same is flagged", equal_score_flagged, fair)
