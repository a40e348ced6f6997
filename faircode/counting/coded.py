"""Labels, decisions and groups as small integers, for rows or for lines of counted rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from faircode.counting.binary import encode_binary, like_label
from faircode.counting.engines import Frame, fetch
from faircode.counting.groups import Grouping, encode_groups
from faircode.counting.queries import standardise
from faircode.counting.totals import refuse_named_totals
from faircode.errors import InputError
from faircode.spec import Advice, AuditSpec, Binary
from faircode.values import BLANK, Codes, Floats, distinct_values


@dataclass(frozen=True)
class Coded:
    """Labels and decisions are 1, 0 or -1 for blank."""

    labels: Codes
    decisions: Codes
    groupings: tuple[Grouping, ...]
    weight: Floats | None = None
    person: Codes | None = None


def encode(table: pd.DataFrame, spec: AuditSpec, rows: Floats | None = None) -> Coded:
    """Code standardised columns, where each line stands for `rows` rows."""
    if not len(table) or (rows is not None and not rows.any()):
        raise InputError("There are no rows to audit.")
    groupings = tuple(encode_groups(table[role], a, rows) for role, a in spec.groups.items())
    for grouping in groupings if spec.count and rows is not None else ():
        sizes = np.bincount(grouping.codes + 1, rows, len(grouping.names) + 1)[1:]
        refuse_named_totals(grouping.attribute, dict(zip(grouping.names, sizes, strict=True)))
    labels = decisions = np.full(len(table), BLANK)
    if spec.label:
        label_values = distinct_values(table["label"], rows)
        labels = encode_binary(label_values, spec.label)
    if "decision" in table:
        values = distinct_values(table["decision"], rows)
        coding = spec.decision or Binary("score", advice=Advice("score"))
        if spec.decision and spec.label:
            coding = like_label(values, coding, label_values, spec.label)
        decisions = encode_binary(values, coding)
        if (blank := decisions == BLANK).any():
            count = int(blank.sum() if rows is None else rows[blank].sum())
            raise InputError(
                f"{coding.advice.name} is blank in {count:,} of the rows. "
                f"Every audited row needs a decision: fill it in, or {coding.advice.otherwise}."
            )
    return Coded(labels, decisions, groupings)


def code_rows(frame: Frame, spec: AuditSpec) -> Coded:
    """Bring a table's columns into memory, coded and in row order."""
    table = fetch(standardise(frame, spec).drop("score", strict=False))
    coded = encode(table, spec)
    weight = table["weight"].to_numpy(dtype=float, na_value=np.nan) if spec.weight else None
    if weight is not None and not (np.isfinite(weight) & (weight >= 0)).all():
        raise InputError("Every row needs a weight that is a finite number, 0 or more.")
    person = None
    if spec.person:
        named, _ = pd.factorize(table["person"])
        person = np.where(named == BLANK, named.max() + (named == BLANK).cumsum(), named)
    return replace(coded, weight=weight, person=person)
