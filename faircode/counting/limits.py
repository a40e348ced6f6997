"""Refuses a column with too many values, from the first rows alone.

Counting by a column of IDs would bring every row into memory, so this comes before the full pass.
"""

from dataclasses import replace
from math import prod

import narwhals as nw
import pandas as pd

from faircode.counting.coded import encode
from faircode.counting.engines import Frame, fetch
from faircode.counting.groups import encode_groups
from faircode.counting.periods import encode_periods
from faircode.counting.task_rows import TaskRows
from faircode.errors import InputError
from faircode.spec import MAX_GROUPS, MAX_STRATA, AuditSpec

SAMPLE_ROWS = 20_000


def refuse_many_strata(strata: int) -> None:
    if strata > MAX_STRATA:
        raise InputError(
            f"The controls make at least {strata:,} strata; the limit is {MAX_STRATA:,}. Name "
            "fewer controls, or give them `bins` or `merge`."
        )


def refuse_early(rows: Frame, spec: AuditSpec, task_rows: TaskRows) -> None:
    """Code the first rows only for the errors that this raises, before a pass over all of them."""
    # The reference group need not be among the first rows.
    spec = spec.with_keys({role: replace(key, reference=None) for role, key in spec.keys.items()})
    others = [role for role in ("label", "decision", "period") if role in rows.collect_schema()]
    sample = _count_first_rows(rows, [*spec.keys, *others], SAMPLE_ROWS)
    sizes = sample["rows"].to_numpy(float)
    levels = sample.nunique()
    # A date that differs in most rows may be no date at all.
    if spec.period and levels.get("period", 0) > SAMPLE_ROWS / 2:
        encode_periods(sample["period"], sizes, spec.period)
    for role, attribute in spec.keys.items():
        encode_groups(sample[role], attribute, sizes)
    if max(levels.get("label", 0), levels.get("decision", 0)) > MAX_GROUPS:
        encode(sample, spec, task_rows, sizes)
    if prod(int(levels[role]) for role in spec.control_roles) > MAX_STRATA:
        refuse_many_strata(_strata_in_first_rows(rows, spec))


def _strata_in_first_rows(rows: Frame, spec: AuditSpec) -> int:
    # Rows enough to show more strata than the limit, even where many repeat.
    sample = _count_first_rows(rows, list(spec.control_roles), 5 * MAX_STRATA)
    sizes = sample["rows"].to_numpy(float)
    codes = {
        role: encode_groups(sample[role], control, sizes).codes
        for role, control in spec.control_roles.items()
    }
    return len(pd.DataFrame(codes).drop_duplicates())


def _count_first_rows(rows: Frame, keys: list[str], most: int) -> pd.DataFrame:
    return fetch(rows.head(most).group_by(*keys).agg(rows=nw.len()))
