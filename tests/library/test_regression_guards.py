"""What stops a regression from passing, beside its gaps in means."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import pearsonr

import faircode
from benchmarks.regression import METRICS, claims, of_fair_models
from tests.support import findings, one


def valuations(rows=6000, seed=0, too_low=0.0):
    random = np.random.default_rng(seed)
    group, known = random.choice(["A", "B"], rows, p=[0.6, 0.4]), random.normal(50, 8, rows)
    label, decision = known + random.normal(0, 6, rows), known - too_low * (group == "B")
    return pd.DataFrame({"group": group, "label": label, "decision": decision})


def audit(table, groups=("group",), **options):
    options = {"task": "regression", "favourable": "higher"} | options
    return faircode.audit("label", "decision", groups, data=table, **options)


@settings(max_examples=25)
@given(
    st.sampled_from([[9999], [-999], [0], [99], [1e12], [9998, 9999], [97, 98], [-9999, 9999]]),
    st.sampled_from([0.02, 0.06, 0.3, 0.6, 0.9]),
)
def test_placeholders_are_named_at_any_share(codes, share):
    table = valuations(too_low=8)
    is_coded = table.index % 100 < 100 * share
    for column in ("label", "decision"):
        table.loc[is_coded, column] = np.resize(codes, is_coded.sum())
    result = audit(table)
    [found] = findings(result, "extreme_values")
    assert min(abs(found.evidence["placeholder"] - code) for code in codes) <= 1
    assert (result.outcome != "within_tolerance", result.rules.tolerance < 2.5) == (True, True)


@pytest.mark.parametrize("columns", [["label"], ["decision"], ["label", "decision"]])
def test_close_codes_that_do_not_agree_widen_no_tolerance(columns):
    table, random = valuations(), np.random.default_rng(0)
    table.loc[:1199, columns] = random.choice([9997, 9998, 9999], (1200, len(columns)))
    result = audit(table)
    assert findings(result, "extreme_values")
    assert max(result.rules.tolerance, result.rules.prediction_tolerance) < 2.5


@pytest.mark.parametrize(("value", "rows", "passes"), [(0, 1200, 1), (99, 180, 1), (99, 1200, 0)])
def test_a_tolerance_in_units_accepts_zeros_and_rare_values(value, rows, passes):
    table = valuations()
    table.loc[: rows - 1, ["label", "decision"]] = value
    assert audit(table).outcome == "inconclusive"
    assert (audit(table, tolerance=4).outcome == "within_tolerance") == passes


def test_a_model_of_the_median_is_on_its_labels_scale():
    table = valuations(20_000)
    median = np.exp(table.decision / 10)
    label = median * np.exp(np.random.default_rng(1).normal(size=len(table)))
    assert not findings(audit(table.assign(label=label, decision=median)), "other_scale")


@pytest.mark.parametrize("squeeze", [0.001, 0.3])
def test_predictions_that_are_squeezed_together_in_one_group_do_not_pass(squeeze):
    table = claims(np.random.default_rng(0), 40_000)
    table["decision"] = table.decision.mask(
        table.group == "B", 0.2 + squeeze * (table.decision - 0.2)
    )
    [found] = findings(audit(table), "useless_for_group")
    slope = smf.ols("label ~ decision", table[table.group == "B"]).fit().params.decision
    assert (found.group, found.evidence["slope"]) == ("B", pytest.approx(slope, rel=0.05))


@pytest.mark.parametrize("share", [0.001, 0.01, 0.05])
@pytest.mark.parametrize("far", [120, 400, 1e5])
def test_far_values_widen_no_tolerance(share, far):
    table = valuations()
    clean, rows = audit(table).rules, int(len(table) * share)
    table.loc[: rows - 1, ["label", "decision"]] = np.random.default_rng(1).uniform(
        far, 2 * far, (rows, 2)
    )
    dirty = audit(table).rules
    assert dirty.tolerance < 1.06 * clean.tolerance
    assert dirty.prediction_tolerance < 1.06 * clean.prediction_tolerance


def test_the_tolerance_follows_the_smallest_deviation_within_groups():
    table = valuations().assign(band=lambda t: np.where(t.label > 50, "high", "low"))
    rules = audit(table, ["group", "band"]).rules
    for tolerance, column in ((rules.tolerance, "label"), (rules.prediction_tolerance, "decision")):
        within = np.sqrt(smf.ols(f"{column} ~ band", table).fit().scale)
        assert tolerance == pytest.approx(0.2 * within)


@pytest.mark.parametrize(
    ("label", "decision", "cause"),
    [
        (lambda x: x, np.log, "predictions look like logarithms"),
        (np.log10, lambda x: x, "labels look like logarithms"),
        (lambda x: (x / 1000).round(1).astype(str) + "%", lambda x: x / 1000, "100 times the lab"),
        (lambda x: x, lambda x: x / 1000, "labels are about 1,000 times"),
        (lambda x: x, lambda x: x * 2.2, "same units"),
        (lambda x: x, lambda x: (x - x.mean()) / x.std(), "same units"),
    ],
)
def test_another_scale_is_named(label, decision, cause):
    table = valuations()
    dollars = np.exp(7 + table[["label", "decision"]] / 15)
    assert audit(table.assign(**dollars)).outcome == "within_tolerance"
    result = audit(table.assign(label=label(dollars.label), decision=decision(dollars.decision)))
    [found] = findings(result, "other_scale")
    assert (cause in found.message, result.outcome) == (True, "inconclusive")


@pytest.mark.parametrize("spoil", [np.random.default_rng(0).permutation, np.mean])
def test_students_whose_predictions_tell_nothing_are_flagged(real_data, spoil):
    table = pd.read_csv(real_data / "lsac.csv").rename(
        columns={"decile1": "label", "decile1_hat": "decision"}
    )
    table["group"] = np.where(np.random.default_rng(1).random(len(table)) < 0.1, "B", "A")
    assert audit(table).outcome == "within_tolerance"
    is_b = table.group == "B"
    table.loc[is_b, "decision"] = spoil(table.decision[is_b].to_numpy())
    result = audit(table)
    assert one(result.gaps, metric="correlation_diff").verdict == "flagged"
    assert [(harm.group, harm.rate) for harm in result.results.harms] == [("B", "correlation")]


def test_the_correlation_is_pearsons():
    table = valuations()
    for group, rows in table.groupby("group"):
        found = one(audit(table).rates, group=group, rate="correlation")
        expected = pearsonr(rows.label, rows.decision)
        assert found.value == pytest.approx(expected.statistic, abs=1e-7)
        assert (found.ci_low, found.ci_high) == pytest.approx(
            expected.confidence_interval(), abs=2e-3
        )


def test_claims_above_their_prediction_are_flagged_on_the_ratio():
    table = claims(np.random.default_rng(0), 100_000, excess=1.3)
    result = audit(table, reference={"group": "A"})
    sums = table.groupby("group").sum()
    ratios = sums.label / sums.decision
    gap = one(result.gaps, metric="actual_to_predicted_ratio")
    assert (gap.value, gap.verdict) == (pytest.approx(ratios.B / ratios.A), "flagged")
    poisson = smf.poisson("label ~ group", table, exposure=table.decision).fit(disp=False)
    assert (gap.ci_low, gap.ci_high) == pytest.approx(np.exp(poisson.conf_int().iloc[1]), rel=5e-3)
    assert one(result.gaps, metric="mean_error_diff").verdict == "within_tolerance"
    assert audit(table, min_ratio=0.6).outcome == "within_tolerance"
    assert result.results.harms[0].group == "B"
    assert not audit(table, favourable="lower").results.harms  # B is flattered, and A is right


def test_a_few_negative_codes_do_not_switch_the_ratio_off():
    table = claims(np.random.default_rng(0), 100_000, excess=1.4)
    table.loc[table.index % 50 == 0, "label"] = np.resize([-1, -2, -3, -4, -5], 2000)
    assert one(audit(table).gaps, metric="actual_to_predicted_ratio").verdict == "flagged"


def test_labels_that_can_be_negative_have_no_ratio():
    table = valuations()
    result = audit(table.assign(label=table.label - 50, decision=table.decision - 50))
    assert one(result.gaps, metric="actual_to_predicted_ratio").verdict == "undefined"
    assert (result.outcome, result.findings) == ("within_tolerance", ())
    in_miles = table.assign(label=table.label - 50, decision=(table.decision - 50) * 1.7)
    assert findings(audit(in_miles), "other_scale")


def test_the_intervals_hold_under_long_tails():
    coverage = of_fair_models("lognormal", 300, draws=40)
    assert min(coverage[metric] for metric in METRICS) >= 0.9


def test_one_prediction_for_a_whole_group_shows_without_labels():
    table = valuations()
    table["decision"] = table.decision.mask(table.group == "B", table.decision.mean())
    result = faircode.audit(None, "decision", ["group"], data=table, task="regression")
    assert [found.group for found in findings(result, "useless_for_group")] == ["B"]
    assert result.outcome == "inconclusive"
