import subprocess
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from mlflow.models import infer_signature
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import faircode
from faircode.counting.coded import CodedRows
from faircode.counting.groups import Grouping
from pipeline.config.schema import Config
from pipeline.config.spec import audit_spec
from pipeline.config.training_sections import Mitigation
from pipeline.training.cutoffs import Scored, choose_cutoffs
from pipeline.training.mitigation import Mitigator
from pipeline.training.proxies import screen_proxies
from pipeline.training.sample import Sample
from tests.support import one, people

TABLE = people(12_000, gap=0.9)
BY_SCORE = {"score": {"column": "score", "threshold": 0.5}}
EXACT = {"tolerance": 0}
CONSTRAINTS = ["equalized_odds", "equal_opportunity", "demographic_parity"]


def held_out(table, share):
    return table.iloc[
        np.sort(train_test_split(np.arange(len(table)), test_size=share, random_state=42)[1])
    ]


def trained(strategy, **settings):
    return {
        "train": {
            "features": ["signal", "years"],
            "strategy": strategy,
            "stratify": False,
            **settings,
        }
    }


def expected_rates(**settings):
    """Accuracy, and each group's rates by label, on the rows that chose the cutoffs."""
    groups, scores = (TABLE.group == "B").to_numpy(int), TABLE.score.round(1).to_numpy()
    rows = Scored(scores, TABLE.label.to_numpy(), groups, groups >= 0, np.ones(len(groups)))
    rule = choose_cutoffs(rows, Mitigation(keep_selection_rate=False, **settings), 0)
    chance = pd.Series(
        sum(
            (groups == g) * p * (scores >= c)
            for g, mix in rule.items()
            for c, p in mix
            if c is not None
        )
    )
    accuracy = np.where(TABLE.label, chance, 1 - chance).mean()
    return accuracy, chance.groupby([TABLE.label, groups]).mean()


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_linear_program_matches_fairlearn(constraint):
    scores, labels = TABLE[["score"]].round(1), TABLE.label
    theirs = ThresholdOptimizer(
        estimator=LogisticRegression().fit(scores, labels),
        constraints=constraint.replace("equal_opportunity", "true_positive_rate_parity"),
        prefit=True,
    ).fit(scores, labels, sensitive_features=TABLE.group)
    drawn = (
        theirs.predict(scores, sensitive_features=TABLE.group, random_state=n) for n in range(20)
    )
    accuracy = np.mean([decisions == labels for decisions in drawn])
    assert expected_rates(constraint=constraint)[0] == pytest.approx(accuracy, abs=0.001)


def test_tolerance_and_target_recall_are_met():
    exact, _ = expected_rates()
    slack, rates = expected_rates(tolerance=0.05)
    assert max(np.ptp(rates[0]), np.ptp(rates[1])) == pytest.approx(0.05)
    assert slack > exact
    _, rates = expected_rates(constraint="equal_opportunity", target_recall=0.95)
    assert list(rates[1]) == pytest.approx([0.95, 0.95])


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize(
    "model", [BY_SCORE, trained("post_processing", test_size=0.4, validation_size=0.4)]
)
def test_post_processing_closes_the_held_out_gap(cli, model, constraint):
    remedy = cli.audit(TABLE, model=model, mitigation={"constraint": constraint} | EXACT).record[
        "remedy"
    ]
    before, after = (
        remedy[when]["gaps"][f"{constraint}_diff"]["value"] for when in ("before", "after")
    )
    assert after < 0.05 < 0.25 < before


def test_coarse_scores_get_a_reproducible_draw_for_each_row(cli):
    table = TABLE.assign(score=TABLE.score.round(1), case=TABLE.index)
    first, again = (cli.audit(table, model=BY_SCORE, mitigation=EXACT) for _ in range(2))
    assert first.gaps.equals(again.gaps)
    assert first.record["remedy"]["draw"] == "position"
    assert 0 < first.record["remedy"]["changed_share"] < first.record["remedy"]["randomised_share"]
    by_id = cli.audit(table, model=BY_SCORE, mitigation={"id": "case"} | EXACT)
    assert by_id.record["remedy"]["draw"] == "id"
    for ran in (first, by_id):
        assert abs(one(ran.gaps, metric="equalized_odds_diff").value) < 0.05


def test_a_small_group_borrows_cutoffs_and_the_report_says_so(cli):
    table = TABLE.assign(group=["C"] * 20 + [None] * 20 + list(TABLE.group[40:]))
    ran = cli.audit(table, pdf=True, model=BY_SCORE, mitigation={})
    cutoffs, text = ran.record["remedy"]["cutoffs"], " ".join(ran.pages)
    assert cutoffs["C"] == cutoffs["(unknown)"] == cutoffs["A"] != cutoffs["B"]
    assert "treated like the largest group: C" in text
    assert "may be unlawful in lending and hiring" in text


