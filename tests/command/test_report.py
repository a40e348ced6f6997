import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

from faircode import tasks
from faircode.group_counts import CELLS
from faircode.measures.metrics import Metric
from faircode.measures.rates import RATES, Rate
from pipeline.record.migration import parse_record
from pipeline.support.resources import TEMPLATES
from tests.support import PROJECT, needs, one, people

TABLE = people(2000, gap=0.8)


def test_the_first_two_pages_are_the_whole_decision(cli, client):
    label = {"column": "label", "meaning": "repaid the loan"}
    words = {"positive": "approved", "negative": "declined"}
    model = {"train": {"features": ["signal"], "test_size": 0.5}}
    ran = cli.audit(TABLE, pdf=True, tracked=True, label=label, decisions=words, model=model)
    reader, first, text = PdfReader(ran.folder / "report.pdf"), ran.pages[0], " ".join(ran.pages)
    for phrase in (
        "Warning: similar accuracy",
        "repaid the loan",
        "1,000 rows",
        ", version 1",
        "Wrongly declined",
    ):
        assert phrase in first
    for phrase in (
        "Fails: similar accuracy",
        "What to do next",
        "The policy",
        "Why it fails",
        "on each measure",
        "still open",
        "with conditions Reject",
    ):
        assert phrase in first + ran.pages[1]
    assert "Findings" in ran.pages[2]
    assert not re.search("selected|turned down", text + ran.out)
    assert text.count("Not given") == 3
    for rate in ran.rates.itertuples():
        assert f"{rate.numerator:,}/{rate.denominator:,}" in text.replace("/ ", "/")
    logged = Path(client.download_artifacts(ran.printed("Run"), "audit.json", "."))
    assert reader.attachments["audit.json"] == [logged.read_bytes()]
    assert not re.search(r'(src|href)="(?!data:|#)', (ran.folder / "report.html").read_text())
    again = cli.write("report", ran.folder)
    for file in ran.folder.iterdir():
        assert (again.folder / file.name).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_new_rate_and_metric_reach_the_report_by_their_declarations(cli, monkeypatch, has_labels):
    refused = ("fn", "tn", "unlabelled_not_selected")
    rate = Rate(name="refusal_rate", events=refused, out_of=CELLS, among="rows")
    metric = Metric("refusal_diff", "Refusal", (rate,))
    settings = {} if has_labels else {"label": None}
    earlier = cli.audit(TABLE, **settings)
    monkeypatch.setattr(tasks.BinaryTask, "measures", lambda *_: (*RATES, rate))
    monkeypatch.setattr(tasks.BinaryTask, "metrics", (*tasks.BinaryTask.metrics, metric))
    monkeypatch.setitem(tasks._MEASURES, rate.name, rate)
    monkeypatch.setitem(tasks.every_metric(), metric.name, metric)

    ran = cli.audit(TABLE, pdf=True, **settings)
    page = (ran.folder / "report.html").read_text().replace("<wbr>", "")
    estimate = one(ran.rates, group="B", rate=rate.name)
    gap = one(ran.gaps, metric=metric.name)
    for text in (page, " ".join(ran.pages).replace("/ ", "/")):
        assert "Refusal rate" in text
        assert f"{estimate.numerator:,}/{estimate.denominator:,}" in text
        assert f"{100 * estimate.ci_low:.1f} to {100 * estimate.ci_high:.1f}" in text
        assert "Refusal gap" in text
        assert f"{100 * gap.ci_low:.1f} to {100 * gap.ci_high:.1f}".replace("-", "−") in text

    # A record from before the declarations holds neither, and still renders.
    assert "Refusal" not in " ".join(cli.write("report", earlier.folder).pages)


def test_each_tasks_template_defines_what_the_sections_ask_for():
    sections = "".join(file.read_text("utf-8") for file in TEMPLATES.glob("*.html"))
    asked = set(re.findall(r"\btask\.(\w+)", sections))
    assert asked
    for name in tasks.TASKS:
        source = (TEMPLATES / "tasks" / f"{name}.html").read_text("utf-8")
        assert asked <= set(re.findall(r"{% (?:macro|set) (\w+)", source)), name


