import numpy as np
import pytest
from scipy.stats import fisher_exact

import faircode
from faircode import Confusion
from faircode.comparing.pairing import pair_groups
from faircode.tasks import TASKS, metric_named
from tests.support import findings, one, people


def group(tpr, fpr, positives=1000, negatives=1000):
    tp, fp = round(tpr * positives), round(fpr * negatives)
    return Confusion(tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp)


def audit(settings=None, **groups):
    return faircode.audit_counts(
        groups, reference="A", **{"favourable": "positive"} | (settings or {})
    )


def test_the_warning_names_who_was_wrongly_flagged():
    wording = {"favourable": "negative", "meaning": "reoffended"}
    result = audit(wording, A=group(0.6, 0.2), B=group(0.68, 0.35))
    [warning] = findings(result, "masked_error_gap")
    assert (warning.group, warning.reference, warning.confirmed) == ("B", "A", True)
    assert "“reoffended” was false, the model wrongly singled out 350 of 1,000" in warning.message
    assert "true positive" not in warning.message
    assert result.outcome == "warning"


def test_a_tpr_gap_is_never_worded_as_false_positives():
    result = audit(A=group(0.8, 0.1, 300, 3000), B=group(0.5, 0.1, 300, 3000))
    [warning] = findings(result, "masked_error_gap")
    assert "true positive rate gap of 30.0 points" in warning.message
    assert "B group was wrongly turned down" in warning.message
    assert "false positive" not in warning.message


def test_the_warning_holds_at_its_exact_limits_and_is_unconfirmed_on_few_cases():
    result = audit(A=group(0.3, 0.2, 10, 10), B=group(0.2, 0.2, 10, 10))
    [warning] = findings(result, "masked_error_gap")
    assert not warning.confirmed
    assert result.outcome == "inconclusive"


def test_a_tiny_outlier_does_not_hide_the_warning():
    result = audit(A=group(0.5, 0.2), B=group(0.7, 0.4), C=group(1, 0, 9, 9))
    assert findings(result, "masked_error_gap")[0].confirmed


def test_recall_alone_is_not_enough():
    result = audit(A=group(0.8, 0.4, 100, 100), B=group(0.8, 0.1, 100, 100))
    [finding] = findings(result, "recall_parity_hides_fpr_gap")
    assert finding.confirmed
    for figure in ("40 of 100 (40.0%)", "10 of 100 (10.0%)", "66.7%", "88.9%"):
        assert figure in finding.message


def test_a_gap_between_two_other_groups_is_found():
    result = audit(
        A=group(0.7, 0.3, 9000, 9000),
        B=group(0.77, 0.37, 9000, 9000),
        C=group(0.63, 0.23, 9000, 9000),
    )
    [warning] = findings(result, "masked_error_gap")
    assert "flagged" not in set(result.gaps.verdict)
    assert ({warning.group, warning.reference}, warning.confirmed) == ({"B", "C"}, True)
    widest = one(result.widest, metric="false_positive_rate_diff")
    assert (widest.higher, widest.lower, widest.value) == ("B", "C", pytest.approx(0.14))


def test_pairs_that_show_the_same_thing_are_merged():
    result = audit(A=group(0.5, 0.2), **{f"G{n}": group(0.7, 0.4) for n in range(30)})
    [warning] = findings(result, "masked_error_gap")
    assert len(warning.related) == 29
    assert len(warning.message) < 700


def test_a_smaller_significant_part_flags_equalized_odds():
    result = audit(A=group(0.8, 0.1, 5, 5000), B=group(0.4, 0.25, 5, 5000))
    odds = one(result.gaps, metric="equalized_odds_diff")
    assert (odds.note, odds.verdict) == ("driven_by_tpr_gap", "flagged")
    assert odds.p_adjusted < 0.001


def test_noise_in_one_part_and_a_tolerated_gap_in_the_other_flag_nothing():
    result = audit(A=group(0.8, 0.10, 5, 50_000), B=group(0.4, 0.12, 5, 50_000))
    assert one(result.gaps, metric="equalized_odds_diff").verdict == "inconclusive"


def test_one_part_can_be_flagged_where_equalized_odds_is_undefined():
    verdicts = audit(A=group(0.5, 0.1), B=group(0, 0.4, 0, 1000)).gaps.set_index("metric").verdict
    assert (verdicts.equalized_odds_diff, verdicts.false_positive_rate_diff) == (
        "undefined",
        "flagged",
    )


def test_an_infinite_ratio_is_still_a_finding():
    result = audit(A=group(0, 0), B=group(0.06, 0.04))
    assert "A got the favourable decision 0.00 times" in findings(result, "flagged_gap")[0].message


def test_the_correction_counts_every_pair_of_every_attribute():
    table = people(4000, gap=0.5)
    result = faircode.audit(table.label, table.decision, table[["group", "town"]])
    gap = one(result.gaps, attribute="group", metric="accuracy_equality_diff")
    assert result.results.corrections == {"group": 5 * 3, "town": 15 * 3, "group × town": 75 * 3}
    assert gap.p_adjusted == min(1, gap.p_value * 15)


