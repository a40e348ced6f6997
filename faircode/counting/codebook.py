"""Which code each value of a key column has, so that every pass over the rows agrees."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import CountTable
from faircode.counting.coded import encode, encode_key
from faircode.counting.periods import encode_periods
from faircode.counting.queries import recoded
from faircode.counting.task_rows import TaskRows
from faircode.spec import AuditSpec
from faircode.values import BLANK, Column

_NAMES_IN_A_BYTE = 100

Coding = dict[Any, int]  # from the values that a column holds to their codes


@dataclass(frozen=True)
class Codebook:
    """A column is coded on the first pass that counts it. `keys` keeps its names, but no codes."""

    spec: AuditSpec
    task_rows: TaskRows
    codings: dict[str, Coding] = field(default_factory=dict)
    keys: dict[str, Column] = field(default_factory=dict)

    def copy(self) -> "Codebook":
        return Codebook(self.spec, self.task_rows, {**self.codings}, {**self.keys})

    def shape(self, by: Sequence[str]) -> tuple[int, ...]:
        """That of any table by these keys, without counting one."""
        return CountTable(self.keys, {}).shape(by)

    def values(self, role: str, code: int) -> list[Any]:
        return [value for value, own in self.codings[role].items() if own == code]

    def coarse(self, role: str, used: Collection[int]) -> Coding:
        """The codes that are not used become one."""
        spare = min({*range(len(used) + 1)} - {*used})
        return {
            value: code if code in used or code == BLANK else spare
            for value, code in self.codings[role].items()
        }

    def in_engine(self, role: str, coding: Coding | None = None) -> nw.Expr:
        smallest = nw.Int8 if len(self.keys[role].names) < _NAMES_IN_A_BYTE else nw.Int16
        return recoded(role, coding or self.codings[role]).cast(smallest)

    def read(
        self, lines: pd.DataFrame, roles: Sequence[str], coded: Collection[str]
    ) -> dict[str, Column]:
        """These keys of counted lines. The engine has already turned the `coded` into codes."""
        keys = self._learn(lines)
        for role in (role for role in roles if role not in keys):
            if role in coded:
                codes = lines[role].to_numpy(np.int64)
            elif role in lines:
                places, values = pd.factorize(lines[role])
                own = (self.codings[role].get(value, BLANK) for value in values.tolist())
                codes = Column(places, ()).recode(own)
            else:
                codes = np.full(len(lines), BLANK)
            keys[role] = replace(self.keys[role], codes=codes)
        return keys

    def _learn(self, lines: pd.DataFrame) -> dict[str, Column]:
        spec, rows = self.spec, lines["rows"].to_numpy()
        keys: dict[str, Column] = {}
        if not self.keys:
            coded = encode(lines, spec, self.task_rows, rows)
            keys |= zip([r for r in spec.groups if r in lines], coded.groupings, strict=True)
            keys["label"] = Column(coded.labels, coded.classes)
            keys["decision"] = Column(coded.decisions, coded.classes)
        for role, attribute in spec.keys.items():
            if role in lines and role not in self.keys and role not in keys:
                keys[role] = encode_key(lines[role], attribute, spec, rows)
        if spec.period and "period" in lines and "period" not in self.keys:
            keys["period"] = encode_periods(lines["period"], rows, spec.period)
        for role, key in keys.items():
            self.keys[role] = replace(key, codes=np.empty(0, np.int64))
            self.codings[role] = _coding(lines[role], key) if role in lines else {}
        return keys


def _coding(values: "pd.Series[Any]", key: Column) -> Coding:
    places, distinct = pd.factorize(values)
    codes = np.empty(len(distinct) + 1, np.int64)  # the last takes the blanks
    codes[places] = key.codes
    return dict(zip(distinct.tolist(), codes.tolist(), strict=False))
