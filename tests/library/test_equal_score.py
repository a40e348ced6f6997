"""Does a score mean the same for everyone?"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import faircode
from benchmarks.shortlists import equal_score_coverage
from tests.support import findings, one

CODE = "differs_at_equal_score"


def patients(rows=20_000, sicker=0.6):
    """Group B is given less care for the same illness, and the model predicts that care well."""
    random = np.random.default_rng(7)
    is_b = random.random(rows) < 0.3
    use = random.normal(-0.5 * is_b)
    illness = use + sicker * is_b + random.normal(size=rows)
    return pd.DataFrame(
        {
            "group": np.where(is_b, "B", "A"),
            "use": use,
            "predicted": np.exp(use),
            "cost": np.exp(use) * random.gamma(8, 1 / 8, rows),
            "conditions": illness,
            "admitted": np.where(illness > 1, "Yes", "no"),
        }
    )


def by_cost(table, **options):
    return faircode.audit("cost", "predicted", ["group"], data=table, task="regression", **options)


def test_compas_and_hmda(real_data):
    table = pd.read_csv(real_data / "compas-two-years.csv")
    options = {"score": "decile_score", "threshold": 5, "reference": {"race": "Caucasian"}}
    result = faircode.audit("two_year_recid", None, ["race", "sex"], data=table, **options)
    gaps = result.at_equal_score.set_index("group").value
    assert (round(gaps["Female"], 3), round(gaps["African-American"], 2)) == (-0.093, 0.02)
    [finding] = findings(result, CODE)
    assert "9.3 points lower for Female than for Male" in finding.message

    table = pd.read_parquet(real_data / "hmda-scored.parquet")
    result = faircode.audit(
        "high_priced", None, ["race"], data=table, score="score_boosted", threshold=0.18
    )
    assert one(result.at_equal_score, group="Black").value == pytest.approx(0.064, abs=0.002)


def test_a_biased_label_shows_in_a_further_outcome():
    table = patients()
    table.loc[::7, "conditions"] = None
    result = by_cost(table, outcomes=["conditions", "admitted"])
    gaps = result.at_equal_score.set_index("outcome")
    assert gaps.verdict.tolist() == ["within_tolerance", "flagged", "flagged"]
    assert gaps.is_share.tolist() == [False, False, True]

    fit = smf.ols("conditions ~ use + group", table).fit(cov_type="HC1")
    low, high = fit.conf_int().loc["group[T.B]"]
    found = gaps.loc["conditions"]
    assert (found.ci_low, found.ci_high) == pytest.approx((low, high), abs=0.01)
    assert found.n_group == table.conditions[table.group == "B"].count()
    assert len(findings(result, CODE)) == 2


def test_rescaling_the_score_and_repeating_people_change_nothing():
    table = patients(4000).assign(label=lambda t: t.conditions > 0, person=lambda t: t.index)

    def gap(table, score, **options):
        result = faircode.audit(
            "label", None, ["group"], data=table, score=score, threshold=1, **options
        )
        return result.at_equal_score.loc[0, ["value", "ci_low", "ci_high"]].tolist()

    assert gap(table, "use") == gap(table, "predicted")
    assert gap(pd.concat([table] * 3), "use", person="person") == pytest.approx(
        gap(table, "use"), abs=0.002
    )


def test_scores_that_never_meet_give_no_figure():
    table = patients(2000)
    table["predicted"] += 1000 * (table.group == "B")
    gap = one(by_cost(table).at_equal_score, group="B")
    assert (gap.verdict, gap.note) == ("undefined", "too few cases have equal scores")


def test_the_interval_holds_where_the_scores_differ_widely():
    assert equal_score_coverage("scores", 1.5, 2000, draws=60) > 0.88


def test_it_informs_unless_the_gate_asks_for_it():
    result = by_cost(patients(), outcomes=["conditions"], favourable="higher")
    on_errors = ["mean_error_diff"]
    assert result.gate(metrics=on_errors).decision == "pass"
    failed = result.gate(metrics=[*on_errors, "at_equal_score"])
    alone = result.gate(metrics=["at_equal_score"]).policy[0].message
    assert alone == "Each group of group is set against its reference."
    assert failed.summary == "Fails: a score does not mean the same for every group."
    assert "At equal prediction, conditions is 0.6".lower() in failed.reasons[0].message.lower()
    assert (
        result.gate(metrics=["at_equal_score"], tolerances={"at_equal_score": 2}).decision == "pass"
    )

    def decision(rows):
        fair = by_cost(patients(rows, sicker=0), outcomes=["conditions"])
        return fair.gate(metrics=["at_equal_score"]).decision

    assert (decision(20_000), decision(300)) == ("pass", "undecided")


def test_what_is_refused():
    table = patients(500).assign(label=1, decision=lambda t: t.use > 0)
    with pytest.raises(faircode.InputError, match="need a score"):
        faircode.audit("label", "decision", ["group"], data=table, outcomes=["cost"])
    with pytest.raises(faircode.InputError, match="needs scores"):
        faircode.audit("label", "decision", ["group"], data=table).gate(metrics=["at_equal_score"])
    with pytest.raises(faircode.InputError, match="is the label"):
        by_cost(table, outcomes=["cost"])
    with pytest.raises(faircode.InputError, match="outcomes: column 'town'"):
        by_cost(table.assign(town="Nice"), outcomes=["town"])


@pytest.mark.parametrize("placeholders", [1, 100])
def test_a_placeholder_in_an_outcome_does_not_widen_its_tolerance(placeholders):
    table = patients()
    clean = one(by_cost(table, outcomes=["conditions"]).at_equal_score, outcome="conditions")
    assert clean.tolerance == pytest.approx(table.conditions.std() / 10, abs=0.005)
    table.loc[: placeholders - 1, "conditions"] = 9999
    result = by_cost(table, outcomes=["conditions"])
    gap = one(result.at_equal_score, outcome="conditions")
    assert gap.tolerance == pytest.approx(clean.tolerance, rel=0.1)
    assert result.gate(metrics=["at_equal_score"]).decision != "pass"


def test_an_outcome_that_is_ticked_or_blank_is_refused():
    table = patients(500).assign(admitted=lambda t: t.admitted.map({"Yes": "x"}))
    with pytest.raises(faircode.InputError, match="'admitted' is yes or blank, and never no"):
        by_cost(table, outcomes=["admitted"])
