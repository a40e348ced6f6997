"""Totals among a file's rows are refused, and so are no rows that are merely unknown."""

import pandas as pd
import pytest

from tests.totals_support import (
    AMOUNTS,
    AMOUNTS_WITH_TOTALS,
    CASES,
    COUNTS_WITH_TOTALS,
    counted,
    with_sums,
)

BY_COUNT = {"data": {"count": "count"}}
REGRESSION = {"task": "regression", "favourable": "higher"}


def saved(table, ending):
    if ending == "parquet":
        table.to_parquet("t.parquet")
    else:
        (table.to_csv if ending == "csv" else table.to_excel)(f"t.{ending}", index=False)
    return f"t.{ending}"


@pytest.mark.parametrize(
    ("kind", "ending"), [*((k, "parquet") for k in COUNTS_WITH_TOTALS), ("cube", "csv")]
)
def test_totals_among_counts(cli, kind, ending):
    ran = cli.audit(saved(COUNTS_WITH_TOTALS[kind], ending), **BY_COUNT)
    assert ran.refused("like totals"), ran.err


@pytest.mark.parametrize("kind", AMOUNTS_WITH_TOTALS)
def test_totals_among_amounts(cli, kind):
    ran = cli.audit(saved(AMOUNTS_WITH_TOTALS[kind], "parquet"), **REGRESSION)
    assert ran.refused("total"), ran.err


@pytest.mark.parametrize("name", ["Countrywide", "*", 0, None])
@pytest.mark.parametrize("smallest", [1, 60])
def test_totals_by_any_name_and_of_rows_that_were_left_out(cli, name, smallest):
    table = counted("ROLLUP(branch)")
    is_total = table.branch.isna()
    branches = table.branch.astype(float) + 1 if name == 0 else table.branch.astype(str)
    table = table.assign(branch=branches.mask(is_total, name))
    is_kept = table["count"] >= smallest
    assert cli.audit(table[is_kept], **BY_COUNT).refused("In branch", "like totals")
    assert cli.audit(table[is_kept & ~is_total], **BY_COUNT).code == 0


def test_counts_that_are_equal_by_design_are_people(cli):
    # Each pair has a tester of group A, and one of B or C.
    lines = []
    for town, pairs in enumerate([403, 611, 877, 1_201]):
        for group, people, hired in (("A", 2 * pairs, 301), ("B", pairs, 97), ("C", pairs, 110)):
            lines += [(town, group, 1, hired + town), (town, group, 0, people - hired - town)]
    testers = pd.DataFrame(lines, columns=["town", "group", "decision", "count"])
    assert cli.audit(testers, label=None, **BY_COUNT).code == 0
    scored = testers.rename(columns={"decision": "score"})
    model = {"score": {"column": "score", "threshold": 0.5}}
    assert cli.audit(scored, label=None, model=model, **BY_COUNT).code == 0
    twice = pd.concat([counted("town").assign(wording=wording) for wording in ("plain", "formal")])
    assert cli.audit(twice, **BY_COUNT).code == 0


def test_a_workbooks_total_is_named_by_its_row(cli):
    ran = cli.audit(saved(with_sums(AMOUNTS, case="Total"), "xlsx"), **REGRESSION)
    assert ran.refused("total", "row 302"), ran.err


def test_totals_in_other_tasks_tables_and_folders(cli):
    table = COUNTS_WITH_TOTALS["rollup"]
    classes = {"task": "multiclass", "favourable": [1]}
    assert cli.audit(table, **BY_COUNT, **classes).refused("In town", "like totals")
    assert cli.audit(table, data={"weight": "count"}).refused("In town", "like totals")
    dated = cli.config(table.assign(day="2026-03"), data={"count": "count", "period": "day"})
    assert cli.write("monitor", dated, "--no-tracking").refused("In town", "like totals")
    for name, part in table.groupby("group"):
        part.assign(**{name: 1}).to_csv(f"part{name}.csv", index=False)
    assert cli.audit("part*.csv", **BY_COUNT).refused("In town", "like totals")

    summed = with_sums(CASES[["group", "label", "decision"]])
    assert cli.audit(summed).refused("row of totals")
    assert cli.audit(summed, **classes).refused("row of totals")
    scores = pd.concat([CASES, pd.DataFrame({"score": [CASES.score.sum()]})])
    model = {"score": {"column": "score", "threshold": 0.5}}
    assert cli.audit(scores, model=model).refused("row of totals")


def test_a_grand_total_under_applicants_and_selected(cli):
    rows = [("A", "F", 210, 80), ("A", "M", 190, 71), (None, "F", 40, 9), ("B", "M", 97, 20)]
    table = pd.DataFrame(rows, columns=["group", "sex", "count", "hired"])
    model = {"prediction": {"column": "hired", "counts": True}}
    settings = {"label": None, "model": model, "groups": ["group", "sex"], **BY_COUNT}
    assert cli.audit(table, **settings).code == 0
    table.loc[9] = None, None, 537, 180
    assert cli.audit(table, **settings).refused("like totals")


def test_a_long_table_is_searched_too(cli, monkeypatch):
    monkeypatch.setattr("faircode.counting.total_rows.MOST_ROWS", 10)
    for kind in ("rollup", "named", "cube"):
        file = saved(COUNTS_WITH_TOTALS[kind], "parquet")
        assert cli.audit(file, **BY_COUNT).refused("like totals")
    assert cli.audit(counted("town, branch"), **BY_COUNT).code == 0
    amounts = pd.concat([AMOUNTS] * 9)
    assert cli.audit(amounts, **REGRESSION).code == 0
    for by in ([], ["group"]):
        assert cli.audit(with_sums(amounts, by), **REGRESSION).refused("like totals")


def test_unknown_values_and_groups_called_total_are_people(cli):
    cases = CASES.assign(
        town=CASES.town.where(CASES.years >= 15),
        group=pd.cut(CASES.years, [-1, 3, 9, 30], labels=["Mild", "Partial", "Total"]).astype(str),
    )
    table = counted("town, sex", cases).assign(notes=None, tags=lambda t: [[1, 2]] * len(t))
    ran = cli.audit(saved(table, "parquet"), groups=["group", "town"], **BY_COUNT)
    assert ran.record["counts"] == cli.audit(cases, groups=["group", "town"]).record["counts"]


def test_the_totals_can_be_left_out_by_a_filter(cli):
    keep = {"town": list(CASES.town.unique())}
    ran = cli.audit(COUNTS_WITH_TOTALS["rollup"], data={"count": "count", "keep": keep})
    assert ran.record["counts"] == cli.audit(CASES).record["counts"]
