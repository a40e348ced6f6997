"""`status`, and monitoring that follows a version."""

import json
import shutil
import subprocess
from datetime import timedelta

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.entities.model_registry.model_version_search import ModelVersionSearch
from mlflow.entities.model_registry.registered_model_search import RegisteredModelSearch
from mlflow.store.entities import PagedList
from mlflow.tracking._model_registry.utils import _get_store_registry

from pipeline.record.migration import parse_any, parse_record
from pipeline.record.summary.worst_harm import worst_harm
from pipeline.review.recomputation import recomputed
from tests.command.approval_support import ACCEPT, SOON, TODAY, Version, flat, on_day, record_of
from tests.command.test_approval import UNFAIR, denied
from tests.command.test_mlflow_pages import Catalog
from tests.support import needs, pdf_pages, people, write_no_report

ODD_NAME = '=1+1 <b>"李"</b> 🦊'


class SearchedCatalog(Catalog):
    """Unity Catalog's searches give no tags or aliases, take no order, and need a model's name."""

    def search_registered_models(self, filter_string=None, *others, **more):
        found = super().search_registered_models(None, *others, **more)
        return PagedList([RegisteredModelSearch(own.name) for own in found], found.token)

    def search_model_versions(
        self, filter_string=None, max_results=None, order_by=None, page_token=None
    ):
        self.refuse(order_by or not filter_string.startswith("name="))
        found = super().search_model_versions(filter_string, max_results, None, page_token)
        versions = [ModelVersionSearch(own.name, own.version, 0) for own in found]
        return PagedList(versions, found.token)


@pytest.fixture(params=["mlflow", "catalog"])
def own_registry(request, client, store, tmp_path, monkeypatch):
    """An empty one, since `status` lists every model."""
    shutil.copy(store / "mlflow.db", tmp_path / "registry.db")
    uri = f"sqlite:///{tmp_path}/registry.db"
    monkeypatch.setattr("mlflow.tracking._model_registry.utils._registry_uri", uri)
    for model in mlflow.MlflowClient().search_registered_models(max_results=1000):
        mlflow.MlflowClient().delete_registered_model(model.name)
    if request.param == "catalog":
        catalog = SearchedCatalog(uri)
        monkeypatch.setattr(_get_store_registry(), "get_store", lambda *_, **__: catalog)
    return request.param


