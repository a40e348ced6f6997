"""report.html in a real browser."""

import re
import shutil
from io import BytesIO
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from tests.support import needs, pdf_pages, people

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAULTS = Path(__file__).with_name("page_faults.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "Chromium is not on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def test_the_page_reads_at_every_width_and_fetches_nothing(cli, browser):
    table = people(6000, gap=0.8).replace("Nice", "Saint-Remy-en-Bouzemont-Saint-Genest-et-Isson")
    settings = {
        "groups": ["group", "town"],
        "model": {"score": {"column": "score", "threshold": 0.5}},
    }
    baseline = ["--baseline", cli.audit(table, **settings).folder]
    report = {"local_law_144": {"sex": "group", "race": "town"}}
    ran = cli.audit(
        table, *baseline, pdf=True, mitigation={"tolerance": 0.2}, report=report, **settings
    )
    page, fetched = browser.new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := (ran.folder / "report.html").as_uri())
    page.click("#intersections details summary")
    for width in (390, 920, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("scrollTo(0, 0)")
        assert page.evaluate(FAULTS)[:9] == [], width
        page.evaluate("scrollTo(0, 5000)")
        link = page.locator("nav a" if width > 1200 else ".to-contents").first
        assert 0 <= link.bounding_box()["y"] < 800
    page.click("#errors > summary")
    assert not page.locator("#errors table").first.is_visible()
    assert [url for url in fetched if not url.startswith("data:")] == [address]


# The headings of columns that a phone hides, and whose words are nowhere in the cells beneath.
LOST_HEADINGS = """() => {
  const lost = [], plain = text => text.toLowerCase().match(/[\\p{L}\\d]+/gu) ?? [];
  for (const table of document.querySelectorAll("table:has(thead)")) {
    const cells = [...table.querySelectorAll("tbody td")].filter(cell => cell.checkVisibility());
    const shown = new Set(plain(table.innerText + " " + cells.map(cell =>
      getComputedStyle(cell, "::before").content).join(" ")));
    for (const heading of cells.length ? table.querySelectorAll("thead th") : []) {
      const text = heading.innerHTML.replace(/<[^>]*>/g, " ").replace(/&\\w+;/g, " ");
      if (plain(text).some(word => !shown.has(word))) lost.push(text.trim());
      const hasScale = [...table.querySelectorAll(".own-scale")].some(own => own.checkVisibility());
      if (heading.querySelector("img") && !hasScale) lost.push("the scale of " + text.trim());
    }
  }
  return [...new Set(lost)];
}"""
UNFOLD = "document.querySelectorAll('details').forEach(own => own.open = %s)"


def explained_decisions():
    model = {"score": {"column": "score", "threshold": 0.5}}
    settings = {
        "model": model,
        "controls": ["town"],
        "slices": ["years"],
        "groups": ["group", "sex"],
    }
    return people(6000, gap=0.8), settings


def amounts():
    table = people(3000, gap=0.8)
    table = table.assign(decision=5 + table.signal, label=5 + people(3000).signal)
    return table, {"task": "regression", "favourable": "lower", "unit": "dollars"}


def classes():
    table = people(3000, gap=0.8)
    table = table.assign(
        decision=table.decision + table.years // 25, label=table.label + table.years // 25
    )
    names = {0: "declined", 1: "referred", 2: "approved"}
    table = table.assign(decision=table.decision.map(names), label=table.label.map(names))
    return table, {"task": "multiclass", "favourable": ["approved"]}


@pytest.mark.parametrize("example", [explained_decisions, amounts, classes])
def test_every_heading_keeps_its_meaning_on_a_phone(cli, browser, example):
    table, settings = example()
    earlier = cli.audit(table.head(2000), **settings)
    ran = cli.audit(table, "--baseline", earlier.folder, pdf=True, **settings)
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((ran.folder / "report.html").as_uri())
    page.evaluate(UNFOLD % "true")
    assert page.evaluate(LOST_HEADINGS) == []


def test_the_page_prints_whole_and_a_link_unfolds_its_section(cli, browser):
    ran = cli.audit(people(3000, gap=0.8), pdf=True, groups=["group", "sex"])
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((ran.folder / "report.html").as_uri())

    def printed(is_open):
        page.evaluate(UNFOLD % is_open)
        return page.pdf(path=cli.folder / "printed.pdf"), pdf_pages(cli.folder / "printed.pdf")

    (_, unfolded), (pdf, folded) = printed("true"), printed("false")
    assert folded == unfolded
    assert "group × sex" in " ".join(folded[2:])
    banner = page.evaluate("getComputedStyle(document.querySelector('.decision')).backgroundColor")
    red = [int(part) / 255 for part in re.findall(r"\d+", banner)]
    drawn = PdfReader(BytesIO(pdf)).pages[0].get_contents().operations
    assert any(
        list(map(float, fill)) == pytest.approx(red, abs=0.01)
        for fill, how in drawn
        if how == b"rg"
    )

    assert not page.locator("#errors table").first.is_visible()
    page.click("nav a[href='#in_errors']")
    page.locator("#errors table").first.wait_for()
    assert page.locator("nav a[href='#sign_off']").is_visible()
