"""Load a mitigated model. MLflow calls `_load_pyfunc` with the folder that was logged."""

import json
from pathlib import Path

import skops.io

from .predictor import Predictor
from .reading import Reading
from .rule import DecisionRule


def _load_pyfunc(data_path: str) -> DecisionRule:
    folder = Path(data_path)
    stored = json.loads((folder / "rule.json").read_text(encoding="utf-8"))
    model = None
    if (folder / "base").is_dir():
        model = Predictor(folder / "base")
    elif (folder / "model.skops").is_file():
        model = skops.io.load(folder / "model.skops", trusted=stored["trusted_types"])
    return DecisionRule(model=model, reading=Reading(**stored["reading"]), **stored["rule"])
