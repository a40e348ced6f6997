from itertools import product

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_ratio, equalized_odds_difference
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import recall_score

import faircode
from faircode.analyses.labels.relabelling import fewest_relabellings
from faircode.inference.intervals import difference, share_limits
from faircode.measures.rates import TRUE_POSITIVE_RATE
from tests.support import one, people

cells = st.integers(1, 14)


@settings(max_examples=40)
@given(cells, cells, cells, cells, cells, cells)
def test_no_fewer_labels_would_erase_the_gap(tp, fn, tn, their_tp, their_fn, their_fp):
    tp, their_fn = tp + 25, their_fn + 25
    a, b, c, d = np.meshgrid(*(np.arange(n + 1) for n in (tp, tn, their_fn, their_fp)), sparse=True)
    ours, theirs = tp - a + fn + b, their_tp + d + their_fn - c
    sides = (
        share_limits((tp - a) / ours, ours, 0.05),
        share_limits((their_tp + d) / theirs, theirs, 0.05),
    )
    fewest = (a + b + c + d)[difference(*sides)[0] <= 0].min()
    higher = faircode.Confusion(tp=tp, fn=fn, tn=tn)
    lower = faircode.Confusion(tp=their_tp, fn=their_fn, fp=their_fp)
    assert fewest_relabellings(TRUE_POSITIVE_RATE, higher, lower, 0.05) == fewest


def test_each_confirmed_error_gap_has_a_number_of_labels():
    table = people(4000, gap=0.6)
    found = faircode.audit("label", "decision", ["group"], data=table).relabellings
    assert {"true_positive_rate", "false_positive_rate"} <= set(found.rate)
    assert found.labels.between(1, 400).all()
    assert faircode.audit("label", "decision", ["group"], data=people(4000)).relabellings.empty


def test_bounds_are_the_extremes_of_every_choice_of_missing_labels():
    table = people(60, seed=3)
    missing = table.index[:6]
    result = faircode.audit(
        table.label.mask(table.index.isin(missing)),
        table.decision,
        table[["group"]],
        reference={"group": "A"},
    )
    gaps = []
    for labels in product((0, 1), repeat=len(missing)):
        table.loc[missing, "label"] = labels
        rates = table.groupby(["label", "group"]).decision.mean()
        gaps.append([rates[label, "B"] - rates[label, "A"] for label in (1, 0)])
    for rate, values in zip(
        ("true_positive_rate", "false_positive_rate"), np.transpose(gaps), strict=True
    ):
        bound = one(result.bounds, group="B", reference="A", rate=rate)
        assert (bound.low, bound.high) == pytest.approx((values.min(), values.max()))
        assert bound.ci_low < bound.low <= bound.high < bound.ci_high


@pytest.mark.parametrize("favourable", ["positive", "negative"])
def test_each_shared_cutoff_matches_fairlearn(favourable):
    table = people(3000, gap=0.5)
    result = faircode.audit(
        "label",
        None,
        ["town", "group"],
        data=table,
        score="score",
        threshold=0.45,
        favourable=favourable,
    )
    assert result.cutoffs.query("is_audited").threshold.tolist() == [0.45, 0.45]
    assert len(result.cutoffs) == 14
    for row in result.cutoffs.itertuples():
        decisions, groups = (
            table.score >= row.threshold,
            {"sensitive_features": table[row.attribute]},
        )
        favoured = decisions == (favourable == "positive")
        assert row.selection_rate == pytest.approx(decisions.mean())
        assert row.recall == pytest.approx(recall_score(table.label, decisions))
        assert row.impact_ratio == pytest.approx(
            demographic_parity_ratio(table.label, favoured, **groups)
        )
        assert row.error_gap == pytest.approx(
            equalized_odds_difference(table.label, decisions, **groups)
        )
        assert row.impact_ratio_low < row.impact_ratio <= row.impact_ratio_high
        assert row.error_gap_low <= row.error_gap < row.error_gap_high
