"""Fisher's test and the bounds that spare most pairs of groups from it, against SciPy."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from faircode.inference.exact_bounds import Tables, log_bounds
from faircode.inference.exact_test import exact_p_value


def random_tables(count, seed):
    """From one trial to a million, with rare and common events, and gaps of several errors."""
    random = np.random.default_rng(seed)
    trials = np.ceil(10 ** random.uniform(0, 6, (2, count))).astype(int)
    rate = random.beta(0.3, 0.3, count)
    error = np.sqrt((rate * (1 - rate) + 1 / trials) / trials)
    rates = (rate + random.normal(0, 4, (2, count)) * error).clip(0, 1)
    events = random.binomial(trials, rates)
    return np.array([events[0], trials[0], events[1], trials[1]])


@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_the_p_value_is_scipys(alternative):
    for a, of_a, b, of_b in random_tables(400, seed=0).T.tolist():
        expected = fisher_exact([[a, of_a - a], [b, of_b - b]], alternative).pvalue
        found = exact_p_value(a, of_a, b, of_b, greater=alternative == "greater")
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-290)


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-4, 1e-9])
def test_the_bounds_hold_and_leave_few_tables_in_doubt(alpha):
    counts = random_tables(4_000, seed=1)
    exact = np.array([exact_p_value(*table) for table in counts.T.tolist()])
    tables = Tables(*counts.astype(float))
    least, most = np.exp(log_bounds(tables, tables.log_chance(), alpha))
    assert (least <= exact + 1e-290).all()
    assert (exact <= most + 1e-290).all()
    assert np.mean((least < alpha) & (alpha <= most)) < 0.1
