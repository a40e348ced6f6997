"""The one decision of an audit, through the library."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

import faircode
from faircode import Confusion, InputError
from tests.promises.subjects import BINARY, MULTICLASS, REGRESSION

PARITY, ODDS = "demographic_parity_diff", "equalized_odds_diff"
LARGE = 50_000


def group(rows, tpr=0.7, fpr=0.3, base_rate=0.5):
    positives = round(rows * base_rate)
    tp, fp = round(positives * tpr), round((rows - positives) * fpr)
    return Confusion(tp=tp, fn=positives - tp, fp=fp, tn=rows - positives - fp)


def audit(favourable="positive", **groups):
    groups = {"A": group(LARGE)} | groups
    return faircode.audit_counts(groups, reference="A", favourable=favourable)


def waiver(name, **settings):
    return {"attribute": "Group", "group": name.lower(), "reason": "Reviewed", **settings}


def named(gate):
    return [own.group for own in gate.not_judged]


@pytest.mark.parametrize(
    ("groups", "decision", "opening"),
    [
        ({"B": group(LARGE)}, "pass", "Passes: "),
        ({"B": group(LARGE), "C": group(20)}, "pass_with_limits", "Passes with limits: C (group"),
        ({"B": group(100)}, "undecided", "Undecided: harm is not ruled out"),
        ({"B": group(LARGE, tpr=0.4)}, "fail", "Fails: "),
    ],
)
def test_each_decision_has_its_words_and_only_a_pass_is_true(groups, decision, opening):
    result = audit(**groups)
    gate = result.gate()
    assert (gate.decision, gate.summary[: len(opening)]) == (decision, opening)
    assert bool(gate) == gate.passed == decision.startswith("pass")
    assert bool(gate.next_steps) != gate.passed
    assert " ".join(repr(result).split()).startswith(gate.summary)
    assert "more cases" not in str(gate)


def test_small_groups_may_hold_a_tenth_of_the_people_together():
    large = {"A": group(2000), "B": group(2000)}
    small = {name: group(40) for name in "CDEFGHIJKLM"}
    gate = audit(**large, **small).gate()
    assert (gate.decision, named(gate)) == ("pass_with_limits", list(small))
    assert sum(own.share for own in gate.not_judged) == pytest.approx(440 / 4440)
    assert "9.9% of people" in gate.summary
    assert audit(**large, **small, N=group(40)).gate().decision == "undecided"
    assert audit(**large, **small).gate(max_not_judged=0.05).decision == "undecided"


def test_a_limit_of_zero_asks_for_every_group_even_an_empty_one():
    for small in (group(20), Confusion()):
        result = audit(B=group(LARGE), C=small)
        assert (result.gate().decision, named(result.gate())) == ("pass_with_limits", ["C"])
        assert result.gate(max_not_judged=0).decision == "undecided"


def test_one_judged_group_is_no_pass_however_few_the_others_are():
    assert audit(B=group(20)).gate().decision == "undecided"


def test_a_heavily_weighted_small_group_is_not_a_few_people():
    table = pd.DataFrame({"group": ["A"] * 4000 + ["B"] * 4000 + ["C"] * 40})
    table["decision"] = table.index % 2
    weights = np.where(table.group == "C", 50, 1)
    plain, weighted = (
        faircode.audit(None, table.decision, table.group, weight=own).gate()
        for own in (None, weights)
    )
    assert (plain.decision, weighted.decision) == ("pass_with_limits", "undecided")


@pytest.mark.parametrize("selected", range(1, 12))
def test_signs_of_harm_in_a_small_group_go_by_fishers_test(selected):
    half = Confusion(unlabelled_selected=5000, unlabelled_not_selected=5000)
    small = Confusion(unlabelled_selected=selected, unlabelled_not_selected=24 - selected)
    gate = faircode.audit_counts({"A": half, "B": half, "C": small}).gate()
    p_value = fisher_exact([[selected, 24 - selected], [10_000, 10_000]]).pvalue
    assert gate.passed == (p_value >= 0.05)


@pytest.mark.parametrize("selected", range(424, 448, 2))
def test_a_gap_is_cleared_by_its_one_sided_limit(selected):
    sides = {"A": (500, 500), "B": (selected, 1000 - selected)}
    counts = {
        name: Confusion(unlabelled_selected=yes, unlabelled_not_selected=no)
        for name, (yes, no) in sides.items()
    }
    low, _ = confint_proportions_2indep(selected, 1000, 500, 1000, method="newcomb", alpha=0.1)
    gate = faircode.audit_counts(counts, reference="A").gate(metrics=PARITY)
    assert gate.passed == (low >= -0.1)


def test_precision_is_reported_and_gated_only_on_request():
    result = audit(B=group(LARGE, base_rate=0.35))
    gate = result.gate()
    assert (result.outcome, gate.decision) == ("flagged", "pass")
    assert "differ in precision" in str(gate)
    assert result.gate(metrics=["predictive_parity_diff"]).decision == "fail"
    assert result.gate(tolerances={"predictive_parity_diff": 0.1}).decision == "fail"


def test_base_rates_that_forbid_both_aims_are_named_with_the_choice():
    result = audit(A=group(LARGE, 0.9, 0.1), B=group(LARGE, 0.9, 0.1, base_rate=0.2))
    [note] = [note for note in result.gate().notes if note.code == "conflicting_aims"]
    assert note.evidence["outputs"] == pytest.approx([0.26, 0.5])
    assert "26.0% and 50.0%" in note.message
    assert result.gate(metrics=note.evidence["on_errors"]).decision == "pass"
    assert result.gate(metrics=note.evidence["on_outputs"]).decision == "fail"
    same_base_rates = audit(B=group(LARGE, tpr=0.4)).gate()
    assert "conflicting_aims" not in [note.code for note in same_base_rates.notes]


@pytest.mark.parametrize(
    ("favourable", "rates", "decision"),
    [
        ("positive", (0.85, 0.45), "pass"),
        ("positive", (0.55, 0.15), "fail"),
        ("negative", (0.85, 0.45), "fail"),
        ("negative", (0.55, 0.15), "pass"),
        # A large gap in the group's favour does not hide a smaller one to its harm.
        ("positive", (0.58, 0.55), "fail"),
    ],
)
def test_against_the_reference_only_a_disadvantage_counts(favourable, rates, decision):
    result = audit(favourable, B=group(LARGE, *rates))
    assert result.gate().decision == "fail"
    assert result.gate(against="reference").decision == decision


def test_against_the_reference_two_other_groups_may_differ_but_a_doubt_remains_one():
    spread = audit(B=group(LARGE, tpr=0.77), C=group(LARGE, tpr=0.63))
    assert [spread.gate(against=own).decision for own in ("all", "reference")] == ["fail", "pass"]
    assert audit(B=group(100)).gate(against="reference").decision == "undecided"


def test_a_waiver_without_a_ceiling_excuses_only_a_lack_of_data():
    few = audit(B=group(100)).gate(waive=waiver("B"))
    assert (few.decision, named(few)) == ("pass_with_limits", ["B"])
    harmed = audit(B=group(200, 0.2, 0.09))
    for excuse in (waiver("B"), waiver("B", metric="disparate_impact_ratio")):
        assert harmed.gate(waive=excuse).decision == "fail"
    suspect = audit(B=group(LARGE), C=group(30, 0.4, 0.07))
    assert suspect.gate(waive=waiver("C")).tally == {"signs_of_harm": 1}


def test_a_ceiling_excuses_a_flagged_gap_but_never_gives_a_full_pass():
    result = audit(B=group(LARGE, fpr=0.42))
    within, past = (
        result.gate(waive=waiver("B", metric=ODDS, ceiling=ceiling)) for ceiling in (0.15, 0.11)
    )
    assert (within.decision, past.decision) == ("pass_with_limits", "fail")
    assert "a waiver excuses a gap of B" in within.summary


def test_a_waiver_that_is_not_needed_limits_nothing():
    assert audit(B=group(LARGE)).gate(waive=waiver("B")).decision == "pass"


def test_a_waiver_holds_on_its_last_day_and_no_longer():
    today = datetime.now(UTC).date()
    last_day, expired = (
        audit(B=group(100)).gate(waive=waiver("B", until=day))
        for day in (today, today - timedelta(1))
    )
    assert (last_day.decision, expired.decision) == ("pass_with_limits", "undecided")
    assert "has expired" in str(expired)


@pytest.mark.parametrize("subject", [MULTICLASS, REGRESSION])
def test_a_small_group_limits_the_pass_of_every_task(subject):
    table = subject.table(rows=30_000)
    table.loc[:24, "group"] = "Cove"
    gate = faircode.audit("label", "decision", ["group"], data=table, **subject.options).gate()
    assert (gate.decision, named(gate)) == ("pass_with_limits", ["Cove"])


@pytest.mark.parametrize(
    ("policy", "phrase"),
    [
        ({"attributes": "gruop"}, "Did you mean 'group'"),
        ({"against": "largest"}, "Use all or reference"),
        ({"max_not_judged": 10}, "from 0 to 0.5"),
        ({"waive": waiver("B", until="March")}, "Write it like"),
        ({"waive": waiver("B", celing=0.2)}, "Did you mean 'ceiling'"),
    ],
)
def test_a_slip_does_not_switch_the_gate_off(policy, phrase):
    with pytest.raises(InputError, match=phrase):
        audit(B=group(LARGE, tpr=0.4)).gate(**policy)


SHARES = st.sampled_from([0.5, 0.62, 0.68, 0.7, 0.72, 0.85])
GROUPS = st.builds(group, st.sampled_from([10, 60, 400, 3000, LARGE]), SHARES)


@given(st.lists(GROUPS, min_size=1, max_size=5))
def test_a_pass_has_cleared_every_group_that_it_does_not_name(groups):
    result = audit(**{f"G{number}": own for number, own in enumerate(groups)})
    gate = result.gate()
    if gate.passed:
        gaps = result.gaps[result.gaps.metric.isin([ODDS, "disparate_impact_ratio"])]
        assert set(gaps[gaps.verdict != "within_tolerance"].group) <= set(named(gate))
        assert sum(own.share for own in gate.not_judged) <= 0.1
    assert result.gate(max_not_judged=0).passed == (gate.decision == "pass")
    assert result.gate(against="reference").decision != "fail" or gate.decision == "fail"


@pytest.mark.parametrize("subject", [BINARY, MULTICLASS, REGRESSION])
def test_losing_a_small_groups_labels_does_not_make_it_one_that_may_go_unjudged(subject):
    table = subject.table(rows=30_000)
    table.loc[:1499, "group"] = "Cove"
    table["label"] = table.label.mask(table.group == "Cove")
    gate = faircode.audit("label", "decision", ["group"], data=table, **subject.options).gate()
    assert (gate.decision, gate.tally["lacks_labels"]) == ("undecided", 1)


def test_a_large_group_under_a_waiver_is_not_called_too_small():
    near_its_limit = audit(B=group(3000, fpr=0.39))
    accepted = near_its_limit.gate(waive=waiver("B", metric=ODDS, ceiling=0.15))
    assert accepted.summary == "Passes with limits: a waiver excuses a gap of B (group)."
    assert "was not judged, under a waiver" in audit(B=group(100)).gate(waive=waiver("B")).summary


def test_splitting_a_harmed_group_into_many_small_ones_does_not_hide_it():
    parts = {f"C{number}": Confusion(tp=9, fn=6, fp=2, tn=13) for number in range(10)}
    fair = {"A": group(10_000, 0.8, 0.2), "B": group(5000, 0.8, 0.2)}
    [reason] = audit(**fair, **parts).gate().reasons
    assert "taken together, the true positive rate is 60.0% of 150 cases" in reason.message


def test_blanking_the_name_of_a_group_with_signs_of_harm_does_not_pass_it():
    suspect = Confusion(tp=178, fn=72, fp=50, tn=200)
    fair = {"A": group(10_000, 0.8, 0.2), "B": group(5000, 0.8, 0.2)}
    for name in ("C", "(unknown)"):
        assert audit(**fair, **{name: suspect}).gate().tally == {"signs_of_harm": 1}


def test_a_metric_that_needs_absent_labels_asks_for_labels_and_not_for_rows():
    half = Confusion(unlabelled_selected=500, unlabelled_not_selected=500)
    gate = faircode.audit_counts({"A": half, "B": half}).gate(metrics=ODDS)
    assert [step.code for step in gate.next_steps] == ["fill_in_labels"]


def test_a_group_that_fails_on_one_gap_is_judged_although_another_is_open():
    result = audit(B=group(LARGE), C=group(600, tpr=0.42), D=group(10))
    verdicts = result.gaps.query("group == 'C'").set_index("metric").verdict
    assert verdicts["equal_opportunity_diff"] == "flagged"
    assert verdicts["false_negative_rate_ratio"] == "inconclusive"
    for policy in ({}, {"against": "reference"}):
        gate = result.gate(**policy)
        assert (gate.decision, named(gate)) == ("fail", ["D"])


def test_many_fair_groups_seldom_show_signs_of_harm_when_pooled():
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 61)
    with_signs = 0
    for _ in range(40):
        sizes = random.multinomial(400_000, shares / shares.sum())
        cells = [random.multinomial(size, [0.14, 0.06, 0.08, 0.72]) for size in sizes]
        groups = {
            f"g{place}": Confusion(tp=tp, fn=fn, fp=fp, tn=tn)
            for place, (tp, fn, fp, tn) in enumerate(np.array(cells).tolist())
        }
        gate = faircode.audit_counts(groups, favourable="positive").gate()
        with_signs += any(reason.code == "signs_of_harm_together" for reason in gate.reasons)
    assert with_signs <= 2
