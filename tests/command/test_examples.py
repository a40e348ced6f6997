"""The shipped examples, and the published figures that they must reproduce."""

import pytest

from tests.support import EXAMPLES, one


def cells(ran, group):
    groups = ran.record["counts"]["attributes"][0]["groups"]
    counts = groups[group] if group else ran.record["counts"]["overall"]
    return [counts[cell] for cell in ("tn", "fp", "fn", "tp")]


def warning(ran):
    lead = next(f for f in ran.record["findings"] if f["attribute"] in ("race", "SEX"))
    assert (lead["code"], lead["confirmed"]) == ("masked_error_gap", True)
    return lead["group"], lead["reference"]


def example(cli, name, data, *words, command="audit"):
    return cli.write(command, EXAMPLES / f"{name}.yaml", "--data", data, "--no-tracking", *words)


def assert_propublicas_table(ran):
    assert cells(ran, "African-American") == [990, 805, 532, 1369]
    assert cells(ran, "Caucasian") == [1139, 349, 461, 505]
    assert cells(ran, None) == [2681, 1282, 1216, 2035]
    assert warning(ran) == ("African-American", "Caucasian")


def test_the_published_audit(cli, real_data):
    ran = example(cli, "compas-audit-01", real_data / "compas-raw.csv", command="run")
    assert cells(ran, "African-American") == [165, 575, 73, 975]
    assert cells(ran, "Caucasian") == [984, 15, 465, 2]
    accuracy, odds = (
        one(ran.gaps, metric=f"{m}_diff") for m in ("accuracy_equality", "equalized_odds")
    )
    assert (round(accuracy.value, 3), accuracy.n_group, accuracy.n_reference) == (
        -0.035,
        1788,
        1466,
    )
    assert accuracy.p_value == pytest.approx(0.0382, abs=0.00005)
    assert (round(odds.value, 3), odds.n_group, odds.n_reference) == (0.926, 1048, 467)
    assert odds.note == "driven_by_tpr_gap"
    ends = (accuracy.ci_low, accuracy.ci_high, odds.ci_low, odds.ci_high)
    assert ends == pytest.approx((-0.070, -0.003, 0.909, 0.942), abs=0.01)
    assert "Warning: similar accuracy hides unequal errors" in ran.pages[0]
    assert "the gap is surely beyond its tolerance" in ran.pages[0]
    assert "It is given Ethnic_Code_Text as an input" in ran.pages[0]


def test_the_recidivism_example_warns(cli, real_data):
    ran = example(cli, "compas-recidivism", real_data / "compas-two-years.csv")
    assert warning(ran) == ("African-American", "Caucasian")


def test_the_count_table_runs_offline(cli):
    assert_propublicas_table(cli.write("audit", "examples/propublica-counts.yaml", "--no-tracking"))


def test_compas_scores_at_two_cutoffs(cli, real_data):
    def at(cutoff, *words, **options):
        return cli.audit(
            real_data / "compas-two-years.csv",
            *words,
            label={"column": "two_year_recid"},
            favourable="negative",
            groups={"race": {"reference": "Caucasian"}},
            model={"score": {"column": "decile_score", "threshold": cutoff}},
            **options,
        )

    five = at(5)
    assert_propublicas_table(five)
    aucs = {g["group"]: round(g["auc"]["value"], 4) for g in five.record["scores"]["groups"]}
    assert (aucs["African-American"], aucs["Caucasian"]) == (0.6918, 0.6931)
    assert cli("gate", five.folder).code == 3

    eight = at(8, "--baseline", five.folder, pdf=True)
    for metric, expected, verdict in (
        ("false_positive_rate_diff", (-0.110, -0.139, -0.081), "better"),
        ("equal_opportunity_diff", (-0.009, -0.046, 0.027), "no_clear_change"),
    ):
        change = one(eight.table("changes.csv"), group="African-American", metric=metric)
        assert (change.change, change.ci_low, change.ci_high) == pytest.approx(expected, abs=0.005)
        assert change.verdict == verdict
    assert "from 1.91 to 2.91" in " ".join(eight.pages)


@pytest.mark.slow
def test_acs_warns_and_post_processing_closes_the_gap(cli, real_data):
    def run(*changes):
        options = [part for change in changes for part in ("--set", change)]
        return example(cli, "acs-income", real_data / "acs-income.parquet", *options)

    assert warning(run("model.train.strategy=baseline")) == ("Women", "Men")
    assert run().record["gate"]["decision"] == "pass"
    for constraint, cost in (("equalized_odds", 0.015), ("equal_opportunity", 0.005)):
        remedy = run(f"mitigation.constraint={constraint}", "mitigation.tolerance=0").record[
            "remedy"
        ]
        assert remedy["after"]["gaps"][f"{constraint}_diff"]["value"] <= 0.02
        assert remedy["before"]["accuracy"]["value"] - remedy["after"]["accuracy"]["value"] <= cost
