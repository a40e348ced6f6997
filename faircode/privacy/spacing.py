"""Cutoffs that lie far enough apart to be published together.

Figures at two cutoffs give the labels of the people whose scores lie between them. So there must
be none, or enough.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from faircode.values import Codes, Floats


class Spacing:
    """For one set of people: how many of the labelled ones each published cutoff selects."""

    def __init__(self, bins: Codes, labelled: Floats, least: int) -> None:
        """`labelled` counts them in each of their score `bins`, from the highest score down."""
        self._bins = bins
        self._running = np.concatenate([[0.0], labelled.cumsum()])
        self.least = least
        self._published = [0.0, float(self._running[-1])]

    def _selected(self, cuts: Codes) -> Floats:
        return self._running[np.searchsorted(self._bins, cuts, side="right")]

    def allows(self, cuts: Codes) -> np.ndarray:
        nearest = np.abs(self._selected(cuts)[:, None] - self._published).min(axis=1)
        return np.asarray((nearest == 0) | (nearest >= self.least))

    def publish(self, cuts: Iterable[int]) -> None:
        self._published += self._selected(np.array([*cuts], np.int64)).tolist()


def first_allowed(choices: Codes, spacings: Sequence[Spacing]) -> list[int]:
    """Publish the first of the choices that all allow. The list is empty if there is none."""
    for spacing in spacings:
        choices = choices[spacing.allows(choices)]
    for spacing in spacings:
        spacing.publish(choices[:1])
    return [int(cut) for cut in choices[:1]]


def each_allowed(cuts: Codes, spacings: Sequence[Spacing]) -> Codes:
    """Publish the cuts in turn, as far as all allow them."""
    for spacing in spacings:  # most that will be refused are refused already
        cuts = cuts[spacing.allows(cuts)]
    allowed: list[int] = []
    for cut in cuts:
        allowed += first_allowed(np.array([cut]), spacings)
    return np.array(allowed, np.int64)
