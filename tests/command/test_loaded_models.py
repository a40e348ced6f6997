import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import faircode
from tests.support import people

TABLE = people(900, gap=0.8)
INPUTS = TABLE[["signal", "years"]]
QUICK = {"pip_requirements": []}


class Cutoff(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return pd.DataFrame({"why": "score", "prediction": model_input["score"] >= 0.5})


def counts(decisions):
    return list(faircode.audit(TABLE.label, decisions, TABLE[["group"]]).rates.numerator)


def test_four_sources_of_the_same_decisions_give_identical_results(cli, client, monkeypatch):
    monkeypatch.setattr("pipeline.sources.local.BATCH_ROWS", 250)
    with mlflow.start_run():
        logged = mlflow.pyfunc.log_model(
            name="model", python_model=Cutoff(), signature=infer_signature(TABLE[["score"]]),
            registered_model_name="cutoff", **QUICK,
        )  # fmt: skip
    client.set_registered_model_alias("cutoff", "champion", "1")
    counted = TABLE.value_counts(["group", "label", "decision"]).reset_index()
    runs = [
        cli.audit(TABLE),
        cli.audit(TABLE, model={"score": {"column": "score", "threshold": 0.5}}),
        cli.audit(counted, data={"count": "count"}),
        cli.audit(TABLE, model={"uri": "models:/cutoff/1"}),
        cli.audit(TABLE, "--model", f"runs:/{logged.run_id}/model"),
        cli.audit(TABLE, "--model", "models:/cutoff@champion", tracked=True),
    ]
    for ran in runs:
        assert all(ran.record[part] == runs[0].record[part] for part in ("counts", "results"))
        of_scores = "differs_at_equal_score"
        of_decisions = [own for own in ran.record["findings"] if own["code"] != of_scores]
        assert of_decisions == runs[0].record["findings"]
    assert "Scored 250 of 900 rows" in runs[3].err
    tags = client.get_model_version("cutoff", "1").tags
    assert tags["faircode.outcome"] == "warning"
    assert tags["faircode.audit_link"].endswith(runs[-1].printed("Run"))


def test_scikit_learn_with_text_classes_gives_decisions_and_scores(cli):
    words = TABLE.label.map({1: "good", 0: "poor"})
    model = LogisticRegression().fit(INPUTS, words)
    mlflow.sklearn.save_model(model, "model", **QUICK)
    table, label = TABLE.assign(label=words), {"column": "label", "positive": "good"}
    ran = cli.audit(table.rename(columns=str.upper), label=label, model={"uri": "model"})
    assert list(ran.rates.numerator) == counts(model.predict(INPUTS) == "good")
    assert ran.record["scores"]["groups"][0]["auc"]["value"] > 0.8
    assert "cannot tell whether the model was trained" in ran.record["notices"][0]["message"]
    stricter = cli.audit(table, label=label, model={"uri": "model", "threshold": 0.7})
    assert list(stricter.rates.numerator) == counts(model.predict_proba(INPUTS)[:, 0] >= 0.7)


def test_a_lightgbm_booster_is_cut_at_one_half(cli):
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(INPUTS, TABLE.label), 5
    )
    mlflow.lightgbm.save_model(booster, "model", signature=infer_signature(INPUTS), **QUICK)
    ran = cli.audit(TABLE, model={"uri": "model"})
    assert list(ran.rates.numerator) == counts(booster.predict(INPUTS) >= 0.5)
    assert "0.5 or more" in ran.record["provenance"]["model"]["description"]
    assert cli.audit(TABLE.drop(columns="years"), model={"uri": "model"}).refused(
        "no column 'years'"
    )


def test_a_model_without_column_names_needs_them_listed(cli):
    model = LogisticRegression().fit(INPUTS.to_numpy(), TABLE.label)
    mlflow.sklearn.save_model(model, "model", **QUICK)
    assert cli.audit(TABLE, model={"uri": "model"}).refused("model.inputs")
    with pytest.warns(UserWarning, match="feature names"):
        ran = cli.audit(TABLE, model={"uri": "model", "inputs": list(INPUTS)})
    assert list(ran.rates.numerator) == counts(model.predict(INPUTS.to_numpy()))
    assert cli.audit(TABLE, model={"uri": "model", "inputs": ["town"]}).refused("could not score")


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("uri", ["models:/absent/1", "no-folder", "runs:/" + "0" * 32 + "/model"])
def test_a_missing_model_is_bad_input(cli, uri):
    assert cli.audit(TABLE, "--model", uri).refused(uri)


class Probabilities(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return np.column_stack([1 - model_input["score"], model_input["score"]])


def test_unnamed_probabilities_are_not_guessed_for_another_positive_label(cli):
    mlflow.pyfunc.save_model(
        "m", python_model=Probabilities(), signature=infer_signature(TABLE[["score"]]), **QUICK
    )
    assert list(cli.audit(TABLE, model={"uri": "m"}).rates.numerator) == counts(TABLE.decision)
    zero = {"column": "label", "positive": 0}
    assert cli.audit(TABLE, label=zero, model={"uri": "m"}).refused("model.output")
    overall = cli.audit(TABLE, label=zero, model={"uri": "m", "output": 0}).record["counts"][
        "overall"
    ]
    assert overall["tp"] == ((TABLE.label == 0) & (TABLE.score <= 0.5)).sum()


class Typed(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        hired = (model_input["code"] == "1") & (model_input["day"].dt.month == 6)
        return np.where(hired, "hire", "pass")


def test_inputs_reach_the_model_in_its_own_types(cli):
    columns = [
        ColSpec("string", "code"),
        ColSpec("datetime", "day"),
        ColSpec("double", "extra", required=False),
    ]
    mlflow.pyfunc.save_model(
        "m", python_model=Typed(), signature=ModelSignature(Schema(columns)), **QUICK
    )
    table = TABLE.assign(code=TABLE.decision.astype(float), day="2024-06-01")
    table.to_parquet("t.parquet")
    model = {"uri": "m", "positive": "hire"}
    assert list(cli.audit("t.parquet", model=model).rates.numerator) == counts(TABLE.decision)
    assert cli.audit(table.assign(day="01/06/2024"), model=model).refused("'day'", "2026-12-31")


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(4, max_depth=30, random_state=0),  # many ties
        FixedThresholdClassifier(LogisticRegression(), threshold=0.5003),
    ],
)
def test_decisions_taken_from_scores_are_the_models_own(cli, model, positive):
    table = people(9000, gap=0.2).assign(label=lambda t: t.label.map({0: "no", 1: "yes"}))
    inputs = table[["signal", "years"]]
    model.fit(inputs[:1500], table.label[:1500])
    mlflow.sklearn.save_model(model, "m", pip_requirements=[], serialization_format="cloudpickle")
    label = {"column": "label", "positive": positive}
    expected = cli.audit(table.assign(decision=model.predict(inputs)), label=label).rates
    pd.testing.assert_frame_equal(cli.audit(table, model={"uri": "m"}, label=label).rates, expected)
