"""Tables of counts and of amounts, with totals as SQL and spreadsheets add them."""

import duckdb
import numpy as np
import pandas as pd

from tests.support import people

CASES = people(3000).assign(branch=lambda t: t.years % 3)
AMOUNTS = CASES[["town", "group", "sex"]].assign(
    case=[f"c{n}" for n in CASES.index],
    label=(500 + 90 * CASES.signal + CASES.years).round(2),
    decision=(505 + 90 * CASES.signal).round(2),
)[:300]


def counted(by, cases=CASES, kept='"group", label, decision'):
    """By DuckDB's own GROUP BY, in which `by` may hold ROLLUP or CUBE."""
    columns = [name for name in ("town", "branch", "sex", "group") if name in by]
    listed = ", ".join(f'"{name}"' for name in columns)
    query = f'SELECT {listed}, {kept}, count(*) AS "count" FROM cases GROUP BY {kept}, {by}'
    return duckdb.from_df(cases).query("cases", f"{query} ORDER BY ALL").df()


def with_sums(table, by=(), **marks):
    """With a row of sums for each value of `by`, or for the whole table."""
    keys = list(by) or np.zeros(len(table))
    sums = table.groupby(keys)[["label", "decision"]].sum().round(2).reset_index(drop=not by)
    return pd.concat([table, sums.assign(**marks)], ignore_index=True)


def only(table, column, where):
    """Without the totals of `column` but for those that meet a condition."""
    return table[table[column].notna() | table.eval(where)]


_UNKNOWN_TOWNS = CASES.assign(town=CASES.town.where(CASES.years > 9))
COUNTS_WITH_TOTALS = {
    "rollup": counted("ROLLUP(town)"),
    "named": counted("ROLLUP(town)").fillna({"town": "Total"}),
    "two levels": counted("ROLLUP(town, branch)"),
    "cube": counted("CUBE(town, branch, sex)"),
    "subtotals alone": counted("town, ROLLUP(branch)"),
    "of one group": only(counted("ROLLUP(town)"), "town", "group == 'B'"),
    "of one town": only(counted("town, ROLLUP(branch)"), "branch", "town == 'Nice'"),
    "of one cell": only(counted("ROLLUP(town)"), "town", "group == 'B' and label + decision == 2"),
    "beside unknown towns": counted("ROLLUP(town)", _UNKNOWN_TOWNS),
    "of the groups": counted('town, ROLLUP("group")', kept="label, decision"),
    "of everything": duckdb.sql(
        'SELECT "group", label, decision, count(*) AS "count" FROM CASES '
        'GROUP BY ROLLUP("group", label, decision)'
    ).df(),
}
AMOUNTS_WITH_TOTALS = {
    "blank": with_sums(AMOUNTS),
    "named": with_sums(AMOUNTS, group="Total"),
    "beside unknown groups": with_sums(
        AMOUNTS.assign(group=AMOUNTS.group.where(AMOUNTS.index > 99))
    ),
    "of each group": with_sums(AMOUNTS, ["group"], case="Subtotal"),
    "of each town": with_sums(AMOUNTS, ["town"]),
    "of each group in each town": with_sums(AMOUNTS, ["town", "group"]),
    "of one group": with_sums(AMOUNTS, ["group"], town="Nice", sex="Male", case="x")[:-1],
    "two levels": pd.concat([with_sums(AMOUNTS, ["group"]), with_sums(AMOUNTS)[-1:]]),
    "with a mean beside it": with_sums(AMOUNTS, case="Total", decision=AMOUNTS.decision.mean()),
}
