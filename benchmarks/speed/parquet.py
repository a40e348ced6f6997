"""Times the command on long Parquet files, beside the bare group-by that each job needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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
    f"sum({amount}), sum(({amount}) * ({amount}))"
    for amount in ("outcome", "price", "price - outcome", "abs(price - outcome)")
)


class Job(NamedTuple):
    columns: str  # of the file
    bare_query: str  # what the bare group-by selects
    target: float  # the most that the command may take, as a multiple of the bare group-by
    settings: dict[str, Any]


JOBS = {
    "Decisions": Job("team label decision", "team, label, decision", 3, {}),
    "Scores": Job("team label score", "team, label, score >= 0.5", 2, {"model": BY_SCORE}),
    "Controls": Job(
        "team label decision grade",
        "team, grade, label, decision",
        3,
        {"controls": ["grade"]},
    ),
    "Monitoring": Job(
        "team label decision day",
        "team, date_trunc('month', day), label, decision",
        3,
        {"data": {"period": "day"}},
    ),
    "Regression": Job(
        "team outcome price",
        f"team, {_SUMS}",
        3.5,
        {
            "task": "regression",
            "label": {"column": "outcome"},
            "favourable": "lower",
            "model": {"prediction": {"column": "price"}},
        },
    ),
    "Classes": Job(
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
    for name, job in JOBS.items():
        short = write_table(folder / "short.parquet", 200_000, job.columns)
        long = write_table(folder / "long.parquet", HUGE, job.columns)
        subcommand = "monitor" if name == "Monitoring" else "run"
        on_short = words(subcommand, short, "--no-tracking", **job.settings)
        on_long = words(subcommand, long, "--no-tracking", **job.settings)
        start_up, full, bare = seconds(
            command(*on_short), command(*on_long), group_by(long, job.bare_query), repeats=5
        )
        what = f"{name}, 100 million rows"
        yield ratio(f"{what}: extra time over the group-by", full - start_up, bare, job.target)
        yield peak(what, on_long, folder)


def paired(folder: Path) -> Iterator[Figure]:
    """What it costs to keep a bit for each decision, which is done up to 5 million rows."""

    def audit_of(rows: int) -> list[object]:
        file = write_table(folder / f"{rows}.parquet", rows, "team label decision")
        return words("audit", file, "--no-tracking")

    with_bits = audit_of(4_900_000)
    below, above, tenth = seconds(
        command(*with_bits),
        command(*audit_of(10_000_000)),
        command(*audit_of(1_000_000)),
        repeats=5,
    )
    output = with_bits[with_bits.index("--out") + 1]
    assert Path(str(output), "decisions.bits").exists()
    yield ratio("4.9 million rows, paired, over 10 million", below, above, 1.5)
    yield peak("4.9 million rows", with_bits, folder, 500)
    yield growth("rows, in the command", tenth, above)
    later = words("audit", folder / "4900000.parquet", "--no-tracking", "--baseline", output)
    [compared] = seconds(command(*later))
    yield ratio("4.9 million rows with a baseline, over without", compared, below, 2)
    yield peak("The same", later, folder, 500)


def many_attributes(folder: Path) -> Iterator[Figure]:
    levels = {"age": 7, "state": 50, "disabled": 2}
    more = {name: f"'v' || {draw(43 + n, size)}" for n, (name, size) in enumerate(levels.items())}
    file = write_table(folder / "t.parquet", HUGE // 2, "team sex label decision score day", **more)
    jobs: dict[str, tuple[str, dict[str, Any], float | None]] = {
        "Scores": ("audit", {"model": BY_SCORE}, None),
        "Monitoring": ("monitor", {"data": {"period": "day"}}, 3),
    }
    for job, (name, settings, most) in jobs.items():
        one = words(name, file, "--no-tracking", groups=["team"], **settings)
        five = words(name, file, "--no-tracking", groups=["team", "sex", *levels], **settings)
        what = f"{job} by five attributes, 50 million rows"
        slow, quick = seconds(command(*five), command(*one), repeats=1)
        yield ratio(f"{what}, over by one", slow, quick, most)
        yield peak(what, five, folder)
    wide = {f"a{n}": f"'v' || {draw(41 + n, 2 + n % 5)}" for n in range(30)}
    uncrossed = {"intersections": 1}
    for rows in (4_900_000, 20_000_000):
        file = write_table(file, rows, "label decision", **wide)
        few = words("audit", file, "--no-tracking", groups=list(wide)[:3], audit=uncrossed)
        many = words("audit", file, "--no-tracking", groups=list(wide), audit=uncrossed)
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