def test_a_copy_of_all_templates_reads_the_same_and_a_tasks_passage_can_be_changed(cli):
    standard = cli.audit(TABLE, pdf=True).pages
    shutil.copytree(TEMPLATES, cli.folder / "ours")
    passages = cli.folder / "ours" / "tasks" / "binary.html"
    passages.write_text(passages.read_text("utf-8").replace("Wilson", "Our own"), "utf-8")
    own = cli.audit(TABLE, pdf=True, report={"templates": "ours"}).pages

    def body(pages):
        """Without the audit's time, file name, settings and fingerprints."""
        text = " ".join(pages).partition("Those that differ from their defaults")[0]
        return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d|table\d+\.csv", "", text)

    assert body(own) == body(standard).replace("Wilson", "Our own")


@pytest.mark.slow
def test_real_audits_lead_with_who_is_harmed_and_stay_short(cli, real_data):
    hmda = cli.audit(
        real_data / "hmda-scored.parquet", pdf=True, label={"column": "high_priced"},
        favourable="negative", groups=["race", "sex", "ethnicity", "age"],
        model={"score": {"column": "score_linear", "threshold": 0.5}},
    )  # fmt: skip
    places = [
        hmda.pages[0].index(text)
        for text in ("Black race Wrongly singled out", "about 825 more", "What to do next")
    ]
    assert (places == sorted(places), len(hmda.pages) <= 14) == (True, True)
    assert re.search(r"hides unequal errors between [^.]* \(sex × age\)", hmda.pages[0])
    assert [f["attribute"] for f in hmda.record["findings"]][:5] == ["ethnicity"] * 4 + ["race"]
    compas = cli.audit(
        real_data / "compas-two-years.csv", pdf=True, label={"column": "two_year_recid"},
        favourable="negative", groups={"race": {}, "sex": {}, "age": {"bins": [25, 45]}},
        model={"score": {"column": "decile_score", "threshold": 5}},
    )  # fmt: skip
    assert re.search(
        "African-American race Wrongly singled out .*? about 384 more", compas.pages[0]
    )
    assert len(compas.pages) <= 12
    for ran in (hmda, compas):
        assert not re.search(r"\b1 (more|other)", " ".join(ran.pages) + ran.out)
        assert "Approver" in ran.pages[1]


def test_no_rounding_hides_the_side_of_a_limit(cli):
    counts = [30_000, 70_000, 40_004, 59_996]
    table = pd.DataFrame({"group": list("AABB"), "decision": [1, 0, 1, 0], "n": counts})
    ran = cli.audit(table, label=None, data={"count": "n"}, pdf=True)
    assert "10.004 points" in ran.pages[0]
    assert "10.0 " not in " ".join(ran.pages[:2])


def test_too_little_data_does_not_read_as_fair(cli):
    table = pd.DataFrame({"group": list("AAAABBBB"), "decision": [1, 0, 1, 0, 1, 0, 1, 1]})
    ran = cli.audit(
        table.assign(label=[1, 0, 1, 0, 1, 0, None, None]), pdf=True, audit={"min_group_size": 1}
    )
    assert "Undecided: " in ran.pages[0]
    assert "no evidence of fairness" in " ".join(ran.pages[:2])
    assert "2 of 4 (50.0%) in B" in " ".join(ran.pages)


def test_harm_is_counted_only_from_a_significant_gap(cli):
    cells = {"A": (800, 100, 200, 900), "B": (3, 400, 0, 600)}
    kinds = [(1, 1), (0, 1), (1, 0), (0, 0)]
    rows = [(g, *kind, n) for g in cells for kind, n in zip(kinds, cells[g], strict=True)]
    ran = cli.audit(
        pd.DataFrame(rows, columns=["group", "label", "decision", "n"]), data={"count": "n"}
    )
    assert "false_negative_rate" not in [harm["rate"] for harm in ran.record["results"]["harms"]]


def test_names_stay_text_everywhere(cli):
    names = ["<img src=x>", "{{ 7*7 }}", "=1+1", "$a_b$", "\x1b[31mred", "no font: \U0010fffd"]
    table = TABLE.assign(group=TABLE.group.map({"A": names[0], "B": names[1]}))
    table.loc[:3, "group"] = names[2:]
    ran = cli.audit(table, pdf=True, name="<b>x", audit={"min_group_size": 1})
    page, text = (ran.folder / "report.html").read_text(), " ".join(ran.pages)
    assert "<img src=x>" not in page
    assert "<b>x" not in page
    assert all(name in text for name in names[:4])
    assert "no font: [U+10FFFD]" in text
    assert "No installed font" in ran.err
    assert "No installed font" in ran.pages[0] + ran.pages[1]
    assert "\x1b" not in ran.out + ran.err
    assert "'=1+1" in set(ran.rates.group)
    assert cli("verify", ran.folder / "report.pdf").code == 0


