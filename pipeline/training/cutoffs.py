"""Choose each group's cutoffs, after Hardt, Price and Srebro (2016)."""

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import linprog

from faircode.values import Codes, Floats
from pipeline.config.sections import Mitigation

# Cutoffs, each with the chance that it applies. None selects nobody, and EVERYONE all.
Mixture = list[tuple[float | None, float]]
EVERYONE = -sys.float_info.max
_CANDIDATES = 500


@dataclass(frozen=True)
class Scored:
    """Each row takes the cutoffs of the group that it `follows`. `covered` rows are its own."""

    scores: Floats
    labels: Codes
    follows: Codes
    covered: NDArray[np.bool_]
    weight: Floats


def choose_cutoffs(
    rows: Scored, mitigation: Mitigation, selection_rate: float
) -> dict[int, Mixture]:
    """The most accurate rule that meets the constraint and keeps the model's `selection_rate`.

    Without that, selecting nobody would be the most accurate rule for a rare outcome.
    """
    codes, labels = np.unique(rows.follows).tolist(), rows.labels
    covered = rows.covered
    kinds = [covered & (labels == 1), covered & (labels == 0), covered, np.ones_like(covered)]
    cutoffs: list[Floats] = []
    selected: list[list[Floats]] = [[] for _ in kinds]
    for code in codes:
        members = rows.follows == code
        values, place = np.unique(rows.scores[members], return_inverse=True)
        between = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])
        tried = np.unique(np.linspace(0, len(values), _CANDIDATES).round().astype(int))
        cutoffs.append(between[tried])
        for kind, shares in zip(kinds, selected, strict=True):
            at_value = np.bincount(place, (rows.weight * kind)[members])
            shares.append(np.append(at_value[::-1].cumsum()[::-1], 0)[tried] / rows.weight.sum())
    hits, wrong, anyone, everyone = selected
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
    overall = np.concatenate([*everyone, no_floors])
    least, most = (selection_rate, selection_rate) if mitigation.keep_selection_rate else (0, 1)
    most = 1 if mitigation.target_recall else most
    solution = linprog(
        np.concatenate([*(w - h for h, w in zip(hits, wrong, strict=True)), no_floors]),
        A_ub=np.vstack([above_floor, -above_floor, -recall, -overall, overall]),
        b_ub=[
            *[mitigation.tolerance] * len(rates),
            *[0] * len(rates),
            -(mitigation.target_recall or 0),
            -least,
            most,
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
