"""Take some of the coded rows in memory, and make a table of them that can be audited.

A model that is trained on coded rows decides on coded rows. Their groups are then already settled,
and an audit must not settle them anew on the few rows that it sees.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counting.coded import CodedRows
from faircode.counting.engines import Frame, lazy
from faircode.counting.groups import Combinations
from faircode.spec import Advice, Attribute, AuditSpec, OutcomeColumn
from faircode.values import Codes, Floats


def take_rows(coded: CodedRows, positions: Codes) -> CodedRows:
    columns: dict[str, Any] = {
        name: values[positions]
        for name, values in vars(coded).items()
        if isinstance(values, np.ndarray)
    }
    groupings = tuple(replace(key, codes=key.codes[positions]) for key in coded.groupings)
    factors = tuple(replace(key, codes=key.codes[positions]) for key in coded.factors)
    return replace(coded, groupings=groupings, factors=factors, **columns)


def decided_table(
    coded: CodedRows,
    spec: AuditSpec,
    labels: NDArray[Any],
    decisions: NDArray[Any],
    scores: Floats | None = None,
) -> tuple[Frame, AuditSpec]:
    """The table and the spec that audits it. A group keeps its place even if it has no rows."""
    columns: dict[str, Any] = {
        "label": labels,
        "decision": decisions,
        "score": scores,
        "weight": coded.weight,
        "person": coded.person,
    }
    if coded.further is not None:
        columns |= dict(zip(spec.outcome_roles, coded.further.T, strict=False))
    keys = {}
    groupings = (*coded.groupings, *coded.factors)
    for (role, given), grouping in zip(spec.keys.items(), groupings, strict=False):
        columns[role] = pd.Categorical.from_codes(grouping.codes, pd.Index(grouping.names))
        keys[role] = Attribute(
            grouping.attribute,
            grouping.reference,
            codes=True,
            section=given.section,
            order=grouping.names,
            lists_empty=True,
            preferred_reference=given.preferred_reference,
        )
        if isinstance(grouping, Combinations):
            keys[role] = replace(keys[role], order=grouping.boxes, separator=grouping.separator)
        if role in coded.continuous:
            keys[role] = replace(coded.continuous[role], **vars(keys[role]))
    spec = replace(
        spec.with_keys(keys),
        label=OutcomeColumn(spec.label.column if spec.label else "label"),
        decision=OutcomeColumn("decision", advice=Advice("The model's decision")),
        score=None if scores is None else "score",
    )
    return lazy(pd.DataFrame({role: columns[role] for role in spec.roles})), spec
