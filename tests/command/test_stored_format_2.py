"""What users stored with release 0.2.0. It made the fixtures; never regenerate them."""

import json
import zipfile

import pandas as pd
import pytest

from pipeline.record.migration import parse_any
from tests.support import PROJECT, Ran

AUDITS = [
    "binary", "compared", "weighted", "trained", "post_processing", "in_processing", "grid",
    "regression", "trained_regression", "compared_regression", "multiclass", "trained_multiclass",
    "estimated", "script",
]  # fmt: skip
MONITORING = ["monitoring", "monitoring_partly"]
MODELS = {
    "trained": {},
    "post_processing": {},
    "in_processing": {},
    "trained_regression": {
        "task": "regression",
        "favourable": "higher",
        "label": {"column": "amount"},
    },
    "trained_multiclass": {
        "task": "multiclass",
        "favourable": ["approve"],
        "label": {"column": "tier"},
    },
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    with zipfile.ZipFile(PROJECT / "tests" / "fixtures" / "format-2.zip") as archive:
        archive.extractall(folder)
    return folder


def is_kept(stored, loaded):
    if isinstance(stored, dict):
        if stored.get("amounts", ()) is None:  # decisions never had any
            stored = {key: value for key, value in stored.items() if key != "amounts"}
        return all(is_kept(value, loaded[key]) for key, value in stored.items() if key != "format")
    if isinstance(stored, list):
        return all(is_kept(*pair) for pair in zip(stored, loaded, strict=True))
    return stored == loaded


@pytest.mark.parametrize("name", AUDITS + MONITORING)
def test_every_stored_value_survives_and_the_report_verifies(cli, released, name):
    content = (released / name / "audit.json").read_bytes()
    migrated = parse_any(content, name)
    loaded = json.loads(migrated.to_json())
    if superseded := loaded["superseded"]:
        loaded["counts"] = superseded["counts"]
        if "comparison" in superseded:
            loaded["comparison"] |= superseded["comparison"]
    assert is_kept(json.loads(content), loaded)
    assert parse_any(migrated.to_json(), name).to_json() == migrated.to_json()
    verified = cli("verify", released / name / "report.pdf")
    assert verified.code == 0, verified.out


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["compared", "grid", "compared_regression", "multiclass", "estimated", "monitoring"]
)
def test_an_old_record_renders_with_its_stored_figures(cli, released, name):
    again = cli.write("report", released / name / "report.pdf")
    assert again.code == 0, again.err
    for file in (released / name).glob("*.csv"):
        stored = pd.read_csv(file)
        pd.testing.assert_frame_equal(pd.read_csv(again.folder / file.name)[stored.columns], stored)


@pytest.mark.parametrize("name", AUDITS)
def test_an_old_audit_that_failed_the_gate_still_does(cli, released, name):
    record = json.loads((released / name / "audit.json").read_text())
    gated = cli("gate", released / name)
    assert gated.code == 3 if record["gate"]["failures"] else gated.code in (0, 3), gated.err


@pytest.mark.parametrize("name", MODELS)
def test_an_old_model_decides_as_it_did_and_its_audit_is_a_baseline(cli, released, name):
    model = {"uri": str(released / f"{name}-model"), "drivers": False}
    ran = cli.audit(
        released / "table.csv", "--baseline", released / name, model=model, **MODELS[name]
    )
    stored = Ran(0, "", "", released / name).rates
    alike = ran.rates[ran.rates.rate.isin(stored.rate)].reset_index(drop=True)
    pd.testing.assert_series_equal(alike.value, stored.value)
    assert set(ran.table("changes.csv").change.dropna().round(7)) == {0}


def test_only_the_migration_says_how_an_earlier_release_watched(released):
    record = parse_any((released / "monitoring" / "audit.json").read_bytes(), "")
    stored = json.loads(record.to_json())
    assert "earlier_watch" not in stored
    claimed = {"method": 3, "earlier_watch": record.earlier_watch.model_dump(mode="json")}
    assert parse_any(json.dumps(stored | claimed).encode(), "").earlier_watch is None


def test_an_old_regression_is_gated_on_todays_measures(cli, released):
    record = parse_any((released / "regression" / "audit.json").read_bytes(), "")
    table = pd.read_csv(released / "table.csv")
    for name, rows in table.groupby("group"):
        amounts = record.counts.attribute("group").groups[name].amounts
        assert amounts["correlation"].mean == pytest.approx(rows.amount.corr(rows.predicted))
        assert amounts["actual_to_predicted"].mean == pytest.approx(
            rows.amount.sum() / rows.predicted.sum()
        )
    (cli.folder / "policy.yaml").write_text("gate: {attributes: [sex]}")
    assert cli("gate", released / "regression", "--config", "policy.yaml").code == 0
