"""Each page of the manual does what it says. `pages.py` has the rules by which one is followed."""

import re
from pathlib import Path

import pytest
import yaml

from pipeline.config.yaml_text import parse_yaml
from tests.docs.pages import PAGES, blocks

QUICK = ("configuration", "decision")


def has_examples(page):
    return any(b.is_run and (b.steps or b.language == "python") for b in blocks(page))


def save(block):
    name, is_part = block.file
    if name and is_part:
        settings = parse_yaml(Path(name).read_text(), name) | parse_yaml(block.text, name)
        Path(name).write_text(yaml.safe_dump(settings, sort_keys=False))
    elif name:
        Path(name).write_text(block.text)


def assert_shows(ran, shown):
    rest = ran.said
    for passage in re.split(r"\s*\.\.\.\s*", " ".join(shown.split())):
        assert passage in rest
        rest = rest[rest.index(passage) + len(passage) :]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[] if page.stem in QUICK else [pytest.mark.slow])
        for page in PAGES
        if has_examples(page)
    ],
)
def test_a_page_can_be_followed(page, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{cli.folder}/mlflow.db")
    variables = {}
    for block in blocks(page):
        if not block.is_run:
            continue
        if block.language == "yaml":
            save(block)
        elif block.language == "python":
            exec(block.text, variables)
        else:
            for step in block.steps:
                ran = cli(*step.words)
                assert ran.code == step.exit_code, (step.words, ran.out, ran.err)
                assert_shows(ran, step.shown)
