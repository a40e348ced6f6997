"""What can be checked of the manual without running it: its links, settings and options."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from pipeline.cli import _COMMANDS, _parser
from pipeline.config.loading import read_settings
from pipeline.config.schema import Config
from pipeline.config.validation import validate
from pipeline.config.yaml_text import parse_yaml
from pipeline.support.resources import CONFIG_SCHEMA
from tests.docs.pages import BLOCK, PAGES, blocks
from tests.support import EXAMPLES, PROJECT
from tools.settings import generated_files

EDITOR = Draft202012Validator(json.loads(CONFIG_SCHEMA.read_text()))
SMALLEST = {
    "name": "loans",
    "data": {"path": "loans.csv"},
    "label": {"column": "repaid"},
    "favourable": "positive",
    "groups": ["race", "sex"],
    "model": {"prediction": {"column": "approved"}},
}
each_page = pytest.mark.parametrize(
    "page", [*PAGES, PROJECT / "CHANGELOG.md"], ids=lambda page: page.stem
)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def complaints(settings):
    return [error.json_path for error in EDITOR.iter_errors(settings)]


def test_the_generated_files_are_current():
    for file, text in generated_files().items():
        assert file.read_text() == text, f"{file.name} is stale. Run `make settings`."


@each_page
def test_every_link_leads_somewhere(page):
    broken = []
    for _, link in re.findall(r'(\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page_and_running_every_command():
    readme, running = (prose(PROJECT / name) for name in ("README.md", "docs/running.md"))
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [name for name in _COMMANDS if f"| `{name}" not in running] == []


@each_page
def test_every_setting_and_option_is_accepted(page):
    """A part of a config is checked within the last whole one."""
    config = SMALLEST
    for block in blocks(page):
        for step in block.steps:
            _parser().parse_args(step.words)
        if block.language != "yaml":
            continue
        given = parse_yaml(block.text, page.name)
        if "jobs" in given:  # a CI workflow
            continue
        settings = given if "name" in given else config | given
        validate(Config, settings, page.name)
        assert complaints(settings) == []
        if "name" in given or block.file[0]:
            config = settings


def test_editors_accept_the_examples_and_the_short_forms():
    Draft202012Validator.check_schema(EDITOR.schema)
    for example in EXAMPLES.glob("*.yaml"):
        assert complaints(read_settings(example)) == [], example.name
    short = SMALLEST | {
        "name": 2026,
        "data": {"path": "loans.csv", "period": "decided_on", "keep": {"year": 2026}},
        "groups": {"race": None, "age": {"bins": 40}},
        "controls": "grade",
        "names": {"race": "Race", "age": {"name": "Age"}},
        "search": False,
        "gate": {"waive": {"attribute": "race", "group": 1, "reason": "Too few"}},
        "audit": None,
    }
    validate(Config, short, "audit.yaml")
    assert complaints(short) == []


@pytest.mark.parametrize(
    "mistake",
    [
        {"grups": ["race"]},
        {"groups": {"race": {"referenc": "White"}}},
        {"model": {"train": {"family": "forest"}}},
        {"audit": {"tolerance": "wide"}},
        {"label": {"positive": "yes"}},
        {"search": {"max_loss": 5}},
        {"search": {"test_size": 0.6}},
    ],
)
def test_editors_mark_a_mistake(mistake):
    assert len(complaints(SMALLEST | mistake)) == 1


def test_init_points_editors_at_a_copy_of_the_schema(cli):
    assert cli("samples").code == 0
    assert cli("init", "production.csv", "--out", "here").code == 0
    first_line = Path("here/audit.yaml").read_text().splitlines()[0]
    copy = Path("here", first_line.removeprefix("# yaml-language-server: $schema="))
    assert copy.read_text() == CONFIG_SCHEMA.read_text()


def test_init_and_samples_replace_no_file(cli):
    for name in ("offers.csv", CONFIG_SCHEMA.name):
        Path(name).write_text("sex,approved\nF,1\nM,0\n")
    assert cli("samples").refused("offers.csv is there already")
    assert cli("init", "offers.csv").code == 0
    assert not Path("lending.csv").exists()
    assert Path("offers.csv").read_text() == Path(CONFIG_SCHEMA.name).read_text()
