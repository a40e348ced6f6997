"""Turns labels, decisions and groups into small whole numbers, for rows or for counted lines."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, fetch, in_order
from faircode.counting.groups import Grouping, encode_groups
from faircode.counting.quantiles import Continuous, with_quantile_bins
from faircode.counting.standard_columns import standard_columns, standardise
from faircode.counting.task_rows import TaskRows
from faircode.counting.totals import refuse_named_totals
from faircode.errors import InputError
from faircode.spec import Advice, Attribute, AuditSpec
from faircode.values import BLANK, Codes, Column, Floats, distinct_values


@dataclass(frozen=True)
class CodedRows:
    """Rows in memory. Labels and decisions are positions among `classes`, or BLANK.

    Where labels are amounts, every position is 0, and `outcomes` has their numbers.
    """

    labels: Codes
    decisions: Codes
    groupings: tuple[Grouping, ...]
    weight: Floats | None = None
    person: Codes | None = None
    factors: tuple[Grouping, ...] = ()
    classes: tuple[str, ...] = ("0", "1")
    outcomes: Floats | None = None
    further: Floats | None = None  # a column for each of the spec's further outcomes
    continuous: Mapping[str, Continuous] = field(default_factory=dict)  # how controls were cut


def encode(
    table: pd.DataFrame, spec: AuditSpec, task_rows: TaskRows, sizes: Floats | None = None
) -> CodedRows:
    """Code standardised columns. Each line of the table stands for `sizes` rows, or for one."""
    if not len(table) or (sizes is not None and not sizes.any()):
        raise InputError("There are no rows to audit.")
    groupings = tuple(
        encode_key(table[role], attribute, spec, sizes)
        for role, attribute in spec.groups.items()
        if role in table
    )
    labels, decisions = task_rows.encode(
        _values_or_blanks(table, "label", sizes),
        _values_or_blanks(table, "decision", sizes),
        sizes,
        spec,
    )
    if "decision" in table:
        _refuse_blank_decisions(decisions, sizes, spec.decision_coding.advice)
    return CodedRows(labels.codes, decisions.codes, groupings, classes=labels.names)


def _values_or_blanks(table: pd.DataFrame, role: str, sizes: Floats | None) -> Column:
    if role in table:
        return distinct_values(table[role], sizes)
    return Column(np.full(len(table), BLANK), ())


def _refuse_blank_decisions(decisions: Column, sizes: Floats | None, advice: Advice) -> None:
    is_blank = decisions.codes == BLANK
    if is_blank.any():
        blanks = int(is_blank.sum() if sizes is None else sizes[is_blank].sum())
        raise InputError(
            f"{advice.name} is blank in {blanks:,} of the rows. "
            f"Every audited row needs a decision: fill it in, or {advice.otherwise}."
        )


def encode_key(
    values: "pd.Series[Any]", attribute: Attribute, spec: AuditSpec, sizes: Floats | None
) -> Grouping:
    """Code an attribute, control or slice. In a table of counts, refuse a group of totals."""
    grouping = encode_groups(values, attribute, sizes)
    if spec.count and sizes is not None and not attribute.columns:
        with_blanks_first = np.bincount(grouping.codes + 1, sizes, len(grouping.names) + 1)
        group_sizes = dict(zip(grouping.names, with_blanks_first[1:], strict=True))
        refuse_named_totals(grouping.attribute, group_sizes)
    return grouping


def code_rows(frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> CodedRows:
    """Bring a table's columns into memory, coded and in row order."""
    spec = with_quantile_bins(frame, spec)
    rows = standardise(frame, spec, task_rows, standard_columns(frame, spec, task_rows))
    table = fetch(in_order(rows.drop("score", strict=False)))
    factors = tuple(
        encode_groups(table[role], factor, None) for role, factor in spec.factors.items()
    )
    continuous = {
        role: factor for role, factor in spec.factors.items() if isinstance(factor, Continuous)
    }
    further = table[list(spec.outcome_roles)].to_numpy(float, na_value=np.nan)
    coded = encode(table, spec, task_rows)
    coded = replace(coded, factors=factors, further=further, continuous=continuous)
    return with_numbers(coded, table, spec)


def with_numbers(coded: CodedRows, table: pd.DataFrame, spec: AuditSpec) -> CodedRows:
    """With each row's weight, person and outcome, where the table has them."""
    weight = person = outcomes = None
    if spec.weight:
        weight = table["weight"].to_numpy(dtype=float, na_value=np.nan)
        if not (np.isfinite(weight) & (weight >= 0)).all():
            raise InputError("Every row needs a weight that is a finite number, 0 or more.")
    if spec.person:
        named, _ = pd.factorize(table["person"])
        is_unnamed = named == BLANK  # Each such row is a person of its own.
        person = np.where(is_unnamed, named.max() + is_unnamed.cumsum(), named)
    if "outcome" in table:
        outcomes = table["outcome"].to_numpy(dtype=float, na_value=np.nan)
    return replace(coded, weight=weight, person=person, outcomes=outcomes)
