import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from benchmarks.explaining import known_model
from tests.support import one, people

PARITY = "demographic_parity_diff"


def graded(rows=20_000, extra=0.0):
    """B has worse grades, and at equal grades is `extra` less often approved in the best one."""
    random, table = np.random.default_rng(1), people(rows)
    is_b = table.group == "B"
    grade = random.binomial(3, np.where(is_b, 0.65, 0.35))
    chance = 0.15 + 0.35 * table.label + 0.15 * (3 - grade) - extra * is_b * (grade == 0)
    return table.assign(
        grade=np.array([*"ABCD"])[grade], decision=(random.random(rows) < chance) * 1
    )


def test_the_gate_goes_by_the_raw_gap_unless_its_policy_says_otherwise(cli):
    ran = cli.audit(
        graded(), pdf=True, controls=["grade"], slices=["grade", "years"], gate={"controlled": True}
    )
    gap = one(ran.table("controlled.csv"), metric=PARITY)
    assert gap.raw < -0.1
    assert gap.verdict == "within_tolerance"
    assert ran.record["results"]["outcome"] in ("flagged", "warning")
    assert cli("gate", ran.folder).code == 0
    front = " ".join(ran.pages[:2])
    assert "judges gaps at equal grade" in front
    assert "can itself be a proxy" in front
    assert cli("verify", ran.folder / "report.pdf").code == 0
    for policy in ({}, {"controlled": True, "tolerances": {"equalized_odds_diff": 0.01}}):
        (cli.folder / "policy.yaml").write_text(yaml.safe_dump({"gate": policy}))
        assert cli("gate", ran.folder, "--config", "policy.yaml").code == 3


def test_a_stratum_that_the_average_hides_fails_a_controlled_gate(cli):
    ran = cli.audit(graded(extra=0.3), controls="grade", gate={"controlled": True})
    assert one(ran.table("controlled.csv"), metric=PARITY).verdict == "within_tolerance"
    assert "strata_differ" in ran.codes
    assert "where grade is A" in (gate := cli("gate", ran.folder)).said
    assert gate.code == 3


def test_no_stratum_gives_a_few_people_away(cli):
    table = graded(3000)
    table.loc[table.index[(table.group == "B") & (table.grade == "A")][3:], "grade"] = "B"
    strata = cli.audit(table, controls=["grade"], groups=["group", "sex"]).table("strata.csv")
    shown = strata[strata.metric == PARITY].groupby("attribute").stratum.agg(set)
    # With all three others, B's total would give its three people in grade A.
    assert len(shown["group"]) == 2
    assert "grade=A" not in shown["group"]


def test_a_slice_of_a_few_people_is_not_shown(cli):
    table = people(4000).assign(person=lambda t: t.index)
    table.loc[:399, ["town", "person", "label", "decision"]] = "Lyon", 0, 0, 1
    table.loc[:399, "person"] = np.arange(400) % 4
    ran = cli.audit(table, data={"person": "person"}, slices=["town"])
    assert "Lyon" not in (ran.folder / "audit.json").read_text()


def test_a_file_with_decimal_commas_is_cut_like_a_plain_one(cli):
    table = graded(3000).assign(ltv=lambda t: (t.years / 31 + t.score / 50).round(3))
    table.to_csv(other := cli.folder / "other.csv", sep=";", decimal=",", index=False)
    plain, saved = (
        cli.audit(t, data=d, controls=["ltv"]).table("strata.csv")
        for t, d in ((table, {}), (other, {"decimal": ","}))
    )
    assert plain.stratum.nunique() == 5
    pd.testing.assert_frame_equal(plain, saved)


