"""report.html in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support import needs, people

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAULTS = Path(__file__).with_name("page_faults.js").read_text(encoding="utf-8")


@pytest.fixture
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
