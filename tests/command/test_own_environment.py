"""`model.env_manager: uv`: the model decides in another process, exactly as it would there.

Building an environment takes long, so most tests let this one stand in for it.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import date
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn.base
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.environments import ENVIRONMENTS, Environment, save_old_models
from faircode import InputError
from pipeline.serving import environments, worker
from pipeline.serving.invocations import parsed_reply, request_body, rows_of
from pipeline.serving.own_environment import _type_of
from pipeline.tracking import served
from tests.support import PROJECT, needs, people

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*Add type hints")]

PEOPLE = people(3000, gap=0.6)
INPUTS = ["signal", "town"]
IN_ITS_OWN = {"uri": "m", "env_manager": "uv"}


@pytest.fixture
def this_environment(monkeypatch):
    monkeypatch.setattr(served, "python_of", lambda *_: Path(sys.executable))


def save_classifier(**options):
    encoder = OneHotEncoder(handle_unknown="ignore")
    preparation = make_column_transformer((encoder, ["town"]), remainder="passthrough")
    model = make_pipeline(preparation, LogisticRegression())
    model.fit(PEOPLE[INPUTS], PEOPLE.label.map({0: "repaid", 1: "defaulted"}))
    options = {"pip_requirements": [], "serialization_format": "pickle"} | options
    mlflow.sklearn.save_model(model, "m", **options)


def save_code(predict):
    """A model whose `predict` has this body."""
    Path("model_code.py").write_text(
        "import os, subprocess, time, mlflow\n"
        "class Model(mlflow.pyfunc.PythonModel):\n"
        "    def predict(self, context, model_input, params=None):\n"
        + "".join(f"        {line}\n" for line in predict)
        + "mlflow.models.set_model(Model())\n"
    )
    mlflow.pyfunc.save_model("m", python_model="model_code.py", pip_requirements=[])


def test_the_audit_is_that_of_the_model_loaded_here(cli, this_environment, client):
    """Its positive class is its first, and it never saw Nice in capitals."""
    save_classifier(pyfunc_predict_fn="predict_proba")
    client.create_registered_model("in-its-own")
    client.create_model_version("in-its-own", (cli.folder / "m").as_uri())
    table = PEOPLE.replace({"label": {0: "repaid", 1: "defaulted"}, "town": {"Nice": "NICE"}})
    label = {"column": "label", "positive": "defaulted", "negative": "repaid"}
    here = cli.audit(table, label=label, model={"uri": "m", "env_manager": "local"})
    before = psutil.Process().children()
    model = IN_ITS_OWN | {"uri": "models:/in-its-own/1"}
    there = cli.audit(table, tracked=True, label=label, model=model)
    assert psutil.Process().children() == before
    assert there.record["counts"] == here.record["counts"]
    assert there.record["findings"] == here.record["findings"]
    assert "unseen_values" in there.codes
    assert there.table("drivers.csv").equals(here.table("drivers.csv"))
    assert client.get_model_version("in-its-own", "1").tags["faircode.gate"] == "failed"


def test_categories_reach_lightgbm_and_missing_scores_are_said(cli, this_environment):
    inputs = PEOPLE[INPUTS].astype({"town": "category"})
    label = PEOPLE.label.where(PEOPLE.town != "Köln", 1)
    model = LGBMClassifier(n_estimators=10, verbose=-1).fit(inputs, label)
    options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
    signature = mlflow.models.infer_signature(PEOPLE[INPUTS])
    mlflow.lightgbm.save_model(model, "m", signature=signature, **options)
    ran = cli.audit(PEOPLE, model=IN_ITS_OWN)
    assert cli.decided(ran, PEOPLE, model.predict(inputs))
    assert {"own_environment", "no_scores_returned"} <= {n["code"] for n in ran.record["notices"]}


def test_a_model_may_print_and_return_its_rows_in_another_order(cli, this_environment):
    save_code(
        [
            "print('scoring')",
            "return model_input.sort_values('score').score.round(1).astype('float32')",
        ]
    )
    ran = cli.audit(PEOPLE, model=IN_ITS_OWN | {"inputs": ["score"], "threshold": 0.7})
    assert cli.decided(ran, PEOPLE, PEOPLE.score.round(1).astype("float32") >= 0.7)


def test_a_model_whose_process_dies_gives_an_error(cli, this_environment):
    save_code(["os._exit(1)"])
    ran = cli.audit(PEOPLE, model=IN_ITS_OWN | {"inputs": INPUTS})
    assert ran.refused("could not score the table", "ended without an answer")


def test_an_environment_with_another_version_does_not_pass(cli, this_environment, monkeypatch):
    """As where the requirements pin none, and so get the newest."""
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.3.2")
        save_classifier()
    table = PEOPLE.replace({"label": {0: "repaid", 1: "defaulted"}})
    label = {"column": "label", "positive": "defaulted", "negative": "repaid"}
    model = IN_ITS_OWN | {"positive": "defaulted", "negative": "repaid", "drivers": False}
    assert "other_library" in cli.audit(table, label=label, model=model).codes


def test_every_type_of_column_arrives_as_it_was():
    times = pd.to_datetime(["2026-03-29 01:30", None, "2026-10-25 00:00:00.25"], format="ISO8601")
    sent = pd.DataFrame(
        {
            "double": [0.1 + 0.2, np.nan, -np.inf],
            "whole double": [1.0, 2.0, 3.0],
            "float": np.array([0.1, 1e-30, np.nan], "float32"),
            "long": [2**62 + 1, -1, 0],
            "small": np.array([1, 2, 3], "int8"),
            "whole with blanks": pd.array([2**62 + 1, None, 0], "Int64"),
            "truth": [True, False, True],
            "truth with blanks": [True, np.nan, False],
            "text": ["007", None, "NaN\n\u2028"],
            "blank text": pd.array([None] * 3, "str"),
            "category": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
            "codes": pd.Categorical([7, None, 5], [7, 6, 5]),
            "time": times.as_unit("us"),
            "zoned": times.tz_localize("Europe/Paris").as_unit("us"),
            "day": [date(2026, 1, 2), np.nan, date(1900, 1, 1)],
            "bytes": [b"\xff\xfe", np.nan, b""],
            "list": [[1, 2], [], [3]],
        }
    )
    types = [_type_of(values) for _, values in sent.items()]
    request = parsed_reply(request_body(list(sent), rows_of(sent), types=types))
    arrived = worker._frame(request["dataframe_split"], request["types"], np.nan)
    pd.testing.assert_frame_equal(arrived, sent, check_exact=True)


def test_a_model_that_does_not_load_here_names_both_versions_and_the_setting(cli):
    save_classifier()
    metadata = mlflow.models.Model.load("m")
    metadata.flavors["sklearn"]["sklearn_version"] = "1.3.2"
    metadata.save("m/MLmodel")
    Path("m/model.pkl").write_bytes(b"csklearn.ensemble._gb_losses\nBinomialDeviance\n.")
    ran = cli.audit(PEOPLE, model={"uri": "m"})
    assert ran.refused("scikit-learn 1.3.2", version("scikit-learn"), "model.env_manager: uv")


def test_a_missing_uv_says_what_to_install(cli, monkeypatch):
    save_classifier()
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(cli.folder / "built"))
    monkeypatch.setattr(environments.shutil, "which", lambda *_, **__: None)
    assert cli.audit(PEOPLE, model=IN_ITS_OWN).refused("pip install uv")


def test_an_environment_is_kept_only_if_it_was_finished(tmp_path, monkeypatch):
    built = []

    def build(model, description, folder):
        built.append(folder)
        (folder / "environment" / "bin").mkdir(parents=True)
        (folder / "environment" / "bin" / "python").touch()
        if len(built) == 1:
            raise InputError("interrupted")

    def python_for(requirement):
        (tmp_path / "requirements.txt").write_text(requirement)
        return environments.python_of(tmp_path, "The model", tmp_path / "built")

    monkeypatch.setattr(environments, "_build", build)
    with pytest.raises(InputError):
        python_for("numpy==1.26.4")
    assert python_for("numpy==1.26.4") == python_for("numpy==1.26.4") != python_for("numpy==2.0")
    assert len(built) == 3


def wait_until(is_so, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def busy_audit(cli):
    """A real command, whose model has started a program of its own and is stuck."""
    save_code(["subprocess.Popen(['sleep', '99'])", "open('busy', 'w')", "time.sleep(99)"])
    starting = (
        "import sys, pathlib, pipeline.cli, pipeline.tracking.served as served;"
        "served.python_of = lambda *_: pathlib.Path(sys.executable); pipeline.cli.start()"
    )
    config = cli.config(PEOPLE, model=IN_ITS_OWN | {"inputs": INPUTS})
    words = [sys.executable, "-c", starting, "audit", config, "--no-tracking"]
    with subprocess.Popen(words, env=os.environ | {"PYTHONPATH": str(PROJECT)}) as command:
        try:
            wait_until(Path("busy").exists)
            yield command
        finally:
            command.kill()


@pytest.mark.parametrize(
    "ending", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_nothing_listens_and_nothing_outlives_the_command(cli, ending):
    with busy_audit(cli) as command:
        started = psutil.Process(command.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in started]
        assert not any(process.net_connections() for process in started)
        command.send_signal(ending)
        wait_until(lambda: all(map(has_ended, started)), seconds=20)


@pytest.fixture
def uv(cli, monkeypatch):
    needs(find_spec("uv"), "uv is not installed")
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(cli.folder / "built"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


def test_a_real_model_of_scikit_learn_1_3_and_mlflow_2_decides_as_it_did(cli, uv):
    table = PEOPLE[["group", "label", "signal", "years", "town"]].copy()
    table.loc[(table.index % 4 == 0) & (table.label == 1), "town"] = np.nan
    table.loc[::11, "signal"] = np.nan
    table.to_csv("table.csv", index=False)
    environment = Environment(ENVIRONMENTS["1.3"].pins, ["boosting", "linear"])
    save_old_models(environment, cli.folder / "table.csv", cli.folder)
    decided = pd.read_csv("boosting.csv")

    here = cli.audit(decided, model={"uri": "boosting"})
    assert here.refused("scikit-learn 1.3.2", version("scikit-learn"), "model.env_manager: uv")
    there = cli.audit(decided, model={"uri": "boosting", "env_manager": "uv"})
    assert cli.decided(there, decided, decided.decision)
    assert "other_library" not in there.codes
    assert there.record["provenance"]["model"]["libraries"]["mlflow"] == "2.9.2"
    assert set(there.table("drivers.csv").feature) == {"signal", "years", "town"}

    fitted_on_none = pd.read_csv("linear.csv")
    ran = cli.audit(fitted_on_none, model={"uri": "linear", "env_manager": "uv"})
    assert cli.decided(ran, fitted_on_none, fitted_on_none.decision)


def test_requirements_that_cannot_be_installed_are_named(cli, uv):
    save_classifier()
    Path("m/requirements.txt").write_text("numpy==1.26.4\nnumpy==2.0.0\n")
    assert cli.audit(PEOPLE, model=IN_ITS_OWN).refused("could not be built", "numpy==1.26.4")
