"""Welch's test of two means."""

from typing import Any

import numpy as np
from scipy.special import stdtr


def welch_p_value(gap: Any, errors: tuple[Any, Any], sizes: tuple[Any, Any]) -> Any:
    """Two-sided, for one pair or arrays of them."""
    a, b = (np.maximum(error, 1e-60) ** 2 for error in errors)
    share = a / (a + b)
    m, n = (np.maximum(size - 1, 1) for size in sizes)
    return 2 * stdtr(1 / (share**2 / m + (1 - share) ** 2 / n), -abs(gap) / np.sqrt(a + b))
