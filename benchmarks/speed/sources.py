"""Times the command on PostgreSQL and on Delta tables, beside the plainest way to the same rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from deltalake import write_deltalake

from benchmarks.results import Figure
from benchmarks.speed.parquet import BY_SCORE
from benchmarks.timing import command, peak, ratio, seconds, words, write_table
from tests.lake_deletes import add_deletion_vector
from tests.servers import postgres_programs, postgres_server

POSTGRES_ROWS = 10_000_000
DELTA_ROWS = 30_000_000
_COMMITS = 10
_WITH_VECTORS = {"delta.enableDeletionVectors": "true"}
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
    """The yardstick is the command on the table's own files, in a folder without its log."""
    table, files = folder / "table", folder / "files"
    files.mkdir()
    rows = write_table(folder / "t.parquet", DELTA_ROWS // _COMMITS, "team label decision score")
    for _ in range(_COMMITS):
        write_deltalake(table, pq.read_table(rows), mode="append", configuration=_WITH_VECTORS)
    for file in table.glob("*.parquet"):
        (files / file.name).hardlink_to(file)
    on_table, on_files = (words("audit", path, "--no-tracking") for path in (table, files))

    def compared(what: str) -> Iterator[Figure]:
        ours, yardstick = seconds(command(*on_table), command(*on_files))
        yield ratio(f"{what}, over the same Parquet files", ours, yardstick, 1.3)
        yield peak(what, on_table, folder)

    yield from compared("Delta, 30 million rows")
    add_deletion_vector(table, range(0, DELTA_ROWS // _COMMITS, 10))
    yield from compared("The same with a deletion vector on one file in ten")


PARTS = (postgres, delta)
