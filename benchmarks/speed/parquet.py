"""The command on long Parquet files, beside the bare group-by that each job needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.results import Figure
from benchmarks.timing import (
    command,
    draw,
    group_by,
    growth,
    peak,
    ratio,
    seconds,
    words,
    write_table,
)

HUGE = 100_000_000
BY_SCORE = {"score": {"column": "score", "threshold": 0.5}}
_SUMS = ", ".join(
    f"sum({x}), sum(({x}) * ({x}))"
    for x in ("outcome", "price", "price - outcome", "abs(price - outcome)")
)
# Each job's columns, its group-by, its limit, and its settings.
JOBS: dict[str, tuple[str, str, float, dict[str, Any]]] = {
    "Decisions": ("team label decision", "team, label, decision", 3, {}),
    "Scores": ("team label score", "team, label, score >= 0.5", 2, {"model": BY_SCORE}),
    "Controls": (
        "team label decision grade",
        "team, grade, label, decision",
        3,
        {"controls": ["grade"]},
    ),
    "Monitoring": (
        "team label decision day",
        "team, date_trunc('month', day), label, decision",
        3,
        {"data": {"period": "day"}},
    ),
    "Regression": (
        "team outcome price",
        f"team, {_SUMS}",
        3,
        {
            "task": "regression",
            "label": {"column": "outcome"},
            "favourable": "lower",
            "model": {"prediction": {"column": "price"}},
        },
    ),
    "Classes": (
        "team tier given",
        "team, tier, given",
        3,
        {
            "task": "multiclass",
            "label": {"column": "tier"},
            "favourable": [],
            "model": {"prediction": {"column": "given"}},
        },
    ),
}


def huge(folder: Path) -> Iterator[Figure]:
    """The same command on a short file gives what start-up and the report cost."""
    for job, (columns, needed, most, settings) in JOBS.items():
        short, long = (write_table(folder / f"{n}.parquet", n, columns) for n in (200_000, HUGE))
        name = "monitor" if job == "Monitoring" else "run"
        runs = [words(name, file, "--no-tracking", **settings) for file in (short, long)]
        base, full, bare = seconds(
            *(command(*run) for run in runs), group_by(long, needed), repeats=5
        )
        what = f"{job}, 100 million rows"
        yield ratio(f"{what}: extra time over the group-by", full - base, bare, most)
        yield peak(what, runs[1], folder)


def paired(folder: Path) -> Iterator[Figure]:
    runs = [
        words(
            "audit",
            write_table(folder / f"{rows}.parquet", rows, "team label decision"),
            "--no-tracking",
        )
        for rows in (4_900_000, 10_000_000, 1_000_000)
    ]
    below, above, tenth = seconds(*(command(*run) for run in runs), repeats=5)
    assert Path(str(runs[0][-2]), "decisions.bits").exists()
    yield ratio("4.9 million rows, paired, over 10 million", below, above, 1.25)
    yield peak("4.9 million rows", runs[0], folder, 500)
    yield growth("rows, in the command", tenth, above)
    later = words("audit", folder / "4900000.parquet", "--no-tracking", "--baseline", runs[0][-2])
    [compared] = seconds(command(*later))
    yield ratio("4.9 million rows with a baseline, over without", compared, below, 2)
    yield peak("The same", later, folder, 500)


def many_attributes(folder: Path) -> Iterator[Figure]:
    levels = {"age": 7, "state": 50, "disabled": 2}
    more = {name: f"'v' || {draw(43 + n, size)}" for n, (name, size) in enumerate(levels.items())}
    file = write_table(folder / "t.parquet", HUGE // 2, "team sex label decision score day", **more)
    jobs: dict[str, tuple[str, dict[str, Any]]] = {
        "Scores": ("audit", {"model": BY_SCORE}),
        "Monitoring": ("monitor", {"data": {"period": "day"}}),
    }
    for job, (name, settings) in jobs.items():
        one, five = (
            words(name, file, "--no-tracking", groups=groups, **settings)
            for groups in (["team"], ["team", "sex", *levels])
        )
        what = f"{job} by five attributes, 50 million rows"
        slow, quick = seconds(command(*five), command(*one), repeats=1)
        yield Figure(f"{what}, over by one", slow / quick, ".1f", detail=f"{slow:.1f} s")
        yield peak(what, five, folder)
    wide = {f"a{n}": f"'v' || {draw(41 + n, 2 + n % 5)}" for n in range(30)}
    for rows in (4_900_000, 20_000_000):
        file = write_table(file, rows, "label decision", **wide)
        few, many = (
            words("audit", file, "--no-tracking", groups=[*wide][:n], audit={"intersections": 1})
            for n in (3, 30)
        )
        yield growth(f"attributes, on {rows:,} rows", *seconds(command(*few), command(*many)))
        yield peak(f"30 attributes on {rows:,} rows", many, folder)


def local_law(folder: Path) -> Iterator[Figure]:
    file = write_table(folder / "t.parquet", 10_000_000, "team sex label", score="random()")
    settings: dict[str, Any] = {"groups": ["team", "sex"], "model": BY_SCORE}
    plain = words("audit", file, "--no-tracking", **settings)
    law = words(
        "audit", file, "--no-tracking", **settings, report={"local_law_144": {"race": "team"}}
    )
    what = "Local Law 144 on 10 million scores"
    ours, yardstick = seconds(command(*law), command(*plain))
    yield ratio(f"{what}, over the plain audit", ours, yardstick, 3)
    yield peak(what, law, folder)


PARTS = (huge, paired, many_attributes, local_law)
