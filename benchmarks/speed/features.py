"""Each kind of audit through each interface, on a table and on one that is ten times as long."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import mlflow
import pandas as pd

import faircode
from benchmarks.results import Figure
from benchmarks.speed.parquet import JOBS
from benchmarks.timing import PROJECT, command, draw, growth, seconds, words, write_table

_CHANCES = {"probabilities": {"north": "north", "south": "south"}}
_EXPLAINING = {"controls": ["grade"], "slices": ["price", "tier"]}


class Feature(NamedTuple):
    settings: dict[str, Any]  # of a config
    options: dict[str, Any]  # of the library and the evaluator
    columns: tuple[str, str] = ("label", "decision")


FEATURES = {
    "controls and slices": Feature(_EXPLAINING, _EXPLAINING),
    "a regression": Feature(
        JOBS["Regression"][-1], {"task": "regression", "favourable": "lower"}, ("outcome", "price")
    ),
    "classes": Feature(
        JOBS["Classes"][-1], {"task": "multiclass", "favourable": []}, ("tier", "given")
    ),
    "estimated groups": Feature({"groups": {"area": _CHANCES}}, {"groups": {"area": _CHANCES}}),
    "monitoring": Feature(JOBS["Monitoring"][-1], {"period": "day"}),
}
_USUAL = {"groups": ["team", "sex"], "favourable": "positive"}

Work = Callable[[], object]


def library(feature: Feature, file: Path) -> Work:
    call: Any = faircode.monitor if "period" in feature.options else faircode.audit
    return partial(call, *feature.columns, data=pd.read_parquet(file), **_USUAL | feature.options)


def _words(feature: Feature, file: Path) -> list[object]:
    name = "monitor" if "period" in feature.options else "run"
    return words(name, file, **_USUAL | feature.settings)


def the_command(feature: Feature, file: Path) -> Work:
    return command(*_words(feature, file), "--no-tracking")


def mlflow_run(feature: Feature, file: Path) -> Work:
    _, name, config, *_ = _words(feature, file)
    entry = "main" if name == "run" else name
    launch = [shutil.which("mlflow"), "run", PROJECT, "-e", entry, "--env-manager", "local"]
    return command(*launch, f"-Pconfig={config}", f"-Pdata={file}", cwd=file.parent)


def evaluator(feature: Feature, file: Path) -> Work | None:
    label, decision = feature.columns
    # MLflow itself goes through every cell in Python, so unused columns would drown our time.
    used = {label, decision, "team", "sex", *re.findall(r"\w+", str(feature.options))}
    table = pd.read_parquet(file).filter(sorted(used))
    kind = "regressor" if feature.options.get("task") == "regression" else "classifier"

    def evaluate() -> object:
        with mlflow.start_run(), chdir(file.parent):
            return mlflow.models.evaluate(
                data=table,
                targets=label,
                predictions=decision,
                model_type=kind,
                evaluators=["faircode"],
                evaluator_config={"faircode": _USUAL | feature.options},
            )

    return None if "period" in feature.options else evaluate


def every_interface(folder: Path) -> Iterator[Figure]:
    mlflow.set_tracking_uri(os.environ["MLFLOW_TRACKING_URI"])
    mlflow.search_experiments()  # makes the store, which no timed run should pay for
    columns = "team sex label decision grade day outcome price tier given"
    chances = {"north": f"{draw(41, 1000)} / 1000", "south": f"1 - {draw(41, 1000)} / 1000"}
    # With the rows of the shorter table, and how often each is timed.
    interfaces: dict[str, tuple[Callable[[Feature, Path], Work | None], int, int]] = {
        "the library": (library, 300_000, 5),
        "the command": (the_command, 2_000_000, 1),
        "`mlflow run`": (mlflow_run, 2_000_000, 1),
        "the evaluator": (evaluator, 100_000, 1),
    }
    for name, (interface, rows, repeats) in interfaces.items():
        files = [
            write_table(folder / f"{n}.parquet", n, columns, **chances) for n in (rows, 10 * rows)
        ]
        for what, feature in FEATURES.items():
            if works := [work for file in files if (work := interface(feature, file))]:
                yield growth(f"rows of {what}, through {name}", *seconds(*works, repeats=repeats))


PARTS = (every_interface,)
