"""What a run's page and a version's page say."""

import os
import re

import mlflow
import pytest
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore
from mlflow.tracking._model_registry.utils import _get_store_registry
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support import one, people

TABLE = people(2000, gap=0.8)
TRAINED = {"train": {"features": ["signal", "group"], "strategy": "baseline"}}


def page(client, ran):
    return client.get_run(ran.printed("Run")).data.tags["mlflow.note.content"].replace("<br>", " ")


def test_a_runs_page_answers_without_the_pdf(cli, client):
    fair = cli.audit(people(2000), tracked=True)
    assert all(part in page(client, fair) for part in ("**Passes: ", "is not known"))
    ran = cli.audit(TABLE, "--baseline", fair.folder, tracked=True)
    text, recall = page(client, ran), one(ran.rates, group="A", rate="true_positive_rate")
    people_harmed = ran.record["results"]["harms"][0]["people"]
    ends = f"{recall.ci_low * 100:.1f}–{recall.ci_high * 100:.1f}"
    assert f"{recall.value:.1%} ({ends}) of {recall.denominator:,}" in text
    assert re.search(f"A .group.:.*\n.*Wrongly turned down.* about {people_harmed} more", text)
    assert re.search(
        "Fails: .*Warning: .*hides unequal errors between B.*What changed since.* widened from",
        text,
        re.DOTALL,
    )
    both = mlflow.load_table("gaps.json", [ran.printed("Run"), fair.printed("Run")], ["run_id"])
    own = both[both.run_id == ran.printed("Run")]
    assert own.value.tolist() == pytest.approx(ran.gaps.value.tolist())
    assert "more_cases" not in both
    metrics = client.get_run(ran.printed("Run")).data.metrics
    assert all(key.startswith("_/") for key in sorted(metrics)[:7])
    assert metrics["_/odds gap"] == metrics["worst_equalized_odds_gap"]


def test_long_and_odd_names_stay_text_and_fit(cli, client):
    names = [f"[{n}](http://x.example) | <b>{'long ' * 30}" for n in range(30)]
    table = people(9000, gap=1).assign(many=lambda t: [names[n] for n in t.years])
    text = page(client, cli.audit(table, tracked=True, groups=["group", "many"]))
    assert not re.search(r"(?<!\\)[\[<]", text)
    assert (len(text) < 5000, "**Who is worse off**" in text) == (True, True)


def test_a_failed_run_gives_its_reason_and_nobodys_value(cli, client):
    table = TABLE.assign(label=[f"name{n}.example" for n in TABLE.index])
    for settings, reason in (({}, "Say which values mean yes"), ({"groups": ["nope"]}, "'nope'")):
        assert cli.audit(table, tracked=True, **settings).code == 2
        [run] = client.search_runs(["0"], max_results=1)
        assert reason in run.data.tags["mlflow.note.content"]
        assert ".example" not in str(run.data.tags)


def test_a_run_of_the_gate_alone(cli, client, monkeypatch):
    ran, run_id = cli.audit(TABLE), client.create_run("0").info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    assert cli("gate", ran.folder).code == 3
    run = client.get_run(run_id)
    assert (run.info.status, run.data.tags["faircode.gate"]) == ("FAILED", "failed")
    assert run.data.tags["faircode.decision"] == "fail"
    assert run.data.tags["mlflow.note.content"].startswith(f"**{ran.record['gate']['summary']}**")
    assert "unequal errors between B and A (group)" in run.data.tags["mlflow.note.content"]


class Catalog(SqlAlchemyStore):
    """A stand-in with Unity Catalog's rules for names, tags and stages."""

    def refuse(self, is_wrong):
        if is_wrong:
            raise mlflow.MlflowException("Against the catalog's rules", INVALID_PARAMETER_VALUE)

    def create_registered_model(self, name, *others, **more):
        self.refuse(name.count(".") != 2)
        return super().create_registered_model(name, *others, **more)

    def set_model_version_tag(self, name, version, tag):
        self.refuse(re.search(r"[.,\-=/:]", tag.key) or len(tag.value) > 256)
        super().set_model_version_tag(name, version, tag)

    def get_latest_versions(self, *_, **__):
        self.refuse(True)


@pytest.fixture(params=["mlflow", "catalog"])
def registry(request, client, monkeypatch):
    if request.param == "catalog":
        store = Catalog(os.environ["MLFLOW_TRACKING_URI"])
        monkeypatch.setattr(_get_store_registry(), "get_store", lambda *_, **__: store)
        monkeypatch.setattr("pipeline.tracking.saving.get_registry_uri", lambda: "databricks-uc")
    return request.param


@pytest.mark.slow
def test_a_version_links_to_each_audit_and_its_pdf(cli, registry):
    client, name = mlflow.MlflowClient(), f"bank.risk.{registry}"
    if registry == "catalog":
        refused = cli.audit(TABLE, tracked=True, model=TRAINED)
        assert refused.refused("catalog.schema.model")
        assert "Reading" not in refused.err
    uri = cli("train", cli.config(TABLE, name=name, model=TRAINED)).printed("Model")
    client.update_model_version(name, "1", "Ours.\n\n- a point")
    first, second = (
        cli.audit(TABLE, "--model", uri, tracked=True, name=name, groups=[g])
        for g in ("group", "sex")
    )
    assert (
        "It is given group as an input" in page(client, first),
        "It is given none of the audited groups" in page(client, second),
    ) == (True, True)
    runs = [ran.printed("Run") for ran in (first, second)]
    assert [client.get_run(run).info.run_name for run in runs] == [
        f"{name} v1",
        f"{name} v1, audit 2 by sex",
    ]
    assert cli.write("report", runs[1]).code == 0
    version = client.get_model_version(name, "1")
    assert version.description.startswith(
        "Undecided (fairness decision)\n\nOurs.\n\n- a point\n\n**Fairness audits**"
    )
    links = re.findall(r"\]\(/#/experiments/0/runs/(.*?)\)", version.description)
    assert sorted(links) == sorted([*runs, f"{runs[1]}/artifacts/report.pdf"])
    assert "report.pdf" in {file.path for file in client.list_artifacts(runs[1])}
    assert "report.pdf" in page(client, second)
    assert version.tags["faircode_gate" if registry == "catalog" else "faircode.gate"] == "failed"
    assert all(run in cli("gate", uri).out for run in runs)
    cli.audit(TABLE, "--model", uri, "--replace", tracked=True, name=name)
    assert client.get_model_version(name, "1").description.count("(retired)") == 2


def test_a_models_own_words_do_not_reach_a_failed_run(cli, client):
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(TABLE[["years"]], TABLE.label)
    mlflow.sklearn.save_model(model, "m", pip_requirements=[], serialization_format="cloudpickle")
    ran = cli.audit(TABLE.assign(years=8675309), "--model", "m", tracked=True)
    [run] = client.search_runs(["0"], max_results=1)
    assert (ran.refused("8675309"), "8675309" in str(run.data.tags)) == (True, False)
    assert "could not score" in run.data.tags["faircode.error"]
