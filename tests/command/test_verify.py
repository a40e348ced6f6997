"""Any change to a report of this release fails, and an untouched one passes anywhere."""

import json
import re
import zipfile

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import ContentStream, DictionaryObject, NameObject, RectangleObject

from pipeline.cli import main
from pipeline.record.migration import parse_record
from pipeline.report import render
from pipeline.report.typesetter import Typesetter
from pipeline.review import verify
from pipeline.review.content import changed_content, content_of
from tests.support import PROJECT, people


@pytest.fixture(scope="module", autouse=True)
def rendered_once():
    """Most tests here hold another edit against the same pages."""
    with pytest.MonkeyPatch.context() as patch:
        known = {}

        def render_like(record, content, keywords, text):
            key = content, keywords, "[U+" in text
            if key not in known:
                known[key] = render.render_like(record, content, keywords, text)
            return known[key]

        patch.setattr(verify, "render_like", render_like)
        yield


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


def exchanged(page, first, second):
    """Exchange the places of two of the leading picture's rates, which are its bold figures."""
    data = page.get_contents().get_data()
    places = re.findall(rb"\n(.* Tm)\n.* Tf\n\[(?:<....>-?\d+){4}<0008>0\] TJ", data)
    a, b = places[first], places[second]
    (contents := ContentStream(None, None)).set_data(
        data.replace(a, b"\0").replace(b, a).replace(b"\0", b)
    )
    page.replace_contents(contents)


DISGUISED_EDITS = {
    "nothing": EDITS["nothing"],
    "text covered": EDITS["text covered"],
    "picture reversed": EDITS["picture reversed"],
    "page cropped": EDITS["page cropped"],
    "a glyph changed": lambda pdf: redrawn(pdf.pages[2], rb"(TJ.*?\[)<....>", rb"\1<0014>"),
    "text made white": lambda pdf: redrawn(pdf.pages[2], rb"BT\n", b"1 1 1 rg BT\n"),
    "text made invisible": lambda pdf: redrawn(pdf.pages[2], rb"BT\n", b"BT 3 Tr\n"),
    "a bar lengthened": lambda pdf: redrawn(pdf.pages[0], rb"(/Figure.*?)\n158 ", rb"\1\n150 "),
    "rates exchanged in a row": lambda pdf: exchanged(pdf.pages[0], 0, 1),
    "rates exchanged between groups": lambda pdf: exchanged(pdf.pages[0], 1, 4),
    "an outline added": lambda pdf: redrawn(
        pdf.pages[1], rb"\Z", b"\n9 9 m" + b" 20 9 20 20 9 20 c" * 3 + b" f"
    ),
}


def first_pages(audited):
    writer = PdfWriter()
    writer.append(audited / "report.pdf", pages=(0, 3))
    return writer


@pytest.fixture(scope="module")
def untouched(audited):
    return content_of(first_pages(audited))


@pytest.mark.parametrize("edit", DISGUISED_EDITS)
def test_an_edit_shows_whatever_the_layout(audited, untouched, edit):
    DISGUISED_EDITS[edit](writer := first_pages(audited))
    assert any(changed_content(content_of(writer), untouched)) == (edit != "nothing")


@pytest.mark.parametrize(
    "details", [{"/Producer": "WeasyPrint 99.0"}, {"/Creator": "faircode-audit 0.1.9+0123456789ab"}]
)
def test_naming_another_maker_hides_no_edit(cli, audited, details):
    writer = PdfWriter(clone_from=audited / "report.pdf")
    DISGUISED_EDITS["a glyph changed"](writer)
    writer.add_metadata(details)
    writer.write("edited.pdf")
    ran = cli("verify", "edited.pdf")
    assert (ran.code, " reads “" in ran.out) == (3, True)


@pytest.mark.parametrize("producer", [None, "WeasyPrint 69.0"])
def test_another_weasyprint_writes_the_same_pages_in_other_operators(cli, audited, producer):
    writer = PdfWriter(clone_from=audited / "report.pdf")
    for page in writer.pages:  # as WeasyPrint 69 does, and a little lower
        data = page.get_contents().get_data().replace(b"[] 0 d\n", b"")
        (contents := ContentStream(None, None)).set_data(b"1 0 0 1 0 -1.5 cm\n" + data)
        page.replace_contents(contents)
    if producer:
        writer.add_metadata({"/Producer": producer})
    writer.write("other.pdf")
    ran = cli("verify", "other.pdf")
    assert ran.code == (0 if producer else 3), ran.out
    assert ("laid out with WeasyPrint 69.0" in ran.out) == bool(producer)
    assert ("Not checked: their exact place" in " ".join(ran.out.split())) == bool(producer)


