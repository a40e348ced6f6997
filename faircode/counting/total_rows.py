"""Refuse a table with rows that add up other rows, since those would count people twice.

This module decides which columns are searched, audited or not, and brings them into memory.
`total_search` does the search.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import (
    UNUSED,
    Frame,
    fetch,
    first_values,
    is_in_database,
    lazy,
    plain,
    row_count,
)
from faircode.counting.numbers import ROW, Cells, numbers_among
from faircode.counting.task_rows import TaskRows
from faircode.counting.total_marks import find_marks
from faircode.counting.total_search import SearchedRoles, TotalSearch
from faircode.counting.totals import LEEWAY, counted_twice
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import spelling

MOST_ROWS = 250_000  # a longer table is not brought into memory row by row
MOST_UNUSED = 50
_FIRST_ROWS = 20_000
_LEAST_CASES = 20


def may_hold_totals(spec: AuditSpec, task_rows: TaskRows) -> bool:
    """Whether its columns are those that people add up: counts, weights or amounts."""
    return bool(spec.count or spec.weight or task_rows.number_roles)


def unused_columns(
    table: Any, used: Collection[str], spec: AuditSpec, task_rows: TaskRows
) -> dict[str, Any]:
    """The other columns of a data frame in which totals may be marked, each under a role."""
    if not may_hold_totals(spec, task_rows):
        return {}
    frame = lazy(table)
    if not spec.count and _is_long(frame.select(next(iter(used)))):
        return {}
    is_pandas = isinstance(table, pd.DataFrame)
    names = [
        name
        for name, dtype in frame.collect_schema().items()
        if name not in used and (can_mark_totals(dtype) or (is_pandas and dtype == nw.Object))
    ]
    return unused_roles(names)


def unused_roles(names: Sequence[str]) -> dict[str, str]:
    """As many of these columns as are searched, each under a role."""
    return {f"{UNUSED}{place}": name for place, name in enumerate(names[:MOST_UNUSED])}


def can_mark_totals(dtype: nw.dtypes.DType) -> bool:
    return dtype.is_numeric() or dtype in (nw.String, nw.Categorical, nw.Enum, nw.Date, nw.Boolean)


def _is_long(frame: Frame) -> bool:
    return row_count(frame.head(MOST_ROWS + 1)) > MOST_ROWS


def refuse_total_rows(
    frame: Frame,
    spec: AuditSpec,
    task_rows: TaskRows,
    names: Mapping[str, object],
    *,
    counts_decisions: bool = False,
) -> None:
    """`names` has the user's name for each of the frame's roles, the unused ones included.

    With `counts_decisions`, a row's decision is the number of its people who were selected.
    """
    if not may_hold_totals(spec, task_rows):
        for role in task_rows.summable_roles:
            if role in names:
                _refuse_a_summed_case(frame.select(role), str(names[role]))
        return
    roles = _searched_roles(spec, task_rows, names, counts_decisions=counts_decisions)
    if is_in_database(frame) and not roles.are_counts:  # Its rows are people's, and stay there.
        for role in (*(role for role in spec.keys if role in names), *roles.outcomes):
            _refuse_marked_sums(frame, role, roles.summed[0], str(names[role]))
        return
    lines = _lines(frame, roles)
    if lines is None or len(lines) == 0:
        return
    search = TotalSearch(lines, roles)
    for role in (*roles.audited, *roles.unused, *roles.outcomes):
        search.refuse_marked(role, str(names[role]))
    if roles.are_counts:
        for role in (*roles.audited, *roles.unused):
            search.refuse_any_value(role, str(names[role]))
    elif roles.summed[0] in task_rows.number_roles:
        groups = [role for role in spec.groups if role in names]
        search.refuse_largest_row(groups, str(names[roles.summed[0]]))


def _searched_roles(
    spec: AuditSpec, task_rows: TaskRows, present: Collection[str], *, counts_decisions: bool
) -> SearchedRoles:
    amounts = [role for role in task_rows.number_roles if role in present]
    if spec.count:
        summed = ["count", "decision"] if counts_decisions else ["count"]
    elif task_rows.number_roles:
        summed = amounts
    else:
        summed = ["weight"]
    results = [
        role for role in ("label", "decision", "score") if role in present and role not in summed
    ]
    return SearchedRoles(
        summed=summed,
        are_counts=bool(spec.count),
        outcomes=[role for role in results if role not in ("score", *amounts)],
        results=results,
        audited=[role for role in (*spec.keys, "person", "period") if role in present],
        unused=[role for role in present if role.startswith(UNUSED)],
    )


def _refuse_a_summed_case(column: Frame, name: str) -> None:
    """Below a table of cases, a spreadsheet sums scores and the numbers of classes too."""
    if _is_long(column):
        return
    [role] = column.collect_schema().names()
    lines = fetch(column.group_by(role).agg(rows=nw.len()))
    values = lines[role]
    if values.dtype.kind != "f":
        codes, distinct = pd.factorize(values)
        parsed = pd.to_numeric(np.asarray(distinct, object), errors="coerce")
        values = pd.Series(np.append(parsed, np.nan)[codes], dtype=float)
    values = values[np.isfinite(values)]
    rows = lines["rows"][values.index]
    largest = values.max()
    others = (values.astype(float) * rows).sum() - largest
    is_enough = rows[values > 0].sum() > _LEAST_CASES and values.min() >= 0
    if is_enough and abs(largest - others) <= LEEWAY * largest:
        raise InputError(
            f"{name} holds {spelling(largest)}, which looks like the total of the other "
            "rows, not like a case. Delete the row of totals."
        )


def _refuse_marked_sums(frame: Frame, role: str, summed: str, name: str) -> None:
    """Totals as SQL writes them: a few rows, blank or named so, that add up all the others."""
    amounts = numbers_among(Cells(frame, summed, summed))
    marks = frame.select(mark=_only_marks(frame, role), amount=amounts)
    lines = fetch(marks.group_by("mark").agg(nw.col("amount").sum(), rows=nw.len()))
    found = find_marks(lines["mark"])
    for is_marked, which in ((found.blank, "that are blank"), (found.named, "named like a total")):
        own, others = lines[is_marked], lines[~is_marked]
        total = others["amount"].sum()
        if not total or 2 * own["rows"].sum() > others["rows"].sum():
            continue
        times = own["amount"].sum() / total  # ROLLUP counts everybody once more at each level
        if round(times) >= 1 and abs(times - round(times)) <= LEEWAY / 100:
            raise counted_twice(name, f"rows {which}")


def _lines(frame: Frame, roles: SearchedRoles) -> pd.DataFrame | None:
    """The rows. Of a long table of counts, their sums; of other long tables, nothing."""
    if not roles.summed:
        return None
    is_long = _is_long(frame.select(roles.summed[0]))
    if is_long and not roles.are_counts:
        return None
    used = [*(roles.results if roles.are_counts else roles.outcomes), *roles.audited]
    keys = [*used, *roles.unused]
    columns = {role: numbers_among(Cells(frame, role, role)) for role in roles.summed}
    if not is_long:
        numbered = [ROW] if ROW in frame.collect_schema() else []
        return fetch(frame.select(*keys, *numbered, **columns))
    # Columns of many values would leave a line for each row, so only their marks are kept.
    for role in keys:
        has_few_values = role.startswith(("group", "label", "decision"))
        columns[role] = plain(frame, role) if has_few_values else _only_marks(frame, role)
    return fetch(frame.select(**columns).group_by(*keys).agg(nw.col(*roles.summed).sum()))


def _only_marks(frame: Frame, role: str) -> nw.Expr:
    """The column with its blanks and names like Total, and one stand-in for all other values."""
    values = plain(frame, role)
    if frame.collect_schema()[role] not in (nw.String, nw.Categorical, nw.Enum):
        return nw.when(~values.is_null()).then(nw.lit(0))
    text = values.cast(nw.String)
    column = frame.select(text=text)
    # Among IDs only a blank is looked for, since to list them would hold them all.
    is_id = len(first_values(column.head(_FIRST_ROWS), _FIRST_ROWS)) > _FIRST_ROWS / 2
    distinct = first_values(column.head(_FIRST_ROWS) if is_id else column, MOST_ROWS)["text"]
    marks = distinct[find_marks(distinct).either].dropna().tolist()
    is_mark = text.is_in(marks) | text.is_null() if marks else text.is_null()
    return nw.when(is_mark).then(text).otherwise(nw.lit("another"))
