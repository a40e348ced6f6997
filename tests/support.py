import json
import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pypdf import PdfReader

from pipeline.cli import main
from pipeline.support.background import started

PROJECT = Path(__file__).resolve().parent.parent
EXAMPLES = PROJECT / "examples"
BIN = Path(sys.executable).parent
FIVE_FILES = {"report.pdf", "report.html", "audit.json", "rates.csv", "results_fairness.csv"}


UNPROTECTED = ["--set", "audit.min_group_size=1"]  # for tests that look at a few rows


def write_no_report(monkeypatch):
    """The page and the PDF, which take longest, are then empty files."""
    monkeypatch.setattr("pipeline.report.render.render", lambda *_: (b"", started(bytes)))


def needs(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def people(rows=1200, seed=0, gap=0.0):
    """Group B's score runs `gap` higher than A's for the same label; with 0 the model is fair."""
    random = np.random.default_rng(seed)
    group, label = random.choice(["A", "B"], rows, p=[0.55, 0.45]), random.integers(0, 2, rows)
    signal = (random.normal(label - 0.5, 0.7) + gap * np.where(group == "B", 0.5, -0.5)).round(3)
    score = (1 / (1 + np.exp(-2 * signal))).round(4)
    return pd.DataFrame(
        {
            "group": group,
            "sex": random.choice(["Female", "Male"], rows),
            "signal": signal,
            "years": random.integers(0, 30, rows),
            "town": random.choice(["Århus", "Köln", "Nice"], rows),
            "score": score,
            "decision": (score >= 0.5).astype(int),
            "label": label,
        }
    )


def one(frame, **values):
    rows = frame.loc[(frame[list(values)] == pd.Series(values)).all(axis=1)]
    assert len(rows) == 1, rows
    return rows.iloc[0]


def findings(result, code):
    return [finding for finding in result.findings if finding.code == code]


def pdf_pages(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(pdf).pages]


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path | None = None

    def table(self, name):
        assert self.code == 0, self.err
        names = dict.fromkeys(["group", "reference", "note"], str)
        return pd.read_csv(self.folder / name, dtype=names, keep_default_na=False, na_values=[""])

    @property
    def gaps(self):
        return self.table("results_fairness.csv")

    @property
    def rates(self):
        return self.table("rates.csv")

    @cached_property
    def record(self):
        assert self.code == 0, self.err
        return json.loads((self.folder / "audit.json").read_text())

    @property
    def codes(self):
        return {finding["code"] for finding in self.record["findings"]}

    @cached_property
    def pages(self):
        assert self.code == 0, self.err
        return pdf_pages(self.folder / "report.pdf")

    @property
    def said(self):
        """What was printed, with its lines joined."""
        return " ".join(self.out.split())

    def printed(self, title):
        assert self.code == 0, self.err
        return re.search(rf"^{title}: +(.+)$", self.out, re.MULTILINE)[1]

    def refused(self, *phrases):
        message = self.err.partition("Error: ")[2]
        return self.code == 2 and "Traceback" not in self.err and all(p in message for p in phrases)


class Command:
    """Runs the real command line in this process, in a folder of its own."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys, self.numbers = folder, capsys, count()

    def __call__(self, *words):
        self.capsys.readouterr()
        code = main([str(word) for word in words])
        return Ran(code, *self.capsys.readouterr())

    def write(self, *words):
        folder = self.folder / f"out{next(self.numbers)}"
        ran = self(*words, "--out", folder)
        ran.folder = folder
        return ran

    def config(self, table, data=None, **settings):
        number = next(self.numbers)
        if isinstance(table, pd.DataFrame):
            table.to_csv(table := self.folder / f"table{number}.csv", index=False)
        settings = {
            "name": re.sub(r"\W", "-", self.folder.name),
            "data": {"path": str(table), **(data or {})},
            "label": {"column": "label"},
            "favourable": "positive",
            "groups": {"group": {}},
            "model": {"prediction": {"column": "decision"}},
        } | settings
        file = self.folder / f"config{number}.yaml"
        file.write_text(yaml.safe_dump(settings, sort_keys=False))
        return file

    def decided(self, ran, table, decisions, **settings):
        """Whether each audited row got this decision, going by the digest of the sealed bits."""
        expected = self.audit(table.assign(decision=np.asarray(decisions, int)), **settings)
        return (
            ran.record["provenance"]["pairing"]
            == expected.record["provenance"]["pairing"]
            is not None
        )

    def audit(self, table, *words, pdf=False, tracked=False, **settings):
        options = [*words] if tracked else [*words, "--no-tracking"]
        return self.write("run" if pdf else "audit", self.config(table, **settings), *options)
