"""`make bench`: each speed target as a ratio to a yardstick that is timed in the same run."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from fairlearn import metrics
from sklearn.metrics import accuracy_score, precision_score

import faircode
from benchmarks.results import Figure, publish

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = str(Path(sys.executable).with_name("faircode-audit"))
COMPAS = PROJECT.parent / "shared" / "data" / "compas-two-years.csv"
CONFIG = """\
name: benchmark
data: {path: unset}
label: {column: label}
favourable: positive
groups: {team: {}}
model: {prediction: {column: decision}}
"""
BY_SCORE = "model={score: {column: score, threshold: 0.5}}"
BARE_PROJECT = """\
import duckdb, jinja2, mlflow, narwhals, pandas, pydantic, sklearn.ensemble, skops.io, weasyprint
weasyprint.HTML(string="<p>One line</p>").write_pdf("line.pdf")
with mlflow.start_run():
    mlflow.log_artifact("line.pdf")
"""
# A small parent reports the child's peak memory, which would otherwise include ours at the fork.
MEASURED = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """The median time of each, taken in turns so that a busy moment hits them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [median(taken) for taken in times]


def command(*words: object, cwd: Path | None = None) -> Callable[[], Any]:
    return partial(subprocess.run, [*map(str, words)], cwd=cwd, check=True, capture_output=True)


def arrays(rows: int, groups: int = 6) -> tuple[Any, Any, Any]:
    random = np.random.default_rng(0)
    names = np.array([f"group {index}" for index in range(groups)], dtype=object)
    labels = random.integers(0, 2, rows)
    return labels, (random.random(rows) < 0.3 + 0.4 * labels) * 1, random.choice(names, rows)


def ours(labels: Any, decisions: Any, groups: Any) -> object:
    result = faircode.audit(labels, decisions, {"team": groups})
    return result.rates, result.gaps


def fairlearn(labels: Any, decisions: Any, groups: Any, resamples: int = 0) -> object:
    rates = [metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate]
    return metrics.MetricFrame(
        metrics={rate.__name__: rate for rate in (*rates, accuracy_score, precision_score)},
        y_true=labels,
        y_pred=decisions,
        sensitive_features=groups,
        **({"n_boot": resamples, "ci_quantiles": [0.025, 0.975]} if resamples else {}),
    ).by_group


def library() -> Iterator[Figure]:
    million, tenth = arrays(1_000_000), arrays(100_000)
    large, small = seconds(partial(ours, *million), partial(ours, *tenth), repeats=7)
    peer, once, resampled = seconds(
        partial(fairlearn, *million),
        partial(fairlearn, *tenth),
        partial(fairlearn, *tenth, 5),
        repeats=1,
    )
    scaled = once + (resampled - once) * 200
    yield Figure(
        "1 million rows: Fairlearn's time over ours",
        peer / large,
        ",.0f",
        100,
        detail=f"{peer:.1f} s and {large:.3f} s",
    )
    detail = f"{scaled:,.0f} s (scaled from 5 resamples) and {small:.3f} s"
    yield Figure(
        "100,000 rows: Fairlearn with 1,000 resamples over ours",
        scaled / small,
        ",.0f",
        10_000,
        detail=detail,
    )
    yield _growth("faircode.audit, 100,000 to 1 million rows", small, large)
    few, many = seconds(
        *(partial(ours, *arrays(100_000, groups)) for groups in (20, 200)), repeats=7
    )
    yield _growth("faircode.audit, 20 to 200 groups", few, many)


def _growth(what: str, before: float, after: float) -> Figure:
    return Figure(
        what, after / before, ".1f", at_most=11, detail=f"{before:.3g} s to {after:.3g} s"
    )


def write_table(folder: Path, rows: int, groups: int = 6, *, scores: bool = False) -> Path:
    file = folder / f"{rows}-{groups}-{scores}.parquet"
    duckdb.execute(
        f"""COPY (SELECT team, label, decision{", score" * scores} FROM (
            SELECT 'group ' || hash(range * 7 + 3) % {groups} AS team,
                (hash(range) % 2)::INT AS label,
                (hash(range * 3 + 1) % 1000003 / 1000003 * 0.7 + 0.3 * label)::FLOAT AS score,
                (score >= 0.5)::INT AS decision
            FROM range({rows}))) TO '{file}'"""
    )
    return file


def _group_by(query: str) -> object:
    return duckdb.connect().execute(query).fetchall()


def whole_command(folder: Path) -> Iterator[Figure]:
    (config := folder / "audit.yaml").write_text(CONFIG)

    def audit(file: Path, *more: str) -> Sequence[object]:
        return COMMAND, "run", config, "--data", file, "--out", folder / "out", *more

    for scores, source in ((False, "decision"), (True, "score")):
        more, key = (("--set", BY_SCORE), "score >= 0.5") if scores else ((), "decision")
        small, huge = (write_table(folder, rows, scores=scores) for rows in (10_000, 100_000_000))
        query = f"SELECT team, label, {key}, count(*) FROM '{huge}' GROUP BY ALL"
        runs = (command(*audit(file, *more), cwd=folder) for file in (small, huge))
        base, full, bare = seconds(*runs, partial(_group_by, query), repeats=5)
        detail = f"{full:.1f} s less {base:.1f} s, against {bare:.2f} s"
        what = f"100 million rows, {source} column"
        yield Figure(
            f"{what}: extra time over a bare group-by",
            (full - base) / bare,
            ".1f",
            at_most=3,
            detail=detail,
        )
        peak = int(
            command(sys.executable, "-c", MEASURED, *audit(huge, *more), cwd=folder)().stdout
        )
        yield Figure(
            f"{what}: peak MB",
            peak / (2**20 if sys.platform == "darwin" else 1024),
            ".0f",
            at_most=1000,
        )
        if not scores:
            [tenth] = seconds(
                command(*audit(write_table(folder, 10_000_000)), cwd=folder), repeats=1
            )
            yield _growth("Command, 10 to 100 million rows", tenth, full)
        huge.unlink()
    runs = (
        command(*audit(write_table(folder, 100_000, groups)), cwd=folder) for groups in (20, 200)
    )
    yield _growth("Command, 20 to 200 groups", *seconds(*runs, repeats=1))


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


def grid(folder: Path) -> Iterator[Figure]:
    if not COMPAS.exists():
        print(f"The grid is not timed: {COMPAS.name} is missing.", file=sys.stderr)
        return
    run = command(COMMAND, "run", "examples/compas-grid.yaml", "--data", COMPAS, cwd=folder)
    yield Figure(
        "Fifteen candidates on COMPAS, seconds", seconds(run, repeats=1)[0], ".0f", at_most=180
    )


def figures() -> Iterator[Figure]:
    yield from library()
    with TemporaryDirectory() as folder:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        for part in (whole_command, start_up, grid):
            yield from part(Path(folder))


if __name__ == "__main__":
    sys.exit(publish(figures()))
