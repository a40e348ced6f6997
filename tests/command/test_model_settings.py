"""A model's settings have an effect or are refused, and the report is true of the model."""

import mlflow
import pytest

from faircode import InputError
from pipeline.config.loading import load_config
from pipeline.config.schema import Settings
from tests.support import EXAMPLES, people

GRID = {"strategy": ["baseline", "unawareness"]}
SCORE = {"score": {"column": "score", "threshold": 0.5}}


def train(**settings):
    return {"model": {"train": {"features": ["signal"], **settings}}}


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({"model": SCORE | {"drivers": False}}, "model.drivers"),
        ({"model": SCORE, "mitigation": {"inputs": "baseline"}}, "mitigation.inputs"),
        (train() | {"mitigation": {}}, "mitigation"),
        (train(**GRID) | {"mitigation": {"tolerance": 0.1}}, "mitigation.tolerance"),
        (
            train(strategy="post_processing") | {"mitigation": {"test_size": 0.3}},
            "mitigation.test_size",
        ),
        (
            train(strategy="in_processing") | {"mitigation": {"target_recall": 0.8}},
            "mitigation.target_recall",
        ),
        (train(validation_size=0.3), "model.train.validation_size"),
        (train(max_accuracy_loss=0.1), "model.train.max_accuracy_loss"),
        (train(categorical=["years"]), "model.train.categorical"),
        (train(stratify=False) | {"data": {"person": "who"}}, "model.train.stratify"),
    ],
)
def test_a_setting_without_an_effect_is_refused_but_can_be_stored(cli, settings, idle):
    with pytest.raises(InputError, match=f"{idle} has no effect"):
        load_config(cli.config("t.csv", **settings))
    whole = {"name": "n", "groups": ["group"], "favourable": "positive"} | settings
    assert Settings.model_validate(whole).name == "n"


def test_one_file_may_serve_runs_that_do_not_read_all_of_it(cli):
    plain = "model.train.strategy=baseline"
    for example in EXAMPLES.glob("*.yaml"):
        assert load_config(example).name
    assert load_config(EXAMPLES / "acs-income.yaml", changes=[plain]).mitigation
    one = [plain, "model.train.family=random_forest"]
    assert len(load_config(EXAMPLES / "compas-grid.yaml", changes=one).model.train.candidates) == 1
    chooses_by = {"constraint": "demographic_parity"}
    assert load_config(cli.config("t.csv", **train(**GRID), mitigation=chooses_by)).mitigation
    with pytest.raises(InputError, match="mitigation has no effect"):
        load_config(EXAMPLES / "lending.yaml", changes=[plain, "mitigation.tolerance=0.1"])
    quiet = cli.config("t.csv", model={"train": {}, "drivers": False})
    assert not load_config(quiet, model="m").model.drivers


@pytest.mark.usefixtures("cli", "client")
@pytest.mark.parametrize(
    ("model", "config", "reason"),
    [
        (None, {"model": {"threshold": 0.3}}, "model.threshold has no effect"),
        (len, {"model": {"output": "other"}}, "Give only one"),
        (len, {"threshold": 0.3, "model": {"threshold": 0.4}}, "Give only one"),
        (len, {"model": {"inputs": ["signal"]}}, "model.inputs has no effect"),
    ],
)
def test_the_evaluator_overrides_no_setting_in_silence(model, config, reason):
    with mlflow.start_run(), pytest.raises(InputError, match=reason):
        mlflow.models.evaluate(
            model, people(50), targets="label", predictions="decision", model_type="classifier",
            evaluators="faircode",
            evaluator_config={"groups": ["group"], "favourable": "positive"} | config,
        )  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (train(strategy="baseline"), "so each still uses a person’s group"),
        (train(features=["signal", "is_b"]), "is_b gives a group away"),
        ({"model": SCORE}, "cannot tell whether a person’s group went into the scores"),
        ({"model": SCORE, "mitigation": {}}, "Unlike the audited rule"),
    ],
)
def test_other_cutoffs_are_called_blind_to_the_group_only_if_they_are(
    cli, monkeypatch, settings, said
):
    monkeypatch.setattr("pipeline.report.render._pdf", lambda *_: b"")  # the page says the same
    table = people(1500, gap=0.8).assign(is_b=lambda t: t.group == "B")
    page = (cli.audit(table, pdf=True, **settings).folder / "report.html").read_text()
    assert said in page
    assert "None of these uses" not in page
