"""How often 95% intervals hold the truth."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom, norm
from statsmodels.stats.proportion import proportion_confint

import faircode
from benchmarks.results import Figure
from faircode.inference.auc import auc_with_interval
from faircode.inference.averages import Average
from faircode.inference.intervals import ScoreIntervals

SIZES = [(5, 500), (10, 500), (20, 500), (30, 30), (50, 1000), (200, 200), (1000, 1000)]
RATES = [(0.02, 0.02), (0.05, 0.2), (0.1, 0.1), (0.3, 0.5), (0.5, 0.5), (0.8, 0.6), (0.95, 0.8)]
INTERVALS = ScoreIntervals(0.05)
Sizes = tuple[int, int]
Rates = tuple[float, float]


def _outcomes(size: int, rate: float) -> list[tuple[Average, float]]:
    chances = binom.pmf(np.arange(size + 1), size, rate)
    return [(Average(k, size, k / size, size), c) for k, c in enumerate(chances) if c > 1e-9]


def exact_cell(sizes: Sizes, rates: Rates) -> tuple[float, float, float, float]:
    """Gap coverage, ratio coverage where defined, mean width, and Newcombe's mean width."""
    sides = [_outcomes(size, rate) for size, rate in zip(sizes, rates, strict=True)]
    wilson = {
        p: proportion_confint(p.events, p.total, method="wilson") for s in sides for p, _ in s
    }
    gap = ratio = defined = width = newcombe = 0.0
    for (a, a_chance), (b, b_chance) in product(*sides):
        chance, (low, high) = a_chance * b_chance, INTERVALS.difference(a, b)
        gap += chance * (low <= rates[0] - rates[1] <= high)
        width += chance * (high - low)
        (a_low, a_high), (b_low, b_high) = wilson[a], wilson[b]
        newcombe += chance * np.hypot(a.value - a_low, b_high - b.value)
        newcombe += chance * np.hypot(a_high - a.value, b.value - b_low)
        if b.events:
            low, high = INTERVALS.ratio(a, b)
            ratio += chance * (low <= rates[0] / rates[1] <= high)
            defined += chance
    return gap, ratio / defined, width, newcombe


def odds_coverage(sizes: Sizes, tprs: Rates, fprs: Rates, draws: int = 10_000) -> float:
    truth = max(abs(tprs[0] - tprs[1]), abs(fprs[0] - fprs[1]))
    trials, held = [*sizes, *sizes], 0
    for events in np.random.default_rng(1).binomial(trials, [*tprs, *fprs], (draws, 4)).tolist():
        a, b, c, d = (Average(k, n, k / n, n) for k, n in zip(events, trials, strict=True))
        low, high = INTERVALS.larger_gap([(a, b), (c, d)])
        held += low <= truth <= high
    return held / draws


def design_coverage(people: int, rate: float, likeness: float, spread: float, draws: int) -> float:
    """People have unequal weights and numbers of rows, which agree with chance `likeness`."""
    random, held = np.random.default_rng(3), 0
    for _ in range(draws):
        person = np.repeat(np.arange(2 * people), random.geometric(0.25, 2 * people))
        group = person % 2
        chance = rate + 0.1 * group
        own = random.random(2 * people)[person]
        draw = np.where(random.random(len(person)) < likeness, own, random.random(len(person)))
        weight = random.lognormal(0, spread, 2 * people)[person]
        result = faircode.audit(
            None, draw < chance, {"g": group}, reference={"g": 0}, weight=weight, person=person
        )
        gap: Any = result.results.gaps[0]
        held += gap.ci_low <= 0.1 <= gap.ci_high
    return held / draws


