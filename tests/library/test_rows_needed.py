"""The rows that a fair model needs, from an undecided audit and before there is any data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, norm

import faircode
from benchmarks import samples
from benchmarks.clearing import chance_to_clear
from faircode import Confusion, InputError
from faircode.counts import UNKNOWN
from faircode.decision.gate import decide
from faircode.decision.policy import Policy
from faircode.inference.intervals import one_sided_share_limits, share_limits

RATES = {"base_rate": 0.2, "true_positive_rate": 0.7, "false_positive_rate": 0.1}
MODEL = tuple(RATES.values())
HALVES = {"sex": {"f": 1, "m": 1}}
MIX = {"group": {"0": 0.7, "1": 0.26, "2": 0.04}}
CLASSES = {0: {0: 40, 1: 5, 2: 5}, 1: {0: 4.5, 1: 21, 2: 4.5}, 2: {0: 4, 1: 4, 2: 12}}


def group(rows, tpr=0.7):
    positives = rows // 5
    tp, fp = round(positives * tpr), round((rows - positives) / 10)
    return Confusion(tp=tp, fn=positives - tp, fp=fp, tn=rows - positives - fp)


def gate(policy=None, **groups):
    return faircode.audit_counts(groups).gate(**(policy or {}))


def test_two_equal_groups_need_what_the_formula_for_two_one_sided_tests_gives():
    z = 2 * norm.ppf(0.95)
    of_rates = faircode.rows_needed(HALVES, selection_rate=0.3, metrics="demographic_parity_diff")
    assert of_rates.to_pass == pytest.approx(4 * 0.21 * (z / 0.1) ** 2, rel=0.1)
    assert of_rates.to_judge_all == pytest.approx(of_rates.to_pass, rel=0.1)
    z = norm.ppf(0.975) + norm.ppf(0.95)
    of_means = faircode.rows_needed(HALVES, task="regression", prediction_deviation=7)
    assert of_means.to_pass == pytest.approx(4 * (z / 0.2) ** 2, rel=0.1)


@pytest.mark.parametrize(
    "policy",
    [{}, {"against": "reference"}, {"waive": {"attribute": "group", "group": "1"}}],
    ids=["default", "reference", "waiver"],
)
def test_nine_in_ten_fair_models_pass_on_the_rows_needed(policy):
    needed = faircode.rows_needed(MIX, **RATES, **policy)
    random = np.random.default_rng(1)

    def share(rows, wanted):
        sizes = random.multinomial(rows, list(MIX["group"].values()), 300)
        audits = (samples.plain(random, [MODEL] * 3, own) for own in sizes)
        return np.mean([samples.decision(own, **policy).decision in wanted for own in audits])

    assert 0.85 <= share(needed.to_pass, ("pass", "pass_with_limits")) <= 0.96
    assert 0.85 <= share(needed.to_judge_all, ("pass",)) <= 0.96


@pytest.mark.parametrize(
    ("sampler", "model", "figures"),
    [
        (samples.plain, MODEL, RATES),
        (samples.classes, (0.8, 0.7, 0.6), {"task": "multiclass", "confusion": CLASSES}),
        (
            samples.amounts,
            (20, 1, 0, 1),
            {"task": "regression", "label_deviation": 2**0.5, "correlation": 0.5**0.5},
        ),
    ],
    ids=["binary", "multiclass", "regression"],
)
def test_an_undecided_audit_and_the_plan_agree(sampler, model, figures):
    audit = sampler(np.random.default_rng(3), [model] * 3, [700, 260, 40])
    found = decide(audit, Policy(max_not_judged=0))
    planned = faircode.rows_needed(MIX, max_not_judged=0, **figures)
    assert found.decision == "undecided"
    assert found.rows_needed == found.rows_to_judge_all == pytest.approx(planned.to_pass, rel=0.25)


def test_the_next_step_gives_both_numbers_and_they_do_not_vary():
    groups = {"A": group(700), "B": group(260), "C": group(40)}
    found = gate(**groups)
    planned = faircode.rows_needed(MIX, **RATES)
    assert found.rows_needed == pytest.approx(planned.to_pass, rel=0.1)
    assert found.rows_to_judge_all == pytest.approx(planned.to_judge_all, rel=0.1)
    assert found.next_steps[-1].message.endswith(
        f"{found.rows_needed:,} rows in all, and to have every group judged on "
        f"{found.rows_to_judge_all:,}. This audit had 1,000."
    )
    assert gate(**groups) == found


@pytest.mark.parametrize(
    ("sampler", "policy", "times"),
    [
        (samples.weighted, {}, np.exp(0.7**2)),  # Kish's design effect of lognormal weights
        (samples.repeated, {}, 4),  # the mean square over the mean of a geometric count
        (samples.matched, {"controlled": True}, None),
    ],
    ids=["weights", "people", "controls"],
)
def test_rows_that_are_worth_less_must_be_more(sampler, policy, times):
    audit = sampler(np.random.default_rng(7), [MODEL] * 2, [700, 700])
    needed = decide(audit, Policy(**policy)).rows_needed
    plain = faircode.rows_needed(HALVES, **RATES).to_pass
    if times:
        assert needed / plain == pytest.approx(times, rel=0.3)
    else:
        assert needed > 2 * plain


def test_missing_labels_and_unknown_groups_cost_rows():
    plain = gate(A=group(500), B=group(500)).rows_needed
    half_labelled = replace(group(250), unlabelled_selected=55, unlabelled_not_selected=195)
    assert gate(A=half_labelled, B=half_labelled).rows_needed == pytest.approx(2 * plain, rel=0.15)

    def with_unknown(share):
        groups = {"sex": {"f": (1 - share) / 2, "m": (1 - share) / 2, None: share}}
        return faircode.rows_needed(groups, **RATES).to_pass

    # Above 5% they must be cleared, like a group.
    assert with_unknown(0.04) < 1.2 * plain < with_unknown(0.06) / 3


def test_a_group_without_rows_is_never_judged():
    groups = {"A": group(500), "B": group(500), "C": Confusion()}
    lenient = gate(**groups)
    assert lenient.rows_needed > 1_000
    assert lenient.rows_to_judge_all is None
    assert "some group would still not be judged" in lenient.next_steps[-1].message
    assert gate({"max_not_judged": 0}, **groups).rows_needed is None


def test_a_withheld_group_is_planned_for_by_the_most_rows_that_it_can_have():
    audit = samples.plain(np.random.default_rng(4), [MODEL] * 2, [500, 500])
    table = replace(audit.counts.attributes[0], too_small=("2",))
    audit = replace(audit, counts=audit.counts.with_tables([table]), rows_withheld=30)
    planned = faircode.rows_needed({"group": {0: 513, 1: 513, 2: 4}}, **RATES)
    assert decide(audit, Policy()).rows_to_judge_all == pytest.approx(planned.to_judge_all, rel=0.3)


@pytest.mark.parametrize(
    "groups",
    [
        {"A": group(500), "B": group(500), UNKNOWN: group(2_000)},
        {
            "A": group(500),
            "B": replace(group(250), unlabelled_not_selected=200, unlabelled_selected=50),
        },
        {"A": group(10**10), "B": group(50)},
    ],
    ids=["mostly unknown", "uneven labels", "absurd"],
)
def test_there_is_no_number_where_more_rows_cannot_help(groups):
    found = gate(**groups)
    assert (found.decision, found.rows_needed, found.rows_to_judge_all) == ("undecided", None, None)
    assert found.next_steps


def test_estimated_groups_have_no_number():
    result = faircode.audit(
        [0, 1] * 200, [0, 1, 0, 1, 1, 0, 0, 1] * 50, {"race": {"A": np.linspace(0, 1, 400)}}
    )
    assert (result.gate().decision, result.gate().rows_needed) == ("undecided", None)


def test_rows_that_would_usually_do_are_not_called_too_few():
    near_the_limit = gate(A=group(5_000), B=group(5_000, tpr=0.615))
    assert [step.code for step in near_the_limit.next_steps] == ["rows_would_usually_do"]
    signs = gate(A=group(50_000), B=group(50_000), C=group(150, tpr=0.45))
    assert [step.code for step in signs.next_steps] == [
        "look_at_small_groups",
        "rows_for_a_fair_model",
    ]


def test_many_groups_and_attributes_need_more():
    few = faircode.rows_needed(HALVES, **RATES).to_pass
    many = faircode.rows_needed({str(n): HALVES["sex"] for n in range(10)}, **RATES).to_pass
    assert 1.2 * few < many < 2 * few
    assert faircode.rows_needed(MIX | HALVES, attributes="sex", **RATES).to_pass == few
    hundred = faircode.rows_needed({"school": dict.fromkeys(range(100), 1)}, **RATES)
    assert 50 * few < hundred.to_pass < hundred.to_judge_all < 200 * few


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"base_rate": 0.2}, "Give base_rate, true_positive_rate and"),
        ({"selection_rate": 20}, "selection_rate is 20"),
        (RATES | {"true_positive_rate": 0.1}, "fails on any number of rows"),
        ({"selection_rate": 0.2, "metrics": "equalized_odds_diff"}, "these figures do not give"),
        (RATES | {"groups": {"f": 0.5, "m": 0.5}}, "groups.f must give each name its share"),
        (RATES | {"groups": {"sex": {"f": 1}}}, "needs 2 to"),
        (RATES | {"groups": {"sex": {"f": 1, "m": -1}}}, "0 or more"),
        (RATES | {"groups": {"sex": {"f": 1, "m": 1, None: 3}}}, "unknown for most rows"),
        (RATES | {"reference": {"race": "a"}}, "not in groups"),
        ({"task": "regression", "correlation": 0.5}, "Give label_deviation and correlation"),
        ({"task": "multiclass", "confusion": CLASSES, "order": [0, 1]}, "order lacks"),
        ({"task": "multiclass", "confusion": CLASSES, "favourable": [7]}, "no class '7'"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        faircode.rows_needed(**{"groups": HALVES} | arguments)


def test_another_tasks_figure_is_refused():
    with pytest.raises(TypeError, match="no argument 'base_rate'"):
        faircode.rows_needed(HALVES, task="regression", base_rate=0.2)


def test_a_fair_model_with_groups_that_are_nearly_cleared_seldom_shows_signs_of_harm():
    random = np.random.default_rng(6)
    audits = (samples.plain(random, [MODEL] * 5, [80_000] + [2_000] * 4) for _ in range(600))
    assert np.mean(["signs_of_harm" in samples.decision(own).tally for own in audits]) < 0.05


@pytest.mark.parametrize("cases", [30, 45, 70, 150])
def test_one_sided_limits_keep_their_level_on_few_events(cases):
    events = np.arange(cases + 1)
    limits = one_sided_share_limits(events / cases, cases, 0.05)
    truths = np.linspace(0.01, 0.99, 99)[:, None]
    assert (binom.pmf(events, cases, truths) * (limits.high < truths)).sum(axis=1).max() < 0.065
    assert (limits.high <= share_limits(events / cases, cases, 0.05).high).all()
    assert chance_to_clear("false_positive_rate_ratio", 0.1, cases, 50_000) < 0.055
