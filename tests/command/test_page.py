"""report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support import needs, people

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FAULTS = """() => {
  const faults = [], boxes = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (!node.parentElement.checkVisibility()) continue;
    for (const word of node.data.matchAll(/[^\\s/]+/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()].filter(part => part.width);
      if (parts.length > 1 && /^[-+−\\d.,%]{1,14}$|^\\w{1,16}$/.test(word[0]) && !node.parentElement.closest("code, pre"))
        faults.push("split " + word[0]);
      if (parts.some(part => part.left < 0 || part.right > innerWidth)) faults.push("cut off " + word[0]);
      boxes.push(...parts.map(part => [part, word[0]]));
    }
    if (node.data.trim() && parseFloat(getComputedStyle(node.parentElement).fontSize) < 11.5)
      faults.push("small " + node.data);
  }
  boxes.sort((a, b) => a[0].top - b[0].top);
  boxes.forEach(([a, word], place) => {
    for (let next = place + 1; boxes[next] && boxes[next][0].top < a.bottom - a.height / 3; next++) {
      const [b, other] = boxes[next];
      if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1) faults.push(`${word} on ${other}`);
    }
  });
  return document.documentElement.scrollWidth > innerWidth ? ["scrolls", ...faults] : faults;
}"""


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
        assert page.evaluate(FAULTS)[:9] == []
        page.evaluate("scrollTo(0, 5000)")
        link = page.locator("nav a" if width > 1200 else ".to-contents").first
        assert 0 <= link.bounding_box()["y"] < 800
    page.click("#errors > summary")
    assert not page.locator("#errors table").first.is_visible()
    assert [url for url in fetched if not url.startswith("data:")] == [address]