def copying_shift() -> float:
    random, shift = np.random.default_rng(4), 0.0
    for rows, spread in product((40, 400, 4000), (0, 1)):
        columns = [*random.integers(0, 2, (2, rows)), random.integers(0, 3, rows), np.arange(rows)]
        ends = []
        weight = random.lognormal(0, spread, rows)
        for copies in (1, 5):
            y, p, g, person, w = (np.tile(column, copies) for column in (*columns, weight))
            result = faircode.audit(
                y, p, {"g": g}, weight=w if spread else None, person=person if copies > 1 else None
            )
            ends.append(np.vstack([t[["ci_low", "ci_high"]] for t in (result.rates, result.gaps)]))
        shift = max(shift, np.nanmax(np.abs(ends[0] - ends[1])))
    return shift


def widest_coverage(groups: int, size: int, step: float, draws: int = 400) -> float:
    random, rates, held = np.random.default_rng(5), 0.3 + step * np.arange(groups), 0
    for _ in range(draws):
        counts = {
            str(name): faircode.Confusion(unlabelled_selected=k, unlabelled_not_selected=size - k)
            for name, k in enumerate(random.binomial(size, rates))
        }
        [gap] = faircode.audit_counts(counts).results.widest
        truths = rates[int(gap.higher)] - rates[int(gap.lower)], np.ptp(rates)
        held += gap.ci_low <= min(truths) and max(truths) <= gap.ci_high
    return held / draws


def auc_coverage(sizes: Sizes, separation: float, spread: float, draws: int = 2000) -> float:
    random, truth, held = np.random.default_rng(6), norm.cdf(separation / np.hypot(1, spread)), 0
    for _ in range(draws):
        scores = np.append(
            random.normal(separation, spread, sizes[0]), random.normal(0, 1, sizes[1])
        )
        positive = np.argsort(-scores) < sizes[0]
        _, (low, high) = auc_with_interval(
            positive.astype(float), (~positive).astype(float), sizes, 0.05
        )
        held += low <= truth <= high
    return held / draws


def lowest(what: str, measure: Any, cells: list[Any], target: float = 0.93) -> Figure:
    found = Parallel(-1)(delayed(measure)(*cell) for cell in cells)
    detail = (
        f"mean {np.mean(found):.1%} over {len(cells)} cells; lowest at {cells[np.argmin(found)]}"
    )
    return Figure(what, min(found), ".1%", at_least=target, detail=detail)


def figures() -> Iterator[Figure]:
    grid = list(product(SIZES, RATES))
    gaps, ratios, widths, newcombe = np.array(Parallel(-1)(delayed(exact_cell)(*c) for c in grid)).T
    for what, found in (("Gap", gaps), ("Ratio", ratios)):
        detail = f"mean {found.mean():.1%}; exact sums"
        yield Figure(f"{what} coverage, lowest cell", found.min(), ".1%", 0.93, detail=detail)
    detail = f"{(widths / newcombe).max():.3f} in the widest cell"
    yield Figure(
        "Mean width over Newcombe's", widths.mean() / newcombe.mean(), at_most=1.05, detail=detail
    )
    both = [(sizes, rates, rates) for sizes, rates in grid]
    one = [(sizes, rates, (0.2, 0.2)) for sizes, rates in grid]
    fair = [(sizes, (a, a), (b, b)) for sizes, (a, b) in grid]
    yield lowest("Equalized-odds coverage, lowest cell", odds_coverage, both + one)
    yield lowest("The same for fair models", odds_coverage, fair)
    yield Figure(
        "Shift of an interval end, rows copied five times", copying_shift(), ".6f", at_most=0.005
    )
    designs = [
        (30, 0.3, 1, 1),
        (30, 0.1, 0.7, 0),
        (150, 0.05, 0.7, 1),
        (150, 0.4, 0, 0),
        (600, 0.3, 0.7, 0.5),
    ]
    yield lowest(
        "Coverage with clusters and weights", design_coverage, [(*d, 1000) for d in designs]
    )
    yield lowest(
        "Widest-pair coverage", widest_coverage, list(product((3, 10), (20, 500), (0, 0.03)))
    )
    shapes = list(product([(10, 10), (20, 300), (300, 300)], (0.5, 1.5), (1, 2)))
    yield lowest("AUC coverage", auc_coverage, shapes)
