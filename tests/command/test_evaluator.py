"""mlflow.models.evaluate gives the command's audit, and only to those who ask."""

import os
import subprocess
import sys
from itertools import count

import mlflow
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from faircode import InputError
from pipeline import log_audit
from tests.support import FIVE_FILES, pdf_pages, people

TABLE = people(1500, gap=0.8)
ASKED = {"groups": ["group"], "favourable": "positive"}
NUMBERS = count()


def evaluate(model, table, config=ASKED, evaluators=("faircode",), **more):
    with mlflow.start_run() as run:
        returned = mlflow.models.evaluate(
            model,
            table,
            targets="label",
            model_type="classifier",
            evaluators=evaluators and list(evaluators),
            evaluator_config=config and {"faircode": config},
            **more,
        )
    return returned, mlflow.get_run(run.info.run_id)


def registered(labels=TABLE.label):
    name, model = f"evaluated-{next(NUMBERS)}", LogisticRegression().fit(TABLE[["signal"]], labels)
    with mlflow.start_run():
        info = mlflow.sklearn.log_model(
            model, name="m", pip_requirements=[], registered_model_name=name
        )
    return name, info, model


def assert_same(client, run, ran):
    theirs = client.get_run(ran.printed("Run")).data
    assert {key: run.data.metrics[key] for key in theirs.metrics} == theirs.metrics
    for tag in ("faircode.outcome", "faircode.warning", "faircode.gate"):
        assert run.data.tags[tag] == theirs.tags[tag]
    assert {file.path for file in client.list_artifacts(run.info.run_id)} >= FIVE_FILES


def test_static_predictions_and_scores(cli, client):
    returned, run = evaluate(None, TABLE, predictions="decision")
    assert_same(client, run, cli.audit(TABLE, tracked=True))
    assert returned.metrics == run.data.metrics
    _, run = evaluate(None, TABLE, ASKED | {"threshold": 0.7}, predictions="score")
    scored = {"score": {"column": "score", "threshold": 0.7}}
    assert_same(client, run, cli.audit(TABLE, tracked=True, model=scored))


def test_a_registered_model_with_named_classes(cli, client):
    table = TABLE.assign(label=TABLE.label.map({1: "good", 0: "poor"}))
    name, _, _ = registered(table.label)
    _, run = evaluate(uri := f"models:/{name}/1", table, ASKED | {"positive": "good", "out": "o"})
    assert f"{name}, version 1" in pdf_pages("o/report.pdf")[0]
    assert (cli("verify", "o/report.pdf").code, cli("gate", uri).code) == (0, 3)
    label = {"column": "label", "positive": "good"}
    assert_same(client, run, cli.audit(table, "--model", uri, tracked=True, label=label))
    assert len(client.get_metric_history(run.info.run_id, "group/b/auc")) == 1


def test_a_model_trained_here_is_not_audited_on_its_training_rows(cli, client):
    ran = cli.audit(TABLE, tracked=True, model={"train": {"features": ["signal", "town"]}})
    _, run = evaluate(ran.printed("Model"), TABLE)
    assert (
        run.data.metrics["overall_accuracy.denominator"]
        == ran.record["provenance"]["data"]["rows_audited"]
    )


@pytest.mark.usefixtures("cli", "client")
def test_it_runs_only_when_asked_and_then_never_silently_skips():
    table = TABLE[["label", "decision"]].assign(group=TABLE.years % 2)
    returned, run = evaluate(None, table, None, None, predictions="decision")
    assert "accuracy_score" in returned.metrics
    assert not [key for key in run.data.tags if key.startswith("faircode")]
    for config, reason in (
        (None, "Name the group columns"),
        (ASKED | {"tolerence": 1}, "tolerance"),
    ):
        with pytest.raises(InputError, match=reason):
            evaluate(None, table, config, ["faircode", "default"], predictions="decision")


