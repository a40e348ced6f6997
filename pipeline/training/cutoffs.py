"""Choose each group's cutoffs, after Hardt, Price and Srebro (2016).

A group may get a mixture of cutoffs, each with the chance that it applies. Every rate is linear in
those chances, so a linear programme finds the best ones.
"""

import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import linprog

from faircode.toolkit.basics import Codes, Floats
from pipeline.config.training_sections import Mitigation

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
class Options:
    """One group's possible cutoffs, from the one that selects all to the one that selects nobody.

    The other fields say whom each selects, as a share of the weight of all groups' rows.
    """

    cutoffs: Floats
    positives: Floats  # covered rows with the label 1
    negatives: Floats  # covered rows with the label 0
    covered: Floats
    followers: Floats  # all rows that take these cutoffs

    @cached_property
    def cells(self) -> dict[str, Floats]:
        """The covered rows by cell of the confusion matrix."""
        unlabelled = self.covered - self.positives - self.negatives
        return {
            "tp": self.positives,
            "fn": self.positives[0] - self.positives,
            "fp": self.negatives,
            "tn": self.negatives[0] - self.negatives,
            "unlabelled_selected": unlabelled,
            "unlabelled_not_selected": unlabelled[0] - unlabelled,
        }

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
    groups = [options_at(rows, code, cutoffs_to_try(rows, code)) for code in codes]
    chances = _solve(groups, mitigation, selection_rate)
    return {
        code: as_mixture(group.cutoffs, own)
        for code, group, own in zip(codes, groups, chances, strict=True)
    }


def own_cutoff(scores: Floats, decisions: Codes, stated: float | None) -> float:
    """The cutoff that gives a model's decisions, or comes closest. `stated` is the config's."""
    ordered = np.concatenate([[np.inf], np.sort(scores)[::-1], [EVERYONE]])
    selected = int(decisions.sum())
    between = ordered[selected] / 2 + ordered[selected + 1] / 2
    # A classifier selects above a probability of a half, or above a logit of 0.
    usual = [np.nextafter(0.5, 1), 0.5, sys.float_info.min, between]
    tried = usual if stated is None else [stated, *usual]
    return float(min(tried, key=lambda cutoff: np.sum((scores >= cutoff) != decisions)))


def cutoffs_to_try(rows: Scored, code: int) -> Floats:
    scores = np.unique(rows.scores[rows.follows == code])
    between = np.concatenate([[-np.inf], (scores[:-1] + scores[1:]) / 2, [np.inf]])
    tried = np.unique(np.linspace(0, len(scores), _CUTOFFS_TRIED).round().astype(int))
    return np.asarray(between[tried])


def options_at(rows: Scored, code: int, cutoffs: Floats) -> Options:
    """The cutoffs rise, and the first selects everyone."""
    members = rows.follows == code
    scores, ranks = np.unique(rows.scores[members], return_inverse=True)
    first_selected = np.searchsorted(scores, cutoffs)

    def selected(among: NDArray[np.bool_]) -> Floats:
        at_score = np.bincount(ranks, (rows.weight * among)[members])
        at_or_above = np.append(at_score[::-1].cumsum()[::-1], 0)
        return np.asarray(at_or_above[first_selected] / rows.weight.sum())

    return Options(
        cutoffs=cutoffs,
        positives=selected(rows.covered & (rows.labels == 1)),
        negatives=selected(rows.covered & (rows.labels == 0)),
        covered=selected(rows.covered),
        followers=selected(members),
    )


def _solve(groups: list[Options], mitigation: Mitigation, selection_rate: float) -> list[Floats]:
    """For each group, the chance of each of its cutoffs.

    The variables are those chances, and then a floor for each constrained rate. Every group's rate
    must lie between that floor and the floor plus the tolerance.
    """
    by_group = [group.constrained_rates(mitigation.constrained) for group in groups]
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
    least_selected, most_selected = selection_range(mitigation, selection_rate)
    upper_limits = [
        (above_floor, np.full(len(rates), mitigation.tolerance or 0)),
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


def selection_range(mitigation: Mitigation, selection_rate: float) -> tuple[float, float]:
    if not mitigation.keep_selection_rate:
        return 0, 1
    if mitigation.target_recall:
        # Reaching the recall may take more selections than the model made.
        return selection_rate, 1
    return selection_rate, selection_rate


def as_mixture(cutoffs: Floats, chances: Floats) -> Mixture:
    """Without the cutoffs that never apply, and without infinities, which JSON cannot hold."""
    kept = chances > 1e-6
    shares = chances[kept] / chances[kept].sum()
    return [
        (None if cutoff == np.inf else max(cutoff, EVERYONE), share)
        for cutoff, share in zip(cutoffs[kept].tolist(), shares.tolist(), strict=True)
    ]
