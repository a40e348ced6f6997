"""A model from another environment: its versions are recorded, and it cannot pass here."""

import pickle
from importlib.metadata import version
from pathlib import Path

import mlflow
import pytest
import sklearn.base
from sklearn.linear_model import LogisticRegression

from pipeline.config.model_sections import Model
from pipeline.tracking.evaluated import UNNAMED, adopt_model
from pipeline.tracking.libraries import as_installed, other_versions
from pipeline.tracking.loading import load_model
from pipeline.training.training_note import NOTE_FILE
from tests.support import people

FAIR = people(8000)
MODEL = LogisticRegression().fit(FAIR[["signal"]], FAIR.label)
OLD_PINS = ["mlflow==2.9.2", "scikit-learn==1.3.2", "numpy==1.26.4", "absent-here==1.0"]
LOADED = {"uri": "m", "drivers": False}


def save(saved_with=None):
    """The pins are stale unless `saved_with` agrees, as MLflow itself notes the real version."""
    mlflow.sklearn.save_model(MODEL, "m", pip_requirements=OLD_PINS, serialization_format="pickle")
    if saved_with:
        metadata = mlflow.models.Model.load("m")
        metadata.flavors["sklearn"]["sklearn_version"] = saved_with
        metadata.save("m/MLmodel")


def test_a_model_saved_with_the_installed_version_passes(cli):
    save()
    record = cli.audit(FAIR, model=LOADED).record
    assert record["provenance"]["model"]["libraries"]["scikit-learn"] == version("scikit-learn")
    assert record["gate"]["failures"] == 0


def test_a_model_saved_with_another_version_does_not(cli):
    save("1.3.2")
    ran = cli.audit(FAIR, pdf=True, model=LOADED)
    assert ran.record["results"]["outcome"] == "inconclusive"
    assert cli("gate", ran.folder).code == 3
    assert f"1.3.2, and this audit ran it with {version('scikit-learn')}" in ran.pages[0]
    text = " ".join(ran.pages)
    assert "scikit-learn 1.3.2" in text.partition("Model saved with")[2]
    assert "None of these uses a person’s group" in text


class Wrapper(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.model = pickle.loads(Path(context.artifacts["model"]).read_bytes())

    def predict(self, context, model_input, params=None):
        return self.model.predict(model_input[["signal"]])


def test_an_old_estimator_inside_a_custom_model_is_found_without_any_pin(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.3.2")
        Path("old.pkl").write_bytes(pickle.dumps(MODEL))
    files = {"model": "old.pkl"}
    mlflow.pyfunc.save_model("m", python_model=Wrapper(), artifacts=files, pip_requirements=[])
    loaded = load_model(Model(uri="m", inputs=["signal"]), cli.folder, cli.folder)
    assert loaded.libraries["scikit-learn"] == "1.3.2"
    assert loaded.other_libraries == {"scikit-learn": version("scikit-learn")}


@pytest.mark.usefixtures("client")
def test_the_evaluator_goes_by_a_custom_models_pins(cli):
    Path("new.pkl").write_bytes(pickle.dumps(MODEL))
    with mlflow.start_run():
        logged = mlflow.pyfunc.log_model(
            python_model=Wrapper(), artifacts={"model": "new.pkl"}, pip_requirements=OLD_PINS
        )
    model = mlflow.pyfunc.load_model(logged.model_uri)
    loaded, _ = adopt_model(model, Model(uri=UNNAMED), FAIR, list(FAIR), cli.folder)
    assert list(loaded.other_libraries) == ["scikit-learn"]


def test_which_differences_count():
    installed = version("scikit-learn")
    assert other_versions({"scikit-learn": f"{installed}+cpu", "numpy": "1.26", "keras": "2"}) == {}
    assert other_versions({"scikit-learn": f"{installed}1"}) == {"scikit-learn": installed}
    assert list(other_versions({"xgboost": "1.7.6"})) == ["xgboost"]  # also as xgboost-cpu


def test_requirements_are_pinned_to_what_ran(tmp_path):
    address = f"own @ {tmp_path.as_uri()}"
    lines = ["numpy<2", "pandas[excel]==2.1 ; python_version > '3'", "-c constraints.txt", address]
    pins = [f"numpy=={version('numpy')}", f"pandas[excel]=={version('pandas')}", address]
    assert as_installed(lines) == pins


@pytest.mark.usefixtures("client")
def test_a_mitigated_old_model_can_be_installed_and_read_under_any_locale(cli, monkeypatch):
    save("1.3.2")
    table = people(1000, gap=0.8).replace({"label": {1: "remboursé", 0: "non"}})
    label = {"column": "label", "positive": "remboursé"}
    write_text = Path.write_text
    monkeypatch.setattr(
        Path, "write_text", lambda file, text, encoding="cp1252": write_text(file, text, encoding)
    )
    ran = cli.audit(table, tracked=True, label=label, model=LOADED, mitigation={})
    assert "other_library" in ran.codes
    folder = Path(mlflow.artifacts.download_artifacts(ran.printed("Model"), dst_path="new"))
    pins = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    assert pins == {name: version(name) for name in {*pins, "mlflow", "numpy", "scikit-learn"}}

    note = next(folder.rglob(NOTE_FILE))
    for encoding in ("utf-8", "cp1252"):  # the second as release 0.2.0 wrote it on Windows
        note.write_bytes(note.read_bytes().decode().encode(encoding))
        loaded = load_model(Model(uri=str(folder)), cli.folder, cli.folder)
        assert loaded.note.positive == ["remboursé"]
    assert list(loaded.other_libraries) == ["scikit-learn"]
