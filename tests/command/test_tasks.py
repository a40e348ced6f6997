import mlflow
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LinearRegression, LogisticRegression

from pipeline import log_audit
from tests.library.test_classes import TIERS, tiers
from tests.library.test_probabilities import blurred
from tests.library.test_regression import prices
from tests.support import one

AMOUNTS = {"task": "regression", "favourable": "lower", "groups": {"group": {"reference": "A"}}}
CLASSES = {"task": "multiclass", "favourable": ["approve"], "groups": {"group": {"reference": "A"}}}
ESTIMATED = {"race": {"probabilities": {"A": "p_a", "B": "p_b"}, "reference": "A"}}


def gate(cli, ran, **policy):
    (cli.folder / "policy.yaml").write_text(yaml.safe_dump(policy))
    return cli("gate", ran.folder, "--config", "policy.yaml")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "told"),
    [
        ("pricing", "Mean absolute error is similar for Riverside"),
        ("three-way", "classed as “approve”"),
        ("estimated-groups", "assuming that those are right"),
    ],
)
def test_each_example_says_it_on_page_one_and_verifies(cli, example, told):
    ran = cli.write("run", f"examples/{example}.yaml", "--no-tracking")
    assert told in ran.pages[0]
    assert "Sign-off" in "".join(ran.pages[:2])
    assert cli("verify", ran.folder / "report.pdf").code == 0


def test_a_dearer_price_fails_the_gate_and_is_worse_than_the_baseline(cli):
    fair = cli.audit(prices(20_000), **AMOUNTS)
    dear = cli.audit(prices(20_000, gap=0.9), "--baseline", fair.folder, pdf=True, **AMOUNTS)
    assert (cli("gate", fair.folder).code, cli("gate", dear.folder).code) == (0, 3)
    change = one(dear.table("changes.csv"), metric="mean_prediction_diff")
    assert (change.change, change.verdict) == (pytest.approx(0.9), "worse")
    assert "points" not in " ".join(dear.pages)
    assert gate(cli, dear, audit={"tolerance": 2}, gate={"no_regression": False}).code == 0
    assert gate(cli, fair, gate={"tolerances": {"mean_error_diff": 0.001}}).code == 3
    assert gate(cli, fair, gate={"metrics": ["equalized_odds_diff"]}).refused(
        "task regression has no"
    )


def test_a_class_fails_the_gate_until_it_is_waived(cli):
    table = tiers(40_000)
    fair = cli.audit(table, **CLASSES)
    table.loc[
        (table.group == "B") & (table.decision == "refer") & (table.years < 12), "decision"
    ] = "decline"
    worse = cli.audit(table, "--baseline", fair.folder, **CLASSES)
    assert cli("gate", fair.folder).code == 0
    assert "for “refer”" in cli("gate", worse.folder).out
    assert set(worse.table("changes.csv").query("verdict == 'worse'")["class"].dropna()) == {
        "refer",
        "decline",
    }
    waivers = [
        {"attribute": "group", "group": "B", "of_class": name, "reason": "Known"}
        | {"metric": "equalized_odds_diff", "ceiling": 0.6}
        for name in TIERS[1:].tolist()
    ]
    policy = {"metrics": ["equalized_odds_diff"]}
    assert gate(cli, worse, gate=policy | {"waive": waivers[:1]}).code == 3
    assert gate(cli, worse, gate=policy | {"waive": waivers}).code == 0


def test_estimated_groups_pass_only_with_a_waiver_and_never_in_the_laws_tables(cli):
    table = blurred(30_000)
    ran = cli.audit(
        table,
        groups=ESTIMATED | {"sex": {}},
        model={"score": {"column": "score", "threshold": 0.5}},
    )
    assert "Never cleared" in cli("gate", ran.folder).out
    assert (
        gate(cli, ran, gate={"waive": [{"attribute": "race", "group": "B", "reason": "BISG"}]}).code
        == 0
    )
    assert cli.audit(table, groups=ESTIMATED | {"sex": {}}, report={"local_law_144": True}).refused(
        "local_law_144", "probabilities"
    )


@pytest.mark.parametrize(
    ("table", "settings"), [(prices(gap=0.5), AMOUNTS), (tiers(gap=0.5), CLASSES)]
)
def test_a_model_is_trained_logged_and_audited_again_on_its_held_out_rows(
    cli, client, table, settings
):
    table = table.assign(signal=table.signal + table.index / 1e4)
    trained = cli.audit(
        table, tracked=True, model={"train": {"features": ["signal", "years", "town"]}}, **settings
    )
    loaded = cli.audit(table, model={"uri": trained.printed("Model")}, **settings)
    pd.testing.assert_frame_equal(loaded.gaps, trained.gaps)
    logged, gap = client.get_run(trained.printed("Run")).data.metrics, trained.gaps.iloc[-1]
    of_class = f"{gap['class']}/" if "class" in gap else ""
    assert logged[f"group/b/{of_class}{gap.metric}.ci_low"] == pytest.approx(gap.ci_low)


