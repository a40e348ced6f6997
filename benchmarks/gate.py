"""How often the gate passes a model with one harm just past its limit, and a fair one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from benchmarks import samples
from benchmarks.grids import highest, in_parallel, lowest
from benchmarks.results import Figure
from benchmarks.samples import Rates, Sampler, decision

# The groups of a population like that of the United States.
SEVEN_GROUPS = (0.59, 0.19, 0.126, 0.06, 0.024, 0.007, 0.003)
_MOST_UNNAMED = 0.055
_MOST_ROUNDS = 4


@dataclass(frozen=True)
class Harm:
    """Each group's model, the reference first. The gap of the last group is past its limit."""

    models: Sequence[Any]
    rules: Mapping[str, Any] = field(default_factory=dict)
    policy: Mapping[str, Any] = field(default_factory=dict)
    sampler: Sampler = samples.plain
    # The two groups whose gap it is. A pass that names either has not missed it.
    between: tuple[int, int] = (0, -1)


_GOOD, _BAD = {"favourable": "positive"}, {"favourable": "negative"}
_USUAL = (0.5, 0.7, 0.3)
# Each gap is out by 2% of its limit.
BINARY_HARMS = {
    "TPR lower": Harm([_USUAL, (0.5, 0.598, 0.3)], _GOOD),
    "TPR higher": Harm([_USUAL, (0.5, 0.802, 0.3)], _GOOD),
    "FPR higher": Harm([_USUAL, (0.5, 0.7, 0.402)], _BAD),
    "FPR lower": Harm([_USUAL, (0.5, 0.7, 0.198)], _BAD),
    "TPR, rare outcome": Harm([(0.05, 0.7, 0.1), (0.05, 0.598, 0.1)], _BAD),
    "Impact ratio": Harm([(0.4, 0.7, 0.2), (0.2275, 0.7, 0.2)], _GOOD),
    "Impact ratio, reversed": Harm([(0.2275, 0.7, 0.2), (0.4, 0.7, 0.2)], _GOOD),
    "Impact ratio, rare decision": Harm([(0.05, 0.7, 0.03), (0.0296, 0.7, 0.03)], _GOOD),
    "FPR ratio": Harm([(0.2, 0.8, 0.04), (0.2, 0.8, 0.0816)], _BAD),
    "FPR ratio at one point": Harm([(0.2, 0.8, 0.01), (0.2, 0.8, 0.0204)], _BAD),
    "FNR ratio": Harm([(0.7, 0.95, 0.2), (0.7, 0.898, 0.2)], _GOOD),
    "Adverse ratio": Harm([(0.02, 0.8, 0.01), (0.054, 0.8, 0.01)], _BAD),
    "Two other groups": Harm([_USUAL, (0.5, 0.751, 0.3), (0.5, 0.649, 0.3)], _GOOD, between=(1, 2)),
}
_TPR_LOWER, _FPR_RATIO = BINARY_HARMS["TPR lower"], BINARY_HARMS["FPR ratio"]
_BY_REFERENCE = {"against": "reference"}
_RECALLS, _NORMAL = (0.7, 0.7, 0.7), (20, 1, 0, 1)
_IN_UNITS = {"tolerance": 0.25}
FURTHER_HARMS = {
    "Selection rate, gated": Harm(
        [(0.75, 0.9, 0.3), (0.58, 0.9, 0.3)], _GOOD, {"metrics": ["demographic_parity_diff"]}
    ),
    "TPR, against the reference": replace(_TPR_LOWER, policy=_BY_REFERENCE),
    "FPR ratio, against the reference": replace(_FPR_RATIO, policy=_BY_REFERENCE),
    "Impact ratio, against the reference": replace(
        BINARY_HARMS["Impact ratio"], policy=_BY_REFERENCE
    ),
    "TPR, among six groups": Harm([_USUAL] * 5 + [(0.5, 0.598, 0.3)], _GOOD),
    "TPR, weights": replace(_TPR_LOWER, sampler=samples.weighted),
    "FPR ratio, weights": replace(_FPR_RATIO, sampler=samples.weighted),
    "TPR, repeated people": replace(_TPR_LOWER, sampler=samples.repeated),
    "Recall of a large class": Harm([_RECALLS, (0.598, 0.7, 0.7)], sampler=samples.classes),
    "Recall of a small class": Harm([_RECALLS, (0.7, 0.7, 0.802)], sampler=samples.classes),
}
REGRESSION_HARMS = {
    "Mean prediction": Harm([_NORMAL, (19.745, 1, 0, 1)], _IN_UNITS, sampler=samples.amounts),
    "Mean error": Harm([_NORMAL, (20, 1, 0.255, 1)], _IN_UNITS, sampler=samples.amounts),
    "Mean absolute error": Harm([_NORMAL, (20, 1, 0, 1.32)], _IN_UNITS, sampler=samples.amounts),
    "Correlation": Harm([_NORMAL, (20, 0.582, 0, 1)], _IN_UNITS, sampler=samples.amounts),
    "Actual to predicted": Harm([1, 1.275], {"tolerance": 1}, sampler=samples.prices),
}
HARMS = BINARY_HARMS | FURTHER_HARMS | REGRESSION_HARMS
LARGE_HARMS = {"A TPR 30 points lower": (0.2, 0.4, 0.1), "An FPR 30 points higher": (0.2, 0.7, 0.4)}


