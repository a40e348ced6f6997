"""Labels, decisions and groups as small integers, for rows or for lines of counted rows."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.binary import encode_binary, like_label
from faircode.counting.groups import Grouping, encode_groups
from faircode.counting.queries import fetch, group_columns, standardise
from faircode.counting.totals import refuse_named_totals
from faircode.errors import InputError
from faircode.spec import Binary, Plan
from faircode.values import BLANK, Codes, Floats, distinct_values


@dataclass(frozen=True)
class Coded:
    """Labels and decisions are 1, 0 or -1 for blank."""

    labels: Codes
    decisions: Codes
    groupings: tuple[Grouping, ...]
    weight: Floats | None = None
    person: Codes | None = None


def encode(table: pd.DataFrame, plan: Plan, rows: Floats | None = None) -> Coded:
    """Code standardised columns, where each line stands for `rows` rows."""
    if not len(table) or (rows is not None and not rows.any()):
        raise InputError("There are no rows to audit.")
    groupings = tuple(
        encode_groups(table[column], attribute, rows)
        for column, attribute in zip(group_columns(plan), plan.attributes, strict=True)
    )
    for grouping in groupings if plan.count and rows is not None else ():
        sizes = np.bincount(grouping.codes + 1, rows, len(grouping.names) + 1)[1:]
        refuse_named_totals(grouping.attribute, dict(zip(grouping.names, sizes, strict=True)))
    labels = decisions = np.full(len(table), BLANK)
    if plan.label:
        label_values = distinct_values(table["label"], rows)
        labels = encode_binary(label_values, plan.label)
    if "decision" in table:
        values = distinct_values(table["decision"], rows)
        coding = plan.decision or Binary("decision", "score")
        if plan.decision and plan.label:
            coding = like_label(values, coding, label_values, plan.label)
        decisions = encode_binary(values, coding)
        if (blank := decisions == BLANK).any():
            count = int(blank.sum() if rows is None else rows[blank].sum())
            raise InputError(
                f"{coding.name} is blank in {count:,} of the rows. "
                f"Every audited row needs a decision: fill it in, or {coding.otherwise}."
            )
    return Coded(labels, decisions, groupings)


def code_rows(frame: Any, plan: Plan) -> Coded:
    """Bring a table's planned columns into memory, coded and in row order."""
    table = fetch(standardise(nw.from_native(frame).lazy(), plan).drop("score", strict=False))
    coded = encode(table, plan)
    weight = table["weight"].to_numpy(dtype=float, na_value=np.nan) if plan.weight else None
    if weight is not None and not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("Every row needs a weight that is a finite number, 0 or more.")
    person = None
    if plan.person:
        named, _ = pd.factorize(table["person"])
        person = np.where(named == BLANK, named.max() + (named == BLANK).cumsum(), named)
    return Coded(coded.labels, coded.decisions, coded.groupings, weight, person)
