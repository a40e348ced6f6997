"""`approve`, and what `gate` makes of an approval, in MLflow's registry and in Unity Catalog's."""

import json
import zipfile
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import mlflow
import pytest
from mlflow.protos.databricks_pb2 import PERMISSION_DENIED
from pypdf import PdfWriter

from pipeline.cli.launcher import as_flags
from tests.command.approval_support import (
    ACCEPT,
    SOON,
    TODAY,
    WITH_A,
    Version,
    flat,
    on_day,
    record_of,
)
from tests.command.test_mlflow_pages import registry  # noqa: F401
from tests.support import PROJECT, people

UNFAIR = {"rows": 4000, "gap": 0.6}
WRITES = ("set_model_version_tag", "update_model_version", "log_artifacts", "log_batch", "set_tag")


@pytest.fixture
def version(cli, client):
    return Version(cli)


def stored(ran):
    return mlflow.artifacts.load_dict(f"runs:/{ran.printed('Run')}/approval.json")


def everything(version):
    runs = version.client.search_runs(["0"], max_results=1)
    return version.now.tags, version.now.description, version.aliases, runs[0].info.run_id


def denied(*_, **__):
    raise mlflow.MlflowException("Permission denied", PERMISSION_DENIED)


@pytest.mark.usefixtures("registry")
def test_from_audit_to_alias_and_on_to_a_rejection(cli):
    version = Version(cli).audited()
    assert "No approval is recorded" in version.gate().out
    ran = version.approve("--alias", "champion", "--conditions", "Review in June", "--until", SOON)
    assert (ran.code, version.aliases) == (0, {"champion": "1"})
    approval = stored(ran)
    [audit] = approval["audits"]
    assert (approval["by"], approval["until"], approval["at"][:10]) == ("Ana", SOON, str(TODAY))
    assert (audit["run_id"], audit["decision"]) == (version.audit_run, "pass")
    assert audit["sha256"] == sha256(record_of(cli)).hexdigest()
    words = f"Approved by Ana on {TODAY}, until {SOON}"
    assert version.now.description.startswith(f"Passes (fairness decision)\n\n{words} (fairness")
    assert f"- **{words}.** Conditions: “Review in June”." in version.now.description
    gated = cli("gate", f"models:/{version.name}@champion", "--summary", "summary.md")
    for text in (flat(gated.out), Path("summary.md").read_text()):
        assert words in text
        assert f"relies on this approval, in run {ran.printed('Run')}" in text

    first = version.entries
    rejected = version.approve("--reject", "--conditions", "Complaints", by="Ben")
    assert (rejected.code, "still serves as champion" in rejected.out) == (0, True)
    assert (len(version.entries), first.items() <= version.entries.items()) == (2, True)
    assert version.now.description.count(words) == 1
    assert version.tags["faircode_approval"] == "rejected"
    gated = version.gate()
    assert (gated.code, gated.out.startswith("Passes:")) == (3, True)
    assert "Rejected by Ben" in gated.out
    assert "may not ship all the same" in gated.out
    assert "Rejected by Ben" in version.approve().out
    assert version.gate().code == 0


@pytest.mark.parametrize(
    ("design", "words", "said"),
    [
        (None, ACCEPT, "has not been audited"),
        (UNFAIR, (), "add --accept REASON and --until"),
        ({"rows": 200}, ("--until", SOON), "Undecided"),
        ({"broken": True}, ACCEPT, "A broken model"),
    ],
)
def test_a_version_that_may_not_ship_changes_nothing(version, design, words, said):
    if design:
        version.audited().audited(**design)
    before = everything(version)
    ran = version.approve("--alias", "champion", *words)
    assert (ran.code, said in flat(ran.out), everything(version)) == (3, True, before)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--accept", "Why"), "needs --until"),
        (("--until", "2020-01-01"), "is past"),
        (("--until", "03/04/2099"), "like 2027-03-31"),
        (("--reject", "--alias", "champion"), "--reject goes with none"),
        (("--alias", "latest"), "--alias cannot be used"),
        (("--alias", "a b"), "--alias cannot be used"),
        (("--by", " "), "--by needs"),
        (("--by", "\x1b[2J"), "printable"),
        (("--by", '"' * 41), "at most 80"),
        (("--conditions", "caf\udce9"), "not UTF-8"),
        (("--pdf", "missing.pdf"), "missing.pdf"),
    ],
)
def test_bad_input_changes_nothing(version, words, said):
    before = everything(version.audited())
    assert (version.approve(*words).refused(said), everything(version)) == (True, before)


