"""From the user's columns to those that are counted: numbers are parsed, and bins applied."""

from collections.abc import Mapping, Sequence

import narwhals as nw
import numpy as np

from faircode.counting.day_keys import day_key
from faircode.counting.engines import Frame, plain
from faircode.counting.numbers import Cells, as_number
from faircode.counting.people import person_key
from faircode.counting.recoding import cutoffs_reached
from faircode.counting.task_rows import TaskRows
from faircode.counting.yes_or_no import as_outcome
from faircode.spec import AuditSpec


def standard_columns(frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> dict[str, nw.Expr]:
    """An expression for each of the spec's roles, and for the task's own columns."""
    columns = {role: plain(frame, role) for role in spec.roles}
    for role in ("score", "weight", "count"):
        if role in columns:
            columns[role] = number_column(frame, role, role)
    if spec.score and frame.collect_schema()["score"].is_float():
        # Scores that are not finite need no test here, as their bins show them.
        columns["score"] = nw.col("score").cast(nw.Float64)
    if spec.shortlist and spec.shortlist.ascending:  # so that a higher score is always the better
        columns["score"] = 0.0 - columns["score"]
    for role, attribute in spec.keys.items():
        if attribute.bins:
            numbers = number_column(frame, role, attribute.setting, attribute.unknown)
            columns[role] = _cut(frame, role, numbers, attribute.bins)
    for role, name in spec.probabilities.items():
        columns[role] = number_column(frame, role, f"Column {name!r}")
    for role, name in spec.outcome_roles.items():
        columns[role] = as_outcome(Cells(frame, role, f"outcomes: column {name!r}"))
    columns |= task_rows.parsed_columns(frame, spec)
    if spec.period:
        columns["period"] = day_key(frame, spec.period)
    for role in columns.keys() & {"person", *spec.list_roles}:
        if frame.collect_schema()[role] in (nw.String, nw.Categorical, nw.Enum):
            columns[role] = person_key(frame, nw.col(role))
    return columns


def standardise(
    frame: Frame, spec: AuditSpec, task_rows: TaskRows, columns: Mapping[str, nw.Expr]
) -> Frame:
    """The rows with their `standard_columns`, and with the columns that follow from those.

    The latter are made in a second step, so that nothing is parsed twice.
    """
    rows = frame.select(**columns)
    derived = task_rows.derived_columns(spec)
    if spec.score and spec.threshold is not None and not spec.decision:
        derived["decision"] = _cut(frame, "score", nw.col("score"), [spec.threshold])
    return rows.with_columns(**derived) if derived else rows


def number_column(frame: Frame, role: str, name: str, unknown: Sequence[str] = ()) -> nw.Expr:
    """`name` is what messages call the column, and `unknown` lists values that mean blank."""
    return as_number(Cells(frame, role, name), unknown).cast(nw.Float64)


def _cut(frame: Frame, role: str, numbers: nw.Expr, cutoffs: Sequence[float]) -> nw.Expr:
    # A float32 holding 0.7 lies just below the double 0.7, so cutoffs take its precision.
    precision = np.float32 if frame.collect_schema()[role] == nw.Float32 else float
    return cutoffs_reached(numbers, [float(precision(cutoff)) for cutoff in cutoffs])
