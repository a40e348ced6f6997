"""Coverage where weights or repeated people make a few rows count for much."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import norm

import faircode
from benchmarks.grids import lowest
from benchmarks.results import Figure
from pipeline.record.schema import headline

_LARGEST = 2000  # rows of one person


def _gap_holds(truth: float, decisions: Any, group: Any, **options: Any) -> bool:
    gap: Any = faircode.audit(
        None, decisions, {"g": group}, reference={"g": 0}, **options
    ).results.gaps[0]
    return bool(gap.ci_low <= truth <= gap.ci_high)


def heavy_clusters(tail: float, people: int, draws: int = 400) -> float:
    """Sizes are Pareto. In group 1, people with five rows or more are selected 60 points more."""
    random = np.random.default_rng(13)
    sizes = np.arange(1.0, _LARGEST + 1)
    held = 0
    chances = -np.diff(sizes**-tail, append=0)
    truth = 0.6 * (sizes * chances)[4:].sum() / (sizes @ chances)
    for _ in range(draws):
        size = random.choice(sizes, 2 * people, p=chances).astype(int)
        group = np.arange(2 * people) % 2
        chosen = random.random(2 * people) < 0.2 + 0.6 * group * (size >= 5)
        person = np.repeat(np.arange(2 * people), size)
        held += _gap_holds(truth, chosen[person], group[person], person=person)
    return held / draws


def rare_weights(others: int, rate: float, draws: int = 400) -> float:
    """One row in a hundred weighs 50. In the group of 200, those are selected 60 points more."""
    random = np.random.default_rng(14)
    group = np.repeat([0, 1], [others, 200])
    held = 0
    for _ in range(draws):
        heavy = random.random(len(group)) < 0.01
        chosen = random.random(len(group)) < rate + 0.6 * group * heavy
        held += _gap_holds(0.6 * 0.5 / 1.49, chosen, group, weight=np.where(heavy, 50, 1))
    return held / draws


def matched_precision(negatives: int, weight: int, draws: int = 400) -> float:
    """The negatives are a sample, in which each stands for `weight` of them."""
    random = np.random.default_rng(15)
    label = np.repeat([1, 0], [1000, negatives])
    held = 0
    for _ in range(draws):
        scores: Any = faircode.audit(
            label, None, {"g": label * 0}, score=random.normal(1.5 * label), threshold=1,
            weight=np.where(label, 1, weight),
        ).scores  # fmt: skip
        recall = scores.matched_recall
        found = scores.groups[0].matched_precision
        wrong = negatives * weight * norm.sf(1.5 + norm.isf(recall))
        held += found.ci_low <= 1000 * recall / (1000 * recall + wrong) <= found.ci_high
    return held / draws


def calibration(rows_each: int, draws: int = 400) -> float:
    """The lowest of five bands, where only the people with the top score have several rows."""
    random = np.random.default_rng(16)
    score = np.repeat([0.1, 0.3, 0.5, 0.6, 0.7], 100)
    held = []
    person = np.repeat(np.arange(500), np.where(score == 0.7, rows_each, 1))
    for _ in range(draws):
        label = (random.random(500) < score)[person]
        scores: Any = faircode.audit(
            label, None, {"g": person * 0}, score=score[person], threshold=0.5, person=person
        ).scores
        bands = scores.groups[0].calibration
        held.append(
            [band.observed.ci_low <= band.mean_score <= band.observed.ci_high for band in bands]
        )
    return float(np.mean(held, axis=0).min())


def worst_gap(groups: int, draws: int = 400) -> float:
    """How often the headline over six attributes holds a true 0, on its worst metric."""
    random = np.random.default_rng(17)
    held = []
    for _ in range(draws):
        label, decision = random.integers(0, 2, (2, 3000))
        columns = {str(n): random.integers(0, groups, 3000) for n in range(6)}
        gaps = headline(faircode.audit(label, decision, columns, intersections=1).results).gaps
        held.append([gap.ci_low <= 0 for _, gap in sorted(gaps.items())])
    return float(np.mean(held, axis=0).min())


def figures() -> Iterator[Figure]:
    coverage = partial(lowest, target=0.92)
    clusters = product((1.2, 1.5, 2), (100, 600))
    yield coverage("Heavy-tailed clusters tied to the outcome", heavy_clusters, clusters)
    yield coverage("1% of 200 rows weighted 50", rare_weights, product((200, 2000), (0.05, 0.3)))
    yield coverage("Precision at matched recall", matched_precision, product((100, 1000), (1, 100)))
    yield coverage("Calibration with repeated people in one band", calibration, [(5,), (20,)])
    yield coverage("The worst gap over six attributes", worst_gap, [(2,), (4,)])