def test_only_a_registered_version_is_approved(cli, version):
    assert cli("approve", version.audited().audit_run, "--by", "Ana").refused("registered version")
    assert cli("approve", "models:/none/1", "--by", "Ana").refused("not in the model registry")


@pytest.mark.usefixtures("registry")
def test_an_acceptance_holds_until_an_audit_shows_more_or_its_date_passes(cli, monkeypatch):
    version = Version(cli).audited(**UNFAIR)
    ran = version.approve(*ACCEPT, "--alias", "champion", by="Ö" * 80)
    assert (ran.code, "B against A (group): selection rate" in ran.out) == (0, True)
    assert version.now.description.startswith("Fails (fairness decision)\n\nApproved with accepted")
    assert (version.tags["faircode_decision"], version.tags["faircode_gate"]) == ("fail", "failed")
    gated = version.gate()
    assert (gated.code, gated.out.startswith("Fails:")) == (0, True)
    assert "A better model is due" in flat(gated.out)
    assert cli("gate", version.audit_run).code == 3

    version.audited(**UNFAIR, seed=1, replace=True)
    assert (version.gate().code, version.status["approval"]) == (0, "accepted")
    with monkeypatch.context() as patch:
        on_day(patch, SOON)
        assert version.gate().code == 0
        on_day(patch, TODAY + timedelta(days=91))
        gated = version.gate()
        assert (gated.code, "Lapsed at its date" in gated.out) == (3, True)
        assert (version.status["approval"], version.status["approved_by"]) == ("expired", None)

    for design in ({"rows": 4000, "gap": 1.0}, UNFAIR):  # retiring the worse one revives nothing
        version.audited(**design, replace=True)
        gated = version.gate()
        assert (gated.code, "is worse" in flat(gated.out)) == (3, True)
        assert version.status["approval"] == version.tags["faircode_approval"] == "lapsed"
        assert "\n\nLapsed: it was approved with accepted gaps" in version.now.description


MILD = {
    "gate": {"tolerances": {"demographic_parity_diff": 0.5}, "metrics": "demographic_parity_diff"}
}


@pytest.mark.parametrize(
    ("first", "later", "state"),
    [
        ({}, {"seed": 1}, "approved"),
        ({}, {"rows": 200}, "lapsed"),
        ({}, UNFAIR | MILD, "lapsed"),  # it passes, but only by its own policy
        (UNFAIR, {}, "accepted"),
        (UNFAIR, {"rows": 200}, "accepted"),
        (UNFAIR, UNFAIR | {"gap": -0.6}, "lapsed"),
        (UNFAIR, {"broken": True}, "lapsed"),
        (UNFAIR, UNFAIR | {"favourable": "negative"}, "lapsed"),
        (UNFAIR, {"rows": 200, "groups": ["sex"]}, "lapsed"),
        ({"rows": 200}, {"rows": 200, "seed": 2}, "accepted"),
        ({"rows": 200}, UNFAIR, "lapsed"),
    ],
)
def test_what_a_later_audit_does_to_an_approval(version, first, later, state):
    assert version.audited(**first).approve(*ACCEPT).code == 0
    version.audited(**later)
    assert version.status["approval"] == state
    assert ("relies on this approval" in flat(version.gate().out)) == (state != "lapsed")


def test_an_approval_ends_with_a_waiver_that_it_rests_on(version):
    end = str(TODAY + timedelta(days=10))
    waiver = {"attribute": "group", "group": "B", "reason": "Why", "until": end}
    metric = "demographic_parity_diff"
    gate = {"metrics": metric, "waive": waiver | {"metric": metric, "ceiling": 0.4}}
    assert stored(version.audited(gate={"waive": waiver}).approve())["until"] is None
    ran = version.audited(**UNFAIR, gate=gate).approve()
    assert (stored(ran)["until"], "with a waiver" in ran.out) == (end, True)


