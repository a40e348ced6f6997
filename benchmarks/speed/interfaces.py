"""Starting up, `mlflow run`, and a loaded model beside its own `predict`."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mlflow
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.results import Figure
from benchmarks.timing import (
    COMMAND,
    PROJECT,
    command,
    draw,
    ratio,
    seconds,
    words,
    write_table,
)

BARE_PROJECT = """\
import duckdb, jinja2, mlflow, narwhals, pandas, pydantic, sklearn.ensemble, skops.io, weasyprint
weasyprint.HTML(string="<p>One line</p>").write_pdf("line.pdf")
with mlflow.start_run():
    mlflow.log_artifact("line.pdf")
"""


def start_up(folder: Path) -> Iterator[Figure]:
    (bare := folder / "bare").mkdir()
    (bare / "main.py").write_text(BARE_PROJECT)
    (bare / "MLproject").write_text("entry_points: {main: {command: python main.py}}")
    launcher = shutil.which("mlflow")
    runs = [
        command(launcher, "run", p, "--env-manager", "local", cwd=folder) for p in (PROJECT, bare)
    ]
    example, empty = seconds(*runs)
    yield Figure(
        "Warm `mlflow run .` over a bare project",
        example / empty,
        ".2f",
        at_most=2,
        detail=f"{example:.1f} s and {empty:.1f} s",
    )
    helping, python = seconds(
        command(COMMAND, "--help"), command(sys.executable, "-c", "pass"), repeats=11
    )
    yield Figure(
        "`--help` over `python -c pass`",
        helping / python,
        ".1f",
        at_most=max(10, 0.3 / python),
        detail=f"{helping:.3f} s and {python:.3f} s",
    )


def boosted_model(folder: Path, rows: int) -> tuple[Path, pd.DataFrame, str]:
    """A table, its inputs, and a boosted model of them."""
    inputs = {
        f"x{n}": f"({draw(41 + n, 9973)} / 9973 + {draw(1, 2)} / 5 + {draw(7, 6)} / 20)::DOUBLE"
        for n in range(10)
    }
    table = pd.read_parquet(
        file := write_table(folder / f"{rows}.parquet", rows, "team label", **inputs)
    )
    if not (saved := folder / "model").exists():
        model = HistGradientBoostingClassifier(random_state=0).fit(
            table[list(inputs)][:20_000], table["label"][:20_000]
        )
        mlflow.sklearn.save_model(
            model, str(saved), pip_requirements=[], serialization_format="cloudpickle"
        )
    return file, table, str(saved)


def loaded_model(folder: Path) -> Iterator[Figure]:
    (short, _, uri), (long, table, _) = (
        boosted_model(folder, rows) for rows in (50_000, 3_000_000)
    )
    runs = (
        command(*words("audit", file, "--no-tracking", model={"uri": uri}))
        for file in (short, long)
    )
    predict = partial(mlflow.pyfunc.load_model(uri).predict, table.drop(columns=["team", "label"]))
    base, full, own = seconds(*runs, predict)
    yield ratio(
        "A loaded model on 3 million rows: extra time over its `predict`", full - base, own, 1.5
    )


PARTS = (start_up, loaded_model)
