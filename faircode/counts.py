"""The count table, which one pass over the rows yields and every figure is a function of."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from faircode.margins import CELLS, UNKNOWN, Confusion, Moments
from faircode.values import BLANK, Column, Floats

# Position in CELLS, by label (0, 1, blank) and then decision.
CELL = np.array([[3, 1], [2, 0], [5, 4]])


def crossed_name(parts: Sequence[str]) -> str:
    """Join names so that different parts never give the same text."""
    quoted = (json.dumps(p, ensure_ascii=False) if re.search('[×"]', p) else p for p in parts)
    return " × ".join(quoted) if parts[1:] else "".join(parts)


def crossed(columns: Sequence[Column], lines: int) -> Column:
    """Every combination of the columns' values. A line that is blank in any of them is blank."""
    codes = np.zeros(lines, dtype=np.int64)
    for column in columns:
        known = (codes != BLANK) & (column.codes != BLANK)
        codes = np.where(known, codes * len(column.names) + column.codes, BLANK)
    return Column(codes, tuple(map(crossed_name, product(*(c.names for c in columns)))))


@dataclass(frozen=True)
class CountTable:
    """A line for each combination of keys that occurs, with the sums over its rows.

    `label` and `decision` are always keys, and any column can be another. `rows` is always a
    sum; weights or people add `mass` and `square`. A person's rows span lines, so `people` makes
    a pass for each margin: it gives the margin's keys, and the products for `Moments`.
    """

    keys: Mapping[str, Column]
    sums: Mapping[str, Floats]
    people: Callable[[Sequence[str]], tuple[list[Column], Floats]] | None = None

    @property
    def mass(self) -> Floats:
        return self.sums.get("mass", self.sums["rows"])

    def key(self, by: Sequence[str]) -> Column:
        return crossed([self.keys[role] for role in by], len(self.mass))

    def margin(self, by: Sequence[str] = ()) -> dict[str, Confusion]:
        """Each combination of these keys, then UNKNOWN if there are rows with a blank one."""
        key, cells = self.key(by), CELL[self.keys["label"].codes, self.keys["decision"].codes]
        size = len(key.names) + 1
        places = key.codes % size * len(CELLS) + cells

        def added(name: str) -> Floats:
            sums = np.bincount(places, self.sums[name], size * len(CELLS))
            return sums.reshape(size, len(CELLS)).astype(float)

        found = [Confusion(**dict(zip(CELLS, row, strict=True))) for row in added("rows").tolist()]
        if "mass" in self.sums:
            products = added("square")[:, None] * np.eye(len(CELLS))
            if self.people:
                keys, matrices = self.people(by)
                np.add.at(products, crossed(keys, len(matrices)).codes, matrices)
            found = [
                replace(confusion, moments=Moments(_tidy(totals), tuple(map(_tidy, matrix))))
                for confusion, totals, matrix in zip(found, added("mass"), products, strict=True)
            ]
        unknown = {UNKNOWN: found[-1]} if found[-1].rows else {}
        return dict(zip(key.names, found, strict=False)) | unknown


def _tidy(sums: Floats) -> tuple[float, ...]:
    # Engines add in different orders; the digits that differ carry no information.
    return tuple(float(f"{value:.12g}") for value in sums)
