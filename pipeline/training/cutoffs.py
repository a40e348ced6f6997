"""Choose each group's cutoffs, after Hardt, Price and Srebro (2016).

A group may get a mixture of cutoffs, each with the chance that it applies. Every rate is linear in
those chances, so a linear programme finds the best ones.
"""

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import linprog

from faircode.toolkit.basics import Codes, Floats
from pipeline.config.model_sections import Mitigation

# Cutoffs, each with the chance that it applies. None selects nobody, and EVERYONE all.
Mixture = list[tuple[float | None, float]]
EVERYONE = -sys.float_info.max
_CUTOFFS_TRIED = 500  # for each group


@dataclass(frozen=True)
class Scored:
    """The rows on which cutoffs are chosen.

    A row takes the cutoffs of the group that it `follows`. That is its own group if it is
    `covered`, and only such rows count in a group's rates.
    """

    scores: Floats
    labels: Codes
    follows: Codes
    covered: NDArray[np.bool_]
    weight: Floats


@dataclass(frozen=True)
class _Options:
    """One group's possible cutoffs, from the one that selects all to the one that selects nobody.

    The other fields say whom each selects, as a share of the weight of all groups' rows.
    """

    cutoffs: Floats
    positives: Floats  # covered rows with the label 1
    negatives: Floats  # covered rows with the label 0
    covered: Floats
    followers: Floats  # all rows that take these cutoffs

    def constrained_rates(self, constraint: str) -> list[Floats]:
        """At each cutoff, the rates that must be alike in all groups."""
        selected = {
            "equalized_odds": [self.positives, self.negatives],
            "equal_opportunity": [self.positives],
            "demographic_parity": [self.covered],
        }[constraint]
        # The first cutoff selects everyone, so dividing by it gives a rate.
        return [shares / shares[0] for shares in selected]


def choose_cutoffs(
    rows: Scored, mitigation: Mitigation, selection_rate: float
) -> dict[int, Mixture]:
    """By group, the most accurate cutoffs that meet the constraint and keep `selection_rate`.

    If the rate were not kept, selecting nobody would be the most accurate for a rare outcome.
    """
    codes = np.unique(rows.follows).tolist()
    groups = [_options(rows, code) for code in codes]
    chances = _solve(groups, mitigation, selection_rate)
    return {
        code: _mixture(group.cutoffs, own)
        for code, group, own in zip(codes, groups, chances, strict=True)
    }


def _options(rows: Scored, code: int) -> _Options:
    members = rows.follows == code
    scores, ranks = np.unique(rows.scores[members], return_inverse=True)
    between = np.concatenate([[-np.inf], (scores[:-1] + scores[1:]) / 2, [np.inf]])
    tried = np.unique(np.linspace(0, len(scores), _CUTOFFS_TRIED).round().astype(int))

    def selected(among: NDArray[np.bool_]) -> Floats:
        at_score = np.bincount(ranks, (rows.weight * among)[members])
        at_or_above = np.append(at_score[::-1].cumsum()[::-1], 0)
        return np.asarray(at_or_above[tried] / rows.weight.sum())

    return _Options(
        cutoffs=between[tried],
        positives=selected(rows.covered & (rows.labels == 1)),
        negatives=selected(rows.covered & (rows.labels == 0)),
        covered=selected(rows.covered),
        followers=selected(members),
    )


def _solve(groups: list[_Options], mitigation: Mitigation, selection_rate: float) -> list[Floats]:
    """For each group, the chance of each of its cutoffs.

    The variables are those chances, and then a floor for each constrained rate. Every group's rate
    must lie between that floor and the floor plus the tolerance.
    """
    by_group = [group.constrained_rates(mitigation.constraint) for group in groups]
    floors = len(by_group[0])

    def row(of_groups: list[Floats]) -> Floats:
        """The coefficients of a figure in which the floors play no part."""
        return np.concatenate([*of_groups, np.zeros(floors)])

    # One line for each rate and group.
    rates = np.vstack([block_diag(*of_rate) for of_rate in zip(*by_group, strict=True)])
    above_floor = np.hstack([rates, -np.repeat(np.eye(floors), len(groups), axis=0)])
    all_positives = sum(group.positives[0] for group in groups)
    recall = row([group.positives for group in groups]) / all_positives
    selection = row([group.followers for group in groups])
    least_selected, most_selected = _selection_range(mitigation, selection_rate)
    upper_limits = [
        (above_floor, np.full(len(rates), mitigation.tolerance)),
        (-above_floor, np.zeros(len(rates))),
        (-recall, -(mitigation.target_recall or 0)),
        (-selection, -least_selected),
        (selection, most_selected),
    ]

    # Each group's chances add up to 1.
    sizes = [len(group.cutoffs) for group in groups]
    totals = block_diag(*(np.ones(size) for size in sizes))
    # Selecting a negative adds an error, and selecting a positive removes one.
    errors = row([group.negatives - group.positives for group in groups])
    solution = linprog(
        errors,
        A_ub=np.vstack([figure for figure, _ in upper_limits]),
        b_ub=np.hstack([limit for _, limit in upper_limits]),
        A_eq=np.hstack([totals, np.zeros((len(groups), floors))]),
        b_eq=np.ones(len(groups)),
    )
    *chances, _floors = np.split(solution.x, np.cumsum(sizes))
    return chances


def _selection_range(mitigation: Mitigation, selection_rate: float) -> tuple[float, float]:
    if not mitigation.keep_selection_rate:
        return 0, 1
    if mitigation.target_recall:
        # Reaching the recall may take more selections than the model made.
        return selection_rate, 1
    return selection_rate, selection_rate


def _mixture(cutoffs: Floats, chances: Floats) -> Mixture:
    """Without the cutoffs that never apply, and without infinities, which JSON cannot hold."""
    kept = chances > 1e-6
    shares = chances[kept] / chances[kept].sum()
    return [
        (None if cutoff == np.inf else max(cutoff, EVERYONE), share)
        for cutoff, share in zip(cutoffs[kept].tolist(), shares.tolist(), strict=True)
    ]
