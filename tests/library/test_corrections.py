"""Cases that lie between the right limit and a plausible wrong one."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact, pearsonr
from statsmodels.stats.proportion import confint_proportions_2indep

import faircode
from faircode.spec import Rules
from faircode.tasks import metric_named
from tests.library import test_classes, test_findings, test_regression_guards
from tests.support import findings, one


def classed(counts):
    """The counts are by true and then by given class."""
    cells = [(true, given) for true in "abc" for given in "abc"]
    table = pd.DataFrame(np.repeat(cells, np.ravel(counts), axis=0), columns=["label", "decision"])
    return test_classes.audit(table.assign(group=np.resize(["A", "B"], len(table))))


@pytest.mark.parametrize(("right", "is_found"), [(30, False), (20, True)])
def test_the_classes_share_the_risk_of_being_called_inverted(right, is_found):
    def is_below(alpha):
        return confint_proportions_2indep(right, 200, 216, 1000, "newcomb", alpha=alpha)[1] < 0

    assert (is_below(0.05), is_below(0.05 / 3)) == (True, is_found)
    wrong = (200 - right) // 2
    result = classed([[380, 12, 108], [12, 380, 108], [wrong, wrong, right]])
    inverted = [found.of_class for found in findings(result, "worse_than_chance")]
    assert inverted == ["c"] * is_found


@pytest.mark.parametrize(("right", "is_found"), [(90, False), (85, True)])
def test_the_pairs_of_classes_share_the_risk_of_being_called_swapped(right, is_found):
    wrong = 200 - right
    p_value = fisher_exact([[right, wrong], [wrong, right]], alternative="less").pvalue
    assert (p_value < 0.05, p_value < 0.05 / 3) == (True, is_found)
    result = classed([[right, wrong, 10], [wrong, right, 10], [10, 10, 1000]])
    assert bool(findings(result, "worse_than_chance")) == is_found


def test_a_weak_regression_tolerates_half_of_its_own_correlation():
    table = test_regression_guards.valuations(20_000)
    table["label"] += np.random.default_rng(1).normal(0, 60, len(table))
    tolerance = test_regression_guards.audit(table).rules.correlation_tolerance
    assert tolerance == pytest.approx(pearsonr(table.label, table.decision)[0] / 2, abs=0.001)


@pytest.mark.parametrize(("too_low", "is_similar"), [(3, True), (4.8, False)])
def test_absolute_errors_are_similar_within_half_of_the_tolerance(too_low, is_similar):
    table = test_regression_guards.valuations(20_000, too_low=too_low)
    result = test_regression_guards.audit(table)
    errors = (table.decision - table.label).abs().groupby(table.group).mean()
    share = (errors.B - errors.A) / result.rules.tolerance
    assert (share < 1, share < 0.5) == (True, is_similar)
    assert bool(findings(result, "masked_error_gap")) == is_similar


def test_equalized_odds_is_cleared_where_each_part_is_by_its_one_sided_limit():
    def verdicts(hits):
        b = test_findings.group(hits / 1000, 0.3)
        gaps = test_findings.audit(A=test_findings.group(0.7, 0.3), B=b).gaps
        metrics = ("equal_opportunity_diff", "equalized_odds_diff")
        return {one(gaps, metric=metric).verdict for metric in metrics}

    def reach(hits, alpha):
        return confint_proportions_2indep(hits, 1000, 700, 1000, "newcomb", alpha=alpha)[1]

    assert reach(765, 0.1) < 0.1 < reach(765, 0.05)
    assert reach(771, 0.2) < 0.1 < reach(771, 0.1)
    assert (verdicts(765), verdicts(771)) == ({"within_tolerance"}, {"inconclusive"})


@pytest.mark.parametrize(("extra", "is_named"), [(0.03, False), (0.08, True)])
def test_a_cell_is_named_only_half_a_tolerance_beyond_its_attributes(extra, is_named):
    """B is 20 points behind, and B's women another `extra`, by which its men are better off."""
    rates = {"A": (0.7, 0.7), "B": (0.5 + extra, 0.5 - extra)}
    lines = [
        (group, sex, decision, round(1e6 * (rate if decision else 1 - rate)))
        for group, own in rates.items()
        for sex, rate in zip(("Male", "Female"), own, strict=True)
        for decision in (0, 1)
    ]
    table = pd.DataFrame(lines, columns=["group", "sex", "decision", "n"])
    result = faircode.audit(None, "decision", ["group", "sex"], data=table, count="n")
    named = {found.attribute for found in findings(result, "flagged_gap")}
    assert ("group" in named, "group × sex" in named) == (True, is_named)


def test_a_part_has_the_limit_of_its_whole_unless_it_has_its_own():
    limits = {"equalized_odds_diff": 0.03, "false_positive_rate_diff": 0.2}
    parts = ("equal_opportunity_diff", "false_positive_rate_diff", "predictive_parity_diff")
    found = [metric_named(name).under(Rules(), limits).tolerance for name in parts]
    assert found == [0.03, 0.2, 0.1]
