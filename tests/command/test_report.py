import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

from pipeline.record.migration import parse_record
from pipeline.report.local_law import law_tables
from pipeline.report.summary import summarise
from tests.support import needs, people

TABLE = people(2000, gap=0.8)


def test_page_one_stands_alone_and_the_rest_is_in_order(cli):
    label = {"column": "label", "meaning": "repaid the loan"}
    ran = cli.audit(
        TABLE, pdf=True, label=label, model={"score": {"column": "score", "threshold": 0.5}}
    )
    reader = PdfReader(ran.folder / "report.pdf")
    for phrase in (
        "Warning: similar accuracy hides unequal errors",
        "repaid the loan",
        "2,000 rows",
        "Who is affected",
        "equalized-odds gap",
    ):
        assert phrase in ran.pages[0]
    assert "Contents" in ran.pages[1]
    assert f"Page 2 of {len(ran.pages)}" in ran.pages[1]
    assert [entry.title for entry in reader.outline[1] if not isinstance(entry, list)] == [
        "Contents", "Findings", "Intended use", "Data and model", "Overall performance",
        "Selection rates", "Error rates", "Scores and proxies", "Method", "Limits",
        "Release gate and sign-off", "Appendix",
    ]  # fmt: skip
    text = " ".join(ran.pages)
    assert text.count("Not given") == 3
    for rate in ran.rates.itertuples():
        assert f"{rate.numerator:,}/{rate.denominator:,}" in text
    assert reader.attachments["audit.json"] == [(ran.folder / "audit.json").read_bytes()]
    assert not re.search(r'(src|href)="(?!data:|#)', (ran.folder / "report.html").read_text())
    again = cli.write("report", ran.folder)
    for file in ran.folder.iterdir():
        assert (again.folder / file.name).read_bytes() == file.read_bytes()


def test_too_little_data_does_not_read_as_fair(cli):
    table = pd.DataFrame({"group": list("AAAABBBB"), "decision": [1, 0, 1, 0, 1, 0, 1, 1]})
    ran = cli.audit(table.assign(label=[1, 0, 1, 0, 1, 0, None, None]), pdf=True)
    assert "Inconclusive" in ran.pages[0]
    assert "no evidence of fairness" in ran.pages[0]
    assert "2 of 4 (50.0%) in B" in " ".join(ran.pages)


def test_page_one_counts_harm_only_from_a_significant_gap(cli):
    cells = {"A": (800, 100, 200, 900), "B": (3, 400, 0, 600)}
    kinds = [(1, 1), (0, 1), (1, 0), (0, 0)]
    rows = [(g, *kind, n) for g in cells for kind, n in zip(kinds, cells[g], strict=True)]
    ran = cli.audit(
        pd.DataFrame(rows, columns=["group", "label", "decision", "n"]), data={"count": "n"}
    )
    [harm] = summarise(parse_record((ran.folder / "audit.json").read_bytes(), "")).affected
    assert "B group, about 300 more cases were wrongly selected" in harm


def test_names_stay_text_everywhere(cli):
    names = ["<img src=x>", "{{ 7*7 }}", "=1+1", "$a_b$", "\x1b[31mred", "no font: \U0010fffd"]
    table = TABLE.assign(group=TABLE.group.map({"A": names[0], "B": names[1]}))
    table.loc[:3, "group"] = names[2:]
    ran = cli.audit(table, pdf=True, name="<b>x")
    page, text = (ran.folder / "report.html").read_text(), " ".join(ran.pages)
    assert "<img src=x>" not in page
    assert "<b>x" not in page
    assert all(name in text for name in names[:4])
    assert "no font: [U+10FFFD]" in text
    assert "No installed font" in ran.err
    assert "No installed font" in ran.pages[0]
    assert "\x1b" not in ran.out + ran.err
    assert "'=1+1" in set(ran.rates.group)
    assert cli("verify", ran.folder / "report.pdf").code == 0


def test_many_groups_leave_the_body_short_and_page_one_whole(cli):
    names = [f"Department of Very Long Administrative Names, subdivision {n}" for n in range(25)]
    table = TABLE.assign(
        group=[names[0] if g == "A" else names[1 + n % 24] for n, g in TABLE.group.items()]
    )
    ran = cli.audit(table, pdf=True, report={"paper": "letter"})
    text = " ".join(ran.pages)
    assert "Contents" in ran.pages[1]
    assert "12 of the 25 groups" in text
    assert all(name in text.rpartition("Every group of group")[2] for name in names)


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


def test_verapdf_accepts_the_default_and_the_archival_form(cli):
    needs(shutil.which("verapdf"), "veraPDF is not on PATH")
    model = {"train": {"features": ["signal"], "strategy": "post_processing"}}
    settings = {"groups": ["group", "sex"], "model": model}
    baseline = ["--baseline", cli.audit(TABLE, **settings).folder]
    table = TABLE.assign(group=["हिन्दी", None, *TABLE.group[2:]])
    law = {"local_law_144": {"race": "group"}}
    for flavour, ran in (
        ("ua1", cli.audit(table, *baseline, pdf=True, report=law, **settings)),
        ("3a", cli.audit(table, pdf=True, report={"archival": True})),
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
    return ran, law_tables(parse_record((ran.folder / "audit.json").read_bytes(), ""))


def test_local_law_144_matches_the_citys_examples(cli):
    counted = {"data": {"count": "n"}}
    ran, _ = law(
        cli, hiring({"men": (667, 1390), "women": (555, 1181)}, "sex"), pdf=True, **counted
    )
    text = " ".join(ran.pages)
    for phrase in ("women 1,181 555 47.0% 0.979", "no independent audit", "rule of thumb"):
        assert phrase in text
    assert "could not be checked" in ran.pages[0]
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
