"""Run a search in this process, as `run` does, without the report and MLflow."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pipeline.config.loading import load_config
from pipeline.config.spec import audit_spec
from pipeline.decisions.trained import Trained, train_model
from pipeline.record.search import Confirmation
from pipeline.search.entries import Entry, trial
from pipeline.sources.source import locate
from pipeline.workflow.from_files import reading


@dataclass(frozen=True)
class Outcome:
    """`decision` is the gate's on the test rows. `seconds` leave out only opening the file."""

    trained: Trained
    entries: list[Entry]
    confirmation: Confirmation | None  # None where nothing better was found
    decision: str | None
    seconds: float


def run_search(file: Path, folder: Path, **settings: Any) -> Outcome:
    usual = {"name": "benchmark", "data": {"path": str(file)}, "favourable": "positive"}
    config_file = folder / "search.yaml"
    config_file.write_text(yaml.safe_dump(usual | {"search": {}} | settings))
    config = load_config(config_file)
    spec = audit_spec(config)
    with reading(config, spec, locate(config.data, folder, folder), None, folder) as table:
        start = time.perf_counter()
        trained = train_model(table, spec, config)
        seconds = time.perf_counter() - start
    searched, test, policy = trained.searched, trained.test, config.gate.policy()
    assert searched is not None
    decision = trial(test, trained.fitted.decide(test), spec, policy).decision(policy)
    return Outcome(trained, searched.entries, searched.facts.confirmation, decision, seconds)
