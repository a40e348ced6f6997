"""Time and memory of a piece of work, and the tables that the commands are timed on."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any

import duckdb
import yaml

from benchmarks.results import Figure

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = str(Path(sys.executable).with_name("faircode-audit"))
DATA = PROJECT.parent / "shared" / "data"


def seconds(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """The median time of each, taken in turns so that a busy moment hits them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeats):
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [median(taken) for taken in times]


def command(
    *words: object, cwd: Path | None = None, codes: Sequence[int] = (0, 3)
) -> Callable[[], Any]:
    """Work that runs a program, which must end with one of these exit codes."""

    def run() -> Any:
        done = subprocess.run([*map(str, words)], cwd=cwd, check=False, capture_output=True)
        assert done.returncode in codes, done.stderr.decode()
        return done

    return run


def peak(what: str, words: Sequence[object], folder: Path, most: int = 1000) -> Figure:
    """The most memory that a program uses, with the processes that it starts."""
    measured = command(sys.executable, "-P", PROJECT / "benchmarks/memory.py", *words, cwd=folder)
    return Figure(f"{what}: peak MB", int(measured().stdout) / 2**20, ".0f", at_most=most)


def ratio(what: str, ours: float, yardstick: float, most: float | None = None) -> Figure:
    """Our time over that of a yardstick, which makes the figure hold on any machine."""
    detail = f"{ours:.3g} s against {yardstick:.3g} s"
    return Figure(what, ours / yardstick, ".2f", at_most=most, detail=detail)


def growth(what: str, before: float, after: float) -> Figure:
    return ratio(f"Ten times the {what}", after, before, 11)


def draw(salt: int, values: int) -> str:
    """SQL for a whole number below `values`, which looks random and is the same on every run."""
    return f"(hash(range * {salt} + {salt}) % {values})::INT"


COLUMNS = {
    "team": "'group ' || " + draw(7, 6),
    "label": draw(1, 2),
    "score": f"({draw(3, 1_000_003)} / 1000003 * 0.7 + 0.3 * {draw(1, 2)})::FLOAT",
    "sex": f"['Female', 'Male'][{draw(11, 2)} + 1]",
    "grade": f"'grade ' || {draw(13, 20)}",
    "day": f"DATE '2016-01-01' + {draw(17, 3650)}",
    "outcome": f"({draw(19, 9973)} / 1000)::FLOAT",
    "price": f"({draw(19, 9973)} / 1000 + {draw(23, 997)} / 500)::FLOAT",
    "tier": f"'tier ' || {draw(29, 5)}",
    "given": f"'tier ' || if({draw(31, 4)} = 0, {draw(37, 5)}, {draw(29, 5)})",
}
COLUMNS["decision"] = f"({COLUMNS['score']} >= 0.5)::INT"


def write_table(file: Path, rows: int, names: str, **own: str) -> Path:
    """With the named COLUMNS, and `own` ones as SQL."""
    columns = {name: COLUMNS[name] for name in names.split()} | own
    listed = ", ".join(f'{query} AS "{name}"' for name, query in columns.items())
    duckdb.execute(f"COPY (SELECT {listed} FROM range({rows})) TO '{file}'")
    return file


def group_by(file: Path, columns: str) -> Callable[[], object]:
    query = f"SELECT {columns}, count(*) FROM '{file}' GROUP BY ALL"
    return lambda: duckdb.connect().execute(query).fetchall()


def words(name: str, file: Path, *more: object, **settings: object) -> list[object]:
    """A command on this table, with a config of its own."""
    usual = {
        "name": "benchmark",
        "data": {},
        "label": {"column": "label"},
        "favourable": "positive",
        "groups": ["team"],
        "model": {"prediction": {"column": "decision"}},
    }
    config = Path(mkdtemp(dir=file.parent), "audit.yaml")
    config.write_text(yaml.safe_dump(usual | settings))
    return [COMMAND, name, config, "--data", file, "--out", config.with_name("out"), *more]