@pytest.mark.parametrize("section", [{}, {"threshold": 0.5}])
def test_a_loaded_models_gap_is_split_as_the_theory_says(cli, section):
    inputs, side, truth = known_model(np.random.default_rng(0), 6000)
    table = inputs.assign(group=np.where(side, "A", "B"), label=(inputs.a + inputs.b > 0.3) * 1)
    model = make_pipeline(
        ColumnTransformer([("used", "passthrough", ["a", "b"])]), LogisticRegression()
    )
    model.fit(inputs, table.label)
    model[1].coef_[:], model[1].intercept_[:] = 1, 0
    mlflow.sklearn.save_model(
        model, "model", pip_requirements=[], serialization_format="cloudpickle"
    )
    ran = cli.audit(table, groups={"group": {"reference": "A"}}, model={"uri": "model", **section})
    parts = ran.table("drivers.csv").query("metric == @PARITY").set_index("feature")
    assert parts.contribution.sum() == pytest.approx(one(ran.gaps, metric=PARITY).value, abs=1e-12)
    assert parts.loc["c", ["contribution", "ci_low", "ci_high"]].tolist() == [0, 0, 0]
    for name in "ab":
        assert parts.ci_low[name] < truth[name] < parts.ci_high[name]
        assert parts.ci_high[name] - parts.ci_low[name] < 0.08


def test_each_error_gap_is_split_on_the_rows_with_its_own_label(cli):
    """Among true labels the groups differ only in `a`, and among false ones only in `b`."""
    table = people(3000)
    random, is_b = np.random.default_rng(1), table.group == "B"
    differing = (random.random(3000) < 0.1 + 0.4 * is_b + 0.3 * table.label) * 1
    table = table.assign(a=differing * table.label, b=differing * (1 - table.label))
    either = DecisionTreeClassifier().fit(table[["a", "b"]], differing)
    mlflow.sklearn.save_model(either, "m", pip_requirements=[], serialization_format="cloudpickle")
    ran = cli.audit(table, groups={"group": {"reference": "A"}}, model={"uri": "m"})
    parts = ran.table("drivers.csv").set_index(["metric", "feature"]).contribution
    rates = table.assign(decision=differing).groupby(["label", "group"]).decision.mean()
    for metric, label, driver, other in (
        ("equal_opportunity_diff", 1, "a", "b"),
        ("false_positive_rate_diff", 0, "b", "a"),
    ):
        assert parts[metric, driver] == pytest.approx(rates[label, "B"] - rates[label, "A"])
        assert parts[metric, other] == 0


def test_a_trained_model_is_explained_on_its_held_out_rows(cli):
    train = {"features": ["signal", "years", "town"]}
    settings = {"controls": ["town"], "slices": ["years"], "model": {"train": train}}
    ran = cli.audit(people(6000, gap=0.8), pdf=True, **settings)
    sums = ran.table("drivers.csv").groupby("metric").contribution.sum()
    assert sums.to_dict() == pytest.approx(ran.gaps.set_index("metric").value[sums.index].to_dict())
    assert len(sums) == 3
    assert (
        one(ran.table("controlled.csv"), metric=PARITY).n_group
        == one(ran.gaps, metric=PARITY).n_group
    )
    assert "the input signal accounts for the most" in " ".join(ran.pages[:2])
    assert len(ran.table("slices.csv")) == 3


def test_init_suggests_controls_and_slices(cli):
    graded(500).to_csv("loans.csv", index=False)
    assert cli("init", "loans.csv").code == 0
    text = (cli.folder / "audit.yaml").read_text()
    assert "# controls: [grade]" in text
    assert "# slices: [group, signal, years, town, grade]" in text


def test_a_few_unmatched_people_neither_show_nor_hide_a_stratum(cli):
    table = graded(extra=0.3).assign(person=lambda t: t.index)
    lone = table.index[table.group == "B"][:6]
    table.loc[lone, ["grade", "person", "label"]] = None, lone[0], 1
    ran = cli.audit(table, data={"person": "person"}, controls="grade", gate={"controlled": True})
    controlled = ran.table("controlled.csv")
    assert controlled.unmatched_share.nunique() == 1
    assert controlled.n_group.tolist()[:4] == ran.gaps.n_group.tolist()[:4]
    differences = controlled.value[controlled.metric.str.endswith("_diff")]
    assert differences.tolist() == pytest.approx(differences.round(3).tolist(), abs=1e-12)
    assert ran.table("strata.csv").stratum.nunique() == 3
    assert "where grade is A" in cli("gate", ran.folder).said
