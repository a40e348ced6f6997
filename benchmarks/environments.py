"""`make bench-environments`: does `model.env_manager: uv` give an old model's own decisions?

Each model is fitted, saved and asked in a real old environment. Its decisions there are then set
against those of an audit, row by row. Arguments choose among the environments.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from benchmarks.results import Figure, publish
from benchmarks.timing import DATA, command

_SCIKIT_LEARN = ("boosting", "forest", "linear")
_ROWS = 20_000


@dataclass(frozen=True)
class Environment:
    pins: str
    kinds: Sequence[str] = _SCIKIT_LEARN


ENVIRONMENTS = {
    "1.3": Environment(
        "scikit-learn==1.3.2 mlflow==2.9.2 numpy<2 pandas<2.1 lightgbm==4.1.0 setuptools<80",
        (*_SCIKIT_LEARN, "lightgbm"),
    ),
    "1.4": Environment(
        "scikit-learn==1.4.2 mlflow==2.12.2 numpy<2 pandas<2.2 xgboost==1.7.6 setuptools<80",
        (*_SCIKIT_LEARN, "xgboost"),
    ),
    "1.5": Environment(
        "scikit-learn==1.5.2 mlflow==2.17.2 pandas<3 xgboost-cpu==2.1.4 lightgbm==4.5.0",
        (*_SCIKIT_LEARN, "xgboost", "lightgbm"),
    ),
    "1.6": Environment("scikit-learn==1.6.1 mlflow==2.22.1 pandas<3"),
    "1.7": Environment("scikit-learn==1.7.2 mlflow==3.4.0 pandas<3"),
    "1.8": Environment("scikit-learn==1.8.0 mlflow"),
}


def save_old_models(environment: Environment, table: Path, folder: Path) -> None:
    """For each kind, `folder` gets a model of that name, and a CSV file with its decisions."""
    uv = [sys.executable, "-m", "uv"]
    python = folder / "environment" / "bin" / "python"
    script = Path(__file__).with_name("old_model.py")
    for words in (
        [*uv, "venv", "--python", sys.executable, folder / "environment"],
        [*uv, "pip", "install", "--python", python, *environment.pins.split()],
        [python, "-I", script, table, folder, *environment.kinds],
    ):
        command(*words, cwd=folder, codes=[0])()


def _census_rows(file: Path) -> Path:
    """With blanks among both numbers and text, which JSON is most likely to change."""
    people = pd.read_parquet(DATA / "acs-income.parquet").sample(_ROWS, random_state=0)
    table = pd.DataFrame(
        {
            "group": people["SEX"].astype(int),
            "label": people["PINCP"].astype(int),
            "age": people["AGEP"].astype(int),
            "hours": people["WKHP"] / 7,
            "education": "level " + people["SCHL"].astype("str"),
            "marital": "état " + people["MAR"].astype("str"),
        }
    )
    random = np.random.default_rng(0)
    for name in ("hours", "marital"):
        table[name] = table[name].mask(random.random(_ROWS) < 0.1)
    table.to_csv(file, index=False)
    return file


def _sealed_decisions(table: Path, model: dict[str, object]) -> object:
    """The digest of every row's decision, as an audit's record has it."""
    settings = {
        "name": "environments",
        "data": {"path": str(table)},
        "label": {"column": "label"},
        "favourable": "positive",
        "groups": ["group"],
        "model": model,
    }
    config, out = table.with_suffix(".yaml"), table.with_suffix(".out")
    config.write_text(yaml.safe_dump(settings))
    command(sys.executable, "-m", "pipeline", "audit", config, "--no-tracking", "--out", out)()
    pairing = json.loads((out / "audit.json").read_text())["provenance"]["pairing"]
    assert pairing, "the audit sealed no decisions"
    return pairing


def figures(chosen: Sequence[str]) -> Iterator[Figure]:
    for name in chosen:
        environment = ENVIRONMENTS[name]
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["MLFLOW_ENV_ROOT"] = str(folder / "built")
            save_old_models(environment, _census_rows(folder / "table.csv"), folder)
            differing = []
            for kind in environment.kinds:
                decided = folder / f"{kind}.csv"
                own = _sealed_decisions(decided, {"prediction": {"column": "decision"}})
                if own != _sealed_decisions(decided, {"uri": kind, "env_manager": "uv"}):
                    differing.append(kind)
        what = f"Models with any other decision in {_ROWS:,} rows: {environment.pins}"
        detail = ", ".join(differing) or f"of {', '.join(environment.kinds)}"
        yield Figure(what, len(differing), "d", at_most=0, detail=detail)


if __name__ == "__main__":
    sys.exit(publish(figures(sys.argv[1:] or list(ENVIRONMENTS))))
