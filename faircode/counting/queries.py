"""Every query that touches rows, written once for pandas, Polars, DuckDB and Spark."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counts import CELLS
from faircode.errors import InputError
from faircode.spec import Attribute, Plan
from faircode.values import BLANK, WHOLE_NUMBER, Floats, as_list

Frame = nw.LazyFrame[Any]

# Position in CELLS, by label (0, 1, blank) and then decision.
CELL = np.array([[3, 1], [2, 0], [5, 4]])


def fetch(frame: Frame) -> pd.DataFrame:
    return frame.collect(backend="pandas").to_pandas()


def group_columns(plan: Plan) -> list[str]:
    return [f"group{index}" for index in range(len(plan.attributes))]


def standardise(frame: Frame, plan: Plan) -> Frame:
    """The planned columns under fixed names, with cutoffs and bins applied and NaN as null."""
    schema = frame.collect_schema()

    def value(column: str) -> nw.Expr:
        if schema[column] in (nw.Categorical, nw.Enum) and not frame.implementation.is_pandas():
            return nw.col(column).cast(nw.String)
        if schema[column].is_nested():
            raise InputError(f"A column holds {schema[column]}. Give each row a single value.")
        # DuckDB's test for NaN trusts Parquet statistics; this one does not.
        if schema[column].is_float():
            return nw.when(nw.col(column).is_finite()).then(nw.col(column))
        return nw.col(column)

    def number(column: str, role: str) -> nw.Expr:
        if not (schema[column].is_numeric() or schema[column] == nw.Boolean):
            raise InputError(f"{role} needs numbers, but its column holds {schema[column]}.")
        return value(column).cast(nw.Float64)

    def reached(column: str, role: str, cutoffs: Sequence[float]) -> nw.Expr:
        # A float32 holding 0.7 lies just below the double 0.7, so cutoffs take its precision.
        kind = np.float32 if schema[column] == nw.Float32 else float
        numbers = number(column, role)
        steps = [(numbers >= float(kind(cutoff))).cast(nw.Int32) for cutoff in cutoffs]
        return nw.when(~numbers.is_null()).then(
            nw.sum_horizontal(*steps) if steps[1:] else steps[0]
        )

    def group(attribute: Attribute) -> nw.Expr:
        if attribute.bins is None:
            return value(attribute.column)
        column, role = attribute.column, f"groups.{attribute.name}"
        codes = pd.to_numeric(pd.Series(as_list(attribute.unknown), dtype=object), errors="coerce")
        bins = reached(column, role, attribute.bins)
        if not (unknown := codes.dropna().astype(float).tolist()):
            return bins
        return nw.when(~number(column, role).is_in(unknown)).then(bins)

    columns = dict(zip(group_columns(plan), map(group, plan.attributes), strict=True))
    if plan.label:
        columns["label"] = value(plan.label.column)
    if plan.decision:
        columns["decision"] = value(plan.decision.column)
    elif plan.score and plan.threshold is not None:
        columns["decision"] = reached(plan.score, "score", [plan.threshold])
    for role, column in (("score", plan.score), ("weight", plan.weight), ("count", plan.count)):
        if column:
            columns[role] = number(column, role)
    if plan.person:
        columns["person"] = value(plan.person)
        if schema[plan.person] in (nw.String, nw.Categorical, nw.Enum):
            columns["person"] = _text_key(nw.col(plan.person))
    return frame.select(**columns)


def _text_key(values: nw.Expr) -> nw.Expr:
    """`value_key` as a query, for people, who are too many to bring into memory."""
    text = values.cast(nw.String).str.replace_all("[\\s\u00a0]+", " ").str.strip_chars()
    whole = text.str.contains(f"^{WHOLE_NUMBER}$")
    key = nw.when(whole).then(text.str.replace_all("[.,]00?$", "")).otherwise(text)
    return nw.when(~values.is_null() & (text != "")).then(key.str.to_lowercase())


def collapse(rows: Frame, plan: Plan, score_bin: nw.Expr | None = None) -> pd.DataFrame:
    """The one pass: a line for each combination of label, decision, groups and score bin."""
    present = rows.collect_schema().names()
    keys = [*group_columns(plan), *(role for role in ("label", "decision") if role in present)]
    derived: dict[str, nw.Expr] = {}
    sums = {"records": nw.len()}
    if score_bin is not None:
        derived["score_bin"] = score_bin
        keys.append("score_bin")
        sums |= {"score_low": nw.col("score").min(), "score_high": nw.col("score").max()}
    if plan.count:
        count = nw.col("count")
        derived["bad_count"] = _fails((count >= 0) & (count < 1e12) & (count == count.round()))
        derived["rows"] = count
    if plan.weight or plan.person:
        weight = nw.col("weight") if plan.weight else nw.lit(1.0)
        mass = weight * nw.col("count") if plan.count else weight
        if plan.weight:
            derived["bad_weight"] = _fails((weight >= 0) & (weight < 1e100))
        # A row without a person is a person of its own; named people are summed apart.
        alone = nw.col("person").is_null().cast(nw.Int32) if plan.person else 1
        derived |= {"mass": mass, "square": mass * weight * alone}
    sums |= {name: nw.col(name).sum() for name in derived if name not in keys}
    rows = rows.with_columns(**derived) if derived else rows
    lines = fetch(rows.group_by(*keys).agg(**sums))
    for role, wanted in (("count", "a whole number"), ("weight", "a finite number")):
        if f"bad_{role}" in lines and (bad := int(lines[f"bad_{role}"].sum())):
            raise InputError(f"{bad:,} rows have a {role} that is not {wanted}, 0 or more.")
    lines["rows"] = lines["rows" if plan.count else "records"].astype(float)
    return lines


def _fails(condition: nw.Expr) -> nw.Expr:
    return nw.when(condition).then(nw.lit(0)).otherwise(nw.lit(1))


def recoded(column: str, codes: Mapping[Any, int]) -> nw.Expr:
    if not codes:
        return nw.lit(BLANK)
    return nw.col(column).replace_strict(dict(codes), default=BLANK, return_dtype=nw.Int64)


def person_products(coded: Frame, keys: Sequence[str], *, weighted: bool) -> tuple[Any, Floats]:
    """For each combination of `keys`, the outer products of people's weights in each cell."""
    weight = nw.col("weight") if weighted else 1.0
    in_cell = {
        CELLS[CELL[label, decision]]: (
            (nw.col("label") == label) & (nw.col("decision") == decision)
        ).cast(nw.Float64)
        * weight
        for label in (0, 1, BLANK)
        for decision in (0, 1)
    }
    pairs = list(combinations_with_replacement(range(len(CELLS)), 2))
    products = {f"p{a}{b}": nw.col(CELLS[a]) * nw.col(CELLS[b]) for a, b in pairs}
    lines = fetch(
        coded.filter(~nw.col("person").is_null())
        .with_columns(**in_cell)
        .group_by("person", *keys)
        .agg(nw.col(*CELLS).sum())
        .with_columns(**products)
        .group_by(*keys)
        .agg(nw.col(*products).sum())
    )
    matrices = np.zeros((len(lines), len(CELLS), len(CELLS)))
    for a, b in pairs:
        matrices[:, a, b] = matrices[:, b, a] = lines[f"p{a}{b}"]
    return lines, matrices
