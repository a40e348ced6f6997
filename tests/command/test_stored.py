"""What users stored with a release. The fixtures were made by it; never regenerate them."""

import json
import re
import zipfile

import mlflow
import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ArrayObject, NameObject

from faircode.measures.metrics import Metric
from faircode.measures.rates import NEGATIVE_PREDICTIVE_VALUE
from faircode.present import sentences
from faircode.tasks import every_metric
from faircode.tasks.binary import BinaryTask
from pipeline.record.migration import parse_record
from tests.support import PROJECT, Ran, one, people

FIXTURES = PROJECT / "tests" / "fixtures"
OLD_PDF = FIXTURES / "format-1.pdf"
TABLE = people(1500, gap=0.8)  # what the audits and models in format-1.zip were made from


@pytest.fixture
def released(cli):
    with zipfile.ZipFile(FIXTURES / "format-1.zip") as archive:
        archive.extractall("old")
    return cli.folder / "old"


def kept(stored, loaded):
    if isinstance(stored, dict):
        return all(kept(value, loaded[key]) for key, value in stored.items() if key != "format")
    if isinstance(stored, list):
        return all(kept(*pair) for pair in zip(stored, loaded, strict=True))
    return stored == (loaded["message"] if isinstance(loaded, dict) else loaded)


def test_every_stored_value_survives_the_migration(released):
    for file in (FIXTURES / "format-1.json", *released.glob("*/audit.json")):
        migrated = parse_record(file.read_bytes(), file.name)
        assert kept(json.loads(file.read_bytes()), json.loads(migrated.to_json()))
        assert (migrated.format, migrated.method, len(migrated.metrics)) == (3, 1, 7)
        assert parse_record(migrated.to_json(), "").to_json() == migrated.to_json()


def test_an_old_audit_gets_the_harms_and_the_laws_tables_that_it_did_not_store():
    stored = json.loads((FIXTURES / "format-1.json").read_bytes())
    record = parse_record(json.dumps(stored).encode(), "")
    assert "harms" not in stored["results"]
    assert record.results.harms[0].people > 0
    [audited] = record.counts.single
    stored["settings"]["groups"]["sex"] = {}
    stored["settings"]["report"]["local_law_144"] = {"sex": "sex", "race": audited.name}
    for person in (None, "id"):
        stored["settings"]["data"]["person"] = person
        tables = parse_record(json.dumps(stored).encode(), "").local_law
        assert {table.counts_rows for table in tables} == {person is not None}


def test_an_old_report_verifies_gates_and_renders(cli):
    verified = cli("verify", OLD_PDF)
    assert (verified.code, "Taken as stored" in verified.out) == (0, True)
    gated = cli("gate", FIXTURES / "format-1.json")
    assert (gated.code, "today's rules" in gated.out) == (3, True)
    again = cli.write("report", OLD_PDF)
    assert "Warning" in again.pages[0]
    assert (again.folder / "audit.json").read_bytes() == (FIXTURES / "format-1.json").read_bytes()
    assert cli("verify", again.folder / "report.pdf").code == 0


def test_old_figures_are_shown_as_stored_where_the_method_has_changed(cli, released):
    again = cli.write("report", released / "selected")
    assert again.rates.equals(Ran(0, "", "", released / "selected").rates)
    assert one(again.rates, group="A", rate="true_positive_rate").value == 1
    verified = cli("verify", released / "selected" / "report.pdf")
    assert (verified.code, "(it was made by method 1): intervals" in verified.out) == (0, True)


@pytest.mark.parametrize("name", ["branded", "script"])
def test_old_templates_and_a_scripts_record_still_render(cli, released, name):
    assert "Fairness audit" in cli.write("report", released / name).pages[0]


def test_old_audits_serve_as_baselines(cli, released):
    old = released / "unawareness"
    new = cli.audit(TABLE, "--baseline", old, model={"train": {"features": ["signal"]}})
    assert new.record["comparison"]["correlations"]
    both = cli.write("compare", old, released / "post_processing")
    assert one(both.table("changes.csv"), metric="equalized_odds_diff").change < -0.1
    assert cli("verify", both.folder / "report.pdf").code == 0


@pytest.mark.parametrize("strategy", ["unawareness", "post_processing"])
def test_old_models_load_and_decide_as_they_did(cli, released, strategy):
    ran = cli.audit(TABLE, model={"uri": str(released / f"{strategy}-model")})
    # The release did not report the false omission rate.
    rates = ran.rates[ran.rates["rate"] != "false_omission_rate"].reset_index(drop=True)
    assert rates.equals(Ran(0, "", "", released / strategy).rates)


