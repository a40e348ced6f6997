"""Labels, decisions and groups as small integers, for rows or for lines of counted rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, fetch, in_order
from faircode.counting.groups import Grouping, encode_groups
from faircode.counting.quantiles import Continuous, with_quantile_bins
from faircode.counting.queries import standard_columns, standardise
from faircode.counting.task_rows import TaskRows
from faircode.counting.totals import refuse_named_totals
from faircode.errors import InputError
from faircode.spec import Attribute, AuditSpec
from faircode.values import BLANK, Codes, Column, Floats, distinct_values


@dataclass(frozen=True)
class Coded:
    """Labels and decisions are positions among `classes`, or -1 for blank.

    In a regression every one is 0, and `outcomes` has the labels' numbers.
    """

    labels: Codes
    decisions: Codes
    groupings: tuple[Grouping, ...]
    weight: Floats | None = None
    person: Codes | None = None
    factors: tuple[Grouping, ...] = ()
    classes: tuple[str, ...] = ("0", "1")
    outcomes: Floats | None = None
    continuous: Mapping[str, Continuous] = field(default_factory=dict)  # how controls were cut


def encode(
    table: pd.DataFrame, spec: AuditSpec, task_rows: TaskRows, rows: Floats | None = None
) -> Coded:
    """Code standardised columns, where each line stands for `rows` rows."""
    if not len(table) or (rows is not None and not rows.any()):
        raise InputError("There are no rows to audit.")
    groupings = tuple(
        encode_key(table[role], a, spec, rows) for role, a in spec.groups.items() if role in table
    )
    blank = Column(np.full(len(table), BLANK), ())
    labels, decisions = (
        distinct_values(table[role], rows) if role in table else blank
        for role in ("label", "decision")
    )
    coding = spec.decision_coding
    labels, decisions = task_rows.encode(labels, decisions, rows, spec)
    coded = Coded(labels.codes, decisions.codes, groupings, classes=labels.names)
    if "decision" in table and (missing := coded.decisions == BLANK).any():
        count = int(missing.sum() if rows is None else rows[missing].sum())
        raise InputError(
            f"{coding.advice.name} is blank in {count:,} of the rows. "
            f"Every audited row needs a decision: fill it in, or {coding.advice.otherwise}."
        )
    return coded


def encode_key(
    values: "pd.Series[Any]", attribute: Attribute, spec: AuditSpec, rows: Floats | None
) -> Grouping:
    grouping = encode_groups(values, attribute, rows)
    if spec.count and rows is not None:
        sizes = np.bincount(grouping.codes + 1, rows, len(grouping.names) + 1)[1:]
        refuse_named_totals(grouping.attribute, dict(zip(grouping.names, sizes, strict=True)))
    return grouping


def code_rows(frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> Coded:
    """Bring a table's columns into memory, coded and in row order."""
    spec = with_quantile_bins(frame, spec)
    rows = standardise(frame, spec, task_rows, standard_columns(frame, spec, task_rows))
    table = fetch(in_order(rows.drop("score", strict=False)))
    factors = tuple(encode_groups(table[role], a, None) for role, a in spec.factors.items())
    continuous = {role: a for role, a in spec.factors.items() if isinstance(a, Continuous)}
    coded = replace(encode(table, spec, task_rows), factors=factors, continuous=continuous)
    return with_numbers(coded, table, spec)


def with_numbers(coded: Coded, table: pd.DataFrame, spec: AuditSpec) -> Coded:
    """With each row's weight, person and outcome."""
    weight = table["weight"].to_numpy(dtype=float, na_value=np.nan) if spec.weight else None
    if weight is not None and not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("Every row needs a weight that is a finite number, 0 or more.")
    person = None
    if spec.person:
        named, _ = pd.factorize(table["person"])
        person = np.where(named == BLANK, named.max() + (named == BLANK).cumsum(), named)
    outcomes = (
        table["outcome"].to_numpy(dtype=float, na_value=np.nan) if "outcome" in table else None
    )
    return replace(coded, weight=weight, person=person, outcomes=outcomes)
