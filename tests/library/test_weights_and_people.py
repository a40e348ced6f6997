import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm

import faircode
from tests.support import one, people


def audit(table, **options):
    return faircode.audit("label", "decision", ["group", "sex"], data=table, **options)


@pytest.mark.parametrize("weight", [None, "years"])
def test_copying_every_row_changes_no_interval_or_verdict(weight):
    table = people(300).assign(person=range(300))
    once, copied = (
        audit(table, weight=weight),
        audit(pd.concat([table] * 5), weight=weight, person="person"),
    )
    columns = ["value", "ci_low", "ci_high", "p_value", "verdict"]
    pd.testing.assert_frame_equal(once.gaps[columns], copied.gaps[columns], atol=1e-6)


def test_width_is_near_that_of_cluster_robust_errors():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(6000), random.geometric(0.3, 6000))
    decision = (random.random(len(person)) < random.beta(1, 2, 6000)[person]) * 1
    weight, group = random.lognormal(0, 0.5, 6000)[person], person % 2
    gap = faircode.audit(
        None, decision, {"g": group}, reference={"g": 0}, weight=weight, person=person
    )
    fit = sm.WLS(decision, sm.add_constant(group), weight).fit(
        cov_type="cluster", cov_kwds={"groups": person}
    )
    gap = gap.results.gaps[0]
    assert gap.value == pytest.approx(fit.params[1])
    assert gap.ci_high - gap.ci_low == pytest.approx(2 * norm.ppf(0.975) * fit.bse[1], rel=0.05)


def test_rows_without_a_person_are_people_of_their_own():
    table = people(200)
    named = audit(table.assign(person=[None, " ", *range(198)]), person="person")
    pd.testing.assert_frame_equal(named.gaps, audit(table).gaps)


def test_a_count_stands_for_that_many_rows():
    table = people(500)
    counted = table.value_counts(["group", "sex", "label", "decision", "years"]).reset_index()
    for weight in (None, "years"):
        assert (
            audit(counted, count="count", weight=weight).results
            == audit(table, weight=weight).results
        )


def test_a_small_effective_size_is_not_cleared():
    table = people(4000).assign(weight=1.0)
    table.loc[table.index[table.group == "B"][:5], "weight"] = 1e6
    result = audit(table, weight="weight")
    assert one(result.rates, attribute="group", group="B", rate="selection_rate").effective_n < 6
    assert "within_tolerance" not in set(result.gaps.query("attribute == 'group'").verdict)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
@pytest.mark.parametrize("role", ["weight", "count"])
def test_bad_weights_and_counts_are_refused(role, bad):
    with pytest.raises(faircode.InputError, match=f"1 rows have a {role}"):
        audit(people(4).assign(w=[1, 1, 1, bad]), **{role: "w"})


def test_weights_that_follow_the_result_widen_the_interval_to_the_robust_one():
    decision = np.arange(40_000) % 20 == 0
    weight = np.where(decision, 4.0, 1.0)
    rate = one(
        faircode.audit(None, decision, {"g": decision * 0}, weight=weight).overall,
        rate="selection_rate",
    )
    fit = sm.WLS(decision * 1.0, np.ones(40_000), weight).fit(cov_type="HC0")
    assert rate.ci_high - rate.ci_low == pytest.approx(2 * norm.ppf(0.975) * fit.bse[0], rel=0.01)


def test_a_group_that_happens_to_lack_heavy_rows_is_not_taken_at_its_word():
    group, weight = np.repeat([0, 1], [2000, 200]), np.where(np.arange(2200) < 20, 50, 1)
    result = faircode.audit(None, np.arange(2200) % 5 == 0, {"g": group}, weight=weight)
    # Two such rows are expected there, and if both were selected the rate would be 47%.
    assert one(result.rates, group="1", rate="selection_rate").ci_high > 0.44


def test_people_are_counted_in_groups_that_are_times_with_nanoseconds():
    table = people(600).assign(person=lambda t: t.index // 2)
    table["group"] = pd.to_datetime((table.group == "A") * 86_400 * 10**9 + 123)
    found, expected = (
        faircode.audit("label", "decision", ["group"], data=data, person="person").rates
        for data in (duckdb.from_df(table), table)
    )
    pd.testing.assert_series_equal(found.ci_low, expected.ci_low)