def passes_unnamed(name: str, sizes: tuple[int, int]) -> float:
    """`sizes` are the rows of the reference, and of each other group.

    A share that comes near the target gets further rounds of draws, so that chance does not decide.
    """
    harm = HARMS[name]
    random = np.random.default_rng([11, *sizes, *name.encode()])
    each = [sizes[0]] + [sizes[1]] * (len(harm.models) - 1)
    harmed = {str(place % len(each)) for place in harm.between}
    draws = 1000 if harm.sampler is samples.plain else 300
    missed: list[bool] = []
    for _ in range(_MOST_ROUNDS):
        for _ in range(draws):
            gate = decision(harm.sampler(random, harm.models, each, **harm.rules), **harm.policy)
            missed.append(gate.passed and not harmed & {own.group for own in gate.not_judged})
        share = float(np.mean(missed))
        if share + 2 * np.sqrt(share * (1 - share) / len(missed)) < _MOST_UNNAMED:
            break
    return share


def small_group_passes(harm: str, rows: int, draws: int = 1000) -> float:
    """The harm is to the smallest of seven groups."""
    random = np.random.default_rng(rows)
    models = [(0.2, 0.7, 0.1)] * 6 + [LARGE_HARMS[harm]]
    audits = (
        samples.plain(random, models, random.multinomial(rows, SEVEN_GROUPS).tolist(), **_GOOD)
        for _ in range(draws)
    )
    return float(np.mean([decision(audit).passed for audit in audits]))


def fair_pass_rate(model: Rates, draws: int = 400) -> float:
    random = np.random.default_rng(12)
    audits = (samples.plain(random, [model] * 2, [5000] * 2, **_GOOD) for _ in range(draws))
    return float(np.mean([decision(audit).passed for audit in audits]))


def figures() -> Iterator[Figure]:
    designs = {
        "plain": product(BINARY_HARMS, [(50_000, 300), (2_000, 2_000), (50_000, 20_000)]),
        "other policies, weights and classes": product(FURTHER_HARMS, [(6_000, 3_000)]),
        "regressions": product(REGRESSION_HARMS, [(3_000, 1_000)]),
    }
    for kind, cells in designs.items():
        what = f"A harm just past its limit passes unnamed: {kind}"
        yield highest(what, passes_unnamed, cells, _MOST_UNNAMED)
    large = list(product(LARGE_HARMS, (20_000, 50_000)))
    for (harm, rows), share in zip(large, in_parallel(small_group_passes, large), strict=True):
        yield Figure(f"{harm} in a group of 0.3% passes, named, on {rows:,} rows", share, ".1%")

    errors = list(product((0.9, 0.75, 0.6), (0.1, 0.25, 0.4)))
    fair = [((base, *rates),) for base, rates in product((0.3, 0.5, 0.7), errors)]
    yield lowest("A fair model passes on 5,000 rows a group", fair_pass_rate, fair, target=0.9)
    rare = [((0.1, *rates),) for rates in errors]
    yield lowest("The same with 500 positives a group", fair_pass_rate, rare, target=0)