def test_the_history_takes_in_a_run_that_the_release_logged(cli, client, released):
    with mlflow.start_run(tags={"faircode.name_key": "logged-before"}) as run:
        mlflow.log_artifacts(released / "unawareness")
    [earlier] = cli.audit(TABLE, tracked=True, name="logged-before").record["history"]
    stored = Ran(0, "", "", released / "unawareness")
    assert earlier["headline"]["gaps"]["equalized_odds_diff"]["value"] == pytest.approx(
        abs(one(stored.gaps, metric="equalized_odds_diff").value)
    )
    assert client.get_run(run.info.run_id).info.status == "FINISHED"


def test_a_new_metric_and_new_words_leave_a_report_verifying(cli, monkeypatch):
    pdf = cli.audit(TABLE, pdf=True).folder / "report.pdf"
    added = Metric("npv_diff", "Negative predictive value", (NEGATIVE_PREDICTIVE_VALUE,))
    monkeypatch.setitem(every_metric(), added.name, added)
    monkeypatch.setattr(BinaryTask, "metrics", (*BinaryTask.metrics, added))
    monkeypatch.setattr("pipeline.review.verify.generator", lambda: "a later release")
    monkeypatch.setitem(sentences._WRITERS, "masked_error_gap", lambda w: iter(["Reworded."]))
    assert cli("verify", pdf).code == 0
    ran = cli.audit(TABLE)
    npv = (1 - TABLE.label[TABLE.decision == 0]).groupby(TABLE.group).mean()
    assert one(ran.gaps, metric="npv_diff").value == pytest.approx(npv.B - npv.A)
    assert "npv_diff" in [finding["metric"] for finding in ran.record["findings"]]
    assert "npv_diff" in ran.record["metrics"]
    assert "negative predictive value" in cli("gate", ran.folder).said


def tampered(cli, record=None):
    writer = PdfWriter(clone_from=OLD_PDF)
    original = PdfReader(FIXTURES / "format-1.pdf").attachments["audit.json"][0]
    writer.root_object["/Names"]["/EmbeddedFiles"][NameObject("/Names")] = ArrayObject()
    writer.add_attachment("audit.json", json.dumps(record).encode() if record else original)
    writer.write("edited.pdf")
    return cli("verify", "edited.pdf")


@pytest.mark.parametrize(
    "edit",
    [
        lambda r: r["results"]["gaps"][0].update(value=0.01),
        lambda r: r["results"]["rates"][3].update(ci_low=0.0),
        lambda r: r["results"].update(outcome="within_tolerance"),
        lambda r: r["findings"].pop(0),
        lambda r: r["findings"][0].update(confirmed=False),
        lambda r: r["counts"]["overall"].update(tp=5),
        lambda r: r["comparison"]["changes"][0].update(change=0.0),
    ],
)
def test_verify_catches_an_edited_record(cli, edit):
    record = json.loads((FIXTURES / "format-1.json").read_text())
    edit(record)
    assert tampered(cli, record).code == 3


def test_verify_accepts_the_same_record_written_again(cli):
    assert tampered(cli, json.loads((FIXTURES / "format-1.json").read_text())).code == 0


def test_verify_catches_missing_pages_and_swapped_names_in_an_old_report(cli):
    writer = PdfWriter(clone_from=OLD_PDF)
    writer.remove_page(2)
    writer.write("short.pdf")
    assert "Pages are missing" in cli("verify", "short.pdf").out
    text = (FIXTURES / "format-1.json").read_text()
    lead = json.loads(text)["findings"][0]
    a, b = lead["group"], lead["reference"]
    swapped = re.sub(rf"\b({a}|{b})\b", lambda name: b if name[0] == a else a, text)
    assert "Page one does not print" in tampered(cli, json.loads(swapped)).out


def test_verify_checks_the_data_and_says_what_it_cannot_show(cli):
    TABLE.to_csv("t.csv", index=False)
    pdf = cli.audit("t.csv", pdf=True).folder / "report.pdf"
    assert "consistency, not authorship" in cli("verify", pdf, "--data", "t.csv").out
    assert cli("verify", pdf, "--data", "t.csv").code == 0
    TABLE[1:].to_csv("t.csv", index=False)
    assert cli("verify", pdf, "--data", "t.csv").code == 3
    assert cli("verify", "t.csv").refused("cannot be read as a PDF")


def test_an_old_model_is_not_cleared_on_its_table_in_another_order(cli, released):
    ran = cli.audit(TABLE.sort_values("years"), model={"uri": str(released / "unawareness-model")})
    assert "training_rows" in ran.codes


def test_a_key_in_the_credit_for_the_data_is_not_stored(cli):
    source = "From https://example.org/rows?year=2020&key=SECRET&x=SECRETSECRETSECRET"
    stored = json.dumps(cli.audit(TABLE, data={"source": source}).record)
    assert ("year=2020" in stored, "SECRET" in stored) == (True, False)
