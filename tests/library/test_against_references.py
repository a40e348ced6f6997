"""Values, intervals and p-values against Fairlearn, statsmodels, scipy and published tables."""

import numpy as np
import pytest
from fairlearn import metrics
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap, chi2, fisher_exact
from sklearn.metrics import accuracy_score, precision_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import faircode
from faircode import Confusion
from faircode.tasks import metric_named
from tests.support import one

AFRICAN_AMERICAN = Confusion(tn=990, fp=805, fn=532, tp=1369)
CAUCASIAN = Confusion(tn=1139, fp=349, fn=461, tp=505)
cells = st.integers(0, 60)
confusions = st.builds(Confusion, tp=cells, fp=cells, fn=cells, tn=cells).filter(lambda c: c.rows)


def selecting(a, n_a, b, n_b, **settings):
    counts = {"a": Confusion(fp=a, tn=n_a - a), "b": Confusion(fp=b, tn=n_b - b)}
    return faircode.audit_counts(counts, reference="b", **settings)


@pytest.mark.parametrize("seed", range(12))
def test_point_values_agree_with_fairlearn(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(20, 300)
    y, p = random.random((2, rows)) < random.uniform(0.1, 0.9, (2, 1))
    group = random.choice(list("abc"), rows)
    weight = {"sample_weight": random.uniform(0.1, 5, rows) if seed % 2 else np.ones(rows)}
    peers = {
        "selection_rate": metrics.selection_rate,
        "accuracy": accuracy_score,
        "true_positive_rate": metrics.true_positive_rate,
        "false_positive_rate": metrics.false_positive_rate,
        "false_negative_rate": metrics.false_negative_rate,
        "true_negative_rate": metrics.true_negative_rate,
        "precision": lambda y, p, **k: precision_score(y, p, zero_division=0, **k),
        "negative_predictive_value": lambda y, p, **k: precision_score(
            y, p, pos_label=0, zero_division=0, **k
        ),
        "false_omission_rate": lambda y, p, **k: (
            1 - precision_score(y, p, pos_label=0, zero_division=0, **k)
        ),
        "base_rate": lambda y, _, sample_weight: np.average(y, weights=sample_weight),
    }
    expected = metrics.MetricFrame(
        metrics=peers, y_true=y * 1, y_pred=p * 1, sensitive_features=group,
        sample_params=dict.fromkeys(peers, weight),
    ).by_group  # fmt: skip
    result = faircode.audit(
        y, p, {"g": group}, weight=weight["sample_weight"] if seed % 2 else None
    )
    rates = result.rates.dropna(subset="value")
    assert len(rates) >= 15
    for rate in rates.itertuples():
        assert rate.value == pytest.approx(expected.loc[rate.group, rate.rate])
    for gap in result.gaps.dropna(subset="value").itertuples():
        a, b = expected.loc[gap.group], expected.loc[gap.reference]
        difference = a - b
        errors = difference[["true_positive_rate", "false_positive_rate"]]
        assert gap.value == pytest.approx(
            {
                "demographic_parity_diff": difference.selection_rate,
                "disparate_impact_ratio": a.selection_rate / (b.selection_rate or np.nan),
                "equal_opportunity_diff": difference.true_positive_rate,
                "false_positive_rate_diff": difference.false_positive_rate,
                "equalized_odds_diff": errors[errors.abs().round(12).idxmax()],
                "predictive_parity_diff": difference.precision,
                "accuracy_equality_diff": difference.accuracy,
                "false_positive_rate_ratio": a.false_positive_rate
                / (b.false_positive_rate or np.nan),
                "false_negative_rate_ratio": a.false_negative_rate
                / (b.false_negative_rate or np.nan),
                "adverse_rate_ratio": (1 - a.selection_rate) / (1 - b.selection_rate or np.nan),
            }[gap.metric]
        )
    if rates.rate.value_counts().min() == 3:
        widest = metrics.equalized_odds_difference(y * 1, p * 1, sensitive_features=group, **weight)
        assert one(result.widest, metric="equalized_odds_diff").value == pytest.approx(widest)


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_p_value_is_fishers(n_a, n_b, share_a, share_b):
    a, b = round(n_a * share_a), round(n_b * share_b)
    expected = fisher_exact([[a, n_a - a], [b, n_b - b]]).pvalue
    assert selecting(a, n_a, b, n_b).results.gaps[0].p_value == pytest.approx(
        expected, 1e-6, 1e-290
    )


def test_p_value_holds_its_digits_on_a_hundred_million_rows():
    gap = selecting(25_006_000, 50_000_000, 25_000_000, 50_000_000).results.gaps[0]
    assert gap.p_value == pytest.approx(chi2.sf(1.2**2, 1), rel=1e-3)


@given(st.integers(4, 400), st.integers(4, 400), st.integers(4, 400), st.integers(4, 400))
def test_intervals_are_wilsons_and_newcombes_away_from_the_edges(a, not_a, b, not_b):
    result = selecting(a, a + not_a, b, b + not_b)
    rate, gap = one(result.rates, group="a", rate="selection_rate"), result.results.gaps[0]
    assert (rate.ci_low, rate.ci_high) == pytest.approx(
        proportion_confint(a, a + not_a, method="wilson")
    )
    newcombe = confint_proportions_2indep(a, a + not_a, b, b + not_b, method="newcomb")
    assert (gap.ci_low, gap.ci_high) == pytest.approx(newcombe)


def test_one_event_gets_the_poisson_limit():
    rate = one(selecting(1, 20, 5, 20).rates, group="a", rate="selection_rate")
    assert rate.ci_low == pytest.approx(-np.log(0.95) / 20)


def test_ratio_interval_is_near_koopmans():
    gap = one(selecting(60, 200, 90, 220).gaps, metric="disparate_impact_ratio")
    score = confint_proportions_2indep(60, 200, 90, 220, method="score", compare="ratio")
    assert (gap.ci_low, gap.ci_high) == pytest.approx(score, abs=0.005)


def test_propublicas_table():
    result = faircode.audit_counts(
        {"black": AFRICAN_AMERICAN, "white": CAUCASIAN}, reference="white"
    )
    published = {
        "accuracy_equality_diff": (-0.032, -0.056, -0.007),
        "equal_opportunity_diff": (0.197, 0.160, 0.235),
        "false_positive_rate_diff": (0.214, 0.182, 0.245),
    }
    for metric, expected in published.items():
        gap = one(result.gaps, metric=metric)
        assert (gap.value, gap.ci_low, gap.ci_high) == pytest.approx(expected, abs=0.0005)
    odds = one(result.gaps, metric="equalized_odds_diff")
    assert (odds.note, odds.n_group, odds.n_reference) == ("driven_by_fpr_gap", 1795, 1488)


def test_bootstrap_is_seeded_and_matches_resampling_rows():
    def interval(seed):
        gap = selecting(60, 200, 90, 220, intervals="bootstrap", seed=seed).results.gaps[0]
        return gap.ci_low, gap.ci_high

    rows = np.arange(200) < 60, np.arange(220) < 90
    by_rows = bootstrap(
        rows, lambda a, b, axis: a.mean(axis) - b.mean(axis), method="percentile", rng=0
    )
    assert interval(1) == interval(1) != interval(2)
    assert interval(1) == pytest.approx(tuple(by_rows.confidence_interval), abs=0.006)


def test_a_collapsed_bootstrap_interval_clears_nothing():
    gap = selecting(0, 32, 0, 32, intervals="bootstrap", tolerance=0.05).results.gaps[0]
    assert (gap.ci_low, gap.ci_high, gap.verdict) == (0, 0, "inconclusive")


@given(confusions, confusions)
def test_swapping_the_reference_mirrors_every_gap(a, b):
    forth, back = (faircode.audit_counts({"a": a, "b": b}, reference=r).results.gaps for r in "ba")
    for x, y in zip(forth, back, strict=True):
        if x.value is None or y.value is None:
            continue
        assert x.ci_low - 1e-12 <= x.value <= x.ci_high + 1e-12
        assert x.p_value == pytest.approx(y.p_value)
        assert x.p_adjusted >= x.p_value
        assert x.verdict == y.verdict
        assert x.value == pytest.approx(1 / y.value if x.metric.endswith("ratio") else -y.value)


@given(st.lists(confusions, min_size=2, max_size=5))
def test_verdicts_follow_their_definitions(groups):
    result = faircode.audit_counts(dict(enumerate(groups)))
    # The ends of a 90% interval are the one-sided 95% limits.
    narrower = faircode.audit_counts(dict(enumerate(groups)), confidence=0.9).results.gaps
    at_90_percent = {(gap.group, gap.metric): gap for gap in narrower}
    for gap in (gap for gap in result.results.gaps if not metric_named(gap.metric).negligible):
        low, high = (0.8, 1.25) if gap.metric.endswith("ratio") else (-0.1, 0.1)
        assert (gap.verdict == "undefined") == (gap.value is None)
        assert gap.note or gap.value is not None
        if gap.verdict == "flagged":
            assert gap.p_adjusted < 0.05
            assert not low <= gap.value <= high
            assert any(finding.confirmed for finding in result.findings)
        if gap.verdict == "within_tolerance":
            if gap.metric != "equalized_odds_diff":  # its two parts are held to this
                ends = at_90_percent[gap.group, gap.metric]
                assert low <= ends.ci_low <= ends.ci_high <= high
            assert min(gap.n_group, gap.n_reference) >= 30


def test_equalized_odds_holds_both_parts_at_half_the_alpha():
    result = faircode.audit_counts({"a": AFRICAN_AMERICAN, "b": CAUCASIAN}, reference="b")
    odds = one(result.gaps, metric="equalized_odds_diff")
    parts = (1369, 1901, 505, 966), (805, 1795, 349, 1488)
    ends = [confint_proportions_2indep(*part, method="newcomb", alpha=0.025) for part in parts]
    assert (odds.ci_low, odds.ci_high) == pytest.approx(tuple(np.max(ends, axis=0)))
    assert odds.p_value / fisher_exact([[805, 990], [349, 1139]]).pvalue == pytest.approx(2)


def test_the_widest_pair_allows_for_having_been_picked():
    selected = {"a": 120, "b": 90, "c": 60, "d": 100}
    counts = {n: Confusion(fp=k, tn=300 - k) for n, k in selected.items()}
    widest = one(faircode.audit_counts(counts).widest, metric="demographic_parity_diff")
    expected = confint_proportions_2indep(120, 300, 60, 300, method="newcomb", alpha=0.05 / 6)
    assert (widest.ci_low, widest.ci_high) == pytest.approx(expected)
