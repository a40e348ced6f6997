"""The query that counts rows, written once for pandas, Polars, DuckDB and Spark."""

from collections.abc import Iterable

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import BIN
from faircode.counting.engines import Frame, fetch
from faircode.counting.probabilities import probability_sums
from faircode.counting.sums import outcome_columns
from faircode.counting.task_rows import TaskRows
from faircode.errors import InputError
from faircode.spec import AuditSpec


def collapse(rows: Frame, spec: AuditSpec, task_rows: TaskRows, by: Iterable[str]) -> pd.DataFrame:
    """One pass over the rows. It gives a line for each combination of `by`, label and decision.

    A line's `records` are the table's own rows. Its `rows` are the cases that those stand for,
    which are more where the spec has a `count`.
    """
    present = rows.collect_schema().names()
    keys = [*by, *(role for role in ("label", "decision") if role in present)]
    aggregates = {"records": nw.len()}
    if BIN in keys and spec.score:
        aggregates["score_low"] = nw.col("score").min()
        aggregates["score_high"] = nw.col("score").max()
    summed = _summed_columns(spec, task_rows, with_outcomes=BIN in keys)
    if summed:
        rows = rows.with_columns(**summed)
        aggregates |= {name: nw.col(name).sum() for name in summed}

    lines = fetch(rows.group_by(*keys).agg(**aggregates))
    _refuse_bad_scores(lines, rows)
    _refuse_bad_weights(lines)
    lines["rows"] = lines["rows" if spec.count else "records"].astype(float)
    return lines


def _summed_columns(
    spec: AuditSpec, task_rows: TaskRows, *, with_outcomes: bool
) -> dict[str, nw.Expr]:
    """What each row adds to its line.

    `mass` is its weight, and `spread` its squared weight. `square` and `cube` are the powers of the
    weight of a row that is `alone`, which means that it names no person.
    """
    columns: dict[str, nw.Expr] = {}
    # These three are passed on. None stands for 1, and saves a multiplication.
    count = mass = spread = None
    if spec.count:
        count = mass = nw.col("count")
        columns["bad_count"] = _fails((count >= 0) & (count < 1e12) & (count == count.floor()))
        columns["rows"] = count
    if spec.weight or spec.person:
        weight = nw.col("weight") if spec.weight else nw.lit(1.0)
        mass = weight if count is None else weight * count
        if spec.weight:
            columns["bad_weight"] = _fails((weight >= 0) & (weight < 1e90))
            spread = mass * weight
        # A row without a person is a person of its own. Named people are summed apart.
        alone = nw.col("person").is_null().cast(nw.Int32) if spec.person else nw.lit(1)
        columns["mass"] = mass
        columns["square"] = mass * weight * alone
        columns["cube"] = columns["square"] * weight
        if spec.person:
            columns["alone"] = alone
            columns["spread"] = mass * weight
    if with_outcomes:
        for role in spec.outcome_roles:
            columns |= outcome_columns(role, count, mass, spread)
    return columns | probability_sums(spec, count, mass, spread) | task_rows.sums(mass, spread)


def _fails(condition: nw.Expr) -> nw.Expr:
    """1 where the condition is false or blank, and otherwise 0."""
    return nw.when(condition).then(nw.lit(0)).otherwise(nw.lit(1))


def _refuse_bad_scores(lines: pd.DataFrame, rows: Frame) -> None:
    if "score_low" not in lines:
        return
    ends = lines[["score_low", "score_high"]].astype(float)
    if not np.isfinite(ends).all(axis=None):
        bad = fetch(rows.select(_fails(nw.col("score").is_finite()).sum())).iloc[0].item()
        raise InputError(f"The score is blank or infinite in {bad:,.0f} of the rows. Correct them.")


def _refuse_bad_weights(lines: pd.DataFrame) -> None:
    for role, wanted in (("count", "a whole number"), ("weight", "a finite number")):
        bad = int(lines[f"bad_{role}"].sum()) if f"bad_{role}" in lines else 0
        if bad:
            raise InputError(f"{bad:,} rows have a {role} that is not {wanted}, 0 or more.")
