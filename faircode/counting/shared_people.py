"""How far the figures of two groups move together, because they share people."""

from collections.abc import Iterator, Sequence

import numpy as np

from faircode.count_table import CountTable, Roles
from faircode.counting.overlaps import by_combination
from faircode.counting.sums import divide_or_zero, line_sums
from faircode.counts import Correlation
from faircode.measures.base import Measure
from faircode.values import BLANK

# A correlation is rounded down to this step, so that it gives nothing of the shared people away.
_STEP = 0.05


def correlations(
    table: CountTable, by: Roles, measures: Sequence[Measure], fewest: int
) -> Iterator[Correlation]:
    """For a spread table. Groups that share under `fewest` cases are taken to share none."""
    from scipy import sparse  # slow to import, and seldom needed

    key = table.key(by)
    known = key.codes != BLANK
    distinct, combination = np.unique(table.places(by_combination(table, by)), return_inverse=True)
    places = (key.codes[known], combination[known])
    shape = (len(key.names), len(distinct))
    is_member = sparse.csr_array((np.ones(known.sum()), places), shape) > 0

    def shared(of_lines: np.ndarray) -> np.ndarray:
        """For every two groups, the sum over the rows that are in both."""
        return np.asarray(
            (sparse.csr_array((of_lines[known], places), shape) @ is_member.T).toarray()
        )

    for measure in measures:
        sums = line_sums(table, measure)
        mean = divide_or_zero(shared(sums.wy).diagonal(), shared(sums.w).diagonal())
        ours, theirs = mean[:, None], mean[None, :]
        products = shared(sums.wwyy) - (ours + theirs) * shared(sums.wwy)
        products += ours * theirs * shared(sums.ww)
        deviations = np.sqrt(products.diagonal().clip(0))
        exact = divide_or_zero(products, np.outer(deviations, deviations)).round(6)
        steps = np.floor(exact.clip(max=1 - 1e-6) / _STEP) * (shared(sums.rows) >= fewest)
        for one, other in zip(*np.nonzero(np.triu(steps, 1) > 0), strict=True):
            value = round(float(steps[one, other]) * _STEP, 2)
            yield Correlation(key.names[one], key.names[other], measure.name, value)
