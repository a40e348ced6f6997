"""Counting by an ID would hold every row, so the first rows are checked before the full pass."""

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
    spec = spec.with_keys({role: replace(a, reference=None) for role, a in spec.keys.items()})
    others = [role for role in ("label", "decision", "period") if role in rows.collect_schema()]
    sample = _first(rows, [*spec.keys, *others], SAMPLE_ROWS)
    sizes, levels = sample["rows"].to_numpy(float), sample.nunique()
    if levels.get("period", 0) > SAMPLE_ROWS / 2 and spec.period:
        encode_periods(sample["period"], sizes, spec.period)
    for role, attribute in spec.keys.items():
        encode_groups(sample[role], attribute, sizes)
    if max(levels.get("label", 0), levels.get("decision", 0)) > MAX_GROUPS:
        encode(sample, spec, task_rows, sizes)
    if prod(int(levels[role]) for role in spec.control_roles) > MAX_STRATA:
        sample = _first(rows, list(spec.control_roles), 5 * MAX_STRATA)
        sizes = sample["rows"].to_numpy(float)
        codes = {r: encode_groups(sample[r], spec.keys[r], sizes).codes for r in spec.control_roles}
        refuse_many_strata(len(pd.DataFrame(codes).drop_duplicates()))


def _first(rows: Frame, keys: list[str], most: int) -> pd.DataFrame:
    return fetch(rows.head(most).group_by(*keys).agg(rows=nw.len()))
