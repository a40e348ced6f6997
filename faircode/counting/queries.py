"""Every query that touches rows, written once for pandas, Polars, DuckDB and Spark."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import BIN, CELL, Banded, Dropped, People, Step
from faircode.counting.day_keys import day_key
from faircode.counting.engines import Frame, fetch, plain
from faircode.counting.numbers import Cells, as_number
from faircode.counting.people import person_key
from faircode.counting.probabilities import SQUARED, probability_sums
from faircode.counting.task_rows import TaskRows
from faircode.errors import InputError
from faircode.group_counts import CELLS
from faircode.spec import AuditSpec
from faircode.values import BLANK

_FEW_VALUES = 16


def standardise(
    frame: Frame, spec: AuditSpec, task_rows: TaskRows, columns: Mapping[str, nw.Expr]
) -> Frame:
    """The `standard_columns`, and in a second step, which parses nothing again, what follows."""
    rows = frame.select(**columns)
    if spec.score and spec.threshold is not None and not spec.decision:
        return rows.with_columns(decision=_cut(frame, "score", nw.col("score"), [spec.threshold]))
    derived = task_rows.derived_columns(spec)
    return rows.with_columns(**derived) if derived else rows


def number_column(frame: Frame, role: str, name: str, unknown: Sequence[str] = ()) -> nw.Expr:
    return as_number(Cells(frame, role, name), unknown).cast(nw.Float64)


def standard_columns(frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> dict[str, nw.Expr]:
    """The columns of the spec's roles, with numbers parsed and bins applied."""
    columns = {role: plain(frame, role) for role in spec.roles}
    columns |= {r: number_column(frame, r, r) for r in ("score", "weight", "count") if r in columns}
    if spec.score and frame.collect_schema()["score"].is_float():
        columns["score"] = nw.col("score").cast(nw.Float64)  # its bins show any that is not finite
    for role, attribute in spec.keys.items():
        if attribute.bins:
            numbers = number_column(frame, role, attribute.setting, attribute.unknown)
            columns[role] = _cut(frame, role, numbers, attribute.bins)
    columns |= {
        role: number_column(frame, role, f"Column {name!r}")
        for role, name in spec.probabilities.items()
    }
    columns |= task_rows.parsed_columns(frame, spec)
    if spec.period:
        columns["period"] = day_key(frame, spec.period)
    if spec.person and frame.collect_schema()["person"] in (nw.String, nw.Categorical, nw.Enum):
        columns["person"] = person_key(frame)
    return columns


def _cut(frame: Frame, role: str, numbers: nw.Expr, cutoffs: Sequence[float]) -> nw.Expr:
    # A float32 holding 0.7 lies just below the double 0.7, so cutoffs take its precision.
    kind = np.float32 if frame.collect_schema()[role] == nw.Float32 else float
    return reached(numbers, [float(kind(cutoff)) for cutoff in cutoffs])


def reached(numbers: nw.Expr, cutoffs: Sequence[float]) -> nw.Expr:
    """How many of the rising cutoffs each number reaches."""

    def among(first: int, end: int) -> nw.Expr:
        """A binary search, as a continuous control has a hundred cutoffs."""
        if end == first:
            return nw.lit(first, nw.Int32)
        middle = (first + end) // 2
        is_reached = numbers >= cutoffs[middle]
        if end == 1:
            return is_reached.cast(nw.Int32)
        return nw.when(is_reached).then(among(middle + 1, end)).otherwise(among(first, middle))

    return nw.when(numbers.is_finite()).then(among(0, len(cutoffs)))


def collapse(rows: Frame, spec: AuditSpec, task_rows: TaskRows, by: Iterable[str]) -> pd.DataFrame:
    """A pass: a line for each combination of label, decision and `by`."""
    present = rows.collect_schema().names()
    keys = [*by, *(role for role in ("label", "decision") if role in present)]
    derived: dict[str, nw.Expr] = {}
    sums = {"records": nw.len()}
    if BIN in keys and spec.score:
        sums |= {"score_low": nw.col("score").min(), "score_high": nw.col("score").max()}
    count = mass = nw.col("count") if spec.count else None
    spread = None
    if count is not None:
        derived["bad_count"] = _fails((count >= 0) & (count < 1e12) & (count == count.round()))
        derived["rows"] = count
    if spec.weight or spec.person:
        weight = nw.col("weight") if spec.weight else nw.lit(1.0)
        mass = weight if count is None else weight * count
        if spec.weight:
            derived["bad_weight"] = _fails((weight >= 0) & (weight < 1e90))
            spread = mass * weight
        # A row without a person is a person of its own; named people are summed apart.
        alone = nw.col("person").is_null().cast(nw.Int32) if spec.person else nw.lit(1)
        square = mass * weight * alone
        derived |= {"mass": mass, "square": square, "cube": square * weight}
        derived |= {"alone": alone, "spread": mass * weight} if spec.person else {}
    derived |= probability_sums(spec, count, mass, spread)
    derived |= task_rows.sums(mass, spread)
    sums |= {name: nw.col(name).sum() for name in derived}
    rows = rows.with_columns(**derived) if derived else rows
    lines = fetch(rows.group_by(*keys).agg(**sums))
    if "score_low" in lines and not np.isfinite(
        lines[["score_low", "score_high"]].astype(float)
    ).all(axis=None):
        blank = fetch(rows.select(_fails(nw.col("score").is_finite()).sum())).iloc[0].item()
        raise InputError(
            f"The score is blank or infinite in {blank:,.0f} of the rows. Correct them."
        )
    for role, wanted in (("count", "a whole number"), ("weight", "a finite number")):
        if f"bad_{role}" in lines and (bad := int(lines[f"bad_{role}"].sum())):
            raise InputError(f"{bad:,} rows have a {role} that is not {wanted}, 0 or more.")
    lines["rows"] = lines["rows" if spec.count else "records"].astype(float)
    return lines