@pytest.mark.slow
def test_lists_that_break_across_other_pages_and_a_character_spelt_elsewhere(
    cli, audited, monkeypatch
):
    """A page's list markers are drawn last, so their place in the text depends on the breaks."""

    def lay_out(setter, page, variant):
        breaks = "<style>#limits li:nth-child(2) { break-before: page }</style></head>"
        page = page.replace("</head>", breaks).replace("'Noto Sans'", "'DejaVu Sans'")
        return original(setter, page, variant)

    original, pdf = Typesetter.lay_out, render._pdf
    with monkeypatch.context() as patch:
        patch.setattr(Typesetter, "lay_out", lay_out)
        patch.setattr(render, "_pdf", lambda *given: pdf(*given, spelt={"·"}))
        written = cli.write("report", audited)
    assert "[U+00B7]" in written.pages[0]
    ran = cli("verify", written.folder / "report.pdf")
    assert ran.code == 0, ran.out


@pytest.mark.parametrize("edit", ["text covered", "gate"])
def test_what_is_checked_in_a_report_of_the_last_release(cli, edit):
    with zipfile.ZipFile(PROJECT / "tests" / "fixtures" / "format-2.zip") as archive:
        writer = PdfWriter(clone_from=archive.extract("compared_regression/report.pdf"))
    if edit == "gate":
        redrawn(writer.pages[0], rb"<0049>0<0044>0<004c>0<004f>0<0056>", b"<0053>")  # "fails"
    else:
        EDITS[edit](writer)
    writer.write("edited.pdf")
    ran = cli("verify", "edited.pdf")
    assert ("The release gate fails" if edit == "gate" else "drawn over its text") in ran.out
    assert ran.code == 3


def swapped(page):
    return re.sub("Alpha|Bravo", lambda name: "Bravo" if name[0] == "Alpha" else "Alpha", page)


def pictures_swapped(page):
    first, second = list(dict.fromkeys(re.findall(r'src="(data:image/svg[^"]*)"', page)))[1:3]
    return page.replace(first, "\0").replace(second, first).replace("\0", second)


@pytest.mark.slow
@pytest.mark.parametrize("font", ["Noto Sans", "DejaVu Sans"])
@pytest.mark.parametrize(
    "edit",
    [str, swapped, pictures_swapped, lambda page: page.replace("no outcome here is", "this is")],
)
def test_a_page_rendered_anew_with_these_fonts_or_others(cli, audited, monkeypatch, font, edit):
    def lay_out(setter, page, variant):
        return original(setter, edit(page).replace("'Noto Sans'", f"'{font}'"), variant)

    original = Typesetter.lay_out
    with monkeypatch.context() as patch:
        patch.setattr(Typesetter, "lay_out", lay_out)
        pdf = cli.write("report", audited).folder / "report.pdf"
    ran = cli("verify", pdf)
    assert ran.code == (0 if edit is str else 3), ran.out
    assert edit is not str or ("every page" in ran.out) == (font == "Noto Sans")


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        {"failures": 0, "tally": {}, "reasons": []},
        {"decision": "pass"},
        {"summary": "Passes: all is well."},
        {"policy": []},
    ],
)
def test_a_gate_that_was_edited_in_the_record(cli, audited, edit):
    record = json.loads((audited / "audit.json").read_text())
    record["gate"] |= edit
    (cli.folder / "audit.json").write_text(json.dumps(record))
    ran = cli("verify", cli.write("report", "audit.json").folder / "report.pdf")
    assert (ran.code, f"gate {next(iter(edit))}" in ran.out) == (3, True)


def test_a_later_releases_report_must_print_its_decision(audited):
    content = (audited / "audit.json").read_bytes()
    record, seen = parse_record(content, ""), content_of(PdfReader(audited / "report.pdf"))
    later = "faircode-audit 9.0.0+" + "0" * 12
    assert verify._pages_of_another_release(record, content, later, seen)[0] == []
    record = record.model_copy(
        update={"gate": record.gate.model_copy(update={"summary": "Passes."})}
    )
    [problem] = verify._pages_of_another_release(record, content, later, seen)[0]
    assert "does not print “Passes.”" in problem
