"""Inputs that have tripped fairness tools. A is the reference, y the label and p the decision."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import faircode
from faircode import InputError
from tests.support import findings, one


def audit(y, p, groups, **options):
    groups = list(groups) if isinstance(groups, str) else groups
    return faircode.audit(y, p, {"g": groups}, **{"reference": {"g": "A"}} | options)


def ratio(result):
    return one(result.gaps, metric="disparate_impact_ratio")


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", " "])
def test_blank_groups_are_unknown_and_join_neither_side(blank):
    result = audit(None, [1, 0, 1, 0, 0, 0], ["A", "A", "B", "B", blank, blank])
    sizes = result.rates.query("rate == 'selection_rate'").set_index("group").denominator
    assert sizes.to_dict() == {"A": 2, "B": 2, "(unknown)": 2}
    assert ratio(result).value == 1


def test_rows_of_unknown_group_that_weigh_nothing_have_no_rate_to_quote():
    groups = ["A", "A", "B", "B", None, None]
    result = audit(None, [0, 1, 0, 1, 1, 0], groups, weight=[1, 1, 1, 1, 0, 0])
    assert result.gate().decision == "undecided"
    assert "of those" not in str(result)


def test_rows_without_a_label_count_only_towards_selection():
    result = audit([1, 0, 1, 0, 1, 0, None, None], [1, 0, 1, 0, 1, 0, 1, 1], "AAAABBBB")
    fpr, selected = (
        one(result.rates, group="B", rate=r) for r in ("false_positive_rate", "selection_rate")
    )
    assert (fpr.numerator, fpr.denominator, selected.numerator, selected.denominator) == (
        0,
        1,
        3,
        4,
    )
    assert "2 of 4 (50.0%) in B" in findings(result, "selected_labels")[-1].message


def test_a_group_without_positives_has_no_equalized_odds():
    y = [1, 1, 0, 0, 0, 0, 0, 0]
    result = audit(y, y, "AAAABBBB")
    odds = one(result.gaps, metric="equalized_odds_diff")
    assert np.isnan(one(result.rates, group="B", rate="true_positive_rate").value)
    assert np.isnan(odds.value)
    assert (odds.verdict, odds.note) == ("undefined", "no actual positives in B")
    assert result.outcome == "inconclusive"


def test_a_group_of_one():
    result = audit([1, 0, 1], [1, 0, 1], "AAB", score=[0.9, 0.1, 0.8])
    tpr = one(result.rates, group="B", rate="true_positive_rate")
    assert (tpr.value, tpr.ci_high) == (1, 1)
    assert tpr.ci_low < 0.1
    assert one(result.rates, group="B", rate="false_positive_rate").note == "no actual negatives"
    assert (result.scores.groups[1].auc, result.scores.groups[1].note) == (
        None,
        "no actual negatives",
    )


@pytest.mark.parametrize(("decision", "favourable"), [(0, "positive"), (1, "negative")])
def test_one_decision_for_all_never_reads_as_fair(decision, favourable):
    result = audit([0, 1] * 2000, [decision] * 4000, "AABB" * 1000, favourable=favourable)
    assert ratio(result).verdict == "undefined"
    assert "parity between groups means nothing" in findings(result, "constant_decision")[0].message
    assert result.outcome == "inconclusive"


def test_a_ratio_of_zero_is_real_and_its_inverse_is_not():
    assert ratio(audit(None, [1, 0, 0, 0], "AABB")).value == 0
    inverse = ratio(audit(None, [0, 0, 1, 0], "AABB"))
    assert np.isnan(inverse.value)
    assert inverse.note == "no finite ratio: no positive decisions in A"


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        (0.0, 1.0, None),
        (False, True, None),
        ("FALSE", "true", None),
        (-1, 1, 1),
        ("no", "Yes ", "yes"),
    ],
)
def test_label_spellings(no, yes, positive):
    y, p = [1, 0, 1, 1, 0, 0], [1, 1, 0, 1, 0, 1]
    spelt = [[yes if value else no for value in column] for column in (y, p)]
    for decisions in (spelt[1], p):
        counts = audit(spelt[0], decisions, "AAABBB", positive=positive).counts.overall
        assert counts == faircode.Confusion(tp=2, fp=2, fn=1, tn=1)


@pytest.mark.parametrize(
    ("labels", "positive", "shown"),
    [
        ([0, 1, 2, 1], None, "'2'"),
        (["yes", "no", "maybe", "no"], "yes", "'maybe'"),
        (list("ynyn"), None, "`positive`"),
    ],
)
def test_an_unplanned_label_is_shown(labels, positive, shown):
    with pytest.raises(InputError, match=shown):
        audit(labels, [0, 1, 0, 1], "AABB", positive=positive)


def test_impact_ratio_is_of_favourable_decisions():
    flagged = [1, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    assert ratio(audit(None, flagged, "AAAAABBBBB", favourable="negative")).value == 0.5


def test_exactly_four_fifths_is_inside_the_band():
    selected, groups = [1] * 9 + [0], "AAAAABBBBB"
    assert ratio(audit(None, selected, groups)).value == 0.8
    assert ratio(audit(None, selected * 1000, groups * 1000)).verdict == "inconclusive"


def test_opposite_gaps_do_not_cancel():
    result = audit([1, 1, 0, 0] * 2, [1, 1, 0, 0, 1, 0, 1, 0], "AAAABBBB")
    odds = one(result.gaps, metric="equalized_odds_diff")
    assert (odds.value, odds.note) == (-0.5, "driven_by_tpr_gap")


def test_numeric_codes_keep_their_spelling():
    floats = audit(None, [1, 0, 1], np.array([1, 2, np.nan]), reference={"g": "1"})
    assert list(floats.counts.attributes[0].groups) == ["1", "2", "(unknown)"]
    padded = audit(None, [1, 0, 1], ["01", "001", "1"], reference={"g": 1})
    assert set(padded.counts.attributes[0].groups) == {"01", "001", "1"}


def test_case_and_spaces_make_one_group_and_na_is_real():
    result = audit(
        None, [1, 0, 1, 0, 1], ["Female", "female ", "FEMALE", "Female", "NA"], reference=None
    )
    assert {n: c.rows for n, c in result.counts.attributes[0].groups.items()} == {
        "Female": 4,
        "NA": 1,
    }


def test_a_cut_off_name_stays_apart_with_a_notice():
    groups = ["African-American", "African-Am", "Asian", "Asian American", "Male", "Female"]
    result = audit(None, [1, 0] * 3, groups, reference=None)
    [notice] = findings(result, "similar_group_names")
    assert len(result.counts.attributes[0].groups) == 6
    assert "African-Am and African-American" in notice.message
    assert "“merge”" in notice.message
    merged = audit(None, [1, 0] * 3, groups, reference=None, merge={"g": {groups[0]: [groups[1]]}})
    assert merged.counts.attributes[0].groups["African-American"].rows == 2


def test_an_unused_level_is_no_group_and_a_declared_order_is_kept():
    y, p = [1, 0, 1, 0], [1, 0, 0, 1]
    assert (
        audit(y, p, pd.Categorical(list("AABB"), list("ABC"))).results
        == audit(y, p, "AABB").results
    )
    for groups in (
        pd.Categorical(list("AABB"), list("CBA"), ordered=True),
        pl.Series(list("AABB"), dtype=pl.Enum(list("CBA"))),
    ):
        assert list(audit(y, p, groups).counts.attributes[0].groups) == ["B", "A"]


def test_series_in_different_orders_are_refused():
    y = pd.Series([1, 0, 1, 0])
    with pytest.raises(InputError, match="different indexes"):
        audit(y, y[::-1], "AABB")


def test_an_empty_intersection_has_no_interval_gap_or_finding():
    result = faircode.audit([1, 0, 1], [1, 0, 0], {"g": list("AAB"), "h": list("xyx")})
    empty = one(result.rates, group="B × y", rate="selection_rate")
    assert empty.denominator == 0
    assert np.isnan(empty.ci_low)
    assert "B × y" not in set(result.gaps.group)
    assert not any("B × y" in finding.message for finding in result.findings)


@pytest.mark.parametrize("mark", ["-", " × "])
def test_intersections_with_the_same_letters_are_two_cells(mark):
    result = faircode.audit(None, [1, 0], {"g": [f"a{mark}b", "a"], "h": ["c", f"b{mark}c"]})
    assert len(result.counts.attributes[2].compared) == 2


def test_widest_gap_of_equal_groups_includes_zero():
    [widest] = audit(None, [0, 1] * 150, "A" * 100 + "B" * 100 + "C" * 100).results.widest
    assert widest.ci_low < 0 < widest.ci_high


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("cutoff", [0.8, 0.7])
def test_a_score_at_the_threshold_is_positive(dtype, cutoff):
    scores = np.array([0.9, cutoff, cutoff, 0.1], dtype)
    for column in (scores, pd.Series(scores), pl.Series(scores)):
        counts = audit([1, 1, 0, 0], None, "ABAB", score=column, threshold=cutoff).counts.overall
        assert (counts.tp, counts.fp) == (2, 1)


def test_weights_give_weighted_rates_and_effective_sizes():
    result = audit(None, [1, 0, 1, 0], "AABB", weight=[3, 1, 1, 3])
    rates = result.rates.query("rate == 'selection_rate'")
    assert ratio(result).value == pytest.approx(1 / 3)
    assert (list(rates.denominator), list(rates.effective_n)) == ([2, 2], [1.6, 1.6])


def test_bins_with_unknown_or_merge():
    arguments = [1, 0, 1, 0], [1, 0, 0, 0], {"age": [20, 30, 999, 30]}
    result = faircode.audit(*arguments, bins={"age": [25]}, unknown={"age": [999]})
    assert [c.rows for c in result.counts.attributes[0].groups.values()] == [1, 2, 1]
    with pytest.raises(faircode.InputError, match="`merge` does not apply"):
        faircode.audit(*arguments, bins={"age": [25]}, merge={"age": {"old": ["25+"]}})


def test_the_reference_that_is_named_exactly_is_taken():
    counts = {"m": faircode.Confusion(tp=9), "M": faircode.Confusion(tp=1)}
    assert faircode.audit_counts(counts, reference="M").counts.attributes[0].reference == "M"


def test_float16_labels_are_read_and_lists_as_groups_are_refused():
    labels = np.array([1, 0, np.nan], np.float16)
    assert faircode.audit(labels, [1, 0, 1], {"g": list("aab")}).counts.overall.labelled == 2
    with pytest.raises(faircode.InputError, match="several values"):
        faircode.audit([1, 0], [1, 0], {"g": pd.Series([["a"], ["a", "b"]])})


def test_polars_widest_integers_are_like_any_others():
    table = pl.DataFrame({"label": [0, 1, 1, 0] * 30, "team": [1, 2, 3] * 40, "age": range(120)})
    expected = faircode.audit("label", "label", ["team"], data=table, controls=["age"])
    wide = table.cast(pl.Int128)
    label, others = wide["label"], {"groups": wide["team"], "controls": wide["age"]}
    for found in (
        faircode.audit("label", "label", ["team"], data=wide, controls=["age"]),
        faircode.audit(label, label, **others),
        faircode.audit(label, table["label"].to_list(), **others),
    ):
        assert (found.results, found.explanation) == (expected.results, expected.explanation)


@pytest.mark.parametrize("kind", [list, np.array])
def test_text_that_was_wrongly_decoded_is_refused(kind):
    towns = kind(["Nice", b"K\xf6ln".decode(errors="surrogateescape")])
    with pytest.raises(faircode.InputError, match="not Unicode"):
        faircode.audit([0, 1], [0, 1], {"town": towns})
