"""Coverage: how often 95% intervals hold the truth."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import binom, norm
from statsmodels.stats.proportion import proportion_confint

import faircode
from benchmarks.grids import in_parallel, lowest
from benchmarks.results import Figure
from faircode.inference.auc import auc_with_interval
from faircode.inference.averages import Average
from faircode.inference.intervals import ScoreIntervals

SIZES = [(5, 500), (10, 500), (20, 500), (30, 30), (50, 1000), (200, 200), (1000, 1000)]
RATES = [(0.02, 0.02), (0.05, 0.2), (0.1, 0.1), (0.3, 0.5), (0.5, 0.5), (0.8, 0.6), (0.95, 0.8)]
INTERVALS = ScoreIntervals(0.05)
Sizes = tuple[int, int]
Rates = tuple[float, float]


def _share(events: int, size: int) -> Average:
    return Average(events, size, events / size, size)


def _outcomes(size: int, rate: float) -> list[tuple[Average, float]]:
    """Each share that a group of this size could show, with its chance."""
    chances = binom.pmf(np.arange(size + 1), size, rate)
    return [(_share(events, size), own) for events, own in enumerate(chances) if own > 1e-9]


def exact_cell(sizes: Sizes, rates: Rates) -> tuple[float, float, float, float]:
    """Gap coverage, ratio coverage where defined, mean width, and Newcombe's mean width."""
    our_outcomes = _outcomes(sizes[0], rates[0])
    their_outcomes = _outcomes(sizes[1], rates[1])
    wilson = {
        share: proportion_confint(share.events, share.total, method="wilson")
        for share, _ in our_outcomes + their_outcomes
    }
    gap_held = ratio_held = ratio_defined = width = newcombe_width = 0.0
    for (ours, our_chance), (theirs, their_chance) in product(our_outcomes, their_outcomes):
        chance = our_chance * their_chance
        low, high = INTERVALS.difference(ours, theirs)
        if low <= rates[0] - rates[1] <= high:
            gap_held += chance
        width += chance * (high - low)

        our_low, our_high = wilson[ours]
        their_low, their_high = wilson[theirs]
        newcombe_width += chance * np.hypot(ours.value - our_low, their_high - theirs.value)
        newcombe_width += chance * np.hypot(our_high - ours.value, theirs.value - their_low)

        if theirs.events:
            ratio_defined += chance
            low, high = INTERVALS.ratio(ours, theirs)
            if low <= rates[0] / rates[1] <= high:
                ratio_held += chance
    return gap_held, ratio_held / ratio_defined, width, newcombe_width


def odds_coverage(sizes: Sizes, tprs: Rates, fprs: Rates, draws: int = 10_000) -> float:
    truth = max(abs(tprs[0] - tprs[1]), abs(fprs[0] - fprs[1]))
    trials = [*sizes, *sizes]
    held = 0
    for events in np.random.default_rng(1).binomial(trials, [*tprs, *fprs], (draws, 4)).tolist():
        our_tpr, their_tpr, our_fpr, their_fpr = map(_share, events, trials)
        low, high = INTERVALS.larger_gap([(our_tpr, their_tpr), (our_fpr, their_fpr)])
        held += low <= truth <= high
    return held / draws


def design_coverage(people: int, rate: float, likeness: float, spread: float, draws: int) -> float:
    """People have unequal weights and numbers of rows, which agree with chance `likeness`."""
    random = np.random.default_rng(3)
    held = 0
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
    """The furthest that an interval's end moves when each person's row is given five times."""
    random = np.random.default_rng(4)
    shift = 0.0
    for rows, spread in product((40, 400, 4000), (0, 1)):
        label, decision = random.integers(0, 2, (2, rows))
        group = random.integers(0, 3, rows)
        weight = random.lognormal(0, spread, rows)
        ends = []
        for copies in (1, 5):
            person = np.tile(np.arange(rows), copies)
            result = faircode.audit(
                label[person],
                decision[person],
                {"g": group[person]},
                weight=weight[person] if spread else None,
                person=person if copies > 1 else None,
            )
            tables = (result.rates, result.gaps)
            ends.append(np.vstack([table[["ci_low", "ci_high"]] for table in tables]))
        shift = max(shift, np.nanmax(np.abs(ends[0] - ends[1])))
    return shift


def widest_coverage(groups: int, size: int, step: float, draws: int = 400) -> float:
    """Each group's rate is `step` above the last. The interval must hold both of its truths."""
    random = np.random.default_rng(5)
    rates = 0.3 + step * np.arange(groups)
    held = 0
    for _ in range(draws):
        counts = {
            str(name): faircode.Confusion(
                unlabelled_selected=selected, unlabelled_not_selected=size - selected
            )
            for name, selected in enumerate(random.binomial(size, rates))
        }
        [gap] = faircode.audit_counts(counts).results.widest
        truths = rates[int(gap.higher)] - rates[int(gap.lower)], np.ptp(rates)
        held += gap.ci_low <= min(truths) and max(truths) <= gap.ci_high
    return held / draws


def auc_coverage(sizes: Sizes, separation: float, spread: float, draws: int = 2000) -> float:
    random = np.random.default_rng(6)
    truth = norm.cdf(separation / np.hypot(1, spread))
    held = 0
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


def figures() -> Iterator[Figure]:
    grid = list(product(SIZES, RATES))
    gaps, ratios, widths, newcombe = np.array(in_parallel(exact_cell, grid)).T
    for what, found in (("Gap", gaps), ("Ratio", ratios)):
        detail = f"mean {found.mean():.1%}; exact sums"
        yield Figure(f"{what} coverage, lowest cell", found.min(), ".1%", 0.93, detail=detail)
    detail = f"{(widths / newcombe).max():.3f} in the widest cell"
    yield Figure(
        "Mean width over Newcombe's", widths.mean() / newcombe.mean(), at_most=1.05, detail=detail
    )
    both = [(sizes, rates, rates) for sizes, rates in grid]
    one = [(sizes, rates, (0.2, 0.2)) for sizes, rates in grid]
    fair = [(sizes, (tpr, tpr), (fpr, fpr)) for sizes, (tpr, fpr) in grid]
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
        "Coverage with clusters and weights", design_coverage, [(*own, 1000) for own in designs]
    )
    yield lowest(
        "Widest-pair coverage", widest_coverage, list(product((3, 10), (20, 500), (0, 0.03)))
    )
    shapes = list(product([(10, 10), (20, 300), (300, 300)], (0.5, 1.5), (1, 2)))
    yield lowest("AUC coverage", auc_coverage, shapes)