def test_an_audit_that_nobody_held_against_the_approval_puts_it_in_doubt(version, monkeypatch):
    version.audited(**UNFAIR).approve(*ACCEPT, "--alias", "champion")
    monkeypatch.setattr("pipeline.tracking.versions.sum_up", lambda *_: None)
    version.audited(rows=4000, gap=1.0)
    assert (version.status["approval"], version.gate().code) == ("unchecked", 3)
    assert version.status["attention"]


@pytest.mark.parametrize("file", ["approval.json", "audit.json"])
def test_a_file_that_was_changed_is_not_relied_on(cli, version, file):
    ran = version.audited(**UNFAIR).approve(*ACCEPT)
    if file == "audit.json":
        worse = record_of(cli, rows=4000, gap=1.0).decode()
        version.client.log_text(version.audit_run, worse, file)
    else:
        version.client.log_dict(ran.printed("Run"), stored(ran) | {"reason": "None"}, file)
    gated = version.gate()
    assert (gated.code, "was changed" in flat(gated.out)) == (3, True)


def test_whichever_write_fails_no_alias_is_left_without_its_approval(cli, client, monkeypatch):
    writes = {"made": 0, "allowed": 0}

    def failing(write):
        def counted(*given, **named):
            writes["made"] += 1
            return (write if writes["made"] <= writes["allowed"] else denied)(*given, **named)

        return counted

    entered = []
    for allowed in range(20):
        version = Version(cli).audited()
        writes.update(made=0, allowed=allowed)
        with monkeypatch.context() as patch:
            for name in (*WRITES, "set_registered_model_alias"):
                patch.setattr(
                    mlflow.MlflowClient, name, failing(getattr(mlflow.MlflowClient, name))
                )
            ran = version.approve("--alias", "champion")
        if ran.code == 0:
            break
        assert (ran.refused("Permission denied"), version.aliases) == (True, {})
        assert ("is entered" in ran.err) == bool(version.entries)
        entered.append(len(version.entries))
    assert (set(entered), version.aliases) == ({0, 1}, {"champion": version.number})
    assert version.status["approval"] == "approved"


@pytest.mark.parametrize("write", ["log_artifacts", "set_registered_model_alias"])
@pytest.mark.parametrize("other", ["rejection", "audit"])
def test_a_rejection_or_a_worse_audit_that_comes_meanwhile_wins(cli, monkeypatch, write, other):
    from pipeline.workflow.approving import ApprovalRequest, run_approval

    Version(cli).audited().approve("--alias", "champion")
    version, worse = Version(cli).audited(), record_of(cli, **UNFAIR)
    original = getattr(mlflow.MlflowClient, write)

    def overtaken(*given, **named):
        monkeypatch.setattr(mlflow.MlflowClient, write, original)
        if other == "audit":
            version.audited(worse)
        else:
            run_approval(ApprovalRequest(version=version.uri, by="Ben", reject=True))
        return original(*given, **named)

    monkeypatch.setattr(mlflow.MlflowClient, write, overtaken)
    ran = version.approve("--alias", "champion")
    assert (ran.code, version.aliases, version.gate().code) == (3, {"champion": "1"}, 3)
    assert len(version.entries) == (2 if other == "rejection" else 1)
    assert "- **Approved by Ana" in version.now.description


@pytest.mark.usefixtures("registry")
def test_a_gate_by_another_policy_leaves_a_trace_and_relies_on_no_acceptance(cli, monkeypatch):
    version = Version(cli).audited(**UNFAIR)
    version.approve(*ACCEPT)
    Path("mild.yaml").write_text(json.dumps(MILD))
    Path("strict.yaml").write_text("audit: {tolerance: 0.05}")
    before = everything(version)
    assert version.gate("--config", cli.config(people(9), groups=WITH_A)).code == 0
    assert everything(version) == before

    mild, strict = version.gate("--config", "mild.yaml"), version.gate("--config", "strict.yaml")
    assert (mild.code, strict.code, "Another policy:" in mild.out) == (0, 3, True)
    trace = json.loads(version.tags["faircode_other_policy_passed"])
    policy = mlflow.artifacts.load_dict(f"runs:/{trace['run_id']}/policy.json")
    assert policy["gate"]["tolerances"] == MILD["gate"]["tolerances"]
    assert f"[passes on {TODAY}]" in version.now.description
    assert f"[fails on {TODAY}]" in version.now.description
    assert (version.tags["faircode_decision"], version.gate().code) == ("fail", 0)

    monkeypatch.setattr(mlflow.MlflowClient, "set_model_version_tag", denied)
    read_only = version.gate("--config", "mild.yaml")
    assert (read_only.code, "could not be noted" in read_only.err) == (0, True)


