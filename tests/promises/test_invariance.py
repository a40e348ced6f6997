"""Names, row order and the choice of engine change no figure."""

import duckdb
import pandas as pd
import polars as pl
import pytest

from tests.promises.interfaces import command, evaluator, library
from tests.promises.subjects import SUBJECTS, TASKS
from tests.support import write_no_report

GROUPS = ("group", "sex")
# Names that sort the other way, and that hold what our own names are joined with.
RENAMED = {"Avon": "z or better", "Brook": 'a × "b" & c=d', "Female": "=1+1", "Male": "<25"}
RENAMED |= {f"{name}; Dale": f"Dale;{RENAMED[name]}" for name in ("Avon", "Brook")}
every_subject = pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)


def unfair(subject):
    table = subject.table(lambda merit, is_b, random: merit - 0.4 * is_b, rows=3000)
    return table.assign(label=table.label.mask(table.index % 50 == 0))


def figures(answer):
    """Each table's numbers, in an order that no name decides."""
    assert answer.refusal is None
    found = {}
    for name, table in answer.tables.items():
        numbers = table.select_dtypes("number").astype(float).dropna(axis=1, how="all")
        if len(table):
            found[name] = numbers.round(7).sort_values(list(numbers)).reset_index(drop=True)
    return found


def assert_alike(answer, other, tables=None):
    ours, theirs = figures(answer), figures(other)
    for name in tables or ours | theirs:
        pd.testing.assert_frame_equal(ours[name], theirs[name], atol=2e-7, obj=name)
    assert answer.passes == other.passes
    assert sorted(dict(answer.findings)) == sorted(dict(other.findings))


def test_names_and_row_order(subject, ask):
    table = unfair(subject)
    other = table.sample(frac=1, random_state=1).replace(RENAMED).reset_index(drop=True)
    assert_alike(ask(table, GROUPS), ask(other, GROUPS))


@every_subject
@pytest.mark.parametrize("engine", [duckdb.from_df, pl.from_pandas], ids=["duckdb", "polars"])
def test_engines(subject, engine):
    table = unfair(subject)
    assert_alike(*(library(None, subject, data, GROUPS) for data in (table, engine(table))))


@pytest.mark.parametrize("subject", TASKS, ids=lambda subject: subject.name)
@pytest.mark.usefixtures("client")
def test_interfaces(cli, subject, monkeypatch):
    write_no_report(monkeypatch)
    table = unfair(subject)
    tables = ["periods"] if subject.is_monitoring else ["rates", "gaps"]
    for interface in [command] if subject.is_monitoring else [command, evaluator]:
        assert_alike(library(cli, subject, table), interface(cli, subject, table), tables)