def _fails(condition: nw.Expr) -> nw.Expr:
    return nw.when(condition).then(nw.lit(0)).otherwise(nw.lit(1))


def recoded(column: str, codes: Mapping[Any, int]) -> nw.Expr:
    """`codes` has every value that the column holds."""
    if not codes:
        return _code(BLANK)
    [(usual, _)] = Counter(codes.values()).most_common(1)
    others = {value: code for value, code in codes.items() if code != usual}
    if len(others) > _FEW_VALUES:  # comparisons are several times quicker than a look-up
        return nw.col(column).replace_strict(dict(codes), default=BLANK, return_dtype=nw.Int64)
    found = nw.when(nw.col(column).is_null()).then(_code(BLANK)).otherwise(_code(usual))
    for value, code in others.items():
        found = nw.when(nw.col(column) == nw.lit(value)).then(_code(code)).otherwise(found)
    return found


def _code(code: int) -> nw.Expr:
    return nw.lit(code, nw.Int64)


def joined_to_codes(rows: Frame, column: str, codes: Mapping[Any, int]) -> Frame:
    """Like `recoded`, in any order of rows. Among thousands of values, a join is much quicker."""
    each = rows.group_by(column).agg(code=nw.len()).with_columns(code=recoded(column, codes))
    joined = rows.join(each, on=column, how="left")
    return joined.with_columns(**{column: nw.col("code").fill_null(BLANK)}).drop("code")


def after(rows: Frame, steps: Iterable[Step]) -> Frame:
    """Coded rows, as the steps that a count table took would leave them."""
    for step in steps:
        if isinstance(step, Banded):
            rows = rows.with_columns(band=reached(nw.col("score"), step.edges))
            continue
        codes = [nw.col(role) for role in step.by]
        if isinstance(step, Dropped):
            rows = rows.filter(outside(step, codes))
        else:
            rows = rows.with_columns(place=_place(codes, step.shape))
            rows = rows.with_columns(**{step.role: recoded("place", dict(step.codes))})
    return rows


def outside(step: Dropped, codes: Sequence[nw.Expr]) -> nw.Expr:
    return ~_place(codes, step.shape).is_in(step.places)


def _place(codes: Sequence[nw.Expr], shape: Sequence[int]) -> nw.Expr:
    keys = zip(codes, shape, strict=True)
    return reduce(lambda place, key: place * key[1] + key[0] + 1, keys, nw.lit(0))


def sum_people(rows: Frame, by: Sequence[str], averaged: Sequence[str]) -> People:
    """From coded rows: for each combination of `by`, what `Moments` needs of the named people."""
    weight = nw.col("weight") if "weight" in rows.collect_schema() else 1.0
    keys = ["everyone", *by]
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
    cubes = {f"c{n}": (nw.col(CELLS[a]) + nw.col(CELLS[b])) ** 3 for n, (a, b) in enumerate(CELL)}
    decided = {"yes": nw.col("decision").max(), "least": nw.col("decision").min()}
    amounts = [n for n in rows.collect_schema() if n in averaged or n.endswith(SQUARED)]
    each, shared = _pairs_of_rows(amounts, weight)
    lines = fetch(
        rows.filter(~nw.col("person").is_null())
        .with_columns(**in_cell, **each, everyone=nw.lit(0))
        .group_by("person", *keys)
        .agg(nw.col(*CELLS, *each).sum(), **decided)
        .with_columns(**products, **cubes, **shared, no=1 - nw.col("least"))
        .group_by(*keys)
        .agg(nw.col(*products, *cubes, *shared, "yes", "no").sum(), people=nw.len())
    )
    matrices = np.zeros((len(lines), len(CELLS), len(CELLS)))
    for a, b in pairs:
        matrices[:, a, b] = matrices[:, b, a] = lines[f"p{a}{b}"]
    cubed, heads = (
        lines[list(names)].to_numpy(float) for names in (cubes, ("people", "yes", "no"))
    )
    pairs_add = {
        a: lines[[f"{a}_{part}" for part in ("yy", "wy", "ww")]].to_numpy(float) for a in amounts
    }
    return People(
        [lines[role].to_numpy(np.int64) for role in by], matrices, cubed, heads, pairs_add
    )


def _pairs_of_rows(
    amounts: Sequence[str], weight: nw.Expr | float
) -> tuple[dict[str, nw.Expr], dict[str, nw.Expr]]:
    """What to sum for each person, and from that the products of two different rows of theirs."""
    each: dict[str, nw.Expr] = {}
    shared = {}
    for name in amounts:
        w = (~nw.col(name).is_null()).cast(nw.Float64) * weight
        parts = {"w": w, "y": nw.col(name).fill_null(0.0) * w}
        each |= {f"{name}_{a}": part for a, part in parts.items()}
        for a, b in ("yy", "wy", "ww"):
            each[f"{name}_own_{a}{b}"] = parts[a] * parts[b]
            whole = nw.col(f"{name}_{a}") * nw.col(f"{name}_{b}")
            shared[f"{name}_{a}{b}"] = whole - nw.col(f"{name}_own_{a}{b}")
    return each, shared