@pytest.mark.slow
@pytest.mark.usefixtures("client")
def test_beside_someones_own_pipeline(cli):
    (cli.folder / "pipeline.py").write_text("MINE = True")
    TABLE[["group", "label", "decision"]].to_csv("t.csv", index=False)
    (cli.folder / "script.py").write_text(f"""
import sys, mlflow, pandas, pipeline
from mlflow.models.evaluation import evaluator_registry
assert "faircode_mlflow" in sys.modules and "faircode" not in sys.modules
found = mlflow.models.evaluate(
    lambda rows: rows.decision, pandas.read_csv("t.csv"), targets="label", model_type="classifier",
    evaluators="faircode", evaluator_config={ASKED},
)
assert sys.modules["pipeline"].MINE
print(found.metrics["overall_accuracy"])
""")
    printed = subprocess.check_output([sys.executable, "script.py"], text=True, env=os.environ)
    assert float(printed) == pytest.approx((TABLE.label == TABLE.decision).mean())


def test_log_audit_names_the_version(cli, client):
    name, info, model = registered()
    call = {"name": "n", "favourable": "positive", "out": "o"}
    log_audit(TABLE.label, model.predict(TABLE[["signal"]]), TABLE.group, model=info, **call)
    assert f"{name}, version 1" in pdf_pages("o/report.pdf")[0]
    assert client.get_model_version(name, "1").tags["faircode.gate"] == "failed"
    assert "Warning: similar accuracy hides" in cli("gate", f"models:/{name}/1").out
    for wrong, reason in (
        (model, "give a URI"),
        (f"models:/{name}/9", "not in the model registry"),
    ):
        with pytest.raises(InputError, match=reason):
            log_audit(TABLE.label, TABLE.decision, TABLE.group, model=wrong, **call)
    _, other, _ = registered()
    log_audit(TABLE.label, TABLE.decision, TABLE.group, model=f"runs:/{other.run_id}/m", **call)
    assert "version 1" in pdf_pages("o/report.pdf")[0]


@pytest.mark.slow
@pytest.mark.usefixtures("cli", "client")
@pytest.mark.parametrize(
    ("function", "more"),
    [
        (lambda rows: TABLE.decision.loc[rows.index].to_numpy(), {}),
        (lambda rows: rows.decision.sort_values(), {}),
        (lambda rows: 1 - rows.score, {"threshold": 0.5, "model": {"positive": 0}}),
    ],
)
def test_a_function_gets_the_frame_itself(function, more):
    odd = {"band": pd.cut(TABLE.years, 2), "mixed": [1, "a"] * 750}
    table = TABLE.assign(**odd).sample(frac=1, random_state=0)
    returned, _ = evaluate(function, table, ASKED | more | {"groups": ["group", "band"]})
    selected = TABLE.decision[TABLE.group == "B"].mean()
    assert returned.metrics["group/b/selection_rate"] == pytest.approx(selected, abs=0.002)


def test_each_version_keeps_its_own_audit(cli, client):
    unfair, fair = (f"models:/{registered()[0]}/1" for _ in range(2))
    with pytest.raises(InputError, match="not the model that is evaluated"):
        evaluate(unfair, TABLE, ASKED | {"model": fair})
    options = {"targets": "label", "model_type": "classifier", "evaluators": "faircode"}
    with mlflow.start_run() as run:
        for uri, table in ((unfair, TABLE), (fair, people(8000))):
            mlflow.models.evaluate(uri, table, evaluator_config=ASKED, **options)
    assert [cli("gate", uri).code for uri in (unfair, fair)] == [3, 0]
    [child] = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    assert child.data.metrics["gate_passed"] == 1


@pytest.mark.usefixtures("client")
def test_a_custom_model_with_a_signature_and_several_outputs(cli):
    class Custom(mlflow.pyfunc.PythonModel):
        def predict(self, context, rows, params=None):
            return pd.DataFrame({"reason": rows.group, "ok": rows.signal > 0})

    signature = mlflow.models.infer_signature(TABLE[["group", "signal"]])
    mlflow.pyfunc.save_model("m", python_model=Custom(), signature=signature, pip_requirements=[])
    returned, run = evaluate(str(cli.folder / "m"), TABLE, predictions="ok")
    assert returned.metrics["overall_selection_rate.numerator"] == (TABLE.signal > 0).sum()
    assert "It is given group as an input" in run.data.tags["mlflow.note.content"]
