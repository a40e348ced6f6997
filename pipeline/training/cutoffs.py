"""Choose each group's cutoffs, after Hardt, Price and Srebro (2016)."""

import sys

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linprog

from faircode.values import Codes, Floats
from pipeline.config.schema import Mitigation

# Cutoffs, each with the chance that it applies. None selects nobody, and EVERYONE all.
Mixture = list[tuple[float | None, float]]
EVERYONE = -sys.float_info.max
_CANDIDATES = 500


def choose_cutoffs(
    scores: Floats, labels: Codes, groups: Codes, weight: Floats | None, mitigation: Mitigation
) -> dict[int, Mixture]:
    """The most accurate rule on these rows that meets the constraint, by a linear program."""
    weight = np.ones(len(scores)) if weight is None else weight
    codes = np.unique(groups).tolist()
    cutoffs: list[Floats] = []
    hits: list[Floats] = []
    wrong: list[Floats] = []
    anyone: list[Floats] = []
    for code in codes:
        members = groups == code
        values, place = np.unique(scores[members], return_inverse=True)
        between = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
        tried = np.unique(np.linspace(0, len(values), _CANDIDATES).round().astype(int))
        cutoffs.append(between[tried])
        for counts, selected in ((labels == 1, hits), (labels == 0, wrong), (True, anyone)):
            at_value = np.bincount(place, (weight * counts)[members])
            selected.append(np.append(at_value[::-1].cumsum()[::-1], 0)[tried] / weight.sum())
    # The first cutoff selects everyone, so dividing by it gives a rate.
    counted = {
        "equalized_odds": [hits, wrong],
        "equal_opportunity": [hits],
        "demographic_parity": [anyone],
    }[mitigation.constraint]
    rates = np.vstack([block_diag(*(c / c[0] for c in part)) for part in counted])
    # One more variable for each rate is the floor of the band in which all groups must lie.
    above_floor = np.hstack([rates, -np.repeat(np.eye(len(counted)), len(codes), axis=0)])
    no_floors = np.zeros(len(counted))
    recall = np.concatenate([*hits, no_floors]) / sum(h[0] for h in hits)
    sums = block_diag(*(np.ones(len(c)) for c in cutoffs))
    solution = linprog(
        np.concatenate([*(w - h for h, w in zip(hits, wrong, strict=True)), no_floors]),
        A_ub=np.vstack([above_floor, -above_floor, -recall]),
        b_ub=[
            *[mitigation.tolerance] * len(rates),
            *[0] * len(rates),
            -(mitigation.target_recall or 0),
        ],
        A_eq=np.hstack([sums, np.zeros((len(codes), len(counted)))]),
        b_eq=np.ones(len(codes)),
    )
    chances = np.split(solution.x, np.cumsum([len(c) for c in cutoffs]))
    return {code: _mixture(c, p) for code, c, p in zip(codes, cutoffs, chances, strict=False)}


def _mixture(cutoffs: Floats, chances: Floats) -> Mixture:
    kept = chances > 1e-6
    return [
        (None if cutoff == np.inf else max(cutoff, EVERYONE), chance)
        for cutoff, chance in zip(
            cutoffs[kept].tolist(), (chances[kept] / chances[kept].sum()).tolist(), strict=True
        )
    ]