def test_status_lists_what_serves_unapproved_first_from_tags_alone(cli, own_registry, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.inventory.PAGE", 2)
    assert cli("status").out.startswith("The registry has no model versions.")
    served = Version(cli, "bank.a.loans").audited(**UNFAIR)
    served.approve(*ACCEPT, "--alias", "champion", by=ODD_NAME)
    for _ in range(2):
        Version(cli, "bank.a.loans").audited()
    assert cli("status", "--out", "out").code == 0

    unaudited, unapproved, edited = (Version(cli, f"bank.b.{name}") for name in "xyz")
    unapproved.audited().client.delete_model_version_tag(
        *unapproved.key, next(key for key in unapproved.now.tags if key.endswith("audit_date"))
    )
    edited.client.set_model_version_tag(*edited.key, f"faircode_approval_{'a' * 32}", "yes")
    for version in (unaudited, unapproved, edited):
        version.client.set_registered_model_alias(version.name, "champion", "1")
    for name in ("download_artifacts", "list_artifacts"):
        monkeypatch.setattr(mlflow.MlflowClient, name, denied)
    on_day(monkeypatch, TODAY + timedelta(days=30))
    ran = cli("status", "--out", "out")

    table = pd.read_csv("out/status.csv", dtype=str, keep_default_na=False)
    expected = {
        "model": ["bank.b.x", "bank.b.y", "bank.b.z", "bank.a.loans", "bank.a.loans"],
        "version": ["1", "1", "1", "1", "3"],
        "aliases": ["champion"] * 4 + [""],
        "decision": ["", "pass", "", "fail", "pass"],
        "audited": ["", str(TODAY), "", str(TODAY), str(TODAY)],
        "approved_by": ["", "", "", f"'{ODD_NAME}", ""],
        "until": ["", "", "", SOON, ""],
        "alarm": [""] * 5,
        "audit_age_days": ["", "30", "", "30", "30"],
    }
    assert (ran.code, table[list(expected)].to_dict("list")) == (3, expected)
    assert table.attention.astype(bool).tolist() == [True, True, True, False, False]
    harm = table.worst_harm[3]
    assert (harm.startswith("A (group): "), "points" in harm) == (True, True)
    [page] = pdf_pages("out/status.pdf")
    for text in (flat(ran.out), page):
        assert "3 versions serve without an audit or an approval in force." in text
        assert text.index("bank.b.x") < text.index("bank.a.loans") < text.index(harm[:25])
        assert '=1+1 <b>"' in text

    if own_registry == "mlflow":
        needs(shutil.which("verapdf"), "veraPDF is not on PATH")
        checked = subprocess.run(
            ["verapdf", "-f", "ua1", "out/status.pdf"], capture_output=True, check=False
        )
        assert b'isCompliant="true"' in checked.stdout


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_worst_harm_is_named_where_the_policy_leaves_it_out(cli):
    policy = {"groups": ["group", "sex"], "gate": {"attributes": ["sex"]}}
    record = parse_record(record_of(cli, gap=0.8, **policy), "")
    assert record.gate.passed
    assert "counts. Reported only: A (group)" in worst_harm(record, record.gate)


def test_the_stage_production_serves_and_an_audits_folder_is_left_alone(cli, client):
    version = Version(cli)
    Version(cli)
    client.transition_model_version_stage(*version.key, "Production")
    assert version.status["attention"] == "serves without an audit"
    assert cli("status", "--out", cli.audit(people(200)).folder).refused("holds an audit")


@pytest.fixture
def monitor(cli, client, monkeypatch):
    write_no_report(monkeypatch)

    def run(version, gap, months=6, **settings):
        days = pd.date_range("2026-01-01", periods=months, freq="MS")
        table = people(4000 * months, seed=5, gap=gap).assign(day=np.resize(days, 4000 * months))
        cells = table.groupby(["day", "group", "sex", "label", "decision"]).size()
        data = {"period": "day", "count": "count"}
        config = cli.config(cells.reset_index(name="count"), data=data, **settings)
        ran = cli.write("monitor", config, "--baseline", version.uri)
        assert ran.code in (0, 3), ran.err
        assert not list(recomputed(parse_any((ran.folder / "audit.json").read_bytes(), "")))
        return ran

    return run


def test_monitoring_alarms_only_on_what_is_worse_than_was_accepted(cli, monitor, monkeypatch):
    version = Version(cli).audited(**UNFAIR)
    verdicts = version.tags
    assert (monitor(version, 0.6).code, version.status["alarm"]) == (3, "standing")
    version.approve(*ACCEPT)
    quiet = monitor(version, 0.6)
    assert (quiet.code, version.status["alarm"]) == (0, "none")
    assert f"{quiet.printed('Run')})" in version.now.description
    assert monitor(version, -0.6).code == 3
    worse = monitor(version, 1.0)
    assert (worse.code, "that the approval accepts" in flat(worse.out)) == (3, True)
    assert "An alarm stands: [monitored to 2026-06]" in version.now.description
    assert verdicts.items() <= version.tags.items()
    gated = version.gate()
    assert (gated.code, "An alarm stands" in gated.out) == (0, True)

    on_day(monkeypatch, TODAY + timedelta(days=91))
    lapsed = monitor(version, 0.6)
    assert (lapsed.code, "so no gap is accepted" in flat(lapsed.out)) == (3, True)


def test_monitoring_takes_the_versions_policy_and_waivers(cli, monitor):
    metric = "demographic_parity_diff"
    waiver = {"attribute": "group", "group": "B", "metric": metric, "ceiling": 0.3, "reason": "Why"}
    waived = Version(cli).audited(**UNFAIR, gate={"metrics": metric, "waive": waiver})
    assert (monitor(waived, 0.6).code, monitor(waived, 1.5).code) == (0, 3)
    strict = Version(cli).audited(audit={"tolerance": 0.02})
    assert (monitor(strict, 0.2).code, monitor(Version(cli).audited(), 0.2).code) == (3, 0)


def test_no_milder_narrower_or_older_run_ends_a_versions_alarm(cli, monitor, monkeypatch):
    version = Version(cli).audited(groups=["group", "sex"])
    assert monitor(version, 0.6).code == 3
    mild = monitor(version, 0.6, gate={"metrics": "accuracy_equality_diff"})
    assert (mild.code, "sets gate.metrics otherwise" in flat(mild.out)) == (0, True)
    assert monitor(version, 0.6, groups=["sex"]).code == 0
    assert monitor(version, 0, label=None).code == 0
    assert "keeps the link to a newer" in monitor(version, 0, months=3).err
    assert version.tags["faircode_alarm"] == "standing"
    assert (monitor(version, 0).code, version.tags["faircode_alarm"]) == (0, "none")

    monkeypatch.setattr(mlflow.MlflowClient, "set_model_version_tag", denied)
    read_only = monitor(version, 0.6)
    assert (read_only.code, "is not linked" in read_only.err) == (3, True)
    assert json.loads((read_only.folder / "audit.json").read_text())["alarms"]