SERVE = """
import sys
sys.modules["pipeline"] = sys.modules["faircode"] = sys.modules["fairlearn"] = None
import mlflow, pandas as pd
rows = pd.read_csv("rows.csv")
for uri in sys.argv[1:]:
    print("".join(map(str, mlflow.pyfunc.load_model(uri).predict(rows))))
"""


@pytest.mark.slow
@pytest.mark.usefixtures("client")
def test_logged_rules_decide_alike_without_this_project(cli):
    table, inputs = TABLE.head(3000), TABLE[["signal", "years"]]
    base = LogisticRegression().fit(inputs, TABLE.label)
    mlflow.sklearn.save_model(base, "base", signature=infer_signature(inputs), pip_requirements=[])
    models = [trained("post_processing"), trained("in_processing"), BY_SCORE, {"uri": "base"}]
    sections = [{}, {}, {"test_size": 0.2}, {"test_size": 0.2}]
    runs = [
        cli.audit(table, tracked=True, model=model, mitigation=section)
        for model, section in zip(models, sections, strict=True)
    ]
    test = held_out(table, 0.2)
    test.to_csv("rows.csv", index=False)
    uris = [ran.printed("Model") for ran in runs]
    served = subprocess.check_output([sys.executable, "-c", SERVE, *uris], text=True).split()
    for ran, decisions in zip(runs, served, strict=True):
        expected = faircode.audit(test.label, list(decisions), test[["group"]])
        assert list(ran.rates.numerator) == list(expected.rates.numerator)
    remedy = runs[1].record["remedy"]
    gaps = [remedy[when]["gaps"]["equalized_odds_diff"]["value"] for when in ("before", "after")]
    assert gaps[1] < gaps[0] / 2

    rule = mlflow.pyfunc.load_model(uris[0])
    assert list(rule.predict(test[::-1]))[::-1] == list(rule.predict(test))
    with pytest.raises(ValueError, match="'z', a group that this model has no cutoff for"):
        rule.predict(test.assign(group="Z"))
    again = cli.audit(table, "--model", uris[0], mitigation={})
    assert again.gaps.equals(runs[0].gaps)
    other = cli.audit(table, "--model", uris[0], mitigation={"constraint": "demographic_parity"})
    assert other.refused("already mitigated")


def test_changing_test_labels_changes_no_cutoff_and_no_choice(cli):
    table = TABLE.head(4000)
    flipped = table.copy()
    flipped.loc[held_out(table, 0.2).index, "label"] ^= 1
    model = trained(["unawareness", "post_processing"], max_accuracy_loss=0.2)
    a, b = (cli.audit(t, model=model).record for t in (table, flipped))
    assert a["counts"] != b["counts"]
    assert a["remedy"]["cutoffs"] == b["remedy"]["cutoffs"]
    for x, y in zip(a["alternatives"], b["alternatives"], strict=True):
        assert (x["chosen"], x["validation"]) == (y["chosen"], y["validation"])


def test_a_grid_runs_nested_and_survives_a_failed_candidate(cli, client):
    settings = {"features": [], "proxies": ["signal"], "family": ["logistic_regression"]}
    model = trained(["baseline", "unawareness", "unawareness_proxy_removal"], **settings)
    ran = cli.audit(TABLE.head(3000), pdf=True, tracked=True, model=model)
    children = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{ran.printed('Run')}'")
    assert sorted(child.info.status for child in children) == ["FAILED", "FINISHED", "FINISHED"]
    assert set(zip(ran.gaps.model, ran.gaps.strategy, strict=True)) == {
        ("logistic_regression", "baseline"),
        ("logistic_regression", "unawareness"),
    }
    assert "[3/3]" in ran.err
    assert "least discriminatory: logistic regression with the groups as inputs" in " ".join(
        ran.pages
    )


@pytest.mark.parametrize("data", [{}, {"person": "person"}])
def test_ties_and_blank_ids_do_not_undo_the_rule(cli, data):
    table = people(80_000, gap=0.5).assign(person=lambda t: t.index.where(t.index % 2 == 0))
    noise = np.random.default_rng(0).normal(0, 0.3, len(table)) * (table.group == "B")
    table = table.assign(group=table.group + table.sex, score=(table.score + noise).round(2))
    ran = cli.audit(table, data=data, model=BY_SCORE, mitigation=EXACT)
    assert ran.record["remedy"]["after"]["gaps"]["equalized_odds_diff"]["value"] < 0.04


def test_demographic_parity_counts_unlabelled_rows(cli):
    table = TABLE.assign(
        label=TABLE.label.mask((TABLE.group == "B") & (TABLE.decision == 0) & (TABLE.index % 5 > 0))
    )
    ran = cli.audit(table, model=BY_SCORE, mitigation={"constraint": "demographic_parity"} | EXACT)
    assert abs(one(ran.gaps, metric="demographic_parity_diff").value) < 0.04


