"""Times shortlists, several groups and further outcomes, beside the bare query that each needs."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.results import Figure
from benchmarks.speed.parquet import BY_SCORE, HUGE
from benchmarks.timing import command, draw, peak, ratio, seconds, words, write_table
from pipeline.sources.local import local_engine

_MOST = 3  # times the bare query
_COLUMNS = {
    "list": "(range // 20)::INT",
    "boxes": f"['A', 'B', 'C', 'D', 'A; B', 'B; C', 'A; C; D', 'D; A'][{draw(41, 8)} + 1]",
}
_RATES = {  # their cases and events
    "selection": ("true", "is_in"),
    "tpr": ("label = 1", "label = 1 AND is_in"),
    "fpr": ("label = 0", "label = 0 AND is_in"),
    "precision": ("is_in", "label = 1 AND is_in"),
    "accuracy": ("label IS NOT NULL", "(label = 1) = is_in"),
}


class Question(NamedTuple):
    bare_query: str  # of the table `cases`
    settings: dict[str, Any]
    spills: bool = False  # Then the bare query gets as much memory as the command.


def shortlist(folder: Path) -> Iterator[Figure]:
    query = """
        SELECT team, label, score >= (SELECT quantile_disc(score, 0.8) FROM cases), count(*)
        FROM cases GROUP BY ALL"""
    model = {"score": {"column": "score", "top_share": 0.2}}
    yield from _timed("A shortlist of all rows", Question(query, {"model": model}), folder)


def within_lists(folder: Path) -> Iterator[Figure]:
    """The bare query has each pair's five rates and their variances, for one size of shortlist."""
    counts, sums = [], []
    for rate, (is_case, is_event) in _RATES.items():
        counts += [f"count_if({is_case})::INT AS {rate}_n", f"count_if({is_event})::INT AS {rate}"]
        both = f"greatest(1, a.{rate}_n + b.{rate}_n)"
        w = f"(a.{rate}_n * b.{rate}_n / {both})"
        x = f"(a.{rate} * b.{rate}_n / {both})"
        y = f"(b.{rate} * a.{rate}_n / {both})"
        products = map(" * ".join, combinations_with_replacement((w, x, y), 2))
        sums += [f"sum({part})" for part in (w, x, y, *products)]
    query = f"""
        WITH ranked AS (
            SELECT *, rank() OVER (PARTITION BY list ORDER BY score DESC) <= 4 AS is_in FROM cases
        ), met AS (SELECT list, team, {", ".join(counts)} FROM ranked GROUP BY ALL)
        SELECT a.team, b.team, {", ".join(sums)}
        FROM met a JOIN met b ON a.list = b.list AND a.team > b.team GROUP BY ALL"""
    model = {"score": {"column": "score", "top": 4, "within": "list"}}
    question = Question(query, {"model": model}, spills=True)
    yield from _timed("Shortlists within lists of 20", question, folder)


def several_groups(folder: Path) -> Iterator[Figure]:
    query = "SELECT boxes, label, decision, count(*) FROM cases GROUP BY ALL"
    settings = {"groups": {"boxes": {"separator": ";"}}}
    yield from _timed("Several groups", Question(query, settings), folder)


def further_outcome(folder: Path) -> Iterator[Figure]:
    query = """
        SELECT team, label, floor(score * 1000), count(*), sum(outcome), sum(outcome * outcome)
        FROM cases GROUP BY ALL"""
    settings = {"model": BY_SCORE, "outcomes": ["outcome"]}
    yield from _timed("A further outcome at equal score", Question(query, settings), folder)


def _timed(name: str, question: Question, folder: Path) -> Iterator[Figure]:
    """The same command on a short file gives what start-up and the report cost."""
    columns = "team label score decision outcome"
    short = write_table(folder / "short.parquet", 20_000, columns, **_COLUMNS)
    long = write_table(folder / "long.parquet", HUGE, columns, **_COLUMNS)
    on_short, on_long = (
        words("run", file, "--no-tracking", **question.settings) for file in (short, long)
    )

    def bare_query() -> None:
        with local_engine(folder) as engine:
            if question.spills:
                engine.limit_memory()
            engine.connection.read_parquet(str(long)).create_view("cases")
            engine.connection.execute(question.bare_query).fetchall()

    repeats = 1 if question.spills else 3  # One that spills takes minutes.
    works = command(*on_short), command(*on_long), bare_query
    start_up, full, bare = seconds(*works, repeats=repeats)
    what = f"{name}, 100 million rows"
    yield ratio(f"{what}: extra time over the bare query", full - start_up, bare, _MOST)
    yield peak(what, on_long, folder)


PARTS = (shortlist, within_lists, several_groups, further_outcome)
