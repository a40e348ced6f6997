"""The few people of a group who have a label are protected like a small group."""

import json

import numpy as np
import pytest

from tests.library.test_regression_guards import valuations
from tests.support import one, people

REGRESSION = {"task": "regression", "favourable": "higher"}


def with_a_group_of_six(table, labelled=2):
    table = table.assign(label=table.label.astype(float))
    table.loc[:5, "group"] = "Six"
    table.loc[labelled:5, "label"] = np.nan
    return table


@pytest.mark.parametrize("data", [{}, {"person": "person"}])
def test_no_salary_reaches_the_report(cli, data):
    table = with_a_group_of_six(valuations(600), labelled=6 if data else 1)
    table["person"] = table.index.where(table.index > 5, 0)  # the six rows are one person's
    table.loc[6:11, ["group", "label"]] = "Six", np.nan
    table.loc[table.group == "Six", "label"] *= 0
    table.loc[table.group == "Six", "label"] += 61.237
    ran = cli.audit(table, pdf=True, data=data, **REGRESSION)
    assert "61.2" not in json.dumps(ran.record["counts"]["attributes"][0]["groups"]["Six"])
    assert "Only a few people in Six have a label" in " ".join(ran.pages)
    mean = one(ran.rates, group="Six", rate="mean_label")
    assert (np.isnan(mean.value), mean.note) == (True, "withheld: too few people have a label")
    assert one(ran.rates, group="Six", rate="mean_prediction").denominator == 12
    assert (cli("gate", ran.folder).code, cli("verify", ran.folder / "report.pdf").code) == (3, 0)


def test_a_cell_with_few_labels_is_hidden_but_counts_in_its_groups(cli):
    table = people(3000)
    is_cell = (table.town == "Nice") & (table.group == "B")
    table["label"] = table.label.mask(is_cell & (is_cell.cumsum() > 3))
    table.loc[is_cell, "decision"] = 0
    ran = cli.audit(table, groups=["group", "town"])
    assert one(ran.rates, group="B", rate="accuracy").denominator == (
        table.label[table.group == "B"].count()
    )
    verdicts = ran.gaps.query("group == 'B × Nice'").set_index("metric").verdict
    assert (verdicts.disparate_impact_ratio, verdicts.equalized_odds_diff) == (
        "flagged",
        "undefined",
    )
    assert ran.rates.query("group == 'B × Nice'").denominator.count() == 0


def test_a_paired_comparison_does_not_tell_them(cli):
    def comparison(label):
        table = with_a_group_of_six(people(600))
        table.loc[0, "label"] = label
        old, new = ({"score": {"column": "score", "threshold": cut}} for cut in (0.5, 0.6))
        baseline = cli.audit(table, groups=["group", "sex"], model=old).folder
        ran = cli.audit(table, "--baseline", baseline, groups=["group", "sex"], model=new)
        return ran.record["comparison"] | {"baseline": None}

    assert comparison(0)["correlations"]
    assert comparison(0) == comparison(1)


def test_a_baseline_with_one_row_fewer_does_not_give_that_row(cli):
    table = people(600)
    baseline = cli.audit(table[1:]).folder
    comparison = cli.audit(table, "--baseline", baseline).record["comparison"]
    assert (comparison["baseline_counts"], comparison["accuracy"]) == (None, None)
    other_rows = cli.audit(people(600, seed=1), "--baseline", baseline)
    assert other_rows.record["comparison"]["baseline_counts"]


@pytest.mark.parametrize("seed", range(4))
def test_no_two_cutoffs_set_a_few_cases_of_a_group_apart(cli, seed):
    table = people(500, seed)
    scores = cli.audit(table, model={"score": {"column": "score", "threshold": 0.5}}).record[
        "scores"
    ]
    cutoffs = [row["threshold"] for row in (*scores["sweep"], *scores["cutoffs"])]
    assert len(scores["cutoffs"]) == 7
    for group in scores["groups"]:
        own = table.score[table.group == group["group"]]
        totals = [group["negatives"], group["positives"]]
        on_the_curve = (np.array(group["roc"]) * totals).round().sum(axis=1)
        selected = np.unique([*on_the_curve, *((own >= cutoff).sum() for cutoff in cutoffs)])
        assert np.diff(selected).min() >= 5


def test_the_one_of_a_group_who_has_weight_is_withheld(cli):
    table = valuations(600).assign(weight=1.0)
    table.loc[:9, ["group", "weight"]] = "Ten", 0
    table.loc[0, "weight"] = 1
    ran = cli.audit(table, data={"weight": "weight"}, **REGRESSION)
    assert ran.record["counts"]["attributes"][0]["too_small"] == ["Ten"]


@pytest.mark.parametrize("people_in_group", [1, 6])
def test_a_withheld_label_tips_no_verdict_of_a_hidden_cell(cli, people_in_group):
    table = valuations(900).assign(sex=lambda t: np.where(t.index % 2, "f", "m"))
    table.loc[: people_in_group - 1, "group"] = "Few"
    table.loc[1 : people_in_group - 1, "label"] = np.nan
    table.loc[10:29, ["group", "sex"]] = "C", "m"
    table.loc[10, "sex"] = "f"
    one_way, other_way = (
        cli.audit(
            table.assign(label=table.label.mask(table.index == 0, label)),
            groups=["group", "sex"],
            **REGRESSION,
        ).record
        for label in (50, 9000)
    )
    assert one_way["counts"]["attributes"][2]["cover"]
    assert (one_way["counts"], one_way["results"]) == (other_way["counts"], other_way["results"])
