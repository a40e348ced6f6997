"""Rounds a weighted average, whose last digits could be solved for a few people's results."""

from dataclasses import dataclass

import numpy as np

from faircode.values import Floats


@dataclass(frozen=True)
class Rounding:
    """With `least` at 1 nobody is protected, and nothing is rounded."""

    least: int

    def rounded(self, figures: list[float], step: float) -> list[float]:
        """To about this step, or the next round one."""
        steps = round_step(np.array(step if self.least > 1 else 0.0))
        return [float(figure) + 0.0 for figure in to_multiple(np.array(figures), steps)]


def round_step(steps: Floats) -> Floats:
    """The next of 1, 2 and 5 times a power of ten, so that a step's own digits tell nothing."""
    power = 10 ** np.floor(np.log10(np.where(steps > 0, steps, 1)))
    digits = np.array([1, 2, 5, 10])[np.searchsorted([1, 2, 5], (steps / power).round(9))]
    return np.where(steps > 0, digits * power, 0)


def to_multiple(values: Floats, steps: Floats) -> Floats:
    divisor = np.where(steps > 0, steps, 1)
    multiples = np.round(np.round(values / divisor, 6)) * divisor
    return np.where(steps > 0, multiples.round(12), values)
