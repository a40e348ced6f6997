"""What MLflow's own pages make of what we log, on a real server and in a real browser."""

import random
import shutil
import string

import mlflow
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.support.markdown import markdown_text
from pipeline.tracking.keys import _HEADLINE_NAMES, headline_key
from tests.command.test_processes import running_server
from tests.support import needs, people

pytestmark = pytest.mark.slow

GROUPS = ["<25", "a|b", "*x*", "`c`", "&amp;", "$5", "http://a.example/x"]
LOCAL_ONLY = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PIECES = [
    *string.punctuation,
    *(
        "a",
        "é",
        "1",
        " ",
        " ",
        "1.",
        "**",
        "__",
        "~~",
        "...",
        "---",
        "<b>",
        "<br>",
        "&lt;",
        "&#60;",
    ),
    *("www.a.example", "https://a.example", "a@b.example", "@bob", ":smile:", "[x]", "(y)", "¨D"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    needs(shutil.which("chromium"), "Chromium is not on PATH")
    with running_server(tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture(scope="module")
def page(server):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=LOCAL_ONLY)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(90_000)
        page.goto(server)
        page.get_by_role("button", name="Model training").click()
        page.get_by_role("button", name="Close").last.click()  # the assistant's panel
        yield page


@pytest.fixture
def remote(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    return mlflow.MlflowClient()


def description(page, address, opening):
    """The element that holds the rendered description, which has a paragraph with `opening`."""
    page.goto(address)
    page.reload()
    found = page.locator("p", has_text=opening).first.locator("..")
    found.wait_for()
    return found


def read(element):
    """As a person reads it, who does not see a joiner."""
    return element.text_content().replace("\u2060", "")


def assert_only_text(element, names):
    text = read(element)
    assert [name for name in names if name not in text] == []
    assert [mark for mark in ("\\", "<br", "&#", "&emsp;", "**") if mark in text] == []
    assert element.locator("em, a[href*='a.example']").count() == 0
    assert "c" not in element.locator("code").all_text_contents()


def test_groups_stay_text_on_the_pages_of_a_run_and_of_a_version(cli, page, remote, server):
    """The groups are too small to judge, so the decision's own sentence names them."""
    table = people(30_000).assign(group="A")
    table.loc[::2, "group"] = "B"
    for start, name in enumerate(GROUPS):
        table.loc[start * 100 : start * 100 + 59, "group"] = name
    trained = {"train": {"features": ["signal"], "test_size": 0.5}}
    uri = cli("train", cli.config(table, name="odd-groups", model=trained)).printed("Model")
    ran = cli.audit(table, "--model", uri, tracked=True, name="odd-groups")
    assert ran.record["gate"]["decision"] == "pass_with_limits"

    assert_only_text(description(page, ran.printed("MLflow"), "Passes with limits"), GROUPS)
    version = description(page, f"{server}/#/models/odd-groups/versions/1", "fairness decision")
    assert_only_text(version, GROUPS)
    assert ran.printed("Run") in version.get_by_role("link").first.get_attribute("href")

    page.goto(f"{server}/#/models/odd-groups")
    row = page.get_by_role("row").filter(has_text="Version 1")
    row.wait_for()
    cells = [text for text in row.get_by_role("cell").all_inner_texts() if text.strip()]
    [tags] = [text for text in cells if "faircode." in text]
    assert tags.replace("\n", "").startswith("faircode.decision: pass_with_limits")
    assert cells[-1].startswith("Passes with limits")


def test_any_text_stays_text_wherever_it_stands(page, remote, server):
    draw = random.Random(0)
    drawn = ["".join(draw.choices(PIECES, k=draw.randint(1, 5))) for _ in range(400)]
    texts = [*GROUPS, *(" ".join(text.split()) for text in drawn if text.strip())]
    for batch in np.array_split(np.array(texts, dtype=object), 10):
        escaped = [markdown_text(text) for text in batch]
        parts = [
            "Opening",
            *escaped,
            "\n".join(f"- {text}" for text in escaped),
            "\n".join(
                ["| Bold | Link |", "|--|--|", *(f"| **{t}** | [{t}](/) |" for t in escaped)]
            ),
        ]
        run_id = remote.create_run(
            "0", tags={"mlflow.note.content": "\n\n".join(parts)}
        ).info.run_id
        shown = description(page, f"{server}/#/experiments/0/runs/{run_id}", "Opening")
        for place in ("p:not(:first-child)", "li", "td strong", "td a"):
            found = shown.locator(place).all_text_contents()
            assert [text.replace("\u2060", "") for text in found] == list(batch), place
        assert shown.locator("a").count() == len(batch)


def test_every_headline_key_fits_its_column(page, remote, server):
    experiment = remote.create_experiment("columns")
    run_id = remote.create_run(experiment).info.run_id
    keys = [headline_key(name) for name in (*_HEADLINE_NAMES.values(), "alarm")]
    for key in keys:
        remote.log_metric(run_id, key, 0.5)
    page.set_viewport_size({"width": 2600, "height": 800})  # only columns in view are drawn
    page.goto(f"{server}/#/experiments/{experiment}/runs")
    page.get_by_role("button", name="Columns", exact=True).click()
    page.get_by_role("dialog").get_by_text(f"Metrics ({len(keys)})").click()
    for key in keys:
        heading = page.get_by_test_id(f"sort-header-{key}")
        expect(heading).to_be_visible()
        text = heading.bounding_box()
        cell = page.locator(".ag-header-cell", has=heading).bounding_box()
        assert text["x"] + text["width"] <= cell["x"] + cell["width"], key
        assert text["height"] <= cell["height"], key
    page.set_viewport_size({"width": 1280, "height": 800})
