import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from fairlearn.metrics import MetricFrame
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_ind
from sklearn.metrics import mean_absolute_error

import faircode
from benchmarks.tasks import cleared_past_tolerance, fair_regression_flagged
from tests.support import findings, one, people


def prices(rows=3000, seed=0, gap=0.0):
    table, random = people(rows, seed), np.random.default_rng(seed + 1)
    label = 5 + table.years / 10 + random.uniform(-1, 1, rows)
    return table.assign(
        label=label, decision=label + random.uniform(-1, 1, rows) + gap * (table.group == "B")
    )


def audit(table, data=None, **options):
    options = {"task": "regression", "reference": {"group": "A"}, "favourable": "lower"} | options
    return faircode.audit(
        "label", "decision", ["group"], data=table if data is None else data, **options
    )


def test_similar_absolute_error_hides_the_asian_students_errors(real_data):
    table = pd.read_csv(real_data / "lsac.csv")
    result = faircode.audit("decile1", "decile1_hat", ["race"], data=table, task="regression")
    for group, metric, published in (
        ("black", "mean_error_diff", (1.3091, 1.1799, 1.4383)),
        ("asian", "mean_error_diff", (1.0432, 0.8674, 1.2189)),
        ("asian", "mean_absolute_error_diff", (0.0008, -0.0979, 0.0996)),
    ):
        gap = one(result.gaps, group=group, metric=metric)
        assert (gap.value, gap.ci_low, gap.ci_high) == pytest.approx(published, abs=3e-4)
    [warning] = (f for f in findings(result, "masked_error_gap") if f.confirmed)
    assert ("asian", "white") in ((warning.group, warning.reference), *warning.related)
    assert result.outcome == "warning"


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1, 1e4]), st.sampled_from([0, 1e6]))
def test_gaps_match_scipy_and_fairlearn_at_any_scale(seed, scale, offset):
    table = prices(600, seed, gap=0.2)
    table[["label", "decision"]] = (table[["label", "decision"]] + offset) * scale
    result, (a, b) = audit(table), (own for _, own in table.groupby("group"))
    gap, welch = (
        one(result.gaps, metric="mean_prediction_diff"),
        ttest_ind(b.decision, a.decision, equal_var=False),
    )
    assert gap.value == pytest.approx(b.decision.mean() - a.decision.mean(), abs=2e-5 * scale)
    assert (gap.ci_low, gap.ci_high) == pytest.approx(welch.confidence_interval(), abs=1e-3 * scale)
    assert gap.p_value == pytest.approx(welch.pvalue, rel=0.01)
    pooled = np.sqrt(smf.ols("decision ~ group", table).fit().scale)
    assert one(result.gaps, metric="standardized_mean_diff").value == pytest.approx(
        gap.value / pooled, abs=1e-6
    )
    frame = MetricFrame(
        metrics=mean_absolute_error,
        y_true=table.label,
        y_pred=table.decision,
        sensitive_features=table.group,
    )
    assert result.by_group.mean_absolute_error.tolist() == pytest.approx(frame.by_group.tolist())


def test_weights_and_people_match_a_cluster_robust_regression():
    table = prices(gap=0.3).assign(
        person=lambda t: t.group + (t.index // 8).astype(str), weight=lambda t: 0.2 + t.score
    )
    table["decision"] += table.index // 8 % 3
    clusters = {"groups": pd.factorize(table.person)[0]}
    fit = smf.wls("I(decision - label) ~ group", table, weights=table.weight).fit(
        cov_type="cluster", cov_kwds=clusters
    )
    for data in (table, duckdb.from_df(table), pl.from_pandas(table)):
        gap = one(
            audit(table, data, weight="weight", person="person").gaps, metric="mean_error_diff"
        )
        assert gap.value == pytest.approx(fit.params.iloc[1])
        assert (gap.ci_low, gap.ci_high) == pytest.approx(fit.conf_int().iloc[1].tolist(), abs=2e-3)


def test_the_tolerance_is_a_fifth_of_a_deviation_or_in_units():
    fair, unfair = prices(20_000), prices(20_000, gap=0.4)
    assert audit(fair).outcome == "within_tolerance"
    assert audit(fair).rules.tolerance == pytest.approx(0.2 * fair.label.std(), rel=1e-3)
    assert audit(unfair).results.harms[0].group == "B"
    assert audit(unfair, favourable="higher").results.harms[0].group == "A"
    assert audit(unfair, tolerance=2).outcome == "within_tolerance"


@pytest.mark.parametrize("rows", [1, 6, 400])
def test_placeholders_cannot_buy_a_pass(rows):
    table = prices(20_000, gap=0.4)
    table.loc[: rows - 1, ["label", "decision"]] = 9999
    assert findings(result := audit(table), "extreme_values")
    assert result.outcome != "within_tolerance"


def test_without_a_label_only_predictions_are_compared():
    result = faircode.audit(None, "decision", ["group"], data=prices(gap=0.9), task="regression")
    assert set(result.gaps.dropna(subset="value").metric) == {
        "mean_prediction_diff",
        "standardized_mean_diff",
    }
    assert result.outcome == "flagged"


def test_controls_hold_a_grade_equal():
    table = prices(8000).assign(
        grade=lambda t: np.minimum(t.years // 10 + (t.group == "B") * (t.index % 2), 2)
    )
    table["decision"] += table.grade - table.years / 10
    gap = one(audit(table, controls=["grade"]).controlled, metric="mean_prediction_diff")
    means = table.pivot_table("decision", "grade", "group")
    assert gap.value == pytest.approx(
        (means.B - means.A) @ table[table.group == "B"].grade.value_counts(normalize=True)
    )
    assert (gap.raw > 0.25, gap.verdict) == (True, "within_tolerance")
    assert gap.ci_high - gap.ci_low == pytest.approx(
        2 * 1.96 * smf.ols("decision ~ group + C(grade)", table).fit().bse.iloc[1], rel=0.1
    )


def test_the_spread_is_read_off_closely_and_drawn():
    table = prices(gap=0.5)
    [[quantiles]] = [(result := audit(table)).counts.attributes[0].pictures["B"]]
    assert quantiles == pytest.approx(
        table[table.group == "B"].decision.quantile([0.1, 0.25, 0.5, 0.75, 0.9]), abs=0.03
    )
    assert [len(result.plot(kind).axes) for kind in ("rates", "gaps", "spread")] == [3, 6, 1]


def test_long_tails_neither_clear_a_gap_nor_flag_a_fair_model():
    assert cleared_past_tolerance("lognormal", 50, 0.8, "scale", draws=50) <= 0.1
    assert fair_regression_flagged("pareto", 50, 0.1, draws=50) <= 0.06


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slices": ["town"]}, "slices"),
        ({"threshold": 1}, "threshold"),
        ({"favourable": "positive"}, "higher or lower"),
    ],
)
def test_what_a_regression_does_not_take_is_refused_by_name(options, message):
    with pytest.raises(faircode.InputError, match=message):
        audit(prices(100), **options)


def test_a_blank_label_does_not_hide_a_useless_model():
    table = prices(5000)
    table["decision"] = np.random.default_rng(1).permutation(table.decision)
    table.loc[0, "label"] = np.nan
    [found] = findings(audit(table), "uninformative_model")
    assert found.evidence["correlation"] == pytest.approx(
        table.label.corr(table.decision), abs=1e-5
    )