@pytest.mark.slow
def test_the_longest_report_keeps_its_decision_to_two_pages_and_the_whole_to_forty(cli):
    random, table = np.random.default_rng(1), people(30_000)
    names = [f"Department of Very Long Administrative Names, subdivision {n}" for n in range(32)]
    columns = {
        f"attribute with quite a long name {n}": random.integers(0, 32, len(table))
        for n in range(6)
    }
    shift = sum(codes < 4 for codes in columns.values()) * 0.25
    table = table.assign(**{name: np.array(names)[codes] for name, codes in columns.items()})
    table.iloc[:3, -1], table.iloc[3:3000, -2] = "tiny", None
    first, second = next(iter(columns)), "sex"
    waivers = [{"attribute": first, "group": name, "reason": "Because " * 99} for name in names[:6]]
    groups = {first: {"reference": names[-1]}} | dict.fromkeys([*list(columns)[1:], second])
    settings = {
        "name": "long " * 24,
        "model": {"score": {"column": "score", "threshold": 0.5}},
        "groups": groups,
    }
    old = cli.audit(table, **settings | {"groups": [first]})
    report = {
        "paper": "letter",
        "notes": ["Note " * 999] * 40,
        "local_law_144": {"sex": first, "race": second},
    }
    ran = cli.audit(
        table.assign(score=table.score - shift),
        "--baseline",
        old.folder,
        pdf=True,
        report=report,
        gate={"waive": waivers},
        **settings,
    )
    assert ("Approver" in ran.pages[1], "Findings" in ran.pages[2]) == (True, True)
    assert len(ran.pages) <= 40
    assert all(name in (ran.folder / "report.html").read_text() for name in names)


def test_logo_letter_paper_and_one_template(cli):
    Image.new("RGB", (90, 30), "navy").save("logo.png")
    (cli.folder / "ours").mkdir()
    (cli.folder / "ours" / "sign_off.html").write_text("<p>Board approval of {{ config.name }}</p>")
    report = {"logo": "logo.png", "templates": "ours", "paper": "Letter"}
    ran = cli.audit(TABLE, pdf=True, name="v7", report=report)
    first = PdfReader(ran.folder / "report.pdf").pages[0]
    assert (first.mediabox.width, first.mediabox.height, len(first.images)) == (612, 792, 1)
    assert "Board approval of v7" in " ".join(ran.pages)
    for text, phrase in (
        (f'<img alt="x" src="{(cli.folder / "logo.png").as_uri()}">', "fetches none"),
        ("{{ config.__class__.__mro__ }}", "unsafe"),
    ):
        (cli.folder / "ours" / "sign_off.html").write_text(text)
        assert cli.audit(TABLE, pdf=True, report=report).refused(phrase)


@pytest.mark.slow
def test_verapdf_accepts_the_default_and_the_archival_form(cli):
    needs(shutil.which("verapdf"), "veraPDF is not on PATH")
    model = {"train": {"features": ["signal"], "strategy": "post_processing"}}
    settings = {"groups": ["group", "sex"], "model": model}
    baseline = ["--baseline", cli.audit(TABLE, **settings).folder]
    table = TABLE.assign(group=["हिन्दी", None, *TABLE.group[2:]])
    law = {"local_law_144": {"race": "group"}}
    Image.new("CMYK", (90, 30), (200, 90, 0, 40)).save("logo.jpg")
    for flavour, ran in (
        ("ua1", cli.audit(table, *baseline, pdf=True, report=law, **settings)),
        ("3a", cli.audit(table, pdf=True, report={"archival": True, "logo": "logo.jpg"})),
    ):
        command = ["verapdf", "--format", "text", "-v", "-f", flavour, ran.folder / "report.pdf"]
        assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("PASS")


def hiring(categories, column):
    rows = [(n, d, k) for n, (yes, of) in categories.items() for d, k in ((1, yes), (0, of - yes))]
    table = pd.DataFrame(rows, columns=[column, "decision", "n"])
    return table.assign(**{"race" if column == "sex" else "sex": "any"})


