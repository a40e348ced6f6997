"""The everyday run, large audits, and what the PDF and the gate cost beside the audit."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.results import Figure
from benchmarks.timing import COMMAND, DATA, command, draw, peak, ratio, seconds, words, write_table

COMPAS = DATA / "compas-two-years.csv"
ATTRIBUTES = {f"a{n}": f"'v' || {draw(41 + n, 2 + n % 5)}" for n in range(31)}
_IMPORTS = command(sys.executable, "-c", "import mlflow, sklearn, weasyprint")


def many_attributes(file: Path, rows: int) -> Path:
    return write_table(file, rows, "label decision", **ATTRIBUTES)


def many_groups(file: Path) -> Path:
    """A million rows in 1,000 groups of unequal sizes and rates."""
    team = f"floor(pow({draw(7, 1_000_000)} / 1e6, 2) * 1000)::INT"
    decision = f"({draw(3, 1000)} < 150 + 400 * {draw(1, 2)} + {team} % 7 * 50)::INT"
    return write_table(file, 1_000_000, "label", team=f"'group ' || {team}", decision=decision)


def default_run(folder: Path) -> Iterator[Figure]:
    """The example that trains, searches, logs to MLflow and writes the PDF."""
    run = command(COMMAND, "run", cwd=folder)
    run()  # makes the store, which no timed run should pay for
    no_search = command(COMMAND, "run", "--set", "search=false", cwd=folder)
    whole, unsearched, imports = seconds(run, no_search, _IMPORTS, repeats=5)
    yield ratio("The default `run`, over the imports", whole, imports, 2)
    yield ratio("The same without its search", unsearched, imports)


def large_audits(folder: Path) -> Iterator[Figure]:
    """Release 0.2.0 took 4.0 and 3.4 times the imports, and the targets are a third of that."""
    wide = many_attributes(folder / "wide.parquet", 50_000)
    attributes, groups, imports = seconds(
        command(*words("audit", wide, "--no-tracking", groups=list(ATTRIBUTES))),
        command(*words("audit", many_groups(folder / "groups.parquet"), "--no-tracking")),
        _IMPORTS,
    )
    yield ratio("`audit` of 31 attributes, over the imports", attributes, imports, 4.0 / 3)
    yield ratio("`audit` of 1,000 groups, over the imports", groups, imports, 3.4 / 3)


def pdf(folder: Path) -> Iterator[Figure]:
    if not COMPAS.exists():
        print(f"The PDF is not timed: {COMPAS.name} is missing.", file=sys.stderr)
        return
    settings: dict[str, Any] = {
        "label": {"column": "two_year_recid"},
        "favourable": "negative",
        "groups": ["race", "sex", "age_cat"],
        "model": {"score": {"column": "decile_score", "threshold": 5}},
    }
    file = Path(shutil.copy(COMPAS, folder))
    run, audit = seconds(
        *(command(*words(n, file, "--no-tracking", **settings)) for n in ("run", "audit")),
        repeats=7,
    )
    yield ratio("`run` over `audit` on COMPAS", run, audit, 3)
    file = many_attributes(folder / "t.parquet", 50_000)
    runs = [
        words(name, file, "--no-tracking", groups=list(ATTRIBUTES)) for name in ("run", "audit")
    ]
    whole, without = seconds(*(command(*run) for run in runs))
    figure = ratio("The PDF of 31 attributes over COMPAS's", whole - without, run - audit, 3)
    yield replace(figure, detail=f"{figure.detail}; the audit itself {without:.1f} s")
    yield peak("31 attributes", runs[0], folder)
    long = many_attributes(folder / "long.parquet", 10_000_000)
    run_long = words("run", long, "--no-tracking", groups=list(ATTRIBUTES))
    yield peak("31 attributes on 10 million rows", run_long, folder)


def gate(folder: Path) -> Iterator[Figure]:
    run = words("audit", many_groups(folder / "t.parquet"), "--no-tracking")
    audit, judged = seconds(command(*run), command(COMMAND, "gate", run[-2]))
    yield ratio("`gate` over `audit` on 1,000 unequal groups", judged, audit, 1)


def grid(folder: Path) -> Iterator[Figure]:
    if COMPAS.exists():
        run = command(COMMAND, "run", "examples/compas-grid.yaml", "--data", COMPAS, cwd=folder)
        yield Figure(
            "Fifteen candidates on COMPAS, seconds", seconds(run, repeats=1)[0], ".0f", at_most=180
        )


PARTS = (default_run, large_audits, pdf, gate, grid)