def test_loaded_models_give_the_audit_of_their_own_predictions(cli):
    for name, table, model, settings, function in (
        ("amounts", prices(), LinearRegression(), AMOUNTS, "predict"),
        ("chances", tiers(gap=0.4), LogisticRegression(), CLASSES, "predict_proba"),
    ):
        model.fit(inputs := table[["signal", "years"]], table.label)
        mlflow.sklearn.save_model(
            model,
            name,
            pyfunc_predict_fn=function,
            pip_requirements=[],
            serialization_format="cloudpickle",
        )
        expected = cli.audit(table.assign(decision=model.predict(inputs)), **settings).gaps
        pd.testing.assert_frame_equal(
            cli.audit(table, model={"uri": name}, **settings).gaps, expected
        )
    assert cli.audit(prices(), model={"uri": "chances"}, **AMOUNTS).refused("is a classifier")
    renamed = tiers().assign(label=lambda t: t.label.factorize()[0] + 1)
    settings = CLASSES | {"model": {"uri": "chances"}, "favourable": [1]}
    assert cli.audit(renamed, **settings).refused("has an output for each of")


def test_a_class_that_only_withheld_rows_have_is_not_named(cli):
    table = tiers()
    table.loc[:1, ["group", "decision"]] = ["X", "fraud"]
    ran = cli.audit(table, **CLASSES)
    assert ran.record["counts"]["classes"] == ["approve", "decline", "refer"]
    assert "fraud" not in str(ran.record)


@pytest.mark.parametrize(("table", "settings"), [(prices(gap=1), AMOUNTS), (tiers(gap=1), CLASSES)])
def test_small_groups_are_withheld_for_every_task(cli, table, settings):
    table = table.assign(group=table.group.mask(table.index < 3, "C"))
    table.loc[table.index[(table.group == "B") & (table.town == "Nice")][2:], "town"] = "Köln"
    ran = cli.audit(table, pdf=True, **settings | {"groups": ["group", "town"]})
    assert ran.rates.query("group in ('C', 'B × Nice')").value.isna().all()
    assert "C" not in ran.record["counts"]["attributes"][0]["pictures"]
    assert "flagged" in set(ran.gaps.query("group == 'B × Århus'").verdict)


def test_a_script_logs_any_task(cli, client):
    table = tiers(gap=0.5)
    with mlflow.start_run() as run:
        log_audit(
            table.label,
            table.decision,
            table[["group"]],
            name="tiers",
            task="multiclass",
            order=TIERS.tolist(),
        )
    assert client.get_run(run.info.run_id).data.tags["faircode.gate"] == "failed"


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        (AMOUNTS | {"mitigation": {}}, ["task: regression", "mitigation"]),
        (
            CLASSES | {"model": {"train": {"strategy": "post_processing"}}},
            ["task: multiclass", "mitigation"],
        ),
        (AMOUNTS | {"model": {"score": {"column": "score", "threshold": 1}}}, ["model.prediction"]),
        (AMOUNTS | {"favourable": "positive"}, ["'higher', 'lower'"]),
        (CLASSES | {"order": TIERS.tolist()}, ["one of favourable"]),
        ({"groups": ESTIMATED, "model": {"train": {}}}, ["probabilities", "training"]),
    ],
)
def test_what_is_not_supported_is_refused_by_name(cli, settings, phrases):
    assert cli.audit(prices(50), **settings).refused(*phrases)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (AMOUNTS, "task: regression does not take monitoring."),
        (CLASSES, "task: multiclass does not take monitoring."),
        ({"groups": ESTIMATED}, "groups.race.probabilities do not go with monitoring."),
    ],
)
def test_monitoring_refuses_what_it_cannot_follow(cli, settings, message):
    config = cli.config(prices(50).assign(day="2026-01-01"), data={"period": "day"}, **settings)
    assert cli.write("monitor", config, "--no-tracking").refused(message)


def test_a_policy_cannot_ask_for_what_the_task_lacks(cli):
    ran = cli.audit(prices(200), "--no-tracking", **AMOUNTS)
    assert gate(cli, ran, audit={"intervals": "bootstrap"}).refused("does not take bootstrap")


@pytest.mark.parametrize(
    ("file", "filled", "expected"),
    [
        ("lsac.csv", "higher", "mean_error_diff"),
        ("drug-multiclass.csv", "[never]", "past"),
        ("compas-surname-proxy.csv", None, "probabilities: {White: pr_white, Black: pr_black"),
    ],
)
def test_init_recognises_each(cli, real_data, file, filled, expected):
    assert cli("init", real_data / file).code == 0
    text = (cli.folder / "audit.yaml").read_text()
    if filled:
        ran = cli.write("audit", "audit.yaml", "--no-tracking", "--set", f"favourable={filled}")
        text = ran.gaps.to_csv()
    assert expected in text