def test_the_screen_for_many_pairs_agrees_with_testing_each():
    random = np.random.default_rng(0)
    selected = dict(enumerate(random.binomial(200, random.uniform(0.3, 0.6, 14))))
    counts = {
        n: Confusion(unlabelled_selected=k, unlabelled_not_selected=200 - k)
        for n, k in selected.items()
    }
    result = faircode.audit_counts(counts)
    [pairs] = pair_groups(result.counts, result.rules, TASKS["binary"].metrics)
    found = np.flatnonzero(pairs.flagged([metric_named("demographic_parity_diff")]))
    expected = {
        frozenset((str(m), str(n)))
        for m, a in selected.items()
        for n, b in selected.items()
        if fisher_exact([[a, 200 - a], [b, 200 - b]]).pvalue * 91 < 0.05
    }
    assert {frozenset(pairs.pair_names(index)) for index in found} == expected != set()


@pytest.mark.parametrize(("rate", "settled"), [(0.32, "within_tolerance"), (0.48, "flagged")])
def test_the_stated_number_of_cases_settles_a_gap(rate, settled):
    def gap(size):
        result = audit(A=group(0.5, 0.3, 5000, 5000), B=group(0.5, rate, 5000, size))
        return one(result.gaps, metric="false_positive_rate_diff")

    more = gap(25).more_cases
    assert gap(25 + round(more * 1.15)).verdict == settled
    assert gap(25 + more // 2).verdict == "inconclusive"


def test_few_cases_are_named_and_never_cleared():
    result = audit(A=group(1, 0), B=group(1, 0, 29, 29))
    assert "within_tolerance" not in set(
        result.gaps.query("n_group < 30 or metric == 'disparate_impact_ratio'").verdict
    )
    assert "B (actual positives: 29)" in findings(result, "small_denominator")[0].message


def test_a_fair_model_is_cleared_and_has_no_confirmed_finding():
    table = people(40_000)
    result = faircode.audit(table.label, table.decision, table[["group", "sex"]])
    assert (result.outcome, result.findings) == ("within_tolerance", ())


def test_labels_known_only_for_the_approved():
    table = people(4000)
    result = faircode.audit(
        table.label.where(table.decision == 1), table.decision, table[["group"]]
    )
    assert "selected sample" in findings(result, "selected_labels")[0].message
    odds = one(result.gaps, metric="equalized_odds_diff")
    assert (odds.verdict, odds.note) == ("undefined", "only one decision has labels in B")
    assert result.outcome == "inconclusive"


def test_different_base_rates_are_explained():
    [finding] = findings(
        audit(A=group(0.7, 0.2), B=group(0.7, 0.2, 1300, 1000)), "base_rates_differ"
    )
    assert "equalized odds and predictive parity cannot both hold" in finding.message


def test_one_group_is_no_pass():
    result = audit(A=group(0.7, 0.2))
    assert (result.outcome, result.findings[0].code) == ("inconclusive", "not_compared")


def test_a_flagged_gap_has_a_confirmed_finding_under_a_tight_tolerance():
    groups = {"A": group(0.9, 0.1, 10_000, 20), "B": group(0.855, 0.25, 10_000, 2000)}
    result = audit({"tolerance": 0.03}, **groups)
    assert ("true_positive_rate",) in [finding.significant_rates for finding in result.findings]
    assert not findings(result, "recall_parity_hides_fpr_gap")


def test_a_tiny_group_is_the_widest_but_not_the_headline():
    results = audit(A=group(0.7, 0.2), B=group(0.75, 0.2), C=group(0.5, 0.25, 4, 4)).results
    widest, reliable = (
        next(gap for gap in gaps if gap.metric == "equalized_odds_diff")
        for gaps in (results.widest, results.widest_reliable)
    )
    assert (widest.lower, widest.value) == ("C", 0.25)
    assert (reliable.lower, reliable.value) == ("A", pytest.approx(0.05))


@pytest.mark.parametrize(("size", "verdict"), [(29, "inconclusive"), (30, "within_tolerance")])
def test_the_fewest_cases_that_can_clear_a_gap(size, verdict):
    result = audit({"tolerance": 0.3}, A=group(1, 0), B=group(1, 0, size, size))
    assert one(result.gaps, metric="equalized_odds_diff").verdict == verdict
    assert bool(findings(result, "small_denominator")) == (size < 30)


def test_the_impact_ratio_alone_flags_a_rare_favourable_decision():
    result = audit(
        {"favourable": "negative"}, A=group(0.95, 0.9, 9000, 9000), B=group(0.99, 0.96, 9000, 9000)
    )
    assert one(result.gaps, metric="demographic_parity_diff").verdict == "within_tolerance"
    assert "demographic_parity_diff" in [
        finding.metric for finding in findings(result, "flagged_gap")
    ]


def test_a_large_accuracy_gap_is_flagged_and_no_warning():
    result = audit(A=group(0.8, 0.2), B=group(0.68, 0.2))
    assert (result.outcome, findings(result, "masked_error_gap")) == ("flagged", [])


def test_labels_known_only_for_the_declined():
    table = people(400)
    result = faircode.audit(
        table.label.where(table.decision == 0), table.decision, table[["group"]]
    )
    assert (
        one(result.rates, group="A", rate="true_positive_rate").note
        == "only one decision has labels"
    )


def test_an_intersection_is_compared_with_the_cell_of_the_references():
    table = people(400)
    result = faircode.audit(
        None, table.decision, table[["group", "sex"]], reference={"group": "B", "sex": "Male"}
    )
    assert result.counts.attributes[2].reference == "B × Male"
