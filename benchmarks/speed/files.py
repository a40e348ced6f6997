"""The command on text files and workbooks, and on input past a limit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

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


def long_csv(folder: Path) -> Iterator[Figure]:
    file = write_table(
        folder / "t.csv", 20_000_000, "team sex grade day score label decision", id="range"
    )
    run = words("audit", file, "--no-tracking")
    ours, bare = seconds(command(*run), group_by(file, "team, label, decision"))
    yield ratio("`audit` on a CSV of 20 million rows, over the group-by", ours, bare, 3.5)
    yield peak("The same", run, folder)


def wide_csv(folder: Path) -> Iterator[Figure]:
    def run(columns: int) -> list[object]:
        unused = {f"x{n}": draw(41 + n, 10_000) for n in range(columns)}
        file = write_table(folder / f"{columns}.csv", 50_000, "team label decision", **unused)
        return words("audit", file, "--no-tracking")

    narrow, wide = run(200), run(2_000)
    yield peak("A CSV with 2,000 unused columns", wide, folder)
    yield growth("unused columns, from 200", *seconds(command(*narrow), command(*wide)))


def stray_cell(folder: Path) -> Iterator[Figure]:
    for cell, unused in (("A1048576", 1), ("A1048576", 20), ("XFD1048576", 20)):
        sheet = (book := openpyxl.Workbook()).worksheets[0]
        sheet.append(["team", "label", "decision", *(f"x{n}" for n in range(unused))])
        for row in range(200):
            sheet.append([f"group {row % 3}", row % 2, row // 2 % 2, *range(unused)])
        sheet[cell] = " "
        book.save(file := folder / f"{cell}.xlsx")
        yield peak(
            f"A workbook of 200 rows and {unused + 3} columns, with a cell in {cell}",
            words("audit", file, "--no-tracking"),
            folder,
            500,
        )


def refusals(folder: Path) -> Iterator[Figure]:
    file = write_table(
        folder / "t.parquet",
        30_000_000,
        "team label decision score",
        id="'p' || range",
        second="1700000000 + range",
        **{f"c{n}": f"'v' || {draw(41 + n, 900)}" for n in range(3)},
    )
    past: dict[str, dict[str, Any]] = {
        "groups": {"groups": ["id"]},
        "slices": {"slices": ["id"]},
        "strata": {"controls": ["c0", "c1", "c2"]},
        "classes": {
            "task": "multiclass",
            "favourable": [],
            "model": {"prediction": {"column": "id"}},
        },
        "periods": {"data": {"period": "second"}},
    }
    for what, settings in past.items():
        run = words("monitor" if what == "periods" else "audit", file, "--no-tracking", **settings)
        [taken] = seconds(command(*run, codes=[2]), repeats=1)
        yield Figure(
            f"Too many {what} in 30 million rows: seconds to refuse", taken, ".1f", at_most=5
        )
        yield peak("The same", run, folder, 500)


PARTS = (long_csv, wide_csv, stray_cell, refusals)