def test_a_signed_pdf_is_attached_only_if_it_verifies_and_is_this_versions(cli, version):
    audit = cli.audit(people(8000), pdf=True)
    report = audit.folder / "report.pdf"
    assert version.audited().approve("--pdf", report).refused("not the report of a standing audit")
    version.audited((audit.folder / "audit.json").read_bytes())
    writer = PdfWriter(clone_from=report)
    writer.write("signed.pdf")
    writer.remove_page(1)
    writer.write("cut.pdf")
    cut = version.approve("--pdf", "cut.pdf", "--alias", "champion")
    assert (cut.code, version.entries, version.aliases) == (3, {}, {})

    ran, signed = version.approve("--pdf", "signed.pdf"), Path("signed.pdf").read_bytes()
    attached = version.client.download_artifacts(ran.printed("Run"), "signed.pdf")
    assert Path(attached).read_bytes() == signed
    assert stored(ran)["pdf_sha256"] == sha256(signed).hexdigest()
    assert f"{ran.printed('Run')}/artifacts/signed.pdf)" in version.now.description


def test_peoples_text_stays_and_a_full_page_loses_no_entry(version):
    version.audited().client.update_model_version(*version.key, "Ours.\n\n- a point")
    name = "Passes (fairness decision) [x](y) (fairness approval)"
    for number in range(6):
        ran = version.approve("--conditions", f"{number}\n# <b>" + "*" * 3000, by=name)
    text = version.now.description
    assert (len(version.entries), len(stored(ran)["conditions"])) == (6, 3007)
    assert (text.count("(fairness"), "Ours.\n\n- a point" in text) == (2, True)
    assert [mark for mark in ("<b>", "[x]", "\n#", "***") if mark in text] == []
    assert (ran.printed("Run") in text, version.audit_run in text) == (True, True)

    version.client.update_model_version(*version.key, text[:160].ljust(4990, "x"))
    assert version.approve("--reject").code == 0
    assert version.gate().code == 3


def test_a_version_with_all_the_tags_that_unity_catalog_allows(version, monkeypatch):
    version.audited(**UNFAIR)
    write = mlflow.MlflowClient.set_model_version_tag

    def up_to_fifty(client, name, number, key, value):
        (write if len({*version.now.tags, key}) <= 50 else denied)(client, name, number, key, value)

    monkeypatch.setattr(mlflow.MlflowClient, "set_model_version_tag", up_to_fifty)
    for number in range(50 - len(version.tags)):
        version.client.set_model_version_tag(*version.key, f"own{number}", "x")
    assert version.approve(*ACCEPT, "--alias", "champion").refused("50 tags", "no alias was moved")
    assert (version.aliases, version.gate().code) == ({}, 3)


@pytest.mark.slow
def test_the_audits_of_earlier_releases_can_be_approved(cli, client):
    fixtures = PROJECT / "tests" / "fixtures"
    with zipfile.ZipFile(fixtures / "format-2.zip") as archive:
        records = [archive.read(own) for own in archive.namelist() if own.endswith("/audit.json")]
    records = [own for own in records if json.loads(own).get("kind") != "monitoring"]
    approved = 0
    for content in [(fixtures / "format-1.json").read_bytes(), *records]:
        version = Version(cli).audited(content)
        ran = version.approve(*ACCEPT)
        assert ran.code == 0 or "is never accepted" in ran.out, ran.err
        # The same audit once more shows nothing worse.
        assert version.audited(content).gate().code == ran.code
        approved += ran.code == 0
    assert approved > 3


def test_flags_arrive_from_mlflow_run_with_a_value():
    words = ["--by=true", "--reject=True", "--replace=false", "--reject=maybe"]
    assert as_flags(words) == ["--by=true", "--reject", "--reject=maybe"]
