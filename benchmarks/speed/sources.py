"""Times the command on PostgreSQL and on Delta tables, beside the plainest way to the same rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.dataset as ds
from deltalake import write_deltalake

from benchmarks.results import Figure
from benchmarks.speed.parquet import BY_SCORE
from benchmarks.timing import command, peak, ratio, seconds, words, write_table
from tests.servers import postgres_programs, postgres_server

POSTGRES_ROWS = 10_000_000
DELTA_ROWS = 30_000_000
_FEW_ROWS = 20_000
_FILLING = """
    CREATE UNLOGGED TABLE {table} AS
    SELECT team, label, score, (score >= 0.5)::int AS decision
    FROM (
        SELECT 'group ' || floor(random() * 6) AS team, row % 2 AS label,
            random() * 0.7 + row % 2 * 0.3 AS score
        FROM generate_series(1, {rows}) AS row
    ) AS drawn
"""
# For each job: what the bare group-by selects, and the audit's settings.
_POSTGRES_JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "Decisions": ("team, label, decision", {}),
    "Scores": ("team, label, score >= 0.5", {"model": BY_SCORE}),
}


def postgres(folder: Path) -> Iterator[Figure]:
    """The same command on a short table gives what start-up costs."""
    programs = postgres_programs()
    assert programs, "PostgreSQL is not installed"
    with postgres_server(programs) as server, server.connect() as connection:
        for table, rows in (("short", _FEW_ROWS), ("long", POSTGRES_ROWS)):
            connection.execute(_FILLING.format(table=table, rows=rows))
            connection.execute(f"VACUUM ANALYZE {table}")

        def auditing(table: str, settings: dict[str, Any]) -> list[object]:
            # The later --data replaces the file that `words` names.
            address = ["--data", server.url("postgres", "reader"), "--no-tracking"]
            return words("audit", folder / table, *address, data={"table": table}, **settings)

        for job, (columns, settings) in _POSTGRES_JOBS.items():
            query = f"SELECT {columns}, count(*) FROM long GROUP BY 1, 2, 3"
            start_up, full, bare = seconds(
                command(*auditing("short", settings)),
                command(*auditing("long", settings)),
                partial(connection.execute, query),
            )
            what = f"{job}, 10 million rows in PostgreSQL"
            yield ratio(f"{what}: extra time over the group-by", full - start_up, bare, 1.5)
            yield ratio("The same for the whole command", full, bare)
            yield peak(what, auditing("long", settings), folder, 500)


def delta(folder: Path) -> Iterator[Figure]:
    """Databricks allows deletion vectors by default, and then deltalake has to give the rows."""
    rows = ds.dataset(write_table(folder / "t.parquet", DELTA_ROWS, "team label decision score"))
    tables = {"Delta": None, "Delta with deletion vectors": {"delta.enableDeletionVectors": "true"}}
    for number, (what, configuration) in enumerate(tables.items()):
        table, files = folder / f"table{number}", folder / f"files{number}"
        write_deltalake(table, rows.scanner().to_reader(), configuration=configuration)
        files.mkdir()
        for file in table.glob("*.parquet"):
            (files / file.name).hardlink_to(file)
        on_table, on_files = (words("audit", path, "--no-tracking") for path in (table, files))
        ours, yardstick = seconds(command(*on_table), command(*on_files))
        yield ratio(f"{what}, 30 million rows, over the same Parquet files", ours, yardstick, 1.3)
        yield peak(what, on_table, folder)


PARTS = (postgres, delta)
