"""An audit's one decision is shown in the same words everywhere, and as it was stored."""

import json
import re
import zipfile
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
import yaml

from pipeline.record.migration import parse_record
from pipeline.report.capacity import ON_SCREEN, SUMMARY_CAPACITIES
from pipeline.report.page import html
from pipeline.review.recomputation import recomputed
from pipeline.tracking.version_page import Entry, with_entries
from pipeline.tracking.version_tags import VersionAudit, worst_verdicts
from tests.support import PROJECT, people

EVEN = (1600, 400, 400, 1600)
SMALL = (8, 2, 2, 8)
MASKED = (1200, 0, 800, 2000)
GROUPS = {
    "pass": {"A": EVEN, "B": EVEN},
    "pass_with_limits": {"A": EVEN, "B": EVEN, **{f"Small{n}": SMALL for n in range(12)}},
    "undecided": {"A": (32, 8, 8, 32), "B": (32, 8, 8, 32)},
    "fail": {"A": EVEN, "B": MASKED},
}


def audit(cli, groups, **settings):
    """Each group has its true positives, false positives, false negatives and true negatives."""
    kinds = [(1, 1), (0, 1), (1, 0), (0, 0)]
    rows = [
        (group, *kind, n)
        for group, cells in groups.items()
        for kind, n in zip(kinds, cells, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["group", "label", "decision", "n"])
    return cli.audit(table, data={"count": "n"}, groups={"group": {"reference": "A"}}, **settings)


def page_of(ran):
    content = (ran.folder / "audit.json").read_bytes()
    return unescape(html(parse_record(content, ""), content, SUMMARY_CAPACITIES[0], ON_SCREEN))


def first_pages(page):
    return page.partition('<section id="summary">')[2].partition("</section>")[0]


def plain(text):
    """Without the marks of Markdown, and on one line."""
    return " ".join(re.sub(r"[\\`]", "", text).split())


@pytest.mark.slow
@pytest.mark.parametrize("decision", GROUPS)
def test_the_same_words_everywhere(cli, client, decision):
    ran = audit(cli, GROUPS[decision], pdf=True, tracked=True)
    gate = ran.record["gate"]
    summary, passes = gate["summary"], decision.startswith("pass")
    tags = client.get_run(ran.printed("Run")).data.tags
    assert (gate["decision"], tags["faircode.decision"]) == (decision, decision)
    assert tags["faircode.gate"] == ("passed" if passes else "failed")

    gated = cli("gate", ran.folder, "--summary", "summary.md")
    assert gated.code == (0 if passes else 3)
    markdown, note = Path("summary.md").read_text(), tags["mlflow.note.content"]
    assert ran.out.strip().startswith(summary + "\n")
    assert gated.out.startswith(summary + "\n")
    assert markdown.startswith(f"## {summary}\n")
    assert note.startswith(f"**{summary}**")
    assert summary in ran.pages[0]
    page = (ran.folder / "report.html").read_text()
    assert f'class="decision {decision}"' in page
    assert "cases would settle" not in page

    report = " ".join(ran.pages[:2])
    assert all(statement["message"] in report for statement in gate["policy"])
    assert bool(gate["next_steps"]) == (not passes)
    for shown in (ran.out, gated.out, markdown, note, report):
        assert not re.search("Inconclusive:|Within tolerance:|Flagged: a gap", shown)
        assert ("Warning: similar accuracy" in shown) == (decision == "fail")
        for step in gate["next_steps"]:
            assert plain(step["message"]).replace(" ", "") in plain(shown).replace(" ", "")
    if decision == "pass_with_limits":
        # Each has 20 of 8,240 people.
        assert all(f"Small{n} (0.2%)" in " ".join(ran.pages) for n in range(12))


def test_a_gap_in_precision_does_not_look_like_a_reason(cli):
    groups = {"A": (3200, 400, 800, 1600), "B": (1600, 800, 400, 3200)}
    ran = audit(cli, groups, gate={"metrics": ["equalized_odds_diff"]})
    assert (ran.record["gate"]["decision"], ran.record["results"]["outcome"]) == ("pass", "flagged")
    shown = first_pages(page_of(ran))
    assert not re.search(r'class="[^"]*(flagged|confirmed|alarm)', shown)
    assert re.search(r'"Precision gap" class="reported">−22.2\s†', shown)
    assert (
        "The groups of group differ in selection rate and precision. That is reported only"
        in ran.said
    )

    # Beside a failure on selection, only selection is marked as a reason.
    shown = first_pages(page_of(audit(cli, groups)))
    assert '"Precision gap" class="reported"' in shown
    assert '"Impact ratio" class="flagged"' in shown
    assert "cannot both hold here" in shown


def test_a_gap_in_a_groups_favour_is_no_reason_against_the_reference(cli):
    groups = {"A": EVEN, "Better": (1950, 1200, 50, 800), "Worse": (600, 100, 1400, 1900)}
    shown = first_pages(page_of(audit(cli, groups, gate={"against": "reference"})))
    better, worse = (
        re.search(rf"(?s)>{name}</th>.*?</tr>", shown.partition("grid")[2])[0]
        for name in ("Better", "Worse")
    )
    assert ('class="flagged"' in better, 'class="reported"' in better) == (False, True)
    assert '"Equalized odds gap" class="flagged"' in worse


def test_the_warning_keeps_a_banner_beside_a_pass(cli):
    groups = {"A": (3200, 800, 800, 3200), "B": (3900, 100, 1500, 2500)}
    ran = audit(cli, groups, gate={"metrics": ["disparate_impact_ratio"]})
    assert ran.record["gate"]["decision"] == "pass"
    assert re.search(r'"decision warning">\s*<h2>Warning: similar accuracy', page_of(ran))
    assert ran.out.strip().splitlines()[1].startswith("Warning: similar accuracy")


def test_a_finding_that_could_be_chance_takes_one_line(cli):
    ran = audit(cli, {"A": (32, 8, 8, 32), "B": (27, 3, 13, 37)})
    assert "masked_error_gap" in ran.codes
    shown = first_pages(page_of(ran))
    assert shown.lower().count("similar accuracy") == ran.out.lower().count("similar accuracy") == 1
    assert shown.index("could be chance") > shown.index("What to do next")


def test_a_decision_of_the_last_release_is_shown_as_stored(cli):
    with zipfile.ZipFile(PROJECT / "tests" / "fixtures" / "format-2.zip") as archive:
        file = archive.extract("script/audit.json")
    ran = cli.write("report", file)
    stored = "Fails, by the rules of release 0.2.0."
    assert ran.out.strip().startswith(stored)
    assert stored in ran.pages[0]
    assert "Warning: similar accuracy hides unequal errors" in ran.pages[0]
    assert "one-sided" not in " ".join(ran.pages)
    gated = plain(cli("gate", file).out)
    assert (stored in gated, "today's rules" in gated) == (True, True)

    record = json.loads(Path(file).read_text())
    record["gate"]["failures"] = 0
    [problem] = recomputed(parse_record(json.dumps(record).encode(), ""))
    assert "does not follow from the gate's reasons" in problem


def on_version(digit, gate, decision=None):
    verdicts = {"faircode.outcome": "inconclusive", "faircode.gate": gate}
    if decision:
        verdicts["faircode.decision"] = decision
    return VersionAudit(run_id=digit * 32, verdicts=verdicts, terms="")


def test_a_version_has_the_worst_decision_of_its_audits():
    audits = [
        on_version("1", "passed"),
        on_version("2", "passed", "pass_with_limits"),
        on_version("3", "failed", "undecided"),
        on_version("4", "failed"),
    ]
    found = [worst_verdicts(audits[:count])["faircode.decision"] for count in (1, 2, 3, 4)]
    assert found == ["pass", "pass_with_limits", "undecided", "fail"]
    assert sorted(audits, key=VersionAudit.rank) == audits[::-1]


def test_a_versions_page_keeps_a_summary_whose_run_is_gone():
    audit, summary = on_version("1", "passed", "pass_with_limits"), r"Passes with limits: \*\*x."
    written = with_entries("", [Entry(audit, summary=summary)]) + " **Signed.**"
    assert f"**{summary}** **Signed.**" in written
    assert with_entries(written, [Entry(audit)]) == written
    retired = VersionAudit.model_validate_json(
        audit.model_copy(update={"retired_by": "2"}).as_tag()
    )
    assert with_entries(written, [Entry(retired)]) == written.replace(" **S", " (retired) **S")


def test_each_candidate_has_its_own_decision(cli, client):
    train = {
        "features": ["signal"],
        "family": ["logistic_regression"],
        "strategy": ["unawareness", "post_processing"],
    }
    ran = cli.audit(
        people(8000, gap=0.8), tracked=True, model={"train": train | {"max_accuracy_loss": 0.2}}
    )
    stored = {own["strategy"]: own["decision"] for own in ran.record["alternatives"]}
    assert stored["unawareness"] == "fail" != stored["post_processing"]
    runs = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{ran.printed('Run')}'")
    logged = {
        run.data.params["model.train.strategy"]: run.data.tags["faircode.decision"] for run in runs
    }
    assert logged == stored


@pytest.mark.parametrize("prediction", ["decision", "signal"])
def test_each_choice_that_init_offers_can_be_taken(cli, prediction):
    table = people().rename(columns={prediction: "prediction"})[["sex", "prediction", "label"]]
    if prediction == "signal":
        table["label"] += table.prediction
    table.to_csv("t.csv", index=False)
    assert cli("init", "t.csv").code == 0
    text = Path("audit.yaml").read_text()
    favourable = "positive" if prediction == "decision" else "higher"
    choices = re.findall(r"# (metrics: .*)", text)
    assert len(choices) == 2
    for choice in choices:
        chosen = text.replace(f"# {choice}", choice)
        Path("chosen.yaml").write_text(chosen.replace("favourable:", f"favourable: {favourable}"))
        ran = cli.write("audit", "chosen.yaml", "--no-tracking")
        assert (
            list(ran.record["gate"]["policy"][0]["evidence"]["bands"])
            == yaml.safe_load(choice)["metrics"]
        )
