"""Give a fitted pipeline one cutoff for everyone, which it then serves."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from faircode.toolkit.basics import Floats


def threshold_for_share(scores: Floats, weight: Floats | None, share: float) -> float:
    """The cutoff that comes nearest to selecting this share. Equal scores are never parted.

    It lies halfway between two scores, so that rounding moves no case across it.
    """
    levels, places = np.unique(scores, return_inverse=True)
    at_or_above = np.bincount(places, weight)[::-1].cumsum()[::-1]
    selected = np.append(at_or_above / at_or_above[0], 0)
    beyond = max(np.ptp(levels), 1) * 1e-6
    cutoffs = [levels[0] - beyond, *(levels[:-1] + levels[1:]) / 2, levels[-1] + beyond]
    return float(cutoffs[np.argmin(np.abs(selected - share))])


def with_threshold(pipeline: Any, threshold: float) -> Any:
    """The same steps, with scikit-learn's own wrapper around the last."""
    name, estimator = pipeline.steps[-1]
    cut = FixedThresholdClassifier(clone(estimator), threshold=threshold)
    cut.estimator_ = estimator  # as `fit` would leave it, without fitting a second time
    return Pipeline([*pipeline.steps[:-1], (name, cut)])
