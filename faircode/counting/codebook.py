"""Which code each value of a key column has, so that every pass over the rows agrees.

A *code* is a group's position among its attribute's names, or BLANK. Several values can have one
code, as two spellings of a name do.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.count_table import CountTable
from faircode.counting.coded import encode, encode_key
from faircode.counting.groups import Grouping
from faircode.counting.periods import encode_periods
from faircode.counting.recoding import recoded
from faircode.counting.task_rows import TaskRows
from faircode.spec import AuditSpec
from faircode.values import BLANK, Codes, Column

_NAMES_IN_A_BYTE = 100

Coding = dict[Any, int]  # from the values that a column holds to their codes


@dataclass(frozen=True)
class Codebook:
    """It learns a column on the first pass that counts it. `keys` keeps names, but no codes."""

    spec: AuditSpec
    task_rows: TaskRows
    codings: dict[str, Coding] = field(default_factory=dict)
    keys: dict[str, Column] = field(default_factory=dict)

    def copy(self) -> "Codebook":
        return replace(self, codings=dict(self.codings), keys=dict(self.keys))

    def shape(self, by: Sequence[str]) -> tuple[int, ...]:
        """That of any table by these keys, without counting one."""
        return CountTable(self.keys, {}).shape(by)

    def codes_of(self, role: str, group: str) -> list[int]:
        """Those of the rows in one of an attribute's groups."""
        key = self.keys[role]
        assert isinstance(key, Grouping)
        return key.codes_of(group)

    def values(self, role: str, code: int) -> list[Any]:
        return [value for value, its_code in self.codings[role].items() if its_code == code]

    def coarse(self, role: str, used: Collection[int]) -> Coding:
        """The role's coding, with a single code for all those that are not used."""
        spare = next(code for code in range(len(used) + 1) if code not in used)
        return {
            value: code if code in used or code == BLANK else spare
            for value, code in self.codings[role].items()
        }

    def in_engine(self, role: str, coding: Coding | None = None) -> nw.Expr:
        """The expression for a column's codes, in the smallest type that holds them."""
        smallest = nw.Int8 if len(self.keys[role].names) < _NAMES_IN_A_BYTE else nw.Int16
        return recoded(role, coding or self.codings[role]).cast(smallest)

    def read(
        self, lines: pd.DataFrame, roles: Sequence[str], coded: Collection[str]
    ) -> dict[str, Column]:
        """These keys of counted lines. The engine has already turned the `coded` into codes."""
        keys = self._learn(lines)
        for role in roles:
            if role not in keys:
                codes = self._codes_of(lines, role, is_coded=role in coded)
                keys[role] = replace(self.keys[role], codes=codes)
        return keys

    def _codes_of(self, lines: pd.DataFrame, role: str, *, is_coded: bool) -> Codes:
        if is_coded:
            return lines[role].to_numpy(np.int64)
        if role not in lines:
            return np.full(len(lines), BLANK)
        places, values = pd.factorize(lines[role])
        codes = [self.codings[role].get(value, BLANK) for value in values.tolist()]
        return Column(places, ()).recode(codes)

    def _learn(self, lines: pd.DataFrame) -> dict[str, Column]:
        """Code the keys that no earlier pass had, and remember how."""
        spec = self.spec
        sizes = lines["rows"].to_numpy()
        new: dict[str, Column] = {}
        if not self.keys:
            coded = encode(lines, spec, self.task_rows, sizes)
            groups = [role for role in spec.groups if role in lines]
            new.update(zip(groups, coded.groupings, strict=True))
            new["label"] = Column(coded.labels, coded.classes)
            new["decision"] = Column(coded.decisions, coded.classes)
        for role, attribute in spec.keys.items():
            if role in lines and role not in self.keys and role not in new:
                new[role] = encode_key(lines[role], attribute, spec, sizes)
        if spec.period and "period" in lines and "period" not in self.keys:
            new["period"] = encode_periods(lines["period"], sizes, spec.period)
        for role, key in new.items():
            self.keys[role] = replace(key, codes=np.empty(0, np.int64))
            self.codings[role] = _coding(lines[role], key) if role in lines else {}
        return new


def _coding(values: "pd.Series[Any]", key: Column) -> Coding:
    places, distinct = pd.factorize(values)
    codes = np.empty(len(distinct) + 1, np.int64)  # The last entry takes the blanks.
    codes[places] = key.codes
    return dict(zip(distinct.tolist(), codes.tolist(), strict=False))
