"""The lower limit of a gap that is only told because it came out large.

With few cases, a gap is flagged only if chance has also enlarged it. Its ordinary interval then
often lies wholly above the truth. This limit holds among the gaps that were flagged (Zhong and
Prentice, 2008), and is the ordinary one for a gap that is far past the bar.
"""

from scipy.special import log_ndtr, ndtri

_HALVINGS = 30


def selected_lower_limit(seen: float, lower: float, bar: float, alpha: float) -> float:
    """`lower` is the ordinary limit, and `bar` the smallest gap that would have been flagged."""
    error = (seen - lower) / -float(ndtri(alpha / 2))
    if error <= 0 or lower <= 0:
        return max(0.0, lower)

    def is_too_low(truth: float) -> bool:
        """Whether so large a gap would be rare even among those that pass the bar."""
        log_chance = log_ndtr((truth - seen) / error) - log_ndtr((truth - min(bar, seen)) / error)
        return bool(log_chance < log_ndtr(ndtri(alpha / 2)))

    low, high = 0.0, lower
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_too_low(middle) else (low, middle)
    return low
