"""Welch's test of two means."""

from typing import Any

import numpy as np
from scipy.special import stdtr

_LEAST_ERROR = 1e-60  # so that two constant groups can be compared


def welch_p_value(gap: Any, errors: tuple[Any, Any], sizes: tuple[Any, Any]) -> Any:
    """Two-sided, for one pair or arrays of them."""
    our_error, their_error = errors
    our_size, their_size = sizes
    our_variance = np.maximum(our_error, _LEAST_ERROR) ** 2
    their_variance = np.maximum(their_error, _LEAST_ERROR) ** 2
    variance = our_variance + their_variance

    # The degrees of freedom, after Welch and Satterthwaite.
    our_share = our_variance / variance
    our_term = our_share**2 / np.maximum(our_size - 1, 1)
    their_term = (1 - our_share) ** 2 / np.maximum(their_size - 1, 1)
    freedom = 1 / (our_term + their_term)
    return 2 * stdtr(freedom, -abs(gap) / np.sqrt(variance))
