"""Any change to a report of this release fails."""

import json
import re

import pytest
import weasyprint
from pypdf import PdfReader, PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import ContentStream, DictionaryObject, NameObject, RectangleObject

from pipeline.cli import main
from pipeline.report import render
from tests.support import people


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verified")
    people(2000, gap=0.8).replace({"A": "Alpha", "B": "Bravo"}).to_csv(
        folder / "t.csv", index=False
    )
    (folder / "a.yaml").write_text(
        "{name: v, data: {path: t.csv}, label: {column: label}, favourable: positive,"
        " groups: [group], model: {score: {column: score, threshold: 0.5}}}"
    )
    assert main(["run", str(folder / "a.yaml"), "--no-tracking", "--out", str(folder)]) == 0
    return folder


def redrawn(page, old, new):
    data = page.get_contents().get_data()
    (contents := ContentStream(None, None)).set_data(
        re.sub(old, new, data, count=1, flags=re.DOTALL)
    )
    assert contents.get_data() != data
    page.replace_contents(contents)


def signed(pdf, page, rect):
    field = {"/Subtype": "/Widget", "/FT": "/Sig"}
    note = DictionaryObject({NameObject(key): NameObject(value) for key, value in field.items()})
    note[NameObject("/Rect")] = RectangleObject(rect)
    pdf.add_annotation(page, note)


def test_a_signature_in_its_place_is_no_change(cli, audited):
    writer = PdfWriter(clone_from=audited / "report.pdf")
    signed(writer, 0, (0, 0, 0, 0))
    signed(writer, 1, (300, 100, 400, 130))
    writer.write("signed.pdf")
    assert cli("verify", "signed.pdf").code == 0


EDITS = {
    "verdict signed over": lambda pdf: signed(pdf, 0, (48, 623, 548, 673)),
    "reasons signed over": lambda pdf: signed(pdf, 1, (48, 100, 548, 830)),
    "nothing": lambda pdf: None,
    "page deleted": lambda pdf: pdf.remove_page(3),
    "blank page added": lambda pdf: pdf.add_blank_page(),
    "text covered": lambda pdf: redrawn(pdf.pages[2], rb"\Z", b"\n1 1 1 rg 0 0 900 300 re f"),
    "picture reversed": lambda pdf: redrawn(
        pdf.pages[0], rb"(/Figure.*?)1 0 0 1 ", rb"\g<1>-1 0 0 1 "
    ),
    "page cropped": lambda pdf: setattr(pdf.pages[0].cropbox, "bottom", 400),
    "comment added": lambda pdf: pdf.add_annotation(
        0, FreeText(text="Passed", rect=(9, 9, 99, 99))
    ),
    "file attached": lambda pdf: pdf.add_attachment("errata.txt", b"None of this holds"),
    "origin erased": lambda pdf: (pdf.add_metadata({"/Creator": "x"}), pdf.remove_page(3)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_file(cli, audited, edit):
    writer = PdfWriter(clone_from=audited / "report.pdf")
    EDITS[edit](writer)
    writer.write("edited.pdf")
    assert cli("verify", "edited.pdf").code == (0 if edit == "nothing" else 3)


def swapped(page):
    return re.sub("Alpha|Bravo", lambda name: "Bravo" if name[0] == "Alpha" else "Alpha", page)


def pictures_swapped(page):
    first, second = re.findall(r'src="(data:image/svg[^"]*)"', page)[1:3]
    return page.replace(first, "\0").replace(second, first).replace("\0", second)


@pytest.mark.parametrize("font", ["Noto Sans", "DejaVu Sans"])
@pytest.mark.parametrize(
    "edit",
    [str, swapped, pictures_swapped, lambda page: page.replace("no outcome here is", "this is")],
)
def test_a_page_rendered_anew_with_these_fonts_or_others(cli, audited, monkeypatch, font, edit):
    def html(string, **options):
        return original(string=edit(string).replace("'Noto Sans'", f"'{font}'"), **options)

    original = weasyprint.HTML
    with monkeypatch.context() as patch:
        patch.setattr(render.weasyprint, "HTML", html)
        pdf = cli.write("report", audited).folder / "report.pdf"
    ran = cli("verify", pdf)
    assert ran.code == (0 if edit is str else 3), ran.out
    assert edit is not str or ("every page" in ran.out) == (font == "Noto Sans")


def test_a_gate_that_was_edited_in_the_record(cli, audited):
    record = json.loads((audited / "audit.json").read_text())
    record["gate"] |= {"failures": 0, "tally": {}, "reasons": []}
    (cli.folder / "audit.json").write_text(json.dumps(record))
    pdf = cli.write("report", "audit.json").folder / "report.pdf"
    assert "gate passes" in " ".join(PdfReader(pdf).pages[0].extract_text().split())
    assert cli("verify", pdf).code == 3
