"""MLflow's way into a mitigated model. It is copied there, beside decision_rule.py."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import mlflow
import skops.io


def _load_pyfunc(data_path: str) -> Any:
    folder = Path(data_path)
    stored = json.loads((folder / "rule.json").read_text(encoding="utf-8"))
    model = None
    if (folder / "base").is_dir():
        model = mlflow.pyfunc.load_model(str(folder / "base"))
    elif (folder / "model.skops").is_file():
        model = skops.io.load(folder / "model.skops", trusted=stored["trusted_types"])
    return import_module("decision_rule").DecisionRule(model=model, **stored["rule"])
