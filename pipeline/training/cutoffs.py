"""Choose each group's cutoffs, after Hardt, Price and Srebro (2016)."""

import sys
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import linprog
from sklearn.base import BaseEstimator

from faircode.values import BLANK, Codes, Floats
from pipeline.config.schema import Mitigation

# Cutoffs, each with the chance that it applies. None selects nobody, and EVERYONE all.
Mixture = list[tuple[float | None, float]]
EVERYONE = -sys.float_info.max
_CANDIDATES = 500
_FAIRLEARN_NAMES = {"equal_opportunity": "true_positive_rate_parity"}


def choose_cutoffs(
    scores: Floats, labels: Codes, groups: Codes, weight: Floats | None, remedy: Mitigation
) -> dict[int, Mixture]:
    """The most accurate rule on these rows that meets the constraint."""
    slack_on_both = remedy.tolerance > 0 and remedy.constraint == "equalized_odds"
    labelled = labels != BLANK
    counts_unlabelled = remedy.constraint == "demographic_parity" and not labelled.all()
    if weight is None and not (remedy.target_recall or slack_on_both or counts_unlabelled):
        return _by_fairlearn(scores[labelled], labels[labelled], groups[labelled], remedy)
    weight = np.ones(len(scores)) if weight is None else weight
    return _by_linear_program(scores, labels, groups, weight, remedy)


class _GivenScores(BaseEstimator):  # type: ignore[misc]
    def fit(self, scores: Floats, labels: Codes) -> "_GivenScores":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]


def _by_fairlearn(
    scores: Floats, labels: Codes, groups: Codes, remedy: Mitigation
) -> dict[int, Mixture]:
    from fairlearn.postprocessing import ThresholdOptimizer

    optimizer = ThresholdOptimizer(
        estimator=_GivenScores(),
        constraints=_FAIRLEARN_NAMES.get(remedy.constraint, remedy.constraint),
        predict_method="predict",
        tol=remedy.tolerance or None,
    ).fit(scores[:, None], labels, sensitive_features=groups)

    def mixture(rule: Any) -> Mixture:
        ignored, constant = rule.get("p_ignore", 0.0), rule.get("prediction_constant", 0.0)
        return _tidy(
            [
                (rule.operation0.threshold, (1 - ignored) * rule.p0),
                (rule.operation1.threshold, (1 - ignored) * rule.p1),
                (-np.inf, ignored * constant),
                (np.inf, ignored * (1 - constant)),
            ]
        )

    rules = optimizer.interpolated_thresholder_.interpolation_dict
    return {int(group): mixture(rule) for group, rule in rules.items()}


def _by_linear_program(
    scores: Floats, labels: Codes, groups: Codes, weight: Floats, remedy: Mitigation
) -> dict[int, Mixture]:
    """For what Fairlearn does not fit: weights, a target recall, slack or unlabelled rows."""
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
    }[remedy.constraint]
    rates = np.vstack([block_diag(*(c / c[0] for c in part)) for part in counted])
    # One more variable for each rate is the floor of the band in which all groups must lie.
    above_floor = np.hstack([rates, -np.repeat(np.eye(len(counted)), len(codes), axis=0)])
    no_floors = np.zeros(len(counted))
    recall = np.concatenate([*hits, no_floors]) / sum(h[0] for h in hits)
    sums = block_diag(*(np.ones(len(c)) for c in cutoffs))
    solution = linprog(
        np.concatenate([*(w - h for h, w in zip(hits, wrong, strict=True)), no_floors]),
        A_ub=np.vstack([above_floor, -above_floor, -recall]),
        b_ub=[*[remedy.tolerance] * len(rates), *[0] * len(rates), -(remedy.target_recall or 0)],
        A_eq=np.hstack([sums, np.zeros((len(codes), len(counted)))]),
        b_eq=np.ones(len(codes)),
    )
    chances = np.split(solution.x, np.cumsum([len(c) for c in cutoffs]))
    return {
        code: _tidy(list(zip(c, p, strict=True)))
        for code, c, p in zip(codes, cutoffs, chances, strict=False)
    }


def _tidy(parts: list[tuple[float, float]]) -> Mixture:
    chances: dict[float, float] = defaultdict(float)
    for cutoff, chance in parts:
        chances[float(cutoff)] += float(chance)
    kept = {cutoff: chance for cutoff, chance in sorted(chances.items()) if chance > 1e-6}
    return [
        (None if cutoff == np.inf else max(cutoff, EVERYONE), chance / sum(kept.values()))
        for cutoff, chance in kept.items()
    ]