@pytest.mark.usefixtures("client")
def test_a_trained_model_is_audited_as_it_is_or_adjusted_on_its_held_out_rows(cli):
    config = cli.config(TABLE, model=trained("post_processing"), mitigation={})
    uri = cli("train", config, "--set", "model.train.strategy=unawareness").printed("Model")
    assert cli.write("audit", config, "--model", uri, "--no-tracking").record["remedy"] is None
    adjusted = cli.audit(TABLE, tracked=True, model={"uri": uri}, mitigation={})
    assert adjusted.record["provenance"]["data"]["rows_audited"] == 1200
    assert cli.audit(TABLE, "--model", adjusted.printed("Model")).gaps.equals(adjusted.gaps)


def overall(record, when, rate):
    return record["remedy"][when]["rates"][rate]["value"]


@pytest.mark.parametrize("attribute", ["race", "sex"])
def test_a_rare_outcome_is_not_mitigated_by_selecting_nobody(cli, real_data, attribute):
    ran = cli.audit(
        real_data / "hmda-scored.parquet", label={"column": "high_priced"}, favourable="negative",
        groups=[attribute], model={"score": {"column": "score_boosted", "threshold": 0.18}},
        mitigation={}, pdf=attribute == "sex",
    )  # fmt: skip
    assert overall(ran.record, "after", "selection_rate") == pytest.approx(0.248, abs=0.01)
    assert overall(ran.record, "after", "true_positive_rate") > 0.5
    assert attribute != "sex" or "Recall" in " ".join(ran.pages)


def test_in_processing_keeps_the_selection_rate_too(cli):
    table = people(24_000, gap=1.2).loc[lambda t: (t.label == 0) | (t.index % 6 == 0)]
    kept, free = (
        cli.audit(
            table, model=trained("in_processing"), mitigation={"keep_selection_rate": keep} | EXACT
        ).record
        for keep in (True, False)
    )
    before = overall(kept, "before", "selection_rate")
    assert overall(kept, "after", "selection_rate") == pytest.approx(before, rel=0.2)
    assert overall(free, "after", "selection_rate") < 0.7 * before


def test_the_search_does_not_reward_doing_nothing(cli):
    table = people(30_000, gap=0.8).loc[lambda t: (t.label == 0) | (t.index % 12 == 0)]
    table = table.assign(rare=(table.label == 1) & (table.index % 600 == 0))
    model = trained(
        ["unawareness", "unawareness_proxy_removal"],
        features=["rare"],
        proxies=["signal"],
        max_accuracy_loss=0.02,
    )
    candidates = cli.audit(table, model=model).record["alternatives"]
    assert [c["chosen"] for c in candidates] == [True, False]
    assert "decides alike for nearly all" in candidates[1]["error"]


def test_a_grid_in_which_all_do_next_to_nothing_has_no_winner(cli, real_data):
    features = ["loan_amount_std", "loan_to_value_ratio_std", "debt_to_income_ratio_std"]
    ran = cli.audit(
        real_data / "hmda-scored.parquet", label={"column": "high_priced"}, favourable="negative",
        groups=["race"], model=trained(["baseline", "unawareness"], features=features),
    )  # fmt: skip
    assert ran.refused("No usable candidate", "class_weight")


def test_a_few_people_with_many_rows_get_no_cutoffs_and_no_proxy_of_their_own():
    table = TABLE.head(3000).assign(person=lambda t: t.index)
    table.loc[:599, ["group", "person"]] = pd.DataFrame({"group": "C", "person": table.index % 3})
    settings = {"groups": ["group"], "favourable": "positive", "label": {"column": "label"}}
    data = {"path": "t.csv", "person": "person"}
    config = Config.model_validate({"name": "n", "data": data, "model": BY_SCORE} | settings)

    def sample(rows):
        groups = Grouping(pd.Categorical(rows.group).codes.astype(int), ("A", "B", "C"), "group")
        decided = rows.decision.to_numpy()
        coded = CodedRows(rows.label.to_numpy(), decided, (groups,), person=rows.person.to_numpy())
        return Sample(coded, rows[["group", "score"]])

    def cutoffs(rows):
        mitigator = Mitigator.of(sample(rows), config, audit_spec(config), ["group"], len(rows))
        return mitigator.post_process(
            sample(rows), rows.decision.to_numpy(), ["score"]
        ).rule.cutoffs

    relabelled = table.assign(label=table.label.where(table.person != 0, 1 - table.label))
    assert cutoffs(table) == cutoffs(relabelled)
    assert cutoffs(table)["C"] == cutoffs(table)["A"] != cutoffs(table)["B"]
    # Six people, so that both halves of the screen have some of them.
    table.loc[:599, "person"] = np.arange(600) % 6
    table.loc[:599, "score"] = 2.0
    found = screen_proxies(sample(table), ["group"], audit_spec(config))
    assert found
    assert "C" not in {proxy.group for proxy in found}