def law(cli, table, options=True, **settings):
    report = {"local_law_144": options}
    ran = cli.audit(table, label=None, groups=["sex", "race"], report=report, **settings)
    assert ran.code == 0, ran.err
    return ran, parse_record((ran.folder / "audit.json").read_bytes(), "").local_law


def test_local_law_144_matches_the_citys_examples(cli):
    counted = {"data": {"count": "n"}}
    ran, _ = law(
        cli, hiring({"men": (667, 1390), "women": (555, 1181)}, "sex"), pdf=True, **counted
    )
    text = " ".join(ran.pages)
    for phrase in ("women 1,181 555 47.0% 0.979", "no independent audit", "rule of thumb"):
        assert phrase in text
    assert "could not be checked" in ran.pages[0] + ran.pages[1]
    races = [(412, 797), (204, 408), (170, 390), (52, 119), (302, 616), (18, 41), (96, 213)]
    table = hiring(dict(zip("abcdefg", races, strict=True)) | {None: (1, 9)}, "race")
    by_race = law(cli, table, **counted)[1][1]
    assert [round(c.impact_ratio, 2) for c in by_race.categories] == [
        1,
        0.97,
        0.84,
        0.85,
        0.95,
        0.85,
        0.87,
    ]
    assert by_race.unknown == 9
    small = law(cli, table, {"exclude_small": True}, **counted)[1][1].categories[5]
    assert (small.applicants, small.rate, small.impact_ratio) == (41, 18 / 41, None)


def test_local_law_144_scoring_rate_is_the_share_above_the_median(cli):
    table = TABLE.rename(columns={"group": "race"}).assign(score=TABLE.score.round(1))
    tables = law(cli, table, model={"score": {"column": "score", "threshold": 0.9}})[1]
    expected = (table.score > table.score.median()).groupby([table.sex, table.race]).mean()
    assert [category.rate for category in tables[-1].categories] == pytest.approx(list(expected))


def test_local_law_144_counts_people_and_never_rounds_across_the_line(cli):
    table = pd.DataFrame({"sex": np.repeat(["f", "m"], 2500), "race": "any", "person": range(5000)})
    table["score"] = np.append(np.arange(2500) < 1999, np.arange(2500) < 2500) * 1.0
    twice = pd.concat([table, table.assign(score=0.0), table[:100]])
    model = {"score": {"column": "score", "threshold": 0.5}}
    ran, tables = law(cli, twice, pdf=True, data={"person": "person"}, model=model)
    for found in (tables[0], tables[3]):
        assert [(c.applicants, c.selected) for c in found.categories] == [
            (2500, 1999),
            (2500, 2500),
        ]
    assert "f 2,500 1,999 80.0% 0.7996" in " ".join(ran.pages)


def test_local_law_144_shows_small_categories_and_says_why_one_is_left_out(cli):
    table = hiring({"men": (667, 1390), "women": (555, 1181), "other": (1, 3)}, "sex")
    given = {
        "exclusion_reason": "Three applicants",
        "test_data_reason": "No history yet",
        "distribution_date": "2027-03-01",
    }
    ran, _ = law(
        cli,
        table,
        {"exclude_small": True, **given},
        pdf=True,
        data={"count": "n", "source": "Our pilot"},
    )
    text = " ".join(ran.pages).partition("Local Law 144 These")[2]
    assert all(
        phrase in text for phrase in (*given.values(), "Our pilot", "other 3 1 33.3% left out")
    )


def test_a_template_from_an_earlier_release_works_or_says_what_to_do(cli):
    with zipfile.ZipFile(PROJECT / "tests" / "fixtures" / "format-1.zip") as archive:
        released = json.loads(archive.read("branded/audit.json"))["branding"]["templates"]
    (cli.folder / "ours").mkdir()
    for name in (
        "print.css",
        "sign_off.html",
        "use.html",
        "data.html",
        "limits.html",
        "method.html",
        "performance.html",
    ):
        (cli.folder / "ours" / name).write_text(released[name])
    assert "By signing" in " ".join(cli.audit(TABLE, pdf=True, report={"templates": "ours"}).pages)
    (cli.folder / "ours" / "summary.html").write_text(released["summary.html"])
    assert cli.audit(TABLE, pdf=True, report={"templates": "ours"}).refused("copy today's file")
