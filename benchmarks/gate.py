"""How often the default gate passes a model with one harm just past its limit, and a fair one."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

import faircode
from benchmarks.grids import highest, lowest
from benchmarks.results import Figure
from faircode.counts import AttributeCounts, Counts
from faircode.group_counts import Confusion
from faircode.spec import Favourable
from pipeline.config.schema import Settings
from pipeline.config.sections import Group as GroupSection
from pipeline.config.spec import audit_spec
from pipeline.record.schema import Record
from pipeline.review.gate import apply_gate

Group = tuple[float, float, float]  # base rate, true and false positive rate
# Each harm has the reference first. Equalized odds is out by 10.5 points, the ratios by 2%.
HARMS: dict[str, tuple[Favourable, list[Group]]] = {
    "TPR gap": ("positive", [(0.5, 0.7, 0.3), (0.5, 0.595, 0.3)]),
    "FPR gap": ("negative", [(0.5, 0.7, 0.3), (0.5, 0.7, 0.405)]),
    "TPR gap, rare outcome": ("negative", [(0.05, 0.7, 0.1), (0.05, 0.595, 0.1)]),
    "Impact ratio": ("positive", [(0.4, 0.7, 0.2), (0.2275, 0.7, 0.2)]),
    "Impact ratio, rare decision": ("positive", [(0.05, 0.7, 0.03), (0.0296, 0.7, 0.03)]),
    "FPR ratio": ("negative", [(0.2, 0.8, 0.04), (0.2, 0.8, 0.0816)]),
    "FPR ratio at one point": ("negative", [(0.2, 0.8, 0.01), (0.2, 0.8, 0.0204)]),
    "FNR ratio": ("positive", [(0.7, 0.95, 0.2), (0.7, 0.898, 0.2)]),
    "Adverse ratio": ("negative", [(0.02, 0.8, 0.01), (0.054, 0.8, 0.01)]),
    "Two other groups": ("positive", [(0.5, 0.7, 0.3), (0.5, 0.7525, 0.3), (0.5, 0.6475, 0.3)]),
}
SIZES = [(50_000, 300), (2_000, 2_000), (50_000, 5_000), (200_000, 200_000)]


def _passes(counts: Counts, favourable: Favourable) -> bool:
    settings = Settings(name="simulated", favourable=favourable, groups={"group": GroupSection()})
    record = Record.model_construct(
        spec=audit_spec(settings), settings=settings, counts=counts, findings=()
    )
    return apply_gate(record, settings.gate).passed


def _from_counts(random: Any, groups: list[Group], sizes: list[int]) -> Counts:
    chances = [
        [base * tpr, (1 - base) * fpr, base * (1 - tpr), (1 - base) * (1 - fpr)]
        for base, tpr, fpr in groups
    ]
    drawn = random.multinomial(sizes, chances)
    by_name = {str(place): _confusion(*cells) for place, cells in enumerate(drawn)}
    return Counts(_confusion(*drawn.sum(axis=0)), (AttributeCounts("group", "0", by_name),))


def _confusion(tp: int, fp: int, fn: int, tn: int) -> Confusion:
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)


def _from_rows(random: Any, groups: list[Group], sizes: list[int], design: str) -> Counts:
    group = np.repeat(np.arange(len(groups)), sizes)
    base, tpr, fpr = np.array(groups)[group].T
    label = random.random(len(group)) < base
    decision = random.random(len(group)) < np.where(label, tpr, fpr)
    rows = np.arange(len(group))
    options = {"weight": random.lognormal(0, 0.7, len(group))}
    if design == "clusters":
        rows = np.repeat(rows, random.geometric(0.4, len(rows)))
        options = {"person": rows}
    return faircode.audit(label[rows], decision[rows], {"group": group[rows]}, **options).counts


def pass_rate(harm: str, sizes: tuple[int, int], design: str = "plain") -> float:
    favourable, groups = HARMS[harm]
    random = np.random.default_rng(11)
    of_reference, of_others = sizes
    each = [of_reference] + [of_others] * (len(groups) - 1)
    if design == "plain":
        samples = (_from_counts(random, groups, each) for _ in range(1000))
    else:
        samples = (_from_rows(random, groups, each, design) for _ in range(300))
    return float(np.mean([_passes(counts, favourable) for counts in samples]))


def fair_pass_rate(group: Group, draws: int = 1000) -> float:
    random = np.random.default_rng(12)
    samples = (_from_counts(random, [group] * 2, [5000] * 2) for _ in range(draws))
    return float(np.mean([_passes(counts, "positive") for counts in samples]))


def figures() -> Iterator[Figure]:
    cells: list[Any] = list(product(HARMS, SIZES))
    cells += product(
        ("TPR gap", "FPR ratio", "Two other groups"), [(6000, 6000)], ("weights", "clusters")
    )
    yield highest("The gate passes a harm just past its limit, highest cell", pass_rate, cells)
    errors = list(product((0.9, 0.75, 0.6), (0.1, 0.25, 0.4)))
    fair = [((base, *rates),) for base, rates in product((0.3, 0.5, 0.7), errors)]
    yield lowest("It passes a fair model on 5,000 rows a group", fair_pass_rate, fair, target=0.9)
    rare = [((0.1, *rates),) for rates in errors]
    yield lowest("The same with 500 positives a group", fair_pass_rate, rare, target=0)
