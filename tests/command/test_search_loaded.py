"""A search that starts from a loaded model, and the model that it registers."""

import subprocess
import sys

import lightgbm
import mlflow
import numpy as np
import pytest
import xgboost
from mlflow.models import infer_signature
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from pipeline.config.sections import Audit
from tests.search_support import applicants, candidates, held_out, summary

pytestmark = pytest.mark.slow

TABLE = applicants(8000)
EARLIER = applicants(4000, seed=1)
NUMBERS = ["biased", "sound"]
SEARCH = {"max_loss": 0.08, "without": ["family"]}
NO_PINS = {"pip_requirements": []}


def save_pipeline(folder):
    """It is given the group, names its columns, and has a function of its own."""
    inputs = EARLIER[["group", "town", *NUMBERS]]
    columns = make_column_transformer(
        (OneHotEncoder(), ["town"]),
        (FunctionTransformer(lambda rows: (rows == "B") * 1e-4), ["group"]),
        ("passthrough", NUMBERS),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(inputs, EARLIER.label)
    signature = infer_signature(inputs)
    mlflow.sklearn.save_model(
        model, folder, signature=signature, serialization_format="cloudpickle", **NO_PINS
    )


def with_categories():
    return EARLIER[[*NUMBERS, "town"]].astype({"town": "category"})


def save_lightgbm(folder):
    model = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=8, verbose=-1, n_jobs=1)
    mlflow.lightgbm.save_model(model.fit(with_categories(), EARLIER.label), folder, **NO_PINS)


def save_lightgbm_booster(folder):
    params = {"objective": "binary", "num_leaves": 8, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(params, lightgbm.Dataset(EARLIER[NUMBERS], EARLIER.label), 30)
    mlflow.lightgbm.save_model(booster, folder, **NO_PINS)


def save_xgboost(folder):
    model = xgboost.XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
    mlflow.xgboost.save_model(model.fit(EARLIER[NUMBERS], EARLIER.label), folder, **NO_PINS)


@pytest.mark.parametrize(
    "save", [save_pipeline, save_lightgbm, save_lightgbm_booster, save_xgboost]
)
def test_a_loaded_model_is_refitted_and_a_better_one_registered(cli, client, tmp_path, save):
    save(folder := str(tmp_path / "model"))
    ran = cli.audit(TABLE, tracked=True, model={"uri": folder}, search=SEARCH)
    tried = candidates(ran)
    assert not tried.note.str.contains("could not be fitted", na=False).any()
    assert tried.worst_gap[tried.chosen].item() < 1 < tried.worst_gap[0]
    # The copy is about as good as the original, and selects as many.
    seen = ran.record["search"]["confirmation"]
    assert seen["against_loaded"]["old"] == pytest.approx(
        seen["rates"]["accuracy"]["old"], abs=0.02
    )

    served = mlflow.pyfunc.load_model(ran.printed("Model"))
    inputs = served.metadata.get_input_schema().input_names()
    assert "group" not in inputs
    test = held_out(TABLE, Audit().seed)
    decisions = served.predict(test[inputs])
    assert np.mean(decisions == test.label) == pytest.approx(seen["rates"]["accuracy"]["new"])
    assert cli.audit(TABLE, "--model", ran.printed("Model")).gaps.equals(ran.gaps)


@pytest.mark.parametrize("source", ["loaded", "trained"])
def test_the_registered_model_runs_without_this_project(cli, client, tmp_path, source):
    save_pipeline(folder := str(tmp_path / "model"))
    model = {"uri": folder} if source == "loaded" else {"train": {}}
    ran = cli.audit(TABLE, tracked=True, model=model, search=SEARCH)
    TABLE.drop(columns=["group", "label"]).to_csv(tmp_path / "rows.csv", index=False)
    script = (
        "import sys; sys.modules.update(pipeline=None, faircode=None); import mlflow, pandas; "
        f"print(mlflow.pyfunc.load_model({ran.printed('Model')!r})"
        ".predict(pandas.read_csv('rows.csv')).mean())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == pytest.approx(candidates(ran).selection_rate[0], abs=0.04)


def test_where_nothing_is_better_the_loaded_version_gets_its_own_audit(cli, client):
    model = LogisticRegression().fit(EARLIER[["sound"]], EARLIER.label)
    name = cli.folder.name
    with mlflow.start_run():
        mlflow.sklearn.log_model(model, name="m", registered_model_name=name, **NO_PINS)
    uri = {"uri": f"models:/{name}/1"}
    ran = cli.audit(TABLE, tracked=True, model=uri, search=SEARCH, name=name)
    assert "This report audits the loaded model" in summary(ran)
    assert ran.gaps.equals(cli.audit(TABLE, model=uri).gaps)
    assert [own.version for own in client.search_model_versions(f"name = '{name}'")] == [1]


def test_a_candidate_must_beat_the_loaded_model_and_not_only_its_copy(cli, tmp_path):
    """The loaded model ignores the biased input, and a copy that is fitted here does not."""
    model = LogisticRegression().fit(EARLIER[NUMBERS].assign(biased=0.0), EARLIER.label)
    mlflow.sklearn.save_model(model, tmp_path / "model", **NO_PINS)
    ran = cli.audit(TABLE, model={"uri": str(tmp_path / "model")}, search=SEARCH)
    tried = candidates(ran)
    assert tried.worst_gap.min() < 1 < tried.worst_gap[0]
    assert "Nothing better was found" in summary(ran)


def test_a_found_model_is_never_taken_for_the_loaded_version(cli, client):
    model = LogisticRegression().fit(EARLIER[NUMBERS], EARLIER.label)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model, name="m", registered_model_name=cli.folder.name, **NO_PINS
        )
    ran = cli.audit(TABLE, model={"uri": logged.model_uri, "threshold": 0.7}, search=SEARCH)
    assert ran.record["search"]["confirmation"]
    assert ran.record["provenance"]["model"]["registered"] is None
    expected = (model.predict_proba(TABLE[NUMBERS])[:, 1] >= 0.7).mean()
    assert candidates(ran).selection_rate[0] == pytest.approx(expected, abs=0.03)


def test_a_model_that_cannot_be_refitted_is_refused(cli, tmp_path):
    model = LinearRegression().fit(EARLIER[NUMBERS], EARLIER.label)
    mlflow.sklearn.save_model(model, tmp_path / "model", **NO_PINS)
    ran = cli.audit(TABLE, model={"uri": str(tmp_path / "model"), "threshold": 0.5}, search={})
    assert ran.refused("it is no classifier", "model.train")
